"""Metrics: what counting adds to an event, and what the agent takes for 1,000 processes."""

import contextlib
import functools
import pathlib
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator

from harness import Bench, Row, at_most, support
from service import cpu_nanoseconds, served, start

PROCESSES = 1000
IDLE_SECONDS = 4
CASES = {"span": "a span", "spans_of_many_names": "spans of 16 names",
         "span_with_arguments": "a span with two arguments",
         "span_with_copied_name": "a span with a copied name",
         "spans_of_shuffled_copied_names": "spans of 16 copied names, in random order",
         "async": "an async begin and end", "counter": "a counter"}


def event_rows(bench: Bench, program: pathlib.Path, folder: pathlib.Path) -> Iterator[Row]:
    plain = bench.worker(program)
    counted = bench.worker(program, env={"TIMELINE_METRICS": folder / "events"})
    for case, name in CASES.items():
        times = bench.interleave(rounds=101, plain=functools.partial(plain.batch, case, 50_000),
                                 counted=functools.partial(counted.batch, case, 50_000))
        times = times.field("thread")
        yield Row(f"Metrics on: {name}", times.median("counted"), "ns",
                  times.ratio("counted", "plain"), "metrics off",
                  at_most(1.10) if "span" in case else None)


@contextlib.contextmanager
def fleet(program: pathlib.Path, folder: pathlib.Path) -> Iterator[None]:
    """Its processes share their pipes, and end when their input does."""
    script = f'exec 3<&0; for i in $(seq {PROCESSES}); do "$0" idle <&3 & done; wait'
    with subprocess.Popen(["sh", "-c", script, program], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE,
                          env=support.environment(TIMELINE_METRICS=folder)) as shell:
        assert shell.stdout
        for _ in range(PROCESSES):
            assert shell.stdout.readline()
        yield


def agent_rows(bench: Bench, program: pathlib.Path, folder: pathlib.Path) -> Iterator[Row]:
    agent = start(bench, bench.timeline, "agent", "--port=0", f"--metrics={folder}")

    def scrape() -> float:
        before = cpu_nanoseconds(agent)
        text = served.get(agent.uri).body.decode()
        time.sleep(0.02)  # the kernel counts a thread's latest CPU time when it sleeps
        counts = re.findall(r"^timeline_operation_seconds_count.* (\d+)$", text, re.MULTILINE)
        assert sum(map(int, counts)) == 1000 * PROCESSES, "the counts are wrong"
        return (cpu_nanoseconds(agent) - before) / 1e6

    name = f"Agent, {PROCESSES:,} processes"
    with fleet(program, folder):
        yield Row(f"{name}: CPU for a scrape", statistics.median(scrape() for _ in range(7)), "ms")
        before = cpu_nanoseconds(agent)
        time.sleep(IDLE_SECONDS)
        yield Row(f"{name}: CPU between scrapes",
                  (cpu_nanoseconds(agent) - before) / 1e6 / IDLE_SECONDS, "ms/s")
        status = pathlib.Path(f"/proc/{agent.pid}/status").read_text()
        yield Row(f"{name}: its peak memory", int(status.split("VmHWM:")[1].split()[0]) / 1024, "MiB")
        yield Row(f"{name}: the file of each",
                  sum(path.stat().st_blocks for path in folder.glob("*.metrics")) / 2 / PROCESSES, "KiB")
    scrape()


def rows(bench: Bench) -> Iterator[Row]:
    program = bench.compile("metrics.c")
    folder = pathlib.Path(bench.enter_context(tempfile.TemporaryDirectory(dir="/dev/shm")))
    yield from event_rows(bench, program, folder)
    yield from agent_rows(bench, program, folder / "fleet")
