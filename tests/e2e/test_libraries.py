"""The built libraries and their headers, as a linker and a compiler see them."""

import ctypes
import re
import unittest

import support
from support import LIB, PROGRAMS, ROOT, run

STRICT = ["-pedantic", "-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-Wundef", "-Wcast-qual",
          "-Wvla", "-Werror", "-O2", f"-I{ROOT}/include"]
C11 = [[compiler, "-std=c11", "-Wstrict-prototypes"] for compiler in ("gcc", "clang")]
CXX = [[compiler, f"-std=c++{year}", "-xc++"]
       for compiler in ("g++", "clang++") for year in (11, 14, 17)]
LINK = ["-xnone", LIB / "libtimeline.so", f"-Wl,-rpath,{LIB}"]


def declared(*patterns, kinds="API|HOT_|INLINE_API"):
    text = "".join(path.read_text() for pattern in patterns for path in ROOT.glob(pattern))
    return set(re.findall(rf"^TIMELINE_(?:{kinds})\s[^;(]*?(\w+)\(", text, re.MULTILINE))


def dynamic_section(path):
    return run("readelf", "-d", path).stdout


class Libraries(unittest.TestCase):
    def test_each_exports_exactly_what_its_headers_declare(self):
        core = declared("include/timeline/*.h")
        service = declared("include/timeline_service.h")
        for file, names in (("libtimeline.a", core), ("libtimeline.so", core),
                            ("libtimeline-service.a", service), ("libtimeline-service.so", service)):
            with self.subTest(file):
                self.assertEqual(support.exported_names(LIB / file), names)

    def test_every_inline_function_that_users_may_call_is_exported(self):
        self.assertEqual({name for name in declared("include/**/*.h", kinds="INLINE_")
                          if not name.endswith("_")}, set())
        core = ctypes.CDLL(str(LIB / "libtimeline.so"))

        class Value(ctypes.Structure):
            _fields_ = [("type", ctypes.c_uint16), ("flags", ctypes.c_uint16),
                        ("length", ctypes.c_uint32), ("integer", ctypes.c_int64)]
        core.timeline_int.restype = Value
        value = core.timeline_int(ctypes.c_int64(-7))
        self.assertEqual((value.type, value.integer), (1, -7))

    def test_the_lua_binding_exports_only_its_api_and_its_probes(self):
        for file in ("libtimeline-lua.a", "lua/5.4/timeline.so"):
            with self.subTest(file):
                names = support.exported_names(LIB / file)
                self.assertEqual({name for name in names if not name.startswith("__wrap_lua")},
                                 declared("include/timeline_lua.h")
                                 | {"luaopen_timeline", "luaopen_timeline_configure"})

    def test_shared_libraries_have_sonames_and_are_never_unloaded(self):
        for name in ("libtimeline.so", "libtimeline-service.so"):
            self.assertIn(f"soname: [{name}.0]", dynamic_section(LIB / name))
            self.assertIn("NODELETE", dynamic_section(LIB / name))

    def test_the_core_needs_only_libc_jansson_and_zlib(self):
        needed = set(re.findall(r"NEEDED.*\[(lib\w+)", dynamic_section(LIB / "libtimeline.so")))
        self.assertEqual(needed - {"libm", "libpthread"}, {"libc", "libjansson", "libz"})

    def test_the_core_sorts_and_copies_without_the_mallocs_of_libc(self):
        imported = set(run("nm", "-u", LIB / "libtimeline.a").stdout.split())
        self.assertIn("malloc", imported)
        self.assertEqual(imported & {"qsort", "strdup", "asprintf", "calloc", "realloc"}, set())

    def test_the_lua_module_brings_no_second_lua(self):
        self.assertNotIn("liblua", dynamic_section(LIB / "lua/5.4/timeline.so"))

    def test_the_core_leaves_out_what_recording_and_dumping_do_not_need(self):
        names = set(run("nm", LIB / "libtimeline.a").stdout.split())
        self.assertIn("model_open", names)
        beyond = {"query_run", "traces_open", "time_index_build"}
        self.assertEqual(names & beyond, set())
        self.assertLessEqual(beyond, set(run("nm", support.TIMELINE).stdout.split()))

    def test_a_static_link_leaves_out_what_the_program_does_not_use(self):
        host = support.compile_program("every_macro.c", "-Wl,--gc-sections")
        self.assertIn(support.code_bytes(host),
                      range(1024, support.code_bytes(LIB / "libtimeline.a") * 3 // 4))


class Headers(support.TestCase):
    def build_and_run(self, compiler, source, *flags):
        support.require(compiler[0])
        run(*compiler, *STRICT, PROGRAMS / source, *flags, "-o", self.directory / "program")
        run(self.directory / "program", cwd=self.directory)

    def test_every_macro_is_clean_as_c_and_cxx(self):
        for compiler in C11 + CXX:
            with self.subTest(compiler[:2]):
                self.build_and_run(compiler, "every_macro.c", *LINK)

    def test_disabled_macros_leave_nothing_to_link(self):
        for compiler in C11 + CXX:
            for level in ("-O0", "-O2"):
                with self.subTest(compiler[:2], level=level):
                    self.build_and_run(compiler, "every_macro.c", "-DTIMELINE_DISABLE", level)

    def test_disabling_covers_every_call(self):
        calls = {name for name in declared("include/timeline/*.h", kinds="API|HOT_")
                 if "_site_" not in name and not name.endswith("_")}
        text = (ROOT / "include/timeline/disabled.h").read_text()
        self.assertEqual(set(re.findall(r"^#define (timeline_\w+)", text, re.MULTILINE)), calls)

    def test_c99_gets_the_plain_functions(self):
        for compiler in ("gcc", "clang"):
            with self.subTest(compiler):
                self.build_and_run([compiler, "-std=c99"], "plain_c99.c", *LINK)

    def test_the_other_headers_stand_alone(self):
        lua = [flag.replace("-I", "-isystem")
               for flag in run("pkg-config", "--cflags", "lua5.4").stdout.split()]
        for compiler in C11 + CXX:
            for header in ("timeline_service.h", "timeline_lua.h"):
                with self.subTest(compiler[:2], header=header):
                    language = [] if compiler in CXX else ["-xc"]
                    run(*compiler, *language, *STRICT, *lua, "-fsyntax-only", "-",
                        input=f"#include <{header}>\n")
