"""Debian's haproxy, which embeds Lua 5.3, set up as docs/lua.md says and under load."""

import concurrent.futures
import http.client
import json
import re
import socket
import time
import unittest

import lua_support
import support

CLIENTS, REQUESTS = 4, 1500

CONFIGURATION = """
global
    nbthread 2
{set_up}
defaults
    mode http
    timeout client 3m
frontend web
    bind fd@{listener}
    http-request use-service lua.app
"""

HANDLER = """
local function handle(applet)
  if applet.path == "/slow" then
    timeline.call("Backend", core.msleep, 700)
    timeline.call("Render", function()
      local start = timeline.now()
      repeat until timeline.now() - start > 200e6
    end)
  end
  applet:set_status(200)
  applet:add_header("Content-Length", #applet.path)
  applet:start_response()
  applet:send(applet.path)
end
"""


def listing(language):
    section = (support.ROOT / "docs/lua.md").read_text().split("## haproxy")[1]
    return re.search(f"```{language}\n(.*?)```", section, re.DOTALL)[1]


class Haproxy(lua_support.TestCase):
    def serve(self, loading, *options):
        """Returns the port."""
        prefix = support.provided("haproxy")
        listener = self.enterContext(socket.create_server(("127.0.0.1", 0)))
        first, rest = listing("lua").replace("/var/log/timeline", "traces").split("\n\n", 1)
        self.script(f"{first}\n{HANDLER}\n{rest}", "app.lua")
        set_up = listing("haproxy").removeprefix("global\n").replace("/usr/local/lib", str(support.LIB))
        set_up = set_up.replace("/etc/haproxy/", "").replace("lua-load", loading)
        self.script(CONFIGURATION.format(set_up=set_up, listener=listener.fileno()), "haproxy.cfg")
        libraries = ":".join(map(str, [prefix / "usr/lib", *prefix.glob("usr/lib/*-linux-*")]))
        self.server = self.start(prefix / "usr/sbin/haproxy", "-f", "haproxy.cfg", *options,
                                 pass_fds=[listener.fileno()], env={"LD_LIBRARY_PATH": libraries})
        self.addCleanup(self.stop)
        return listener.getsockname()[1]

    def stop(self):
        if self.server.poll() is None:
            self.server.terminate()
            self.server.wait(support.TIMEOUT_SECONDS)

    def get(self, port, paths):
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=support.TIMEOUT_SECONDS)
        for path in paths:
            connection.request("GET", path)
            self.assertEqual(connection.getresponse().read().decode(), path)
        connection.close()

    def finished_slow_request(self):
        """From any trace that the trigger has written so far; or None."""
        for trace in (self.directory / "traces").glob("trigger-*.json"):
            answer = support.run(support.TIMELINE, "slowest", "--json", "--name", "Request", trace).stdout
            for request in json.loads(answer)["operations"]:
                if request["args"].get("path") == "/slow" and not request["open"]:
                    return trace, request
        return None

    def check(self, port):
        with concurrent.futures.ThreadPoolExecutor(CLIENTS + 1) as clients:
            def load():
                return [clients.submit(self.get, port, ["/quick"] * REQUESTS) for _ in range(CLIENTS)]
            for client in load():  # the ring wraps
                client.result()
            others, start = load(), time.monotonic()
            self.get(port, ["/slow"])
            for client in others:
                client.result()
        deadline = time.monotonic() + 30
        while not (found := self.finished_slow_request()) and time.monotonic() < deadline:
            time.sleep(0.1)
        self.assertTrue(found, "no trace has the slow request")
        trace, request = found
        # haproxy times a sleep from the start of its loop's turn, so the sleep may be a little short.
        self.assertTrue(0.8e9 <= request["elapsed_ns"] <= (time.monotonic() - start) * 1e9, request)
        self.assertGreaterEqual(request["suspended_ns"], 0.6e9)
        self.assertGreater(request["elapsed_ns"] - request["suspended_ns"], 0.01e9)
        report = json.loads(support.run(support.TIMELINE, "report", "--json", trace).stdout)
        self.assertGreater(report["losses"]["overwritten"], 0)
        self.assertIn("Request", json.dumps(report["causes"]))
        self.stop()
        self.assertNotIn("timeline:", self.server.stderr.read())

    def test_one_state_that_threads_share(self):
        self.check(self.serve("lua-load"))

    def test_a_state_for_each_thread_of_a_forked_worker(self):
        self.check(self.serve("lua-load-per-thread", "-W"))


if __name__ == "__main__":
    unittest.main()
