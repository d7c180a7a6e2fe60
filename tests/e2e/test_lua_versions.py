"""The module in each version's own interpreter, and in LuaJIT."""

import collections
import json
import re
import unittest

import lua_support
import support
import test_lua_same
from lua_support import VERSIONS

WITH_HOOKS = [version for version in VERSIONS if version != "LuaJIT"]
RANDOM = support.PROGRAMS / "random_calls.lua"

# Each prints what the stand-ins could change.
SAME = {
    "coroutines": """
        print(pcall(coroutine.resume)) print(pcall(coroutine.wrap, 1)) print((pcall(coroutine.wrap, print)))
        local f = coroutine.wrap(function(...) print(coroutine.yield(...)) return 1, nil end)
        print(f(1, nil, 3)) print(f('back')) print(pcall(f))
        local outer, again
        outer = coroutine.create(function()
          print(coroutine.resume(outer))
          coroutine.wrap(function() print(coroutine.resume(outer)) end)()
          error('ended')
        end)
        print(coroutine.resume(outer)) print(coroutine.resume(outer, 1))
        again = coroutine.wrap(function() again() end)
        print(pcall(again))
        for _, value in ipairs{'text', 42, true} do
          print(pcall(function() coroutine.wrap(function() error(value, 0) end)() end))
        end
        coroutine.wrap(function() error('uncaught') end)()""",
    "own hook": test_lua_same.SCRIPTS["own hook"],
    "require": """
        print(pcall(require)) print(pcall(package.loadlib)) print(require 'string' == string)
        package.preload.own = function(...) return ... end
        print(require 'own') require 'absent'""",
    "finalizers": """
        local function finalized(f)
          if not newproxy then return setmetatable({}, {__gc = f}) end
          getmetatable(newproxy(true)).__gc = f
        end
        local count, weak = 0, setmetatable({}, {__mode = 'k'})
        for _ = 1, 3000 do
          finalized(function() coroutine.wrap(function() count = count + 1 coroutine.yield() end)() end)
          local co = coroutine.create(function() coroutine.yield() end)
          weak[co] = coroutine.resume(co)
        end
        collectgarbage() collectgarbage() collectgarbage()
        print(count, next(weak))""",
}

REQUIRE = "timeline = require 'timeline'"
SPIN = "local function spin(seconds) local start = os.clock() repeat until os.clock() - start > seconds end\n"


