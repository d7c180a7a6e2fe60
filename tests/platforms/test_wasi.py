"""The minimal build on WASI, run by Node."""

import unittest

import targets

# These are about signals, forks, threads, and what only Linux counts.
NOT_FOR_WASI = ("recording/guest.c", "recording/meter.c", "recording/model.c", "recording/threads.c")


class Wasi(targets.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.wasi = targets.wasi()

    def test_the_suites_pass(self):
        suite = self.wasi.suite(("-DTIMELINE_MINIMAL", f"-idirafter{targets.RUNNER}/wasi"),
                                "portable/*.c", "recording/*.c", but=NOT_FOR_WASI)
        self.run_suite(self.wasi, suite, at_least=45)

    def test_a_host_writes_what_it_does_on_linux(self):
        self.check_host_against_linux(self.wasi, *self.wasi.core("-DTIMELINE_MINIMAL"))


if __name__ == "__main__":
    unittest.main()
