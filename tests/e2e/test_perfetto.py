"""Perfetto's importer judges what each format says, and that the formats say the same."""

import collections
import dataclasses
import json
import pathlib
import tempfile
import unittest

import support

# Starting the importer is slow, so one query reads all its tables. Numbers come as exact text.
EVERYTHING = """
with lanes as (
    select track.id, coalesce(of_thread.name, owner.name) as process,
           coalesce(thread.name, track.name) as lane
    from track left join thread_track using (id) left join thread using (utid)
    left join process as of_thread on of_thread.upid = thread.upid
    left join process_track on process_track.id = track.id
    left join process_counter_track on process_counter_track.id = track.id
    left join process as owner
        on owner.upid = coalesce(process_track.upid, process_counter_track.upid))
select 'slice' as kind, slice.id as a, parent_id as b, '' || ts as c, '' || dur as d, name as e,
       category as f, process as g, lane as h
    from slice join lanes on lanes.id = track_id
union all select 'arg', slice.id, key, value_type, '' || int_value, real_value, string_value, 0, 0
    from slice join args using (arg_set_id)
union all select 'flow', slice_out, slice_in, 0, 0, 0, 0, 0, 0 from flow
union all select 'counter', process, lane, '' || ts, quote(value), 0, 0, 0, 0
    from counter join lanes on lanes.id = track_id
union all select 'metadata', name, coalesce(str_value, int_value), 0, 0, 0, 0, 0, 0 from metadata
union all select 'bounds', '' || start_ts, '' || end_ts, 0, 0, 0, 0, 0, 0 from trace_bounds
union all select 'fault', name, value, 0, 0, 0, 0, 0, 0 from stats
    where value > 0 and (severity != 'info' or name glob 'flow_*' or name glob 'misplaced_*')
"""


@dataclasses.dataclass
class Slice:
    start: int
    duration: int
    name: str
    stream: str
    process: str
    lane: str
    parent: "Slice" = None
    args: dict = dataclasses.field(default_factory=dict)
    source: dict = dataclasses.field(default_factory=dict)

    @property
    def key(self):
        return self.start, self.process, self.name, self.args.get("n", 0)


class Imported:
    def __init__(self, path):
        tables = collections.defaultdict(list)
        for row in support.trace_sql(path, EVERYTHING):
            tables[row["kind"]].append([row[column] for column in "abcdefgh"])
        by_id = {row[0]: Slice(int(row[2]), int(row[3]), *row[4:]) for row in tables["slice"]}
        for number, parent, *_ in tables["slice"]:
            by_id[number].parent = by_id.get(parent)
        for number, key, kind, integer, real, text, *_ in tables["arg"]:
            value = {"real": real, "string": text, "null": None}.get(kind, integer and int(integer))
            group, _, key = key.partition(".")
            if group in ("args", "debug"):
                by_id[number].args[key] = bool(value) if kind == "bool" else value
            elif group == "source":
                by_id[number].source[key] = value
        self.slices = sorted(by_id.values(), key=lambda each: each.key)
        self.flows = [(by_id[row[0]], by_id[row[1]]) for row in tables["flow"]]
        self.counters = sorted((int(row[2]), row[0], row[1], row[3]) for row in tables["counter"])
        self.metadata = {row[0].partition("timeline.")[2]: row[1] for row in tables["metadata"]}
        (self.bounds,) = ((int(row[0]), int(row[1])) for row in tables["bounds"])
        self.faults = {row[0]: row[1] for row in tables["fault"]}

    def named(self, name):
        return [each for each in self.slices if each.name == name]

    def __getitem__(self, name):
        (only,) = self.named(name)
        return only

    def values(self, counter):
        return [None if value == "NULL" else float(value)
                for _, _, name, value in self.counters if name == counter]


