"""What the tests of report, flame, diff and convert share."""

import itertools
import json

import support


def span(name, start, length, **more):
    """A complete event. Times are in microseconds."""
    return {"ph": "X", "name": name, "cat": "API", "pid": 1, "tid": 1, "ts": start, "dur": length,
            **more}


def event(phase, name, time, **more):
    return {"ph": phase, "name": name, "cat": "API", "pid": 1, "tid": 1, "ts": time, **more}


def figures(report):
    """Each name's count, total and self time."""
    return {row["name"]: (row["count"], row["total_ns"], row["self_ns"]) for row in report["spans"]}


class TestCase(support.TestCase):
    numbers = itertools.count()

    def write(self, content, name=None):
        """Makes a file of bytes, text, or else JSON."""
        path = self.directory / (name or f"trace{next(self.numbers)}.json")
        if not isinstance(content, (bytes, str)):
            content = json.dumps(content)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def timeline(self, *arguments, **options):
        return support.run(support.TIMELINE, *arguments, cwd=self.directory, **options)

    def report(self, path, *arguments):
        return json.loads(self.timeline("report", path, "--json", *arguments).stdout)

    def assert_fails(self, arguments, *words):
        result = self.timeline(*arguments, status=2, errors="replace")
        for word in words:
            self.assertIn(word, result.stderr)

    def record_workload(self, *names):
        """Files of one run of programs/cli_workload.c."""
        paths = [self.directory / name for name in names]
        support.run(support.compile_program("cli_workload.c"), *paths)
        return paths
