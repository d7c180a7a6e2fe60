"""The page, in real Chromium. page.js has the steps."""

import json
import unittest

import served
from served import Process, Vm, get, named, result
from support import TIMELINE, run

MARKUP = '<img src=x onerror="document.title=1">'


class Page(served.TestCase):
    def setUp(self):
        super().setUp()
        self.vm = self.started(Vm())
        self.vm.do("isolate", MARKUP, 1024)
        self.vm.do("spans", 1, MARKUP, 3)
        self.vm.do("slow", 1, "Culprit", 200_000)

    def test_it_forbids_outside_content_and_referrers(self):
        response = get(self.vm.uri)
        self.assertIn("default-src 'none'", response.getheader("content-security-policy"))
        self.assertEqual(response.getheader("referrer-policy"), "no-referrer")

    def test_a_user_finds_the_cause_and_takes_the_trace_away(self):
        self.browse("page.js", "investigate", self.vm.uri, MARKUP, self.directory)
        self.assertNotIn("GC", result(self.vm.uri, "getVMTimelineFlags")["recordedStreams"])
        events = json.loads((self.directory / "trace.json").read_text())["traceEvents"]
        self.assertEqual(len(named(events, "Culprit")), 1)
        handed = json.loads(run(TIMELINE, "report", "--json", self.directory / "handed.pftrace").stdout)
        self.assertCountEqual([(row["name"], row["count"]) for row in handed["spans"]],
                              [(MARKUP, 3), ("Child", 3), ("Culprit", 1)])

    def test_one_of_five_thousand_isolates_is_found_by_keyboard(self):
        self.vm.do("isolates", "tenant", 5000)
        self.browse("page.js", "search", self.vm.uri, self.vm.pid)

    def test_view_shows_a_file(self):
        run(TIMELINE, "dump", self.vm.uri, "-o", self.directory / "saved.json")
        viewer = self.started(Process(TIMELINE, "view", self.directory / "saved.json"))
        self.browse("page.js", "view", viewer.read_line())


if __name__ == "__main__":
    unittest.main()
