"""The stages of tools/test."""

import argparse
import functools
import glob
import os
import platform
import subprocess
import sys

from jobs import Job, Run, check_tests, no_tests, python_tests

FUZZ_SECONDS = 10
SOURCE_FOLDERS = ("include", "runtime", "embedder_api", "tools", "tests", "examples", "site_scons")
SHELL_SCRIPTS = (".ci/run", "tools/demo", "tools/provide", "tools/test",
                 "tools/testing/cross-pkg-config", "tools/testing/lint-scripts")
# They need the headers of the tracers that they measure, which only tools/bench installs, or Windows'.
NOT_TIDIED = ("tools/benchmarks/peer_", "tests/platforms/programs/windows/",)
# What is empty on Linux: the system, its files, and the flags that choose it.
OTHER_SYSTEMS = (
    ("Windows", ("windows/*.c",),
     ["--target=x86_64-w64-mingw32", "-isystem/usr/x86_64-w64-mingw32/include"]),
    ("WASI", ("wasi/*.c", "without_*.c"),
     ["--target=wasm32-wasi", "-nostdlibinc", "-isystem/usr/include/wasm32-wasi"]),
    ("plain POSIX", ("posix/plain.c", "posix/file_system.c"), ["-DTIMELINE_PLAIN_POSIX"]),
)
# These are older than the type check, which every other script outside tests/ must pass.
NOT_TYPED = ("site_scons/amalgamation.py", "site_scons/installation.py", "site_scons/lua_linking.py",
             "site_scons/parts.py", "site_scons/toolchain.py", "tools/testing/jobs.py",
             "tools/testing/run_unittest.py", "tools/testing/stages.py",
             *(f"tools/benchmarks/{name}.py" for name in
               "cli export harness keep lua presentation service".split()))


def sources(*extensions):
    return sorted(path for folder in SOURCE_FOLDERS for extension in extensions
                  for path in glob.glob(f"{folder}/**/*.{extension}", recursive=True))


def suites(core_only=False):
    names = {path.split("/")[1] for path in glob.glob("tests/*/*.c")}
    names -= {"support", "e2e", "fuzz", "fixtures"}
    return sorted(names - {"service", "lua", "cli"} if core_only else names)


@functools.lru_cache(maxsize=None)
def fixed_addresses():
    """Older sanitizers fail at random where the kernel spreads addresses widely. So does Wine's start,
    when the heap lands on the page that Windows reserves."""
    prefix = ["setarch", "--addr-no-randomize"]
    return prefix if subprocess.run([*prefix, "true"], capture_output=True).returncode == 0 else []


def build(name, *arguments, **options):
    return Job(f"build {name}", ["scons", "-sQ", "WERROR=1", *arguments], no_tests, **options)


def provide(name, **options):
    return Job(f"provide {name}", ["tools/provide", name], no_tests, **options)


def run_suites(name, built, launcher=(), core_only=False):
    return [Job(f"{name}: {suite}", [*launcher, f"build/{name}/tests/{suite}"], check_tests, [built])
            for suite in suites(core_only)]


BUILD_RELEASE = build("release", "core", "service", "unwind", "lua", "cli", "examples", "tests",
                      "amalgamation")
BUILD_ASAN = build("asan", "VARIANT=asan", "lua", "cli", "examples", "tests")
BUILD_TSAN = build("tsan", "VARIANT=tsan", "core", "service", "examples", "tests",
                   "build/tsan/bin/timeline-lua")


def unit():
    return run_suites("release", BUILD_RELEASE)


def asan():
    return run_suites("asan", BUILD_ASAN, fixed_addresses())


def tsan():
    return run_suites("tsan", BUILD_TSAN, fixed_addresses())


def e2e():
    downloads = [provide(name, takes_core=False, optional=True)
                 for name in ("perfetto", "dart", "lua", "go", "opentelemetry", "prometheus", "playwright",
                              "lua-5.5", "luajit-openresty", "haproxy", "nginx")]
    pythons = [provide(f"python{name}", takes_core=False, optional=True)
               for name in ("3.12", "3.12-gevent", "3.13", "3.14t", "-tests")]
    binding = Job("build the Python binding", [sys.executable, "tests/e2e/python/python_support.py"],
                  no_tests, [BUILD_RELEASE, *pythons], optional=True)
    return [Job(f"e2e: {os.path.relpath(path, 'tests/e2e')}",
                [*fixed_addresses(), sys.executable, "tools/testing/run_unittest.py", path],
                python_tests, [BUILD_RELEASE, BUILD_ASAN, BUILD_TSAN, *downloads,
                               *[binding] * os.path.basename(path).startswith("test_python")])
            for path in sorted(glob.glob("tests/e2e/**/test_*.py", recursive=True))]


