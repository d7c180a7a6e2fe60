"""Finding things in the page, in real Chromium. exploring.js has the steps."""

import json
import unittest

import served
from served import Process, Vm, named, result
from support import TIMELINE, TIMELINE_LUA, run

PARTS = ("suspended", "collector", "running", "preempted", "blocked", "unknown")

REQUESTS = """
local timeline = require "timeline"
local function request(route, work)
  local _ <close> = timeline.span("request", "route", route)
  work()
end
local function hoard()
  kept = {}
  for i = 1, 2e5 do kept[i] = {i} end
end
request("/hoard", function() hoard() end)
request("/nap", function() os.execute("sleep 0.05") end)
stuck = coroutine.create(request)
coroutine.resume(stuck, "/never", coroutine.yield)
request("/spin", function() local stop = os.clock() + 0.05 repeat until os.clock() > stop end)
"""


def event(phase, name, millis, thread=1, stream="app", **more):
    return {"ph": phase, "name": name, "cat": stream, "pid": 1, "tid": thread, "ts": 1000 * millis, **more}


def span(name, start, millis, thread=1, **args):
    return event("X", name, start, thread, dur=1000 * millis, args=args)


class Exploring(served.TestCase):
    def view(self, path):
        return self.started(Process(TIMELINE, "view", path)).read_line()

    def view_text(self, text):
        path = self.directory / "input.json"
        path.write_text(text)
        return self.view(path)

    def test_details_counters_search_table_and_flame_graph(self):
        self.browse("exploring.js", "file", self.view_text(json.dumps([
            event("M", "thread_name", 0, 1, args={"name": "first"}),
            event("M", "thread_name", 0, 2, args={"name": "second"}),
            span("turn", 0, 1000),
            span("task", 100, 50, owner="first"),
            span("task", 100, 200, 2, owner="second"),
            span("wide", 400, 100, **{f"key{i}": i for i in range(20)}, query="x" * 900, code=418),
            event("b", "download", 300, stream="net", id=1, args={"path": "/a"}),
            event("e", "download", 800, stream="net", id=1, args={"outcome": "refused"}),
            *(event("C", "backlog", millis, args={"value": value})
              for millis, value in ((0, 7), (251, 4000), (251.01, 7)))])))

    def test_every_lane_and_counter_of_a_file_that_is_cut_short(self):
        events = [span(f"work{i}", 0, 1000 - i, i + 1) for i in range(150)]
        events += [event("C", f"gauge{i}", 0, args={"value": i}) for i in range(20)]
        events += [span("needle", 400, 1, 150), span("lost", 0, 1)]
        uri = self.view_text(json.dumps({"traceEvents": events})[:-30])
        pages = [result(uri, "getSpans", page=page) for page in range(3)]
        self.assertCountEqual([lane["thread"] for page in pages for lane in page["lanes"]], range(1, 151))
        self.assertCountEqual([each["name"] for page in pages for each in page["counters"]],
                              [f"gauge{i}" for i in range(20)])
        self.browse("exploring.js", "crowd", uri)

    def test_a_long_trace_adds_up_to_what_the_command_line_says(self):
        script, path = self.directory / "calls.lua", self.directory / "fib.timeline"
        script.write_text("local function fib(n) return n < 2 and n or fib(n - 1) + fib(n - 2) end fib(24)")
        run(TIMELINE_LUA, "--streams", "Calls", "--out", path, script)
        (row,) = named(json.loads(run(TIMELINE, "report", "--json", path).stdout)["spans"], "fib")
        uri = self.view(path)
        roots = [node for node in result(uri, "getFlameGraph", inverted="true")["nodes"] if node["parent"] == -1]
        self.assertEqual([node["weight"] for node in named(roots, "fib")], [row["self_ns"]])
        self.assertIsNotNone(result(uri, "findSpans", text="fib")["nextNanos"])
        self.browse("exploring.js", "long", uri, f"{row['count']:,}")

    def test_the_slowest_and_the_sampled_are_the_command_lines(self):
        path = self.directory / "requests.timeline"
        run(TIMELINE_LUA, "--streams", "Script,GC,Threads,Samples,HeapSamples", "--out", path, "-e", REQUESTS)
        uri = self.view(path)
        listed = json.loads(run(TIMELINE, "slowest", "--json", "--top", "20", path).stdout)
        shown = result(uri, "getSlowest")
        for ours, theirs in ((shown["finished"], listed["operations"]), (shown["open"], listed["open"])):
            self.assertTrue(theirs)
            self.assertEqual([(each["name"], each["duration"], each["parts"]) for each in ours["longest"]],
                             [(each["name"], each["elapsed_ns"], {part: each[f"{part}_ns"] for part in PARTS})
                              for each in theirs])
        for quantity in ("samples", "allocated", "live"):
            folded = run(TIMELINE, "flame", "--folded", "--of", quantity, path).stdout.splitlines()
            nodes = result(uri, "getFlameGraph", of=quantity)["nodes"]
            self.assertTrue(folded, quantity)
            self.assertEqual(sum(node["weight"] for node in nodes if node["parent"] == -1),
                             sum(int(line.split()[-1]) for line in folded), quantity)
        self.browse("exploring.js", "slowest", uri)

    def test_the_svg_of_a_deep_stack_opens_on_its_roots(self):
        trace, picture = self.directory / "deep.json", self.directory / "deep.svg"
        trace.write_text(json.dumps([span(f"level{i}", i, 1000 - 2 * i) for i in range(200)]))
        run(TIMELINE, "flame", trace, "-o", picture)
        self.browse("exploring.js", "svg", picture.as_uri())

    def test_one_switch_changes_one_stream(self):
        vm = self.started(Vm())
        vm.do("isolate", "tenant-2000", 1024)
        vm.do("isolate", "other", 1024)
        vm.do("isolates", "tenant", 200)
        result(vm.uri, "setVMTimelineFlags", recordedStreams="Compiler,GC")
        result(vm.uri, "setVMTimelineFlags", recordedStreams="Compiler,Embedder,GC", isolateId="isolates/2")
        self.browse("exploring.js", "switches", vm.uri, vm.uri)
        streams = {each["name"]: each["recordedStreams"] for each in result(vm.uri, "getTimelineStatus")["isolates"]}
        self.assertEqual(streams.pop("other"), ["Embedder", "GC", "Threads"])
        self.assertEqual(list(streams.values()), [["GC", "Threads"]] * 201)

    def test_a_paused_page_outlives_the_rings_a_stop_and_the_process(self):
        vm = self.started(Vm())
        vm.do("isolate", "main", 1024)
        vm.do("begin", 1, "Stuck")
        vm.do("slow", 1, "Overwritten", 500_000)
        vm.do("spans", 1, "Kept", 2000)
        self.browse("exploring.js", "paused", vm.uri, vm.uri, vm.pid, self.directory)
        for extension in ("json", "json.gz", "pftrace", "timeline"):
            report = json.loads(run(TIMELINE, "report", "--json", self.directory / f"trace.{extension}").stdout)
            self.assertGreater(named(report["spans"], "Kept")[0]["count"], 100, extension)


if __name__ == "__main__":
    unittest.main()
