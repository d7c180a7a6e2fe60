"""Reading Perfetto's protobuf: our own files, and those of other tools."""

import collections
import gzip
import json
import re
import resource
import struct
import unittest

import cli_support
import support
from cli_support import figures

FIXTURES = support.ROOT / "tests/fixtures"
BEGIN, END, INSTANT, COUNTER = 1, 2, 3, 4
MONOTONIC, BOOTTIME, OWN_CLOCK = 3, 6, 64
CLEARED, NEEDS_STATE = 1, 2

# The numbers of the fields that these tests write. No two of their messages disagree on a name.
FIELDS = dict(
    packet=1, ftrace=1, snapshot=6, time=8, sequence=10, event=11, interned=12, flags=13,
    follows_loss=42, deflated=50, clock=58, defaults=59, track=60, machine=98,
    clocks=1, clock_id=1, reading=2, is_incremental=3, unit_ns=4, event_defaults=11,
    annotation=4, legacy=6, type=9, name_id=10, on=11, category=22, name=23, count=30, flow=47, flow_end=48,
    phase=2, duration_us=3, legacy_id=6, integer=4, key=10, entries=11, names=2, id=1, text=2,
    uuid=1, title=2, process=3, thread=4, parent=5, counter=8, multiplier=4, pid=1, tid=2)


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def message(**fields):
    """A list repeats its field."""
    def encode(name, value):
        tag = FIELDS[name] << 3
        if isinstance(value, list):
            return b"".join(encode(name, each) for each in value)
        if name.startswith("flow"):
            return varint(tag | 1) + struct.pack("<Q", value)
        if isinstance(value, int):
            return varint(tag) + varint(value)
        value = value.encode() if isinstance(value, str) else value
        return varint(tag | 2) + varint(len(value)) + value

    return b"".join(encode(name, value) for name, value in fields.items())


def packet(sequence=1, **fields):
    return message(packet=message(sequence=sequence, **fields))


def event(time, kind, on=1, in_packet=None, **fields):
    return packet(time=time, event=message(type=kind, on=on, **fields), **(in_packet or {}))


def snapshot(*clocks, **more):
    return packet(snapshot=message(clocks=[message(**clock) for clock in clocks]), **more)


THREAD = packet(track=message(uuid=1, thread=message(pid=7, tid=8)))
WORK = event(1000, BEGIN, name="work") + event(3000, END)


class Reading(cli_support.TestCase):
    def drawn(self, path):
        """The events that the file converts to, in order, and without the numbers that an export
        chooses. Of an async operation or a counter, protobuf holds only the first thread."""
        whole = json.loads(self.timeline("convert", path, "-o", "-").stdout)
        sites = {site.pop("id"): site for site in whole["metadata"]["sites"]}
        lanes = {(each["pid"], each["tid"]): each["args"] for each in whole["traceEvents"]
                 if each["name"] == "thread_name"}
        events = [{**each, "id": None, "site": sites.get(each.get("site")),
                   "tid": None if each["ph"] in "neC" else lanes.get((each["pid"], each["tid"]))}
                  for each in whole["traceEvents"] if each["ph"] != "M"]
        return sorted(events, key=lambda each: (each["ts"], json.dumps(each, sort_keys=True)))

    def tree(self, *paths):
        report = self.report(*paths, "--tree")
        return [(node["depth"], node["name"], node["count"], node["total_ns"], node["self_ns"])
                for node in report["tree"] if node["count"]]


