"""What tracing costs real Lua programs."""

from harness import HERE, Row, at_most

SCRIPTS = HERE / "lua"
FIVE = "API,Compiler,Embedder,GC,Isolate"
# Rounds that make each program run for about a tenth of a second. The slow rows take only one.
PROGRAMS = {"luacheck": 2, "penlight": 4, "dkjson": 4}


def build_empty_module(bench):
    flags = bench.run("pkg-config", "--cflags", "lua5.4").stdout.split()
    bench.run("cc", "-O2", "-shared", "-fPIC", *flags, HERE / "lua_empty.c", "-o",
              bench.directory / "empty.so")


def five_streams(bench, name, program):
    def instructions(*command):
        return bench.instructions(*command, *program, env={"LD_PRELOAD": bench.directory / "empty.so"})

    def traced(streams):
        # The seed also takes a stack address, so the two command lines have one length.
        return instructions(bench.timeline_lua, "--streams", streams.ljust(len(FIVE)))

    five = traced(FIVE)
    # lua5.4 is built apart from Lua's library and has another seed, so its row varies more.
    for floor, count in (("off", traced("none")), ("lua5.4", instructions("lua5.4"))):
        yield Row(f"Lua, {name}: five streams, against {floor}", 100 * (five / count - 1),
                  "% more instructions", target=at_most(1))


def milliseconds(bench, program, streams, statement=""):
    return lambda: 1000 * bench.cost(bench.timeline_lua, "--streams", streams, "-e", statement,
                                     *program).cpu_seconds


def untraced(bench, program):
    return lambda: 1000 * bench.cost("lua5.4", *program).cpu_seconds


def more_cpu(bench, program, stream, rounds):
    return bench.more_cpu(milliseconds(bench, program, f"{FIVE},{stream}"),
                          milliseconds(bench, program, FIVE), rounds)


def threads(bench, name, program):
    yield Row(f"Lua, {name}: Threads", more_cpu(bench, program, "Threads", 80), "% more CPU",
              target=at_most(0.5))


def calls(bench, name, program):
    times = bench.interleave(calls=milliseconds(bench, program, "Calls"),
                             empty=milliseconds(bench, program, "none", "require('empty').hook()"),
                             untraced=untraced(bench, program), rounds=7)
    yield Row(f"Lua, {name}: Calls", times.median("calls"), "ms", times.ratio("calls", "untraced"),
              "untraced")
    yield Row(f"Lua, {name}: Calls, against a hook", times.median("calls"), "ms",
              times.ratio("calls", "empty"), "empty C hook", at_most(1.3))


def samples(bench, name, program):
    # These run for about a second, so that loading the unwinder is not most of the cost.
    longer = (*program[:-1], 10 * program[-1])
    yield Row(f"Lua, {name}: Samples", more_cpu(bench, longer, "Samples", 24), "% more CPU",
              target=at_most(1))


def heap_samples(bench, name, rounds):
    def instructions(streams, rounds):
        return bench.instructions(bench.timeline_lua, "--streams", streams.ljust(len(FIVE)),
                                  SCRIPTS / "programs.lua", name, rounds,
                                  env={"LD_PRELOAD": bench.directory / "empty.so"})

    # A pool's first samples come closer together, which a run of a tenth of a second feels.
    for run, times, target in (("", 5, at_most(3)), (", a short run", 1, None)):
        ratio = instructions("HeapSamples", rounds * times) / instructions("none", rounds * times)
        yield Row(f"Lua, {name}: HeapSamples{run}", 100 * (ratio - 1), "% more instructions",
                  target=target)


def tracer_in_lua(bench, name, program):
    tracer = milliseconds(bench, program, "none", f"dofile([[{SCRIPTS}/tracer.lua]])")
    times = bench.interleave(tracer=tracer, untraced=untraced(bench, program), rounds=3)
    yield Row(f"Lua, {name}: a tracer written in Lua", times.median("tracer"), "ms",
              times.ratio("tracer", "untraced"), "untraced")


def start_up(bench):
    added = bench.instructions(bench.timeline_lua, "-v") - bench.instructions("lua5.4", "-v")
    yield Row("Lua: start-up, beyond lua5.4", added / 1e6, "M instructions")


def span_off(bench):
    def loop(*case):
        return lambda: bench.number(bench.timeline_lua, "--streams", FIVE, SCRIPTS / "span_off.lua", *case)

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
            yield from five_streams(bench, name, program[:-1])
        if bench.wants(f"Lua, {name}: Threads"):
            yield from threads(bench, name, program)
        if bench.wants(f"Lua, {name}: Calls"):
            yield from calls(bench, name, program)
        if bench.wants(f"Lua, {name}: Samples"):
            yield from samples(bench, name, program)
        if bench.wants(f"Lua, {name}: HeapSamples"):
            yield from heap_samples(bench, name, rounds)
        if bench.wants(f"Lua, {name}: a tracer written in Lua"):
            yield from tracer_in_lua(bench, name, program[:-1])
    if bench.wants("Lua: start-up"):
        yield from start_up(bench)
    if bench.wants("Lua: span on a stream that is off"):
        yield from span_off(bench)
