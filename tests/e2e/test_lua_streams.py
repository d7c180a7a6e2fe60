"""What timeline-lua and the module record, and where timeline-lua's options send it."""

import itertools
import json
import os
import signal
import subprocess
import unittest

import lua_support
import support

ARGUMENTS = """select slice.name, category, key, value_type, display_value from slice
               join args using (arg_set_id) where key like 'args.%'"""


class Streams(lua_support.TestCase):
    def events(self, path=None):
        return json.loads((path or self.only_file()).read_text())["traceEvents"]

    def names(self, path=None):
        return [event.get("name") for event in self.events(path)]

    def test_the_default_streams(self):
        self.script("pcall(require, 'absent') return load('x = = 1', '=broken')", "helper.lua")
        self.lua("--dir=traces", self.script("""
            require 'helper'
            collectgarbage('stop') for _ = 1, 10000 do local _ = {} end
            collectgarbage()
            collectgarbage('incremental') collectgarbage('step')
            require('timeline').instant('own')
            error('the end')"""), status=1)
        self.assertEqual(support.trace_health(self.only_file())["unfinished_slices"], 0)
        rows = support.trace_sql(self.only_file(), """
            select depth, category, name, extract_arg(arg_set_id, 'args.chunk') as chunk,
                   extract_arg(arg_set_id, 'args.error') is not null as failed
            from slice where name != 'Generational collection' order by ts""")
        self.assertEqual([tuple(row.values()) for row in rows], [
            (0, "Isolate", "Life", None, 0),
            (0, "Isolate", "Start", None, 0),
            (0, "GC", "Collector mode switch", None, 0),
            (0, "Embedder", "Run script", None, 0),
            (1, "Compiler", "Compile", str(self.directory / "script.lua"), 0),
            (1, "API", "lua_pcall", None, 1),
            (2, "API", "require helper", None, 0),
            (3, "Compiler", "Compile", "./helper.lua", 0),
            (3, "API", "require absent", None, 0),
            (3, "Compiler", "Compile", "broken", 1),
            (2, "GC", "Full collection", None, 0),
            (2, "GC", "Collector mode switch", None, 0),
            (2, "GC", "Incremental step", None, 0),
            (2, "API", "require timeline", None, 0),
            (2, "Script", "own", None, 0),
            (0, "API", "lua_close", None, 0)])
        self.assertLess(self.names().count("Generational collection"), 5)

    def test_the_heap_counter_and_allocations_agree_with_lua(self):
        text = """local timeline = require 'timeline'
                  keep = string.rep('x', 1000000)
                  collectgarbage()
                  print(collectgarbage('count') * 1024)
                  timeline.write('trace.json')"""
        for program in [support.TIMELINE_LUA, support.require("lua5.4")]:
            heap = float(self.lua(self.script(text), program=program,
                                  env={"TIMELINE_STREAMS": "GC,Allocations"}).stdout)
            last = support.trace_sql(self.directory / "trace.json", """
                select name, value, max(ts) from counter
                join counter_track on counter_track.id = track_id group by name""")
            self.assertEqual(len(last), 2, last)
            for counter in last:
                self.assertAlmostEqual(counter["value"], heap, delta=2000, msg=counter)

    def test_every_kind_of_script_event(self):
        self.lua("--streams=Script", "--dir=traces", self.script(r"""
            local timeline = require 'timeline'
            local span = timeline.span('span', 'integer', math.maxinteger, 'real', 0.5)
            timeline.annotate(span, {yes = true})
            timeline.finish(span, 'text', 'a "quote"\n')
            pcall(timeline.call, 'failing', error, 'why')
            timeline.instant('instant', {'first'})
            timeline.counter('count', 3) timeline.counter('count', 4.5)
            timeline.log('said', 'warning')
            timeline.frame() timeline.frame() timeline.frame()
            local id = timeline.async_begin('read', 'path', 'a.txt')
            timeline.async_instant(id, 'chunk')
            timeline.set_streams('none')
            timeline.async_end(id, 'bytes', 7)"""))
        trace = self.only_file()
        self.assertEqual(support.trace_health(trace)["counters"], 2)
        self.assertLessEqual({
            ("span", "Script", "args.real", "real", "0.5"),
            ("span", "Script", "args.yes", "bool", "true"),
            ("span", "Script", "args.text", "string", 'a "quote"\n'),
            ("failing", "Script", "args.error", "string", "why"),
            ("instant", "Script", "args.1", "string", "first"),
            ("read", "Script", "args.path", "string", "a.txt"),
            ("read", "Script", "args.bytes", "int", "7")},
            {tuple(row.values()) for row in support.trace_sql(trace, ARGUMENTS)})
        self.assertIn(str(2**63 - 1), trace.read_text())
        self.assertLessEqual({"said", "chunk", "Frame"}, set(self.names()))

    def test_the_module_behaves_alike_on_and_off(self):
        script = self.script("""
            local timeline = require 'timeline'
            local function try(name, ...) print(name, pcall(timeline[name], ...)) end
            try('span') try('instant', {}) try('counter', 'c', 'x') try('finish', io.stdout)
            try('call', 'c') try('call', 'c', math.max, 1, 2) try('log', 'm', 'loud')
            try('async_end', 'x') try('async_instant', nil, 'i') try('set_streams', 'Cals')
            try('enabled', 'Cals') try('set_threshold', 'GC', 'soon') try('serve', 70000)
            try('write', 'absent/trace.json')
            local many = {}
            for i = 1, 100 do many[i] = setmetatable({}, {__tostring = error}) end
            timeline.instant('many', many) timeline.instant('odd', 'key') timeline.instant(1, {}, {})
            late = setmetatable({}, {__gc = function() timeline.call('late', print, 'closing') end})""")
        off, on = (self.lua(f"--streams={streams}", script) for streams in ["none", "all,Calls"])
        self.assertEqual((on.stdout, on.stderr), (off.stdout, ""))
        self.assertEqual(on.stdout.count("\tfalse\tbad argument"), 11)
        self.assertRegex(on.stdout, r"write\ttrue\tnil\t.*absent")

    def test_the_module_outlives_its_binding(self):
        result = self.lua("-e", """
            local timeline
            early = setmetatable({}, {__gc = function()
              timeline.set_streams('all,Calls')
              coroutine.wrap(timeline.call)('late', print, timeline.enabled(), debug.gethook())
            end})
            timeline = require 'timeline'""", program=support.require("lua5.4"),
                          env={"TIMELINE_STREAMS": "all,Calls,Allocations"})
        self.assertEqual((result.stdout, result.stderr), ("false\tnil\n", ""))

    def test_the_trace_is_written_however_the_script_ends(self):
        endings = {"": 0, "os.exit(3)": 3, "os.exit(4, true)": 4, "error('x')": 1}
        for program in [support.TIMELINE_LUA, support.require("lua5.4")]:
            for ending, status in endings.items():
                with self.subTest(program=program, ending=ending):
                    self.lua("-e", f"require('timeline').instant('last') {ending}", status=status,
                             program=program,
                             env={"TIMELINE_STREAMS": "all", "TIMELINE_DIR": "traces"})
                    # Life has a begin and an end.
                    self.assertEqual([self.names().count(name) for name in ["last", "Life"]], [1, 2])
                    self.only_file().unlink()

    def test_a_trace_that_cannot_be_written_is_reported(self):
        self.script("", "file")
        cases = [({"TIMELINE_DIR": "file/traces"}, "", "file/traces"),
                 ({"TIMELINE_OUT": "out.json"}, "os.execute('mkdir out.json')", "out.json")]
        for program, ending, (env, spoil, words) in itertools.product(
                [support.TIMELINE_LUA, support.require("lua5.4")], ["os.exit(0)", ""], cases):
            result = self.lua("-ltimeline", "-e", f"print('ran') {spoil} {ending}", program=program,
                              env=env)
            self.assertEqual(result.stdout, "ran\n")
            self.assertRegex(result.stderr, rf"^\S+: .*{words}.*\n$")
            if spoil:
                (self.directory / "out.json").rmdir()

    def test_bad_settings_are_refused_before_the_script_runs(self):
        for option, words in {"--streams=Cals": "Cals", "--capacity=many": "capacity",
                              "--calls-capacity=-1": "calls-capacity", "--serve=99999": "service",
                              "--calls-threshold=1": "calls-threshold", "--trigger=GC": "trigger",
                              "--out=absent/a.timeline": "absent", "--frob": "--frob"}.items():
            result = self.lua(option, "-e", "print('ran')", status=1)
            self.assertEqual(result.stdout, "")
            self.assertIn(words, result.stderr)
        for program in [support.TIMELINE_LUA, support.require("lua5.4")]:
            self.assertIn("TIMELINE_STREAMS", self.lua("-ltimeline", "-e", "", program=program,
                                                       env={"TIMELINE_STREAMS": "Cals"},
                                                       status=1).stderr)

    def test_out_without_its_file_does_not_replace_the_script(self):
        script = self.script("print('ran')")
        self.assertIn(".timeline", self.lua("--out", script, "argument", status=1).stderr)
        self.assertEqual(script.read_text(), "print('ran')")

    def test_a_terminal_is_told_where_the_trace_is_and_what_it_lacks(self):
        module = "require 'timeline'"
        for arguments, expected in [
                (["-e", ""], r"no trace was kept.*\n"),
                (["-v"], ""),
                (["-e", module], ""),
                (["--streams=GC", "--dir=traces", "-e", module], r"wrote \S*traces/\S+\.json\s+"),
                (["--capacity=64", "--dir=traces", "-e", "for _ = 1, 99 do collectgarbage() end"],
                 r"wrote .*\n\d+ older events were overwritten.*\n")]:
            screen, terminal = os.openpty()
            with self.subTest(arguments), open(screen, "rb", 0) as reader, open(terminal, "w") as writer:
                self.lua(*arguments, capture_output=False, stdout=subprocess.DEVNULL, stderr=writer)
                print("end", file=writer, flush=True)
                shown = "".join(line.decode() for line in iter(reader.readline, b"end\r\n"))
                self.assertRegex(shown.replace(f"{support.TIMELINE_LUA}: ", ""), rf"^{expected}\Z")

    def test_help_and_version(self):
        self.assertIn("--crash-dir DIR", self.lua("--help").stdout)
        self.assertRegex(self.lua("--version").stdout, r"^timeline-lua \d.*Lua 5\.4")

    def converted(self, path):
        support.run(support.TIMELINE, "convert", path, "-o", self.directory / "converted.json")
        return self.events(self.directory / "converted.json")

    def both_ways(self, option, value):
        """Yields a folder, with the options or else the variables that make a setting."""
        for name in ["a", "b"]:
            (self.directory / name).mkdir()
        yield "a", [f"--{option}={value.format('a')}"], {}
        yield "b", [], {"TIMELINE_" + option.upper().replace("-", "_"): value.format("b")}

    def test_out_loses_nothing(self):
        for folder, options, env in self.both_ways("out", "{}/all.timeline"):
            self.lua(*options, "--streams=Calls", "--calls-capacity=64", "-e",
                     "for _ = 1, 50000 do type(1) end os.exit()", env=env)
            events = self.converted(self.only_file(folder))
            self.assertEqual(sum(event["name"] == "type" for event in events), 50000)

    def test_the_crash_file_shows_where_the_script_was_killed(self):
        for folder, options, env in self.both_ways("crash-dir", "{}"):
            self.lua(*options, "-e", "os.exit()", env=env)
            self.assertEqual(list((self.directory / folder).iterdir()), [])
            process = self.start(support.TIMELINE_LUA, *options, "--streams=Calls", "-e",
                                 "local function stuck() print('in') io.read() end stuck()", env=env)
            process.stdout.readline()
            process.kill()
            self.assertEqual(process.wait(), -signal.SIGKILL)
            self.assertIn("stuck", [event["name"] for event in self.converted(self.only_file(folder))
                                    if event["ph"] == "B"])

    def test_a_trigger_writes_the_ring(self):
        for folder, options, env in self.both_ways("trigger", "Script:20ms"):
            self.lua(*options, "--streams=Script", f"--dir={folder}", "-e",
                     "require('timeline').call('slow', os.execute, 'sleep 0.05')", env=env)
            files = list((self.directory / folder).iterdir())
            # A span that is held up fires once while it is open, and again when it ends.
            self.assertIn(sorted(file.name.startswith("trigger-") for file in files),
                          ([False, True], [False, True, True]))
            self.assertEqual({"slow" in self.names(file) for file in files}, {True})


if __name__ == "__main__":
    unittest.main()
