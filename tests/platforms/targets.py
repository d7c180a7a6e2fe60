"""Builds the amalgamation for another system, and runs programs and suites there."""

import atexit
import contextlib
import functools
import os
import pathlib
import shutil
import subprocess
import sys
import tarfile
import tempfile

import support
import test_minimal
from support import BUILD, ROOT, run

RUNNER = ROOT / "tests/platforms/runner"
PROGRAMS = ROOT / "tests/platforms/programs"
STRICT = ["-std=c11", "-pedantic", "-Wall", "-Wextra", "-Werror", f"-I{BUILD}/amalgamation"]
ZLIB_FILES = "adler32 crc32 deflate inffast inflate inftrees trees zutil".split()
KEPT = BUILD / "platforms"
KEPT.mkdir(exist_ok=True)

_scratch = tempfile.TemporaryDirectory(prefix="timeline-targets-")
SCRATCH = pathlib.Path(_scratch.name)


def new_folder():
    return pathlib.Path(tempfile.mkdtemp(dir=SCRATCH))


def unpacked(name):
    """The folder of a library's source, which stays between runs."""
    folder = KEPT / name
    if not folder.exists():
        with tarfile.open(next(support.provided("sources").glob(f"{name}_*.orig.tar.*[z2]"))) as archive:
            archive.extractall(fresh := tempfile.mkdtemp(dir=KEPT))
        source = next(pathlib.Path(fresh).iterdir())
        if name == "jansson":  # in place of configuring it
            shutil.copy(source / "android/jansson_config.h", source / "src")
            (source / "src/jansson_private_config.h").write_text("#define HAVE_STDINT_H 1\n#define HAVE_UNISTD_H 1\n")
        with contextlib.suppress(OSError):  # another test was quicker
            source.rename(folder)
        shutil.rmtree(fresh)
    return folder


def dependency_flags():
    return [f"-isystem{unpacked('jansson')}/src", f"-isystem{unpacked('zlib')}"]


class Target:
    """A compiler, and the way to run what it builds."""

    def __init__(self, compiler, launcher=(), libraries=(), env=None):
        self.compiler, self.launcher, self.libraries, self.env = compiler, launcher, libraries, env or {}

    def compile(self, flags, *sources):
        objects = [new_folder() / "object.o" for _ in sources]
        for source, output in zip(sources, objects):
            run(*self.compiler, *flags, "-c", source, "-o", output)
        return objects

    def link(self, *arguments, name="program.exe"):
        program = new_folder() / name
        run(*self.compiler, *arguments, *self.libraries, "-o", program)
        return program

    @functools.lru_cache(maxsize=None)
    def dependencies(self):
        """The objects of jansson and zlib. This zlib takes macOS to have no fdopen."""
        return self.compile(["-w", "-DHAVE_CONFIG_H", "-Dfdopen=fdopen", *dependency_flags()],
                            *unpacked("jansson").glob("src/*.c"),
                            *(unpacked("zlib") / f"{name}.c" for name in ZLIB_FILES))

    @functools.lru_cache(maxsize=None)
    def core(self, *flags):
        return self.compile([*STRICT, *dependency_flags(), *flags], BUILD / "amalgamation/timeline.c")

    def run(self, program, *arguments, env=None, **options):
        return run(*self.launcher, program, *arguments, env={**self.env, **(env or {})},
                   errors="replace", **options)

    def suite(self, flags, *patterns, but=()):
        """One program with the tests of all these files. They can reach the core's internal names."""
        sources = [path for pattern in ("support/[!m]*.c", *patterns)
                   for path in sorted(ROOT.glob(f"tests/{pattern}"))
                   if str(path.relative_to(ROOT / "tests")) not in but]
        tests = self.compile(["-std=c11", "-D_GNU_SOURCE", "-Wall", "-Werror", *flags, f"-I{ROOT}",
                              f"-I{ROOT}/include", f"-I{RUNNER}", *dependency_flags()],
                             RUNNER / "main.c", *sources)
        return self.link(*tests, *self.core("-O1", "-DTIMELINE_INTERNAL=", *flags), *self.dependencies())


def windows():
    """Wine gets a prefix of its own. Its server stays until the end, or each start would take seconds."""
    compiler = support.require("x86_64-w64-mingw32-gcc-posix")
    wine, server = (support.require(f"/usr/lib/wine/{name}") for name in ("wine64", "wineserver64"))
    env = {"WINEPREFIX": KEPT / "wine", "WINEDEBUG": "-all", "WINESERVER": server, "LC_ALL": "C.UTF-8",
           "WINEDLLOVERRIDES": "mscoree,mshtml,winemenubuilder.exe,winedbg.exe=", "DISPLAY": ""}
    quiet = {"env": env, "capture_output": False, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    env["WINEPREFIX"].mkdir(exist_ok=True)
    run(server, f"--persistent={support.TIMEOUT_SECONDS}", **quiet)
    atexit.register(run, server, "--kill", status=None, **quiet)
    run(wine, "wineboot", **quiet)
    return Target([compiler], [wine], ["-pthread", "-static"], env)


def wasi():
    # Node 18 needs the first flag. Without the second, Node 20 can abort once the memory has grown.
    return Target([support.require("clang"), "--target=wasm32-wasi", "--sysroot=/usr", "-nostdlibinc",
                   "-isystem/usr/include/wasm32-wasi"],
                  [support.require("node"), "--experimental-wasi-unstable-preview1", "--no-turbo-fast-api-calls",
                   "--no-warnings", "--liftoff", "--no-wasm-tier-up", RUNNER / "wasi.js"])


class TestCase(support.TestCase):
    def run_suite(self, target, program, at_least):
        """Runs each test in a process and a folder of its own."""
        names = target.run(program).stdout.split()
        chosen = [(number, name) for number, name in enumerate(names) if not name.startswith("-")]
        print(f"{len(chosen)} tests; {len(names) - len(chosen)} more are for what this build lacks",
              file=sys.stderr)
        self.assertGreaterEqual(len(chosen), at_least)
        for number, name in chosen:
            if os.environ.get("CK_RUN_CASE", name) == name:
                with self.subTest(name):
                    self.assertEqual(target.run(program, str(number), cwd=new_folder()).stdout, "passed\n")

    def check_host_against_linux(self, target, *core):
        """The same program writes the same events, and Perfetto takes them. The folder's name is not ASCII."""
        def traces_of(runs, name):
            folder = self.directory / name
            folder.mkdir()
            runs(cwd=folder, env={**test_minimal.SETTINGS, "TIMELINE_DIR": "tracés-日本"})
            return [folder / "now.json", *(folder / "tracés-日本").iterdir()]

        host = target.link(*target.compile(STRICT, support.PROGRAMS / "minimal_host.c"), *core)
        traces = traces_of(functools.partial(target.run, host), "there")
        expected = traces_of(functools.partial(run, support.compile_program("minimal_host.c")), "here")
        self.assertEqual(list(map(test_minimal.without_times, traces)),
                         list(map(test_minimal.without_times, expected)))
        self.assertEqual(support.trace_health(traces[1])["unfinished_slices"], 3)
