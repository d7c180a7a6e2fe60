"""A script gives the same output and exit status under lua5.4, under timeline-lua, and with the
module loaded, whatever is being recorded."""

import re
import signal
import unittest

import lua_support
import support

EVERYTHING = "all,Calls,Allocations,HeapSamples"

SCRIPTS = {
    "arguments": "print(#arg, arg[0], arg[1], arg[2], ...)",
    "error": "local function f() error('boom') end\nlocal function g() return f() end\ng()",
    "error with a table": "error({})",
    "error with __tostring": "error(setmetatable({}, {__tostring = function() return 'x' end}))",
    "error with nil": "error()",
    "error with a number": "error(42)",
    "syntax error": "x = = 1",
    "first line": "#!/usr/bin/lua\nerror('on line two')",
    "exit": "io.write('unflushed') os.exit(7)",
    "exit with false": "os.exit(false)",
    "exit that closes": """
        local _ <close> = setmetatable({}, {__close = function() print('closed') end})
        keep = setmetatable({}, {__gc = function() print('finalized') end})
        coroutine.wrap(function() os.exit(3, true) end)()""",
    "warnings": """
        warn('unseen') warn('@on') warn('seen', ' whole')
        setmetatable({}, {__gc = function() error('in a finalizer') end}) collectgarbage()""",
    "collector modes": """
        for _, mode in ipairs{'incremental', 'generational', 'incremental'} do
          print(collectgarbage(mode))
          local weak = setmetatable({}, {__mode = 'k'})
          for i = 1, 2000 do
            local f = function() coroutine.yield(i) end
            local co = coroutine.create(f)
            weak[f], weak[co] = coroutine.resume(co)
          end
          collectgarbage() collectgarbage()
          print(next(weak))
        end
        collectgarbage('stop') print(collectgarbage('isrunning'))""",
    "own hook": """
        print(debug.gethook())
        local function f(n) if n > 0 then return f(n - 1) end end
        for _, mask in ipairs{'c', 'r', 'l', 'crl', ''} do
          local seen = {}
          local function hook(event, line) seen[#seen + 1] = event .. (line or '') end
          debug.sethook(hook, mask, mask == '' and 3 or 0)
          f(2) pcall(error) coroutine.wrap(f)(1)
          debug.sethook()
          debug.sethook(hook, mask, 1000)
          local got, its_mask, count = debug.gethook()
          local inherited = {debug.gethook(coroutine.create(f))}
          debug.sethook()
          print(got == hook, its_mask, count, table.concat(seen, ' '), inherited[1] == hook, inherited[2], inherited[3])
        end
        print(debug.gethook())
        print(pcall(debug.sethook, print)) print(pcall(debug.sethook, 1, 'c'))""",
    "count hook that is asked about": """
        local fired = 0
        debug.sethook(function() fired = fired + 1 end, '', 100)
        for _ = 1, 1000 do debug.gethook() debug.gethook(coroutine.running()) end
        print(fired)""",
    "hook on a coroutine": """
        local co = coroutine.create(function() coroutine.yield() while true do end end)
        coroutine.resume(co)
        debug.sethook(co, function() error('too long') end, '', 1000)
        print(coroutine.resume(co)) print(debug.traceback(co))""",
    "coroutines": """
        print(pcall(coroutine.resume)) print(pcall(coroutine.wrap, 1))
        print(coroutine.resume(coroutine.running()))
        local f = coroutine.wrap(function(...) print(coroutine.yield(...)) return 1, nil end)
        print(f(1, nil, 3)) print(f('back')) print(pcall(f))
        local function nest() return coroutine.wrap(nest)() end
        print((select(2, pcall(nest))):match('C stack overflow'))
        coroutine.wrap(function()
          local _ <close> = setmetatable({}, {__close = function(_, e) print('closing', e) end})
          error('inside')
        end)()""",
    "error in a __close handler of a wrapped coroutine": """
        print(pcall(coroutine.wrap(function()
          local _ <close> = setmetatable({}, {__close = function() error('second') end})
          error('first')
        end)))""",
    "require": "print(pcall(require)) print(select('#', require 'pl.compat')) require 'absent'",
    "stack overflow": """
        local function f() return 1 + f() end
        print((select(2, pcall(f))):match('stack overflow'))""",
}

