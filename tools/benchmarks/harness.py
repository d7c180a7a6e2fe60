"""What a benchmark module uses. tools/bench runs each NAME.py here that defines `rows`:

    from harness import Row, at_most

    def rows(bench):
        program = bench.compile("dump.c")
        times = bench.interleave(json=lambda: bench.number(program, "json"), floor=bench.span_floor)
        yield Row("JSON dump, per event", times.median("json"), "ns",
                  times.ratio("json", "floor"), "span floor", at_most(5))

A module takes at most 30 seconds, and prints nothing.
"""

import contextlib
import dataclasses
import os
import pathlib
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Optional

HERE = pathlib.Path(__file__).resolve().parent
ROOT = HERE.parents[1]
sys.path.append(str(ROOT / "tests/e2e"))

import support  # noqa: E402


class Unavailable(Exception):
    """Raised for what cannot be measured on this machine; the table shows the reason."""


@dataclasses.dataclass(frozen=True)
class Target:
    bound: float
    is_upper: bool

    def is_met_by(self, figure):
        return figure <= self.bound if self.is_upper else figure >= self.bound


def at_most(bound):
    return Target(bound, True)


def at_least(bound):
    return Target(bound, False)


@dataclasses.dataclass(frozen=True)
class Row:
    """One line of the table. The target bounds the ratio, or the value if there is no ratio."""
    name: str
    value: float
    unit: str
    ratio: Optional[float] = None
    against: str = ""  # what the ratio is to, as in "1.10x span floor"
    target: Optional[Target] = None
    worst: Optional[float] = None  # the worst ratio of any one process
    instructions: Optional[float] = None  # for each operation


class Samples(dict):
    """Each case's figures, one for each round."""

    def field(self, name):
        """For cases that return a Batch or a Cost: the samples of one of its fields."""
        return Samples({case: [getattr(each, name) for each in self[case]] for case in self})

    def median(self, case):
        return statistics.median(self[case])

    def ratio(self, case, other):
        """The median of each round's own ratio, which cancels the machine's drift."""
        return statistics.median(a / b for a, b in zip(self[case], self[other]))


class Processes(list[Samples]):
    """The same cases' samples, from each of several fresh processes."""

    def field(self, name: str) -> "Processes":
        return Processes(samples.field(name) for samples in self)

    def ratios(self, case: str, other: str) -> list[float]:
        return [samples.ratio(case, other) for samples in self]

    def row(self, name: str, case: str, other: str, against: str, target: Optional[Target],
            worst: Callable[[list[float]], float] = max) -> Row:
        """The median of the processes' times and ratios, and the worst ratio."""
        ratios = self.ratios(case, other)
        return Row(name, statistics.median(samples.median(case) for samples in self), "ns",
                   statistics.median(ratios), against, target, worst(ratios))


@dataclasses.dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    peak_bytes: int


@dataclasses.dataclass(frozen=True)
class Batch:
    """Nanoseconds per operation by three clocks, and the case's own figures."""
    wall: float
    thread: float
    process: float
    figures: list


class Worker:
    """A running program that is built on worker.h."""

    def __init__(self, command, directory, env):
        self.command = list(map(str, command))
        self.process = subprocess.Popen(self.command, cwd=directory, text=True,
                                        stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                        env=support.environment(**env))

    def batch(self, case, count):
        print(case, count, file=self.process.stdin, flush=True)
        answer = self.process.stdout.readline()
        if not answer:
            raise AssertionError(f"{self.command} ended during {case}")
        wall, thread, process, *figures = map(float, answer.split())
        return Batch(wall, thread, process, figures)

    def close(self):
        self.process.communicate(timeout=support.TIMEOUT_SECONDS)
        if self.process.returncode != 0:
            raise AssertionError(f"{self.command} exited with {self.process.returncode}")


