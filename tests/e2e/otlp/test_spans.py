"""`convert` to .otlp, as the official decoder reads it."""

import datetime
import json
import os
import socket
import time
import unittest

import receiving
import support
from cli_support import event, span
from receiving import named, outline, traceparent

SERVER = """
local timeline = require "timeline"
local function serve(name, header)
  return coroutine.wrap(function()
    local request <close> = timeline.span(name, "traceparent", header)
    timeline.call(name .. ".parse", function() end)
    timeline.call(name .. ".wait", function()
      coroutine.yield()
      timeline.instant("woke", "turn", 2)
      timeline.call(name .. ".work", function() end)
    end)
    coroutine.yield()
    timeline.annotate(request, "status", 200)
  end)
end
local a, b = serve("a", arg[1]), serve("b", arg[2])
timeline.call("tick1", function() a() b() end)
timeline.write("early.json")
timeline.call("tick2", function() b() a() end)
timeline.call("tick3\\255", function() a() b() end)
timeline.write("late.pftrace")
"""

# A request runs up to its first yield at once. A task runs each function that it is resumed with.
COROUTINES = """
local timeline = require "timeline"
collectgarbage("stop")
local function serve(name, header, handle)
  local resume = coroutine.wrap(function() timeline.call(timeline.span(name, "traceparent", header), handle) end)
  resume()
  return resume
end
local function task(name)
  local resume = coroutine.wrap(timeline.wrap(name, function() while true do coroutine.yield()() end end))
  resume()
  return resume
end
local function work(name) return timeline.wrap(name, function() end) end
local function wrap_ring() for _ = 1, 30000 do timeline.instant("noise") end end
"""

REQUESTS = "a(a.parse a.wait(a.work)) b(b.parse b.wait(b.work))"


def traced(name, start, length, number=1, **more):
    return span(name, start, length, args={"traceparent": traceparent(number)}, **more)


def ids(spans):
    return {span["name"]: (span["trace"], span["id"], span["parent"]) for span in spans}


