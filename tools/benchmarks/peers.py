"""Other tracers: Tracy, the Dart VM, LLVM and LTTng, each interleaved with the same case here.

A ratio is their time over libtimeline's.
"""

import pathlib
import statistics
from collections.abc import Callable, Iterator, Mapping
from typing import Optional

import presentation
from harness import HERE, Bench, Processes, Row, Samples, Target, Unavailable, Worker, at_least

PROCESSES = 3
ROUNDS = 3
# The kinds of event, of which the geometric mean is taken.
KINDS = {"span": "span", "span_args": "span with arguments", "instant": "instant",
         "counter": "counter", "message": "message", "allocation": "allocation and free"}
NAMES = {**KINDS, "named": "run-time name"}

LOSSLESS = "whole process, against lossless"
# what is compared: the clock, our worker, and the least ratio allowed
TRACY_MEASURES = {"calling thread": ("thread", "ring", 1 / 1.05),
                  "whole process, against ring": ("process", "ring", 2),
                  LOSSLESS: ("process", "lossless", 1.6)}
TRACY_MEAN = f"Tracy, {LOSSLESS}: geometric mean"
TRACY_PHASE = "Tracy, calling thread: span, against a phase"

START_LTTNG = """
    mount -t tmpfs none /run && mount -t tmpfs none /dev/shm &&
    lttng-sessiond --no-kernel --daemonize --group=root &&
    { lttng create --snapshot --output=. && lttng enable-event -u 'bench:*' && lttng start; } >/dev/null
"""


def isolated_worker(bench: Bench, *command: object, before: str = "true",
                    env: Optional[Mapping[str, object]] = None) -> Worker:
    """A worker with only loopback for a network, whose helpers end when it does."""
    unshare = ["unshare", "--map-root-user", "--net", "--mount", "--pid", "--fork", "--kill-child"]
    trial = bench.run(*unshare, "true", status=None)
    if trial.returncode != 0:
        raise Unavailable(f"the peers run only in namespaces of their own: {trial.stderr.strip()}")
    script = f'ip link set lo up && {before.strip()} && exec "$@"'
    return bench.worker(*unshare, "sh", "-c", script, "sh", *command,
                        env={"HOME": bench.directory, **(env or {})})


def build(bench: Bench, source: str, *flags: str) -> pathlib.Path:
    output = bench.directory / source.replace(".", "-")
    if not output.exists():
        bench.run("cc" if source.endswith(".c") else "c++", "-O2", "-pthread", f"-I{bench.root}",
                  HERE / source, "-o", output, *flags)
    return output


def start_tracy(bench: Bench) -> Worker:
    prefix = bench.provided("tracy")
    program = build(bench, "peer_tracy.cpp", "-DTRACY_ENABLE", f"-I{prefix}/include/tracy",
                    f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-lTracyClient")
    # Its sampling and its kernel tracing are extras that would count against it.
    return isolated_worker(bench, program, env={"TRACY_NO_SYS_TRACE": 1, "TRACY_NO_SAMPLING": 1})


def start_dart(bench: Bench) -> Worker:
    prefix = bench.provided("dart")
    library = build(bench, "peer_dart.c", "-shared", "-fPIC", f"-I{prefix}/include")
    return isolated_worker(bench, prefix / "bin/dartvm", "--timeline_streams=Embedder",
                           "--timeline_recorder=ring", HERE / "peer_dart.dart", library)


def start_llvm(bench: Bench) -> Worker:
    flags = bench.run("llvm-config-14", "--cxxflags", "--ldflags", "--link-static", "--libs",
                      "support", "--system-libs").stdout.split()
    return bench.worker(build(bench, "peer_llvm.cpp", *flags))


def start_lttng(bench: Bench) -> Worker:
    return isolated_worker(bench, build(bench, "peer_lttng.c", "-llttng-ust", "-ldl"),
                           before=START_LTTNG)


def interleave(bench: Bench, cases: list[str], count: int,
               workers: dict[str, Worker]) -> Samples:
    """The batches of "WORKER CASE" for each of both, after one to warm up."""
    samples = Samples()
    for case in cases:
        runs = {f"{name} {case}": lambda worker=worker: worker.batch(case, count)
                for name, worker in workers.items()}
        bench.interleave(1, **runs)
        samples.update(bench.interleave(ROUNDS, **runs))
    return samples


def row(name: str, times: Processes, case: str, ours: str, target: Optional[Target] = None) -> Row:
    return times.row(name, f"peer {case}", ours, "libtimeline", target, worst=min)


def mean_row(times: Processes) -> Row:
    def mean_of(figure: Callable[[Samples, str], float]) -> list[float]:
        return [statistics.geometric_mean(figure(samples, case) for case in KINDS)
                for samples in times]

    ratios = mean_of(lambda samples, case: samples.ratio(f"peer {case}", f"lossless {case}"))
    peer = mean_of(lambda samples, case: samples.median(f"peer {case}"))
    return Row(TRACY_MEAN, statistics.median(peer), "ns", statistics.median(ratios), "libtimeline",
               at_least(2), min(ratios))


def tracy_rows(bench: Bench) -> Iterator[Row]:
    cases = [case for case, name in NAMES.items()
             if any(bench.wants(f"Tracy, {what}: {name}") for what in TRACY_MEASURES)
             or (case in KINDS and bench.wants(TRACY_MEAN))
             or (case == "span" and bench.wants(TRACY_PHASE))]
    if not cases:
        return
    # No package has a static Tracy, or its source, so both are shared libraries here.
    program = bench.compile("recording.c", shared=True)

    def measure(_: int) -> Samples:
        ring = bench.worker(program)
        workers = {"peer": start_tracy(bench), "ring": ring,
                   "lossless": bench.worker(program, "lossless")}
        # Long batches, so that starting and stopping the file do not weigh on each event.
        return Samples({**interleave(bench, ["phase"], 2_000_000, {"ring": ring}),
                        **interleave(bench, cases, 2_000_000, workers)})

    batches = bench.in_fresh_processes(PROCESSES, measure)
    for what, (clock, ours, least) in TRACY_MEASURES.items():
        for case in cases:
            yield row(f"Tracy, {what}: {NAMES[case]}", batches.field(clock), case, f"{ours} {case}",
                      at_least(least))
    if bench.wants(TRACY_MEAN):
        yield mean_row(batches.field("process"))
    if bench.wants(TRACY_PHASE):
        yield row(TRACY_PHASE, batches.field("thread"), "span", "ring phase")


def rows(bench: Bench) -> Iterator[Row]:
    for peer, start, cases in (("LLVM TimeProfiler", start_llvm, ("span", "span_args")),
                               ("LTTng-UST", start_lttng, ("span", "span_args", "instant")),
                               ("Dart VM", start_dart, ("span", "span_args", "instant"))):
        wanted = {case: name for case in cases if bench.wants(name := f"{peer}: {NAMES[case]}")}
        batches = bench.in_fresh_processes(PROCESSES if wanted else 0, lambda _: interleave(
            bench, list(wanted), 100_000,
            {"peer": start(bench), "ours": bench.worker(bench.compile("recording.c"))}))
        for case, name in wanted.items():
            yield row(name, batches.field("thread"), case, f"ours {case}")
    yield from tracy_rows(bench)


def chart(measured: list[Row]) -> str:
    """Each bar comes from ratios of interleaved batches, since times drift from batch to batch."""
    ratios = {row.name: row.ratio for row in measured if row.ratio}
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
        (name, bars[name], name.startswith("libtimeline")) for name in sorted(bars, key=bars.__getitem__)])
