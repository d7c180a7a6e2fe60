"""The Calls stream and --profile, against a plain debug.sethook counter."""

import collections
import json
import unittest

import lua_support
import support

COUNTER = support.PROGRAMS / "count_calls.lua"
RANDOM = support.PROGRAMS / "random_calls.lua"
# Keeps --profile from counting until the counter starts.
FROM_THE_START = ["--profile", "-e", "require('timeline').set_streams('none')"]


class Calls(lua_support.TestCase):
    def profiled_counts(self, *arguments):
        counts = collections.Counter()
        for row in lua_support.profile_rows(self.lua(*FROM_THE_START, COUNTER, *arguments).stderr):
            if row.stream == "Calls":
                counts["string:0" if row.file[0] != "/" and row.file != "[C]"
                       else f"{row.file}:{row.line}"] += row.count
        # What ran before the switch: the statement, require, its searcher and loader, set_streams.
        counts.subtract({"string:0": 1, "[C]:0": 4})
        return +counts

    def hook_counts(self):
        lines = (self.directory / "counts").read_text().splitlines()
        return {place: int(count) for count, place in (line.split(" ", 1) for line in lines)}

    def test_counts_equal_a_hooks_in_the_same_run(self):
        # These walk hash tables, so that no two runs make quite the same calls.
        for name in ["luacheck", "penlight", "dkjson", "lpeg"]:
            with self.subTest(name):
                ours = self.profiled_counts("counts", lua_support.REAL_PROGRAMS, name)
                self.assertGreater(ours.total(), 10000)
                self.assertEqual(dict(ours), self.hook_counts())

    def test_counts_equal_a_hooks_in_the_stock_interpreter(self):
        for seed in "123":
            with self.subTest(seed):
                self.lua(COUNTER, "counts", RANDOM, seed, program=support.require("lua5.4"))
                self.assertEqual(dict(self.profiled_counts("-", RANDOM, seed)), self.hook_counts())

    def test_a_tangle_nests_however_streams_are_switched(self):
        for seed, program in enumerate([support.TIMELINE_LUA, support.require("lua5.4")]):
            with self.subTest(program):
                self.lua(RANDOM, str(seed), "switch", program=program,
                         env={"TIMELINE_DIR": f"traces{seed}"})
                self.assertGreater(support.trace_health(self.only_file(f"traces{seed}"))["slices"],
                                   5000)

    def test_a_tangle_under_the_address_sanitizer(self):
        program = lua_support.sanitized("asan", "bin/timeline-lua")
        for seed in "4567":
            self.lua("--profile", "--dir", "traces", RANDOM, seed, "switch", program=program)

    def test_the_profile_is_a_tree_with_places(self):
        script = self.script("local function leaf() end\n"
                             "local function branch()\n  leaf() leaf()\nend\n"
                             "for _ = 1, 100000 do branch() end\nos.exit(5)\n")
        result = self.lua("--profile", "--streams=none", "--calls-capacity=64", script, status=5)
        self.assertEqual(result.stdout, "")
        self.assertCountEqual(lua_support.profile_rows(result.stderr), [
            (1, 0, "main chunk <script.lua>", "Calls", str(script), 0),
            (100000, 1, "branch", "Calls", str(script), 2),
            (200000, 2, "leaf", "Calls", str(script), 1),
            (1, 1, "os.exit", "Calls", "[C]", 0)])

    def test_a_modules_functions_are_named_after_it(self):
        (self.directory / "app").mkdir()
        self.script("return {run = function()\nend}", "app/stage.lua")
        result = self.lua("--profile", "-e", "local alias = require('app.stage').run alias()")
        self.assertIn((1, 3, "stage.run", "Calls", "./app/stage.lua", 1),
                      list(lua_support.profile_rows(result.stderr)))

    def test_short_lived_closures_do_not_use_up_the_searches_for_names(self):
        result = self.lua("--profile", "--streams=none", "-e", """
            kept = {}
            for i = 1, 20000 do local function brief() return i end kept[i] = brief pcall(brief) end
            string.rep('x', 1)""")
        self.assertLessEqual({("brief", 20000), ("string.rep", 1)},
                             {(row.name, row.count) for row in lua_support.profile_rows(result.stderr)})

    def trace(self, text, *options):
        self.lua("--dir", "traces", *options, self.script(text))
        return json.loads(self.only_file().read_text())

    def spans(self, text, *options):
        return [event for event in self.trace(text, *options)["traceEvents"] if event["ph"] == "X"]

    def test_calls_are_right_after_a_stack_overflow(self):
        result = self.lua("--streams=Calls", "--calls-capacity=64", "--dir=traces", self.script("""
            local function dive() return 1 + dive() end
            local function afterwards() end
            assert(not pcall(dive))
            afterwards()"""))
        self.assertEqual(result.stderr, "")
        self.assertEqual(
            support.trace_sql(self.only_file(), "select name, depth from slice where name != 'dive'"
                                                " and dur > 0 order by ts"),
            [{"name": "main chunk <script.lua>", "depth": 0}, {"name": "pcall", "depth": 1},
             {"name": "assert", "depth": 1}, {"name": "afterwards", "depth": 1}])

    def test_calls_cannot_evict_collections(self):
        spans = self.spans("collectgarbage() for _ = 1, 50000 do type(1) end",
                           "--streams=GC,Calls", "--capacity=256", "--calls-capacity=256")
        names = collections.Counter(span["name"] for span in spans)
        self.assertEqual(names["Full collection"], 1)
        self.assertTrue(200 < names["type"] < 1000, names)

    def test_a_large_capacity_makes_room_for_calls_too(self):
        spans = self.spans("for _ = 1, 70000 do type(1) end", "--streams=Calls", "--capacity=80k")
        self.assertEqual(len(spans), 70001)

    def test_a_threshold_leaves_out_short_calls(self):
        spans = self.spans("local function quick() end for _ = 1, 1000 do quick() end\n"
                           "os.execute('sleep 0.2')", "--streams=Calls", "--calls-threshold=150ms")
        self.assertCountEqual([span["name"] for span in spans],
                              ["main chunk <script.lua>", "os.execute"])

    def test_all_leaves_out_the_costly_streams(self):
        result = self.lua("--streams=all", "-e", "print(require('timeline').streams())")
        self.assertEqual(result.stdout, "API,Compiler,Embedder,GC,Isolate,Script\n")


if __name__ == "__main__":
    unittest.main()
