"""The stream Calls."""

import collections
import json
import unittest

import python_support
import support
from python_support import on


class Calls(python_support.TestCase):
    def own_paths(self):
        return self.paths("--stream", "Calls", "--name", "main")

    @on()
    def test_counts_equal_those_of_cprofile_beside_it(self):
        theirs = json.loads(self.record("""
            import ast, cProfile, difflib, inspect, json, shlex, timeline
            source = inspect.getsource(shlex)
            profile = cProfile.Profile(builtins=False)
            timeline.set_streams("Calls"), profile.enable()
            again = ast.unparse(ast.parse(source))
            list(difflib.unified_diff(source.splitlines(), again.splitlines()))
            try: shlex.split("'unclosed")
            except ValueError: pass
            profile.disable(), timeline.set_streams("none")
            print(json.dumps([(each.code.co_qualname, each.code.co_filename, each.code.co_firstlineno,
                               each.callcount, each.code.co_flags & inspect.CO_GENERATOR)
                              for each in profile.getstats() if inspect.iscode(each.code)]))""", "none"))
        expected, generators = collections.Counter(), set()
        for name, file, line, count, is_generator in theirs:
            expected[name, file, line] += count
            generators |= {(name, file, line)} if is_generator else set()
        ours = {(row["name"], row["file"], row["line"]): row["count"]
                for row in self.ask("report")["spans"] if not row["name"].startswith("Profile.")}
        self.assertGreater(sum(ours.values()), 5000)
        self.assertEqual(ours.keys(), expected.keys())
        for function, count in expected.items():  # cProfile counts each resume too
            (self.assertLessEqual if function in generators else self.assertEqual)(ours[function], count)

    @on()
    def test_generators_and_exceptions(self):
        self.record("""
            def leaf(): pass
            def inner():
                try:
                    for _ in range(3): yield leaf()
                except KeyError: yield leaf()
            def outer(): yield from inner()
            def fail(depth): fail(depth - 1) if depth else 1 / 0
            def main():
                for _ in outer(): leaf()
                thrown = inner()
                next(thrown), thrown.throw(KeyError), list(thrown)
                any(True for _ in range(9))
                try: fail(2)
                except ZeroDivisionError: leaf()
            main()""", "Calls")
        self.assertEqual(self.own_paths(), {
            "main": 1, "main/leaf": 4, "main/outer": 1, "main/outer/inner": 1, "main/outer/inner/leaf": 3,
            "main/inner": 1, "main/inner/leaf": 2, "main/main.<locals>.<genexpr>": 1,
            "main/fail": 1, "main/fail/fail": 1, "main/fail/fail/fail": 1})
        rows = self.rows()
        self.assertEqual((rows["fail"]["unwound"], rows["main"]["unwound"]), (3, 0))

    @on()
    def test_functions_that_reuse_an_address_keep_their_names(self):
        self.record("for n in range(300): exec(f'def f{n}(): pass\\nf{n}()', {})", "Calls")
        self.assertEqual(self.counts("--name", "f*"), {f"f{n}": 1 for n in range(300)})

    @on()
    def test_threads(self):
        self.record("""
            import sys, threading
            sys.setswitchinterval(1e-5)
            def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)
            def numbers(): yield from map(fib, range(15))
            threads = [threading.Thread(target=sum, args=[numbers()], name=f"t{n}") for n in range(4)]
            for thread in threads: thread.start()
            for thread in threads: thread.join()""", "Calls")
        for thread in range(4):
            self.assertEqual(self.counts("--thread", f"t{thread}", "--name", "fib"), {"fib": 3177})

    @on("3.12-gevent")
    def test_each_greenlet_has_its_own_calls_and_spans(self):
        self.assertEqual(self.record("""
            import gevent, greenlet, timeline
            switches = []
            greenlet.settrace(lambda *_: switches.append(1))
            timeline.set_streams("Script,Calls")
            def rows():
                with timeline.span("rows"):
                    for _ in range(2): yield gevent.sleep(0)
            @timeline.span("request")
            def serve(seconds):
                with timeline.span("query"):
                    list(rows()), gevent.sleep(seconds)
            killed = gevent.spawn(serve, 1000)
            gevent.joinall([gevent.spawn(serve, 0.001) for _ in range(20)])
            killed.kill()
            def left(): greenlet.getcurrent().parent.switch()
            for _ in range(5): greenlet.greenlet(left).switch()
            cut = greenlet.greenlet(lambda: left())
            cut.switch(), timeline.set_streams("Script"), cut.switch()
            gevent.get_hub().destroy()
            print(len(switches) > 80)""", "none"), "True\n")
        self.assertEqual(self.paths("--stream", "Script"),
                         {"request": 21, "request/query": 21, "request/query/rows": 21})
        calls = self.paths("--stream", "Calls", "--name", "serve")
        self.assertEqual({path: count for path, count in calls.items() if "sleep/" not in path}, {
            "serve": 21, "serve/sleep": 21, "serve/rows": 21, "serve/rows/sleep": 42})
        self.assertEqual([each["args"] for each in self.operations("left")],
                         [{}] * 5 + [{"cut": "Calls was switched off"}])

    @on("3.12-gevent")
    def test_the_first_greenlet_with_a_span_does_not_take_the_threads_own(self):
        self.record("""
            import gevent, timeline
            def serve():
                with timeline.span("request"): gevent.sleep(0)
            gevent.joinall([gevent.spawn(serve) for _ in range(3)])""")
        self.assertEqual(self.paths("--stream", "Embedder,Script"),
                         {"Run script": 1, "Run script/request": 3})
        self.assertEqual(self.rows()["Run script"]["unwound"], 0)

    @on()
    def test_switching_while_threads_run_and_sleep(self):
        self.record("""
            import gc, threading, timeline
            def numbers():
                with timeline.span("span"):
                    yield from (n for n in range(5))
            def busy():
                while not done.is_set(): sum(numbers()), gc.collect(0)
            def asleep(): inside.set(), done.wait()
            done, inside = threading.Event(), threading.Event()
            threads = [threading.Thread(target=each) for each in (asleep, busy, busy)]
            for thread in threads: thread.start()
            inside.wait()
            for streams in ["Script", "Script,Calls,GC"] * 20 + ["Script"]:
                timeline.set_streams(streams)
            done.set()
            for thread in threads: thread.join()""", "Script,Calls")
        self.assertEqual(self.ask("report")["open"], [])
        self.assertEqual(self.operations("asleep")[0]["args"], {"cut": "Calls was switched off"})

    @on()
    def test_a_switch_leaves_open_no_call_that_was_beginning_or_yielding(self):
        # The trace is written while the threads and their generators still live.
        self.traced("--streams", "none", self.script("""
            import threading, timeline
            def busy():
                kept = []
                while not done.is_set():
                    kept.append({})
                    exec("def f(): pass\\ndef g(): yield\\nf(); h = g(); next(h)", kept[-1])
                    del kept[:-1000]
                meeting.wait(), meeting.wait()
            done, meeting = threading.Event(), threading.Barrier(4)
            for _ in range(3): threading.Thread(target=busy).start()
            for streams in ["Calls", "none"] * 20:
                timeline.set_streams(streams), sum(range(10000))
            done.set(), meeting.wait(), timeline.write("run.timeline"), meeting.wait()"""))
        self.assertEqual(self.ask("report")["open"], [])

    @on()
    def test_the_service_switches_it_on_while_the_main_thread_waits(self):
        process = self.start("--serve", "--streams", "none", self.script("""
            import sys, threading
            def spin():
                for _ in range(10000): pass
            def work():
                while not done: spin()
            done = False
            threading.Thread(target=work).start()
            done = [sys.stdin.read()]"""))
        uri = process.stderr.readline().split()[-1]
        support.run(support.require("node"), support.PROGRAMS / "lua_client.js", uri, "Calls", "spin")
        self.assertEqual(process.communicate(timeout=support.TIMEOUT_SECONDS), ("", ""))
        self.assertEqual(process.returncode, 0)

    @on("3.12")
    def test_the_profile_counts_past_the_ring(self):
        result = self.traced("--profile", "--calls-capacity", "1000", "-c",
                             "def leaf(): pass\nfor _ in range(50000): leaf()")
        self.assertRegex(result.stderr, r"\n +50000 .* leaf  \[Calls\]  <string>:1\n")

    @on("3.12")
    def test_it_says_so_when_no_tool_id_is_free(self):
        result = self.traced(self.script("""
            import sys, timeline
            sys.monitoring.use_tool_id(3, "a"), sys.monitoring.use_tool_id(4, "b")
            timeline.set_streams("Calls")
            print(timeline.span(lambda: 5)())"""))
        self.assertEqual(result.stdout, "5\n")
        self.assertIn("other tools have the ids", result.stderr)


if __name__ == "__main__":
    unittest.main()
