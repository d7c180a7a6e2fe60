"""A real WebSocket client switches streams in a running interpreter."""

import unittest

import lua_support
import support

# Each runs until a file named "stop" appears.
CHURN = """
local function churn() for _ = 1, 1000 do local _ = {} end end
local step = coroutine.wrap(function() while true do churn() coroutine.yield() end end)
repeat step() until os.remove('stop')"""

# This one never collects, compiles or resumes, so only the signal can tell it of a switch.
SPIN = """
collectgarbage('stop')
local function spin() for _ = 1, 100000 do end end
coroutine.wrap(function() repeat spin() until os.remove('stop') end)()"""


class Service(lua_support.TestCase):
    def check(self, command, text, *rounds):
        process = self.start(*command, self.script(text))
        announcement = process.stderr.readline()
        for streams, *wanted in rounds:
            seen = self.drive(announcement, streams, *wanted)
            self.assertRegex(" ".join(seen["isolates"]), r"^\S*script.lua$")
            self.assertLessEqual(set(streams.split(",")), set(seen["streams"]))
        (self.directory / "stop").touch()
        self.assertEqual(process.communicate(timeout=support.TIMEOUT_SECONDS), ("", ""))
        self.assertEqual(process.returncode, 0)

    def check_collections_and_calls(self, program):
        self.check([program, "--serve", "--streams=none", "--calls-capacity=1000"], CHURN,
                   ("GC", "Generational collection", "Heap"), ("GC,Calls", "churn"),
                   ("Allocations", "Lua heap"))

    def test_collections_and_calls(self):
        self.check_collections_and_calls(support.TIMELINE_LUA)

    def test_under_the_address_sanitizer(self):
        self.check_collections_and_calls(lua_support.sanitized("asan", "bin/timeline-lua"))

    def test_under_the_thread_sanitizer(self):
        self.check_collections_and_calls(lua_support.sanitized("tsan", "bin/timeline-lua"))

    def test_calls_come_on_in_a_loop_that_only_computes(self):
        self.check([support.TIMELINE_LUA, "--serve=0", "--streams=none"], SPIN, ("Calls", "spin"))

    def test_the_stock_interpreter_serves_too(self):
        command = [support.require("lua5.4"), "-e", "assert(require('timeline').serve())"]
        self.check(command, SPIN, ("Calls", "spin"))
        self.check(command, CHURN, ("GC", "Cycle ended", "Heap"))

    def test_its_libraries_are_loaded_only_to_serve(self):
        text = """local function loaded() return io.open('/proc/self/maps'):read('a'):match('libwebs') end
                  local timeline = require 'timeline'
                  print(loaded()) timeline.serve() print(loaded())"""
        for program in [support.TIMELINE_LUA, support.require("lua5.4")]:
            self.assertEqual(self.lua("-e", text, program=program).stdout, "nil\nlibwebs\n")


if __name__ == "__main__":
    unittest.main()
