"""What the tests of metrics share: workers, an agent, and a reader of Prometheus text."""

import json
import re

import served
import support

SAMPLE = re.compile(r"^(\w+)(?:\{(.*)\})? (\S+)$", re.MULTILINE)
LABEL = re.compile(r'(\w+)=("(?:[^"\\]|\\.)*")')
COUNT = "timeline_operation_seconds_count"


class Scrape:
    def __init__(self, uri):
        self.response = served.get(uri)
        self.text = self.response.body.decode()
        self.samples = [(name, {key: json.loads(text) for key, text in LABEL.findall(labels)},
                         float(value)) for name, labels, value in SAMPLE.findall(self.text)]

    def select(self, metric, **wanted):
        return [(labels, value) for name, labels, value in self.samples
                if name == metric and wanted.items() <= labels.items()]

    def sum(self, metric, **wanted):
        return sum(value for _, value in self.select(metric, **wanted))

    def growing(self):
        """The samples that must never go down, by their whole names."""
        return {(name, *labels.items()): value for name, labels, value in self.samples
                if name.endswith(("_bucket", "_sum", "_count", "_total"))}


def report_rows(*files):
    report = json.loads(support.run(support.TIMELINE, "report", "--json", *files).stdout)
    assert not any(report["losses"].values()), report["losses"]
    return [row for row in report["spans"] if row["count"]]


def prometheus_tool(name):
    return support.provided("prometheus") / "usr/bin" / name


class TestCase(served.TestCase):
    def setUp(self):
        super().setUp()
        self.folder = self.directory / "metrics"
        self.program = support.compile_program("fleet_worker.c", service=True)

    def start_agent(self, *options, port=0):
        self.agent = self.started(served.Process(support.TIMELINE, "agent", f"--port={port}",
                                                 f"--metrics={self.folder}", *options))
        self.uri = self.agent.read_line()

    def scrape(self):
        return Scrape(self.uri)

    def start_worker(self, *steps, **env):
        return self.started(served.Process(self.program, *steps, cwd=self.directory,
                                           env={"TIMELINE_METRICS": self.folder, **env}))

    def waiting_worker(self, *steps, **env):
        worker = self.start_worker(*steps, **env)
        self.assertEqual(worker.read_line(), "waiting")
        return worker

    def finish(self, worker):
        self.assertEqual(worker.communicate("\n")[1], "")
        self.assertIn(worker.returncode, (0, -9))
        worker.close()

    def run_worker(self, *steps, **env):
        self.finish(self.start_worker(*steps, **env))

    def assert_none_went_back(self, before, after):
        now = after.growing()
        self.assertEqual({key: (value, now.get(key)) for key, value in before.growing().items()
                          if now.get(key, -1) < value}, {})
