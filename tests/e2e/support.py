"""What the end-to-end tests share. Build first (`scons` or tools/test), then:

    python3 -m unittest discover -s tests/e2e -p 'test_lua*.py'

$TIMELINE_BUILD names another build folder than build/release.
"""

import functools
import json
import os
import pathlib
import re
import runpy
import shutil
import subprocess
import tempfile
import unittest

ROOT = pathlib.Path(__file__).resolve().parents[2]
BUILD = pathlib.Path(os.environ.get("TIMELINE_BUILD", ROOT / "build/release")).resolve()
LIB = BUILD / "lib"
TIMELINE = BUILD / "bin/timeline"
TIMELINE_LUA = BUILD / "bin/timeline-lua"
LUA_CPATH = f"{LIB}/lua/5.4/?.so;;"
PROGRAMS = ROOT / "tests/e2e/programs"
TRACE_SQL = ROOT / "tools/trace-sql"

# Only a guard against hangs.
TIMEOUT_SECONDS = 180

_compiled = tempfile.TemporaryDirectory(prefix="timeline-programs-")


def environment(**changes):
    """This process's environment without our settings or OpenTelemetry's, and with Debian's Node modules."""
    kept = {name: value for name, value in os.environ.items()
            if not name.startswith(("TIMELINE_", "OTEL_")) or name == "TIMELINE_CACHE"}
    return {**kept, "NODE_PATH": "/usr/share/nodejs",
            **{name: str(value) for name, value in changes.items()}}


def run(*command, status=0, env=None, **options):
    """Runs a command, and checks its exit status unless that is None. `env` adds variables; the
    other options are subprocess.run's. Returns the CompletedProcess, with its output as text."""
    options = {"text": True, "timeout": TIMEOUT_SECONDS, "capture_output": True, **options}
    result = subprocess.run(command, env=environment(**(env or {})), **options)
    if status is not None and result.returncode != status:
        raise AssertionError(f"{' '.join(map(str, command))} exited with {result.returncode}, "
                             f"not {status}:\n{result.stdout}{result.stderr}")
    return result


def not_run(reason):
    """Skips the test, which tools/test then reports; under CI=true, fails it."""
    raise (AssertionError if os.environ.get("CI") == "true" else unittest.SkipTest)(reason)


def require(tool):
    """The path of a program on PATH."""
    return shutil.which(tool) or not_run(f"{tool} is not installed")


@functools.lru_cache(maxsize=None)
def provided(name):
    """The prefix of a package that tools/provide knows."""
    result = run(ROOT / "tools/provide", name, status=None, timeout=None)
    if result.returncode != 0:
        not_run(result.stderr.strip())
    return pathlib.Path(result.stdout.strip())


def _lua_flags():
    linking = runpy.run_path(ROOT / "site_scons/lua_linking.py")
    return run("pkg-config", "--cflags", linking["LUA"]).stdout.split() + linking["LUA_LINK_FLAGS"]


@functools.lru_cache(maxsize=None)
def compile_program(source, *flags, service=False, lua=False, shared=False, tsan=False):
    """Builds a C or C++ file (a path, or a name in programs/) against the libraries, once.
    `tsan` takes those of `scons VARIANT=tsan`. Returns the program's path."""
    source = PROGRAMS / source
    output = pathlib.Path(tempfile.mkdtemp(dir=_compiled.name)) / source.stem
    service = service or lua
    names = ["timeline-service"] * service + ["timeline"]
    packages = ["libwebsockets"] * service + ["jansson", "zlib"]
    compiler = ["cc", "-std=c11"] if source.suffix == ".c" else ["c++", "-std=c++17"]
    libraries = LIB
    if tsan:
        compiler, libraries = ["clang", "-std=c11", "-fsanitize=thread"], ROOT / "build/tsan/lib"
    run(*compiler, "-O1", "-g", "-Wall", "-Wextra", "-Werror", "-D_GNU_SOURCE", "-pthread",
        f"-I{ROOT}", f"-I{ROOT}/include", source, "-o", output, *flags, f"-Wl,-rpath,{libraries}",
        *([libraries / "libtimeline-lua.a", *_lua_flags()] if lua else []),
        *(libraries / f"lib{name}.{'so' if shared else 'a'}" for name in names),
        *run("pkg-config", "--cflags", "--libs", *packages).stdout.split(), "-lm")
    return output


def exported_names(path):
    """The names that a library or an object offers to the linker."""
    table = "--dynamic" if path.suffix == ".so" else "--extern-only"
    return set(re.findall(r"^\w+ \w (\S+)", run("nm", "--defined-only", table, path).stdout, re.MULTILINE))


def code_bytes(path):
    """The machine code and the constants in a library or a program."""
    sections = (line.split() for line in run("size", "-A", path).stdout.splitlines())
    return sum(int(words[1]) for words in sections
               if words and words[0].startswith((".text", ".rodata")))


def _import_into_perfetto(trace, *query):
    # V8's optimizing compiler costs more than it saves on small traces.
    return json.loads(run(require("node"), "--liftoff", "--no-wasm-tier-up", TRACE_SQL, "--json",
                          trace, *query, env={"PERFETTO_DIST": provided("perfetto")}).stdout)


def trace_sql(trace, query):
    """The rows, as dicts, that Perfetto's importer gives for a query."""
    return _import_into_perfetto(trace, query)


def trace_health(trace):
    """Fails unless Perfetto imports the trace with no error and no misnested span. Returns its
    counts: slices, unfinished_slices, counters, flows and tracks."""
    counts = {row["name"]: row["value"] for row in _import_into_perfetto(trace)}
    if counts["misnested_slices"]:
        raise AssertionError(f"{trace} has {counts['misnested_slices']} misnested spans")
    return counts


class TestCase(unittest.TestCase):
    """Each test gets an empty folder, self.directory."""

    def setUp(self):
        scratch = tempfile.TemporaryDirectory(prefix="timeline-test-")
        self.addCleanup(scratch.cleanup)
        self.directory = pathlib.Path(scratch.name)

    def certificate(self, name, address):
        """The paths of a new self-signed certificate and of its key."""
        paths = self.directory / f"{name}.crt", self.directory / f"{name}.key"
        run(require("openssl"), "req", "-x509", "-newkey", "ec", "-pkeyopt",
            "ec_paramgen_curve:prime256v1", "-nodes", "-subj", f"/CN={name}", "-addext",
            f"subjectAltName={address}", "-out", paths[0], "-keyout", paths[1])
        return paths
