"""The module on Debian's LuaJIT, and on OpenResty's newest."""

import collections
import json
import re

import lua_support
import support
from luajit_support import MODULES, ask, path_of, spans_of

WORK = """
    local function spin(seconds, step)
      local stop = os.clock() + seconds
      repeat step() until os.clock() > stop
    end
    local function compute()
      local sum = 0
      for i = 1, 1e6 do
        sum = sum + i % 7
      end
      return sum
    end
"""

# Many samples land in LuaJIT's changes of its table of dispatch. A request that is lost there makes
# Debian's LuaJIT leave and enter the compiled loop of `count` for ever.
CHURN = """
    local keys = {a = 1, b = 2, c = 3}
    local function count()
      local n = 0
      for _ in pairs(keys) do
        n = n + 1
      end
    end
    for _ = 1, 200 do count() end
    local function churn()
      for _ = 1, 100 do debug.sethook(type, "", 1e9) debug.sethook() count() end
    end
    jit.off(churn)
"""


class DebiansLuaJIT(lua_support.TestCase):
    def interpreter(self):
        return support.require("luajit")

    def luajit(self, text, *options, streams="all", env=None):
        """Runs a script that has the module as `timeline`, and records all of it in self.trace."""
        self.trace = self.directory / "trace.json"
        self.script('local timeline = require "timeline" ' + text)
        return self.lua(*options, "script.lua", program=self.interpreter(), env={
            "LUA_CPATH": f"{MODULES}/?.so;;", "TIMELINE_STREAMS": streams, "TIMELINE_OUT": self.trace,
            **(env or {})})

    def spans(self, stream="Script"):
        return [span for span in spans_of(self.trace) if span["cat"] == stream]

    def seconds_by_function(self):
        return collections.defaultdict(float, {
            row["name"]: row["total_ns"] / 1e9 for row in ask("report", "--of", "samples", self.trace)["spans"]})

    # ---- Traces ----

    def test_traces_have_their_place_and_reason(self):
        self.luajit("""
            for i = 1, 1000 do local _ = i + 1 end
            for i = 1, 1000 do
              local _ = function() return i end
            end
            jit.flush()""")
        compiled, aborted = ([span["args"] for span in self.spans("Compiler") if span["name"] == name]
                             for name in ("Compile trace", "Abort trace"))
        self.assertEqual(compiled, [{"trace": 1, "place": "script.lua:2", "link": "loop"}])
        self.assertEqual(aborted[0], {"trace": 2, "place": "script.lua:3", "aborted_at": "script.lua:4",
                                      "reason": "NYI: bytecode FNEW"})
        self.assertIn("Flush traces", [event["name"] for event in json.loads(self.trace.read_text())["traceEvents"]])

    def test_reasons_and_parents_are_those_that_luajit_lists_itself(self):
        listed = self.luajit('arg = {"luacheck", 1} dofile(os.getenv "PROGRAMS")', "-ltimeline", "-jv",
                             env={"PROGRAMS": lua_support.REAL_PROGRAMS, "TIMELINE_CAPACITY": "256k"}).stderr
        spans = self.spans("Compiler")
        ours = collections.Counter((span["args"]["trace"], span["args"].get("parent"))
                                   for span in spans if span["name"] == "Compile trace")
        self.assertEqual(ours, collections.Counter(
            (int(trace), int(parent) if parent else None)
            for trace, parent in re.findall(r"^\[TRACE +(\d+) (?:\((\d+)/)?", listed, re.MULTILINE)))
        reasons = collections.Counter(span["args"].get("reason") for span in spans)
        for reason in ("inner loop in root trace", "leaving loop in root trace"):
            self.assertEqual(reasons[reason], listed.count(f"-- {reason}"), reason)
        self.assertEqual(sum(count for reason, count in reasons.items() if "NYI: bytecode" in str(reason)),
                         listed.count("-- NYI: bytecode"))

    def test_a_handler_of_the_scripts_own_can_be_detached(self):
        printed = self.luajit("""
            local count = 0
            local function handler(event) if event == "stop" then count = count + 1 end end
            jit.attach(handler, "trace")
            for _ = 1, 1000 do end
            jit.attach(handler)
            for _ = 1, 1000 do end
            print(count)""").stdout
        self.assertEqual((printed, len(self.spans("Compiler"))), ("1\n", 2))

    def test_a_reason_is_a_number_without_luajits_names(self):
        self.luajit("for i = 1, 1000 do local _ = function() return i end end", env={"LUA_PATH": "none"})
        self.assertRegex(self.spans("Compiler")[0]["args"]["reason"], r"^error \d+ \(jit.vmdef is not on")

    def test_traces_are_those_that_luajit_lists_itself(self):
        for order in (("-jv", "-ltimeline"), ("-ltimeline", "-jv")):
            with self.subTest(order=order):
                listed = self.luajit('arg = {"dkjson", 1} dofile(os.getenv "PROGRAMS")', *order,
                                     env={"PROGRAMS": lua_support.REAL_PROGRAMS}).stderr
                counts = collections.Counter(span["name"] for span in self.spans("Compiler"))
                self.assertGreater(counts["Compile trace"], 10)
                self.assertEqual(counts, {"Compile trace": len(re.findall(r"^\[TRACE +\d", listed, re.MULTILINE)),
                                          "Abort trace": listed.count("[TRACE ---")})

    def test_no_stream_turns_the_compiler_off(self):
        # A hook would run in the interpreter, and stop every recording.
        script = """
            local counts = {stop = 0, abort = 0}
            jit.attach(function(event) counts[event] = (counts[event] or 0) + 1 end, "trace")
            timeline.set_streams(os.getenv "LATER")
            for n = 1, 20 do
              loadstring("local t for i = 1, 2000 do t = {i} end return t")()
              collectgarbage()
            end
            print(counts.stop, jit.status() and debug.gethook() == nil)"""
        for streams in ("none", "all", "all,Threads", "all,Threads,Samples,Allocations"):
            with self.subTest(streams=streams):
                traces, is_on = self.luajit(script, streams="none", env={"LATER": streams}).stdout.split()
                self.assertEqual((traces, is_on), ("20", "true"))

    def test_all_leaves_sampling_out(self):
        self.assertNotIn("Samples", self.luajit("print(timeline.streams())").stdout)

    # ---- Spans ----

    def test_compiled_code_records_without_leaving_its_trace(self):
        script = """
            local wrapped = timeline.wrap("wrapped", function(i) return i, nil end)
            local function run(first, last)
              for i = first, last do
                local span = timeline.span("outer", "i", i, "text", "ab", "half", 0.5)
                timeline.call("called", wrapped, i)
                timeline.annotate(span, "yes", true)
                timeline.counter("count", i)
                timeline.instant("moment")
                timeline.finish(span, "nothing", nil)
              end
            end
            local function count_instructions()
              run(1, 1000)
              local count = 0
              debug.sethook(function() count = count + 1 end, "", 1) -- only the interpreter counts
              run(1001, 3000)
              debug.sethook()
              print(count)
            end
            """
        for streams, place in (("none", "%s()"), ("Script", "coroutine.wrap(%s)()"), ("Script", "%s()")):
            with self.subTest(streams=streams, place=place):
                self.assertLess(int(self.luajit(script + place % "count_instructions", streams=streams).stdout), 1000)
        spans = self.spans()
        self.assertEqual(collections.Counter(map(path_of, spans)), dict.fromkeys(
            [("outer",), ("outer", "called"), ("outer", "called", "wrapped")], 3000))
        for i, span in enumerate((span for span in spans if span["name"] == "outer"), 1):
            self.assertEqual(span["args"], {"i": i, "text": "ab", "half": 0.5, "yes": True, "nothing": None})
        points = collections.Counter(event["name"] for event in json.loads(self.trace.read_text())["traceEvents"])
        self.assertEqual((points["count"], points["moment"]), (3000, 3000))

    def test_arguments_that_are_not_simple_are_kept_too(self):
        self.luajit("""
            local span = timeline.span("span", "a", 1)
            timeline.annotate(span, {b = 2})
            timeline.finish(span, "c", 3, "d", 4, "e", 5, 6, "f")
            timeline.finish(timeline.span(7, {g = 8}), "h", 9)""")
        self.assertEqual([(span["name"], span["args"]) for span in self.spans()], [
            ("span", {"a": 1, "b": 2, "c": 3, "d": 4, "e": 5, "6": "f"}), ("7", {"g": 8, "h": 9})])

    def test_bad_spans_are_refused(self):
        printed = self.luajit("""
            local span = timeline.span("span")
            span[1] = span[1] + 8
            for _, bad in ipairs {span, {}, 5} do print(select(2, pcall(timeline.finish, bad))) end""").stdout
        self.assertRegex(printed, r"has been written to\n.*span or nil expected, got table.*\n.*got number")

    def test_random_programs_nest_as_they_ran(self):
        """The script works out what its trace should be, across errors and yields."""
        for seed in range(3):
            with self.subTest(seed=seed):
                self.script((support.PROGRAMS / "luajit_nesting.lua").read_text(), "nesting.lua")
                lines = self.luajit(f'loadfile("nesting.lua")({seed})').stdout.splitlines()
                spans = self.spans()
                firsts = [span for span in spans if not span.get("args", {}).get("asleep_ns")]
                for span, line in zip(firsts, lines[:-1], strict=True):
                    self.assertEqual("/".join(path_of(span)), line)
                self.assertEqual(sum(span.get("args", {}).get("error") == "planned" for span in spans), int(lines[-1]))
                self.assertGreater(len(self.spans("Compiler")), 10)

    def test_a_coroutine_is_told_apart_even_if_its_resume_was_not_seen(self):
        self.luajit("""
            local outer = timeline.span("main")
            local function task(name)
              local span = timeline.span(name)
              for _ = 1, 200 do
                timeline.finish(timeline.span("step"))
                coroutine.yield()
              end
              timeline.finish(span)
            end
            local a, b = coroutine.create(task), coroutine.create(task)
            repeat until not (early_resume(a, "a") and early_resume(b, "b"))
            timeline.finish(outer)""", "-e", "early_resume = coroutine.resume")
        self.assertEqual(collections.Counter(path_of(span) for span in self.spans() if span["name"] == "step"),
                         {("main", "a", "step"): 200, ("main", "b", "step"): 200})

    def test_spans_work_without_the_ffi(self):
        self.luajit('timeline.finish(timeline.span("span"))', "-e", "package.preload.ffi = nil")
        self.assertEqual([span["name"] for span in self.spans()], ["span"])

    # ---- Samples ----

    def test_samples_find_compiled_code_the_collector_and_the_compiler(self):
        self.luajit(WORK + """
            local live = {}
            for i = 1, 20000 do live[i] = {} end
            local function collect() spin(0.2, collectgarbage) end
            local function finalize()
              getmetatable(newproxy(true)).__gc = function() spin(0.2, os.time) end
              collectgarbage()
            end
            local source = "local x = 1 for i = 1, 80 do " .. ("x = x * 0.5 + i % 3 "):rep(150) .. " end return x"
            local hot = loadstring(source)
            local function recompile() spin(0.2, function() jit.flush() hot() end) end
            local function arithmetic() spin(0.2, compute) end
            collect() finalize() arithmetic() recompile()
            os.exit()""", streams="Samples", env={"TIMELINE_SAMPLE_RATE": 250})
        seconds = self.seconds_by_function()
        for name in ("collect", "finalize", "arithmetic", "recompile"):
            self.assertAlmostEqual(seconds[name], 0.2, delta=0.06, msg=name)
        self.assertAlmostEqual(seconds["(garbage collector)"], 0.4, delta=0.1)
        self.assertGreater(seconds["(JIT compiler)"], 0.02)

    def test_samples_can_be_switched_while_compiled_code_runs(self):
        printed = self.luajit(WORK + """
            local function unseen() spin(0.05, compute) end
            local function seen() spin(0.2, compute) end
            unseen() timeline.set_streams("Samples") seen() timeline.set_streams("none") unseen()
            local samples = 0
            require("jit.profile").start("i1", function() samples = samples + 1 end)
            unseen()
            print(samples > 0)""", streams="none").stdout
        seconds = self.seconds_by_function()
        self.assertAlmostEqual(seconds["seen"], 0.2, delta=0.06)
        self.assertEqual((seconds["unseen"], printed), (0, "true\n"))

    def test_samples_start_when_another_thread_switches_them_on(self):
        self.script("""local timeline = require "timeline" timeline.serve()""" + WORK + """
            repeat compute() until io.open("switched")
            local function later() spin(0.2, compute) end
            later()
            assert(timeline.write("trace.json"))""")
        self.trace = self.directory / "trace.json"
        process = self.start(self.interpreter(), "-e", f'package.cpath = "{MODULES}/?.so"', "script.lua")
        support.run(support.TIMELINE, "streams", re.search(r"http://\S+", process.stderr.readline())[0], "Samples")
        (self.directory / "switched").touch()
        self.assertEqual(process.wait(support.TIMEOUT_SECONDS), 0)
        self.assertAlmostEqual(self.seconds_by_function()["later"], 0.2, delta=0.06)

    def test_a_sample_that_interrupts_a_change_of_dispatch_stops_nothing(self):
        self.luajit(WORK + CHURN + """
            jit.off(spin) jit.off(compute)
            local function later() spin(0.2, compute) end
            spin(0.3, churn) later()""", streams="Samples", env={"TIMELINE_SAMPLE_RATE": 1000})
        self.assertGreater(self.seconds_by_function()["later"], 0)

    def test_nor_does_the_last_before_another_thread_switches_them_off(self):
        # The script leaves LuaJIT's flags as such a sample would, and the next one is long in coming.
        self.script("""local timeline = require "timeline" timeline.set_streams("Samples")""" + CHURN + """
            timeline.serve() jit.off(true)
            local flags = require("ffi").cast("uint8_t *", "") + 1
            flags[1] = bit.bor(flags[1], 0x44) flags[0] = bit.bor(flags[0], 0x80)
            print("ready") io.stdout:flush()
            repeat count() until io.open("switched")""")
        process = self.start(self.interpreter(), "-e", f'package.cpath = "{MODULES}/?.so"', "script.lua",
                             env={"TIMELINE_SAMPLE_RATE": 1})
        self.assertEqual(process.stdout.readline(), "ready\n")
        support.run(support.TIMELINE, "streams", re.search(r"http://\S+", process.stderr.readline())[0], "none")
        (self.directory / "switched").touch()
        self.assertEqual(process.wait(support.TIMEOUT_SECONDS), 0)

    def test_real_programs_give_the_same_results(self):
        for name in ("luacheck", "penlight", "dkjson"):
            with self.subTest(name=name):
                plain = self.lua(lua_support.REAL_PROGRAMS, name, program=self.interpreter())
                traced = self.luajit(f'arg = {{"{name}"}} dofile "{lua_support.REAL_PROGRAMS}"',
                                     streams="all,Threads,Samples", env={"TIMELINE_SAMPLE_RATE": 1000})
                self.assertEqual((traced.stdout, traced.stderr), (plain.stdout, ""))

    def test_samples_are_refused_if_the_signal_is_taken(self):
        profile = 'require("jit.profile").start("i1", function() samples = samples + 1 end)'
        for script in (f'{profile} timeline.set_streams("GC,Samples")',
                       f'timeline.set_streams("GC,Samples") {profile}'):
            with self.subTest(script=script):
                result = self.luajit(f"""{WORK} local samples = 0 {script}
                    spin(0.2, compute) print(timeline.streams(), samples > 5)""", streams="none")
                self.assertEqual((result.stdout, result.stderr), ("GC\ttrue\n", "timeline: Samples stays off: "
                                 "LuaJIT's profiler needs SIGPROF, which jit.p or another profiler has taken\n"))

    def test_a_second_state_is_told_that_the_profiler_is_in_use(self):
        result = self.luajit("""
            local ffi = require "ffi"
            ffi.cdef [[void *luaL_newstate(); void luaL_openlibs(void *), lua_close(void *);
                       int luaL_loadstring(void *, const char *), lua_pcall(void *, int, int, int);]]
            local other = ffi.C.luaL_newstate()
            ffi.C.luaL_openlibs(other)
            ffi.C.luaL_loadstring(other, 'require "timeline.configure" {name = "other"}')
            assert(ffi.C.lua_pcall(other, 0, 0, 0) == 0)
            ffi.C.lua_close(other)""" + WORK + "spin(0.1, compute)", streams="Samples")
        self.assertEqual(result.stderr, "timeline: samples of other have no script stacks while "
                                        "LuaJIT's one profiler serves another state\n")
        self.assertGreater(self.seconds_by_function()["spin"], 0.05)

    def test_heap_samples_have_their_stacks(self):
        self.luajit("""
            local kept = {}
            local function fill()
              for i = 1, 100000 do
                kept[i] = {i, i, i, i}
              end
            end
            fill()
            os.exit()""", streams="HeapSamples")
        self.assertIn("fill", support.run(support.TIMELINE, "report", "--of", "allocated", self.trace).stdout)


class OpenRestysLuaJIT(DebiansLuaJIT):
    def interpreter(self):
        return support.provided("luajit-openresty") / "bin/luajit"
