"""`timeline report` and `flame` on native files: their speed and memory, on real Lua calls and others.

With TIMELINE_BASELINE set to the prefix of an installed release 0.1.0, the speeds on the shorter
trace are also compared with that release's, on its own recording of the same program.
"""

import json
import os
import pathlib
from collections.abc import Iterator

from harness import HERE, Bench, Row, at_least, at_most, support

MILLION = 1_000_000
COMMANDS = ("report", "flame")


def record(bench: Bench, programs: pathlib.Path, name: str, rounds: int) -> tuple[pathlib.Path, int]:
    """A file of luacheck's calls, and the number of its events."""
    path = bench.directory / name
    bench.run(programs / "timeline-lua", "--streams", "Calls", "--out", path,
              HERE / "lua/programs.lua", "luacheck", str(rounds))
    report = bench.run(programs / "timeline", "report", path, "--json", "--to", "0").stdout
    return path, json.loads(report)["events"]


def speed_and_memory(bench: Bench, path: pathlib.Path, events: int, rounds: int) -> Iterator[Row]:
    for command in COMMANDS:
        costs = bench.interleave(rounds, ours=lambda: bench.cost(bench.timeline, command, path))
        title = f"{command.title()} on {events / MILLION:.0f} million Lua calls"
        yield Row(f"{title}, speed", events / MILLION / costs.field("cpu_seconds").median("ours"),
                  "M events/s", target=at_least(34))
        yield Row(f"{title}, memory", costs.field("peak_bytes").median("ours") / events,
                  "bytes an event", target=at_most(12))


def against_baseline(bench: Bench, programs: pathlib.Path, path: pathlib.Path, events: int,
                     rounds: int) -> Iterator[Row]:
    old_path, old_events = record(bench, programs, "baseline.timeline", rounds)
    for command in COMMANDS:
        rates = bench.interleave(
            ours=lambda: events / bench.cost(bench.timeline, command, path).cpu_seconds,
            old=lambda: old_events / bench.cost(programs / "timeline", command, old_path).cpu_seconds)
        yield Row(f"{command.title()} on Lua calls, against the release", rates.median("ours") / MILLION,
                  "M events/s", rates.ratio("ours", "old"), "0.1.0", at_least(2))


def on_async_events(bench: Bench) -> Iterator[Row]:
    """Four isolates take turns, and half of their events begin or end an async operation."""
    title, events = "Report on 2 million events, half of them async", 2 * MILLION
    if not bench.wants(f"{title}, speed, memory"):
        return
    path = bench.directory / "async.timeline"
    bench.run(bench.compile("page_trace.c"), path, *map(str, (events, 4, 8, 200, 500, 0)))
    costs = bench.interleave(5, ours=lambda: bench.cost(bench.timeline, "report", path))
    yield Row(f"{title}, speed", events / MILLION / costs.field("cpu_seconds").median("ours"),
              "M events/s", target=at_least(34))
    yield Row(f"{title}, memory", costs.field("peak_bytes").median("ours") / events,
              "bytes an event", target=at_most(12))


def on_many_files(bench: Bench) -> Iterator[Row]:
    """Each file is from a process of its own."""
    title = "Report on 2,000 processes' files"
    if not bench.wants(f"{title}, speed, cores, memory"):
        return
    folder = bench.directory / "fleet"
    folder.mkdir()
    member = support.compile_program("fleet_member.c")
    for number in range(2000):
        bench.run(member, str(number), "1000", folder / f"{number}.timeline")
    events = json.loads(bench.run(bench.timeline, "report", folder, "--json").stdout)["events"]
    costs = bench.interleave(3, all=lambda: bench.cost(bench.timeline, "report", folder))
    wall = costs.field("seconds").median("all")
    yield Row(f"{title}, speed", events / MILLION / wall, "M events/s")
    yield Row(f"{title}, cores", costs.field("cpu_seconds").median("all") / wall, "busy")
    # A child of this process would start with its peak, which is more than the report's.
    all_kib, some_kib = (int(bench.run("time", "-f", "%M", bench.timeline, "report", *files).stderr.split()[-1])
                         for files in ([folder], sorted(folder.iterdir())[:200]))
    yield Row(f"{title}, memory", (all_kib - some_kib) / 1800, "KiB for each further one")


def rows(bench: Bench) -> Iterator[Row]:
    rounds = 20
    path, events = record(bench, bench.timeline.parent, "short.timeline", rounds)
    yield from speed_and_memory(bench, path, events, rounds=5)
    if baseline := os.environ.get("TIMELINE_BASELINE"):
        yield from against_baseline(bench, pathlib.Path(baseline) / "bin", path, events, rounds)
    yield from on_async_events(bench)
    yield from on_many_files(bench)
    if any(bench.wants(f"{command} on 100 million Lua calls, speed, memory") for command in COMMANDS):
        long = record(bench, bench.timeline.parent, "long.timeline", round(rounds * 100 * MILLION / events))
        yield from speed_and_memory(bench, *long, rounds=1)
