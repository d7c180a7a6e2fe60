"""The tasks and threads that a Python request starts are in its distributed trace."""

import pathlib
import re
import sys
import textwrap
import unittest

sys.path.append(str(pathlib.Path(__file__).resolve().parents[1] / "python"))

import python_support  # noqa: E402
import receiving  # noqa: E402
import support  # noqa: E402
from receiving import outline, traceparent  # noqa: E402

on_both = python_support.on("3.12", "3.14t")

START = f"""
import asyncio, contextvars, gc, sys, timeline
from timeline import span
gc.disable()
A, B = {traceparent(1)!r}, {traceparent(2)!r}
"""

# The barrier makes the two take turns.
INTERLEAVED = """
async def fetch(name, turn):
    with span(name):
        await turn.wait()
        with span(name + ".read"):
            await asyncio.create_task(decorated())

@span("decorated")
async def decorated():
    await asyncio.sleep(0)

def render(name):
    with span(name), span(name + ".fill"):
        pass

async def serve(name, turn, wait, early, late):
    with span(name, **early) as request:
        request.annotate(**late)
        await asyncio.gather(fetch(name + ".gather", turn))
        async with asyncio.TaskGroup() as group:
            group.create_task(fetch(name + ".group", turn))
        await asyncio.to_thread(render, name + ".thread")
        await asyncio.sleep(wait)

async def main():
    turn = asyncio.Barrier(2)
    await asyncio.gather(serve("a", turn, 0, {"traceparent": A}, {}),
                         serve("b", turn, float(sys.argv[1]), {}, {"traceparent": B}))

for _ in range(50000):
    timeline.instant("old")
asyncio.run(main())
"""


def whole(name):
    return ("X(X.gather(X.gather.read) decorated X.group(X.group.read) decorated "
            "X.thread(X.thread.fill))").replace("X", name)


def tree(spans, number):
    return outline([each for each in spans if each["trace"] == f"{number:032x}"])


