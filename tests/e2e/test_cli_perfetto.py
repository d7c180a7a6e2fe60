"""Reports and conversions agree with Perfetto's importer, on our traces and on other tools'."""

import json
import unittest

import support
from cli_support import TestCase, event, span

FIGURES = """
    with inside as (select parent_id, sum(dur) as dur from slice where dur > 0 group by parent_id)
    select coalesce(category, '') as stream, name, sum(slice.dur > 0) as lasting,
           sum(slice.dur) as total, sum(slice.dur - coalesce(inside.dur, 0)) as self,
           count(*) as count,
           sum(slice.dur * not exists (
               select 1 from ancestor_slice(slice.id) above
               where above.name = slice.name and above.category is slice.category and above.dur >= 0)) as outermost
    from slice left join inside on inside.parent_id = slice.id
    where slice.dur >= 0 group by 1, 2 having lasting > 0"""

ARROWS = """select a.name || ' > ' || b.name as arrow from flow
            join slice a on a.id = slice_out join slice b on b.id = slice_in order by 1"""

SCRIPT_FOR_NODE = """
const kept = [];
for (let i = 0; i < 300000; i++) kept[i % 50000] = {i, text: 'x' + i};
require('fs').readFileSync(__filename);
setTimeout(() => Promise.resolve().then(() => setImmediate(() => {})), 1);
"""

SCRIPT_FOR_DART = """
import 'dart:developer';
void main() {
  final kept = List<Object?>.filled(20000, null);
  for (var round = 0; round < 20; round++) {
    Timeline.timeSync('Round', () {
      Timeline.timeSync('Fill', () {
        for (var i = 0; i < 50000; i++) kept[i % kept.length] = [i, '$i'];
      });
    }, arguments: {'round': round});
  }
}
"""

SOURCE_FOR_CLANG = """
#include <algorithm>
#include <vector>
int middle(std::vector<int> all) { std::sort(all.begin(), all.end()); return all[all.size() / 2]; }
"""


