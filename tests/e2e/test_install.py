"""Installing the last commit, from its archive or its git URL, and using it outside the checkout."""

import json
import pathlib
import shlex
import shutil
import tempfile

import support
from support import PROGRAMS, ROOT, run

CONSUMER = PROGRAMS / "consumer.c"
LUA_HOST = ROOT / "examples/lua_pool.c"
COLLECTING_SCRIPT = "for i = 1, 3 do collectgarbage() end"


def scons(directory, *arguments, **options):
    return run("scons", "-Q", *arguments, cwd=directory, timeout=600, **options)


def events_in(path):
    return json.loads(path.read_text())["traceEvents"]


class Consuming(support.TestCase):
    @classmethod
    def setUpClass(cls):
        scratch = tempfile.TemporaryDirectory(prefix="timeline-install-")
        cls.addClassCleanup(scratch.cleanup)
        cls.scratch = pathlib.Path(scratch.name)

    @staticmethod
    def require_git_checkout():
        if not (ROOT / ".git").exists():
            support.not_run("these sources are not a git checkout")

    def check_consumer(self, program):
        trace = self.directory / "consumer.json"
        trace.unlink(missing_ok=True)
        run(program, cwd=self.directory)
        spans = {event["name"]: event for event in events_in(trace) if event["ph"] == "X"}
        self.assertEqual(spans["Outer"]["args"]["space"], "new")
        self.assertEqual(spans["Inner"]["args"]["objects"], 42)

    def check_build(self, *command):
        run(*command, "-o", self.directory / "consumer")
        self.check_consumer(self.directory / "consumer")

    def pkg_config(self, prefix, *arguments):
        return shlex.split(run("pkg-config", "--cflags", "--libs", *arguments,
                               env={"PKG_CONFIG_PATH": prefix / "lib/pkgconfig"}).stdout)

    def check_main_job(self, prefix):
        run(prefix / "bin/timeline-lua", "--dir", "traces", "-e", COLLECTING_SCRIPT, cwd=self.directory)
        (trace,) = (self.directory / "traces").iterdir()
        collections = [event for event in events_in(trace)
                       if event.get("cat") == "GC" and event["ph"] == "X"]
        self.assertGreaterEqual(len(collections), 3)
        self.assertIn(collections[0]["name"], run(prefix / "bin/timeline", "report", trace).stdout)
        run(support.require("lua5.4"), "-e", "assert(require 'timeline')",
            env={"LUA_CPATH": prefix / "lib/lua/5.4/?.so"}, cwd=self.directory)


class FromArchive(Consuming):
    @classmethod
    def setUpClass(cls):
        cls.require_git_checkout()
        super().setUpClass()
        scons(ROOT, "dist", f"BUILD={cls.scratch}")
        (archive,) = cls.scratch.glob("libtimeline-*.tar.gz")
        run("tar", "-xf", archive, cwd=cls.scratch)
        sources = cls.scratch / archive.name.removesuffix(".tar.gz")
        cls.prefix = cls.scratch / "a prefix"
        scons(sources, "install", f"PREFIX={cls.prefix}", "CFLAGS=-O0 -g0")
        shutil.rmtree(sources)

    def test_the_programs_and_the_lua_module_run(self):
        self.check_main_job(self.prefix)

    def test_the_manual_is_found(self):
        page = run(support.require("man"), "-M", self.prefix / "share/man", "timeline").stdout
        self.assertIn("report", page)

    def test_pkg_config_serves_c_and_cxx(self):
        self.check_build("cc", CONSUMER, *self.pkg_config(self.prefix, "timeline"))
        self.check_build("c++", "-std=c++17", "-xc++", CONSUMER, "-DWITH_SERVICE",
                         *self.pkg_config(self.prefix, "timeline-service"))

    def test_pkg_config_serves_a_static_link(self):
        self.check_build("cc", "-static", CONSUMER, *self.pkg_config(self.prefix, "--static", "timeline"))

    def test_pkg_config_serves_a_lua_host(self):
        run("cc", LUA_HOST, *self.pkg_config(self.prefix, "timeline-lua"), "-o", self.directory / "host")
        run(self.directory / "host", input="", cwd=self.directory)

    def configure(self, lines, **options):
        (self.directory / "CMakeLists.txt").write_text("\n".join(
            ["cmake_minimum_required(VERSION 3.16)", "project(consumer C)", *lines]))
        return run(support.require("cmake"), "-B", "out", f"-DCMAKE_PREFIX_PATH={self.prefix}",
                   cwd=self.directory, **options)

    def test_cmake_finds_every_library(self):
        targets = ("timeline", "timeline_static", "service", "service_static")
        self.configure([
            "find_package(timeline 0.1 REQUIRED COMPONENTS service lua)",
            *(f'add_executable({name} "{LUA_HOST if name == "lua" else CONSUMER}")\n'
              f"target_link_libraries({name} timeline::{name})" for name in (*targets, "lua")),
            *(f"target_compile_definitions({name} PRIVATE WITH_SERVICE)" for name in targets[2:])])
        run("cmake", "--build", "out", cwd=self.directory)
        for name in targets:
            self.check_consumer(self.directory / "out" / name)
        run(self.directory / "out/lua", input="", cwd=self.directory)

    def test_cmake_refuses_a_later_version(self):
        self.assertIn("0.99", self.configure(["find_package(timeline 0.99 REQUIRED)"], status=1).stderr)


