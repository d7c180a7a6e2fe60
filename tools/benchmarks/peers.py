"""Other tracers: Tracy, the Dart VM, LLVM and LTTng, each interleaved with the same case here.

A ratio is their time over libtimeline's.
"""

import presentation
from harness import HERE, Row, Unavailable, at_least

ROUNDS = 7
NAMES = {"span": "span", "span_args": "span with arguments", "instant": "instant",
         "counter": "counter", "message": "message", "named": "run-time name",
         "allocation": "allocation and free"}

TRACY_MEASURES = ("calling thread", "whole process, against ring", "whole process, against lossless")

START_LTTNG = """
    mount -t tmpfs none /run && mount -t tmpfs none /dev/shm &&
    lttng-sessiond --no-kernel --daemonize --group=root &&
    { lttng create --snapshot --output=. && lttng enable-event -u 'bench:*' && lttng start; } >/dev/null
"""


def isolated_worker(bench, *command, before="true", env=None):
    """A worker with only loopback for a network, whose helpers end when it does."""
    unshare = ["unshare", "--map-root-user", "--net", "--mount", "--pid", "--fork", "--kill-child"]
    trial = bench.run(*unshare, "true", status=None)
    if trial.returncode != 0:
        raise Unavailable(f"the peers run only in namespaces of their own: {trial.stderr.strip()}")
    script = f'ip link set lo up && {before.strip()} && exec "$@"'
    return bench.worker(*unshare, "sh", "-c", script, "sh", *command,
                        env={"HOME": bench.directory, **(env or {})})


def build(bench, source, *flags):
    output = bench.directory / source.replace(".", "-")
    bench.run("cc" if source.endswith(".c") else "c++", "-O2", "-pthread", f"-I{bench.root}",
              HERE / source, "-o", output, *flags)
    return output


def start_tracy(bench):
    prefix = bench.provided("tracy")
    program = build(bench, "peer_tracy.cpp", "-DTRACY_ENABLE", f"-I{prefix}/include/tracy",
                    f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-lTracyClient")
    # Its sampling and its kernel tracing are extras that would count against it.
    return isolated_worker(bench, program, env={"TRACY_NO_SYS_TRACE": 1, "TRACY_NO_SAMPLING": 1})


def start_dart(bench):
    prefix = bench.provided("dart")
    library = build(bench, "peer_dart.c", "-shared", "-fPIC", f"-I{prefix}/include")
    return isolated_worker(bench, prefix / "bin/dartvm", "--timeline_streams=Embedder",
                           "--timeline_recorder=ring", HERE / "peer_dart.dart", library)


def start_llvm(bench):
    flags = bench.run("llvm-config-14", "--cxxflags", "--ldflags", "--link-static", "--libs",
                      "support", "--system-libs").stdout.split()
    return bench.worker(build(bench, "peer_llvm.cpp", *flags))


def start_lttng(bench):
    return isolated_worker(bench, build(bench, "peer_lttng.c", "-llttng-ust", "-ldl"),
                           before=START_LTTNG)


def interleave(bench, count, **workers_and_cases):
    """Each (worker, case)'s batches, after one to warm up."""
    cases = {name: lambda worker=worker, case=case: worker.batch(case, count)
             for name, (worker, case) in workers_and_cases.items()}
    bench.interleave(1, **cases)
    return bench.interleave(ROUNDS, **cases)


def row(name, times, ours, target):
    return Row(name, times.median("peer"), "ns", times.ratio("peer", ours), "libtimeline", target)


def tracy_rows(bench):
    # That build of Tracy is a shared library, so it is compared with the shared library.
    tracy, program = start_tracy(bench), bench.compile("recording.c", shared=True)
    ring, lossless = bench.worker(program), bench.worker(program, "lossless")
    for case, name in NAMES.items():
        if not any(bench.wants(f"Tracy, {what}: {name}") for what in TRACY_MEASURES):
            continue
        # Long batches, so that starting and stopping the file do not weigh on each event.
        batches = interleave(bench, 2_000_000, peer=(tracy, case), ring=(ring, case),
                             lossless=(lossless, case))
        if case in ("span", "span_args", "instant"):
            yield row(f"Tracy, calling thread: {name}", batches.field("thread"), "ring", None)
        for ours in ("ring", "lossless"):
            yield row(f"Tracy, whole process, against {ours}: {name}", batches.field("process"),
                      ours, at_least(2))
    batches = interleave(bench, 500_000, peer=(tracy, "span"), ring=(ring, "phase"))
    yield row("Tracy, calling thread: span, against a phase", batches.field("thread"), "ring", None)


def rows(bench):
    ours = bench.worker(bench.compile("recording.c"))
    for peer, start, cases in (("LLVM TimeProfiler", start_llvm, ("span", "span_args")),
                               ("LTTng-UST", start_lttng, ("span", "span_args", "instant")),
                               ("Dart VM", start_dart, ("span", "span_args", "instant"))):
        wanted = {case: name for case in cases if bench.wants(name := f"{peer}: {NAMES[case]}")}
        worker = wanted and start(bench)
        for case, name in wanted.items():
            batches = interleave(bench, 100_000, peer=(worker, case), ours=(ours, case))
            yield row(name, batches.field("thread"), "ours", None)
    yield from tracy_rows(bench)


def chart(measured):
    """Each bar comes from ratios of interleaved batches, since times drift from batch to batch."""
    ratios = {row.name: row.ratio for row in measured}
    ours = ratios["Span"]
    tracy = ours * ratios["Tracy, whole process, against ring: span"]
    bars = {"Two bare clock reads": 1,
            "libtimeline, into its ring": ours,
            "libtimeline, lossless, whole process":
                tracy / ratios["Tracy, whole process, against lossless: span"],
            "Tracy, whole process": tracy,
            **{peer: ours * ratios[f"{peer}: span"]
               for peer in ("Tracy, calling thread", "LLVM TimeProfiler", "LTTng-UST", "Dart VM")}}
    return presentation.bar_chart("CPU time to record one span, against its two clock reads", [
        (name, bars[name], name.startswith("libtimeline")) for name in sorted(bars, key=bars.get)])
