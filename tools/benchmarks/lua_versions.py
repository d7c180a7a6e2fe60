"""What the module costs in each Lua's own interpreter."""

from collections.abc import Callable, Iterator

from harness import HERE, Bench, Row

import lua_support  # type: ignore[import]  # the harness puts its folder on the path

SCRIPTS = HERE / "lua"
# dkjson is one file of plain Lua, so that every version can run Debian's copy for 5.4.
PROGRAM = (SCRIPTS / "programs.lua", "dkjson")
LIBRARIES = ";;/usr/share/lua/5.4/?.lua"


def version_rows(bench: Bench, version: str) -> Iterator[Row]:
    lua = lua_support.interpreter(version)
    name = version if version == "LuaJIT" else f"Lua {version}"
    bench.run("cc", "-O2", "-shared", "-fPIC", *lua.cflags, HERE / "lua_empty.c", "-o",
              bench.directory / "empty.so")

    def environment(streams: str) -> dict[str, str]:
        return {"LUA_CPATH": f"{lua.modules}/?.so;./?.so", "LUA_PATH": LIBRARIES,
                "TIMELINE_STREAMS": streams}

    def run(statement: str, streams: str = "none", rounds: int = 4) -> Callable[[], float]:
        return lambda: 1000 * bench.cost(lua.program, "-e", statement, *PROGRAM, rounds,
                                         env=environment(streams)).cpu_seconds

    def loop(streams: str) -> Callable[[], float]:
        return lambda: bench.number(lua.program, SCRIPTS / "wrapped.lua", env=environment(streams))

    module, nothing = "require 'timeline'", "local _"
    times = bench.interleave(on=run(module, "all", 8), untraced=run(nothing, rounds=8))
    yield Row(f"{name}, dkjson: the module with all", times.median("on"), "ms",
              times.ratio("on", "untraced"), "untraced")
    times = bench.interleave(3, on=loop("Script"), off=loop("none"))
    yield Row(f"{name}: a wrapped function, Script on", times.median("on"), "ns")
    yield Row(f"{name}: a wrapped function, Script off", times.median("off"), "ns")
    if version == "LuaJIT":
        return
    times = bench.interleave(calls=run(module, "Calls"), empty=run("require('empty').hook()"),
                             untraced=run(nothing))
    for other, words in (("untraced", "untraced"), ("empty", "empty C hook")):
        yield Row(f"{name}, dkjson: Calls, against {words}", times.median("calls"), "ms",
                  times.ratio("calls", other), words)
    times = bench.interleave(1, calls=run(module, "Calls", 1),
                             tracer=run(f"dofile([[{SCRIPTS}/tracer.lua]])", rounds=1))
    yield Row(f"{name}, dkjson: a tracer written in Lua", times.median("tracer"), "ms",
              times.ratio("tracer", "calls"), "Calls")


def rows(bench: Bench) -> Iterator[Row]:
    for version in lua_support.VERSIONS:
        yield from version_rows(bench, version)
