"""The public headers, with no GNU extension."""

import re
import unittest

import support
from support import LIB, PROGRAMS, ROOT, run
from targets import PROGRAMS as OWN_PROGRAMS

STANDARD = ["-pedantic-errors", "-Wall", "-Wextra", "-Wshadow", "-Werror", f"-I{ROOT}/include",
            "-include", OWN_PROGRAMS / "without_gnu.h"]
LINK = [f"-L{LIB}", "-ltimeline", f"-Wl,-rpath={LIB}"]


class Headers(support.TestCase):
    def check(self, compiler, source, *flags, status=0):
        """Every extension that -pedantic-errors lets pass is a word that starts with __."""
        support.require(compiler[0])
        text = run(*compiler, *STANDARD, *flags, "-E", "-P", source).stdout
        own = text.partition("the_system_headers_end_here")[2]
        self.assertIn("timeline_isolate_create", own)
        self.assertLessEqual(set(re.findall(r"\b__\w+", own)), {"__func__", "__null"})
        run(*compiler, *STANDARD, *flags, source, "-xnone", *LINK, "-o", self.directory / "program")
        return run(self.directory / "program", cwd=self.directory, status=status).stdout

    def test_the_plain_functions_are_standard_c99(self):
        self.check(["gcc", "-std=c99"], PROGRAMS / "plain_c99.c")

    def test_they_are_when_disabled_too(self):
        self.check(["gcc", "-std=c99"], PROGRAMS / "plain_c99.c", "-DTIMELINE_DISABLE", "-Wno-unused",
                   status=1)  # its span is empty

    def test_tcc_builds_them(self):
        program = self.directory / "program"
        run(support.require("tcc"), "-Wall", "-Werror", f"-I{ROOT}/include", PROGRAMS / "plain_c99.c",
            *LINK, "-o", program)
        run(program)

    def test_the_macros_are_standard_cxx11(self):
        for compiler in ("g++", "clang++"):
            with self.subTest(compiler):
                self.check([compiler, "-std=c++11", "-xc++"], PROGRAMS / "every_macro.c")

    def test_those_macros_know_their_function_and_their_switch(self):
        printed = self.check(["g++", "-std=c++11"], OWN_PROGRAMS / "sites.cpp")
        self.assertEqual(sorted(printed.splitlines()),
                         ["Async in collect", "Instant in collect", "Scope in collect"])


if __name__ == "__main__":
    unittest.main()