class AgainstPerfetto(TestCase):
    def assert_agrees(self, ours, theirs=None, tolerance=0):
        """`tolerance` is in nanoseconds for each span."""
        rows = support.trace_sql(theirs or ours, FIGURES)
        report = self.report(ours)
        found = {(row["stream"], row["name"]): row for row in report["spans"]
                 if row["total_ns"] > row["open_ns"]}
        self.assertEqual(found.keys(), {(row["stream"], row["name"]) for row in rows})
        slack = tolerance * sum(row["count"] for row in rows)
        for row in rows:
            mine = found[row["stream"], row["name"]]
            self.assertEqual(mine["count"] + mine["suspended"], row["count"], row)
            # No async operation is inside another, though Perfetto nests those that share an id.
            expected = ("total", "total") if mine["kind"] == "async" else ("outermost", "self")
            # The oldest span of a ring that has wrapped began before the time that the ring covers.
            uncovered = mine["max_ns"] if row["name"] == "Flood" else 0
            mine = {**mine, "total_ns": mine["total_ns"] - mine["open_ns"]}
            if mine["unfinished"]:  # Perfetto gives those no time, and only the total says how much is theirs
                expected = expected[:1]
            for key, column in zip(("total_ns", "self_ns"), expected):
                self.assertAlmostEqual(mine[key], row[column], delta=slack + uncovered, msg=row)
        return report

    def assert_converts(self, path, report):
        self.timeline("convert", path, "-o", "converted.json")
        self.assertCountEqual(self.report("converted.json")["spans"], report["spans"])

    def with_parents_first(self, path):
        """Perfetto before version 48 takes the first of two X events that start together for the
        parent, even if it is the shorter. This is the file in the order that later ones use."""
        events = json.loads(path.read_text())["traceEvents"]
        events.sort(key=lambda one: (one.get("ts", 0), -one.get("dur", 0)))
        return self.write(events)

    def test_our_own_trace(self):
        native, text, protobuf = self.record_workload("run.timeline", "run.json", "run.pftrace")
        report = self.assert_agrees(native, protobuf)
        # Each file is of a later moment, so what is open has lasted longer.
        self.assertEqual(*([row for row in one["spans"] if not row["unfinished"]] for one in (self.report(text), report)))
        self.assert_agrees(text, tolerance=0.1)  # Perfetto loses 1 ns from one "dur" in a hundred

    def test_clang(self):
        self.write(SOURCE_FOR_CLANG, "sort.cpp")
        support.run(support.require("clang++"), "-O1", "-c", "sort.cpp", "-ftime-trace",
                    "-ftime-trace-granularity=50", cwd=self.directory)
        path = self.directory / "sort.json"
        report = self.assert_agrees(path, self.with_parents_first(path))
        self.assertGreater(len(report["spans"]), 20)
        self.assertTrue(report["compiler"]["worst"][0]["detail"])
        totals = {row["name"]: row["total_ns"] for row in report["spans"]}
        self.assertEqual({row["name"] for row in report["spans"] if row["kind"] == "summary"},
                         {name for name in totals if name.startswith("Total ")})
        self.assertEqual([node["name"] for node in self.report(path, "--tree")["tree"] if node["depth"] == 0],
                         ["ExecuteCompiler"])
        self.assert_converts(path, report)

    def test_node(self):
        support.run(support.require("node"), "--trace-event-categories",
                    "v8,node,node.async_hooks,node.fs.sync", self.write(SCRIPT_FOR_NODE, "run.js"),
                    cwd=self.directory)
        path = self.directory / "node_trace.1.log"
        report = self.assert_agrees(path, self.with_parents_first(path))
        self.assertEqual({row["kind"] for row in report["spans"]}, {"span", "async"})
        self.assertRegex(report["collector"]["worst"][0]["name"], "GC")
        self.assert_converts(path, report)

    def test_dart(self):
        path = self.directory / "dart.json"
        support.run(support.provided("dart") / "bin/dart", f"--timeline_recorder=file:{path}",
                    "--timeline_streams=Dart,GC,Compiler,Isolate", self.write(SCRIPT_FOR_DART, "run.dart"),
                    env={"HOME": self.directory})
        report = self.assert_agrees(path)
        self.assertEqual([row["count"] for row in report["spans"] if row["name"] == "Round"], [20])
        self.assertGreater(report["collector"]["count"], 0)
        self.assert_converts(path, report)

    def test_foreign_arrows_survive_conversion(self):
        path = self.write([
            span("post", 10, 10), event("s", "hop", 12, id=7),
            span("relay", 30, 10, tid=2), event("t", "hop", 33, id=7, tid=2),
            event("f", "hop", 45, id=7, pid=2), span("run", 50, 10, pid=2),
            span("send", 70, 5, bind_id="0x9", flow_out=True),
            span("receive", 80, 5, tid=2, bind_id="0x9", flow_in=True)])
        self.assertEqual(self.timeline("convert", path, "-o", "out.pftrace").stderr, "")
        self.assertEqual([row["arrow"] for row in support.trace_sql(self.directory / "out.pftrace", ARROWS)],
                         ["post > relay", "relay > run", "send > receive"])

    def test_merged_processes_stay_apart(self):
        (first,) = self.record_workload("first.timeline")
        (second,) = self.record_workload("second.json")
        merged = self.directory / "both.json"
        self.assertEqual(self.timeline("convert", first, second, "-o", merged).stderr, "")
        report = self.assert_agrees(merged, tolerance=0.1)
        self.assertEqual([one["name"] for one in report["isolates"]],
                         ["main", "small", "main (second.json)", "small (second.json)"])
        parts = [self.report(first), self.report(second)]
        for row in report["spans"]:
            for key in ("count", "total_ns", "self_ns"):
                self.assertEqual(row[key], sum(one[key] for part in parts for one in part["spans"]
                                               if one["name"] == row["name"]), row)
        self.assertEqual(report["losses"]["overwritten"], sum(part["losses"]["overwritten"] for part in parts))
        arrows = support.trace_sql(merged, """
            select count(*) as count, sum(a.track_id = b.track_id) as within_a_lane from flow
            join slice a on a.id = slice_out join slice b on b.id = slice_in""")
        self.assertEqual(arrows, [{"count": 82, "within_a_lane": 82}])

    def test_a_sleeping_span_is_open_in_perfetto_and_asleep_when_read_back(self):
        self.write("""local timeline = require "timeline"
            Hung = coroutine.wrap(function()
              local span <close> = timeline.span("request", "route", "/slow") coroutine.yield() end)
            Hung()
            for _ = 1, 20000 do local span <close> = timeline.span("other") end
            timeline.write("hung.json")""", "hung.lua")
        support.run(support.TIMELINE_LUA, "--streams", "all", "hung.lua", cwd=self.directory)
        rows = support.trace_sql(self.directory / "hung.json", """
            select dur, extract_arg(arg_set_id, 'args.route') as route from slice where name = 'request'""")
        self.assertEqual(rows, [{"dur": -1, "route": "/slow"}])
        self.assertEqual([(one["asleep"], one["args"]) for one in self.report("hung.json")["open"]
                          if one["name"] == "request"], [(True, {"route": "/slow"})])


if __name__ == "__main__":
    unittest.main()
