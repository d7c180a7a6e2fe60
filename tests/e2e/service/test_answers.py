"""The page gives the answers that `timeline report` does, on files and on a running process."""

import json
import unittest

import served
from served import Process, Vm, named, result
from support import TIMELINE, TIMELINE_LUA, run

SCRIPT = """local timeline = require "timeline"
local Circle, Square = {}, {}
function Circle:area() for _ = 1, 1e6 do end end
function Square:area() for _ = 1, 3e6 do end end
local function descend(levels) if levels == 0 then Circle:area() else descend(levels - 1) end end
local turn = coroutine.wrap(function()
  local span <close> = timeline.span("request")
  for _ = 1, 5 do Square:area() coroutine.yield() end
end)
local id = timeline.async_begin("fetch")
for _ = 1, 6 do timeline.frame("screen") turn() descend(20) end
timeline.async_end(id)
"""

KINDS = {"span": "spans", "async": "async", "frame": "frames", "summary": "summaries"}


class Answers(served.TestCase):
    def view(self, path):
        return self.started(Process(TIMELINE, "view", path)).read_line()

    def lua_trace(self):
        script, path = self.directory / "shapes.lua", self.directory / "shapes.timeline"
        script.write_text(SCRIPT)
        run(TIMELINE_LUA, "--streams", "Script,Calls", "--out", path, script)
        return path

    def assert_table_is_reports(self, uri, path, start=0, end=None):
        options = ("--from", f"{start}ns", "--to", f"{end}ns") if end else ()
        reported = json.loads(run(TIMELINE, "report", "--json", *options, path).stdout)["spans"]
        table = result(uri, "getCostliestSpans", limit=10000, fromNanos=start,
                       **({"toNanos": end} if end else {}))
        self.assertCountEqual(
            [(kind, *(row[key] for key in "name stream file line count totalNanos selfNanos maxNanos".split()))
             for kind in KINDS for row in table[KINDS[kind]]],
            [tuple(row[key] for key in "kind name stream file line count total_ns self_ns max_ns".split())
             for row in reported])
        return table

    def test_coroutines_recursion_and_namesakes(self):
        path = self.lua_trace()
        uri = self.view(path)
        table = self.assert_table_is_reports(uri, path)
        picture = result(uri, "getSpans")
        (request,) = named(table["spans"], "request")
        pieces = named(picture["spans"], "request")
        self.assertEqual((request["count"], len(pieces)), (1, 6))
        self.assertEqual(request["maxStart"] + request["maxNanos"], pieces[-1]["start"] + pieces[-1]["duration"])
        self.assertLess(named(table["spans"], "descend")[0]["totalNanos"], picture["lastNanos"])
        self.assertEqual([(row["line"], row["count"]) for row in named(table["spans"], "area")], [(4, 5), (3, 6)])
        self.assertEqual([(row["name"], row["count"]) for row in table["async"] + table["frames"]],
                         [("fetch", 1), ("screen", 5)])
        self.browse("page.js", "namesakes", uri)

    def test_any_range_of_a_trace_that_fills_many_buckets(self):
        path = self.directory / "long.timeline"
        run(TIMELINE_LUA, "--streams", "Calls,GC", "--out", path, "-e",
            "local function fib(n) return n < 2 and #{n} or fib(n - 1) + fib(n - 2) end fib(26)")
        uri = self.view(path)
        whole = result(uri, "getSpans")
        self.assertEqual(len(whole["spans"]), 1500)
        self.assertGreater(whole["unlisted"], 390_000)
        for start, end in ((0, 100), (7, 93), (40, 41)):
            self.assert_table_is_reports(uri, path, *(whole["lastNanos"] * each // 100 for each in (start, end)))

    def test_clangs_totals_are_kept_apart(self):
        path = self.directory / "clang.json"
        path.write_text(json.dumps([
            {"name": "Frontend", "ph": "X", "ts": 5, "dur": 20, "pid": 1, "tid": 1},
            {"name": "Total Frontend", "ph": "X", "ts": 0, "dur": 20, "pid": 1, "tid": 2,
             "args": {"count": 1, "avg ms": 0}}]))
        uri = self.view(path)
        table = self.assert_table_is_reports(uri, path)
        picture = result(uri, "getSpans")
        for shown in (table["spans"], picture["spans"], result(uri, "getProfile")["nodes"]):
            self.assertEqual([each["name"] for each in shown], ["Frontend"])
        self.assertEqual(len(picture["lanes"]), 1)

    def report(self, *command):
        path = self.directory / "taken.timeline"
        run(TIMELINE, *command, "-o", path)
        return json.loads(run(TIMELINE, "report", "--json", path).stdout)

    def test_a_dump_shows_a_hang_for_as_long_as_it_has_lasted(self):
        vm = self.started(Vm())
        vm.do("isolate", "main", 0)
        vm.do("begin", 1, "Deadlocked")
        begun = result(vm.uri, "getVMTimelineMicros")["timestamp"] + 1
        vm.do("heap")
        waited = result(vm.uri, "getVMTimelineMicros")["timestamp"] - begun
        self.assertGreater(named(self.report("dump", vm.uri)["open"], "Deadlocked")[0]["duration_ns"], 1000 * waited)
        self.assertIn("wrote 1 event ", run(TIMELINE, "dump", vm.uri, "-o", self.directory / "a.json").stderr)
        self.browse("page.js", "hang", vm.uri)

    def test_a_recording_covers_its_duration(self):
        vm = self.lua("while true do collectgarbage() for _ = 1, 1e5 do end end", "--streams", "API")
        served.wait_until(lambda: result(vm.uri, "getVM")["isolates"])
        before = result(vm.uri, "getVMTimelineMicros")["timestamp"]
        report = self.report("record", vm.uri, "--streams", "GC", "-d", "200ms")
        waited = result(vm.uri, "getVMTimelineMicros")["timestamp"] - before
        (covered,) = (each["covered_ns"] for each in report["coverage"] if each["stream"] == "GC")
        self.assertIn(covered, range(200_000_000, 1000 * waited))


if __name__ == "__main__":
    unittest.main()
