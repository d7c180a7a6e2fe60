"""Recording: each feature and interface, against the clock floor or the plain span."""

import dataclasses
import functools
import pathlib
from collections.abc import Callable, Iterator
from typing import Optional

from harness import Bench, Row, Samples, Worker, at_most

PROCESSES = 5
ROUNDS = 5
PLACEMENTS = 32
BATCH = 50_000

Base = tuple[str, str, str]
SPAN_FLOOR = ("c", "floor_span", "span floor")
INSTANT_FLOOR = ("c", "floor_instant", "instant floor")
PLAIN_SPAN = ("c", "span", "plain span")
PLAIN_ARGS = ("c", "span_args", "plain case")
ONE_THREAD = ("c", "used_isolate_life", "with one")

# Each of these is held to one target through every interface.
KINDS = [("span", "span", "plain_span", SPAN_FLOOR, 1.1),
         ("span with arguments", "span_args", "plain_args", SPAN_FLOOR, 1.35),
         ("instant", "instant", "plain_instant", INSTANT_FLOOR, 1.1),
         ("counter", "counter", "plain_counter", INSTANT_FLOOR, 1.1),
         ("log message", "message", "plain_message", INSTANT_FLOOR, 1.3)]

# name, worker, case, what it is compared with, the highest ratio allowed
CASES: list[tuple[str, str, str, Base, Optional[float]]] = [
    *((kind.capitalize(), "c", case, base, bound) for kind, case, _, base, bound in KINDS),
    ("Counter, floating-point", "c", "real_counter", INSTANT_FLOOR, 1.1),
    ("Phase", "c", "phase", SPAN_FLOOR, 0.65),
    *((f"Plain functions: {kind}", "c", case, base, bound) for kind, _, case, base, bound in KINDS),
    *((f"{interface}: {kind}", worker, case, base, bound)
      for interface, worker in (("C++", "c++"), ("Shared library", "shared"))
      for kind, case, _, base, bound in KINDS),
    ("Two threads in one isolate", "c", "two_threads", PLAIN_SPAN, 1.15),
    ("While a dump runs", "c", "during_dump", PLAIN_SPAN, 1.15),
    ("Switching between 2 isolates", "c", "two_isolates", PLAIN_SPAN, 3),
    ("Switching among 5,000 isolates", "crowd", "many_isolates", PLAIN_SPAN, 3),
    ("Async begin and end, kept across a wrap", "c", "async", SPAN_FLOOR, 2),
    ("Async begin and end, 1,000 open", "c", "async_overlapping", SPAN_FLOOR, 2),
    ("Profile on: span", "c", "profiled", SPAN_FLOOR, 1.5),
    ("Crash file on: span", "crash", "span", PLAIN_SPAN, 1.1),
    ("Crash file on: span with arguments", "crash", "span_args", PLAIN_ARGS, 1.1),
    ("Span, nested 16 deep", "c", "nested", SPAN_FLOOR, None),
    ("Span, among 512 sites", "c", "many_sites", SPAN_FLOOR, None),
    ("Span, 1 GiB ring, first fill", "c", "huge_ring_filling", SPAN_FLOOR, None),
    ("Span, 1 GiB ring, wrapped", "c", "huge_ring_full", SPAN_FLOOR, None),
    ("Span, two integers", "c", "span_numbers", SPAN_FLOOR, None),
    ("Span, an integer and a string with its length", "c", "span_sized_args", SPAN_FLOOR, None),
    ("Span, two integers and two strings", "c", "span_four_args", SPAN_FLOOR, None),
    ("Span, non-ASCII string", "c", "span_non_ascii", SPAN_FLOOR, None),
    ("Span, 1 KiB string", "c", "span_long", SPAN_FLOOR, None),
    ("Span, 1 MiB string that is cut", "c", "span_cut", SPAN_FLOOR, None),
    ("Span, arguments added late", "c", "late_args", SPAN_FLOOR, None),
    ("Span, annotated without its event", "c", "annotate", SPAN_FLOOR, None),
    ("Span, printf argument", "c", "formatted", SPAN_FLOOR, None),
    ("Span, JSON argument", "c", "json", SPAN_FLOOR, None),
    ("Span, VM object argument", "c", "object", SPAN_FLOOR, None),
    ("Span, run-time name copied", "c", "named", SPAN_FLOOR, None),
    ("Span, run-time name interned each time", "c", "interned", SPAN_FLOOR, None),
    ("Span, with its CPU", "c", "cpu", SPAN_FLOOR, None),
    ("Span, under its threshold", "c", "threshold", SPAN_FLOOR, None),
    ("Span, given times on a named lane", "c", "timed", SPAN_FLOOR, None),
    ("Mark, begin and unwind", "c", "unwind", SPAN_FLOOR, None),
    ("Suspend, mark and resume", "c", "suspend", SPAN_FLOOR, None),
    ("Two spans joined by a flow", "c", "flow", SPAN_FLOOR, None),
    ("Context captured and entered", "c", "context", SPAN_FLOOR, None),
    ("Frame mark", "c", "frame", INSTANT_FLOOR, None),
    ("Allocation and its free", "c", "allocation", SPAN_FLOOR, None),
    ("Allocation and a free of unknown size", "c", "unsized_allocation", SPAN_FLOOR, None),
    ("Isolate created and released", "c", "isolate_life", PLAIN_SPAN, 200),
    ("Isolate used and released, with 2,000 threads alive", "threads", "used_isolate_life",
     ONE_THREAD, 3),
]

