"""Taking samples in real hosts. tests/keep/cpu_samples.c and tests/lua/samples.c have the rules."""

import collections
import json
import math

import support
from support import LIB, PROGRAMS, TIMELINE, TIMELINE_LUA, run

# Each part runs for an uneven time, so that no period of sampling keeps step with it.
MIXTURE = """
local text = ("a"):rep(150)
local function compute(n) local x = 0 for i = 1, n * 2000 do x = x + i % 7 end end
local function match(n) for _ = 1, n // 8 do text:find(".-.-b", 110) end end
local produce = coroutine.wrap(function(n)
  while true do
    for i = 1, n * 100 do local _ = {i} end
    n = coroutine.yield()
  end
end)
local spent = {compute = 0, match = 0, produce = 0}
local function timed(name, part)
  local start = os.clock()
  part(math.random(200))
  spent[name] = spent[name] + os.clock() - start
end
local function run_compute() timed("compute", compute) end
local function run_match() timed("match", match) end
local function run_produce() timed("produce", produce) end
math.randomseed(1)
repeat run_compute() run_match() run_produce() until os.clock() > 1.5
print(("[%f, %f, %f]"):format(spent.compute, spent.match, spent.produce))
"""


def stacks_of(trace):
    """Nanoseconds by stack, each a tuple of names from the outermost."""
    lines = run(TIMELINE, "flame", "--of", "samples", "--folded", trace).stdout.splitlines()
    stacks = collections.Counter()
    for stack, _, weight in (line.rpartition(" ") for line in lines):
        stacks[tuple(stack.split(";"))] += int(weight)
    return stacks


def time_in(stacks, *names):
    return sum(weight for stack, weight in stacks.items() if set(names) <= set(stack))


class Sampling(support.TestCase):
    def test_a_host_survives_torture_and_its_stacks_are_right(self):
        for name in ("first", "second"):
            run("cc", "-O1", "-g", "-shared", "-fPIC", f"-DPLUGIN_WORK={name}_work",
                PROGRAMS / "sampled_plugin.c", "-o", self.directory / f"{name}.so")
        # Lazy binding would not fit on the small stack, and one arena makes threads meet in malloc.
        host = support.compile_program("sampled_torture.cpp", "-fomit-frame-pointer", "-Wl,-z,now")
        result = run(host, "3", "./first.so", "./second.so", cwd=self.directory, env={
            "TIMELINE_STREAMS": "API,Samples", "TIMELINE_SAMPLE_RATE": 10000, "MALLOC_ARENA_MAX": 1,
            "TIMELINE_OUT": "run.timeline", "TIMELINE_CRASH_DIR": "crashes"})
        self.assertEqual(result.stderr, "")
        stacks = stacks_of(self.directory / "run.timeline")
        for work in ("allocate", "jump", "throw_and_catch", "record", "load_plugin"):
            self.assertGreater(time_in(stacks, work), 0, work)
        # The two plugins take turns at one address.
        for name, other in (("first", "second"), ("second", "first")):
            self.assertEqual(time_in(stacks, f"{name}_work", f"load_{name}"),
                             time_in(stacks, f"{name}_work"))
            self.assertEqual(time_in(stacks, f"{name}_work", f"load_{other}"), 0)
        self.assertGreater(time_in(stacks, "first_work") + time_in(stacks, "second_work"), 0)

    def test_stacks_equal_those_of_the_c_librarys_own_unwinder(self):
        plugins = {size: self.directory / f"{size}.so" for size in (256, 512)}
        for size, plugin in plugins.items():
            run("cc", "-O1", "-fomit-frame-pointer", "-shared", "-fPIC", "-Wl,--build-id",
                f"-DFRAME_BYTES={size}", PROGRAMS / "unwound_plugin.c", "-o", plugin)
        for frame_pointers in ("-fomit-frame-pointer", "-fno-omit-frame-pointer"):
            with self.subTest(frame_pointers):
                host = support.compile_program("unwound.c", "-O2", frame_pointers, "-Wl,-z,now",
                                               LIB / "libtimeline-unwind.so.0")
                self.assertEqual(run(host, *[*plugins.values()] * 2, cwd=self.directory).stderr, "")

    def test_shares_agree_with_the_scripts_own_clock(self):
        script = self.directory / "mixture.lua"
        script.write_text(MIXTURE)
        trace = self.directory / "run.timeline"
        for command in ([TIMELINE_LUA], [support.require("lua5.4"), "-ltimeline"]):
            with self.subTest(command[0]):
                result = run(*command, script, env={
                    "TIMELINE_STREAMS": "Samples", "TIMELINE_OUT": trace, "TIMELINE_SAMPLE_RATE": 1000,
                    "LUA_CPATH": support.LUA_CPATH})
                self.assertEqual(result.stderr, "")
                spent, stacks = json.loads(result.stdout), stacks_of(trace)
                report = json.loads(run(TIMELINE, "report", "--of", "samples", "--json", trace).stdout)
                count, total = report["samples"]["count"], sum(stacks.values())
                self.assertIn(b"/libc.so.6\0", trace.read_bytes())  # a native frame's module
                for part, seconds in zip((["run_compute"], ["run_match", "string.find"],
                                          ["run_produce"]), spent):
                    self.assertAlmostEqual(time_in(stacks, *part) / total, seconds / sum(spent),
                                           delta=5 * math.sqrt(0.25 / count), msg=part)

    def test_without_the_unwinder_stderr_says_so_and_scripts_keep_their_stacks(self):
        program = self.directory / "timeline-lua"
        program.write_bytes(TIMELINE_LUA.read_bytes())
        program.chmod(0o700)
        self.assertTrue((LIB / "libtimeline-unwind.so.0").exists())
        result = run(program, "--streams", "Samples", "--out", "run.timeline", "-e",
                     "function spin() while os.clock() < 0.3 do end end spin()", cwd=self.directory)
        self.assertRegex(result.stderr, r"\Atimeline: samples will have no native stacks: .*\n\Z")
        self.assertGreater(time_in(stacks_of(self.directory / "run.timeline"), "spin"), 0)
