"""Lossless recording at length: 100 million spans from four threads, read back and counted."""

import shutil

from harness import Row, Unavailable, at_most

EVENTS = 100_000_000
NAME = "Lossless, 100 million spans from 4 threads"


def rows(bench):
    if not bench.wants(NAME):
        return
    if shutil.disk_usage(bench.directory).free < 10 * EVENTS:
        raise Unavailable(f"it needs 1 GB free in {bench.directory}")
    program = bench.compile("keep.c")
    short_peak = bench.numbers(program, EVENTS // 20)[2]
    floor = bench.span_floor()
    seconds, cpu_seconds, peak, open_seconds, read_seconds, read_peak, missing = bench.numbers(
        program, EVENTS)
    cpu = cpu_seconds * 1e9 / EVENTS
    yield Row(f"{NAME}: missing", missing, "events", target=at_most(0))
    yield Row(f"{NAME}: peak memory", peak / 1024, "MiB", peak / short_peak, "that of 5 million",
              at_most(1.25))
    yield Row(f"{NAME}: whole-process CPU", cpu, "ns", cpu / floor, "span floor")
    yield Row(f"{NAME}: written", EVENTS / seconds / 1e6, "million/s")
    yield Row(f"{NAME}: opened", open_seconds * 1000, "ms")
    yield Row(f"{NAME}: read and decoded", EVENTS / read_seconds / 1e6, "million/s")
    yield Row(f"{NAME}: peak memory, read back", read_peak / 1024, "MiB", target=at_most(64))
