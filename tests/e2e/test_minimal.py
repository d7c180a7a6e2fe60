"""The amalgamation with -DTIMELINE_MINIMAL, beside the whole library."""

import json
import unittest

import support
from support import BUILD, PROGRAMS, run

STRICT = ["-std=c11", "-pedantic", "-Wall", "-Wextra", "-Werror", "-DTIMELINE_MINIMAL",
          f"-I{BUILD}/amalgamation"]
SETTINGS = {"TIMELINE_STREAMS": "GC", "TIMELINE_DIR": "traces"}


def without_times(path):
    """The events in their order, less what differs from run to run."""
    def steady(members):
        return {key: value for key, value in members.items()
                if key not in ("ts", "dur", "os_id", "id", "address") and not key.endswith("_ns")}
    return [steady({**event, "args": steady(event.get("args", {}))})
            for event in json.loads(path.read_text())["traceEvents"] if event["ph"] != "M"]


class Minimal(support.TestCase):
    def build(self, compiler, level):
        """Links with no library but libc and threads."""
        core, host = self.directory / "timeline.o", self.directory / "host"
        run(compiler, *STRICT, level, "-c", BUILD / "amalgamation/timeline.c", "-o", core)
        run(compiler, *STRICT, PROGRAMS / "minimal_host.c", core, "-pthread", "-o", host)
        return core, host

    def traces_of(self, host, name):
        folder = self.directory / name
        folder.mkdir()
        run(host, cwd=folder, env=SETTINGS)
        return [folder / "now.json", *(folder / "traces").iterdir()]

    def test_it_is_small_and_writes_what_the_whole_library_does(self):
        core, host = self.build("gcc", "-Os")
        self.assertLess(support.code_bytes(core), support.code_bytes(support.LIB / "libtimeline.a") / 2.5)
        # Nothing can read it by its id, so it must not show the beacon that `timeline ps` lists.
        self.assertNotIn("memfd_create", run("nm", "--undefined-only", core).stdout)
        traces = self.traces_of(host, "minimal")
        expected = self.traces_of(support.compile_program("minimal_host.c"), "whole")
        self.assertEqual(len(traces), 2)
        for trace, whole in zip(traces, expected):
            self.assertEqual(without_times(trace), without_times(whole))
        self.assertEqual(support.trace_health(traces[1])["unfinished_slices"], 3)
        self.assertGreater(json.loads(traces[1].read_text())["metadata"]["isolates"][0]["overwritten"], 0)

    def test_other_levels_of_optimization_find_nothing_to_warn_of(self):
        for compiler, level in (("gcc", "-O3"), (support.require("clang"), "-Os")):
            with self.subTest(compiler):
                self.assertEqual(len(self.traces_of(self.build(compiler, level)[1], level)), 2)

    def test_it_links_every_call_unoptimized_and_says_what_it_lacks(self):
        public = {name for name in support.exported_names(support.LIB / "libtimeline.a")
                  if not name.endswith("_")}
        for compiler in ("gcc", support.require("clang")):
            with self.subTest(compiler):
                core, host = self.build(compiler, "-O0")
                self.assertEqual(public - support.exported_names(core), set())
                self.assertEqual(run(host, "more", cwd=self.directory).stdout.splitlines(), [
                    "the minimal build writes only .json", "the minimal build has no recordings",
                    "the minimal build has no profiles", "the minimal build has no crash files",
                    "the minimal build has no stream Samples",
                    "trigger: the minimal build has no triggers"])
                self.assertEqual(run(host, env={"TIMELINE_OUT": "a.json"}, status=1).stdout,
                                 "TIMELINE_OUT: the minimal build has no recordings\n")


if __name__ == "__main__":
    unittest.main()