SPANS_PER_OPERATION = {"nested": 16, "many_sites": 512}
BATCHES = {"nested": BATCH // 16, "many_sites": BATCH // 512, "isolate_life": 1000,
           "used_isolate_life": 500, "two_threads": 10 * BATCH, "during_dump": 10 * BATCH}
# Waiting for another thread costs no CPU time, so these are timed on the wall.
CONCURRENT = ("two_threads", "during_dump")
# Valgrind would take minutes over these, or count another thread's instructions.
NOT_COUNTED = (*CONCURRENT, "huge_ring_filling", "huge_ring_full", "many_isolates")

# name, case, the case whose instructions are taken off, the calls in one operation, the most allowed
COUNTS = [
    ("Stream off", "off", "empty_loop", 1, 3),  # a load, its test and a branch
    ("Switching fibers that have no span open", "fibers", "empty_loop", 2, 15),
    ("An integer and a 28-byte string add to a span", "span_args", "span", 1, 99),
    ("The same with the string's length given add", "span_sized_args", "span", 1, 99),
    ("A 28-byte message adds to an instant", "message", "instant", 1, 99),
]


def program_of(bench: Bench, worker: str) -> pathlib.Path:
    source = "recording.cpp" if worker == "c++" else "recording.c"
    return bench.compile(source, shared=worker == "shared")