class OurOwn(Reading):
    def record(self, program, *arguments):
        support.run(support.compile_program(program), *arguments, cwd=self.directory)

    def test_every_kind_of_event_comes_back_as_it_does_from_json(self):
        self.record("perfetto_features.c")
        from_json = self.drawn("features.json")
        self.assertEqual({each["ph"] for each in from_json}, set("XBibneCsf"))
        self.assertEqual(self.drawn("features.pftrace"), from_json)

    def test_every_kind_of_event_gives_the_report_of_the_native_file(self):
        native = FIXTURES / "version1.timeline"
        self.timeline("convert", native, "-o", "new.pftrace")
        ours, theirs = self.report("new.pftrace"), self.report(native)
        for section in "spans", "open", "frames", "logs", "origins":
            self.assertEqual(ours[section], theirs[section], section)

    def test_a_file_of_the_first_release(self):
        ours, theirs = (self.report(FIXTURES / name) for name in ("version1.pftrace", "version1.timeline"))
        for section in "spans", "frames", "logs":
            self.assertEqual(ours[section], theirs[section], section)
        self.assertEqual((ours["losses"]["cut"], [each["name"] for each in ours["isolates"]]),
                         (False, [each["name"] for each in theirs["isolates"]]))

    def test_an_instant_stays_apart_from_a_log_and_from_an_empty_span(self):
        path = self.write([cli_support.event("i", "floor", 1, args={"level": "error"}),
                           cli_support.span("empty", 2, 0), cli_support.event("i", "plain", 3)])
        self.timeline("convert", path, "-o", "out.pftrace")
        report = self.report("out.pftrace")
        self.assertEqual((figures(report), report["logs"]["error"]), ({"empty": (1, 0, 0)}, 0))
        self.assertEqual(support.trace_health(self.directory / "out.pftrace")["slices"], 3)

    def test_a_deep_nest_is_one_nest_again(self):
        path = self.write([cli_support.span(f"level {n}", n, 2000 - 2 * n) for n in range(800)])
        self.timeline("convert", path, "-o", "deep.pftrace")
        self.assertEqual(self.tree("deep.pftrace"),
                         [(n, f"level {n}", 1, 2000_000 - 2000 * n, 2000 if n < 799 else 402_000) for n in range(800)])

    def test_more_text_than_the_writer_remembers(self):
        texts = [f"{n % 300:01500}" for n in range(900) for _ in range(2)]
        path = self.write([cli_support.span("s", n, 1, args={"text": text}) for n, text in enumerate(texts)])
        self.timeline("convert", path, "-o", "packed.timeline")
        self.timeline("convert", "packed.timeline", "-o", "out.pftrace")
        self.assertEqual([each["args"]["text"] for each in self.drawn("out.pftrace")], texts)

    def test_joined_windows_give_each_finished_operation_once(self):
        self.record("perfetto_random.c", "1", "2", "3")
        joined, whole = (self.report(name) for name in ("joined.pftrace", "whole.json"))
        self.assertEqual(*({row["name"]: (row["count"], row["elapsed_ns"]) for row in report["spans"]}
                           for report in (joined, whole)))
        self.assertEqual((joined["open"], joined["losses"]["cut"], len(joined["isolates"])), ([], False, 3))

    def test_whole_dumps_that_are_joined_read_as_separate_files_do(self):
        (first,), (second,) = (self.record_workload(name) for name in ("1.pftrace", "2.pftrace"))
        joined = self.write(first.read_bytes() + second.read_bytes() + first.read_bytes(), "joined")
        self.assertEqual(self.tree(joined), self.tree(first, second))
        self.assertNotEqual(self.tree(joined), self.tree(first))

    def test_gzip_and_padding_change_nothing(self):
        (path,) = self.record_workload("run.pftrace")
        for content in gzip.compress(path.read_bytes()), path.read_bytes() + bytes(5000):
            self.assertEqual(self.report(self.write(content, "other")), self.report(path))

    def test_a_cut_file_gives_its_whole_events_and_opens_none(self):
        path = self.write([cli_support.span(f"s{n}", n, 0.5) for n in range(4)])
        self.timeline("convert", path, "-o", "whole.pftrace")
        content = (self.directory / "whole.pftrace").read_bytes()
        counts = []
        for length in range(content.index(b"s0"), content.rindex(b"timeline.facts") + 20):
            report = self.report(self.write(content[:length], "cut"))
            self.assertEqual((report["open"], report["losses"]["cut"]), ([], True), length)
            self.assertLessEqual(set(figures(report).values()), {(1, 500, 500)})
            counts.append(len(report["spans"]))
        self.assertEqual((sorted(counts), set(counts)), (counts, set(range(5))))


