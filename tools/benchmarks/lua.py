"""What tracing costs real Lua programs."""

from harness import HERE, Row, at_least, at_most

SCRIPTS = HERE / "lua"
# Rounds that make each program run for about a tenth of a second.
PROGRAMS = {"luacheck": 2, "penlight": 4, "dkjson": 4}


def build_empty_module(bench):
    flags = bench.run("pkg-config", "--cflags", "lua5.4").stdout.split()
    bench.run("cc", "-O2", "-shared", "-fPIC", *flags, HERE / "lua_empty.c", "-o",
              bench.directory / "empty.so")


def five_streams(bench, name, program):
    traced = bench.instructions(bench.timeline_lua, *program)
    plain = bench.instructions("lua5.4", *program)
    yield Row(f"Lua, {name}: five streams", traced / 1e6, "M instructions", traced / plain,
              "lua5.4", at_most(1.01))


def calls(bench, name, program):
    def milliseconds(streams, *options):
        return lambda: 1000 * bench.cost(bench.timeline_lua, "--streams", streams, *options,
                                         *program).cpu_seconds

    times = bench.interleave(plain=milliseconds("none"), calls=milliseconds("Calls"),
                             empty=milliseconds("none", "-e", "require('empty').hook()"), rounds=7)
    yield Row(f"Lua, {name}: Calls", times.median("calls"), "ms", times.ratio("calls", "empty"),
              "empty C hook", at_most(1.5))
    in_lua = milliseconds("none", "-e", f"dofile([[{SCRIPTS / 'tracer.lua'}]])")()
    plain = times.median("plain")
    yield Row(f"Lua, {name}: overhead of a tracer in Lua", in_lua - plain, "ms",
              (in_lua - plain) / (times.median("calls") - plain), "overhead of Calls", at_least(5))


def span_off(bench):
    def loop(*case):
        return lambda: bench.number(bench.timeline_lua, SCRIPTS / "span_off.lua", *case)

    times = bench.interleave(span=loop("span", "local"), empty=loop("empty", "local"),
                             closed=loop("span", "close"), rounds=7)
    yield Row("Lua: span on a stream that is off", times.median("span"), "ns",
              times.ratio("span", "empty"), "empty C call", at_most(1.5))
    # Lua itself takes some time over a variable that is to be closed, even if it holds nil.
    yield Row("Lua: span on a stream that is off, with <close>", times.median("closed"), "ns",
              times.ratio("closed", "empty"), "empty C call")


def rows(bench):
    build_empty_module(bench)
    for name, rounds in PROGRAMS.items():
        program = (SCRIPTS / "programs.lua", name, rounds)
        if bench.wants(f"Lua, {name}: five streams"):
            yield from five_streams(bench, name, program)
        if bench.wants(f"Lua, {name}: Calls, overhead of a tracer in Lua"):
            yield from calls(bench, name, program)
    if bench.wants("Lua: span on a stream that is off"):
        yield from span_off(bench)