class Judged(unittest.TestCase):
    """Runs `command` once, and imports `files`."""

    @classmethod
    def setUpClass(cls):
        scratch = tempfile.TemporaryDirectory(prefix="timeline-test-")
        cls.addClassCleanup(scratch.cleanup)
        cls.directory = pathlib.Path(scratch.name)
        program, *arguments = cls.command
        cls.output = support.run(support.compile_program(program), *arguments,
                                 cwd=cls.directory).stdout
        cls.traces = [Imported(cls.directory / name) for name in cls.files]

    def assert_no_faults(self):
        for name, trace in zip(self.files, self.traces):
            self.assertEqual(trace.faults, {}, name)
            for child in trace.slices:
                parent = child.parent
                if parent and parent.duration != -1:
                    self.assertLessEqual(child.start + child.duration,
                                         parent.start + parent.duration, (name, child))

    def assert_axes_fit_the_events(self):
        for name, trace in zip(self.files, self.traces):
            times = [time for time, *_ in trace.counters]
            times += [each.start + length for each in trace.slices for length in (0, max(each.duration, 0))]
            self.assertAlmostEqual(trace.bounds[0], min(times), delta=1, msg=name)
            self.assertAlmostEqual(trace.bounds[1], max(times), delta=1, msg=name)

    def assert_formats_agree(self, from_json, from_protobuf):
        def said_of(each):
            # The importer puts JSON's operations of one name on tracks that it names itself.
            lane = each.lane if each.name not in self.async_names else None
            return each.key, each.stream, lane, each.parent and each.parent.key, each.args

        self.assertEqual(len(from_json.slices), len(from_protobuf.slices))
        for first, second in zip(from_json.slices, from_protobuf.slices):
            self.assertEqual(said_of(first), said_of(second))
            # The importer rounds a few of JSON's durations down.
            self.assertIn(second.duration - first.duration, (0, 1), first)
        self.assertEqual(*(sorted((source.key, target.key) for source, target in trace.flows)
                           for trace in (from_json, from_protobuf)))
        self.assertEqual(from_json.counters, from_protobuf.counters)


class Features(Judged):
    command = ["perfetto_features.c"]
    files = ["features.json", "features.pftrace", "sources.json.gz", "deep.pftrace"]
    async_names = {"Read", "Chunk", "Never done", "Same id"}

    def setUp(self):
        self.json, self.protobuf, self.with_sources, self.deep = self.traces

    def test_every_form_loads_without_a_fault(self):
        self.assert_no_faults()

    def test_a_viewer_opens_on_the_events(self):
        self.assert_axes_fit_the_events()

    def test_json_and_protobuf_agree(self):
        self.assert_formats_agree(self.json, self.protobuf)

    def test_isolates_are_processes_and_threads_are_lanes(self):
        places = [(each.process, each.lane, each.stream)
                  for each in map(self.json.__getitem__, ("Outer", "Run here", "Run there"))]
        self.assertEqual(places, [("main", "first", "GC"), ("main", "worker", "GC"),
                                  ("other", "worker", "GC")])

    def test_arguments(self):
        self.assertEqual(self.json["Arguments"].args, {
            "signed": -2**63, "unsigned": str(2**64 - 1), "ratio": 0.25, "truth": True,
            "address": "0xbeef", "text": 'café "\ufffd"', "nan": "NaN", "json.a[0]": 1,
            "json.a[1].b": "c", "broken": "{a", "object": "a table"})
        self.assertEqual(self.json["Long"].args, {"text": "x" * 2048 + "…", "cut": True})
        self.assertEqual([each.parent.name for each in self.json.named("Copied")],
                         ["Arguments"] * 3)

    def test_unwinding_phases_and_thresholds(self):
        self.assertEqual(self.json["Skipped"].args, {"unwound": True})
        self.assertIs(self.json["Skipped"].parent, self.json["Outer"])
        parse, emit = self.protobuf["Parse"], self.protobuf["Emit"]
        self.assertIsNone(emit.parent)
        self.assertIn(emit.start - parse.start - parse.duration, range(3))
        self.assertEqual(self.json.named("Too short"), [])

    def test_an_open_span_is_unfinished_and_knows_its_cpu(self):
        self.assertEqual(self.json["Open"].duration, -1)
        self.assertGreaterEqual(self.json["Open"].args["cpu"], 0)

    def test_given_times_nest_or_spill(self):
        parents = [self.json[name].parent.name for name in ("Tied child", "Last child", "Empty")]
        self.assertEqual(parents, ["Tied parent", "Tied parent", "Last child"])
        self.assertEqual(self.json["Tied parent"].duration, 1005)
        self.assertEqual((self.json["Draw"].lane, self.json["Copy"].lane), ("GPU", "GPU (2)"))

    def test_deep_nests_go_on_in_further_lanes(self):
        self.assertEqual([(each.args["n"], each.duration == -1) for each in self.deep.slices],
                         [(n % 600, 600 <= n < 1000) for n in range(1200)])
        for each in self.deep.slices:
            lanes_on, depth = divmod(each.args["n"], 250)
            self.assertEqual(each.lane, ["first", "first (2)", "first (3)"][lanes_on])
            self.assertEqual(each.parent and each.parent.args["n"],
                             each.args["n"] - 1 if depth else None)

    def test_flows_and_suspension(self):
        self.assertEqual(sorted((source.name, target.name) for source, target in self.json.flows),
                         [("Answer", "flow in"), ("Coroutine", "Coroutine"), ("Post", "Run here"),
                          ("Post", "Run there")])
        self.assertIs(self.json["flow in"].parent, self.json["Wait"])
        first, last = self.protobuf.named("Coroutine")
        self.assertEqual([(piece.lane, piece.args) for piece in (first, last)], [
            ("first", {"suspended": True, "earlier_ns": 0, "asleep_ns": 0}),
            ("worker", {"earlier_ns": first.duration, "asleep_ns": last.start - first.start - first.duration})])

    def test_async_operations(self):
        self.assertEqual(self.json["Read"].args, {"path": "a.txt", "bytes": 12})
        self.assertIs(self.json["Chunk"].parent, self.json["Read"])
        self.assertEqual(self.json["Never done"].duration, -1)
        self.assertGreater(self.json["Same id"].duration, 0)
        self.assertEqual(self.json["Same id"].process, "other")

    def test_counters(self):
        self.assertEqual(self.json.values("Heap value"), [-5, 2.0**64])
        self.assertEqual(self.json.values("Odd value"), [1, 3])
        self.assertEqual(self.json.values("Load value"), [0.1, None, float("inf"), 1e-300])

    def test_frames_logs_and_pools(self):
        first, second, last = self.protobuf.named("Paint")
        self.assertEqual((first.lane, first.start + first.duration, last.duration),
                         ("Frames: Paint", second.start, -1))
        self.assertEqual(self.json["3 left"].args, {"level": "warning"})
        self.assertEqual(self.json.values("Nursery bytes"), [64, 0])
        for name in "allocate", "free":
            self.assertEqual(self.json[name].args,
                             {"pool": "Nursery", "address": "0x1000", "size": 64})

    def test_sites(self):
        source = support.PROGRAMS / "perfetto_features.c"
        line = next(number for number, text in enumerate(source.read_text().splitlines(), 1)
                    if '"Parse"' in text)
        self.assertEqual(self.with_sources["Parse"].args,
                         {"file": str(source), "line": line, "function": "record_control_flow",
                          "colour": "#ff8000"})
        self.assertEqual(self.protobuf["Parse"].source,
                         {"file_name": str(source), "line_number": line,
                          "function_name": "record_control_flow"})

    def test_both_formats_state_the_clock_and_the_losses(self):
        metadata = json.loads((self.directory / "features.json").read_text())["metadata"]
        main = metadata["isolates"][0]
        self.assertEqual((main["name"], main["overwritten"], main["dropped"]), ("main", 1, 0))
        for key in "id", "name", "kept", "overwritten", "dropped":
            self.assertEqual(self.protobuf.metadata[f"isolate.1.{key}"], main[key])
        for key in "clock_source", "clock_resolution_ns", "span_cost_ns":
            self.assertTrue(metadata[key], key)
            self.assertEqual(self.protobuf.metadata[key], metadata[key])