class Trees(receiving.TestCase):
    def serve(self, *options, **more):
        self.lua("--streams=Script", *options, self.script(SERVER), traceparent(1), traceparent(2),
                 **more)

    def test_a_request_of_the_real_sdk_has_our_collection_in_its_one_tree(self):
        endpoint = self.endpoint()
        script = self.script("""
            local timeline = require "timeline"
            collectgarbage("stop")
            collectgarbage()
            local handle = coroutine.wrap(function()
              local request <close> = timeline.span("handle", "traceparent", arg[1])
              coroutine.yield()
              load("return 1")
              collectgarbage()
            end)
            handle() collectgarbage() handle()""")
        support.run(receiving.python(), receiving.HERE / "caller.py", endpoint.url,
                    support.TIMELINE_LUA, "--out=run.timeline", script, cwd=self.directory,
                    env={"TIMELINE_TAGS": "service.name=shop"})
        self.timeline("send", "run.timeline", "--only=traced", "--endpoint", endpoint.url)
        spans = endpoint.taken()
        self.assertEqual(outline(spans), "GET /checkout(call the VM(handle(Compile Full collection)))")
        call, collection = named(spans, "call the VM"), named(spans, "Full collection")
        self.assertTrue(call["start"] < collection["start"] < collection["end"] < call["end"])
        self.assertEqual([each["resource"]["service.name"] for each in (call, collection)],
                         ["front", "shop"])

    def test_requests_that_take_turns_keep_their_own_contents(self):
        self.serve("--out=run.timeline")
        spans = self.convert("run.timeline")
        self.assertEqual(outline(spans), f"tick1 {REQUESTS} tick2 tick3\ufffd")
        self.assertEqual(outline(self.convert("run.timeline", "--only=traced")), REQUESTS)
        b = named(spans, "b")
        self.assertEqual((b["trace"], b["parent"], b["flags"]), (f"{2:032x}", f"{2:016x}", 1))
        self.assertEqual(named(spans, "b.wait")["events"], [["woke", {"turn": 2}]])
        (row,) = [row for row in self.report("run.timeline")["spans"] if row["name"] == "b"]
        self.assertEqual(b["end"] - b["start"], row["elapsed_ns"])
        self.assertEqual(b["attributes"]["timeline.suspended_ns"], row["elapsed_ns"] - row["total_ns"])
        self.assertEqual(b["attributes"]["status"], 200)
        self.assertFalse({"suspended", "earlier_ns", "timeline.open"} & set(b["attributes"]))

    def test_every_file_of_a_process_gives_the_same_ids(self):
        self.serve("--out=other.timeline")
        self.serve("--out=run.timeline", "--dir=dumps", "--trigger=Script:1ns")
        recorded, other = self.convert("run.timeline"), self.convert("other.timeline")
        self.assertFalse({each["id"] for each in recorded} & {each["id"] for each in other})
        early = self.convert("early.json")
        self.assertEqual(outline(early), "tick1 a(a.parse a.wait) b(b.parse b.wait)")
        self.assertIs(named(early, "a")["attributes"]["timeline.open"], True)
        files = ["early.json", "late.pftrace", *(self.directory / "dumps").iterdir()]
        self.assertGreaterEqual(len(files), 4)
        for path in files:
            found = ids(self.convert(path))
            self.assertTrue(found and found.items() <= ids(recorded).items(), path)
        self.assertEqual(ids(self.convert(*files)), ids(recorded))

        # A merge moves the times of another machine, and changes the ids of its isolates.
        self.timeline("convert", "other.timeline", "-o", "other.json")
        moved = json.loads((self.directory / "other.json").read_text())
        (origin,) = moved["metadata"]["origins"]
        origin["boot"] = "another"
        origin["wall_offset_ns"] -= 10**12
        origin["process_start_ns"] -= 10**12
        self.timeline("convert", self.write(moved), "run.timeline", "-o", "both.timeline")
        self.assertCountEqual([(each["trace"], each["id"]) for each in self.convert("both.timeline")],
                              [(each["trace"], each["id"]) for each in recorded + other])

    def test_work_that_is_handed_to_other_threads_stays_in_its_trace(self):
        paths = [self.directory / f"run.{kind}" for kind in ("timeline", "json", "pftrace")]
        support.run(support.compile_program("handing_on.c"), traceparent(7), *paths)
        for path in paths:
            spans = self.convert(path, "--only=traced")
            self.assertEqual(outline(spans),
                             "request(receive(handle) read job(step(last job)) after the move)", path)
            self.assertEqual(ids(spans), ids(self.convert(paths[0], "--only=traced")))
            self.assertEqual(named(spans, "read")["events"], [["chunk", {}]])
            self.assertEqual(named(spans, "read")["attributes"]["bytes"], 3)

    def test_what_ends_on_another_thread_holds_what_its_arrows_reach_and_no_more(self):
        paths = [self.directory / f"run.{kind}" for kind in ("timeline", "json", "pftrace")]
        support.run(support.compile_program("ending_elsewhere.c"), traceparent(1), traceparent(2), *paths)
        self.timeline("convert", "run.json", "-o", "again.json")
        for files in ["run.timeline"], ["run.json"], ["again.json"], ["run.json", "run.timeline"]:
            self.assertEqual(outline(self.convert(*files, "--only=traced")),
                             "moved(its job(step)) async(first job query(row) second job)")
        self.assertEqual(outline(self.convert("run.pftrace", "--only=traced")), "moved(its job(step)) async")

    def test_a_flow_with_an_arrow_and_an_async_end_is_the_same_from_json(self):
        self.write([event("X", "request", 0, dur=5, flows=">0x1", args={"traceparent": traceparent(1)}),
                    event("X", "job", 10, dur=5, flows="<0x1"),
                    event("b", "query", 20, id=1, flows="<0x1 >0xffffffffffffffff"), event("e", "query", 40, id=1),
                    event("X", "row", 30, dur=5, flows="<0xffffffffffffffff")]).rename(self.directory / "0.json")
        for number in 1, 2:
            self.timeline("convert", f"{number - 1}.json", "-o", f"{number}.json")
            self.assertEqual(outline(self.convert(f"{number}.json")), "request(job query(row))")
            events = json.loads((self.directory / f"{number}.json").read_text())["traceEvents"]
            self.assertEqual([each["ph"] for each in events if each.get("name") == "flow"], ["s", "f"])

    def test_an_event_that_states_many_flows_keeps_its_arguments(self):
        flows = " ".join(f">{number:#x}" for number in range(1, 41))
        path = self.write([event("X", "request", 0, dur=5, flows=flows, args={"traceparent": traceparent(1)}),
                           event("X", "job", 10, dur=5, flows="<0x28")])
        self.assertEqual(outline(self.convert(path, "--only=traced")), "request(job)")

    def test_the_arrows_of_two_json_files_of_one_process_stay_apart(self):
        paths = self.directory / "early.json", self.directory / "late.json"
        support.run(support.compile_program("crossing_arrows.c"), traceparent(1), traceparent(2), *paths)
        self.assertEqual(outline(self.convert(*paths, "--only=traced")), "a(for a) b(for b)")

    def test_what_an_older_coroutine_does_for_a_request_belongs_to_the_request(self):
        self.lua("--streams=Script", "--out=run.timeline", self.script("""
            local timeline = require "timeline"
            local worker = coroutine.wrap(timeline.wrap("worker", function()
              while true do timeline.call(coroutine.yield(), function() end) end
            end))
            worker() worker("chore")
            local request <close> = timeline.span("request", "traceparent", arg[1])
            worker("job")"""), traceparent(1))
        self.assertEqual(outline(self.convert("run.timeline")), "worker(chore) request(job)")

    def test_a_request_stays_whole_after_the_ring_has_lost_its_start(self):
        self.lua("--streams=Script", self.script("""
            local timeline = require "timeline"
            local request = coroutine.wrap(function()
              local span <close> = timeline.span("request", "traceparent", arg[1])
              timeline.call("lost", function() end)
              timeline.write("early.json")
              timeline.call("wait", function() coroutine.yield() timeline.call("kept", type, 1) end)
            end)
            request()
            for _ = 1, 30000 do timeline.instant("noise") end
            timeline.call("tick", request)
            timeline.write("late.json")"""), traceparent(1))
        early, late = self.convert("early.json"), self.convert("late.json")
        self.assertEqual(outline(late), "request(wait(kept)) tick")
        self.assertEqual(ids(late)["request"], ids(early)["request"])
        self.assertGreater(named(late, "request")["attributes"]["timeline.lost_ns"], 0)

    def trees_after_a_wrap(self, text):
        self.lua("--streams=Script,GC", self.script(COROUTINES + text + """
            timeline.write("late.timeline") timeline.write("late.json")"""), traceparent(1), traceparent(2))
        (tree,) = {outline(self.convert(f"late.{kind}", "--only=traced")) for kind in ("timeline", "json")}
        return tree

    def test_a_request_keeps_the_coroutines_that_it_resumes_after_a_wrap(self):
        self.assertEqual(self.trees_after_a_wrap("""
            local request = serve("request", arg[1], function()
              local direct, indirect = task("direct"), task("indirect")
              coroutine.yield()
              direct(collectgarbage)
              timeline.call("poll", indirect, collectgarbage)
              timeline.call("poll again", indirect, collectgarbage)
            end)
            wrap_ring()
            timeline.call("tick", request)"""),
            "request(direct(Full collection) indirect(Full collection Full collection) poll poll again)")

    def test_a_coroutine_whose_start_is_lost_takes_no_work_to_another_request(self):
        self.assertEqual(self.trees_after_a_wrap("""
            local shared
            local a = serve("a", arg[1], function() coroutine.yield() shared(work("for a")) end)
            local b = serve("b", arg[2], function()
              shared = task("shared")
              coroutine.yield()
              shared(work("for b"))
            end)
            wrap_ring()
            a() b()"""), "a(for a) b(for b)")

    def test_a_scheduler_runs_a_coroutine_for_the_request_that_started_it(self):
        self.assertEqual(self.trees_after_a_wrap("""
            wrap_ring()
            local tasks = {}
            for number, name in ipairs {"a", "b"} do
              tasks[name] = serve(name, arg[number], function()
                tasks[number] = task(name .. ".task")
                coroutine.yield()
              end)
            end
            timeline.call("tick", function() tasks[2](collectgarbage) tasks[1](work("read")) end)
            collectgarbage()"""), "a(a.task(read)) b(b.task(Full collection))")

    def test_a_slow_operation_brings_its_contents_and_the_way_to_its_trace(self):
        def cause(name, start):
            return {"isolate": 1, "stream": "API", "name": name, "start_ns": start * 1000,
                    "elapsed_ns": 10000, "limit_ns": 5000}
        events = [span("loop", 0, 1000), traced("fast", 10, 5), span("in fast", 11, 1),
                  traced("request", 100, 90, 2), span("before", 101, 1), span("render", 110, 50),
                  span("pause", 120, 10), span("mark", 121, 2),
                  span("batch", 300, 10), span("item", 301, 1), traced("other", 305, 1, 3),
                  traced("slow", 400, 10, 4), traced("onward", 401, 5, 4), span("deep", 402, 1)]
        path = self.write({"traceEvents": events, "metadata": {
            "libtimeline": "0.1.0", "isolates": [], "causes": [cause("pause", 120), cause("batch", 300),
                                               cause("slow", 400)]}})
        spans = self.convert(path, "--only=slow")
        self.assertEqual(outline(spans), "request(render(pause(mark))) batch(item) slow onward(deep)")
        self.assertEqual(named(spans, "batch")["parent"], "")
        self.assertEqual(named(spans, "pause")["attributes"]["timeline.limit_ns"], 5000)

    def test_a_slow_request_brings_the_tasks_that_have_its_traceparent(self):
        cause = {"isolate": 1, "stream": "API", "name": "request", "start_ns": 100000}
        events = [traced("earlier", 10, 5, tid=2), traced("request", 100, 90),
                  traced("task", 110, 20, tid=2), span("collection", 111, 5, tid=2),
                  traced("another's", 140, 5, 2, tid=2), traced("later", 200, 5, tid=2)]
        path = self.write({"traceEvents": events, "metadata": {
            "libtimeline": "0.1.0", "isolates": [], "causes": [cause]}})
        self.assertEqual(outline(self.convert(path, "--only=slow")), "request task(collection)")

    def test_a_slow_frame_brings_the_spans_of_its_time(self):
        self.lua("--streams=Script", "--trigger=Script:300ms", "--dir=slow", self.script("""
            local timeline = require "timeline"
            local function nap() os.execute("sleep 0.31") end
            timeline.call("before", type, 1)
            timeline.frame("Frame") timeline.call("draw", type, 1) nap()
            timeline.frame("Frame") timeline.call("after", type, 1)"""))
        self.assertRegex(outline(self.convert("slow", "--only=slow")), r"(^| )Frame\(draw\)")


