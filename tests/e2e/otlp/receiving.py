"""What the tests of OTLP share: the official decoder, and an endpoint that fails as it is told."""

import atexit
import collections
import contextlib
import functools
import gzip
import http.server
import json
import os
import pathlib
import subprocess
import threading
import time

import cli_support
import lua_support
import support

HERE = pathlib.Path(__file__).parent

# Nothing may go through the proxy of whoever runs the tests.
for _name in list(os.environ):
    if _name.lower().endswith("_proxy"):
        del os.environ[_name]


def python():
    return support.provided("opentelemetry") / "bin/python"


@functools.lru_cache(maxsize=None)
def _decoder():
    process = subprocess.Popen([python(), HERE / "decode.py"], text=True, stdin=subprocess.PIPE,
                               stdout=subprocess.PIPE)
    atexit.register(process.communicate)
    return process


def decode(request):
    print(request.hex(), file=_decoder().stdin, flush=True)
    return json.loads(_decoder().stdout.readline())


def traceparent(number):
    return f"00-{number:032x}-{number:016x}-01"


def outline(spans):
    """The trees as text, such as "a(b c(d)) e". Siblings are in order of start."""
    by_id = {(span["trace"], span["id"]): span for span in spans}
    children = collections.defaultdict(list)
    for span in sorted(by_id.values(), key=lambda span: (span["start"], span["name"])):
        parent = span["trace"], span["parent"]
        children[parent if parent in by_id else None].append(span)

    def level(parent):
        inside = [(span["name"], level((span["trace"], span["id"]))) for span in children[parent]]
        return " ".join(f"{name}({inner})" if inner else name for name, inner in inside)
    return level(None)


def named(spans, name):
    (span,) = [span for span in spans if span["name"] == name]
    return span


def field(number, body):
    """A field of protobuf that is shorter than 128 bytes."""
    return bytes([number << 3 | 2, len(body)]) + body


def partial_success(rejected, message):
    return Answer(body=field(1, bytes([1 << 3, rejected]) + field(2, message.encode())))


def failure(status, message="", **headers):
    return Answer(status, field(2, message.encode()), headers)


Answer = collections.namedtuple("Answer", "status body headers", defaults=(200, b"", {}))
HANG, DISCONNECT = Answer("hang"), Answer("disconnect")
PROBE = field(1, b"")
Post = collections.namedtuple("Post", "time path headers body answer")


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        server, length = self.server, int(self.headers["Content-Length"])
        body = self.rfile.read(length)
        if len(body) != length:
            return
        if self.headers["Content-Encoding"] == "gzip":
            body = gzip.decompress(body)
        answer = server.answer_to(body)
        (server.probes if body == PROBE else server.posts).append(
            Post(time.monotonic(), self.path, self.headers, body, answer))
        if answer is HANG:
            self.rfile.read()
        if answer in (HANG, DISCONNECT):
            self.close_connection = True
            return
        self.send_response(answer.status)
        headers = {"Content_Type": "application/x-protobuf", "Content_Length": len(answer.body)}
        for name, value in {**headers, **answer.headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(answer.body)

    def handle(self):
        with contextlib.suppress(OSError):  # its client may be killed, or refuse its certificate
            super().handle()

    def log_message(self, *_):
        pass


class Endpoint(http.server.ThreadingHTTPServer):
    """It holds its port from the start, and refuses connections until `listen`. It gives `answers`
    in turn, and then `usual_answer`, to the requests that have spans."""

    def __init__(self, *answers, tls=None):
        super().__init__(("127.0.0.1", 0), Handler, bind_and_activate=False)
        self.server_bind()
        self.answers, self.usual_answer, self.posts, self.tls = list(answers), Answer(), [], tls
        self.probe_answer, self.probes = Answer(), []
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.thread = threading.Thread(target=self.serve_forever, args=(0.01,))

    def answer_to(self, body):
        if body == PROBE:
            return self.probe_answer
        return self.answers.pop(0) if self.answers else self.usual_answer

    def get_request(self):
        connection, address = super().get_request()
        if self.tls:
            connection = self.tls.wrap_socket(connection, True, do_handshake_on_connect=False)
        return connection, address

    def listen(self):
        self.server_activate()
        self.thread.start()
        return self

    def __exit__(self, *_):
        if self.thread.is_alive():
            self.shutdown()
        self.server_close()

    def taken(self):
        return [span for post in list(self.posts) if post.answer.status == 200
                for span in decode(post.body)]


class TestCase(cli_support.TestCase, lua_support.TestCase):
    def endpoint(self, *answers, **options):
        return self.enterContext(Endpoint(*answers, **options)).listen()

    def convert(self, *arguments, **options):
        return decode(self.timeline("convert", *arguments, "--format", "otlp", "-o", "-", text=False,
                                    **options).stdout)

    def certificate(self, name, address):
        paths = self.directory / f"{name}.crt", self.directory / f"{name}.key"
        support.run(support.require("openssl"), "req", "-x509", "-newkey", "ec", "-pkeyopt",
                    "ec_paramgen_curve:prime256v1", "-nodes", "-subj", f"/CN={name}", "-addext",
                    f"subjectAltName={address}", "-out", paths[0], "-keyout", paths[1])
        return paths

    def wait_for(self, condition):
        deadline = time.monotonic() + support.TIMEOUT_SECONDS / 2
        while not condition():
            self.assertLess(time.monotonic(), deadline, "it never happened")
            time.sleep(0.03)
