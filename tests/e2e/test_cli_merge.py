"""Several files, or a folder, are one trace to every command."""

import gzip
import json
import resource
import shutil
import sys
import unittest

import support
from cli_support import TestCase, figures, span

RELEASED = support.ROOT / "tests/fixtures/version1-run"

# A child's peak starts as its parent's, so the parent must be small. Each core would add a reader.
PEAK = """
import os, sys
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
_, _, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(usage.ru_maxrss, file=sys.stderr)
"""


def counts(report):
    return {name: count for name, (count, _, _) in figures(report).items()}


class OneProcess(TestCase):
    def leave_files(self, mode, status=0):
        folder = self.directory / "files"
        folder.mkdir()
        support.run(support.compile_program("cli_parts.c"), mode, cwd=folder, status=status)
        return sorted(folder.iterdir())

    def test_the_parts_of_a_rotation_are_one_run_to_every_command(self):
        parts = self.leave_files("rotate")
        self.assertGreater(len(parts), 3)
        self.write("not a trace", "files/notes.txt")
        self.timeline("convert", *reversed(parts), "-o", "whole.timeline")
        self.timeline("convert", "files", "-o", "whole.json")
        for path in ("files", "whole.timeline", "whole.json"):
            report = self.report(path)
            self.assertEqual(counts(report), {"Work": 41_000, "Request": 200}, path)
            self.assertEqual([(one["name"], one["kept"]) for one in report["isolates"]], [("main", 41_400)])
            self.assertEqual(report["open"], [])
            self.assertEqual({len(one["intervals"]) for one in report["coverage"]}, {1})
            self.assertFalse(any(report["losses"].values()), report["losses"])
        self.assertEqual(self.timeline("flame", "files", "--folded").stdout,
                         self.timeline("flame", "whole.json", "--folded").stdout)
        self.timeline("diff", "files", "whole.json", "--fail-over", "0%")
        self.assert_fails(["convert", "files", "-o", parts[1]], "also an input")

    def test_a_missing_part_is_a_gap_in_coverage(self):
        parts = self.leave_files("rotate")
        parts[2].unlink()
        report = self.report("files")
        self.assertEqual([len(one["intervals"]) for one in report["coverage"] if one["stream"] == "API"], [2])
        self.assertEqual(report["open"], [])

    def test_a_recording_and_its_crash_file_hold_each_event_once(self):
        self.assertEqual(len(self.leave_files("killed", status=-9)), 2)
        report = self.report("files")
        self.assertEqual(counts(report), {"Work": 1000, "Serve": 0})
        self.assertEqual([one["name"] for one in report["open"]], ["Serve"])
        self.assertEqual([one["kept"] for one in report["isolates"]], [1000])
        self.assertFalse(any(report["losses"].values()), report["losses"])

    def test_large_files_stay_packed(self):
        """Four million events are 128 MB as slots."""
        self.leave_files("flood")
        cap = 64 << 20
        for output in ("files/whole.timeline", "again.timeline"):  # the second meets each event twice
            self.timeline("convert", "files", "-o", output,
                          preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (cap, cap)))
            self.assertEqual(counts(self.report(output)), {"Work": 4_000_000})

    def test_memory_does_not_follow_the_events(self):
        for mode, spans in ("flood", 4_000_000), ("dumps", 1_200_000):
            with self.subTest(mode):
                self.setUp()
                self.leave_files(mode)
                result = support.run(sys.executable, "-Sc", PEAK, support.TIMELINE, "report", "files", "--json",
                                     cwd=self.directory, env={"TMPDIR": self.directory})
                self.assertEqual(counts(json.loads(result.stdout)), {"Work": spans})
                self.assertLess(int(result.stderr), 24 << 10)
                self.assertEqual([path.name for path in self.directory.iterdir()], ["files"])

    def test_the_answer_is_the_same_with_no_room_for_the_scratch_file(self):
        self.leave_files("dumps")
        expected = self.timeline("report", "files", "--json").stdout
        cap = 1 << 20
        for options in ({"env": {"TMPDIR": "missing"}},
                        {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (cap, cap))}):
            self.assertEqual(self.timeline("report", "files", "--json", **options).stdout, expected)


class Released(TestCase):
    def test_every_choice_of_files_of_one_run_gives_one_answer(self):
        expected = self.report(RELEASED / "dump.timeline.gz")
        self.assertEqual(counts(expected),
                         {"Work": 45, "Request": 40, "Serve": 1, "Coroutine": 1, "Draw": 1, "Copy": 1, "Screen": 2})
        self.assertEqual(expected["logs"]["error"], 1)
        for names in (["dump.json.gz"], ["part.000002.timeline.gz", "part.000001.timeline.gz"],
                      ["early.json.gz", "dump.timeline.gz"], ["."]):
            report = self.report(*(RELEASED / name for name in names))
            self.assertEqual({**report, "origins": []}, expected, names)

    def test_two_processes_with_one_pid_stay_apart(self):
        trace = json.loads(gzip.decompress((RELEASED / "dump.json.gz").read_bytes()))
        first = self.write(trace)
        for event in trace["traceEvents"]:
            event["ts"] = event.get("ts", 0) + 1
        report = self.report(first, self.write(trace, "twin.json"))
        self.assertEqual([one["name"] for one in report["isolates"]], ["main", "main (twin.json)"])
        self.assertEqual(counts(report)["Request"], 80)


class OtherTools(TestCase):
    def test_a_folder_of_compiles_adds_up(self):
        (self.directory / "build").mkdir()
        for i in range(3):
            self.write({"traceEvents": [span("Frontend", 0, 100, pid=90 - i)],
                        "beginningOfTime": 17 * 10**14 + 1000 * i}, f"build/{i}.json")
        shutil.copy(support.TIMELINE, self.directory / "build/0.o")
        self.write([{"directory": ".", "command": "cc -c 0.c"}], "build/compile_commands.json")
        self.assertIn("left out: build/compile_commands.json", self.timeline("report", "build").stderr)
        self.assert_fails(["report", "build/0.json", "build/compile_commands.json"], "no event that can be read")
        report = self.report("build")
        self.assertEqual(figures(report), {"Frontend": (3, 300_000, 300_000)})
        self.assertEqual(report["duration_ns"], 2_100_000)
        self.assertEqual([one["id"] for one in report["isolates"]], [88, 89, 90])


if __name__ == "__main__":
    unittest.main()
