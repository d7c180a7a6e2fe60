"""Recording: each feature and interface, against the clock floor or the plain span."""

import support
from harness import Row, at_most

ROUNDS = 21
BATCH = 50_000

SPAN_FLOOR = ("c", "floor_span", "span floor")
INSTANT_FLOOR = ("c", "floor_instant", "instant floor")
PLAIN_SPAN = ("c", "span", "plain span")
PLAIN_ARGS = ("c", "span_args", "plain case")
PLAIN_INSTANT = ("c", "instant", "plain case")

# name, worker, case, what it is compared with, the highest ratio allowed
CASES = [
    ("Span", "c", "span", SPAN_FLOOR, 1.15),
    ("Span, an integer and a 28-byte string", "c", "span_args", SPAN_FLOOR, 1.5),
    ("Instant", "c", "instant", INSTANT_FLOOR, 1.25),
    ("Counter", "c", "counter", INSTANT_FLOOR, 1.25),
    ("Counter, floating-point", "c", "real_counter", INSTANT_FLOOR, 1.25),
    ("Phase", "c", "phase", SPAN_FLOOR, 0.65),
    ("Plain functions: span", "c", "plain_span", SPAN_FLOOR, 1.15),
    ("Plain functions: span with arguments", "c", "plain_args", SPAN_FLOOR, 1.5),
    ("Plain functions: instant", "c", "plain_instant", INSTANT_FLOOR, 1.25),
    ("C++: span", "c++", "span", SPAN_FLOOR, 1.15),
    ("C++: span with arguments", "c++", "span_args", SPAN_FLOOR, 1.5),
    ("C++: instant", "c++", "instant", INSTANT_FLOOR, 1.25),
    ("Shared library: span", "shared", "span", PLAIN_SPAN, 1.15),
    ("Shared library: span with arguments", "shared", "span_args", PLAIN_ARGS, 1.15),
    ("Shared library: instant", "shared", "instant", PLAIN_INSTANT, 1.15),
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
    ("Log message", "c", "message", INSTANT_FLOOR, None),
    ("Allocation and its free", "c", "allocation", SPAN_FLOOR, None),
    ("Allocation and a free of unknown size", "c", "unsized_allocation", SPAN_FLOOR, None),
    ("Isolate created and released", "c", "isolate_life", PLAIN_SPAN, 200),
]

SPANS_PER_OPERATION = {"nested": 16, "many_sites": 512}
BATCHES = {"nested": BATCH // 16, "many_sites": BATCH // 512, "isolate_life": 1000,
           "two_threads": 10 * BATCH, "during_dump": 10 * BATCH}
# Waiting for another thread costs no CPU time, so these are timed on the wall.
CONCURRENT = ("two_threads", "during_dump")


def stream_off(bench, program):
    def instructions(case):
        more, fewer = (bench.instructions(program, input=f"{case} {count}\n")
                       for count in (1_100_000, 100_000))
        return (more - fewer) / 1_000_000

    # A load, its test and a branch.
    yield Row("Stream off", round(instructions("off") - instructions("empty_loop"), 1),
              "instructions", target=at_most(3))


def stalls(bench, worker):
    for name, case in (("clock alone", "floor_stalls"), ("span", "stalls"),
                       ("span during a dump", "stalls_during_dump")):
        if bench.wants(f"Stall: {name}"):
            batches = [worker.batch(case, 200_000).figures for _ in range(5)]
            rare, worst = zip(*batches)
            yield Row(f"Stall: {name}, 99.9th percentile", sorted(rare)[2], "ns")
            yield Row(f"Stall: {name}, worst of a million", max(worst), "ns")


def rows(bench):
    program = bench.compile("recording.c")
    starters = {
        "c": lambda: bench.worker(program),
        "crowd": lambda: bench.worker(program),
        "crash": lambda: bench.worker(program, "crash"),
        "shared": lambda: bench.worker(bench.compile("recording.c", shared=True)),
        "c++": lambda: bench.worker(bench.compile("recording.cpp")),
    }
    workers = {}

    def timer(worker, case, clock):
        if worker not in workers:
            workers[worker] = starters[worker]()

        def time():
            count = BATCHES.get(case, BATCH)
            workers[worker].batch(case, count // 5)  # warms up
            batch = workers[worker].batch(case, count)
            return getattr(batch, clock) / SPANS_PER_OPERATION.get(case, 1)
        return time

    if bench.wants("Stream off"):
        yield from stream_off(bench, program)
    # Each round takes in every row, so that a noisy second cannot spoil all the rounds of one.
    wanted, timers = [row for row in CASES if bench.wants(row[0])], {}
    for name, worker, case, (base_worker, base_case, _), _ in wanted:
        clock = "wall" if case in CONCURRENT else "thread"
        timers[name] = timer(worker, case, clock)
        timers[f"{name} base"] = timer(base_worker, base_case, clock)
    times = bench.interleave(ROUNDS, **timers)
    for name, _, _, (_, _, against), bound in wanted:
        yield Row(name, times.median(name), "ns", times.ratio(name, f"{name} base"), against,
                  bound and at_most(bound))
    yield from stalls(bench, bench.worker(program))
    idle = bench.worker(program).batch("idle_isolates", 5000)
    yield Row("Isolate that has recorded nothing", idle.figures[0], "bytes", target=at_most(2048))
    yield Row("Core library's code", support.code_bytes(support.LIB / "libtimeline.a") / 1024, "KiB")
    host = bench.compile(support.PROGRAMS / "every_macro.c", "-Wl,--gc-sections")
    yield Row("Core code that a program with every macro links",
              support.code_bytes(host) / 1024, "KiB")
