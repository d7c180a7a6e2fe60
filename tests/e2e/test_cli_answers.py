"""The answers of report, flame and diff where a simple sum would be wrong."""

import datetime
import gzip
import json
import os
import unittest

import support
from cli_support import TestCase, event, figures, span

COLLECTING = """
local kept = {}
for i = 1, 2000 do kept[i] = {} end
for _ = 1, 20000 do local garbage = {} for i = 1, 200 do garbage[i] = {} end end
require("timeline").write("ring.timeline")
"""

TURNS = """
local timeline = require "timeline"
local turn = coroutine.wrap(function()
  local request <close> = timeline.span("request")
  for _ = 1, 100 do coroutine.yield() end
end)
for _ = 1, 101 do
  turn()
  local other <close> = timeline.span("other")
end
"""

RECURSION = """
local function walk(depth)
  if depth > 0 then walk(depth - 1) end
end
walk(49)
"""

NAMESAKES = """local Player, Enemy = {}, {}
function Player:update() end
function Enemy:update() end
Player:update()
for _ = 1, %d do Enemy:update() end
"""

TROUBLE = """
local timeline = require "timeline"
timeline.log("slow disk", "warning")
timeline.log("no such table", "error")
Sleeper = coroutine.wrap(function()
  local request <close> = timeline.span("request", "route", "/search")
  coroutine.yield()
end)
Sleeper()
Reading = timeline.async_begin("read", "bytes", 512)
local stuck <close> = timeline.span("stuck", "lock", "cache")
local start = os.clock()
while os.clock() - start < 0.02 do end
for _, name in ipairs(arg) do timeline.write(name) end
"""


class LuaCase(TestCase):
    def record(self, source, output, *options, script="script.lua", arguments=(), env=None):
        (self.directory / script).parent.mkdir(exist_ok=True)
        support.run(support.TIMELINE_LUA, "--out", output, *options, self.write(source, script), *arguments,
                    cwd=self.directory, env=env)
        return output

    def rows(self, path, name, *arguments):
        return [row for row in self.report(path, *arguments)["spans"] if row["name"] == name]


