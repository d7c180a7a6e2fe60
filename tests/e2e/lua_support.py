"""What the tests of the Lua binding share."""

import collections
import json
import re
import subprocess

import support

REAL_PROGRAMS = support.ROOT / "tools/benchmarks/lua/programs.lua"
ENVIRONMENT = {"LUA_CPATH": support.LUA_CPATH}
# Debian keeps luacheck with Lua 5.1's modules, though it runs on any version.
WITH_LUACHECK = {"LUA_PATH": ";;/usr/share/lua/5.1/?.lua;/usr/share/lua/5.1/?/init.lua"}

ProfileRow = collections.namedtuple("ProfileRow", "count depth name stream file line")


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
