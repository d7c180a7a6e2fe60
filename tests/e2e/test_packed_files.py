"""A packed event lasts only until the next run is read. No sanitizer sees a reader that keeps one
longer, so these compare answers on a file of many runs whose text all differs."""

import json
import unittest

import support


class PackedFiles(support.TestCase):
    def setUp(self):
        super().setUp()
        support.run(support.compile_program("varied_text.c"), "packed.timeline", "live.json",
                    "live.pftrace", cwd=self.directory)

    def timeline(self, *arguments):
        return support.run(support.TIMELINE, *arguments, cwd=self.directory).stdout

    def as_json(self, source):
        self.timeline("convert", source, "-o", "out.json")
        return (self.directory / "out.json").read_bytes()

    def test_exports_are_those_of_the_snapshot(self):
        self.assertTrue(self.as_json("packed.timeline") == (self.directory / "live.json").read_bytes())
        self.timeline("convert", "packed.timeline", "-o", "packed.pftrace")
        self.assertTrue(self.as_json("packed.pftrace") == self.as_json("live.pftrace"))

    def test_reports_are_those_of_the_snapshot(self):
        packed, live = (json.loads(self.timeline("report", name, "--json", "--split", "detail"))
                        for name in ("packed.timeline", "live.json"))
        for part in ("spans", "open", "logs"):
            self.assertTrue(packed[part] and packed[part] == live[part], part)


if __name__ == "__main__":
    unittest.main()