class Bench(contextlib.ExitStack):
    root, build = ROOT, support.BUILD
    timeline, timeline_lua = support.TIMELINE, support.TIMELINE_LUA
    run, code_bytes = staticmethod(support.run), staticmethod(support.code_bytes)

    def __init__(self, pattern=""):
        super().__init__()
        self.pattern = re.compile(pattern, re.IGNORECASE)
        # Scratch space, removed after the module.
        self.directory = pathlib.Path(self.enter_context(tempfile.TemporaryDirectory()))

    def in_fresh_processes(self, count: int, measure: Callable[[int], Samples]) -> Processes:
        """Calls `measure` with each number up to `count`, and closes the workers that it starts."""
        results = Processes()
        for number in range(count):
            earlier = self.pop_all()
            try:
                with self:
                    results.append(measure(number))
            finally:
                self.enter_context(earlier)
        return results

    def wants(self, name):
        """Whether the user asked for this row. A module may use it to save time."""
        return bool(self.pattern.search(name))

    def worker(self, *command, env=None):
        """Starts a Worker, which is closed after the module."""
        return self.enter_context(contextlib.closing(Worker(command, self.directory, env or {})))

    def compile(self, source, *flags, **libraries):
        """Builds a file of this folder at -O2. Takes service=, lua= and shared=True."""
        return support.compile_program(HERE / source, "-O2", *flags, **libraries)

    def numbers(self, *command, **options):
        """The numbers that a command prints. It runs in the scratch folder."""
        output = self.run(*map(str, command), cwd=self.directory, **options).stdout
        return [float(word) for word in output.split()]

    def number(self, *command, **options):
        (only,) = self.numbers(*command, **options)
        return only

    def cost(self, *command, status=0, env=None):
        """What a whole command takes. Its output is thrown away."""
        started = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), cwd=self.directory,
                                   stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
                                   env=support.environment(**(env or {})))
        _, raw_status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(raw_status)
        if process.returncode != status:
            raise AssertionError(f"{command} exited with {process.returncode}")
        return Cost(time.perf_counter() - started, usage.ru_utime + usage.ru_stime,
                    usage.ru_maxrss * 1024)

    def instructions(self, *command, **options):
        """The instructions that a whole command runs, counted by Valgrind."""
        counts = self.directory / "instructions"
        self.run("valgrind", "--tool=cachegrind", "--cache-sim=no",
                 f"--cachegrind-out-file={counts}", *map(str, command), cwd=self.directory,
                 **options)
        return int(counts.read_text(errors="replace").rsplit("summary:", 1)[1])

    def case_instructions(self, program: pathlib.Path, counts: dict[str, int]) -> dict[str, float]:
        """For a Worker's program: each case's instructions per operation, with those of its loop."""
        dumps = self.directory / "case-instructions"
        self.run("valgrind", "--tool=callgrind", f"--callgrind-out-file={dumps}",
                 "--zero-before=stopwatch_start*", "--dump-before=stopwatch_stop*", program,
                 input="".join(f"{case} {count}\n" * 2 for case, count in counts.items()),
                 cwd=self.directory)
        # Each case runs twice, and the first time warms it up.
        texts = (dumps.with_suffix(f".{2 * index + 2}").read_text(errors="replace")
                 for index in range(len(counts)))
        return {case: int(text.rsplit("totals:", 1)[1]) / count
                for (case, count), text in zip(counts.items(), texts)}

    def provided(self, name):
        """The prefix of what tools/provide has by this name."""
        result = self.run(ROOT / "tools/provide", name, status=None, timeout=None)
        if result.returncode != 0:
            raise Unavailable(result.stderr.strip())
        return pathlib.Path(result.stdout.strip())

    def span_floor(self):
        """Nanoseconds for the two bare clock reads that a span needs, measured now."""
        return self.number(self.compile("floor.c"))

    def interleave(self, rounds=5, **cases):
        """Calls each case in turn, round after round. Each returns one figure."""
        samples = Samples({name: [] for name in cases})
        for _ in range(rounds):
            for name, case in cases.items():
                samples[name].append(case())
        return samples

    def more_cpu(self, on, off, rounds):
        """In percent, for a cost that is partly the kernel's, where instructions are not counted.

        It is far smaller than what other work on the machine adds to some runs. So each side takes
        each place in turn, and their lower quartiles are compared."""
        times = self.interleave(rounds // 2, on=on, off=off, off_again=off, on_again=on)
        on_time, off_time = (statistics.quantiles(times[side] + times[f"{side}_again"])[0]
                             for side in ("on", "off"))
        return 100 * (on_time / off_time - 1)
