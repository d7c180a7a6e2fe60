"""One question has one answer: every reader is asked the same about random programs, and must say
what simple_model.py says. $TIMELINE_SEEDS tries more programs than the usual few."""

import contextlib
import functools
import json
import os
import pathlib
import random
import statistics
import tempfile
import unittest

import support
from random_program import ISOLATES, SITES, Function, Program
from service.served import Process, get, result
from simple_model import Model, Node, Row, find_parents

SEEDS = range(int(os.environ.get("TIMELINE_SEEDS", 6)))
STEPS = 3000
SMALL_RING, LARGE_RING, PART_BYTES = 512, 65536, 8192
EXPORTS = ("timeline", "json", "json.gz", "pftrace")
FROM_THE_START = dict.fromkeys(ISOLATES, 0)


def timeline(*arguments):
    return support.run(support.TIMELINE, *map(str, arguments)).stdout


def function_of(item):
    return Function(*(item[key] for key in Function._fields))


def tree_of(nodes):
    """For nodes in depth-first order."""
    tree, path = {}, ()
    for node in nodes:
        path = (*path[:node["depth"]], function_of(node))
        assert path not in tree, path
        tree[path] = Node(*(node[key] for key in Node._fields))
    return tree


def table_of(report):
    return {function_of(row): Row(*(row[key] for key in Row._fields)) for row in report["spans"]}


def served_node(item):
    return Node(item["count"], item["totalNanos"], item["selfNanos"], item["maxNanos"])


def served_tree(uri, **params):
    paths, tree = [], {}
    for node in result(uri, "getProfile", limit=100_000, **params)["nodes"]:
        paths.append((*(paths[node["parent"]] if node["parent"] >= 0 else ()), function_of(node)))
        tree[paths[-1]] = served_node(node)
    return tree


def served_table(uri, **params):
    tables = result(uri, "getCostliestSpans", limit=1000, **params)
    return {function_of(row): served_node(row) for kind in ("spans", "async", "frames") for row in tables[kind]}


def without_percentiles(table):
    return {function: Node(*row[:3], row.max_ns) for function, row in table.items()}


def folded_name(function):
    return f"update ({function.file}:{function.line})" if function.name == "update" else function.name


class Source:
    """Files of one run, which were taken between two times. Readers count time from a trace's first
    event; the program's error log shows when that was."""

    def __init__(self, run, paths, taken_between, may_have_wrapped):
        self.run, self.paths, self.taken_between = run, paths, taken_between
        self.has_wrapped = may_have_wrapped and run.wraps
        self.whole = self.report()
        (error,) = self.whole["logs"]["errors"]
        self.zero = run.program.error_time - error["start_ns"]
        self.moment = self.zero + self.whole["duration_ns"]
        self.since = FROM_THE_START
        if self.has_wrapped:
            self.since = {each["isolate"]: self.zero + each["intervals"][0][0]
                          for each in self.whole["coverage"] if each["stream"] == "API"}
        self.model = run.model(self.moment, self.since)

    def __repr__(self):
        return " ".join(path.name for path in self.paths)

    def report(self, *options):
        return json.loads(timeline("report", *self.paths, "--json", *options))

    def between(self, start, end):
        return "--from", f"{start - self.zero}ns", "--to", f"{end - self.zero}ns"