class Report(LuaCase):
    def test_a_wrapped_ring_has_the_share_that_the_whole_run_has_in_the_same_time(self):
        self.record(COLLECTING, "whole.timeline")
        ring, whole = self.report("ring.timeline"), self.report("whole.timeline")
        self.assertGreater(ring["losses"]["overwritten"], 0)

        def covered(report):
            (stream,) = (one for one in report["coverage"] if one["stream"] == "GC")
            return stream

        self.assertGreater(covered(ring)["lost_ns"], covered(ring)["covered_ns"])
        # Offsets count from each file's own first event, and the stream came on at one time in both.
        end = covered(whole)["intervals"][0][0] + covered(ring)["lost_ns"] + covered(ring)["covered_ns"]
        start = end - covered(ring)["covered_ns"]
        part = self.report("whole.timeline", "--from", f"{start}ns", "--to", f"{end}ns")
        self.assertAlmostEqual(ring["collector"]["share"], part["collector"]["share"], places=4)
        self.assertLess(part["collector"]["count"], whole["collector"]["count"] / 2)
        self.assertEqual(figures(ring)["lua_pcall"], figures(part)["lua_pcall"])
        stacks = self.timeline("flame", "ring.timeline", "--folded").stdout.splitlines()
        self.assertLessEqual(sum(int(line.split()[-1]) for line in stacks), end - start)

    def test_a_coroutine_is_one_operation_however_many_turns_it_takes(self):
        path = self.record(TURNS, "run.timeline", "--streams", "all")
        (request,), (other,) = self.rows(path, "request"), self.rows(path, "other")
        self.assertEqual((request["count"], request["suspended"]), (1, 100))
        self.assertEqual(request["median_ns"], request["elapsed_ns"])
        self.assertGreater(request["median_ns"], request["total_ns"] + other["total_ns"] - other["max_ns"])

    def test_recursion_counts_once(self):
        (walk,) = self.rows(self.record(RECURSION, "run.timeline", "--streams", "Calls"), "walk")
        self.assertEqual((walk["count"], walk["total_ns"], walk["self_ns"]), (50, walk["max_ns"], walk["max_ns"]))

    def test_recursion_is_of_one_lane_and_may_pass_through_others(self):
        events = [span("a", 0, 100), span("b", 10, 80), span("a", 20, 60), span("b", 30, 10),
                  span("a", 5, 50, tid=2), event("B", "a", 90, tid=3), span("a", 92, 3, tid=3)]
        self.assertEqual(figures(self.report(self.write(events))),
                         {"a": (4, 160_000, 130_000), "b": (2, 80_000, 30_000)})

    def test_spans_that_cross_are_side_by_side(self):
        path = self.write([span(f"k{i % 3}", 100 * i, 101) for i in range(12)])
        self.assertEqual(figures(self.report(path)), {f"k{i}": (4, 404_000, 404_000) for i in range(3)})
        self.assertEqual(self.timeline("flame", path, "--folded").stdout, "k0 404000\nk1 404000\nk2 404000\n")

    def test_functions_that_share_a_name_stay_apart(self):
        native = self.record(NAMESAKES % 9, "run.timeline", "--streams", "Calls")
        self.timeline("convert", native, "-o", "run.json")
        script = self.directory / "script.lua"
        for path in (native, "run.json"):
            self.assertCountEqual([(row["file"], row["line"], row["count"]) for row in self.rows(path, "update")],
                                  [(str(script), 2, 1), (str(script), 3, 9)])
            self.assertIn(f"update  [Calls]  {script}:3\n", self.timeline("report", path).stdout)
            for form in ([], ["--folded"]):
                self.assertIn(f"update ({script}:3)", self.timeline("flame", path, *form).stdout)

    def test_macros_that_share_a_name_are_one_row(self):
        support.run(support.compile_program("cli_macros.c"), "run.timeline", cwd=self.directory)
        report = self.report("run.timeline", "--tree")
        for key in ("spans", "tree"):
            self.assertEqual([(row["name"], row["file"], row["count"]) for row in report[key]], [("Sweep", "", 2)])
        self.assertEqual(self.report("run.timeline", "--exclude-file", "cli_macros.c")["spans"], [])

    def test_what_is_open_has_its_arguments_and_lasts_until_the_dump(self):
        paths = ("dump.timeline", "dump.json")
        self.record(TROUBLE, "run.timeline", "--streams", "all", arguments=paths)
        for path in paths:
            report = self.report(path, "--tree")
            found = {one["name"]: one for one in report["open"]}
            self.assertEqual([(found[name]["args"], found[name]["asleep"], found[name]["async"])
                              for name in ("stuck", "request", "read")],
                             [({"lock": "cache"}, False, False), ({"route": "/search"}, True, False),
                              ({"bytes": 512}, False, True)])
            lasted = found["stuck"]["duration_ns"]
            self.assertGreater(lasted, 19_000_000)
            self.assertGreater(found["request"]["duration_ns"], lasted)
            for key in ("spans", "tree"):
                self.assertEqual([(one["count"], one["unfinished"], one["total_ns"], one["open_ns"])
                                  for one in report[key] if one["name"] == "stuck"], [(0, 1, lasted, lasted)])
            self.assertRegex(self.timeline("report", path).stdout, r"request \(asleep\)  \{route: /search\}")
            self.assertRegex(self.timeline("flame", path).stdout, r"stuck  \[Script\].*1 still open")

    def test_it_shows_errors_the_origin_and_the_time_of_day(self):
        before = datetime.datetime.now(datetime.timezone.utc)
        path = self.record(TROUBLE, "run.timeline", "--streams", "all", env={"TIMELINE_TAGS": "release=1.4"})
        report = self.report(path)
        logs, (origin,) = report["logs"], report["origins"]
        self.assertEqual((logs["warning"], logs["error"], [one["name"] for one in logs["errors"]]),
                         (1, 1, ["no such table"]))
        self.assertEqual((origin["host"], origin["tags"]), (os.uname().nodename, "release=1.4"))
        logged = datetime.datetime.fromisoformat(logs["errors"][0]["time"])
        self.assertTrue(before <= logged <= datetime.datetime.now(datetime.timezone.utc), logged)
        local = logged.astimezone(datetime.timezone(datetime.timedelta(hours=5, minutes=30)))
        text = self.timeline("report", path, env={"TZ": "IST-5:30"}).stdout
        self.assertIn(f"({local.time().isoformat('milliseconds')})  no such table", text)
        self.assertRegex(text, r"Recorded from \S+\+05:30 on .* with tags release=1\.4: .*script\.lua")

    def test_the_files_of_a_build_are_dated_once(self):
        files = [self.write({"beginningOfTime": 1_700_000_000_000_000 + i, "traceEvents": [span("Frontend", 0, 10)]})
                 for i in range(12)]
        text = self.timeline("report", *files).stdout
        self.assertEqual((text.count("Recorded from 2023-11-1"), text.count("more, which")), (1, 0))

    def test_open_operations_that_differ_only_in_arguments_have_one_order(self):
        begins = [event("b", "read", 5, id=1, args={"part": part}) for part in range(4)]
        for events in (begins, begins[::-1]):
            self.assertEqual([one["args"]["part"] for one in self.report(self.write(events))["open"]], [0, 1, 2, 3])

    def test_only_the_latest_errors_are_kept(self):
        path = self.record('for i = 1, 2500 do require("timeline").log("e" .. i, "error") end',
                           "run.timeline", "--streams", "all")
        logs = self.report(path)["logs"]
        self.assertEqual((logs["error"], [one["name"] for one in logs["errors"]]),
                         (2500, [f"e{i}" for i in range(1501, 2501)]))

    def test_the_cause_of_a_trigger_comes_first(self):
        self.record(TROUBLE, "run.timeline", "--streams", "all", "--trigger", "Script:10ms", "--dir", "slow")
        causes = [(path, cause) for path in (self.directory / "slow").iterdir()
                  for cause in self.report(path)["causes"] if cause["name"] == "stuck"]
        path, cause = causes[0]
        self.assertEqual((cause["limit_ns"], cause["operation"]["args"]), (10_000_000, {"lock": "cache"}))
        self.assertRegex(self.timeline("report", path).stdout, r"\ATrigger: .* over the limit of 10.0 ms\n.* at ")

    def test_a_storm_of_causes_does_not_bury_the_report(self):
        self.record('local timeline = require "timeline" for i = 1, 200 do timeline.async_begin("leak") end',
                    "run.timeline", "--trigger", "Script:1ns", "--dir", "slow")
        causes = len(self.report(self.directory / "slow")["causes"])
        text = self.timeline("report", self.directory / "slow").stdout
        shown = text.count("Trigger: ")
        self.assertTrue(0 < shown <= 20 and causes >= 200, text)
        self.assertIn(f"... {causes - shown} more, which --json lists", text)

    def test_a_threshold_is_stated_beside_its_figures(self):
        path = self.record(TROUBLE, "run.timeline", "--streams", "all,Calls", "--calls-threshold", "1ms")
        self.assertEqual({row["stream"]: row["threshold_ns"] for row in self.report(path)["spans"]
                          if row["stream"] in ("Calls", "Script")}, {"Calls": 1_000_000, "Script": 0})
        self.assertRegex(self.timeline("report", path).stdout, r"\[Calls\].*\(none under 1.00 ms\)")
        self.assertIn("no span under 1.00 ms in Calls", self.timeline("flame", path).stdout)


