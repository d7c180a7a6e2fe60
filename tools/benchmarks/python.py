"""What tracing costs Python programs. The interpreter is conda-forge's CPython 3.12."""

import pathlib
from collections.abc import Iterator

from harness import HERE, Bench, Row, at_most

SCRIPTS = HERE / "python"
ROUNDS = {"unparse": 4, "echo": 4}  # for about a fifth of a second


class Python:
    def __init__(self, bench: Bench) -> None:
        self.bench = bench
        self.prefix: pathlib.Path = bench.provided("python3.12")
        self.program = self.prefix / "bin/python"
        self.env = {"PYTHONPATH": f"{bench.build}/python:{bench.directory}", "PYTHONHASHSEED": "1",
                    "PYTHONDONTWRITEBYTECODE": ""}
        bench.run("scons", "-sQ", f"BUILD={bench.build}", f"PYTHONS={self.program}", "python",
                  cwd=bench.root)

    def measure(self, *arguments: str) -> list[float]:
        return self.bench.numbers(self.program, SCRIPTS / "measure.py", *arguments, env=self.env)

    def instructions(self, *arguments: object) -> int:
        return self.bench.instructions(self.program, *arguments, env=self.env)

    def build_viztracer(self) -> None:
        """Its package is built for 3.11, but holds the sources of its tracer."""
        sources = self.bench.provided("perfetto").glob("lib/*/site-packages/viztracer/modules/*.c")
        self.bench.run("cc", "-O3", "-DNDEBUG", "-shared", "-fPIC", f"-I{self.prefix}/include/python3.12",
                       *sources, "-o", self.bench.directory / "snaptrace.so")


def calls(python: Python, name: str) -> Iterator[Row]:
    count, untraced, ours, *peers = python.measure("calls", name)
    yield Row(f"Python, {name}: Calls", ours / 1e6, "ms", ours / untraced, "untraced")
    for peer, theirs in zip(("cProfile", "viztracer"), peers):
        yield Row(f"Python, {name}: Calls, added per call, against {peer}", (ours - untraced) / count,
                  "ns", (ours - untraced) / (theirs - untraced), peer, at_most(0.5))


def default_streams(python: Python, name: str) -> Iterator[Row]:
    """Start-up has a row of its own, so each side's is taken off."""
    def work(*launcher: str) -> int:
        return (python.instructions(*launcher, SCRIPTS / "programs.py", name, ROUNDS[name] + 1)
                - python.instructions(*launcher, SCRIPTS / "programs.py", name, 1))

    yield Row(f"Python, {name}: default streams", 100 * (work("-m", "timeline") / work() - 1),
              "% more instructions", target=at_most(1))


def start_up(python: Python) -> Iterator[Row]:
    plain = python.instructions("-c", "")
    for title, command in (("python -m timeline", ("-m", "timeline", "/dev/null")),
                           ("import timeline", ("-c", "import timeline"))):
        count = python.instructions(*command)
        yield Row(f"Python: start-up of {title}", count / 1e6, "M instructions", count / plain, "python")


def samples(python: Python) -> Iterator[Row]:
    def seconds(streams: str) -> float:
        return python.bench.cost(python.program, "-m", "timeline", "--streams", streams,
                                 SCRIPTS / "programs.py", "unparse", 10, env=python.env).cpu_seconds

    more = python.bench.more_cpu(lambda: seconds("all,Samples"), lambda: seconds("all"), 48)
    yield Row("Python, unparse: Samples", more, "% more CPU", target=at_most(1))


def spans(python: Python) -> Iterator[Row]:
    lock, _, off, on, arguments_off, arguments_on, call, _, *rest = python.measure("spans")
    decorated_off, decorated_on, yield_off, yield_on = rest
    for title, time, floor, against in (
            ("with span, off", off, lock, "with a lock"), ("with span, on", on, lock, "with a lock"),
            ("with span and two arguments, off", arguments_off, lock, "with a lock"),
            ("with span and two arguments, on", arguments_on, lock, "with a lock"),
            ("decorated call, off", decorated_off, call, "plain call"),
            ("decorated call, on", decorated_on, call, "plain call"),
            ("yield inside a span, on", yield_on, yield_off, "off")):
        yield Row(f"Python: {title}", time, "ns", time / floor, against)


def rows(bench: Bench) -> Iterator[Row]:
    python = Python(bench)
    python.build_viztracer()
    for name in ("fib", *ROUNDS):
        if bench.wants(f"Python, {name}: Calls, added per call, against cProfile, viztracer"):
            yield from calls(python, name)
    for name in ROUNDS:
        if bench.wants(f"Python, {name}: default streams"):
            yield from default_streams(python, name)
    for title, measure in (("Python, unparse: Samples", samples), ("Python: start-up of", start_up),
                           ("Python: with span, decorated call, yield inside a span", spans)):
        if bench.wants(title):
            yield from measure(python)
