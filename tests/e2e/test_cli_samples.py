"""Reading samples: their paths, their names, and the formats that they go to and come from."""

import gzip
import json
import os
import pathlib
import random
import re
import shutil

import cli_support
import support
from cli_support import span

SCRIPT, NATIVE = 0x28, 0x29
SAMPLE = 10


def trace_of(spans, samples):
    """Our JSON. A sample is its time in microseconds, its weight, and its frames, outermost first:
    "name" or "name:line" for a script's, "[name]" for a script's C function, and a number for a
    native one."""
    labels, frames, events = [{"name": "/gone/libx.so", "function": "ab12"}], [], []
    for time, weight, stack in samples:
        outer = 0
        for frame in stack:
            if isinstance(frame, int):
                fields = {"type": NATIVE, "label": 1, "place": hex(frame)}
            else:
                name, _, line = frame.strip("[]").partition(":")
                labels.append({"name": name, "file": "[C]"} if frame[0] == "[" else
                              {"name": name, "file": f"{name}.lua", "line": 1})
                fields = {"type": SCRIPT, "label": len(labels), "place": hex(int(line or 0))}
            frames.append({**fields, "outer": outer})
            outer = len(frames)
        events.append({"kind": SAMPLE, "isolate": 1, "thread": 1, "stream": "Samples",
                       "start_ns": time * 1000, "value": hex(weight), "frame": outer})
    return {"traceEvents": spans, "metadata": {"isolates": [{"id": 1, "name": "main"}],
                                               "labels": labels, "frames": frames, "samples": events}}


class TestCase(cli_support.TestCase):
    def folded(self, path, *options, **more):
        lines = self.timeline("flame", path, "--of", "samples", "--folded", *options, **more).stdout
        return {stack: int(weight) for stack, weight in
                (line.rsplit(" ", 1) for line in lines.splitlines())}

    def pprof(self, *arguments):
        go = support.provided("go") / "bin/go"
        env = {"HOME": self.directory, "XDG_CONFIG_HOME": self.directory, "GOTOOLCHAIN": "local"}
        support.run(go, "telemetry", "off", env=env)
        return support.run(go, "tool", "pprof", *arguments, env=env, cwd=self.directory).stdout


