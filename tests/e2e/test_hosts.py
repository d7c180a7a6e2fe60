"""The recorder inside real programs: plugins, forks, exits, exceptions, churn and misuse."""

import json
import shutil
import sys
import unittest

import support
from support import LIB, PROGRAMS, ROOT, run

INCLUDE = f"-I{ROOT}/include"


def events_in(path):
    return [event for event in json.loads(path.read_text())["traceEvents"] if event["ph"] != "M"]


class Hosts(support.TestCase):
    def host(self, *arguments):
        return run(support.compile_program("host.c", shared=arguments[0] == "plugins"), *arguments,
                   cwd=self.directory).stdout

    def traces(self):
        return sorted(self.directory.glob("host*.json"))

    def plugin(self, name, *flags):
        path = self.directory / f"{name}.so"
        run("cc", "-shared", "-fPIC", INCLUDE, f'-DLABEL="{name}"', PROGRAMS / "host_plugin.c",
            *flags, "-o", path)
        return path

    def test_constructors_plugins_and_exit_handlers_keep_their_labels(self):
        self.host("plugins", self.plugin("Alpha"), self.plugin("Omega"))
        events = events_in(*self.traces())
        self.assertEqual([event["name"] for event in events],
                         ["Constructor", "Alpha", "Omega", "At exit"])
        self.assertEqual([event["args"] for event in events[1:3]],
                         [{"Alpha key": 1}, {"Omega key": 1}])

    def test_the_library_can_be_unloaded_while_its_threads_live_on(self):
        unloader = self.directory / "unloader"
        run("cc", "-D_GNU_SOURCE", "-pthread", PROGRAMS / "host_unloader.c", "-o", unloader)
        run(unloader, self.plugin("Shared", LIB / "libtimeline.so", f"-Wl,-rpath,{LIB}"))
        run(unloader, self.plugin("Static", LIB / "libtimeline.a", "-ljansson", "-lz", "-lm"))

    def test_many_plugins_can_each_hold_the_library(self):
        first = self.plugin("Static", LIB / "libtimeline.a", "-ljansson", "-lz", "-lm")
        copies = [shutil.copy(first, self.directory / f"copy{number}.so") for number in range(12)]
        run(sys.executable, "-c", "import ctypes, sys\n"
            "for path in sys.argv[1:]: ctypes.CDLL(path).plugin_run(None)", *copies)

    def test_a_forked_child_writes_a_file_of_its_own(self):
        self.host("fork")
        sides = {events[-3]["args"]["child"]: [event["name"] for event in events]
                 for events in map(events_in, self.traces())}
        self.assertEqual(sides, {False: ["Constructor", "Side", "Fork", "At exit"],
                                 True: ["Side", "Fork", "At exit"]})

    def test_a_shutdown_under_busy_threads_writes_one_whole_file(self):
        self.host("shutdown")
        self.assertGreater(support.trace_health(*self.traces())["slices"], 1000)

    def test_memory_levels_off_as_threads_isolates_and_names_come_and_go(self):
        resident_kib = [int(line) for line in self.host("churn").split()]
        # The table of ids, 1 MiB in all, is still being touched for the first time.
        self.assertLess(resident_kib[-1] - resident_kib[0], 1024)

    def test_a_parked_thread_takes_no_more_than_the_limits_say(self):
        start, idle, recorded = (int(line) for line in self.host("park").split())
        self.assertLess((recorded - idle - (idle - start)) / 2000, 20)

    def test_an_idle_feed_takes_no_huge_page(self):
        before, after = (int(line) for line in self.host("feeds").split())
        self.assertLess((after - before) / 16, 1024)

    def test_running_out_of_memory_or_isolates_is_counted_or_refused(self):
        self.assertEqual(self.host("memory"), "99999 there are already 100000 isolates\n")
        [counts] = json.loads((self.directory / "large.trace.json").read_text())["metadata"]["isolates"]
        self.assertGreater(counts["overwritten"], 9000)
        self.assertEqual(counts["kept"] + counts["overwritten"], 10000)

    def test_cxx_scopes_end_when_an_exception_passes(self):
        run(support.compile_program("host.cpp"), cwd=self.directory)
        self.assertEqual(
            support.trace_sql(*self.traces(), "select name, depth from slice where dur >= 0 order by ts"),
            [{"name": "Compile", "depth": 0}, {"name": "Parse", "depth": 1}, {"name": "syntax", "depth": 0}])
        self.assertEqual(events_in(*self.traces())[0]["args"],
                         {"view": "abc", "temporary": "x" * 40 + "!", "flag": True, "space": 2})


class Misuse(support.TestCase):
    def compiles(self, compiler, body):
        source = ("#include <timeline.h>\nstruct Pair { int a, b; };\n"
                  "void f(TimelineStream *s, int n, int *p, struct Pair pair, const char *text) {"
                  f"{body}}}")
        return run(*compiler.split(), INCLUDE, "-w", "-fsyntax-only", "-", input=source,
                   status=None).returncode == 0

    def test_misuse_does_not_compile(self):
        wrong = ['if (n) goto inside; { TIMELINE_SCOPE(s, "A"); inside:; }',
                 'switch (n) { case 0:; TIMELINE_SCOPE(s, "A"); case 1:; }',
                 'TIMELINE_INSTANT(s, "A", "key", p);',
                 'TIMELINE_INSTANT(s, "A", "key", pair);',
                 'TIMELINE_INSTANT(s, "A", "key");',
                 'TIMELINE_INSTANT(s, "A", text, 1);',
                 'TIMELINE_INSTANT(s, text);',
                 'TIMELINE_COUNTER(s, "A", text);']
        for compiler in ("gcc -xc -std=c11", "clang -xc -std=c11", "g++ -xc++ -std=c++17"):
            self.assertTrue(self.compiles(compiler, 'TIMELINE_SCOPE(s, "A", "key", text);'))
            for body in wrong:
                with self.subTest(compiler, body=body):
                    self.assertFalse(self.compiles(compiler, body))


if __name__ == "__main__":
    unittest.main()