class RandomPrograms(Judged):
    command = ["perfetto_random.c", *map(str, range(1, 9))]
    files = ["whole.json", "whole.pftrace", "joined.pftrace"]
    async_names = {"Operation", "Progress"}

    def facts(self, kind):
        found = [tuple(map(int, line.split()[1:])) for line in self.output.splitlines()
                 if line.startswith(kind)]
        self.assertGreater(len(found), 100)
        return found

    def test_every_form_loads_without_a_fault(self):
        self.assert_no_faults()

    def test_a_viewer_opens_on_the_events(self):
        self.assert_axes_fit_the_events()

    def test_json_and_protobuf_agree(self):
        self.assert_formats_agree(*self.traces[:2])
        self.assertNotIn(None, {each.lane for each in self.traces[0].slices})

    def test_spans_are_as_they_were_recorded(self):
        for trace in self.traces[1:]:
            numbered = {each.args.get("n"): each for each in trace.slices}
            for number, parent in self.facts("nested"):
                self.assertIs(numbered[number].parent, numbered.get(parent))
            for number, start, end in self.facts("given"):
                self.assertEqual((numbered[number].start, numbered[number].duration),
                                 (start, end - start))

    def test_arrows_are_as_they_were_recorded(self):
        _, whole, joined = ({(source.args["n"], target.args["n"]) for source, target in trace.flows}
                            for trace in self.traces)
        self.assertEqual(whole, set(self.facts("arrow")))
        self.assertLessEqual(joined, whole)
        self.assertEqual({source for source, _ in joined}, {source for source, _ in whole})

    def test_joined_windows_show_each_finished_event_once(self):
        _, whole, joined = self.traces
        self.assertEqual([(each.key, each.duration, each.args) for each in joined.slices],
                         [(each.key, each.duration, each.args) for each in whole.slices
                          if each.duration != -1])
        self.assertEqual(joined.counters, whole.counters)


if __name__ == "__main__":
    unittest.main()