# Each coroutine fails, and its __close handler then runs the next.
CHAIN_OF_CLOSES = """
    local step = print
    for _ = 1, 30000 do
      local following = step
      step = coroutine.wrap(function()
        local _ <close> = setmetatable({}, {__close = function() following() end})
        error('failed', 0)
      end)
    end
    print((select(2, pcall(step))):match('C stack overflow'))"""

COMMAND_LINES = [
    (["-v"], ""),
    (["-e", "print(#arg, arg[1])", "-W", "-e", "warn('on')"], ""),
    (["-lpl.List", "-l", "json=dkjson", "-e", "print(json.encode(_G['pl.List']{1}))"], ""),
    (["-l", "absent"], ""),
    (["-e", "error('stop')", "-e", "print('not reached')"], ""),
    (["-", "a", "b"], "print(arg[0], ...)"),
    (["--", "-"], ""),
    (["absent.lua"], ""),
    ([], "print('from a pipe') error('and the status is still 0')"),
    (["-E", "-e", "print(package.path, initialized)"], ""),
    (["-e", "print(initialized)"], ""),
]


class SameAsLua(lua_support.TestCase):
    def outcome(self, program, *arguments, **options):
        # Under one name, since error messages start with it.
        result = self.lua(*arguments, program="lua", executable=program, status=None, **options)
        return result.returncode, result.stdout, result.stderr

    def assert_same(self, *arguments, env=None, **options):
        lua, env = support.require("lua5.4"), env or {}
        expected = self.outcome(lua, *arguments, env=env, **options)
        traced = {**env, "TIMELINE_STREAMS": EVERYTHING}
        cases = [(support.TIMELINE_LUA, env), (support.TIMELINE_LUA, traced)]
        if "LUA_INIT" not in env:
            cases.append((lua, {**traced, "LUA_INIT": "require 'timeline'"}))
        for program, variables in cases:
            self.assertEqual(self.outcome(program, *arguments, env=variables, **options), expected,
                             f"{program} with {variables}")
        return expected

    def test_scripts(self):
        for name, text in SCRIPTS.items():
            with self.subTest(name):
                self.assert_same(self.script(text), "one", "--two")

    def test_the_module_in_a_later_release_than_it_was_built_for(self):
        lua = support.provided("lua") / "bin/lua"
        self.assertIn("5.4.8", self.lua("-v", program=lua).stdout)
        traced = {"TIMELINE_STREAMS": EVERYTHING, "LUA_INIT": "require 'timeline'"}
        for name, text in {**SCRIPTS, "chain of closes": CHAIN_OF_CLOSES}.items():
            with self.subTest(name):
                script = self.script(text)
                self.assertEqual(self.outcome(lua, script, env=traced), self.outcome(lua, script))
        self.assertEqual(self.outcome(lua, self.script(CHAIN_OF_CLOSES), env=traced),
                         (0, "C stack overflow\n", ""))

    def test_a_host_with_a_shared_lua_may_lend_its_allocator(self):
        prefix, host = support.provided("lua"), self.directory / "host"
        support.run(support.require("clang"), "-fsanitize=address", "-D_GNU_SOURCE", "-Wall", "-Werror",
                    f"-I{support.ROOT}/include", f"-I{prefix}/include", "-o", host,
                    support.PROGRAMS / "lua_borrowed_allocator.c",
                    f"-I{support.ROOT}", *lua_support.binding_sources(), f"-L{prefix}/lib", "-llua",
                    f"-L{support.LIB}", "-ltimeline-service", "-ltimeline",
                    f"-Wl,-rpath,{support.LIB}:{prefix}/lib")
        for streams in ("GC", "Calls,Allocations", "HeapSamples"):
            support.run(host, streams)

    def test_a_stack_overflow_comes_at_the_same_depth_without_calls(self):
        script = self.script("local function f() return 1 + f() end f()")
        self.assertEqual(self.outcome(support.TIMELINE_LUA, script),
                         self.outcome(support.require("lua5.4"), script))

    def test_command_lines(self):
        for arguments, text in COMMAND_LINES:
            with self.subTest(arguments):
                self.assert_same(*arguments, input=text, env={"LUA_INIT": "initialized = 1"})

    def test_what_lua_refuses_on_its_command_line(self):
        for arguments in (["-vv"], ["-iv"], ["-v", "-Ex"], ["-We", "print()"], ["-h"], ["---"], ["-e"],
                          ["-l", "-v"], ["-e", "--comment"]):
            with self.subTest(arguments):
                (status, output, errors), (lua_status, _, lua_errors) = (
                    self.outcome(program, *arguments, input="")
                    for program in (support.TIMELINE_LUA, support.require("lua5.4")))
                self.assertEqual((status, output, errors.splitlines()[0]),
                                 (lua_status, "", lua_errors.splitlines()[0]))

    def test_a_module_with_a_version_in_its_name(self):
        self.script("return 'loaded'", "m-v1.lua")
        self.assert_same("-l", "m-v1", "-e", "print(m, _G['m-v1'])")

    def test_init_variables(self):
        init = self.script("print('from a file')")
        for env in [{"LUA_INIT": f"@{init}"}, {"LUA_INIT": "error('early')"},
                    {"LUA_INIT": "print('general')", "LUA_INIT_5_4": "print('specific')"}]:
            with self.subTest(env):
                self.assert_same("-e", "print('after')", env=env)

    def test_real_programs(self):
        for name in ["penlight", "dkjson", "lpeg"]:
            with self.subTest(name):
                status, output, _ = self.assert_same(lua_support.REAL_PROGRAMS, name)
                self.assertEqual((status, output.strip().isdigit()), (0, True))

    def test_luacheck_in_both_collector_modes(self):
        sloppy = self.script("local unused = 1\nprint(undefined)\n")
        for mode in ["incremental", "generational"]:
            status, output, _ = self.assert_same(
                "-e", f"collectgarbage('{mode}')", support.require("luacheck"), "--no-cache",
                sloppy, env=lua_support.WITH_LUACHECK)
            self.assertEqual(status, 1)
            self.assertIn("2 warnings", output)

    def test_prompt(self):
        _, output, errors = self.assert_same("-i", input=(
            "1 + 1\nfor i = 1, 2 do\nprint(i)\nend\n=3, nil\n=10 +\n2\nerror('x')\n"
            "_PROMPT = 'ready '\n"))
        self.assertIn("> =10 +\n>> 2\n12\n", output)
        self.assertRegex(errors, r"(?s)^stdin:1: x\nstack traceback:")
        self.assertIn("near <eof>", self.lua("-i", input="if\n").stderr)

    def interrupt(self, program, text, **env):
        process = self.start("lua", self.script(text), executable=program, env=env)
        self.assertEqual(process.stdout.readline(), "looping\n")
        process.send_signal(signal.SIGINT)
        output, errors = process.communicate(timeout=support.TIMEOUT_SECONDS)
        # Where it strikes is a matter of chance.
        return process.returncode, output, re.sub(r"(?s)\S+:\d+: |traceback:.*", "", errors)

    def test_ctrl_c(self):
        text = "print('looping') while true do end"
        lua = support.require("lua5.4")
        expected = self.interrupt(lua, text)
        self.assertEqual(self.interrupt(support.TIMELINE_LUA, text, TIMELINE_STREAMS=EVERYTHING,
                                        TIMELINE_DIR="traces"), expected)
        self.assertIn("interrupted!", self.only_file().read_text())
        self.assertEqual(self.interrupt(lua, text, TIMELINE_STREAMS=EVERYTHING,
                                        LUA_INIT="require 'timeline'"), expected)

    def test_calls_go_on_after_a_caught_ctrl_c(self):
        outcome = self.interrupt(support.TIMELINE_LUA, """
            print((pcall(function() print('looping') while true do end end)))
            local function afterwards() end
            afterwards()""", TIMELINE_STREAMS="Calls", TIMELINE_DIR="traces")
        self.assertEqual(outcome, (0, "false\n", ""))
        self.assertIn('"afterwards"', self.only_file().read_text())


if __name__ == "__main__":
    unittest.main()
