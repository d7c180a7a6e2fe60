"""report, flame and diff on more files than they merge. The judge is one merged file of the same."""

import collections
import json
import os
import subprocess
import unittest

import cli_support
import support

PROCESSES = 12


def counts_by_group(report, name="Request"):
    return {row["argument"]: row["count"] for row in report["spans"] if row["name"] == name}


def without_ids(value):
    """A merge gives isolates and threads new ids, and tells namesakes apart."""
    if isinstance(value, dict):
        return {key: without_ids(item) for key, item in value.items()
                if key not in ("isolate", "thread", "time")}
    return [without_ids(item) for item in value] if isinstance(value, list) else value


class Fleet(cli_support.TestCase):
    def member(self, seed, requests, *names, **env):
        folder = self.directory / "fleet"
        folder.mkdir(exist_ok=True)
        support.run(support.compile_program("fleet_member.c"), str(seed), str(requests), *names,
                    cwd=folder, env=env)

    def record_fleet(self):
        """Process N serves N requests between its files, on the host web(N % 3)."""
        for number in range(1, PROCESSES + 1):
            self.member(number, number, f"{number}a.json", f"{number}b.json",
                        TIMELINE_TAGS=f"zone=b,release={'1.4' if number > 4 else '1.3'}")
            for path in (self.directory / "fleet").glob(f"{number}[ab].json"):
                trace = json.loads(path.read_text())
                trace["metadata"]["origins"][0]["host"] = f"web{number % 3}"
                trace["metadata"]["origins"][0]["wall_offset_ns"] = 1700000000 * 10**9
                path.write_text(json.dumps(trace))
            self.timeline("convert", f"fleet/{number}b.json", "-o", f"fleet/{number}c.timeline")
        self.timeline("convert", "fleet", "-o", "merged.timeline")

    def test_the_answers_are_those_of_a_merge(self):
        self.record_fleet()
        whole = self.report("merged.timeline")
        self.assertEqual(counts_by_group(whole), {"": PROCESSES * (PROCESSES + 1)})
        middle = f"{whole['duration_ns'] // 2}ns"
        for options in ([], ["--tree"], ["--inverted"], ["--from", middle], ["--to", middle],
                        ["--split", "route", "--group-by", "host"], ["--arg", "route=/b"]):
            with self.subTest(options):
                many, merged = (self.report(source, *options) for source in ("fleet", "merged.timeline"))
                for key in ("events", "duration_ns", "spans", "tree", "collector", "open", "logs", "losses"):
                    self.assertEqual(without_ids(many.get(key)), without_ids(merged.get(key)), key)
                for key in ("coverage", "origins"):
                    self.assertCountEqual(without_ids(many[key]), without_ids(merged[key]))
                self.assertEqual(*(sum(each["count"] for each in report["frames"])
                                   for report in (many, merged)))
        self.assertEqual(*(self.timeline("flame", source, "--folded").stdout
                           for source in ("fleet", "merged.timeline")))

    def test_which_machine_and_which_release(self):
        self.record_fleet()
        requests = {number: 2 * number for number in range(1, PROCESSES + 1)}
        by_host = collections.Counter()
        for number, count in requests.items():
            by_host[f"web{number % 3}"] += count
        old = sum(requests[number] for number in range(1, 5))
        new = sum(requests.values()) - old
        for source in ("fleet", "merged.timeline"):
            with self.subTest(source):
                def counts(*options):
                    return counts_by_group(self.report(source, *options))
                self.assertEqual(counts("--group-by", "host"), by_host)
                self.assertEqual(counts("--group-by", "release"), {"1.3": old, "1.4": new})
                self.assertCountEqual(counts("--group-by", "process").values(), requests.values())
                self.assertEqual(counts("--host", "web1"), {"": by_host["web1"]})
                self.assertEqual(counts("--tag", "release=*.4", "--tag", "zone"), {"": new})
                self.assertEqual(counts("--tag", "release=2"), {})
                self.assertEqual({each["host"] for each in self.report(source, "--host", "web1")["origins"]},
                                 {"web1"})
                changes = json.loads(self.timeline(
                    "diff", source, "--old-tag", "release=1.3", "--tag", "release=1.4", "--name",
                    "Request", "--by", "max", "--json").stdout)["changes"]
                self.assertEqual([(each["old"]["count"], each["new"]["count"]) for each in changes],
                                 [(old, new)])
                self.assertIn('has a "colour" to group by',
                              self.timeline("report", source, "--group-by", "colour").stderr)
                self.assertRegex(self.timeline("report", source).stdout,
                                 r"Connection \(async\)  \{seed: 1\}  in odd of web1/\d+")
        self.assertEqual(counts_by_group(self.report("fleet", "--group-by", "isolate")),
                         {"odd": 72, "even": 84})
        self.assert_fails(["diff", "fleet"], "--old-tag")

    def test_percentiles_of_very_many_operations_are_marked_and_within_one_percent(self):
        for number in range(17):
            self.member(number, 6000, f"{number}.timeline")
        self.timeline("convert", "fleet", "-o", "merged.timeline")
        many, merged = ({row["name"]: row for row in self.report(source)["spans"]}["Request"]
                        for source in ("fleet", "merged.timeline"))
        self.assertEqual((many["count"], many["approximate"], merged["approximate"]), (102000, True, False))
        for key in ("median_ns", "p99_ns"):
            self.assertAlmostEqual(many[key], merged[key], delta=merged[key] / 100)
        self.assertRegex(self.timeline("report", "fleet").stdout, r"~\S+ .s +~\S+ .s +\S+ .?s  Request")
        self.assertIn("within 1%", self.timeline("diff", "fleet", "fleet", "--by", "p99").stdout)

    def test_other_tools_files_and_strays(self):
        for number in range(20):
            self.write([cli_support.span("Parse", number, 5)], f"{number}.json")
        self.write({"name": "package"}, "package.json")
        result = self.timeline("report", ".", "--json")
        self.assertEqual(cli_support.figures(json.loads(result.stdout)), {"Parse": (20, 100000, 100000)})
        self.assertIn("left out: ./package.json", result.stderr)
        self.assert_fails(["report", *sorted(self.directory.glob("*.json"))], "package.json")

    def test_a_json_file_is_placed_by_its_facts_whatever_comes_before_them(self):
        for number in range(20):
            events = [{"ph": "?"}, *(cli_support.span("Parse", 10 * start, 5) for start in range(4)),
                      {**cli_support.span("Parse", 40, 5), "args": {"ratio": float("nan"), "list": [{}]}}]
            origin = {"recorder": hex(1 + number // 2), "host": f"host{number // 2}",
                      "first_isolate": 1, "last_isolate": 2**32 - 1}
            facts = {"isolates": [{"id": 1, "name": "main"}], "origins": [origin]}
            self.write({"traceEvents": events, "metadata": facts}, f"{number}.json")
        report = json.loads(self.timeline("report", ".", "--json", "--host", "host3").stdout)
        self.assertEqual(cli_support.figures(report), {"Parse": (5, 25000, 25000)})

    def peak_memory(self, *arguments):
        """In bytes, on one core. It is never less than this process's own, as that forks."""
        process = subprocess.Popen(
            ["taskset", "-c", str(min(os.sched_getaffinity(0))), support.TIMELINE, *arguments],
            cwd=self.directory)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        self.assertEqual(process.returncode, 0)
        return usage.ru_maxrss * 1024

    def test_the_json_files_of_one_process_are_held_packed(self):
        self.member(1, 4000, "0.json")
        events, files = self.report("fleet")["events"], 150
        for number in range(1, files):
            os.link(self.directory / "fleet/0.json", self.directory / f"fleet/{number}.json")
        slot_bytes = 32
        self.assertLess(self.peak_memory("flame", "fleet", "-o", "all.folded"), files * events * slot_bytes)
        self.assertEqual((self.directory / "all.folded").read_text(),
                         self.timeline("flame", "fleet/0.json", "--folded").stdout)

    def test_memory_does_not_follow_the_number_of_files(self):
        self.write([cli_support.span("Parse", 10 * number, 5, args={"text": "x" * 200})
                    for number in range(2000)], "0.json")

        def peak_memory(files):
            for number in range(1, files):
                (self.directory / f"{number}.json").unlink(missing_ok=True)
                os.link(self.directory / "0.json", self.directory / f"{number}.json")
            peak = self.peak_memory("flame", ".", "--split", "text", "-o", "all.folded")
            self.assertEqual((self.directory / "all.folded").read_text().split()[-1], str(files * 10**7))
            return peak
        few = peak_memory(20)
        self.assertLess(peak_memory(300), 1.2 * few)


if __name__ == "__main__":
    unittest.main()
