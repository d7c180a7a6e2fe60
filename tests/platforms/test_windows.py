"""The core on Windows, built by mingw and run by Wine."""

import json
import unittest

import targets

# These are about signals, forks, and what only Linux counts.
POSIX_ONLY = ("recording/guest.c", "recording/meter.c", "export/files.c")


class Windows(targets.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.windows = targets.windows()

    def test_the_suites_pass_in_the_minimal_build_for_size(self):
        suite = self.windows.suite(("-DTIMELINE_MINIMAL", "-Os"), "portable/*.c", "recording/*.c",
                                   but=POSIX_ONLY)
        self.run_suite(self.windows, suite, at_least=60)

    def test_the_suites_pass_in_the_whole_core(self):
        suite = self.windows.suite((), "portable/*.c", "recording/*.c", "export/*.c", "profiles/*.c",
                                   but=POSIX_ONLY)
        self.run_suite(self.windows, suite, at_least=120)

    def test_a_host_writes_what_it_does_on_linux(self):
        self.check_host_against_linux(self.windows, *self.windows.core("-DTIMELINE_MINIMAL"))

    def test_a_dll_sees_threads_end_and_writes_its_file_after_the_rest_are_killed(self):
        library = self.windows.link("-shared", *self.windows.core("-DTIMELINE_MINIMAL"), name="timeline.dll")
        host = self.windows.link(*targets.STRICT, targets.PROGRAMS / "windows/dll_host.c", library)
        host = host.rename(library.parent / host.name)
        for attempt in range(8):
            self.windows.run(host, cwd=self.directory, env={"TIMELINE_DIR": attempt}, status=7)
            [trace] = (self.directory / str(attempt)).iterdir()
            events = json.loads(trace.read_text())["traceEvents"]
            self.assertEqual([event["ph"] for event in events if event["name"] == "Left open"], ["X"] * 3)


if __name__ == "__main__":
    unittest.main()
