"""Forks, workers, sub-interpreters and hosts."""

import unittest

import python_support
import support
from python_support import on

WORKERS = """
import multiprocessing, os, sys
def task(number):
    import timeline
    with timeline.span("task"):
        return number
if __name__ == "__main__":
    os.chdir("/")
    context = multiprocessing.get_context(sys.argv[1])
    process = context.Process(target=task, args=[0])
    process.start(), process.join()
    with context.Pool(2) as pool:  # its end kills the workers
        print(process.exitcode, sum(pool.map(task, range(10), 1)))
"""

FORKS = """
import os, sys, threading, warnings
def fork(function):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        child = function()
    if child == 0:
        os._exit(5)
    print(os.waitpid(child, 0)[1] >> 8,
          [(str(each.message).replace(str(os.getpid()), ""), each.lineno) for each in caught])
for has_thread in (False, True):
    if has_thread:
        threading.Thread(target=threading.Event().wait, daemon=True).start()
    fork(lambda: os.fork())
    fork(lambda: os.forkpty()[0])
"""


class Processes(python_support.TestCase):
    @on()
    def test_a_fork_is_warned_of_only_for_the_programs_own_threads(self):
        plain = self.python(self.script(FORKS)).stdout
        self.assertEqual(plain.count("multi-threaded"), 2)
        result = self.traced("--out", "run.timeline", "--serve", "--trigger", "GC:1s", "--streams",
                             "all,Samples", "script.py")
        self.assertEqual(result.stdout, plain)
        self.assertEqual(len(result.stderr.splitlines()), 1, "only the service's URI")

    @on()
    def test_references_that_are_older_than_the_import(self):
        result = self.python("-W", "always", self.script("""
            from os import _exit, fork, wait
            import timeline
            if fork(): wait()
            with timeline.span("span"): pass
            _exit(0)"""), env={"TIMELINE_STREAMS": "Script,Samples", "TIMELINE_DIR": "traces"})
        self.assertEqual(result.stderr, "")
        self.assertEqual(self.counts("--stream", "Script", trace="traces"), {"span": 2})

    @on()
    def test_no_worker_loses_an_event(self):
        for method in ("fork", "spawn", "forkserver"):
            for option, path in (("--dir", f"{method}-dir"), ("--out", f"{method}-out/run.timeline")):
                with self.subTest(method, option=option):
                    folder = path.split("/")[0]
                    (self.directory / folder).mkdir()
                    result = self.python("-W", "error", "-m", "timeline", option, path,
                                         self.script(WORKERS), method)
                    self.assertEqual((result.stdout, result.stderr), ("0 45\n", ""))
                    self.assertEqual(self.counts("--stream", "Script", trace=folder), {"task": 11})

    @on("3.12", "3.13")
    def test_workers_follow_a_plain_import_too(self):
        script = self.script("import timeline\n" + WORKERS)
        for method in ("spawn", "forkserver"):
            for variable, name in (("TIMELINE_DIR", ""), ("TIMELINE_OUT", "run.timeline")):
                folder = self.directory / f"{method}{variable}"
                folder.mkdir()
                result = self.python(script, method, env={"TIMELINE_STREAMS": "Script", variable: folder / name})
                self.assertEqual(result.stderr, "")
                self.assertEqual(self.counts(trace=folder), {"task": 11})

    @on("3.12")
    def test_options_reach_the_workers_of_a_server_that_has_imported_it(self):
        self.traced("--capacity", "64k", "--dir", "traces", self.script("""
            import multiprocessing, timeline
            def task():
                for _ in range(20000):
                    with timeline.span("task"): pass
            if __name__ == "__main__":
                multiprocessing.set_forkserver_preload(["timeline"])
                multiprocessing.get_context("forkserver").Process(target=task).start()"""))
        self.assertEqual(self.paths("--stream", "Script", trace="traces"), {"task": 20000})
        self.assertEqual(len(list((self.directory / "traces").iterdir())), 2)

    @on("3.12")
    def test_a_sudden_exit_writes_the_trace(self):
        self.traced("--dir", "traces", "-c", "import os, timeline\nwith timeline.span('a'): pass\n"
                    "os._exit(3)", status=3)
        self.assertEqual(self.paths("--stream", "Script", trace="traces"), {"a": 1})

    @on()
    def test_each_interpreter_is_an_isolate(self):
        self.record("""
            import sys, threading
            interpreters = __import__("_interpreters" if sys.version_info >= (3, 13) else "_xxsubinterpreters")
            def run():
                id = interpreters.create()
                assert not interpreters.run_string(id, '''if True:
                    import timeline
                    @timeline.span
                    def work(): yield
                    for _ in range(1000): list(work())''')
                interpreters.destroy(id)
            threads = [threading.Thread(target=run) for _ in range(2)]
            for thread in threads: thread.start()
            for thread in threads: thread.join()
            assert "free-thr" not in sys.version or not sys._is_gil_enabled()""", "all,Calls")
        for isolate in ("interpreter 1", "interpreter 2"):
            self.assertEqual(self.paths("--isolate", isolate, "--name", "work"),
                             {"work": 1000, "work/work": 1000})

    @on("3.12", "3.14t")
    def test_a_host_that_embeds_it(self):
        prefix = python_support.interpreter(self.version).parents[1]
        host = support.compile_program(
            python_support.PROGRAMS / "host.c", f"-isystem{prefix}/include/python{self.version}",
            support.LIB / f"libtimeline-python{self.version}.a",
            f"{prefix}/lib/libpython{self.version}.so", f"-Wl,-rpath,{prefix}/lib",
            "-Wl,--allow-shlib-undefined", service=True, shared=True)
        self.assertEqual(support.run(host, cwd=self.directory, env={"PYTHONHOME": prefix}).stderr, "")
        self.assertEqual(len(list((self.directory / "traces").iterdir())), 4)
        self.assertEqual(self.paths("--stream", "Embedder,Script,Calls", trace="traces")[
            "host/<module>/work/span"], 4)


if __name__ == "__main__":
    unittest.main()
