"""Debian's nginx, with three workers, set up as the manual says."""

import collections
import contextlib
import http.client
import re
import signal
import subprocess

import support
from luajit_support import MODULES, ask, manuals_lines, path_of, running_nginx, spans_of, wait_for


class Nginx(support.TestCase):
    def start(self, edit=lambda lines: lines):
        prefix = support.provided("nginx")
        # Under root, the workers are nobody.
        self.directory.chmod(0o755)
        self.traces = self.directory / "traces"
        self.traces.mkdir()
        self.traces.chmod(0o777)
        self.server, self.port = self.enterContext(running_nginx(
            prefix, self.directory, support.PROGRAMS / "nginx.conf", edit(manuals_lines("nginx", MODULES, self.traces))))
        self.connection = self.connect()

    def connect(self):
        """All of its requests go to one worker."""
        return self.enterContext(contextlib.closing(
            http.client.HTTPConnection("127.0.0.1", self.port, timeout=support.TIMEOUT_SECONDS)))

    def get(self, uri, status=200):
        self.connection.request("GET", uri)
        response = self.connection.getresponse()
        self.assertEqual(response.status, status, uri)
        return response.read().decode()

    def start_load(self):
        load = self.enterContext(subprocess.Popen(
            [support.require("wrk"), "-t1", "-c24", "-d180", f"http://127.0.0.1:{self.port}/quick"],
            stdout=subprocess.PIPE, text=True))
        self.addCleanup(load.kill)
        return load

    def stop(self):
        """Returns what it has logged."""
        self.connection.close()
        self.server.send_signal(signal.SIGQUIT)
        self.assertEqual(self.server.wait(support.TIMEOUT_SECONDS), 0)
        return (self.directory / "error.log").read_text()

    def rings(self):
        """The master and each worker write theirs as they close their state."""
        return [path for path in self.traces.glob("*.json") if not path.name.startswith("trigger-")]

    def assert_requests_do_not_nest(self, spans):
        self.assertEqual({path_of(span) for span in spans if span["name"] == "request"}, {("request",)})

    def finished(self, uri, worker):
        """The operation, and the trigger's file that has it. A busy machine makes others slow too."""
        return next(((operation, path) for path in self.traces.glob(f"trigger-*-{worker}-*.json")
                     for operation in ask("slowest", path, "--name", "request", "--arg", f"uri={uri}")["operations"]),
                    None)

    def test_a_trigger_catches_the_slow_request_under_load(self):
        self.start()
        load = self.start_load()
        worker = self.get("/quick").strip()
        compute, sleep, query = map(float, self.get("/slow").split())
        request, path = wait_for(lambda: self.finished("/slow", worker))
        load.send_signal(signal.SIGINT)
        report = load.communicate()[0]
        self.assertEqual(self.stop(), "")
        self.assertNotIn("Non-2xx", report)

        # nginx's own clock counts whole milliseconds.
        elapsed, suspended, running = (request[f"{part}_ns"] / 1e9 for part in ("elapsed", "suspended", "running"))
        self.assertEqual(request["args"], {"uri": "/slow", "status": 200})
        self.assertGreater(elapsed, compute + sleep + query - 0.005)
        self.assertGreater(suspended, 0.49)
        self.assertLess(suspended, elapsed - compute + 0.002)
        self.assertGreater(running, 0.04)

        spans = spans_of(path)
        self.assert_requests_do_not_nest(spans)
        pieces = collections.Counter(map(path_of, spans))
        self.assertEqual((pieces["request", "compute"], pieces["request", "sleep"]), (1, 2))
        self.assertGreater(pieces["request", "query"], 1)
        self.assertEqual({path for path in pieces if "quick work" in path}, {("request", "quick work")})
        self.assertGreater(pieces["request", "quick work"], 10)

        rings = self.rings()
        self.assertEqual(len(rings), 4)
        served = int(re.search(r"(\d+) requests in", report)[1])
        counted = sum(row["count"] for row in ask("report", *rings)["spans"] if row["name"] == "quick work")
        self.assertAlmostEqual(counted, served + 1, delta=24)

    def check_endings(self, more_lines):
        self.start(lambda lines: lines + more_lines)
        load = self.start_load()
        statuses = {"/exit": 404, "/exec": 200, "/error": 500, "/capture": 200, "/threads": 200,
                    "/phases": 200, "/proxied": 200, "/generators": 200}
        for uri, status in [*statuses.items()] * 3:
            self.get(uri, status)
        load.kill()
        self.assertEqual(self.stop().count("[error]"), 3)

        rings = self.rings()
        spans = [span for path in rings for span in spans_of(path) if span["cat"] != "Compiler"]
        self.assert_requests_do_not_nest(spans)
        # A span that is dropped gets an empty last piece when nginx drops it.
        paths = {path_of(span) for span in spans if span["around"] or not span.get("args", {}).get("unwound")}
        self.assertEqual(paths - {("request",), ("early",)}, {("request", *inside.split("/")) for inside in (
            "exit", "exec", "error", "capture", "killed", "waited for", "early", "access", "lua_pcall",
            "lua_pcall/filter", "quick work", "consume", "consume/relay", "consume/relay/produce")})

        rows = {row["name"]: row for row in ask("report", *rings)["spans"]}
        self.assertEqual({name: row["unwound"] for name, row in rows.items() if row["unwound"]},
                         {"exit": 3, "exec": 3, "error": 3, "killed": 3})
        self.assertEqual([rows[name]["count"] for name in ("consume", "relay", "produce", "early")], [3, 3, 6, 3])
        self.assertEqual([name for name, row in rows.items() if row["unfinished"]], [])
        requests = ask("slowest", *rings, "--name", "request", "--top", "0")["operations"]
        seen = collections.Counter((each["args"]["uri"], each["args"]["status"]) for each in requests)
        self.assertEqual({pair: seen[pair] for pair in statuses.items()}, dict.fromkeys(statuses.items(), 3))
        self.assertEqual(seen["/backend", 200], 3, "those of the proxy, and no subrequest")

    def test_spans_stay_in_their_request_however_it_ends(self):
        self.check_endings("")

    def test_so_they_do_where_nginx_leaves_coroutines_to_the_collector(self):
        self.check_endings("lua_thread_cache_max_entries 0;")

    def test_workers_are_sampled_after_a_reload(self):
        self.start(lambda lines: lines.replace("all,Threads", "all,Threads,Samples"))
        old_worker = self.get("/quick")
        self.server.send_signal(signal.SIGHUP)
        wait_for(lambda: len(self.rings()) == 4)
        self.connection = self.connect()
        worker = self.get("/quick").strip()
        self.assertNotEqual(worker, old_worker.strip())
        self.get("/slow")
        request, _ = wait_for(lambda: self.finished("/slow", worker))
        self.assertEqual(self.stop(), "")
        stack = request["hottest_stack"]
        self.assertIn("timed", [frame["name"] for frame in stack["frames"]])
        self.assertIn("content_by_lua", stack["frames"][0]["file"])