class Version1(TestCase):
    DUMP = support.ROOT / "tests/fixtures/version1-lua.json.gz"

    def setUp(self):
        super().setUp()
        self.events = json.loads(gzip.decompress(self.DUMP.read_bytes()))["traceEvents"]
        self.timeline("convert", self.DUMP, "-o", "dump.timeline")

    def rows(self, name):
        return [row for path in (self.DUMP, "dump.timeline") for row in self.report(path)["spans"] if row["name"] == name]

    def test_the_spans_inside_a_coroutine_are_joined_across_their_pieces(self):
        for name, count in (("outer", 1), ("inner", 2), ("wait", 4)):
            elapsed, start = [], None
            for piece in (one for one in self.events if one["name"] == name):
                start = start or piece["ts"]
                if "args" not in piece:
                    elapsed.append(1000 * (piece["ts"] + piece["dur"] - start))
                    start = None
            self.assertEqual([row["count"] for row in self.rows(name)], [count, count])
            for row in self.rows(name):
                self.assertAlmostEqual(row["elapsed_ns"], sum(elapsed), delta=count)
                self.assertAlmostEqual(row["max_ns"], max(elapsed), delta=1)

    def test_a_wrapped_ring_of_calls_takes_no_time_from_other_streams(self):
        (script,) = (one for one in self.events if one["name"] == "Run script")
        self.assertEqual([round(row["total_ns"] / script["dur"] / 1000, 2) for row in self.rows("Run script")], [1, 1])
        covered = {one["stream"]: one["covered_ns"] for one in self.report(self.DUMP)["coverage"]}
        self.assertLess(covered["Calls"], covered["Embedder"] / 2)


