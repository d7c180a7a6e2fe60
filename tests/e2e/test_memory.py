"""--of allocated and --of live name what allocates, with the bytes that the VM itself counts."""

import json
import signal
import unittest

import lua_support
import support

# It prints the bytes that `remember` keeps, and those that `churn` makes in a round.
SERVER = """local timeline = require 'timeline'
local kept = {}
local function heap() collectgarbage() return collectgarbage('count') * 1024 end
local function remember(id)
  kept[id] = {string.rep('x', 2000) .. id}
end
local function churn()
  for _ = 1, 20 do local junk = {1, 2, 3, 4, 5, 6, 7, 8} end
end
for id = 1, 20000 do kept[id] = false end
local before = heap()
for id = 1, 20000 do
  coroutine.wrap(function()
    local request <close> = timeline.span('request')
    remember(id)
    churn()
  end)()
end
print(heap() - before)
collectgarbage('stop')
before = heap()
churn()
print((collectgarbage('count') * 1024 - before) * 20000)
io.stdout:flush()
"""


class Memory(lua_support.TestCase):
    def charges(self, path, quantity):
        """Each name's bytes, with those of what it calls."""
        report = json.loads(support.run(support.TIMELINE, "report", self.directory / path, "--of",
                                        quantity, "--json").stdout)
        rows = {}
        for row in report["spans"]:
            rows[row["name"]] = rows.get(row["name"], 0) + row["total_bytes"]
        return rows

    def serve(self, ending, *options, **more):
        output = self.lua(*options, self.script(SERVER + ending), **more).stdout
        return map(float, output.split())

    def assert_leak(self, path, kept):
        live = self.charges(path, "live")
        # This is about five standard errors.
        self.assertAlmostEqual(live["remember"] / kept, 1, delta=0.3)
        self.assertLess(live.get("churn", 0), kept / 20)

    def test_a_leak_is_named_in_every_format_after_the_ring_has_wrapped(self):
        names = ("dump.timeline", "dump.json", "dump.pftrace")
        kept, _ = self.serve("".join(f"timeline.write('{name}')" for name in names),
                             "--streams", "all,HeapSamples", "--calls-capacity", "256")
        self.assert_leak(names[0], kept)
        for quantity in ("live", "allocated"):
            for name in names[1:]:
                self.assertEqual(self.charges(name, quantity), self.charges(names[0], quantity))
        # The samples that outlasted the wrap are no part of what was allocated since.
        self.assertLess(self.charges(names[0], "allocated").get("remember", 0), kept / 2)

    def test_a_recording_has_all_that_was_allocated_and_the_leak_at_exit(self):
        kept, churned = self.serve("", "--streams", "HeapSamples", "--out", "run.timeline")
        self.assert_leak("run.timeline", kept)
        self.assertAlmostEqual(self.charges("run.timeline", "allocated")["churn"] / churned, 1,
                               delta=0.25)

    def test_the_module_names_a_leak_in_a_crash_file(self):
        kept, _ = self.serve("os.execute('kill -9 $PPID')", program=support.require("lua5.4"),
                             env={"TIMELINE_STREAMS": "GC,HeapSamples",
                                  "TIMELINE_CRASH_DIR": "crashes"}, status=-signal.SIGKILL)
        self.assert_leak(self.only_file("crashes"), kept)

    def test_samples_and_the_pools_total_follow_the_switches(self):
        text = """local timeline = require 'timeline'
                  local function before() old = string.rep('x', 30000000) end
                  local function after() new = string.rep('y', 20000000) end
                  before()
                  for _, streams in ipairs {'HeapSamples,Allocations', 'HeapSamples,Calls', 'none'} do
                    timeline.set_streams(streams)
                    collectgarbage()
                  end
                  timeline.write('off.timeline')
                  old = nil
                  collectgarbage()
                  timeline.set_streams('HeapSamples,Allocations')
                  timeline.set_streams('HeapSamples')
                  after()
                  collectgarbage()
                  timeline.set_streams('HeapSamples,Allocations')
                  print(collectgarbage('count') * 1024)
                  timeline.write('on.timeline')
                  timeline.write('on.json')"""
        heap = float(self.lua("--streams", "HeapSamples", self.script(text)).stdout)
        self.assertAlmostEqual(self.charges("off.timeline", "live")["before"], 30e6, delta=1e5)
        live = self.charges("on.timeline", "live")
        self.assertNotIn("before", live)
        self.assertAlmostEqual(live["after"], 20e6, delta=1e5)
        (last,) = support.trace_sql(self.directory / "on.json", "select value, max(ts) from counter")
        self.assertAlmostEqual(last["value"], heap, delta=2000)

    def test_a_vm_with_no_stack_has_its_leak_named_by_spans_that_the_ring_has_lost(self):
        support.run(support.compile_program("leaky.c"), cwd=self.directory,
                    env={"TIMELINE_STREAMS": "API,HeapSamples"})
        live = self.charges("leaky.timeline", "live")
        self.assertEqual(live, {"Main": 2 << 26, "Load": 2 << 26, "Intern": 2 << 26})
        text = support.run(support.TIMELINE, "report", self.directory / "leaky.timeline", "--of",
                           "live").stdout
        self.assertIn("Live samples are never overwritten", text)
        self.assertGreater(self.charges("leaky.timeline", "allocated")["Request"], 1000 << 26)

    def test_every_allocation_is_charged_exactly_to_its_call(self):
        text = SERVER.replace("20000", "200")
        kept, churned = map(float, self.lua("--streams", "Calls,Allocations", "--out",
                                            "run.timeline", self.script(text)).stdout.split())
        allocated = self.charges("run.timeline", "allocated")
        self.assertAlmostEqual(allocated["churn"] / churned, 1, delta=0.05)
        self.assertGreater(allocated["remember"], kept)
        self.assertLess(allocated.get("(no stack)", 0), kept / 4)


if __name__ == "__main__":
    unittest.main()