class OtherTools(Reading):
    def assert_agrees_with_perfetto(self, path):
        """On the time in the slices of each name. Returns our report."""
        theirs = {row["name"]: row["time"] for row in support.trace_sql(
            path, "select coalesce(name, '') as name, sum(dur) as time from slice where dur > 0 group by 1")}
        report, ours = self.report(path), collections.Counter()
        for row in report["spans"]:
            ours[row["name"]] += row["elapsed_ns"]
        self.assertEqual(+ours, theirs)
        return report

    def test_the_dart_vm(self):
        script = self.write("""import 'dart:developer';
            void main() {
              for (var i = 0; i < 20; i++) {
                final task = TimelineTask()..start('Task');
                Timeline.timeSync('Work', () => List.generate(9999, (i) => '$i'), arguments: {'i': i});
                task.finish();
              }
            }""", "work.dart")
        support.run(support.provided("dart") / "bin/dartvm", "--timeline_recorder=perfettofile=dart.pftrace",
                    "--timeline_streams=Dart,GC,Compiler", script, cwd=self.directory,
                    env={"HOME": self.directory, "DASH__SUPPRESS_ANALYTICS": "true"})
        report = self.assert_agrees_with_perfetto(self.directory / "dart.pftrace")
        self.assertEqual([(row["name"], row["count"]) for row in report["spans"] if row["kind"] == "async"],
                         [("Task", 20)])
        self.assertEqual(figures(report)["Work"][0], 20)

    def test_chromium(self):
        path = self.directory / "chromium.pftrace"
        support.run(support.require("chromium"), "--no-sandbox", "--headless", "--disable-gpu", "--no-first-run",
                    "--disable-background-networking", "--disable-component-update", "--no-proxy-server",
                    "--host-resolver-rules=MAP * ~NOTFOUND", "--trace-startup=navigation,loading,v8,blink",
                    "--trace-startup-format=proto", "--trace-startup-duration=0",
                    f"--trace-startup-file={path}", "--dump-dom", "about:blank", env={"HOME": self.directory})
        self.assertGreater(len(self.assert_agrees_with_perfetto(path)["spans"]), 20)
        self.assertRegex(self.timeline("report", path).stderr, "left out .* beside the events: .*trace_config")

    def test_sequences_keep_their_own_text_defaults_and_clocks(self):
        def start(sequence, name, reading):
            return snapshot(dict(clock_id=MONOTONIC, reading=reading),
                            dict(clock_id=OWN_CLOCK, reading=5, is_incremental=1, unit_ns=1000),
                            sequence=sequence, flags=CLEARED, interned=message(names=message(id=1, text=name)),
                            defaults=message(clock=OWN_CLOCK, event_defaults=message(on=1)))

        def step(sequence, time, **fields):
            return packet(sequence, time=time, flags=NEEDS_STATE, event=message(**fields))

        path = self.write(
            snapshot(dict(clock_id=BOOTTIME, reading=900_000), dict(clock_id=MONOTONIC, reading=1000)) + THREAD
            + start(1, "outer", 10_000) + start(2, "inner", 20_000)
            + step(1, 1, type=BEGIN, name_id=1) + step(2, 2, type=BEGIN, name_id=1) + step(2, 3, type=END)
            + event(899_000 + 40_000, END, in_packet=dict(clock=BOOTTIME))
            + start(1, "again", 50_000) + step(1, 0, type=BEGIN, name_id=1) + step(1, 7, type=END))
        self.assertEqual(figures(self.assert_agrees_with_perfetto(path)),
                         {"outer": (1, 29_000, 26_000), "inner": (1, 3000, 3000), "again": (1, 7000, 7000)})

    def test_tracks_counters_flows_and_legacy_events(self):
        tracks = THREAD + packet(track=message(uuid=2, parent=1)) + packet(track=message(
            uuid=3, parent=1, title="heap", counter=message(multiplier=1024)))
        events = (event(1000, BEGIN, name="post", category=["a", "b"], flow=9, annotation=message(key="n", integer=4))
                  + event(2000, END) + event(3000, INSTANT, name="run", flow_end=9)
                  + event(4000, BEGIN, on=2, name="load", category="net") + event(5000, END, on=2)
                  + event(6000, COUNTER, on=3, count=2)
                  + packet(time=7000, event=message(on=1, name="old", legacy=message(phase=ord("X"), duration_us=2))))
        for content in tracks + events, events + tracks:
            self.assertEqual(
                [(each["ph"], each["name"], each["cat"], each["pid"], each["ts"], each.get("dur"), each.get("args"))
                 for each in self.drawn(self.write(content))],
                [("X", "post", "a,b", 7, 1, 1, {"n": 4}), ("s", "flow", "a,b", 7, 1, None, None),
                 ("f", "flow", "a,b", 7, 3, None, None), ("i", "run", "", 7, 3, None, None),
                 ("b", "load", "net", 7, 4, None, None), ("e", "load", "net", 7, 5, None, None),
                 ("C", "heap", "", 7, 6, None, {"value": 2048}), ("X", "old", "", 7, 7, 2, None)])

    def test_what_is_left_out_is_named(self):
        path = self.write(
            packet(flags=CLEARED) + THREAD + WORK + packet(ftrace=b"")
            + event(4000, INSTANT, name="with", annotation=message(key="table", entries=message(key="a", integer=1)))
            + event(5000, BEGIN, on=99, name="astray") + event(5500, END, on=99)
            + event(5000, INSTANT, name_id=5)
            + event(5000, INSTANT, name="no clock", in_packet=dict(clock=OWN_CLOCK))
            + event(6000, BEGIN, name="no state", in_packet=dict(follows_loss=1, flags=NEEDS_STATE)))
        result = self.timeline("report", path, "--json")
        report = json.loads(result.stdout)
        self.assertEqual((figures(report), report["open"], report["losses"]["unreadable"]),
                         ({"work": (1, 2000, 2000), "astray": (1, 500, 500)}, [], 3))
        self.assertRegex(result.stderr, re.compile(
            r"3 unreadable events; the first is at byte \d+: it names text.*not declare 1 track.*lost packets.*ftrace_events", re.S))
        self.assertIn("table", self.timeline("convert", path, "-o", "out.json").stderr)

    def test_what_cannot_be_read_is_refused(self):
        for content, words in [
                (packet(ftrace=b"") * 3, "no track events"), (THREAD + WORK + packet(deflated=b"x"), "traceconv"),
                (THREAD + packet(machine=2) + WORK, "several machines"), (THREAD[:-1], "ends before any event"),
                (THREAD + event(1, INSTANT, name_id=1), "no event that can be read"),
                (THREAD + WORK + b"\x0a\x02\x5a\x7f" + WORK, f"damaged near byte {len(THREAD + WORK) + 2}"),
                (THREAD + WORK + b"text", f"damaged near byte {len(THREAD + WORK)}")]:
            with self.subTest(words):
                self.assert_fails(["report", self.write(content, "bad")], "bad", words)

    def test_a_huge_packet_or_endless_zeroes_are_refused_in_little_memory(self):
        zeroes = gzip.compress(bytes(1 << 24)) * 200
        for start, words in (b"\x0a" + varint(3 << 30), "limit of 256 MiB"), (b"", "damaged"):
            path = self.write(gzip.compress(THREAD + WORK + start) + zeroes, "huge")
            result = self.timeline("report", path, status=2,
                                   preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (100 << 20,) * 2))
            self.assertIn(words, result.stderr)


if __name__ == "__main__":
    unittest.main()
