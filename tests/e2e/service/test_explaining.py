"""What the page says of one span, and of a process's end. explaining.js has the steps."""

import json
import unittest

import served
from served import Process, Vm, WebSocket, get, named, result
from support import TIMELINE, TIMELINE_LUA, run
from test_exploring import PARTS, event, span

TURNS = """
local timeline = require "timeline"
local function nap()
  local _ <close> = timeline.span("nap")
  os.execute("sleep 0.05")
end
local function serve(name)
  local _ <close> = timeline.span(name)
  coroutine.yield()
  nap()
  coroutine.yield()
end
local request, stuck = coroutine.create(serve), coroutine.create(serve)
coroutine.resume(stuck, "stuck")
for turn = 1, 3 do
  coroutine.resume(request, "request")
  os.execute("sleep 0.02")
end
coroutine.resume(stuck)
"""


def details(uri, picture, bar):
    return result(uri, "getSpanDetails", name=bar["name"], track=picture["lanes"][bar["lane"]]["track"],
                  fromNanos=bar["start"], toNanos=bar["start"] + bar["duration"])


class Explaining(served.TestCase):
    def view(self, path):
        return self.started(Process(TIMELINE, "view", path)).read_line()

    def test_arrows_and_units(self):
        path = self.directory / "arrows.json"
        path.write_text(json.dumps([
            {**span("post", 0, 10), "bind_id": 1, "flow_out": True},
            {**span("handle", 100, 100, 2), "bind_id": 1, "flow_in": True},
            {**span("log", 300, 50, 3), "bind_id": 1, "flow_in": True},
            {**span("other", 20, 10), "bind_id": 2, "flow_out": True},
            {**span("another", 40, 10, 3), "bind_id": 2, "flow_in": True},
            *(event("C", name, 0, args={"value": value})
              for name, value in (("lagMs", 1500), ("sent_bytes", 2048), ("users", 3)))]))
        uri = self.view(path)
        picture = result(uri, "getSpans")
        arrows = {bar["name"]: [[far["name"] for far in details(uri, picture, bar)[end]["longest"]]
                                for end in ("sources", "targets")] for bar in picture["spans"]}
        self.assertEqual(arrows, {"post": [[], ["handle", "log"]], "handle": [["post"], []], "log": [["post"], []],
                                  "other": [[], ["another"]], "another": [["other"], []]})
        self.assertIn(b"no such span", get(f"{uri}getSpanDetails?name=absent&track=0").body)
        self.browse("explaining.js", "arrows", uri)

    def test_every_piece_gives_the_command_lines_answer(self):
        path = self.directory / "turns.timeline"
        run(TIMELINE_LUA, "--streams", "Script,GC,Threads", "--out", path, "-e", TURNS)
        uri = self.view(path)
        picture = result(uri, "getSpans")
        for name, count in (("request", 3), ("stuck", 2)):
            listed = json.loads(run(TIMELINE, "slowest", "--json", "--name", name, path).stdout)
            (theirs,) = listed["operations"] + listed["open"]
            bars = named(picture["spans"], name)
            self.assertGreaterEqual(len(bars), count)
            for bar in bars:
                ours = details(uri, picture, bar)
                self.assertEqual((ours["operation"]["duration"], ours["operation"]["parts"]),
                                 (theirs["elapsed_ns"], {part: theirs[f"{part}_ns"] for part in PARTS}), name)
                self.assertEqual([each["start"] for each in ours["pieces"]["longest"]],
                                 [each["start"] for each in bars if picture["lanes"][each["lane"]]["kind"] == "spans"])
        self.browse("explaining.js", "pieces", uri)

    def test_running_is_said_to_include_collections_that_are_not_timed(self):
        usage = {"thread_clock_ns": 0, "thread_cpu_ns": 50_000_000, "thread_preempted_ns": 0, "thread_blocked_ns": 0}
        for phase in ("X", "i"):
            path = self.directory / f"{phase}.json"
            path.write_text(json.dumps([span("request", 10, 50, **usage),
                                        *(event(phase, "Cycle", at, stream="GC", dur=1) for at in (0, 100))]))
            uri = self.view(path)
            (request,) = named(result(uri, "getSlowest")["finished"]["longest"], "request")
            self.assertEqual(request["runningHasCollections"], phase == "i")
        self.browse("explaining.js", "untimedCollections", uri)

    def test_view_names_native_frames_as_flame_does(self):
        path = self.directory / "sorting.timeline"
        run(TIMELINE_LUA, "--streams", "Samples", "--out", path, "-e",
            'while os.clock() < 0.3 do ("ab"):rep(5e4):upper() end')
        folded = run(TIMELINE, "flame", "--folded", "--of", "samples", path).stdout
        nodes = result(self.view(path), "getFlameGraph", of="samples")["nodes"]
        native = {node["name"] for node in nodes if node["stream"] == "Native"}
        self.assertTrue(any("0x" not in name for name in native), native)
        for name in native:
            self.assertIn(name, folded)


class Ending(served.TestCase):
    def counts_after(self, scenario, spans):
        """The spans in the file that the page keeps, when the VM ends its isolate and stops."""
        vm = self.started(Vm(patient=True))
        vm.do("isolate", "main", 1 << 15)
        vm.do("spans", 1, "first", spans)
        for number in range(20):
            vm.do("spans", 1, f"row {number}", 1)
        self.browse("explaining.js", scenario, vm.uri, f"/proc/{vm.pid}/fd/0", self.directory)
        report = json.loads(run(TIMELINE, "report", "--json", "--top", "99", self.directory / "trace.timeline").stdout)
        return [sum(row["count"] for row in named(report["spans"], name)) for name in ("first", "last words")]

    def test_the_last_events_arrive(self):
        self.assertEqual(self.counts_after("ending", 1), [1, 1])

    def test_of_an_isolate_that_is_too_large_to_keep_the_page_saves_its_copy(self):
        self.assertEqual(self.counts_after("endingUnkept", 5000), [5000, 0])

    def test_a_stop_waits_for_no_client_but_one_that_listens(self):
        vm = self.started(Vm(patient=True))
        other, gone = self.started(WebSocket(vm.uri)), self.started(WebSocket(vm.uri))
        other.call("streamListen", streamId="Isolate")
        gone.call("streamListen", streamId="Exit")
        gone.close()
        self.assertEqual(vm.do("stop"), "")

    def test_a_listener_that_never_answers_does_not_hang_an_exit(self):
        process = self.lua("io.read()")
        listener = self.started(WebSocket(process.uri))
        listener.call("streamListen", streamId="Exit")
        process.stdin.close()
        listener.event("Exiting")
        self.assertEqual(process.wait(), 0)


if __name__ == "__main__":
    unittest.main()
