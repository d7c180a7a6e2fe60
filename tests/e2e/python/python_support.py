"""What the tests of the Python binding share. tools/test builds it; by hand, run this file.

$TIMELINE_PYTHONS names other interpreters of tools/provide, as in "3.14 3.15"."""

import functools
import json
import os
import pathlib
import subprocess
import sys
import textwrap

sys.path.append(str(pathlib.Path(__file__).resolve().parents[1]))

import support  # noqa: E402

USUAL = ["3.12", "3.13", "3.14t"]
VERSIONS = os.environ.get("TIMELINE_PYTHONS", "").split() or USUAL
PACKAGE = support.BUILD / "python"
PROGRAMS = pathlib.Path(__file__).resolve().parent / "programs"


def interpreter(version):
    return support.provided(f"python{version}") / "bin/python"


def build(versions):
    pythons = ",".join(str(interpreter(version)) for version in versions)
    support.run("scons", "-sQ", "WERROR=1", f"BUILD={support.BUILD}", f"PYTHONS={pythons}", "python",
                cwd=support.ROOT, timeout=None)


def on(*versions):
    """Runs a test under each of these Pythons, or all, each time in an empty folder."""
    def decorate(test):
        @functools.wraps(test)
        def run_each(self):
            for self.version in versions or VERSIONS:
                with self.subTest(python=self.version):
                    self.setUp()
                    test(self)
        return run_each
    return decorate


class TestCase(support.TestCase):
    version = "3.12"

    def script(self, text, name="script.py"):
        path = self.directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))
        return name

    def variables(self, more):
        # Python's checking allocator catches the binding's use of what is freed, or without the GIL.
        return {"PYTHONPATH": PACKAGE, "PYTHONHASHSEED": "1", "PYTHONDONTWRITEBYTECODE": "",
                "PYTHONMALLOC": "debug", **(more or {})}

    def python(self, *arguments, env=None, **options):
        return support.run(interpreter(self.version), *arguments, cwd=self.directory,
                           env=self.variables(env), **options)

    def traced(self, *arguments, **options):
        return self.python("-m", "timeline", *arguments, **options)

    def start(self, *arguments):
        """Starts `python -m timeline` with pipes, and ends it after the test if need be."""
        process = self.enterContext(subprocess.Popen(
            [interpreter(self.version), "-m", "timeline", *arguments], cwd=self.directory, text=True,
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
            env=support.environment(**self.variables({}))))
        self.addCleanup(process.kill)
        return process

    def record(self, text, streams="all", **options):
        """Runs a script, which must print nothing on stderr, and keeps all of it in run.timeline."""
        result = self.traced("--streams", streams, "--out", "run.timeline", self.script(text), **options)
        self.assertEqual(result.stderr, "")
        return result.stdout

    def ask(self, command, *arguments, trace="run.timeline"):
        return json.loads(support.run(support.TIMELINE, command, trace, "--json", "-n", "0",
                                      *arguments, cwd=self.directory).stdout)

    def rows(self, *arguments, **options):
        """The rows of a report, by name."""
        return {row["name"]: row for row in self.ask("report", *arguments, **options)["spans"]}

    def counts(self, *arguments, **options):
        return {name: row["count"] for name, row in self.rows(*arguments, **options).items()}

    def operations(self, name, **options):
        """In the order in which they began."""
        found = self.ask("slowest", "--name", name, **options)["operations"]
        return sorted(found, key=lambda operation: operation["start_ns"])

    def paths(self, *arguments, **options):
        """The count of each path of the tree, such as "outer/inner". Nothing may be open or lost."""
        report = self.ask("report", "--tree", *arguments, **options)
        self.assertEqual(report["open"], [])
        self.assertFalse(any(report["losses"].values()), report["losses"])
        path, found = [], {}
        for node in report["tree"]:
            path[node["depth"]:] = [node["name"]]
            found["/".join(path)] = node["count"]
        return found


if __name__ == "__main__":
    build(sorted({*USUAL, *VERSIONS}))