class Diff(LuaCase):
    def changes(self, old, new, *arguments):
        return json.loads(self.timeline("diff", old, new, "--json", *arguments).stdout)["changes"]

    def gate(self, old, new, *arguments, status):
        return self.timeline("diff", old, new, "--fail-over", "10%", *arguments, status=status).stderr

    def test_a_function_is_matched_though_it_has_moved(self):
        old = self.record(NAMESAKES % 9, "old.timeline", "--streams", "Calls", script="main/game.lua")
        new = self.record("\n" + NAMESAKES % 20, "new.timeline", "--streams", "Calls", script="branch/game.lua")
        self.assertEqual([(one["name"], one["old"]["line"], one["new"]["line"], one["change"])
                          for one in self.changes(old, new, "--by", "count")], [("update", 3, 4, 11)])

    def test_nameless_functions_are_matched_past_one_that_is_new(self):
        def script(*calls):
            return "".join(f"for _ = 1, {count} do pcall(function()\nend) end\n" + "\n" * gap for count, gap in calls)

        old = self.record(script((1, 3), (2, 8), (3, 0)), "old.timeline", "--streams", "Calls")
        new = self.record(script((7, 0), (1, 3), (2, 8), (3, 0)), "new.timeline", "--streams", "Calls")
        self.assertEqual([(one["name"], one["change"]) for one in self.changes(old, new, "--by", "count", "-x", "pcall")],
                         [("function <script.lua:1>", 7)])

    def test_a_hang_never_passes(self):
        def run(*more):
            return self.write([span("parse", 0, 100_000), span("tick", 3_000_000, 1), *more])

        hung = run(event("B", "fetch", 200_000))
        self.assertIn("total of 1 span grew", self.gate(run(), hung, status=1))
        for measure in ("count", "median", "max"):
            self.assertIn('"fetch" never finishes', self.gate(run(), hung, "--by", measure, status=2))
        self.assertIn("never finishes", self.gate(run(), run(event("b", "fetch", 200_000, id=1)), "--by", "p99", status=2))
        self.gate(hung, hung, status=0)
        self.gate(run(), run(event("B", "parse", 2_999_000, tid=2)), "--by", "median", status=0)

    def steady(self, first, last, length):
        """Rounds `first` to `last` of a program that collects once in each millisecond."""
        return self.write({
            "traceEvents": [event("B", "main", 0)] + [span("Collect", 1000 * i, length, cat="GC") for i in range(first, last)],
            "metadata": {"isolates": [{"id": 1, "name": "main", "kept": last - first, "overwritten": first}]}})

    def test_unequal_coverage_is_neither_a_gain_nor_a_loss(self):
        whole, ring = self.steady(0, 1000, 300), self.steady(900, 1000, 300)
        for old, new in ((whole, ring), (ring, whole)):
            (change,) = self.changes(old, new, "--stream", "GC")
            self.assertTrue(change["scaled"])
            self.assertAlmostEqual(change["percent"], 0, delta=1)
            self.assertIn("scaled to the shorter", self.gate(old, new, status=2))
            self.gate(old, new, "--by", "median", status=0)
            stacks = self.timeline("flame", new, "--base", old, "--folded").stdout.splitlines()
            self.assertEqual([round(int(line.split()[2]) / int(line.split()[1]), 1) for line in stacks], [1, 1])
        self.gate(whole, self.steady(900, 1000, 600), status=1)
        self.gate(ring, self.steady(900, 1000, 600), status=1)
        self.gate(ring, ring, status=0)

    def test_time_in_spans_is_of_the_same_time_in_a_ring_and_a_whole_run(self):
        def run(first):
            return self.write({
                "traceEvents": [span("Collect", 1000 * i, 300, cat="GC") for i in range(1000)]
                + [span("f", 1000 * i + 400, 600, cat="Calls") for i in range(first, 1000)],
                "metadata": {"isolates": [{"id": 1, "name": "main", "kept": 2000 - first, "overwritten": first}]}})

        self.assertRegex(self.timeline("diff", run(0), run(900)).stdout, r"^Time in spans: 89\.\d ms, then 89\.\d ms")
        self.assertRegex(self.timeline("diff", run(0), run(900), "--by", "self").stderr, r"\[GC\] rest on 1.00 s .* 99\.\d ms")

    def test_a_stream_that_is_off_or_has_a_threshold_is_no_gain(self):
        old = self.record(RECURSION, "old.timeline", "--streams", "API,Calls")
        for words, options in {"was not recorded in new": ["--streams", "API"],
                               "has a threshold of": ["--streams", "API,Calls", "--calls-threshold", "1s"]}.items():
            new = self.record(RECURSION, f"new{len(options)}.timeline", *options)
            self.assertIn(f"[Calls] {words}", self.gate(old, new, "--by", "count", status=2))
            self.gate(old, new, "--by", "count", "--exclude-stream", "Calls", status=0)


if __name__ == "__main__":
    unittest.main()