class Paths(TestCase):
    def setUp(self):
        super().setUp()
        self.trace = self.write(trace_of(
            [span("request", 10, 40, args={"route": "/a"}), span("Mark", 20, 10, cat="GC"),
             span("f", 31, 9, cat="Calls"), span("request", 60, 10, args={"route": "/b"}),
             span("elsewhere", 10, 90, tid=2)],
            [(10, 1, ["f:3", 0x10]), (20, 2, ["f:4", "f:5"]), (35, 4, ["f:3", "[rep]", 0x20]),
             (50, 8, [0x10, 0x20]), (65, 16, ["g:2"]), (80, 32, [])]))

    def test_a_path_is_the_spans_then_the_script_then_what_it_called(self):
        self.assertEqual(self.folded(self.trace), {
            "request;f": 1, "request;Mark;f;f": 2, "request;f;rep;libx.so+0x20": 4,
            "libx.so+0x10;libx.so+0x20": 8, "request;g": 16, "(no stack)": 32})

    def test_a_row_counts_recursion_once_and_the_report_says_what_it_rests_on(self):
        report = self.report(self.trace, "--of", "samples")
        self.assertEqual(cli_support.figures(report)["f"], (3, 7, 3))
        self.assertEqual(cli_support.figures(report)["request"], (4, 23, 0))
        self.assertEqual(report["samples"], {"count": 6, "total_ns": 63, "in_trace": 6, "near_loss": 0})
        self.assertIn("23 ns of CPU time in 4 samples, of the trace's 6", self.timeline(
            "report", self.trace, "--of", "samples", "--name", "request").stdout)

    def test_filters(self):
        for options, expected in {
            "--name f": {"f": 1, "f;f": 2, "f;rep;libx.so+0x20": 4},
            "--arg route=/b": {"request;g": 16},
            "--name request --split route --depth 1": {"request: /a": 7, "request: /b": 16},
            "--from 10us --to 40us --exclude-file [C]": {"request;f;libx.so+0x20": 4,
                                                         "libx.so+0x10;libx.so+0x20": 8},
            "--to 10us -x Mark": {"request;f": 1, "request;f;f": 2},
            "--stream Native": {"libx.so+0x10": 1, "libx.so+0x20": 4, "libx.so+0x10;libx.so+0x20": 8},
            "--stream GC": {"Mark": 2},
            "--thread 2": {},
            "--inverted --name f": {"f;request": 5, "f;f;Mark;request": 2},
            "--lines --name f --depth 1": {"f (f.lua:3)": 5, "f (f.lua:4)": 2},
        }.items():
            with self.subTest(options):
                self.assertEqual(self.folded(self.trace, *options.split()), expected)

    def test_random_samples_belong_to_the_spans_that_hold_their_times(self):
        chance = random.Random(1)
        spans = []

        def nest(start, end):
            while (start := chance.randint(start, end)) < end:
                spans.append(span(chance.choice("abc"), start, chance.randint(1, end - start)))
                inner, start = start, start + spans[-1]["dur"]
                nest(inner + 1, max(inner + 1, start))

        for start in range(0, 4000, 100):
            nest(start, start + 100)
        samples = [(time, chance.randint(1, 9), ["f"]) for time in range(4001)]
        expected = {}
        for time, weight, _ in samples:
            path = ";".join([each["name"] for each in spans
                             if each["ts"] <= time < each["ts"] + each["dur"]] + ["f"])
            expected[path] = expected.get(path, 0) + weight
        self.assertEqual(self.folded(self.write(trace_of(spans, samples))), expected)

    def test_every_format_gives_the_same_answer(self):
        for name in "a.timeline", "a.json", "a.pftrace":
            self.timeline("convert", self.trace, "-o", name)
            self.assertEqual(self.folded(name, "--lines"), self.folded(self.trace, "--lines"))

    def test_perfetto_has_each_sample_on_its_thread_with_its_stack(self):
        self.timeline("convert", self.trace, "-o", "a.pftrace")
        support.trace_health(self.directory / "a.pftrace")
        rows = support.trace_sql(self.directory / "a.pftrace", """
            select ts, pid, tid, depth, f.name from perf_sample join thread using (utid)
            join process using (upid) join stack_profile_callsite c on c.id = callsite_id
            join stack_profile_frame f on f.id = frame_id order by ts""")
        self.assertEqual([tuple(row.values()) for row in rows], [
            (10000, 1, 1, 0, "f"), (20000, 1, 1, 1, "f"), (35000, 1, 1, 2, "libx.so+0x20"),
            (50000, 1, 1, 1, "libx.so+0x20"), (65000, 1, 1, 0, "g"), (80000, 1, 1, 0, "(no stack)")])

    def test_pprof_reads_samples_and_time(self):
        def top(*options):
            lines = self.pprof("-top", "-unit=ns", "-nodefraction=0", *options, "a.pprof")
            return {name: (int(own), int(total)) for own, total, name in
                    re.findall(r"^ *(\d+)\w* +\S+% +\S+% +(\d+)\w* +\S+% +(.*)", lines, re.MULTILINE)}

        for of in "time", "samples":
            self.timeline("convert", self.trace, "--of", of, "-o", "a.pprof")
            self.assertTrue(gzip.decompress((self.directory / "a.pprof").read_bytes()))
            figures = cli_support.figures(self.report(self.trace, "--of", of))
            self.assertEqual(top(), {name: (own, total) for name, (_, total, own) in figures.items()})
        self.assertEqual(top("-lines")["f f.lua:3"], (1, 5))

    def test_diff_fails_only_past_the_error_of_sampling(self):
        def run(count):
            return self.write(trace_of([], [(time, 10**7, ["f"]) for time in range(count)]))

        self.timeline("diff", run(20), run(30), "--of", "samples", "--fail-over", "10%")
        result = self.timeline("diff", run(200), run(300), "--fail-over", "10%", status=1)
        self.assertIn("2.00 s of CPU time in 200 samples, then 3.00 s", result.stdout)

    def test_what_cannot_be_answered_is_refused(self):
        self.assert_fails(["report", self.write([span("a", 0, 1)]), "--of", "samples"], "has no samples")
        self.assert_fails(["report", self.trace, "--of", "cpu"], "--of takes")
        self.assert_fails(["report", self.trace, "--of", "samples", "--sort", "p99"], "only a total")
        self.assert_fails(["convert", self.trace, "--of", "time", "-o", "a.json"], "--of is for .pprof")