class Versions(lua_support.TestCase):
    def each(self, check, versions=VERSIONS):
        for version in versions:
            with self.subTest(version):
                check(version)

    def record(self, version, streams, text):
        """Runs a script into run.timeline, and returns what it printed."""
        return self.stock(version, "-e", REQUIRE, self.script(text),
                          env={"TIMELINE_STREAMS": streams, "TIMELINE_OUT": "run.timeline"}).stdout

    def ask(self, *arguments, trace="run.timeline"):
        return support.run(support.TIMELINE, *arguments, trace, cwd=self.directory).stdout

    def events(self, path="trace.json"):
        return json.loads((self.directory / path).read_text())["traceEvents"]

    def stacks(self, of):
        lines = self.ask("flame", "--folded", "--of", of).splitlines()
        return {stack: int(amount) for stack, amount in (line.rsplit(" ", 1) for line in lines)}

    def share(self, stacks, *names):
        """Of the stacks that have these functions, in this order."""
        def has_all(stack):
            frames = iter(frame.split(" (")[0] for frame in stack.split(";"))
            return all(name in frames for name in names)
        return sum(amount for stack, amount in stacks.items() if has_all(stack)) / sum(stacks.values())

    def test_scripts_behave_the_same(self):
        def check(version):
            streams = "all,Allocations,HeapSamples" + ",Calls" * (version in WITH_HOOKS)
            for name, text in SAME.items():
                script = self.script(text)
                plain, traced = (self.stock(version, script, status=None, env=env) for env in (
                    {}, {"LUA_INIT": "require 'timeline'", "TIMELINE_STREAMS": streams}))
                self.assertTrue(plain.stdout, name)
                # LuaJIT's tracebacks have addresses, and 5.2 finds a global under either name.
                self.assertEqual(*(re.sub(r"0x\w+|_G\.", "", f"{run.returncode} {run.stdout} {run.stderr}")
                                   for run in (traced, plain)), name)
        self.each(check)

    def test_script_events_and_the_version_that_runs(self):
        def check(version):
            self.stock(version, self.script("""
                local timeline = require 'timeline'
                timeline.finish(timeline.span('span', 'whole', 2^40 + 1 - 2^40, 'real', 0.5, 7, true))
                timeline.async_end(timeline.async_begin('read'), 'bytes', 7)
                assert(select(2, pcall(timeline.call, 'failing', error, io)) == io)
                assert(select('#', timeline.call('three', function(...) return ... end, nil, 2, nil)) == 3)
                assert(not pcall(timeline.call, {}, print) and not pcall(timeline.wrap, 'no function'))
                timeline.call(timeline.span('given', 'path', '/'), type, 1) timeline.call(nil, type, 1)
                assert(not pcall(timeline.call, io.stdout, type, 1))
                assert(timeline.now() > 0 and timeline.write('trace.json'))"""),
                       env={"TIMELINE_STREAMS": "all"})
            events = self.events()
            args = {event.get("name"): event.get("args") for event in events if event["ph"] != "b"}
            self.assertEqual(args["span"], {"whole": 1, "real": 0.5, "7": True})
            self.assertEqual(args["read"], {"bytes": 7})
            self.assertEqual(args["given"], {"path": "/"})
            self.assertIn("error", args["failing"])
            banner = self.stock(version, "-v")
            self.assertEqual(args["Start"]["version"].split(), (banner.stdout + banner.stderr).split()[:2])
        self.each(check)

    def test_call_counts_equal_a_hooks(self):
        def check(version):
            for program in ([RANDOM, "1"], [lua_support.REAL_PROGRAMS, "dkjson"]):
                self.stock(version, support.PROGRAMS / "count_calls.lua", "counts", *program, env={
                    "TIMELINE_OUT": "run.timeline", "LUA_PATH": ";;/usr/share/lua/5.3/?.lua"})
                ours = collections.Counter()
                for row in json.loads(self.ask("report", "--json", "--stream", "Calls", "--top", "1000"))["spans"]:
                    is_text = row["file"][0] != "/" and row["file"] != "[C]"
                    ours["string:0" if is_text else f"{row['file']}:{row['line']}"] += row["count"]
                lines = (self.directory / "counts").read_text().splitlines()
                self.assertGreater(ours.total(), 5000)
                self.assertEqual(dict(ours), {place: int(count) for count, place in map(str.split, lines)})
        self.each(check, WITH_HOOKS)

    def test_a_tangle_nests_however_streams_are_switched(self):
        def check(version):
            self.stock(version, RANDOM, "2", "switch", env={"TIMELINE_DIR": version})
            self.assertGreater(support.trace_health(self.only_file(version))["slices"], 200)
        self.each(check)

    def test_a_tangle_under_the_address_sanitizer(self):
        runtime = support.run("cc", "-print-file-name=libasan.so").stdout.strip()

        def check(version):
            series = lua_support.interpreter(version).modules.name
            module = lua_support.sanitized("asan", f"lib/lua/{series}/timeline.so")
            self.stock(version, RANDOM, "3", "switch", env={"LD_PRELOAD": runtime, "LUA_CPATH": module})
        self.each(check, [version for version in VERSIONS if version != "5.5"])

    def test_a_function_in_a_span_keeps_its_name(self):
        def check(version):
            self.record(version, "Script,Calls", """
                local function parse()
                end
                timeline.call(timeline.span('Parse'), parse)""")
            self.assertGreater(self.share(self.stacks("time"), "Parse", "parse"), 0)
            spans = json.loads(self.ask("report", "--json"))["spans"]
            self.assertEqual([span for span in spans if span["unwound"]], [])
        self.each(check, WITH_HOOKS)

    def test_endless_tail_calls_take_no_memory(self):
        def check(version):
            self.record(version, "Calls", """
                local function state(n)
                  if n > 0 then return state(n - 1) end
                end
                state(50000)""")
            self.assertLessEqual(max(stack.count(";") for stack in self.stacks("time")), 3)
        self.each(check, WITH_HOOKS)

    def test_the_heap_counter_and_allocations_agree_with_lua(self):
        def check(version):
            heap = float(self.record(version, "GC,Allocations", """
                keep = {} for i = 1, 1e5 do keep[i] = i end
                collectgarbage() collectgarbage() collectgarbage()
                print(collectgarbage('count') * 1024)
                timeline.write('trace.json')"""))
            last = {event["name"]: event["args"] for event in self.events() if event["ph"] == "C"}
            self.assertEqual(len(last), 2, last)
            for name, values in last.items():
                self.assertAlmostEqual(*values.values(), heap, delta=heap / 100, msg=name)
            self.assertIn("Cycle ended", [event.get("name") for event in self.events()])
        self.each(check)

    def test_samples_have_the_scripts_stack_even_under_a_count_hook(self):
        def check(version):
            printed = self.record(version, "Samples", SPIN + """
                local function work() local n = 0 for i = 1, 1e5 do n = n + math.abs(i) end end
                local function counted()
                  local fired, seen, start = 0, {}, os.clock()
                  repeat
                    fired = 0
                    debug.sethook(function() fired = fired + 1 end, '', 997)
                    work()
                    debug.sethook()
                    seen[fired] = true
                  until os.clock() - start > 0.15
                  print(next(seen, (next(seen))))
                end
                local function inner() spin(0.15) end
                local function outer() coroutine.wrap(inner)() coroutine.wrap(counted)() end
                outer()""")
            self.assertEqual(printed, "nil\n", "the hook fired a different number of times")
            stacks = self.stacks("samples")
            self.assertGreater(self.share(stacks, "outer", "spin"), 0.3, stacks)
            self.assertGreater(self.share(stacks, "outer", "counted", "work"), 0.3, stacks)
        self.each(check, WITH_HOOKS)

    def test_heap_samples_find_what_is_kept(self):
        def check(version):
            heap = float(self.record(version, "HeapSamples", """
                local kept = {}
                local function keep() for i = 1, 2e4 do kept[i] = string.rep('x', 900) .. i end end
                local function churn() for i = 1, 2e4 do local _ = string.rep('y', 900) .. i end end
                keep() churn() collectgarbage()
                print(collectgarbage('count') * 1024)
                os.exit(0)"""))
            stacks = self.stacks("live")
            self.assertAlmostEqual(sum(stacks.values()), heap, delta=heap / 4)
            if version in WITH_HOOKS:
                self.assertGreater(self.share(stacks, "keep"), 0.9, stacks)
        self.each(check)

    def test_a_c_modules_calls_and_resumes_are_seen(self):
        text = """
            local timeline, process = require 'timeline', require 'process'
            local co = coroutine.create(function()
              timeline.call('request', function() coroutine.yield() process.sleep(50) end)
            end)
            process.resume(co) process.sleep(100) process.resume(co)
            process.call(function() error('from C', 0) end)"""

        def check_trace():
            operations = json.loads(self.ask("slowest", "--json", "--name", "request"))["operations"]
            self.assertGreaterEqual(operations[0]["suspended_ns"], 100e6)
            self.assertGreaterEqual(operations[0]["elapsed_ns"] - operations[0]["suspended_ns"], 50e6)
            self.ask("convert", "-o", "trace.json")
            self.assertIn(("lua_pcall", {"error": "from C"}),
                          [(event.get("name"), event.get("args")) for event in self.events()])

        def check(version):
            self.c_module(version, "lua_process.c", "process")
            self.record(version, "all", text)
            check_trace()
        self.each(check)
        self.c_module("5.4", "lua_process.c", "process")
        for loading in ("require 'process'", "package.loadlib('./process.so', 'luaopen_process')()"):
            self.lua("--streams=all", "--out=run.timeline", "-e", text.replace("require 'process'", loading))
            check_trace()

    def run_host(self, version, source, *arguments, env):
        """Builds and runs a host that links Lua as a shared library, and finds the module."""
        lua = lua_support.interpreter(version)
        support.run("cc", "-D_GNU_SOURCE", "-pthread", "-rdynamic", *lua.cflags, support.PROGRAMS / source,
                    "-l:libluajit-5.1.so.2" if version == "LuaJIT" else f"-llua{version}",
                    "-o", self.directory / "host")
        return self.lua(*arguments, program=self.directory / "host", env={"LUA_CPATH": f"{lua.modules}/?.so", **env})

    def test_links_are_changed_while_other_threads_load_and_unload_libraries(self):
        def check(version):
            libraries = [f"process{i}" for i in range(3)]
            for name in libraries:
                self.c_module(version, "lua_process.c", name, "-Wl,-z,now,-z,relro",
                              support.PROGRAMS / "slow_to_load.c")
            result = self.run_host(version, "lua_loaders.c", *(f"./{name}.so" for name in libraries),
                                   env={"TIMELINE_OUT": "trace.json"})
            self.assertEqual([event.get("name") for event in self.events()].count("lua_pcall"), int(result.stdout))
        self.each(check, ("5.3", "LuaJIT"))

    def test_a_lua_with_other_private_fields_is_refused_what_needs_them(self):
        script = f"{REQUIRE} for _ = 1, 3 do timeline.call('span', type, 1) end print(timeline.streams())"
        for version, stream in (("5.3", "Calls"), ("5.4", "Calls"), ("LuaJIT", "Samples")):
            with self.subTest(version):
                result = self.run_host(version, "lua_changed.c", script,
                                       env={"TIMELINE_STREAMS": f"Script,{stream}", "TIMELINE_OUT": "trace.json"})
                self.assertEqual(result.stdout, "Script\n")
                self.assertRegex(result.stderr, f"^timeline: {stream} stays off: this Lua.* differs? from .*\n$")
                self.assertEqual([event.get("name") for event in self.events()].count("span"), 3)

    def test_a_forked_child_has_a_trace_of_its_own(self):
        def check(version):
            self.c_module(version, "lua_process.c", "process")
            self.stock(version, "-e", """
                local timeline, process = require 'timeline', require 'process'
                timeline.instant(process.fork() == 0 and 'child' or 'parent')
                process.wait()""", env={"TIMELINE_STREAMS": "Script", "TIMELINE_DIR": version})
            self.assertCountEqual([[event["name"] for event in self.events(path) if event.get("cat") == "Script"]
                                   for path in (self.directory / version).iterdir()], [["child"], ["parent"]])
        self.each(check)

    def test_a_host_may_lend_its_allocator(self):
        def check(version):
            lua, folder = lua_support.interpreter(version), support.provided("lua-5.5") / "lib"
            library = [folder / "liblua.so", f"-Wl,-rpath,{folder}"] if version == "5.5" else [f"-llua{version}"]
            support.run("cc", f"-I{support.ROOT}/include", *lua.cflags, "-o", self.directory / "host",
                        support.PROGRAMS / "lua_borrowed_allocator.c", lua.modules / "timeline.so", *library,
                        f"-Wl,-rpath-link,{support.LIB}")
            support.run(self.directory / "host", "Calls,Allocations")
        self.each(check, WITH_HOOKS)

    def test_the_first_require_may_be_in_a_coroutine(self):
        def check(version):
            self.stock(version, self.script("""
                local timeline
                local first = coroutine.wrap(function()
                  timeline = require 'timeline'
                  timeline.call('inside', coroutine.yield)
                end)
                first()
                timeline.call('outside', first)
                first = nil collectgarbage()
                timeline.call('later', collectgarbage)"""),
                       env={"TIMELINE_STREAMS": "Script", "TIMELINE_OUT": "run.timeline"})
            self.assertLessEqual({"inside", "outside", "outside;inside", "later"}, set(self.stacks("time")))
        self.each(check)

    def test_settings_in_a_table(self):
        def check(version):
            self.stock(version, "-e", f"""
                local configure = require 'timeline.configure'
                for settings, message in pairs{{[{{stream = 'all'}}] = "no setting is named 'stream'",
                                               [{{capacity = 'many'}}] = 'capacity',
                                               [{{dir = true}}] = 'dir must be a string'}} do
                  assert(select(2, pcall(configure, settings)):find(message, 1, true))
                end
                local timeline = configure{{streams = 'Script', dir = '{version}', capacity = 32768, name = 'own'}}
                assert(timeline.streams() == 'Script' and require('timeline').enabled())
                for _ = 1, 10000 do timeline.instant('kept') end
                assert(select(2, pcall(configure, {{}})):find('too late'))""",
                       env={"TIMELINE_STREAMS": "GC", "TIMELINE_DIR": "elsewhere"})
            trace = self.only_file(version)
            self.assertRegex(trace.name, "^own-")
            self.assertEqual([event.get("name") for event in self.events(trace)].count("kept"), 10000)
        self.each(check)

    def test_luajit_refuses_calls_and_goes_on_compiling(self):
        result = self.stock("LuaJIT", "-e", REQUIRE, "-e", """
            for i = 1, 1e5 do last = {i} end
            print(timeline.enabled('Calls'), debug.gethook(), (jit.status()), require('jit.util').traceinfo(1) ~= nil)""",
                            env={"TIMELINE_STREAMS": "all,Calls"})
        self.assertEqual(result.stdout, "false\tnil\ttrue\ttrue\n")
        self.assertRegex(result.stderr, "^timeline: Calls stays off: LuaJIT .*\n$")

    def test_the_build_takes_the_headers_of_another_lua(self):
        plan = support.run("scons", "-nQ", f"BUILD={self.directory}", "lua",
                           f"LUA_HEADERS={support.provided('lua-5.5')}/include", cwd=support.ROOT).stdout
        for version in "12345":
            self.assertIn(f"lib/lua/5.{version}/timeline.so", plan)


if __name__ == "__main__":
    unittest.main()