def platforms():
    downloads = [provide(name, takes_core=False, optional=True)
                 for name in ("perfetto", "sources", "zig", "libunwind-arm64")]
    return [Job(f"platforms: {os.path.basename(path)}",
                [*fixed_addresses(), sys.executable, "tools/testing/run_unittest.py", path], python_tests,
                [BUILD_RELEASE, *downloads])
            for path in sorted(glob.glob("tests/platforms/test_*.py"))]


def lint():
    tidied = [path for path in sources("c") if not path.startswith(NOT_TIDIED)]
    lua = subprocess.check_output(["pkg-config", "--variable=includedir", "lua5.4"], text=True)
    flags = ["-std=c11", "-D_GNU_SOURCE", "-I.", "-Iinclude", f"-isystem{lua.strip()}/lua5.4"]
    python = subprocess.run(["tools/provide", "python3.12"], stdout=subprocess.PIPE, text=True).stdout
    flags.append(f"-isystem{python.strip()}/include/python3.12")
    for_lua_5_1 = [flag.replace("lua5.4", "lua5.1") for flag in flags]
    return [
        Job("clang-format", ["clang-format", "--dry-run", "--Werror", "--ferror-limit=1",
                             *sources("c", "h", "cpp")]),
        Job("includes", [sys.executable, "tools/testing/check_includes.py",
                         *(path for path in sources("c", "h")
                           if not path.startswith(("tests/", "tools/benchmarks/")))]),
        Job("OS calls", [sys.executable, "tools/testing/check_platform.py", *sources("c", "h")]),
        Job("mypy", ["mypy", "--disallow-untyped-defs", "--follow-imports=silent",
                     "--cache-dir=build/mypy",
                     *(path for path in sources("py") if not path.startswith(("tests/", *NOT_TYPED)))]),
        Job("eslint and tsc", ["tools/testing/lint-scripts", *sources("js")]),
        Job("shellcheck", ["shellcheck", *SHELL_SCRIPTS]),
        Job("pyflakes", ["pyflakes3", "tools/bench", "tools/soak", *sources("py")]),
        *(Job(f"clang-tidy: for {system}",
              ["clang-tidy", "--quiet",
               *(path for each in files for path in glob.glob(f"runtime/platform/{each}")),
               "--", *flags, *more])
          for system, files, more in OTHER_SYSTEMS),
        Job("clang-tidy: for Lua 5.1",
            ["clang-tidy", "--quiet", *glob.glob("embedder_api/lua/versions/*.c"), "--", *for_lua_5_1]),
        *(Job(f"clang-tidy: {folder}",
              ["clang-tidy", "--quiet", *(path for path in tidied if os.path.dirname(path) == folder),
               "--", *(for_lua_5_1 if folder == "embedder_api/lua/jit" else flags)])
          for folder in sorted(set(map(os.path.dirname, tidied)))),
    ]


def fuzz():
    built = build("fuzz", "VARIANT=fuzz", "fuzz")
    jobs = []
    for path in sorted(glob.glob("tests/fuzz/*.c")):
        name = os.path.basename(path).removesuffix(".c")
        corpus = f"build/fuzz/corpus/{name}"
        os.makedirs(corpus, exist_ok=True)
        jobs.append(Job(f"fuzz: {name}", [
            *fixed_addresses(), f"build/fuzz/fuzz/{name}", "-seed=1", "-verbosity=0",
            f"-max_total_time={os.environ.get('FUZZ_SECONDS', FUZZ_SECONDS)}",
            f"-artifact_prefix=build/fuzz/{name}-",
            *(f"-dict={words}" for words in glob.glob(f"tests/fuzz/{name}.dict")),
            corpus, *glob.glob(f"tests/fuzz/seeds/{name}")], after=[built]))
    return jobs


def port(name, compiler, *arguments, launcher=(), after=()):
    """The core's suites, built by another compiler."""
    built = build(name, f"BUILD=build/{name}", f"CC={compiler}", *arguments, "core",
                  *(f"tests/{suite}" for suite in suites(core_only=True)), after=after)
    return run_suites(name, built, launcher, core_only=True)


