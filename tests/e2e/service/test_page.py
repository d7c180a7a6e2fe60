"""The page, in real Chromium. page.js has the steps."""

import http.server
import json
import ssl
import threading
import unittest

import served
from served import Process, Vm, get, named, result
from support import TIMELINE, run

MARKUP = '<img src=x onerror="document.title=1">'

VIEWER = b"""<script>onmessage = ({ source, data }) => {
  if (data === 'PING') source.postMessage('PONG', '*');
  else window.handed = [...new Uint8Array(data.perfetto.buffer)];
}</script>"""


class ViewerHandler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(f"{self.requestline}\n{self.headers}")
        self.wfile.write(b"HTTP/1.0 200 OK\r\ncontent-type: text/html\r\n\r\n" + VIEWER)


class Page(served.TestCase):
    def setUp(self):
        super().setUp()
        self.vm = self.started(Vm())
        self.vm.do("isolate", MARKUP, 1024)
        self.vm.do("spans", 1, MARKUP, 3)
        self.vm.do("slow", 1, "Culprit", 200_000)

    def stand_in_for_perfetto(self):
        """A server of HTTPS on loopback, which keeps its `requests`."""
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(*self.certificate("viewer", "DNS:ui.perfetto.dev"))
        server = self.enterContext(http.server.ThreadingHTTPServer(("127.0.0.1", 0), ViewerHandler))
        server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
        server.handle_error = lambda *_: None  # the browser drops connections that it does not need
        server.requests = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self.addCleanup(server.shutdown)
        return server

    def test_it_forbids_outside_content_and_referrers(self):
        response = get(self.vm.uri)
        self.assertIn("default-src 'none'", response.getheader("content-security-policy"))
        self.assertEqual(response.getheader("referrer-policy"), "no-referrer")

    def test_a_user_finds_the_cause_and_takes_the_trace_away(self):
        viewer = self.stand_in_for_perfetto()
        self.browse("page.js", "investigate", self.vm.uri, MARKUP, self.directory,
                    STAND_IN=f"127.0.0.1:{viewer.server_port}")
        self.assertRegex(viewer.requests[0], "^GET / ")
        self.assertNotRegex("".join(viewer.requests), f"(?i)referer|{self.vm.uri.split('/')[3]}")
        self.assertNotIn("GC", result(self.vm.uri, "getVMTimelineFlags")["recordedStreams"])
        events = json.loads((self.directory / "trace.json").read_text())["traceEvents"]
        self.assertEqual(len(named(events, "Culprit")), 1)
        handed = json.loads(run(TIMELINE, "report", "--json", self.directory / "handed.pftrace").stdout)
        self.assertCountEqual([(row["name"], row["count"]) for row in handed["spans"]],
                              [(MARKUP, 3), ("Child", 3), ("Culprit", 1)])

    def test_one_of_five_thousand_isolates_is_found_by_keyboard(self):
        self.vm.do("isolates", "tenant", 5000)
        self.browse("page.js", "search", self.vm.uri, self.vm.pid)

    def test_view_shows_a_file(self):
        run(TIMELINE, "dump", self.vm.uri, "-o", self.directory / "saved.json")
        viewer = self.started(Process(TIMELINE, "view", self.directory / "saved.json"))
        self.browse("page.js", "view", viewer.read_line())


if __name__ == "__main__":
    unittest.main()