def timer(worker: Worker, case: str, clock: str = "thread") -> Callable[[], float]:
    def time() -> float:
        count = BATCHES.get(case, BATCH)
        worker.batch(case, count // 5)  # warms up
        return getattr(worker.batch(case, count), clock) / SPANS_PER_OPERATION.get(case, 1)
    return time


def count_instructions(bench: Bench, worker: str, cases: set[str]) -> dict[str, float]:
    counts = {case: BATCHES.get(case, BATCH) for case in sorted(cases) if case not in NOT_COUNTED}
    counted = bench.case_instructions(program_of(bench, worker), counts) if counts else {}
    return {case: each / SPANS_PER_OPERATION.get(case, 1) for case, each in counted.items()}


def counted_rows(bench: Bench) -> Iterator[Row]:
    wanted = [row for row in COUNTS if bench.wants(row[0])]
    counted = count_instructions(bench, "c", {case for row in wanted for case in row[1:3]})
    for name, case, base, calls, bound in wanted:
        yield Row(name, round((counted[case] - counted[base]) / calls), "instructions",
                  target=at_most(bound))


def timed_rows(bench: Bench) -> Iterator[Row]:
    wanted = [row for row in CASES if bench.wants(row[0])]

    # Each round takes in every row, so that a noisy second cannot spoil all the rounds of one.
    def measure(_: int) -> Samples:
        @functools.cache
        def started(worker: str) -> Worker:
            return bench.worker(program_of(bench, worker), worker)

        timers = {}
        for name, worker, case, (base_worker, base_case, _text), _bound in wanted:
            clock = "wall" if case in CONCURRENT else "thread"
            timers[name] = timer(started(worker), case, clock)
            timers[f"{name} base"] = timer(started(base_worker), base_case, clock)
        return bench.interleave(ROUNDS, **timers)

    times = bench.in_fresh_processes(PROCESSES, measure)
    counted = {worker: count_instructions(bench, worker, {row[2] for row in wanted if row[1] == worker})
               for worker in ("c", "c++", "shared")}
    for name, worker, case, (_, _, against), bound in wanted:
        row = times.row(name, name, f"{name} base", against, at_most(bound) if bound else None)
        yield dataclasses.replace(row, instructions=counted.get(worker, {}).get(case))


def placed_row(bench: Bench, name: str) -> Row:
    """Its target bounds the worst process, not the median."""
    def measure(placement: int) -> Samples:
        worker = bench.worker(program_of(bench, "c"), placement)
        return bench.interleave(2 * ROUNDS + 1, args=timer(worker, "placed_args"),
                                floor=timer(worker, "floor_span"))

    times = bench.in_fresh_processes(PLACEMENTS, measure)
    worst = max(times, key=lambda samples: samples.ratio("args", "floor"))
    return Row(name, worst.median("args"), "ns", worst.ratio("args", "floor"), "span floor",
               at_most(1.35))


def stalls(bench: Bench, worker: Worker) -> Iterator[Row]:
    for name, case in (("clock alone", "floor_stalls"), ("span", "stalls"),
                       ("span during a dump", "stalls_during_dump")):
        if bench.wants(f"Stall: {name}"):
            batches = [worker.batch(case, 200_000).figures for _ in range(5)]
            rare, worst = zip(*batches)
            yield Row(f"Stall: {name}, 99.9th percentile", sorted(rare)[2], "ns")
            yield Row(f"Stall: {name}, worst of a million", max(worst), "ns")


def minimal_code_bytes(bench: Bench) -> int:
    core = bench.directory / "minimal.o"
    bench.run("scons", "-sQ", "amalgamation", cwd=bench.root)
    bench.run("cc", "-Os", "-DTIMELINE_MINIMAL", "-c", bench.build / "amalgamation/timeline.c", "-o", core)
    return bench.code_bytes(core)


def rows(bench: Bench) -> Iterator[Row]:
    program = program_of(bench, "c")
    yield from counted_rows(bench)
    yield from timed_rows(bench)
    if bench.wants(name := f"Span with arguments, the worst of {PLACEMENTS} alignments"):
        yield placed_row(bench, name)
    yield from stalls(bench, bench.worker(program))
    idle = bench.worker(program).batch("idle_isolates", 5000)
    yield Row("Isolate that has recorded nothing", idle.figures[0], "bytes", target=at_most(2048))
    yield Row("Core library's code", bench.code_bytes(bench.build / "lib/libtimeline.a") / 1024, "KiB")
    host = bench.compile(bench.root / "tests/e2e/programs/every_macro.c", "-Wl,--gc-sections")
    yield Row("Core code that a program with every macro links",
              bench.code_bytes(host) / 1024, "KiB")
    if bench.wants(name := "Minimal build's code, at -Os"):
        yield Row(name, minimal_code_bytes(bench) / 1024, "KiB", target=at_most(64))
