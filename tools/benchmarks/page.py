"""The page: what a pan or a zoom costs `timeline view`, on a long trace against a short one, and
what the queries cost that must scan."""

import contextlib
import pathlib
import random
import re
import time
from collections.abc import Callable, Iterator

from harness import HERE, Bench, Row, at_most
from service import cpu_nanoseconds, served

MILLION = 1_000_000
PANS = 10

# For page_trace.c: millions of events, lanes, depth, names, and of each thousand events how many
# are async and how many are counter values.
SHAPES = {"a mixed trace": (100, 4, 16, 200, 2, 50)}
# These take a minute more, so they run only when a pattern of rows asks for them.
EXTREME_SHAPES = {
    "500 lanes": (10, 500, 16, 200, 0, 0),
    "stacks 1,000 deep": (10, 1, 2000, 200, 0, 0),
    "20,000 names": (10, 1, 16, 20_000, 0, 0),
    "async operations": (10, 1, 16, 200, 500, 0),
    "counter values": (10, 1, 16, 200, 0, 900),
}


class Viewer(served.Process):
    """`timeline view`, once it has opened its file."""

    def __init__(self, bench: Bench, path: pathlib.Path) -> None:
        super().__init__(bench.timeline, "view", path)
        self.watchdog.cancel()  # on a busy machine, the scans outlast the tests' patience
        self.uri = self.read_line()
        self.events = served.result(self.uri, "getTimelineStatus")["total"]["kept"]
        self.length_ns = served.result(self.uri, "getSpans", limit=1)["lastNanos"]
        self.opening_ns = cpu_nanoseconds(self)

    def heap_bytes(self) -> int:
        """What it holds beside the mapped file."""
        status = pathlib.Path(f"/proc/{self.pid}/status").read_text()
        return 1024 * int(re.findall(r"RssAnon:\s*(\d+)", status)[0])

    def pan_timer(self, events: int) -> Callable[[], float]:
        """A function that gives the milliseconds of CPU for a picture and a table of about so many
        events, or of two thirds of the trace if that is less."""
        width = int(self.length_ns * min(events / self.events, 2 / 3))
        places = random.Random(events)

        def measure() -> float:
            before = cpu_nanoseconds(self)
            for _ in range(PANS):
                start = places.randrange(self.length_ns - width)
                for method in ("getSpans", "getCostliestSpans"):
                    served.result(self.uri, method, fromNanos=start, toNanos=start + width)
            time.sleep(0.005)  # the kernel counts a thread's latest CPU time when it sleeps
            return (cpu_nanoseconds(self) - before) / PANS / MILLION

        return measure

    def search(self) -> None:
        start = 0
        while start is not None:
            start = served.result(self.uri, "findSpans", text="absent", fromNanos=start)["nextNanos"]

    def draw_flame_graph(self) -> None:
        served.result(self.uri, "getFlameGraph")

    def find_slowest(self) -> None:
        served.result(self.uri, "getSlowest")

    def explain_longest(self) -> None:
        picture = served.result(self.uri, "getSpans", limit=1)
        (span,) = picture["spans"]
        served.result(self.uri, "getSpanDetails", name=span["name"], track=picture["lanes"][span["lane"]]["track"],
                      fromNanos=span["start"], toNanos=span["start"] + span["duration"])

    def scans(self, title: str) -> Iterator[Row]:
        """Each is of the whole trace, in CPU time."""
        queries: dict[str, Callable[[], None]] = {
            "Search": self.search,
            "Flame graph of time": self.draw_flame_graph,
            "Slowest operations": self.find_slowest,
            "Details of the longest span": self.explain_longest}
        for name, query in queries.items():
            before = cpu_nanoseconds(self)
            query()
            yield Row(f"{name}, {title}", (cpu_nanoseconds(self) - before) / MILLION, "ms")


def compare(bench: Bench, title: str, paths: list[pathlib.Path]) -> Iterator[Row]:
    """The rows for the zoom level at which the long trace does worst."""
    with contextlib.closing(Viewer(bench, paths[0])) as short, \
            contextlib.closing(Viewer(bench, paths[1])) as long:
        levels = [bench.interleave(3, short=short.pan_timer(10**power), long=long.pan_timer(10**power))
                  for power in range(3, len(str(long.events)) + 1)]
        worst = max(levels, key=lambda times: times.ratio("long", "short"))
        title = f"{title}, {long.events / MILLION:.0f} million events"
        yield Row(f"Pan or zoom, {title}", worst.median("long"), "ms", worst.ratio("long", "short"),
                  f"{short.events / MILLION:.0f} million", at_most(2))
        yield Row(f"Opening, {title}", long.opening_ns / long.events, "ns an event")
        yield Row(f"Memory, {title}", long.heap_bytes() / long.events, "bytes an event")
        yield from long.scans(title)


def rows(bench: Bench) -> Iterator[Row]:
    paths = [bench.directory / f"{name}.timeline" for name in ("short", "long")]
    if bench.wants("Pan or zoom, luacheck's Calls"):
        for path, rounds in zip(paths, (1, 20)):
            bench.run(bench.timeline_lua, "--streams", "Calls", "--out", path,
                      HERE / "lua/programs.lua", "luacheck", str(rounds))
        yield from compare(bench, "luacheck's Calls", paths)
    for title, (millions, *shape) in (SHAPES | (EXTREME_SHAPES if bench.pattern.pattern else {})).items():
        if bench.wants(f"Pan or zoom, {title}"):
            for path, count in zip(paths, (1, millions)):
                bench.run(bench.compile("page_trace.c"), path, *map(str, (count * MILLION, *shape)))
            yield from compare(bench, title, paths)
