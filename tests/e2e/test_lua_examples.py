"""The examples run, and the guide's listings are theirs."""

import re
import unittest

import lua_support
import support


class Examples(lua_support.TestCase):
    def test_the_guides_listings_are_in_the_tiny_vm(self):
        source = (support.ROOT / "examples/tiny_vm.c").read_text()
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
