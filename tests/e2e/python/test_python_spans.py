"""`import timeline`, and the streams that need no marking up."""

import json
import unittest

import python_support
import support
from python_support import on


class Spans(python_support.TestCase):
    @on()
    def test_a_task_never_nests_the_work_of_another(self):
        for seed, (streams, *more) in enumerate((["Script"], ["Script,Calls"], ["Script", "flicker"])):
            begun = json.loads(self.traced("--streams", streams, "--out", "run.timeline",
                                           python_support.PROGRAMS / "random_tasks.py", str(seed),
                                           *more).stdout)
            self.assertGreater(sum(begun.values()), 200)
            self.assertEqual(self.counts("--stream", "Script"), begun)
            for path in self.paths("--stream", "Script"):
                names = path.split("/")
                # 3.12 hides who awaits an async generator while it is being cancelled.
                if self.version != "3.12" or not {"3", "6"} & set(names[0].split(".")):
                    self.assertNotIn(".", names[0], path)
                for outer, inner in zip(names, names[1:]):
                    self.assertEqual(inner.rpartition(".")[0], outer, path)

    @on()
    def test_a_span_is_one_operation_across_its_awaits(self):
        self.record("""
            import asyncio, time, timeline
            @timeline.span("request", route="/a")
            async def request():
                await asyncio.sleep(0.02)
                await asyncio.sleep(0.02)
            async def hog():
                with timeline.span("hog"):
                    time.sleep(0.05)
            async def main():
                await asyncio.gather(request(), hog())
            asyncio.run(main())""")
        self.assertEqual(self.paths("--stream", "Script"), {"request": 1, "hog": 1})
        (request,) = self.operations("request")
        self.assertEqual(request["args"], {"route": "/a"})
        self.assertGreater(request["suspended_ns"], 69e6)

    @on("3.12")
    def test_a_trigger_catches_the_slow_request_after_the_ring_has_wrapped(self):
        measured = self.traced("--trigger", "Script:200ms", "--dir", "traces", self.script("""
            import asyncio, time, timeline
            async def request(number):
                began = time.monotonic_ns()
                with timeline.span("request", number=number):
                    await asyncio.sleep(0)
                    while number == 0 and not others_done:
                        await asyncio.sleep(0.25)
                return time.monotonic_ns() - began
            async def main():
                global others_done
                others_done, slow = False, asyncio.create_task(request(0))
                for number in range(1, 10000): await request(number)
                others_done = True
                print(await slow)
            asyncio.run(main())""")).stdout
        self.assertGreater(self.ask("report", trace="traces")["losses"]["overwritten"], 0)
        self.assertTrue(self.ask("report", trace="traces")["causes"])
        slow = self.operations("request", trace="traces")[0]
        self.assertEqual(slow["args"], {"number": 0})
        self.assertTrue(250e6 < slow["suspended_ns"] < slow["elapsed_ns"] < int(measured), slow)

    @on()
    def test_a_generator_that_is_dropped_or_changes_threads(self):
        self.record("""
            import threading, timeline
            def with_block():
                with timeline.span("block"):
                    yield
                    yield
            @timeline.span
            def decorated():
                yield
                yield
            for generator in (with_block(), decorated()):
                next(generator)
                with timeline.span("between"):
                    thread = threading.Thread(target=next, args=[generator])
                    thread.start()
                    thread.join()
            del generator, thread
            timeline.write("early.timeline")""")
        self.assertEqual(self.paths("--stream", "Script", trace="early.timeline"),
                         {"block": 1, "decorated": 1, "between": 2})

    @on()
    def test_a_decorated_function_is_as_it_was(self):
        self.record("""
            import functools, inspect, pickle, timeline, traceback
            def plain(a, b=2, *, c=3):
                "Help."
                return traced(a - 1) if a else (b, c, len(traceback.extract_stack()))
            traced = timeline.span("traced")(plain)
            assert traced(1) == (2, 3, 3) and plain(0) == (2, 3, 2)
            assert inspect.signature(traced) == inspect.signature(plain) and traced.__doc__ == "Help."
            class Parent:
                def name(self): return "parent"
            class Child(Parent):
                @timeline.span
                def name(self): return super().name()
                @timeline.span("slow")
                async def slow(self): pass
            assert Child().name() == "parent" and inspect.iscoroutinefunction(Child.slow)
            assert pickle.loads(pickle.dumps(Child.name)) is Child.name
            @timeline.span("cached")
            @functools.cache
            def cached(): return 1 / 0
            try: cached()
            except ZeroDivisionError: pass""")
        self.assertEqual(self.paths("--stream", "Script"),
                         {"traced": 1, "traced/traced": 1, "Child.name": 1, "cached": 1})
        self.assertEqual(self.operations("cached")[0]["args"], {"error": "ZeroDivisionError"})

    @on()
    def test_every_kind_of_event_and_value(self):
        self.record("""
            import timeline
            class Hostile:
                def __repr__(self): raise SystemExit(3)
            with timeline.span("é\\udcff", name="x", no=None, yes=True, low=-5, high=2**64 - 1,
                               huge=10**30, real=0.5, other=Hostile(), text="\\udcff") as span:
                span.annotate(later=1)
            timeline.instant("instant", a=1)
            timeline.counter("counter", 2.5)
            timeline.frame(), timeline.frame()
            timeline.log("message", level="error")
            id = timeline.async_begin("async", a=1)
            timeline.async_instant(id, "step")
            timeline.async_end(id, b=2)
            timeline.write("run.json")""")
        self.assertEqual(self.operations("é*")[0]["args"], {
            "name": "x", "no": None, "yes": True, "low": -5, "high": str(2**64 - 1), "huge": 1e30,
            "real": 0.5, "other": "Hostile", "text": "\\udcff", "later": 1})
        self.assertEqual(self.counts("--stream", "Script"), {"é\\udcff": 1, "async": 1, "Frame": 1})
        events = json.loads((self.directory / "run.json").read_text())["traceEvents"]
        self.assertLessEqual({"instant", "counter", "message", "step"}, {each["name"] for each in events})

    @on("3.12")
    def test_misuse_raises_alike_with_the_stream_on_and_off(self):
        for streams in ("all", "none"):
            self.assertEqual(self.record("""
                import timeline as t
                span = t.span("a")
                for text in ('t.span(1)', 't.span("a", 1)', 'span(int)', 't.counter("a", "b")',
                             't.async_end(None)', 't.log("a", "loud")', 't.set_streams("Cals")',
                             't.enabled("Cals")', 't.set_threshold("GC", "1")', 't.serve(-1)',
                             'span(span(lambda: 0))', 't.write("missing/a.json")',
                             'with span, span: pass'):
                    try: exec(text)
                    except Exception as error: print(type(error).__name__[:-5], end=" ")""", streams),
                "Type " * 5 + "Value " * 6 + "OS Runtime ")

    @on()
    def test_collections_imports_and_compiles(self):
        self.script("import inner", "outer.py")
        self.script("", "inner.py")
        full, young = map(int, self.record("""
            import gc, importlib, outer, timeline
            importlib.import_module("outer")
            for failing in ("import missing", "1 +"):
                try: exec(failing)
                except (ImportError, SyntaxError): pass
            eval("__import__('time').sleep(0.05)")
            gc.disable(), gc.collect()
            cycle = []; cycle.append(cycle); del cycle
            timeline.write("early.timeline"), timeline.clear()
            print(gc.collect(), gc.collect(0))
            timeline.write("late.timeline")""").split())
        self.assertEqual([each["args"]["collected"] for name in ("Full*", "Young*")
                          for each in self.operations(name, trace="late.timeline")], [full, young])
        self.assertEqual(full, 1)
        paths = self.paths("--stream", "API,Compiler")
        self.assertEqual([paths["import outer"], paths["import outer/import inner/Compile"]], [1, 1])
        self.assertEqual(self.operations("import missing")[0]["args"], {"error": "ModuleNotFoundError"})
        compiles = self.operations("Compile")
        self.assertEqual(compiles[0]["args"], {"file": str(self.directory / "script.py")})
        self.assertEqual([each["args"] for each in compiles[-3:]],
                         [{"file": "<string>", "length": 14},
                          {"file": "<string>", "length": 3, "error": "SyntaxError"},
                          {"file": "<string>", "length": 30}])
        (script,) = self.operations("Run script")
        self.assertLess(compiles[-1]["start_ns"] + compiles[-1]["elapsed_ns"] + 50e6,
                        script["start_ns"] + script["elapsed_ns"], "it ends before its code runs")

    @on()
    def test_samples_have_the_main_threads_stack(self):
        self.record("""
            import threading, time
            def spin(seconds):
                end = time.thread_time() + seconds
                while time.thread_time() < end:
                    for _ in range(10000): pass
            def long(): spin(0.2)
            long()
            thread = threading.Thread(target=spin, args=[0.2], name="helper")
            thread.start(), thread.join()""", "Samples")
        self.assertGreater(self.rows("--of", "samples")["long"]["total_ns"], 100e6)
        helper = self.ask("report", "--of", "samples", "--thread", "helper")
        self.assertGreater(helper["samples"]["total_ns"], 100e6)

    @on()
    def test_heap_samples_and_allocations(self):
        script = """
            import tracemalloc
            def keep(count): return [bytes(1000) for _ in range(count)]
            kept = keep(20000)
            __import__("timeline").write("early.timeline")
            tracemalloc.start(), keep(10)
            __import__("timeline").set_streams("none")
            keep(10), tracemalloc.stop(), keep(10)"""
        self.record(script, "HeapSamples")
        self.assertAlmostEqual(self.rows("--of", "live", trace="early.timeline")["keep"]["total_bytes"],
                               20.8e6, delta=6e6)
        self.record(script, "Allocations")
        support.run(support.TIMELINE, "convert", "early.timeline", "-o", "run.json", cwd=self.directory)
        self.assertIn("Python heap", (self.directory / "run.json").read_text())

    @on("3.12")
    def test_the_environment_sets_up_a_plain_import(self):
        script = self.script("""
            import timeline
            print(timeline.streams(), timeline.enabled())
            with timeline.span("span"):
                raise KeyboardInterrupt""")
        self.assertEqual(self.python(script, status=-2).stdout, "none False\n")
        self.python(script, status=-2, env={"TIMELINE_STREAMS": "Script", "TIMELINE_DIR": "traces",
                                            "TIMELINE_OUT": "run.timeline"})
        for trace in ("traces", "run.timeline"):
            self.assertEqual(self.paths(trace=trace), {"span": 1})


if __name__ == "__main__":
    unittest.main()
