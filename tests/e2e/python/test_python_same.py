"""A program's output and exit status are those that plain `python` gives."""

import json
import re
import signal
import unittest
import zipfile

import python_support
import support
from python_support import on

EVERYTHING = ("--streams", "all,Threads,Calls,Samples,HeapSamples", "--out", "run.timeline")

SURROUNDINGS = """
import sys, traceback
print(sys.argv, sys.orig_argv, sys.path, sys.excepthook is sys.__excepthook__, sys.exc_info())
print([name for name in vars(sys) if name.startswith("last_")], "timeline" in sys.modules)
print({name: repr(value).split(" at ")[0].split("loader=")[0] for name, value in globals().items()})
print(compile, exec.__doc__, eval.__module__, sys.stdin.read())
traceback.print_stack()
def deeper(): deeper()
try:
    deeper()
except RecursionError as error:
    print(len(traceback.extract_tb(error.__traceback__)))
raise ValueError("the end")
"""


class Same(python_support.TestCase):
    def assert_same(self, *words, flags=(), status=None, **options):
        def outcome(*launcher):
            result = self.python(*flags, *launcher, *words, status=status, **{"input": "", **options})
            return result.returncode, result.stdout, result.stderr

        self.maxDiff = None
        self.assertEqual(outcome("-m", "timeline", *EVERYTHING), outcome())

    @on()
    def test_each_way_to_name_a_program(self):
        self.script(SURROUNDINGS, "folder/__main__.py")
        (self.directory / "link.py").symlink_to("folder/__main__.py")
        with zipfile.ZipFile(self.directory / "app.zip", "w") as archive:
            archive.writestr("__main__.py", SURROUNDINGS)
        for words in (["link.py", "--dir", "-m", "\udcff"], ["folder"], ["app.zip"],
                      ["-mfolder", "-c"], ["-c", SURROUNDINGS, "a"], ["--", "link.py"]):
            with self.subTest(words[0]):
                self.assert_same(*words, status=1, input="typed")
        self.assert_same("-", "a", status=1, input=SURROUNDINGS)
        self.assert_same("link.py", flags=["-P", "-S"], status=1)
        self.assert_same("link.py", flags=["-i"], status=0)

    @on()
    def test_each_way_to_end(self):
        for text, status in (("import sys; sys.exit(7)", 7), ("raise SystemExit('why')", 1),
                             ("def broken(:", 1), ("import os; print(1, flush=True); os._exit(9)", 9),
                             ("import atexit; atexit.register(print, 1)\nimport missing", 1),
                             ("import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
                              "signal.raise_signal(signal.SIGINT)", -signal.SIGINT)):
            for words in ([self.script(text)], ["-m", "script"], ["-c", text]):
                with self.subTest(text, way=words[0]):
                    self.assert_same(*words, flags=["-B"], status=status)
                    self.assertFalse(self.ask("report")["losses"]["cut"])
        self.assert_same("missing.py", status=2)
        self.assert_same("-m", "missing", status=1)

    @on()
    def test_built_in_functions_stay_the_objects_that_they_were(self):
        self.assertEqual(self.python(self.script("""
            from __future__ import annotations
            import inspect, os, pickle, sys
            def now(): return [compile, exec, eval, os.fork, os.forkpty, os._exit]
            def describe(functions):
                return [(each, hash(each), each.__self__, each.__doc__, each.__text_signature__,
                         pickle.loads(pickle.dumps(each))) for each in functions]
            early = now()
            before, forbidden = describe(early), set(early)
            import timeline
            assert describe(early) == describe(now()) == before and forbidden == set(now())
            def run(local, exec=early[1]):
                for _ in range(100):  # Python specializes the call on the way
                    exec("x: inherited_flags = local")
            audited = []
            sys.addaudithook(lambda event, _: event in ("compile", "exec") and audited.append(event))
            timeline.set_streams("Compiler"), run(1), timeline.write("run.timeline")
            assert audited == ["compile", "exec"] * 100
            try: eval("(")
            except SyntaxError as error: print(error.__traceback__.tb_next)""")).stdout, "None\n")
        self.assertEqual(self.counts(), {"Compile": 100})

    @on()
    def test_a_function_that_cannot_be_stood_in_for_is_left_alone_and_noted(self):
        script = self.script("""
            import builtins, functools, multiprocessing.spawn, os, posix, sys, threading
            importer, Thread = sys.modules["_frozen_importlib"], threading.Thread
            places = [(builtins, "compile"), (builtins, "exec"), (builtins, "eval"), (posix, "fork"),
                      (posix, "_exit"), (importer, "_find_and_load"),
                      (multiprocessing.spawn, "get_preparation_data")] * len(sys.argv[1:])
            for owner, name in places: setattr(owner, name, functools.partial(getattr(owner, name)))
            if places:
                Thread._bootstrap, Thread._bootstrap_inner = Thread._bootstrap_inner, None
                del posix.forkpty
            before = [getattr(*place) for place in places]
            import timeline, colorsys
            assert before == [getattr(*place) for place in places]
            def work():
                with timeline.span("work"): print(eval("6 * 7"))
            Thread(target=work).start()""")
        for words, missing in (([], 0), (["hide them"], 9)):
            result = self.python(script, *words, env={"TIMELINE_STREAMS": "all", "TIMELINE_OUT": "run.json"})
            self.assertEqual((result.stdout, result.stderr), ("42\n", ""))
            names = [event["name"] for event in json.loads((self.directory / "run.json").read_text())["traceEvents"]]
            self.assertEqual([names.count(name) for name in ("Missing hook", "work", "import colorsys")],
                             [missing, 1, not missing])

    @on("3.13")
    def test_a_command_runs_without_linecaches_private_function(self):
        self.script("import linecache\ndel linecache._register_code", "site/sitecustomize.py")
        result = self.traced("--streams", "none", "-c", "print(42)",
                             env={"PYTHONPATH": f"{python_support.PACKAGE}:site"})
        self.assertEqual(result.stdout, "42\n")

    @on("3.12")
    def test_a_program_may_have_its_own_module_of_that_name(self):
        self.script("print('mine')", "app/timeline.py")
        self.assert_same(self.script("import timeline", "app/main.py"), status=0)

    @on()
    def test_real_programs(self):
        library = self.python("-c", "import argparse; print(argparse.__file__)").stdout.strip()
        self.assert_same("-m", "pydoc", "shlex", status=0)
        self.assert_same("-m", "ast", library.replace("argparse", "shlex"), status=0)

    @on()
    def test_a_debugger(self):
        script = self.script("""
            import timeline
            @timeline.span
            def numbers():
                with timeline.span("inside"):
                    yield 1
                    yield 2
            print(sum(numbers()))""")
        commands = "break 6\ncontinue\nnext\nnext\nwhere\ncontinue\nquit\n"
        self.assert_same("-m", "pdb", script, input=commands, status=0)
        self.assertEqual(self.paths("--stream", "Script"), {"numbers": 1, "numbers/inside": 1})

    @on("3.12")
    def test_coverage_inside_and_outside(self):
        script = self.script("""
            import timeline
            @timeline.span
            def chosen(x):
                if x:
                    return 1
                return 2
            raise SystemExit(chosen(1))""")
        ours, theirs = ("-m", "timeline", *EVERYTHING), ("-m", "coverage", "run", "--include", script)
        for core in ("ctrace", "sysmon"):
            for words in ((*ours, *theirs), (*theirs, *ours)):
                self.python(*words, script, status=1, env={"COVERAGE_CORE": core})
                self.assertRegex(self.python("-m", "coverage", "report", "-m").stdout,
                                 r"script.py +7 +1 +86% +7\n")
                self.assertEqual(self.counts("--stream", "Script"), {"chosen": 1})
                (self.directory / ".coverage").unlink()

    @on("3.13")
    def test_part_of_cpythons_own_suite(self):
        tests = """generators coroutines exceptions raise with contextlib contextlib_async yield_from
                   scope frame finalization builtin sys_setprofile context""".split()

        def outcomes(*launcher):
            result = self.python(*launcher, "-m", "unittest", "-v", *(f"test.test_{name}" for name in tests),
                                 env={"PYTHONPATH": f"{python_support.PACKAGE}:{suite}"}, status=None,
                                 input="")
            return re.findall(r"^(?:FAIL|ERROR): .*|^Ran \d+|^OK.*|^FAILED.*", result.stderr, re.MULTILINE)

        suite = self.directory / "suite"
        suite.mkdir()
        (suite / "test").symlink_to(support.provided("python-tests") / "usr/lib/python3.13/test")
        plain = outcomes()
        self.assertGreater(int(plain[-2].split()[1]), 700, plain)
        self.assertEqual(outcomes("-m", "timeline", "--streams", "all,Threads,Calls"), plain)

    @on("3.12")
    def test_mistakes_stop_it_before_the_program_runs(self):
        for options, word in ((["--streams", "Cals"], "Cals"), (["--out", "script.py"], "--out"),
                              (["--nothing"], "--nothing"), (["--calls-threshold", "5"], "threshold")):
            result = self.traced(*options, "-c", "print('ran')", status=1)
            self.assertEqual(result.stdout, "")
            self.assertIn(word, result.stderr)
        self.assertIn("--calls-capacity", self.traced("--help").stdout)
        result = self.python("-c", "import timeline; print('ran')", env={"TIMELINE_STREAMS": "Cals"})
        self.assertEqual(result.stdout, "ran\n")
        self.assertIn("Cals", result.stderr)


if __name__ == "__main__":
    unittest.main()