class Tasks(receiving.TestCase):
    version = "3.12"

    def python(self, text, *options, arguments=(), streams="Script"):
        result = support.run(
            python_support.interpreter(self.version), "-m", "timeline", f"--streams={streams}", *options,
            self.script(START + textwrap.dedent(text), "script.py"), *arguments, cwd=self.directory,
            env={"PYTHONPATH": python_support.PACKAGE, "PYTHONMALLOC": "debug"})
        self.assertEqual(result.stderr, "")

    def spans(self, text, **options):
        self.python(text, "--out=run.timeline", **options)
        return self.convert("run.timeline")

    @on_both
    def test_interleaved_requests_each_get_their_own_tasks(self):
        for extension in "timeline", "json":
            self.python(INTERLEAVED + f"timeline.write('dump.{extension}')", arguments=["0"])
            spans = self.convert(f"dump.{extension}", "--only=traced")
            self.assertEqual([tree(spans, 1), tree(spans, 2)], [whole("a"), whole("b")])

    @on_both
    def test_the_agent_sends_the_tasks_of_the_slow_request(self):
        endpoint = self.endpoint()
        self.python(INTERLEAVED, "--trigger=Script:500ms", "--dir=slow", arguments=["0.6"])
        self.start(support.TIMELINE, "agent", "--port=0", "--watch=slow", "--spool=spool",
                   "--endpoint", endpoint.url, env={"TIMELINE_METRICS": "metrics"})
        self.wait_for(lambda: tree(endpoint.taken(), 2) == whole("b"))
        # On a busy machine, the other may have been slow too.
        triggered = self.convert(*self.directory.glob("slow/trigger-*"), "--only=slow")
        self.assertEqual(tree(triggered, 2), whole("b"))
        self.assertLessEqual({each["id"] for each in endpoint.taken()}, {each["id"] for each in triggered})

    @on_both
    def test_calls_stay_between_the_spans_of_a_task(self):
        spans = self.spans("""
            def helper():
                with span("inner"):
                    pass
            async def task():
                with span("outer"):
                    helper()
            async def main():
                with span("request", traceparent=A):
                    await asyncio.create_task(task())
            asyncio.run(main())
            """, streams="Script,Calls")
        self.assertIn("outer(helper(inner))", tree(spans, 1))

    @on_both
    def test_a_task_that_outlives_its_request_leaves_it(self):
        spans = self.spans("""
            async def work(jobs):
                while name := await jobs.get():
                    with span(name), span("step"):
                        jobs.task_done()
            async def main():
                queues = asyncio.Queue(), asyncio.Queue()
                async def give(name):
                    for jobs in queues:
                        jobs.put_nowait(name)
                        await jobs.join()
                with span("request", traceparent=A):
                    workers = asyncio.gather(work(queues[0]), span("worker")(work)(queues[1]))
                    await give("during")
                await give("after")
                for jobs in queues:
                    jobs.put_nowait(None)
                await workers
            asyncio.run(main())
            """)
        self.assertCountEqual(re.findall(r"worker\(during\(step\)\)|during\(step\)", tree(spans, 1)),
                              ["worker(during(step))", "during(step)"])
        self.assertNotIn("after", tree(spans, 1))
        self.assertEqual(outline(spans).count("after(step)"), 2)

    @on_both
    def test_tasks_join_their_requests_after_the_ring_has_lost_their_starts(self):
        self.python("""
            def dump(name):
                for extension in "timeline", "json", "pftrace":
                    timeline.write(f"{name}.{extension}")
            async def wait(name, *events):
                with span(name):
                    for event in events:
                        await event.wait()
                    with span(name + ".read"):
                        pass
            async def serve(name, header, go, finish):
                with span(name, traceparent=header):
                    tasks = asyncio.gather(wait(name + ".early", go), wait(name + ".late", go, finish))
                    if name == "a":  # it then runs between two pieces of its late task
                        await asyncio.sleep(0)
                        await go.wait()
                    await tasks
            async def settle():
                for _ in range(10):
                    await asyncio.sleep(0)
            async def main():
                go, finish = asyncio.Event(), asyncio.Event()
                requests = asyncio.gather(serve("a", A, go, finish), serve("b", B, go, finish))
                await settle()
                for _ in range(50000):
                    timeline.instant("noise")
                go.set()
                await settle()
                dump("open")
                finish.set()
                await requests
                dump("ended")
            asyncio.run(main())
            """)
        for name, late in ("open", "X.late"), ("ended", "X.late(X.late.read)"):
            expected = [f"X(X.early(X.early.read) {late})".replace("X", each) for each in "ab"]
            for extension in "timeline", "json", "pftrace":
                spans = self.convert(f"{name}.{extension}", "--only=traced")
                self.assertEqual([tree(spans, 1), tree(spans, 2)], expected, f"{name}.{extension}")

    @on_both
    def test_generators_and_other_contexts(self):
        spans = self.spans("""
            def mark(name):
                with span(name):
                    pass
            def serve(name, header):
                with span(name, traceparent=header):
                    yield
                    mark(name + ".own")
            a, b = serve("a", A), serve("b", B)
            next(a), next(b)
            mark("between")
            next(a, None)
            contextvars.Context().run(next, b, None)
            contextvars.copy_context().run(mark, "after")
            """)
        self.assertEqual([tree(spans, 1), tree(spans, 2)], ["a(a.own)", "b(b.own)"])

    @on_both
    def test_a_program_with_no_traceparent_sees_no_change(self):
        spans = self.spans("""
            async def task():
                with span("task"):
                    assert "timeline" not in [each.name for each in contextvars.copy_context()]
            async def main():
                with span("request", traceparent=None, path="/"):
                    await asyncio.create_task(task())
            asyncio.run(main())
            """)
        self.assertEqual(outline(spans), "request task")


if __name__ == "__main__":
    unittest.main()
