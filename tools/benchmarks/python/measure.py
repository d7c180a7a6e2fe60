"""Times cases in turn in one process, and prints the lower quartile of each in nanoseconds of CPU.

    measure.py calls PROGRAM    its calls; then a run untraced, under Calls, cProfile and viztracer
    measure.py spans            one use of each of SPANS
"""

import cProfile
import gc
import importlib
import statistics
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

from programs import PROGRAMS

timeline: Any = importlib.import_module("timeline")
USES = 50_000


def quartiles(rounds: int, *cases: Callable[[], int]) -> list[float]:
    return [statistics.quantiles(times)[0]
            for times in zip(*([case() for case in cases] for _ in range(rounds)))]


def timed(work: Callable[[], object], start: Callable[[], object] = int,
          stop: Callable[[], object] = int) -> Callable[[], int]:
    def case() -> int:
        gc.collect()
        start()
        work()  # Python instruments each function as it is first called
        began = time.thread_time_ns()
        work()
        taken = time.thread_time_ns() - began
        stop()
        return taken
    return case


def streams(names: str) -> Callable[[], object]:
    return lambda: timeline.set_streams(names)


def calls(work: Callable[[], object]) -> list[float]:
    """Calls leaves out C functions, so the others are told to as well, which makes them cheaper."""
    profile = cProfile.Profile(builtins=False)
    profile.runcall(work)
    count = sum(entry.callcount for entry in profile.getstats())  # type: ignore[attr-defined]
    viztracer = importlib.import_module("snaptrace").Tracer(1_000_000)
    viztracer.config(lib_file_path="/nowhere", max_stack_depth=-1, ignore_c_function=True)
    return [count, *quartiles(9, timed(work), timed(work, streams("Calls"), streams("none")),
                              timed(work, profile.enable, profile.disable),
                              timed(work, viztracer.start, lambda: viztracer.stop(None)))]


def with_lock(lock: threading.Lock = threading.Lock()) -> None:
    for _ in range(USES):
        with lock:
            pass


def with_span() -> None:
    for _ in range(USES):
        with timeline.span("span"):
            pass


def with_arguments() -> None:
    for number in range(USES):
        with timeline.span("span", number=number, path="/a/path/of/twenty-eight/bytes"):
            pass


def nothing() -> None:
    pass


def call(function: Callable[[], object]) -> Callable[[], None]:
    def loop() -> None:
        for _ in range(USES):
            function()
    return loop


def yields() -> None:
    def numbers() -> Iterator[int]:
        with timeline.span("span"):
            for number in range(USES):
                yield number
    sum(numbers())


def spans() -> list[float]:
    works: list[Callable[[], object]] = [with_lock, with_span, with_arguments, call(nothing),
                                         call(timeline.span(nothing)), yields]
    return [each / USES for each in quartiles(
        15, *(timed(work, streams(names)) for work in works for names in ("none", "Script")))]


print(*calls(PROGRAMS[sys.argv[2]]) if sys.argv[1] == "calls" else spans())