class Run:
    """A program that has been recorded in every way at once. Its VM lives on, to serve questions."""

    def __init__(self, seed, directory):
        self.seed, self.directory, self.wraps = seed, directory, seed % 2 == 1
        self.program = Program(seed, STEPS, leaves_work_open=seed % 3 != 0, gives_times=seed % 4 > 1)
        for folder in "parts", "crash":
            (directory / folder).mkdir(parents=True)
        self.vm = Process(support.compile_program("scripted_vm.c", service=True), "crash", cwd=directory)

    def ask(self, *words):
        print(*words, file=self.vm.stdin, flush=True)
        return json.loads(self.vm.read_line())

    def timed(self, action):
        """What the action returns, and two times between which it happened."""
        before, outcome = self.ask("now"), action()
        return outcome, (before, self.ask("now"))

    def record(self):
        self.uri = self.ask("serve")
        self.ask("record", 0, "whole.timeline")
        self.ask("record", PART_BYTES, "parts/part.timeline")
        for _ in ISOLATES:
            self.ask("isolate", SMALL_RING if self.wraps else LARGE_RING)
        for isolate, function in SITES:
            self.ask("site", isolate, function.line, function.stream, function.name, function.file)
        print(*self.program.steps, sep="\n", file=self.vm.stdin)
        self.dump_profile, dumped = self.timed(lambda: self.ask("dump", "dump"))
        _, stopped = self.timed(lambda: self.ask("stop"))
        self.program.take_times(self.ask("events", "whole.timeline"))
        self.parents = find_parents([piece for operation in self.program.operations
                                     if operation.kind == "span" for piece in operation.pieces])
        # A crash file is whole at any moment, so a copy is what a kill would leave.
        (crash_file,) = (self.directory / "crash").iterdir()
        crashed = self.directory / "crash.timeline"
        crashed.write_bytes(crash_file.read_bytes())
        download, downloaded = self.timed(lambda: get(f"{self.uri}download?format=pftrace"))
        (self.directory / "download.pftrace").write_bytes(download.body)
        for extension in "json", "pftrace":
            timeline("convert", self.directory / "parts", "-o", self.directory / f"parts.{extension}")

        def source(names, *facts):
            return Source(self, [self.directory / name for name in names.split()], *facts)

        self.dump, *exports = (source(f"dump.{extension}", dumped, True) for extension in EXPORTS)
        self.lossless = source("whole.timeline", stopped, False)
        self.crashed = source(crashed.name, (self.program.error_time, self.ask("now")), True)
        self.sources = [self.dump, *exports, self.lossless, self.crashed,
                        source("download.pftrace", downloaded, True),
                        *(source(names, stopped, False)
                          for names in ("parts", "parts.json", "parts.pftrace",
                                        "dump.pftrace whole.timeline dump.json"))]

    def model(self, moment, since, **limits):
        return Model(self.program.operations, self.parents, moment, since, **limits)

    def some_range(self, earliest):
        """From a time at which nothing ends to one at which something does."""
        ends = sorted(piece.end for piece in self.parents if (piece.end or 0) > earliest)
        start, end = sorted(random.Random(self.seed).sample(ends, 2))
        return next(time for time in range(start, end) if time not in ends), end


def for_each_source(test):
    @functools.wraps(test)
    def each(self):
        for source in self.recorded.sources:
            with self.subTest(source):
                test(self, source)
    return each


