"""The examples run, and the guide's listings are theirs."""

import json
import re
import unittest

import lua_support
import support


class Examples(lua_support.TestCase):
    def test_the_guides_listings_are_in_the_examples(self):
        source = "".join((support.ROOT / "examples" / name).read_text()
                         for name in ("tiny_vm.c", "fibers.c"))
        listings = re.findall(r"(?s)```c\n(.*?)```", (support.ROOT / "docs/guide.md").read_text())
        self.assertGreaterEqual(len(listings), 7)
        for listing in listings:
            for function in listing.split("\n}\n"):
                self.assertIn(function.strip(), source)

    def test_the_tiny_vm(self):
        result = support.run(support.BUILD / "examples/tiny_vm", "6 7 * .", "?", "20 ~ 1 + ~ 2 * .",
                             "0" + " 1 +" * 40 + " .", cwd=self.directory,
                             env={"TIMELINE_STREAMS": "all", "TIMELINE_DIR": "traces"})
        self.assertEqual(result.stdout, "42\nerror: unknown word\n40\n42\n")
        self.assertEqual(support.trace_health(self.only_file())["unfinished_slices"], 0)
        spans = {row.pop("name"): tuple(row.values()) for row in support.trace_sql(
            self.only_file(), """select name, count(*) as count, max(depth) as depth,
                                   count(extract_arg(arg_set_id, 'args.unwound')) as unwound
                                 from slice group by name""")}
        self.assertEqual([spans[name] for name in ["Turn", "20 ~ 1 + ~ 2 * .", "Compile", "Mark"]],
                         [(6, 0, 0), (3, 1, 0), (4, 2, 1), (1, 3, 0)])

    def test_the_tiny_vms_pool_knows_its_live_cells(self):
        support.run(support.BUILD / "examples/tiny_vm", "0" + " 1 +" * 40, cwd=self.directory,
                    env={"TIMELINE_STREAMS": "GC,Allocations", "TIMELINE_DIR": "traces"})
        values = [row["value"] for row in support.trace_sql(self.only_file(), """
            select value from counter join counter_track track on track.id = track_id
            where track.name like 'Cells%' order by ts""")]
        # 81 cells of 16 bytes are made. The heap has 65, and then only one is on the stack.
        self.assertEqual((max(values), values[-1]), (65 * 16, (81 - 65 + 1) * 16))

    def test_the_tiny_vms_samples_have_the_stacks_of_their_tasks(self):
        program = support.compile_program("slow_tiny_vm.c", service=True)
        support.run(program, "1 . ~ 2 . 3 .", "4 .",
                    cwd=self.directory, env={"TIMELINE_STREAMS": "Samples", "TIMELINE_DIR": "traces"})
        report = json.loads(support.run(support.TIMELINE, "report", self.only_file(), "--json").stdout)
        tasks = {row["name"]: row["total_ns"] for row in report["spans"] if row["stream"] == "Stack"}
        self.assertCountEqual(tasks, ["1 . ~ 2 . 3 .", "4 ."])
        self.assertAlmostEqual(tasks["1 . ~ 2 . 3 ."], 300e6, delta=60e6)
        self.assertAlmostEqual(tasks["4 ."], 100e6, delta=30e6)

    def test_the_fibers_spans_follow_calls_and_transfers(self):
        support.run(support.BUILD / "examples/fibers", "[main c1 c1 ]", "[next ^ t2 ]", "[other ] t1",
                    cwd=self.directory, env={"TIMELINE_STREAMS": "all", "TIMELINE_DIR": "traces"})
        pieces = support.trace_sql(self.only_file(), "select name, depth from slice order by ts")
        self.assertEqual([(row["name"], row["depth"]) for row in pieces],
                         [("main", 0), ("next", 1), ("next", 1), ("other", 0), ("main", 0), ("next", 1)])

    def run_pool(self, program, *wanted):
        process = self.start(program)
        seen = self.drive(process.stdout.readline(), "all,Calls", "Request", "render", *wanted)
        self.assertEqual(len(set(seen["isolates"])), 1000)
        _, errors = process.communicate(timeout=support.TIMEOUT_SECONDS)
        self.assertEqual((process.returncode, errors), (0, ""))

    def test_the_pool_serves_a_thousand_isolates(self):
        self.run_pool(support.BUILD / "examples/lua_pool")

    def test_the_pool_with_lua_as_a_shared_library(self):
        program = support.compile_program(support.ROOT / "examples/lua_pool.c", "-llua5.4", lua=True)
        self.assertIn("liblua5.4.so", support.run("ldd", program).stdout)
        self.run_pool(program, "Cycle ended")

    def test_the_pool_under_the_thread_sanitizer(self):
        self.run_pool(lua_support.sanitized("tsan", "examples/lua_pool"))

    def test_the_pools_spans_follow_their_coroutines_across_threads(self):
        trace = self.directory / "pool.json"
        support.run(support.BUILD / "examples/lua_pool", trace, input="")
        support.trace_health(trace)
        # Three turns give two whole requests of two pieces each, and the first piece of a third.
        self.assertEqual(support.trace_sql(trace, """
            select count(*) as isolates, min(pieces) >= 5 as whole, max(depth) as depth
            from (select count(*) as pieces, max(depth) as depth from slice
                  join thread_track on thread_track.id = track_id join thread using (utid)
                  where slice.name = 'Request' group by upid)"""),
            [{"isolates": 1000, "whole": 1, "depth": 0}])


if __name__ == "__main__":
    unittest.main()
