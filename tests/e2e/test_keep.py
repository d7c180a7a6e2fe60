"""Recordings and crash files, as other programs see them."""

import json
import struct
import subprocess
import unittest

import support

FIXTURES = support.ROOT / "tests/fixtures"
FLOOD = 8 * 100_000
KILLED = -9


class PackedRun:
    """The head slots of a run, read as docs/format.md says."""

    def __init__(self, data, at):
        self.data, self.at = data, at

    def number(self, length):
        self.at += length
        return int.from_bytes(self.data[self.at - length:self.at], "little")

    def coded(self, code):
        return self.number((0, 1, 2, 3, 4, 5, 6, 8)[code & 7])

    def events(self, slots):
        """Yields (head, start, end); the end means something only for a span."""
        heads, slot, new_head, time = {}, 0, 0, 0
        while slot < slots:
            word = self.number(2)
            place = word >> 1 & 511
            if place == 511:
                lengths = self.number(1)
                new_head ^= self.coded(lengths)
                self.coded(lengths >> 3)
                heads[place] = (new_head & 0xffffff) << 40 | new_head >> 24 << 8 | 0xff
            head = heads[slot] = heads[place]
            if word & 1:
                step, value = self.coded(word >> 10), self.coded(word >> 13)
                step = -(step + 1) // 2 if step & 1 else step // 2
            else:
                word |= self.number(2) << 16
                step, value = word >> 10 & 2047, word >> 21
            time = (time + step) % (1 << 64)
            yield head, time - value, time
            for _ in range(head >> 17 & 127):
                widths = self.number(1)
                self.number(sum((0, 2, 4, 8)[widths >> shift & 3] for shift in (0, 2, 4, 6)))
            slot += 1 + (head >> 17 & 127)


def events_of_chunk(data, chunk, start, end):
    if chunk == 8:
        for head, _, first, value in struct.iter_unpack("<QQQQ", data[start:end]):
            yield head, first, value
    if chunk == 16:
        (runs,) = struct.unpack_from("<I", data, start + 20)
        at = start + 24 + 4 * runs
        for slots, size in struct.iter_unpack("<HH", data[start + 24:at]):
            yield from PackedRun(data, at).events(slots)
            at += size


def spans_by_the_specification(data):
    """Each span's (name, start, end) in a .timeline file, read as docs/format.md says."""
    assert data[:8] == b"\x89TLINE\r\n"
    labels, spans, at = {}, [], 16
    while at < len(data):
        chunk, size = struct.unpack_from("<II", data, at)
        record, at = at + 8, at + 8 + size
        while chunk == 3 and record < at:
            size, label, _, _, length = struct.unpack_from("<IIIIH", data, record)
            labels[label] = data[record + 24:record + 24 + length].decode()
            record += size
        spans += [(labels[head >> 40], start, end)
                  for head, start, end in events_of_chunk(data, chunk, record, at)
                  if head & 0xfff == 0x0ff and not head >> 12 & 1]
    assert chunk == 10
    return spans


class Fixtures(support.TestCase):
    def test_perfetto_and_the_specification_agree_on_both_files(self):
        for version in ("version1", "version2"):
            with self.subTest(version):
                self.check_fixtures(version)

    def check_fixtures(self, version):
        expected = spans_by_the_specification((FIXTURES / f"{version}.timeline").read_bytes())
        self.assertEqual(len(expected), 6)
        names = ", ".join(f"'{name}'" for name, _, _ in expected)
        for fixture in sorted(FIXTURES.glob(f"{version}*.timeline*")):
            output = self.directory / f"{fixture.name}.pftrace"
            support.run(support.TIMELINE, "convert", fixture, "-o", output)
            # Two spans, and the frame that the last mark began.
            self.assertEqual(support.trace_health(output)["unfinished_slices"], 3)
            rows = support.trace_sql(output,
                                     f"select name, ts, dur from slice where name in ({names})")
            self.assertCountEqual([(row["name"], int(row["ts"]), int(row["ts"]) + int(row["dur"]))
                                   for row in rows], expected)


class Restart(support.TestCase):
    def test_an_orphan_does_not_keep_a_restart_from_the_file(self):
        program, out = support.compile_program("keep.c"), self.directory / "run.timeline"
        with subprocess.Popen([program, "orphan"], stdin=subprocess.PIPE,
                              env=support.environment(TIMELINE_OUT=out)) as first:
            self.assertEqual(first.wait(), KILLED)
            self.assertTrue(out.exists())
            second = support.run(program, "flood", status=KILLED,
                                 env={"TIMELINE_OUT": out, "TIMELINE_STREAMS": "GC"})
        self.assertEqual(second.stdout, "")
        self.assertEqual(len(spans_by_the_specification(out.read_bytes())), FLOOD)


class FullDisk(support.TestCase):
    """The disk is a small tmpfs that only the test can see."""

    def flood(self, size, **settings):
        """Returns what the program printed, and the counts of the one file that it left."""
        unshare = [support.require("unshare"), "--map-root-user", "--mount"]
        if support.run(*unshare, "true", status=None).returncode != 0:
            support.not_run("this user cannot make a mount namespace")
        (self.directory / "disk").mkdir()
        script = f'mount -t tmpfs -o size={size} none disk && ("$0" flood; echo $?; cp -r disk copy)'
        *errors, status = support.run(
            *unshare, "sh", "-c", script, support.compile_program("keep.c"), cwd=self.directory,
            env={"TIMELINE_STREAMS": "GC", **settings}).stdout.splitlines()
        self.assertEqual(int(status), 128 - KILLED)  # it lived to its end
        return "\n".join(errors), list((self.directory / "copy").iterdir())

    def convert(self, file):
        result = support.run(support.TIMELINE, "convert", file, "-o", self.directory / "out.json")
        trace = json.loads((self.directory / "out.json").read_text())
        isolates = trace["metadata"]["isolates"]
        self.assertEqual(sum(event["ph"] == "X" for event in trace["traceEvents"]),
                         sum(isolate["kept"] for isolate in isolates))
        return isolates, result.stderr

    def test_a_recording_ends_with_an_error_and_a_readable_file(self):
        errors, (file,) = self.flood("1m", TIMELINE_OUT="disk/run.timeline")
        self.assertIn("No space left", errors)
        isolates, warnings = self.convert(file)
        self.assertGreater(isolates[0]["kept"], 32_000)
        self.assertIn("cut", warnings)

    def test_a_crash_file_is_refused(self):
        errors, files = self.flood("8k", TIMELINE_CRASH_DIR="disk")
        self.assertRegex(errors, "TIMELINE_CRASH_DIR: .*No space left")
        self.assertEqual(files, [])

    def test_a_crash_file_counts_drops_later(self):
        errors, (file,) = self.flood("2m", TIMELINE_CRASH_DIR="disk")
        self.assertEqual(errors, "")
        isolates, _ = self.convert(file)
        self.assertTrue(isolates[0]["kept"] and isolates[-1]["dropped"])
        self.assertEqual(sum(isolate[count] for isolate in isolates
                             for count in ("kept", "overwritten", "dropped")), FLOOD)


if __name__ == "__main__":
    unittest.main()
