"""What report, flame, diff and convert say, and how they behave in a shell."""

import json
import os
import pty
import random
import re
import statistics
import subprocess
import unittest
from xml.etree import ElementTree

import support
from cli_support import TestCase, event, figures, span

SVG = "{http://www.w3.org/2000/svg}"
HOSTILE = '\x1b]0;x\x07\n\x00\x9b\u202e\uffff</text><script>alert("&")</script>]]>;'

PROGRAM = [span("run", 0, 10000), span("Collect", 1000, 2000, cat="GC"),
           span("Mark", 1000, 1500, cat="GC"), span("Collect", 6000, 500, cat="GC"),
           span("Optimize", 4000, 1000, cat="Compiler", args={"tier": "2", "function": "fib"}),
           span("run", 2000, 3000, pid=2, tid=7), event("B", "wait", 9000, pid=2, tid=7),
           event("M", "process_name", 0, pid=2, args={"name": "helper"}),
           event("M", "thread_name", 0, pid=2, tid=7, args={"name": "pool"})]


class Report(TestCase):
    def test_it_opens_with_the_collector_compiles_open_spans_and_losses(self):
        self.assertEqual(self.timeline("report", self.write(PROGRAM)).stdout, """\
7 events over 10.0 ms, from 2 isolates and 2 threads

Collector: GC took 25.0% of the time, 2.50 ms in 2 pauses. The worst:
    2.00 ms  at 0.001000s  Collect  in 1  on thread 1
     500 us  at 0.006000s  Collect  in 1  on thread 1

Compiler: 1.00 ms in 1 compile. The costliest:
    1.00 ms  at 0.004000s  Optimize: fib  in 1  on thread 1

Still open: 1 unfinished span, with the time to the end of the trace:
    1.00 ms  at 0.009000s  wait  in helper  on pool

Covered, as far as the events show, over all isolates:
    18.0 ms  from 0.000000s to 0.010000s  API
    10.0 ms  from 0.000000s to 0.010000s  Compiler, GC

Losses: none

     count     total      self    median       p99   longest  span
         2   13.0 ms   9.50 ms   6.50 ms   10.0 ms   10.0 ms  run  [API]
         1   1.50 ms   1.50 ms   1.50 ms   1.50 ms   1.50 ms  Mark  [GC]
         2   2.50 ms   1.00 ms   1.25 ms   2.00 ms   2.00 ms  Collect  [GC]
         1   1.00 ms   1.00 ms   1.00 ms   1.00 ms   1.00 ms  Optimize  [Compiler]
         0   1.00 ms   1.00 ms         -         -         -  wait  [API]  (1 still open: 1.00 ms)
""")

    def test_our_own_marks_read_the_same_from_each_format(self):
        for path in self.record_workload("run.timeline", "run.json.gz"):
            report = self.report(path)
            rows = {row["name"]: row for row in report["spans"]}
            self.assertEqual((rows["Throw"]["unwound"], rows["Read"]["kind"]), (40, "async"))
            self.assertEqual((rows["odd"]["count"], rows["even"]["count"]), (20, 20))
            self.assertEqual((rows["Coroutine"]["count"], rows["Coroutine"]["suspended"]), (1, 1))
            self.assertEqual((report["collector"]["count"], report["compiler"]["count"]), (40, 3))
            self.assertEqual(report["compiler"]["worst"][0]["detail"], "fibonacci")
            (frames,) = report["frames"]
            self.assertEqual((frames["count"], [one["duration_ns"] for one in frames["slow"]["worst"]]),
                             (4, [50_000_000]))
            self.assertEqual(report["losses"]["overwritten"] + rows["Flood"]["count"], 1000)
            self.assertEqual(self.report(path, "--frame-budget", "5ms")["frames"][0]["slow"]["count"], 4)
            self.assertEqual(set(figures(self.report(path, "--thread", "GPU*"))), {"Draw", "Copy", "Shade"})
            self.assertRegex(self.timeline("report", path).stdout,
                             r"(?s)Frames of Screen: 1 of 4 slow.*overwritten, 0 dropped, \d+ kept in small")

    def test_pauses_and_compiles_that_have_not_ended_are_counted_as_such(self):
        still_open = [span("run", 0, 100), event("B", "Collect", 0, cat="GC", tid=2),
                      event("B", "Optimize", 50, cat="Compiler", tid=3)]
        text = self.timeline("report", self.write(still_open)).stdout
        self.assertIn("GC took 100.0% of the time, 100 us in 1 pause (1 unfinished).", text)
        self.assertIn("Compiler: 50.0 us in 1 compile (1 unfinished).", text)
        self.assertIn("2.25 ms in 2 pauses (1 unfinished).",
                      self.timeline("report", self.write(PROGRAM), "--to", "6.25ms").stdout)

    def test_threads_that_collect_at_once_count_once_in_the_share(self):
        events = [span("run", 0, 100)] + [span("Mark", 10 * i, 20, cat="GC", tid=9 - i) for i in range(4)]
        self.assertEqual(self.report(self.write(events))["collector"]["share"], 0.5)

    def test_percentiles_are_exact(self):
        chance = random.Random(1)
        lengths = {f"f{count}": [int(chance.lognormvariate(8, 3)) for _ in range(count)]
                   for count in (1, 2, 3, 99, 100, 101, 5000)}
        events = [span(name, 0, length / 1000, tid=f"{name} {i}")
                  for name, some in lengths.items() for i, length in enumerate(some)]
        rows = self.report(self.write(events), "--sort", "count")["spans"]
        self.assertEqual([row["name"] for row in rows], list(lengths)[::-1])
        for row in rows:
            some = sorted(lengths[row["name"]])
            self.assertEqual((row["median_ns"], row["p99_ns"], row["max_ns"]),
                             (int(statistics.median(some)), some[-(-len(some) * 99 // 100) - 1], some[-1]))

    def test_filters(self):
        path = self.write(PROGRAM)
        helper = {"run": (1, 3e6, 3e6), "wait": (0, 1e6, 1e6)}
        cases = {("--isolate", "helper"): helper, ("--isolate", "2"): helper,
                 ("--thread", "pool"): helper, ("--thread", "7"): helper,
                 ("--stream", "gc, compiler", "--name", "[CO]*"):
                     {"Collect": (2, 2.5e6, 1e6), "Optimize": (1, 1e6, 1e6)},
                 ("--from", "6.25ms", "--to", "7000us"):
                     {"run": (0, 750e3, 500e3), "Collect": (1, 250e3, 250e3)},
                 ("--top", "1"): {"run": (2, 13e6, 9.5e6)}}
        for arguments, expected in cases.items():
            self.assertEqual(figures(self.report(path, *arguments)), expected, arguments)
        self.assertIn('no stream "CG"', self.timeline("report", path, "--stream", "API,CG").stderr)
        self.assertIn("passes the filters", self.timeline("report", path, "--thread", "poll").stderr)

    def test_what_only_touches_the_chosen_times_is_left_out(self):
        events = [span(f"span{i}", 10 * i, 10) for i in range(3)] + [span("empty", 20, 0, tid=2)]
        events += [event(phase, f"async{i}", 10 * (i + later), id=i)
                   for i in range(3) for later, phase in enumerate("be")]
        path = self.write(events)
        self.assertEqual(figures(self.report(path, "--from", "10us", "--to", "20us")),
                         {"span1": (1, 10000, 10000), "async1": (1, 10000, 10000), "empty": (1, 0, 0)})
        self.assertEqual(set(figures(self.report(path, "--from", "5us", "--to", "5us"))), {"span0", "async0"})

    def test_summaries_are_not_time_of_their_own(self):
        path = self.write([span("Parse", 0, 5, cat=""), span("Total cost", 5, 2, cat=""),
                           span("Total Parse", 0, 5, cat="", tid=2, args={"count": 1, "avg ms": 0})])
        self.assertEqual(self.timeline("flame", path, "--folded").stdout, "Parse 5000\nTotal cost 2000\n")
        self.assertRegex(self.timeline("report", path).stdout, r"summary of other spans\n.*Total Parse\n\Z")
        self.assertIn("Time in spans: 7.00 us", self.timeline("diff", path, path).stdout)

    def test_tree(self):
        path = self.write(PROGRAM)

        def paths(*arguments):
            return [(node["depth"], node["name"], node["count"])
                    for node in self.report(path, "--tree", *arguments)["tree"]]

        self.assertEqual(paths(), [(0, "run", 2), (1, "Collect", 2), (2, "Mark", 1), (1, "Optimize", 1), (0, "wait", 0)])
        self.assertEqual(paths("--name", "Collect"), [(0, "Collect", 2), (1, "Mark", 1)])
        self.assertIn("1.50 ms      Mark  [GC]\n", self.timeline("report", path, "--tree").stdout)
        self.assertEqual(paths("--top", "3"), [(0, "run", 2), (1, "Collect", 2), (2, "Mark", 1)])
        self.assertRegex(self.timeline("report", path, "--tree", "-n", "2").stdout,
                         r"  run  .API.\n.*  Collect  .GC.\n  ... and 3 more;.*\n\Z")
        self.assert_fails(["report", path, "--tree", "--sort", "count"], "--sort")


class Flame(TestCase):
    def boxes(self, *arguments):
        """Each box's label, left edge and width in percent, from the bottom up."""
        picture = ElementTree.fromstring(self.timeline("flame", *arguments).stdout)
        self.assertEqual(len(picture.findall(f".//{SVG}script")), 1)
        return [(box.find(f"{SVG}text").text, float(box.get("x")[:-1]), float(box.get("width")[:-1]))
                for box in picture.find(f"{SVG}svg")]

    def test_boxes_are_as_wide_as_their_time(self):
        self.assertEqual(self.boxes(self.write(PROGRAM), "--isolate", "1"),
                         [("all", 0, 100), ("run", 0, 100), ("Collect", 0, 25), ("Mark", 0, 15), ("Optimize", 25, 10)])

    def test_folded_stacks_give_self_time(self):
        self.timeline("flame", self.write(PROGRAM), "-o", "out.folded")
        self.assertEqual((self.directory / "out.folded").read_text(),
                         "run 9500000\nrun;Collect 1000000\nrun;Collect;Mark 1500000\nrun;Optimize 1000000\n"
                         "wait 1000000\n")

    def test_markup_in_a_name_stays_text(self):
        path = self.write([span(HOSTILE, 0, 1, cat=HOSTILE)])
        self.assertIn('</text><script>alert("&")</script>]]>;', self.boxes(path, "--title", "<b>")[1][0])
        self.assertRegex(self.timeline("flame", path, "--folded").stdout, r"\A[^;\n]+ 1000\n\Z")

    def test_deep_stacks_are_capped_and_lose_no_time(self):
        path = self.write([span("f", i, 2 * (20000 - i)) for i in range(20000)])
        self.assertEqual([label for label, _, _ in self.boxes(path)], ["all"] + ["f"] * 255 + ["(deeper)"])
        lines = self.timeline("flame", path, "--folded").stdout.splitlines()
        self.assertEqual((len(lines), sum(int(line.split()[-1]) for line in lines)), (1000, 40_000_000))


class Diff(TestCase):
    BASE = {"parse": 100_000, "check": 50_000, "tiny": 10}

    def trace(self, lengths, *more, lost=0):
        events = [span(name, i * 1_000_000, length) for i, (name, length) in enumerate(lengths.items())]
        return self.write({"traceEvents": events + list(more),
                           "metadata": {"isolates": [{"id": 1, "name": "main", "overwritten": lost}]}})

    def gate(self, new, *arguments, status):
        return self.timeline("diff", self.trace(self.BASE), new, "--fail-over", "10%", *arguments, status=status)

    def test_changes_come_largest_first(self):
        new = self.trace({"parse": 70_000, "check": 90_000, "emit": 500})
        result = json.loads(self.timeline("diff", self.trace(self.BASE), new, "--json").stdout)
        self.assertEqual([(one["name"], one["change"], one["percent"]) for one in result["changes"]],
                         [("check", 40e6, 80), ("parse", -30e6, -30), ("emit", 5e5, None), ("tiny", -1e4, -100)])
        self.assertRegex(self.gate(new, status=1).stdout, r"! +\+40.0 ms +\+80.0% .* check.*\n +-30.0 ms")

    def test_the_limit_is_exact_and_applies_to_each_span(self):
        self.gate(self.trace(self.BASE), status=0)
        self.gate(self.trace({**self.BASE, "check": 55_000}), status=0)
        self.gate(self.trace({**self.BASE, "check": 55_000.001, "parse": 1}), status=1)
        self.gate(self.trace({**self.BASE, "added": 5000}), status=1)
        self.gate(self.trace({**self.BASE, "check": 99_000}), "--name", "parse", status=0)

    def test_noise_passes_but_is_mentioned(self):
        noisy = self.trace({**self.BASE, "tiny": 30})
        self.assertIn("less than --min-change 1.00 ms", self.gate(noisy, status=0).stderr)
        self.gate(noisy, "--min-change", "0", status=1)
        self.gate(noisy, "--name", "tiny", status=1)

    def test_other_measures(self):
        twice = self.trace(self.BASE, span("parse", 5_000_000, 100_000))
        for measure, status in {"total": 1, "self": 1, "count": 1, "mean": 0, "median": 0, "p99": 0, "max": 0}.items():
            self.gate(twice, "--by", measure, status=status)

    def test_a_trace_that_only_looks_faster_never_passes(self):
        whole = self.trace(self.BASE).read_text()
        cases = {"lacks more": self.trace({"parse": 50_000}, lost=9),
                 "cut short": self.write(whole[:whole.index("check")]),
                 "never finishes": self.trace({"parse": 100_000}, event("B", "check", 2_000_000)),
                 "in common": self.trace({})}
        for words, new in cases.items():
            self.assertIn(words, self.gate(new, status=2).stderr)
        self.gate(cases["lacks more"], "--by", "median", status=0)
        self.assertIn("in common", self.gate(self.trace(self.BASE), "--name", "prase", status=2).stderr)


class Convert(TestCase):
    def converted(self, *paths):
        result = self.timeline("convert", *paths, "-o", "-")
        return json.loads(result.stdout), result.stderr

    def test_our_json_comes_back_whole(self):
        def essentials(trace):
            """Lanes, ids and sites are renumbered, so they are replaced by what they name."""
            lanes = {(one["pid"], one["tid"]): one["args"]["name"]
                     for one in trace["traceEvents"] if one["name"] == "thread_name"}
            sites = {one["id"]: {**one, "id": 0} for one in trace["metadata"]["sites"]}
            events = [{**one, "tid": lanes.get((one["pid"], one.get("tid"))), "id": 0,
                       "site": sites.get(one.get("site"))}
                      for one in trace["traceEvents"] if one["ph"] != "M"]
            return sorted(json.dumps(one, sort_keys=True) for one in events), trace["metadata"]["isolates"]

        native, text = self.record_workload("run.timeline", "run.json")
        self.timeline("convert", text, "-o", "again.timeline")
        for path in (native, text, "again.timeline"):
            trace, notes = self.converted(path)
            self.assertEqual(notes, "")
            self.assertEqual(essentials(trace), essentials(json.loads(text.read_text())))

    def test_foreign_arguments_keep_their_types(self):
        arguments = {"int": -2**63, "real": 0.1, "text": "é\n", "no": False, "none": None,
                     "nested": {"a": [1, {"b": None}], "c": "d"}}
        trace, notes = self.converted(self.write([
            event("B", "a", 1, args=arguments), event("E", "a", 2, args={"result": 7}),
            event("C", "heap", 3, args={"used": 1.5, "free": 2})]))
        self.assertEqual({one["name"]: one["args"] for one in trace["traceEvents"] if one["ph"] != "M"},
                         {"a": {**arguments, "result": 7}, "heap used": {"value": 1.5}, "heap free": {"value": 2}})
        self.assertEqual(notes, "")

    def test_what_cannot_be_kept_is_counted(self):
        _, notes = self.converted(self.write({"samples": [], "traceEvents": [
            span("a", 1, 1, tts=4, args={"long": "x" * 5000}), event("P", "Profile", 1),
            span("b", 2, 1, args={f"k{i}": i for i in range(300)}), event("M", "num_cpus", 0),
            event("C", "c", 1, args={"v": "many"}), event("f", "lost", 1, id=1)]}))
        for words in ("1 event whose phase has no equivalent: P", "1 metadata event: num_cpus",
                      "1 field of events: tts", "1 item beside the events: samples",
                      "1 counter value with no number: c", "1 flow event with no other end: lost",
                      "shortened 1 long", "some arguments of 1 event"):
            self.assertIn(words, notes)

    def test_merged_files_share_a_time_axis(self):
        def starts(*traces):
            merged, notes = self.converted(*map(self.write, traces))
            return [(one["pid"], one["ts"]) for one in merged["traceEvents"] if one["ph"] == "X"], notes

        self.assertEqual(starts([span("a", 50, 1)], [span("a", 20, 1)]), ([(1, 50), (2, 20)], ""))
        self.assertEqual(starts(*({"traceEvents": [span("a", 5, 1)], "beginningOfTime": 17 * 10**14 + late}
                                  for late in (300, 0))), ([(1, 305), (2, 5)], ""))
        self.assertIn("another clock", starts([span("a", 0, 1)], [span("a", 10**12, 1)])[1])


class InAShell(TestCase):
    def test_help_and_the_manuals_cover_every_command_and_option(self):
        self.assertRegex(self.timeline("--version").stdout, r"\Atimeline \d+\.\d+\.\d+\n\Z")
        commands = re.findall(r"^  ([a-z]+)  +[a-z]", self.timeline("--help").stdout, re.MULTILINE)
        self.assertLessEqual({"report", "flame", "diff", "convert"}, set(commands))
        manuals = [(support.ROOT / "docs" / name).read_text().replace("\\-", "-") for name in ("timeline.1", "cli.md")]
        for command in commands:
            text = self.timeline(command, "--help").stdout
            self.assertRegex(text, rf"Examples:\n  .*timeline {command} ")
            self.assertLessEqual(max(map(len, text.splitlines())), 80, command)
            for word in [command] + re.findall(r"^  (?:-\w, |    )(--[\w-]+)", text, re.MULTILINE):
                for manual in manuals:
                    self.assertTrue(word in manual, f"{command}: {word}")

    def test_mistakes_are_named(self):
        path = self.write(PROGRAM)
        for arguments, words in [([], "Usage"), (["reprot"], "reprot"), (["report"], "FILE"),
                                 (["report", path, "--trea"], "--trea"), (["diff", path, path, "x"], "unexpected x"),
                                 (["report", path, "--from", "5"], "unit"), (["report", path, "--top"], "--top"),
                                 (["report", path, "--name", "a", "--name", "b"], "twice"),
                                 (["diff", path, path, "--fail-over", "0.1"], "10%"), (["diff", "-", "-"], "only one"),
                                 (["convert", path], "-o"), (["convert", path, "-o", "out.txt"], ".pftrace"),
                                 (["flame", path, "-o", "other.json"], ".svg"), (["flame", path, "-o", "x.png"], ".svg"),
                                 (["flame", path, "-o", "no/such/folder.svg"], "no/such")]:
            self.assert_fails(arguments, words)

    def test_an_input_is_never_overwritten(self):
        path = self.write(PROGRAM, "in.json")
        (self.directory / "soft.json").symlink_to(path)
        os.link(path, self.directory / "hard.json")
        for command in (["convert", self.write([])], ["flame"]):
            for output in ("./in.json", "soft.json", "hard.json"):
                self.assert_fails([*command, path, "-o", output], "also an input")
        with path.open() as standard_input:
            self.timeline("convert", "-", "-o", path, stdin=standard_input, status=2)
        self.assertEqual(json.loads(path.read_text()), PROGRAM)

    def test_a_closed_pipe_is_quiet_and_a_full_disk_is_not(self):
        path = self.write([span(f"f{i}", i, 1) for i in range(3000)])
        for command in (["report"], ["report", "--tree"], ["flame"], ["convert", "-o", "-"]):
            reader, writer = os.pipe()
            os.close(reader)
            with open(writer, "w") as closed, open("/dev/full", "w") as full:
                options = {"capture_output": False, "stderr": subprocess.PIPE}
                self.assertEqual(self.timeline(*command, path, stdout=closed, status=-13, **options).stderr, "")
                self.assertIn("No space left", self.timeline(*command, path, stdout=full, status=2, **options).stderr)

    def test_colour_is_only_for_a_terminal_and_names_cannot_drive_one(self):
        path = self.write([span(HOSTILE, 0, 1, cat="GC," + HOSTILE), event("E", HOSTILE + "x", 5),
                           event("B", HOSTILE, 9, tid=2, args={"a": HOSTILE}),
                           event("M", "thread_name", 0, args={"name": HOSTILE})])

        def on_terminal(**env):
            terminal, device = pty.openpty()
            with open(terminal, "rb", buffering=0) as screen, open(device, "wb") as output:
                self.timeline("report", path, capture_output=False, stdout=output, stderr=subprocess.DEVNULL,
                              env={"TERM": "xterm", "NO_COLOR": "", **env})
                return screen.read(4096)

        self.assertIn(b"\x1b[1m", on_terminal())
        self.assertNotIn(b"\x1b", on_terminal(NO_COLOR="1"))
        for command in (["report"], ["report", "--tree"], ["report", "--json"], ["diff", self.write([])]):
            result = self.timeline(*command, path)
            self.assertNotRegex(result.stdout + result.stderr, "[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]")
        self.assertEqual(self.report(path)["spans"][0]["name"], HOSTILE)
        latin = self.write(b'[{"ph":"X","name":"caf\xe9","ts":0,"dur":1}]')
        self.assertEqual(self.report(latin)["spans"][0]["name"], "caf\ufffd")


if __name__ == "__main__":
    unittest.main()
