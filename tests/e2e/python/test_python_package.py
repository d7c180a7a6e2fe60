"""pip installs a package that needs nothing of the source tree."""

import shutil
import unittest

import python_support
import support

USE = """
import os, timeline, urllib.request
with timeline.span("span"):
    sum(range(5_000_000))
print(urllib.request.build_opener(urllib.request.ProxyHandler({})).open(timeline.serve()).status)
print(*sorted({os.path.relpath(line.split()[-1]) for line in open("/proc/self/maps") if "libtimeline" in line
               and ".so" in line.split("libtimeline")[-1][:12]}))
"""


class Package(python_support.TestCase):
    def pip(self, *arguments, **options):
        self.python("-m", "pip", "--disable-pip-version-check", *arguments, "--no-index",
                    "--no-cache-dir", **options)

    def check_installed(self):
        result = self.traced("--streams", "Script,Samples", "--out", "run.timeline", self.script(USE),
                             env={"PYTHONPATH": "installed"})
        self.assertEqual(result.stdout.split(), ["200", *(
            f"installed/_timeline/libtimeline{part}.so.0" for part in ("-service", "-unwind", ""))])
        self.assertEqual(self.counts("--stream", "Script"), {"span": 1})
        native = self.rows("--of", "samples", "--stream", "Native")
        self.assertIn("Native", {row["stream"] for row in native.values()})

    def test_from_a_wheel_with_its_stubs(self):
        self.pip("wheel", support.ROOT, "-C", f"BUILD={support.BUILD}")
        (wheel,) = self.directory.glob("libtimeline-*-cp312-cp312-linux_*.whl")
        self.pip("install", wheel, "--target", "installed")
        self.check_installed()
        stubs = self.directory / "installed/timeline-stubs/__init__.pyi"
        names = self.python("-c", "import timeline; print(*dir(timeline))").stdout.split()
        for name in (name for name in names if not name.startswith("_")):
            self.assertRegex(stubs.read_text(), rf"(?m)^(def |class )?{name}\b")
        shutil.copy(stubs, self.directory / "timeline.pyi")
        self.script("""
            import timeline
            @timeline.span("a", b=1)
            def double(x: int) -> int:
                with timeline.span("b") as span:
                    span.annotate(x=x)
                    return 2 * x
            double("text")""")
        result = support.run(support.require("mypy"), f"--cache-dir={support.ROOT}/build/mypy-stubs",
                             "script.py", cwd=self.directory, status=1)
        self.assertRegex(result.stdout, r'^script.py:8: error: Argument 1 to "double".*\nFound 1 error')

    def test_from_a_git_url(self):
        # This builds the core again, so it is not optimized.
        self.pip("install", f"git+file://{support.ROOT}", "--target", "installed",
                 "-C", "CFLAGS=-O0 -g0")
        self.check_installed()


if __name__ == "__main__":
    unittest.main()