def emulated(processor, triplet):
    """A child that a threaded program forks can inherit qemu's own locks held: that of its path
    prefix, which "-L /" turns off, and that of GLib's slices."""
    libraries = f"/usr/{triplet}/lib"
    return ["env", "G_SLICE=always-malloc", f"qemu-{processor}", "-L", "/",
            *glob.glob(f"{libraries}/ld-linux*"), "--library-path", libraries]


def cross(name, triplet, is_emulated=False):
    return port(name, f"{triplet}-gcc", f"PKG_CONFIG=tools/testing/cross-pkg-config {triplet}",
                launcher=emulated(name, triplet) if is_emulated else [],
                after=[provide(triplet)])


CLANG = "clang libclang-rt-dev"
CROSS = "make cmake bzip2 locales"

# name: (what it runs, Debian packages, jobs). The slowest come first, to keep every core busy.
STAGES = {
    "unit": ("the Check suites: the quick subset for everyday use", "check locales", unit),
    "e2e": ("end-to-end tests, judged by Perfetto, a WebSocket client, Dart's tools and browsers",
            f"check {CLANG} @lua-programs @other-luas neovim wrk clang-14 clang-19 g++ git valgrind make cmake locales man-db mypy openssl nodejs node-ws chromium firefox-esr",
            e2e),
    "tsan": ("the suites under ThreadSanitizer", f"check locales {CLANG}", tsan),
    "asan": ("the suites under AddressSanitizer and UBSan", "check locales", asan),
    "aarch64": ("the core's suites for 64-bit ARM, under qemu",
                f"{CROSS} qemu-user gcc-aarch64-linux-gnu libc6-dev-arm64-cross",
                lambda: cross("aarch64", "aarch64-linux-gnu", is_emulated=True)),
    "arm": ("the core's suites for 32-bit ARM, under qemu",
            f"{CROSS} qemu-user gcc-arm-linux-gnueabihf libc6-dev-armhf-cross",
            lambda: cross("arm", "arm-linux-gnueabihf", is_emulated=True)),
    "musl": ("the core's suites with musl", f"{CROSS} musl-tools",
             lambda: cross("musl", f"{platform.machine()}-linux-musl")),
    "clang": ("the core's suites built by clang", "check locales clang", lambda: port("clang", "clang")),
    "posix": ("the core's suites with the Linux parts off, as for macOS and the BSDs", "check locales",
              lambda: port("posix", "cc", "CPPFLAGS=-DTIMELINE_PLAIN_POSIX", "CFLAGS=-O1 -g0")),
    "platforms": ("Windows under Wine, WASI under Node, links for macOS and the BSDs, and standard headers",
                  "check g++ clang tcc lld nodejs wasi-libc libclang-rt-dev-wasm32 wine64 qemu-user "
                  "gcc-mingw-w64-x86-64-posix gcc-aarch64-linux-gnu libc6-dev-arm64-cross", platforms),
    "fuzz": (f"each fuzzer for $FUZZ_SECONDS ({FUZZ_SECONDS}) seconds", CLANG, fuzz),
    "lint": ("the direction of includes, where OS calls are, and the linters and type checks of each language",
             "check liblua5.1-0-dev clang-format clang-tidy shellcheck pyflakes3 mypy nodejs wasi-libc "
             "mingw-w64-x86-64-dev", lint),
}


def main():
    parser = argparse.ArgumentParser(
        prog="tools/test", formatter_class=argparse.RawDescriptionHelpFormatter,
        description="Runs the stages named, or all, after installing what they need.",
        epilog="stages:\n" + "\n".join(f"  {name:<11}{stage[0]}" for name, stage in STAGES.items()))
    parser.add_argument("stages", nargs="*", metavar="STAGE")
    parser.add_argument("--only", default="", metavar="TEXT",
                        help="only the jobs whose names hold this text")
    options = parser.parse_args()
    for name in set(options.stages) - STAGES.keys():
        parser.error(f"there is no stage {name}; the stages are {', '.join(STAGES)}")
    chosen = [STAGES[name] for name in options.stages or STAGES]
    packages = sorted({package for _, needed, _ in chosen for package in needed.split()})
    if subprocess.run(["tools/provide", "debian", *packages]).returncode != 0:
        return False
    jobs = [job for _, _, stage in chosen for job in stage() if options.only in job.name]
    if not jobs:
        parser.error(f"no job's name holds {options.only}")
    sys.stdout.reconfigure(line_buffering=True)
    return Run(jobs).run()


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