class OneAnswer(unittest.TestCase):
    """load_tests makes one of these for each `seed`."""

    @classmethod
    def setUpClass(cls):
        scratch = tempfile.TemporaryDirectory(prefix="timeline-test-")
        cls.addClassCleanup(scratch.cleanup)
        cls.recorded = Run(cls.seed, pathlib.Path(scratch.name))
        cls.addClassCleanup(cls.recorded.vm.close)
        cls.recorded.record()

    def assert_same(self, said, expected):
        """Two tables of figures. What has only zeroes may be left out of either."""
        def has_figures(value):
            return any(value) if isinstance(value, tuple) else value

        wrong = [f"{key}:\n    said {said.get(key)}\n    not  {expected.get(key)}"
                 for key in sorted({*said, *expected}, key=len) if said.get(key) != expected.get(key)
                 and (has_figures(said.get(key)) or has_figures(expected.get(key)))]
        self.assertTrue(any(map(has_figures, expected.values())))
        if wrong:
            self.fail(f"{len(wrong)} of {len(expected)} differ\n" + "\n".join(wrong[:3]))

    def assert_between(self, said, earlier, later):
        """For a reader that does not tell its moment. Only what is still running leaves it room."""
        self.assert_same(said, {key: type(low)(*map(statistics.median, zip(low, said.get(key, low), later[key])))
                                for key, low in earlier.items()})

    # ---- The command line ----

    @for_each_source
    def test_a_trace_says_what_it_rests_on(self, source):
        earliest, latest = source.taken_between
        self.assertTrue(earliest <= source.moment <= latest, (earliest, source.moment, latest))
        self.assertEqual([each["pid"] for each in source.whole["origins"]], [source.run.vm.pid])
        self.assertEqual(sorted(each["id"] for each in source.whole["isolates"]), list(ISOLATES))
        for each in source.whole["coverage"]:
            self.assertEqual((len(each["intervals"]), each["inferred"]), (1, False), each)
            self.assertEqual(source.zero + each["intervals"][0][0] > source.run.program.start,
                             source.has_wrapped, each)
        # A ring that claimed to cover nothing would pass every other test.
        self.assertGreater(sum(row.count for row in source.model.table().values()), SMALL_RING / 8)

    @for_each_source
    def test_report(self, source):
        self.assert_same(table_of(source.whole), source.model.table())

    @for_each_source
    def test_report_of_what_is_open(self, source):
        self.assertEqual(sorted((function_of(each), each["duration_ns"], each["asleep"],
                                 list(each["args"].items())) for each in source.whole["open"]),
                         source.model.still_open())

    @for_each_source
    def test_report_of_the_tree(self, source):
        self.assert_same(tree_of(source.report("--tree")["tree"]), source.model.tree())

    @for_each_source
    def test_report_of_one_isolate_for_a_while(self, source):
        start, end = source.run.some_range(source.since[2])
        self.assert_same(table_of(source.report("--isolate", 2, *source.between(start, end))),
                         source.run.model(source.moment, {2: start}, until=end).table())

    @for_each_source
    def test_flame(self, source):
        stacks = (line.rpartition(" ") for line in timeline("flame", *source.paths, "--folded").splitlines())
        self.assert_same({stack: int(time) for stack, _, time in stacks},
                         {";".join(map(folded_name, path)): node.self_ns
                          for path, node in source.model.tree().items()})

    @for_each_source
    def test_diff(self, source):
        if len(source.paths) == 1:
            old = source.run.directory / "nothing.json"
            old.write_text("[]")
            changes = json.loads(timeline("diff", old, *source.paths, "--json"))["changes"]
            self.assert_same({function_of(each): tuple(each["new"][key] for key in Row._fields[:3])
                              for each in changes},
                             {function: row[:3] for function, row in source.model.table().items()})

    def test_a_ring_agrees_with_the_lossless_file_over_what_it_covers(self):
        run = self.recorded
        for ring in run.dump, run.crashed:
            start, end = run.some_range(max(ring.since.values()))
            reports = [source.report("--tree", *source.between(start, end)) for source in (ring, run.lossless)]
            self.assert_same(*map(table_of, reports))
            self.assert_same(*(tree_of(report["tree"]) for report in reports))

    # ---- The C API ----

    def test_the_profile_of_a_trace(self):
        run = self.recorded
        self.assert_same(tree_of(run.dump_profile), run.dump.model.tree())
        for source in run.dump, run.lossless, run.crashed:
            self.assert_same(tree_of(run.ask("profile", *source.paths)), source.model.tree())

    def test_the_live_profile(self):
        run = self.recorded
        nodes, times = run.timed(lambda: run.ask("live"))
        self.assert_between(tree_of(nodes), *(run.model(time, FROM_THE_START).tree() for time in times))

    # ---- The service, and the questions of its page ----

    def test_the_service_of_the_vm(self):
        run = self.recorded
        table, times = run.timed(lambda: served_table(run.uri, fromNanos=0))
        self.assert_between(table, *(without_percentiles(run.model(time, run.dump.since).table())
                                     for time in times))
        counted, times = run.timed(lambda: served_tree(run.uri, isolateId="isolates/2"))
        self.assert_between(counted, *(run.model(time, {2: 0}).tree() for time in times))

    @for_each_source
    def test_the_service_of_a_file(self, source):
        with contextlib.closing(Process(support.TIMELINE, "view", "--no-browser", *source.paths)) as viewer:
            uri = viewer.read_line()
            self.assert_same(served_tree(uri), source.model.tree())
            self.assert_same(served_table(uri, fromNanos=0), without_percentiles(source.model.table()))
            start, end = source.run.some_range(max(source.since.values()))
            part = source.run.model(source.moment, dict.fromkeys(ISOLATES, start), until=end)
            between = {"fromNanos": start - source.zero, "toNanos": end - source.zero}
            self.assert_same(served_table(uri, **between), without_percentiles(part.table()))
            picture = result(uri, "getSpans", limit=STEPS, **between)
            self.assertEqual(sorted((span["name"], source.zero + span["start"], span["duration"], span["depth"])
                                    for span in picture["spans"]
                                    if picture["lanes"][span["lane"]]["kind"] == "spans" and span["duration"]
                                    and source.zero + span["start"] < end),
                             part.picture())


def load_tests(loader, *_):
    return unittest.TestSuite(loader.loadTestsFromTestCase(type(f"Seed{seed}", (OneAnswer,), {"seed": seed}))
                              for seed in SEEDS)


if __name__ == "__main__":
    unittest.main()
