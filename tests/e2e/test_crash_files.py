"""What a crash file knows of its process, and what it takes from it."""

import json
import pathlib
import shutil
import subprocess
import time
import unittest

import support

# The kernel stamps files by its tick.
TICK_NS = 20_000_000


class CrashFiles(support.TestCase):
    def start(self, case):
        """Returns the host and its crash file, once it has recorded."""
        host = self.enterContext(subprocess.Popen(
            [support.compile_program("crashing.c"), case], cwd=self.directory, text=True,
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=support.environment()))
        self.addCleanup(host.kill)
        self.assertEqual(host.stdout.readline(), "ready\n")
        (path,) = (self.directory / "crashes").iterdir()
        return host, path

    def report(self, path):
        return json.loads(support.run(support.TIMELINE, "report", "--json", path).stdout)

    def open_for_ns(self, path):
        (span,) = self.report(path)["open"]
        return span["duration_ns"]

    def test_an_open_span_lasts_until_now_and_then_until_the_kill(self):
        before = time.monotonic_ns()
        host, path = self.start("hang")
        ready = time.monotonic_ns()
        time.sleep(0.2)
        self.assertIn(self.open_for_ns(path), range(200_000_000, time.monotonic_ns() - before))
        time.sleep(0.2)
        alive = time.monotonic_ns()
        host.kill()
        host.wait()
        dead = time.monotonic_ns()
        time.sleep(0.2)
        self.assertIn(self.open_for_ns(path), range(alive - ready - TICK_NS, dead - before))
        # A copy's time is that of the copying.
        self.assertLess(self.open_for_ns(shutil.copy(path, self.directory)), TICK_NS)

    def test_the_most_isolates_take_few_mappings_and_little_disk(self):
        host, path = self.start("isolates")
        self.assertLess(len(pathlib.Path(f"/proc/{host.pid}/maps").read_text().splitlines()), 300)
        self.assertLess(path.stat().st_blocks * 512, 100_000 * 2048)
        host.kill()
        report = self.report(path)
        self.assertEqual((report["events"], report["losses"]["cut"]), (100_000, False))

    def test_a_released_ring_gives_its_disk_back(self):
        _, path = self.start("release")
        self.assertLess(path.stat().st_blocks * 512, 300_000 * 32 // 4)

    def test_with_no_address_space_left_a_ring_wraps_in_what_it_has(self):
        _, path = self.start("address-space")
        report = self.report(path)
        (isolate,) = report["isolates"]
        self.assertGreater(isolate["kept"], 300)
        self.assertEqual((isolate["kept"] + isolate["overwritten"], isolate["dropped"]), (100_300, 0))
        self.assertEqual(report["open"], [])


if __name__ == "__main__":
    unittest.main()