class Contents(receiving.TestCase):
    def test_the_origin_is_the_resource(self):
        started = time.time()
        process = self.start(support.TIMELINE_LUA, "--out=run.timeline", "-e", "x = 1",
                             env={"TIMELINE_TAGS": "release=1.4, zone=b"})
        process.wait()
        statement = named(self.convert("run.timeline"), "Run statement")
        resource = statement["resource"]
        self.assertLessEqual({"service.name": "unknown_service:timeline-lua", "release": "1.4",
                              "zone": "b", "host.name": socket.gethostname(),
                              "process.pid": process.pid, "process.executable.name": "timeline-lua",
                              "telemetry.sdk.name": "libtimeline"}.items(), resource.items())
        self.assertNotIn("x = 1", str(self.convert("run.timeline")))
        created = datetime.datetime.fromisoformat(resource["process.creation.time"]).timestamp()
        self.assertTrue(started - 1 < created < statement["start"] / 1e9 + 1 < time.time() + 1)

        resource = self.convert("run.timeline", env={
            "OTEL_SERVICE_NAME": "shop",
            "OTEL_RESOURCE_ATTRIBUTES": "service.name=no, team = a%2Cb+c ,zone=z,host.name="
        })[0]["resource"]
        self.assertEqual([resource.get(key) for key in
                          ("service.name", "team", "zone", "host.name")],
                         ["shop", "a,b+c", "b", None])

    def test_arguments_keep_their_types_and_an_error_is_a_status(self):
        args = {"int": -5, "real": 1.5, "bool": False, "null": None, "text": "é\"\n", "": 1,
                "timeline.stream": "mine", "nested": {"a": [1]}}
        spans = self.convert(self.write([
            span("a", 1, 1, args=args), span("b", 3, 1, args={"error": "no such file"}),
            span("c", 5, 1, args={"error": False}), span("", 7, 1, args={"error": True})]))
        del args[""]
        self.assertLessEqual({**args, "nested": '{"a":[1]}'}.items(), spans[0]["attributes"].items())
        self.assertEqual([(each["name"], each["error"]) for each in spans],
                         [("a", None), ("b", "no such file"), ("c", None), ("(no name)", "")])

    def test_what_is_left_out_is_said(self):
        path = self.write([span("a", 1, 5, args={"traceparent": "00-abc"}), event("i", "lone", 9),
                           event("C", "heap", 2, args={"bytes": 1}), span("full", 10, 20000),
                           *(event("i", "x" * 100, 11 + time) for time in range(9000))])
        os.utime(path, (1700000000, 1700000000))
        said = self.timeline("convert", path, "-o", "out.otlp").stderr
        full = named(receiving.decode((self.directory / "out.otlp").read_bytes()), "full")
        self.assertEqual(len(full["events"]) + full["dropped_events"], 9000)
        self.assertEqual(full["end"], 1700000000 * 10**9)
        for words in ("ignored 1 traceparent", "left out 2 events", "had no date",
                      f"left out {full['dropped_events']} of"):
            self.assertIn(words, said)

    def test_bad_options_are_named(self):
        path = self.write([span("a", 1, 1)])
        self.assert_fails(["convert", path, "-o", "a.otlp", "--only=all"], "traced or slow")
        self.assert_fails(["convert", path, "-o", "a.json", "--only=slow"], "--only is for .otlp")
        self.assertEqual(list(self.directory.iterdir()), [path])
        self.timeline("convert", path, "-o", "a.otlp")
        self.assert_fails(["report", "a.otlp"], "only `timeline send` reads")


if __name__ == "__main__":
    unittest.main()
