"""What the tests of the Lua binding share."""

import collections
import functools
import json
import pathlib
import re
import subprocess
import tempfile

import support

REAL_PROGRAMS = support.ROOT / "tools/benchmarks/lua/programs.lua"
ENVIRONMENT = {"LUA_CPATH": support.LUA_CPATH}
# Debian keeps luacheck with Lua 5.1's modules, though it runs on any version.
WITH_LUACHECK = {"LUA_PATH": ";;/usr/share/lua/5.1/?.lua;/usr/share/lua/5.1/?/init.lua"}

ProfileRow = collections.namedtuple("ProfileRow", "count depth name stream file line")


Interpreter = collections.namedtuple("Interpreter", "version program modules cflags")
VERSIONS = ("5.1", "5.2", "5.3", "5.4", "5.5", "LuaJIT")

_built = tempfile.TemporaryDirectory(prefix="timeline-lua-")


def binding_sources():
    return [path for folder in ("lua", "lua/versions", "vm")
            for path in support.ROOT.glob(f"embedder_api/{folder}/*.c")]


@functools.lru_cache(maxsize=None)
def interpreter(version):
    """A stock interpreter, the folder of its module, and the flags for its headers."""
    if version != "5.5":
        series = "5.1" if version == "LuaJIT" else version
        return Interpreter(version, support.require("luajit" if version == "LuaJIT" else f"lua{version}"),
                           support.LIB / "lua" / series,
                           tuple(support.run("pkg-config", "--cflags", f"lua{series}").stdout.split()))
    # Debian has no 5.5, so the build has no module for it.
    prefix, folder = support.provided("lua-5.5"), pathlib.Path(_built.name)
    support.run("cc", "-O2", "-shared", "-fPIC", "-fvisibility=hidden", "-D_GNU_SOURCE", "-Wall", "-Wextra",
                "-Werror", f"-I{support.ROOT}", f"-I{support.ROOT}/include", f"-I{prefix}/include",
                *(path for path in binding_sources() if path.stem != "probes"), "-o", folder / "timeline.so",
                f"-L{support.LIB}", "-ltimeline-service", "-ltimeline", f"-Wl,-rpath,{support.LIB}",
                "-Wl,-z,nodelete")
    return Interpreter(version, prefix / "bin/lua", folder, (f"-I{prefix}/include",))


def profile_rows(text):
    """The rows of what --profile prints."""
    row = re.compile(r" *(\d+)(?: +[\d.]+ \w+){3}  ( *)(?:\(depth (\d+)\) )?(.*?)  \[(\w+)\]"
                     r"(?:  (.*):(\d+))?")
    for match in filter(None, map(row.fullmatch, text.splitlines())):
        count, indent, depth, name, stream, file, line = match.groups()
        yield ProfileRow(int(count), int(depth) - 1 if depth else len(indent) // 2, name, stream,
                         file, int(line or 0))


def sanitized(variant, program):
    """A program of the asan or tsan build."""
    path = support.BUILD.parent / variant / program
    return path if path.exists() else support.not_run(f"{path} is not built")


class TestCase(support.TestCase):
    def script(self, text, name="script.lua"):
        path = self.directory / name
        path.write_text(text)
        return path

    def lua(self, *arguments, program=support.TIMELINE_LUA, env=None, **options):
        """Runs timeline-lua, or another interpreter, in the test's folder."""
        return support.run(program, *arguments, cwd=self.directory,
                           env={**ENVIRONMENT, **(env or {})}, **options)

    def stock(self, version, *arguments, env=None, **options):
        """Runs that version's own interpreter, which finds the module and the test's folder."""
        lua = interpreter(version)
        return self.lua(*arguments, program="lua", executable=lua.program,
                        env={"LUA_CPATH": f"{lua.modules}/?.so;./?.so;;", **(env or {})}, **options)

    def c_module(self, version, source, name, *options):
        support.run("cc", "-shared", "-fPIC", "-D_GNU_SOURCE", "-Wall", "-Wextra", "-Werror", *options,
                    *interpreter(version).cflags, support.PROGRAMS / source, "-o",
                    self.directory / f"{name}.so")

    def start(self, *command, env=None, **options):
        """Starts a program with pipes, and ends it after the test if need be."""
        process = self.enterContext(subprocess.Popen(
            command, cwd=self.directory, text=True, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
            stderr=subprocess.PIPE, env=support.environment(**ENVIRONMENT, **(env or {})),
            **options))
        self.addCleanup(process.kill)
        return process

    def only_file(self, folder="traces"):
        (path,) = (self.directory / folder).iterdir()
        return path

    def drive(self, announcement, streams, *wanted):
        """Has a WebSocket client switch streams on, at the URI in a line of text, and wait for
        events of these names."""
        uri = re.search(r"http://127\.0\.0\.1:\d+/\S+/", announcement)
        self.assertTrue(uri, announcement)
        return json.loads(support.run(support.require("node"), support.PROGRAMS / "lua_client.js",
                                      uri[0], streams, *wanted).stdout)
