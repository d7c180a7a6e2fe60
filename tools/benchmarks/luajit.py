"""What tracing costs on LuaJIT."""

import re
import shutil
from typing import Callable, Iterator

from harness import HERE, Bench, Row, Unavailable, at_most
from luajit_support import MODULES, manuals_lines, running_nginx  # type: ignore[import]
from service import cpu_nanoseconds

SCRIPTS = HERE / "lua"
DEFAULT = "all,Threads"


def settings(bench: Bench, streams: str) -> dict[str, str]:
    return {"LUA_CPATH": f"{bench.build}/lib/lua/5.1/?.so;;", "TIMELINE_STREAMS": streams}


def spans(bench: Bench) -> Iterator[Row]:
    def loop(case: str, streams: str = "Script", *options: str) -> Callable[[], float]:
        return lambda: bench.number("luajit", *options, SCRIPTS / "compiled_span.lua", case,
                                    env=settings(bench, streams))

    times = bench.interleave(floor=bench.span_floor, untraced=loop("untraced"), off=loop("span", "none"),
                             span=loop("span"), call=loop("call"), arguments=loop("arguments"),
                             plain=loop("span", "Script", "-e", "package.preload.ffi = nil"))
    for case, name in (("span", "span"), ("call", "timeline.call"), ("arguments", "span with two arguments"),
                       ("plain", "span without the FFI")):
        yield Row(f"LuaJIT: compiled loop, {name}", times.median(case), "ns", times.ratio(case, "floor"),
                  "span floor")
    for case, name in (("span", "span, against none"), ("off", "span on a stream that is off")):
        yield Row(f"LuaJIT: compiled loop, {name}", times.median(case), "ns", times.ratio(case, "untraced"),
                  "untraced loop")


def real_program(bench: Bench, name: str, rounds: int) -> Iterator[Row]:
    def seconds(streams: str, *options: str) -> Callable[[], float]:
        return lambda: bench.cost("luajit", *options, SCRIPTS / "programs.lua", name, rounds,
                                  env=settings(bench, streams)).cpu_seconds

    default = seconds(DEFAULT, "-ltimeline")
    for title, on, off in (("default streams, against untraced", default, seconds("")),
                           ("Samples", seconds(f"{DEFAULT},Samples", "-ltimeline"), default)):
        if bench.wants(row := f"LuaJIT, {name}: {title}"):
            yield Row(row, bench.more_cpu(on, off, 48), "% more CPU", target=at_most(1))


def nginx(bench: Bench) -> Iterator[Row]:
    """CPU time for each request, which is what bounds a worker's throughput."""
    def server(name: str, set_up: str) -> Callable[[], float]:
        (directory := bench.directory / name).mkdir()
        process, port = bench.enter_context(
            running_nginx(bench.provided("nginx"), directory, SCRIPTS / "nginx.conf", set_up))

        def microseconds() -> float:
            before = cpu_nanoseconds(process)
            printed = bench.run("wrk", "-t1", "-c32", "-d1", f"http://127.0.0.1:{port}/").stdout
            (requests,) = re.findall(r"(\d+) requests in", printed)
            return (cpu_nanoseconds(process) - before) / int(requests) / 1000
        return microseconds

    if not shutil.which("wrk"):
        raise Unavailable("it needs wrk")
    times = bench.interleave(untraced=server("untraced", ""),
                             traced=server("traced", manuals_lines("nginx", MODULES, bench.directory)))
    yield Row("LuaJIT, nginx: an empty request, set up as the manual says", times.median("traced"), "us",
              times.ratio("traced", "untraced"), "untraced")


def rows(bench: Bench) -> Iterator[Row]:
    if not shutil.which("luajit") or not (bench.build / "lib/lua/5.1/timeline.so").exists():
        raise Unavailable("it needs luajit, and the module for Lua 5.1")
    if bench.wants("LuaJIT: compiled loop"):
        yield from spans(bench)
    # luacheck is a hard case: LuaJIT compiles or aborts some thousands of traces in each round.
    for name, rounds in (("dkjson", 40), ("luacheck", 3)):
        yield from real_program(bench, name, rounds)
    if bench.wants("LuaJIT, nginx: an empty request, set up as the manual says"):
        yield from nginx(bench)
