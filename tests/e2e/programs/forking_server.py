"""Python's own forking HTTP server as a daemon. Each child serves one request and calls _exit.
It takes the library and a number of requests, prints its URI, and records a span for each."""

import ctypes
import http.server
import os
import socketserver
import sys


class Event(ctypes.Structure):
    _fields_ = [("span", ctypes.c_void_p), ("generation", ctypes.c_uint64)]


library = ctypes.CDLL(sys.argv[1])
library.timeline_isolate_create.restype = library.timeline_stream.restype = ctypes.c_void_p
library.timeline_begin_named.restype = Event
assert library.timeline_configure_from_environment(None) == 0
isolate = ctypes.c_void_p(library.timeline_isolate_create(b"server", None))
library.timeline_set_streams(isolate, b"API")
stream = ctypes.c_void_p(library.timeline_stream(isolate, b"API"))


def record(name):
    library.timeline_end(library.timeline_begin_named(stream, name.encode()))


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        record(self.path)
        self.send_response_only(204)
        self.end_headers()


class Server(socketserver.ForkingMixIn, socketserver.TCPServer):
    pass


record("Start")
if os.fork():
    os._exit(0)
os.setsid()
if os.fork():
    os._exit(0)
os.closerange(3, 1024)
with Server(("127.0.0.1", 0), Handler) as server:
    print(f"http://127.0.0.1:{server.server_address[1]}/", flush=True)
    for _ in range(int(sys.argv[2])):
        server.handle_request()