class FromGit(Consuming):
    def test_a_staged_install_honours_the_settings_and_runs_where_it_lies(self):
        self.require_git_checkout()
        sources, stage = self.directory / "sources", self.directory / "stage"
        run("git", "clone", "-q", ROOT.as_uri(), sources)
        scons(sources, "install", "PREFIX=/usr", f"DESTDIR={stage}",
              env={"CC": support.require("clang"), "CFLAGS": "-O0 -g0 -frecord-gcc-switches",
                   "LDFLAGS": "-Wl,--build-id=0xfeedc0de"})
        shutil.rmtree(sources)
        for file in ("bin/timeline", "lib/libtimeline.so", "lib/lua/5.4/timeline.so"):
            notes = run("readelf", "-n", "-p.GCC.command.line", stage / "usr" / file).stdout
            self.assertRegex(notes, r"clang.* -O0")
            self.assertIn("feedc0de", notes)
        description = (stage / "usr/lib/pkgconfig/timeline.pc").read_text()
        self.assertIn("prefix=/usr\n", description)
        self.assertNotIn("rpath", description)
        self.check_main_job(stage / "usr")


class CoreAlone(Consuming):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        packages = cls.scratch / "packages"
        packages.mkdir()
        for name in ("jansson", "zlib"):
            folder = run("pkg-config", "--variable=pcfiledir", name).stdout.strip()
            shutil.copy(f"{folder}/{name}.pc", packages)
        cls.env = {"PKG_CONFIG_LIBDIR": packages, "PKG_CONFIG_PATH": ""}
        cls.settings = (f"BUILD={cls.scratch}/build", "CFLAGS=-O0 -g0 -flto")

    def test_it_installs_without_lua_or_libwebsockets(self):
        prefix = self.directory / "prefix"
        output = scons(ROOT, "install", f"PREFIX={prefix}", *self.settings, env=self.env).stdout
        self.assertIn("Leaving out the service part: pkg-config does not find libwebsockets", output)
        self.assertFalse((prefix / "bin").exists())
        self.check_build("cc", CONSUMER, *self.pkg_config(prefix, "timeline"))

    def test_a_distributions_flags_and_folders_are_honoured(self):
        stage, libdir = self.directory / "stage", "lib/x86_64-linux-gnu"
        scons(ROOT, "install", "PREFIX=/usr", f"LIBDIR={libdir}", "PARTS=core", *self.settings,
              env={**self.env, "DESTDIR": stage})
        libraries = stage / "usr" / libdir
        self.assertEqual(support.exported_names(libraries / "libtimeline.a"),
                         support.exported_names(support.LIB / "libtimeline.so"))
        self.assertIn(libdir, (libraries / "pkgconfig/timeline.pc").read_text())
        self.assertIn("/../../../../include", (libraries / "cmake/timeline/timeline-config.cmake").read_text())

    def test_a_part_that_is_asked_for_names_what_it_lacks(self):
        self.assertIn("lua5.4", scons(ROOT, "lua", *self.settings, env=self.env, status=2).stderr)

    def test_a_misspelt_setting_is_refused(self):
        self.assertIn("PERFIX", scons(ROOT, "install", "PERFIX=/x", *self.settings, status=2).stderr)

    def test_the_amalgamation_is_clean_and_exports_only_public_names(self):
        scons(ROOT, "amalgamation", *self.settings, env=self.env)
        vendored = shutil.copytree(self.scratch / "build/amalgamation", self.directory / "vendored")
        self.assertEqual({path.name for path in vendored.iterdir()}, {"timeline.c", "timeline.h"})
        for compiler, level in (("gcc", "-O2"), (support.require("clang"), "-O0")):
            with self.subTest(compiler):
                run(compiler, "-std=c11", level, "-pedantic", "-Wall", "-Wextra", "-Werror", "-c",
                    "timeline.c", cwd=vendored)
                self.assertEqual(support.exported_names(vendored / "timeline.o"),
                                 support.exported_names(support.LIB / "libtimeline.a"))
                self.check_build(compiler, f"-I{vendored}", CONSUMER, vendored / "timeline.o",
                                 "-ljansson", "-lz", "-pthread")