class NativeNames(TestCase):
    def setUp(self):
        super().setUp()
        self.program = self.directory / "shop"
        shutil.copy(support.compile_program("sampled_names.cpp", "-Wl,--build-id"), self.program)
        support.run(self.program, cwd=self.directory,
                    env={"TIMELINE_STREAMS": "API,Samples", "TIMELINE_OUT": "a.timeline"})

    def assert_named(self, **more):
        stacks = "\n".join(self.folded("a.timeline", **more))
        self.assertRegex(stacks, r"(?m)^checkout;.*;main;shop::Cart::total\(int\);inlined_loop$")
        self.assertRegex(stacks, r"(?m)^_start;.*;main;ends_in_a_call;finish;inlined_loop$")

    def assert_offsets(self):
        result = self.timeline("flame", "a.timeline", "--of", "samples", "--folded")
        self.assertRegex(result.stdout, r"(?m);shop\+0x[0-9a-f]+ \d+$")
        self.assertNotRegex(result.stdout, "finish|Cart|;main;")
        return result.stderr

    def test_inlined_and_cxx_names_from_the_binary_or_a_debug_file(self):
        self.assert_named()
        self.assertIn("--of samples shows", self.timeline("report", "a.timeline").stdout)
        for name in "a.json", "a.pftrace":
            self.timeline("convert", "a.timeline", "-o", name)
            self.assertEqual(self.folded(name), self.folded("a.timeline"))
            self.assertEqual(self.folded(name, "a.timeline"), self.folded("a.timeline"))
        (self.directory / "debug").mkdir()
        support.run("objcopy", "--only-keep-debug", self.program, self.directory / "debug/shop.debug")
        support.run("strip", "--strip-debug", self.program)
        self.assertRegex("\n".join(self.folded("a.timeline")), "(?m);main;ends_in_a_call;finish$")
        support.run("strip", self.program)
        self.assert_offsets()
        self.assert_named(env={"TIMELINE_DEBUG_PATH": f"/nowhere:{self.directory}/debug"})

    def test_a_binary_that_changed_or_is_no_file_gives_offsets(self):
        other = support.compile_program("sampled_names.cpp", "-Wl,--build-id=0x1234abcd")
        for replace in (lambda path: shutil.copy(other, path), os.mkfifo,
                        lambda path: path.symlink_to("/dev/zero"), lambda path: path.write_text("text")):
            self.program.unlink()
            replace(self.program)
            self.assertIn("shop is missing or has changed", self.assert_offsets())


class Shares(TestCase):
    def test_samples_agree_with_exact_calls(self):
        """Work is counted in steps of one loop, which holds on a loaded machine as time does not."""
        script = self.write("""
            local function step() local x = 0 for i = 1, 100000 do x = x + i % 7 end return x end
            local function heavy() for _ = 1, 3 do step() end end
            local function light() step() end
            while os.clock() < 2 do if math.random(2) == 1 then heavy() else light() end end
        """, "work.lua")
        support.run(support.TIMELINE_LUA, "--streams", "Calls,Samples", "--out", "a.timeline", script,
                    cwd=self.directory)
        calls = cli_support.figures(self.report("a.timeline"))
        sampled = cli_support.figures(self.report("a.timeline", "--of", "samples"))
        exact = 3 * calls["heavy"][0] / calls["step"][0]
        count = sampled["heavy"][0] + sampled["light"][0]
        self.assertGreater(count, 50)
        self.assertAlmostEqual(sampled["heavy"][1] / (sampled["heavy"][1] + sampled["light"][1]),
                               exact, delta=5 * (exact * (1 - exact) / count) ** 0.5)


class CpuProfiles(TestCase):
    SEED = support.ROOT / "tests/fuzz/seeds/cpuprofile/small.cpuprofile"

    def test_a_sample_lasts_until_the_next_and_idle_ones_are_left_out(self):
        profile = json.loads(self.SEED.read_text())
        for text in json.dumps(profile), "\ufeff" + json.dumps(profile, indent=4, sort_keys=True):
            self.assertEqual(self.folded(self.write(text), "--lines"), {
                "(anonymous) (/app/a.js:1)": 100000, "(anonymous) (/app/a.js:1);fib (/app/a.js:3)": 650000,
                "(garbage collector)": 50000})

    def test_what_node_writes(self):
        script = self.write("function fib(n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); } fib(33);", "a.js")
        support.run(support.require("node"), "--cpu-prof", "--cpu-prof-name=a.cpuprofile", script,
                    cwd=self.directory)
        profile = json.loads((self.directory / "a.cpuprofile").read_text())
        fib = {node["id"] for node in profile["nodes"] if node["callFrame"]["functionName"] == "fib"}
        row = next(row for row in self.report("a.cpuprofile")["spans"] if row["name"] == "fib")
        self.assertEqual((row["count"], pathlib.Path(row["file"]), row["line"]),
                         (sum(node in fib for node in profile["samples"]), script.resolve(), 1))

    def test_damage_is_named(self):
        profile = json.loads(self.SEED.read_text())
        for change, words in (({"timeDeltas": []}, "as many"), ({"samples": [9] * 6}, "is no node"),
                              ({"timeDeltas": [-10**6] * 6}, "no time"), ({"endTime": None}, "endTime"),
                              ({"nodes": profile["nodes"] * 2}, "of its own")):
            self.assert_fails(["report", self.write({**profile, **change})], words)
        self.assert_fails(["report", self.write(self.SEED.read_text()[:-9])], "bad JSON")

    def test_a_ring_of_calls_is_cut_and_too_many_frames_are_refused(self):
        def ring(count):
            return self.write({"nodes": [{"id": 1, "callFrame": {"functionName": "f"}, "children": [1]}],
                               "startTime": 0, "endTime": 2, "samples": [1] * count, "timeDeltas": [1] * count})

        self.assertEqual(self.folded(ring(1)), {"(outer frames)" + ";f" * 200: 1000})
        self.assert_fails(["report", ring(500000)], "over 100000000 frames")
