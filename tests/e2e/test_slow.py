"""The slow thing is kept: in each kind of file, as `timeline report` shows it."""

import json
import signal
import time
import unittest

import lua_support
import support

HUNG = {"HungRead": {"path": "/hung"}, "HungTask": {"path": "/asleep"},
        "HungRequest": {"path": "/running"}}

REQUESTS = """
local timeline = require "timeline"
local function work(seconds)
  local start = os.clock()
  repeat until os.clock() - start >= seconds
end
local function serve(handler)
  return coroutine.wrap(function()
    local request <close> = timeline.span("request", "route", "/a")
    handler()
  end)
end
local cases = {}
function cases.async()
  local id = timeline.async_begin("request", "route", "/a")
  work(0.03)
  timeline.async_end(id)
end
function cases.turns()
  local turn = serve(function() for _ = 1, 30 do work(0.001) coroutine.yield() end end)
  for _ = 0, 30 do turn() end
end
function cases.yield()
  local turn = serve(coroutine.yield)
  turn()
  work(0.03)
  turn()
end
function cases.hung()
  local turn = serve(coroutine.yield)
  turn()
  for _ = 1, 30000 do timeline.instant("tick") end
  timeline.write("hung.json")
  turn()
end
cases[...]()
"""


class Slow(lua_support.TestCase):
    def slow(self, *steps, status=0, **settings):
        support.run(support.compile_program("slow.c"), *steps, env=settings, cwd=self.directory,
                    status=status)

    def files(self, pattern):
        return sorted(self.directory.glob(pattern))

    def report(self, *paths):
        return json.loads(support.run(support.TIMELINE, "report", "--json", *paths).stdout)

    def assert_shows_all(self, *paths):
        report = self.report(*paths)
        self.assertCountEqual([(each["name"], each["args"]) for each in report["open"]],
                              HUNG.items(), paths)
        (read,) = [row for row in report["spans"] + report.get("async", [])
                   if row["name"] == "SlowRead"]
        noise = max(row["total_ns"] for row in report["spans"] if row["name"] == "Noise")
        self.assertEqual(read["count"], 1)
        self.assertGreater(read["max_ns"], noise)


class OpenOperations(Slow):
    def test_dumps_and_the_shutdown_file_have_them_after_a_wrap(self):
        names = ("a.json", "a.timeline", "a.pftrace")
        self.slow("open", *names, "release", TIMELINE_DIR="traces")
        for path in (*(self.directory / name for name in names), self.only_file()):
            self.assert_shows_all(path)

    def test_a_recording_has_them_whether_or_not_the_isolate_ends_first(self):
        for steps in (("open",), ("open", "release")):
            self.slow(*steps, TIMELINE_OUT="run.timeline")
            self.assert_shows_all(self.directory / "run.timeline")

    def test_a_crash_file_has_them(self):
        self.slow("open", "kill", status=-signal.SIGKILL, TIMELINE_CRASH_DIR="crashes")
        self.assert_shows_all(self.only_file("crashes"))

    def test_a_killed_recording_and_its_crash_file_have_each_once(self):
        for folder, steps in (("a", ("open", "kill")), ("b", ("open", "release", "kill"))):
            (self.directory / folder).mkdir()
            self.slow(*steps, status=-signal.SIGKILL, TIMELINE_CRASH_DIR=folder,
                      TIMELINE_OUT=f"{folder}/run.timeline")
            self.assert_shows_all(self.directory / folder)

    def test_a_lua_request_that_sleeps_outlasts_the_ring(self):
        self.lua("--streams", "Script", self.script(REQUESTS), "hung")
        (request,) = self.report(self.directory / "hung.json")["open"]
        self.assertEqual((request["name"], request["args"], request["asleep"]),
                         ("request", {"route": "/a"}, True))


class Triggers(Slow):
    def causes(self):
        return [cause for path in self.files("trigger-*") for cause in self.report(path)["causes"]]

    def test_lua_requests_fire_by_their_elapsed_time(self):
        for case in ("async", "turns", "yield"):
            self.lua("--trigger", "GC:1h,API:1h", "--trigger", "Script:20ms", self.script(REQUESTS),
                     case)
            (cause,) = [each for each in self.causes() if not each["open"]]
            self.assertEqual(cause["name"], "request")
            self.assertGreater(cause["elapsed_ns"], 29_000_000)
            for path in self.files("trigger-script.lua-request-*.json"):
                path.unlink()
            self.assertEqual(self.files("trigger-*"), [])

    def test_a_hang_gives_a_file_while_it_lasts(self):
        process = self.start(support.compile_program("slow.c"), "open", "wait",
                             env={"TIMELINE_TRIGGER": "GC:200ms"})
        while not {cause["name"] for cause in self.causes() if cause["open"]} >= set(HUNG):
            self.assertIsNone(process.poll())
            time.sleep(0.05)
        text = support.run(support.TIMELINE, "report", self.files("trigger-main-Hung*")[-1]).stdout
        self.assertRegex(text, r"\ATrigger: Hung\w+ was still open")

    def test_noise_hides_no_pause_and_each_format_keeps_the_causes(self):
        self.slow("noise", TIMELINE_TRIGGER="GC:20ms")
        serials = set()
        for path in self.files("trigger-main-Pause-*"):
            events = json.loads(path.read_text())["traceEvents"]
            serials |= {each["args"]["serial"] for each in events if each["name"] == "Pause"}
            for other in (self.directory / "a.timeline", self.directory / "a.pftrace"):
                support.run(support.TIMELINE, "convert", path, "-o", other)
                self.assertEqual(self.report(other)["causes"], self.report(path)["causes"])
        self.assertEqual(serials, set(range(12)))
        self.assertEqual(sum(not cause["open"] for cause in self.causes()), 12)


if __name__ == "__main__":
    unittest.main()
