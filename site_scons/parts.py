"""The libraries, programs and test programs, and what each is made from."""

import functools
import glob
import os
import shlex
import subprocess

from SCons.Action import Action
from SCons.Errors import UserError

from lua_linking import LUA, LUA_LINK_FLAGS, LUA_PACKAGES

SOVERSION = "0"

# The pkg-config packages that each part needs.
CORE = ("jansson", "zlib")
SERVICE = (*CORE, "libwebsockets")
NEEDS = {
    "core": CORE,
    "service": SERVICE,
    "unwind": ("libunwind-generic",),
    "lua": (*SERVICE, LUA),
    "cli": (*SERVICE, "yajl", "libdw", "libcurl"),
}

# The core's files that run for each event, or for each block of them. The rest is built for size.
HOT = """
    runtime/base/hash.c
    runtime/base/numbering.c
    runtime/formats/drawing/drawing.c
    runtime/formats/drawing/print_*.c
    runtime/formats/json/writer.c
    runtime/formats/perfetto/writer.c
    runtime/model/*.c
    runtime/platform/mutex.c
    runtime/query/sites.c
    runtime/query/tree.c
    runtime/recorder/isolates/overwrites.c
    runtime/recorder/isolates/pools.c
    runtime/recorder/isolates/ring.c
    runtime/recorder/metrics/counters.c
    runtime/recorder/metrics/table.c
    runtime/recorder/operations/begins.c
    runtime/recorder/profile/counting.c
    runtime/recorder/queues/filling.c
    runtime/recorder/sampling/heap_samples.c
    runtime/recorder/snapshots/snapshot.c
    runtime/recorder/storage/labels.c
    runtime/recorder/storage/lock.c
    runtime/recorder/writer/clo*.c
    runtime/recorder/writer/emit.c
    runtime/recorder/writer/fibers.c
    runtime/recorder/writer/handover.c
    runtime/recorder/writer/record*.c
    runtime/recorder/writer/s*.c
    runtime/recorder/writer/writer.c
    runtime/trace/cells.c
    runtime/trace/decode.c
    runtime/trace/metrics.c
    runtime/trace/packing.c
    runtime/trace/rows.c
    runtime/trace/restore_*.c
""".split()

# Opening, importing and merging files. Only `timeline` links it, so the service needs no yajl.
READERS = """
    runtime/base/decimal.c
    runtime/base/warnings.c
    runtime/formats/cpuprofile/*.c
    runtime/formats/facts_reader.c
    runtime/formats/import/*.c
    runtime/formats/input.c
    runtime/formats/json/parser.c
    runtime/formats/json/reader.c
    runtime/formats/native/metrics_reader.c
    runtime/formats/native/process_*.c
    runtime/formats/otlp/*.c
    runtime/formats/perfetto/reader.c
    runtime/formats/perfetto/reading/*.c
    runtime/formats/plain_trace.c
    runtime/model/ancestry.c
    runtime/model/traceparent.c
    runtime/platform/linux/folder.c
    runtime/platform/linux/other_process*.c
    runtime/platform/linux/pages.c
    runtime/platform/posix/gzip_file.c
    runtime/query/sum.c
    runtime/trace/builder.c
    runtime/trace/merge/*.c
""".split()

# What a host does not need in order to record and dump. Only the service and the programs link it.
BEYOND_CORE = READERS + """
    runtime/formats/json/strings.c
    runtime/formats/prometheus/*.c
    runtime/model/index/*.c
    runtime/platform/linux/host.c
    runtime/platform/linux/sockets.c
    runtime/query/basis.c
    runtime/query/compare.c
    runtime/query/durations.c
    runtime/query/filter.c
    runtime/query/hottest.c
    runtime/query/match.c
    runtime/query/query.c
    runtime/query/reshape.c
    runtime/query/roles.c
    runtime/query/sampled.c
    runtime/query/slowest/*.c
    runtime/query/summaries.c
    runtime/query/totals.c
    runtime/query/widest.c
    runtime/service/**/*.c
""".split()

# What -DTIMELINE_MINIMAL leaves out of the core. embedder_api/minimal stands in for it.
BEYOND_MINIMAL = """
    embedder_api/consumer.c
    embedder_api/crash_file.c
    embedder_api/feed.c
    embedder_api/following.c
    embedder_api/kept_files.c
    embedder_api/profile.c
    embedder_api/recording*.c
    embedder_api/sink.c
    embedder_api/started.c
    embedder_api/succession.c
    embedder_api/trigger.c
    embedder_api/worker.c
    runtime/formats/drawing/checked_json.c
    runtime/formats/json/compressor.c
    runtime/formats/native/*.c
    runtime/formats/perfetto/*.c
    runtime/formats/sampled_facts.c
    runtime/model/finished_async.c
    runtime/model/samples.c
    runtime/platform/linux/metrics_folder.c
    runtime/query/*.c
    runtime/recorder/crash_file.c
    runtime/recorder/metrics/*.c
    runtime/recorder/operations/causes.c
    runtime/recorder/operations/watch.c
    runtime/recorder/profile/*.c
    runtime/recorder/queues/*.c
    runtime/recorder/sampling/*.c
    runtime/recorder/writer/metering.c
    runtime/trace/allocations.c
    runtime/trace/metrics.c
    runtime/trace/packing.c
    runtime/trace/part.c
    runtime/trace/stacks.c
""".split()

# The core exports only its public names, so the service's library has its own copy of the other
# functions that it calls from here. Those must keep no state.
COPIED_FOLDERS = tuple(f"runtime/{name}/" for name in "base platform trace model formats query".split())

LUA_BINDING = ("embedder_api/lua/*.c", "embedder_api/lua/versions/*.c")

NOT_SUITES = ("support", "e2e", "fuzz", "fixtures")


def find(*patterns):
    return sorted(path for pattern in patterns for path in glob.glob(pattern, recursive=True))


def stem(path):
    return os.path.splitext(os.path.basename(path))[0]


def library_folder(env):
    """Where the libraries are installed, relative to PREFIX."""
    return os.path.relpath(os.path.join(env["PREFIX"], env["LIBDIR"]), env["PREFIX"])


def core_sources():
    return sorted(set(find("runtime/**/*.c", "embedder_api/*.c")) - set(find(*BEYOND_CORE)))


@functools.lru_cache(maxsize=None)
def package_flags(pkg_config, package, kind):
    """The package's --cflags or --libs, or None if it is not installed."""
    result = subprocess.run([*shlex.split(pkg_config), kind, package], capture_output=True,
                            text=True)
    return shlex.split(result.stdout) if result.returncode == 0 else None


def is_for_linux(env):
    """Only the core runs elsewhere."""
    return 'SYSTEM_NAME "Linux"' in subprocess.run(
        [*env["CC"], *env["CPPFLAGS"], "-I.", "-Iinclude", "-E", "-dM", "runtime/platform/system.h"],
        capture_output=True, text=True).stdout


def can_unwind(env):
    """The unwinder is for x86-64 and AArch64, and needs _dl_find_object, from glibc 2.35."""
    macros = subprocess.run([*env["CC"], "-D_GNU_SOURCE", "-E", "-dM", "-"], capture_output=True,
                            input="#include <dlfcn.h>", text=True).stdout.split()
    return "DLFO_EH_SEGMENT_TYPE" in macros and bool({"__x86_64__", "__aarch64__"} & set(macros))


def find_lua_headers(env):
    """The flags that find each installed Lua's headers, by its version. LuaJIT's count as 5.1's."""
    for folder in env["LUA_HEADERS"]:
        if not os.path.exists(f"{folder}/lua.h"):
            raise UserError(f"LUA_HEADERS: {folder} has no lua.h")
    given = [[f"-I{os.path.abspath(folder)}"] for folder in env["LUA_HEADERS"]]
    found = {}
    for flags in given + [package_flags(env["PKG_CONFIG"], name, "--cflags") for name in LUA_PACKAGES]:
        if flags is not None and (version := lua_version(tuple(env["CC"]), tuple(flags))):
            found.setdefault(version, flags)
    return found


@functools.lru_cache(maxsize=None)
def lua_version(compiler, flags):
    """The version whose lua.h these flags find, as in 5.4; None unless the binding serves it."""
    tests = "".join(f"#if LUA_VERSION_NUM == 50{minor}\n5.{minor}\n#endif\n" for minor in range(1, 6))
    words = subprocess.run([*compiler, *flags, "-E", "-P", "-"], capture_output=True, text=True,
                           input=f"#include <lua.h>\nnone\n{tests}").stdout.split()
    return words[-1] if words and words[-1].startswith("5.") else None


def as_system_headers(flags):
    """As such, the dependencies' headers are not held to this project's warnings."""
    return [flag.replace("-I", "-isystem", 1) if flag.startswith("-I") else flag for flag in flags]


class Parts:
    def __init__(self, env):
        self.env = env
        hot = find(*HOT) if env["VARIANT"] == "release" else core_sources()
        self.core_objects = [self.compile([source], CORE, *[] if source in hot else ["-Os"])[0]
                             for source in core_sources()]
        self.service_objects = self.compile(sorted(set(find(*BEYOND_CORE)) - set(find(*READERS))),
                                            SERVICE)
        self.unwind_objects = self.compile(find("embedder_api/unwind/*.c") * can_unwind(env),
                                           NEEDS["unwind"])
        self.vm_objects = self.compile(find("embedder_api/vm/*.c"), ())
        self.launcher_objects = self.compile(find("embedder_api/vm/launcher/*.c"), ())
        # What links this loads the service's shared library when it is first started.
        self.loader = env.StaticLibrary("$BUILD/objects/on-demand",
                                        self.compile(find("embedder_api/vm/on_demand/*.c"), ()))
        self.hide_loader = f"-Wl,--exclude-libs,{self.loader[0].name}"
        self.lua_headers = find_lua_headers(env)
        self.lua_objects = self.compile(find(*LUA_BINDING), NEEDS["lua"]) + self.vm_objects
        self.cli_objects = self.compile(find("tools/timeline/**/*.c", *READERS), NEEDS["cli"])
        # The assembler embeds the page, out of sight of the scan for headers.
        page = [path for path in find("runtime/service/page/**") if os.path.isfile(path)]
        env.Depends(self.service_objects, page)
        self.archives, self.shared = [], []

    def flags(self, packages, kind):
        return [flag for package in packages
                for flag in package_flags(self.env["PKG_CONFIG"], package, kind) or []]

    def missing(self, packages):
        return [package for package in packages
                if package_flags(self.env["PKG_CONFIG"], package, "--libs") is None]

    def compile(self, sources, packages, *extra_flags):
        flags = as_system_headers(self.flags(packages, "--cflags"))
        return [self.env.Object(f"$BUILD/objects/{source}", CPPFLAGS=self.env["CPPFLAGS"] + flags,
                                CFLAGS=self.env["CFLAGS"] + list(extra_flags))[0]
                for source in sources]

    def linking(self, packages, *flags):
        """Overrides for a link. The packages' flags come after the objects."""
        # `timeline` loads libcurl only to send, which keeps its other commands quick to start.
        libraries = self.flags([each for each in packages if each not in (LUA, "libcurl")], "--libs")
        if "libdw" in packages:
            libraries.append("-l:libstdc++.so.6")  # it demangles the names that libdw finds
        return {"_LIBFLAGS": [*libraries, *(LUA_LINK_FLAGS if LUA in packages else []), "-lm"],
                "LINKFLAGS": self.env["LINKFLAGS"] + list(flags)}

    def program(self, path, inputs, packages, *flags):
        return self.env.Program(f"$BUILD/{path}", inputs, **self.linking(packages, *flags))

    def shared_object(self, path, inputs, packages, to_libraries, *flags):
        # Never unloaded: threads keep destructors and buffers that point into the code.
        flags += ("-Wl,-z,nodelete", "-Wl,-Bsymbolic-functions",
                  self.env.Literal(f"-Wl,-rpath,$ORIGIN{to_libraries}"))
        return self.env.SharedLibrary(f"$BUILD/lib/{path}", inputs, SHLIBPREFIX="", SHLIBSUFFIX="",
                                      **self.linking(packages, *flags))

    def archive(self, name, objects):
        # Merging the objects lets the names that they share among themselves become local.
        merged = self.env.Command(f"$BUILD/objects/lib{name}.o", objects, Action(
            "$CC -r -nostdlib -o $TARGET $SOURCES && $OBJCOPY --localize-hidden $TARGET",
            "$MERGECOMSTR"))
        return self.env.StaticLibrary(f"$BUILD/lib/lib{name}.a", merged)

    def static_library(self, name, objects):
        # A library comes before those that it uses, which were declared earlier.
        self.archives = self.archive(name, objects) + self.archives
        return self.archives[:1]

    def shared_library(self, name, objects, packages):
        soname = f"lib{name}.so.{SOVERSION}"
        real = self.shared_object(f"lib{name}.so.$VERSION", objects + self.shared, packages, "",
                                  f"-Wl,-soname,{soname}")
        by_soname = symlink(self.env, f"$BUILD/lib/{soname}", real)
        self.shared = by_soname + self.shared
        return real + by_soname + symlink(self.env, f"$BUILD/lib/lib{name}.so", by_soname)

    def libraries(self, name, objects, packages):
        return self.static_library(name, objects) + self.shared_library(name, objects, packages)

    def core(self):
        return self.libraries("timeline", self.core_objects, CORE)

    def service(self):
        def under(*folders):
            return [each for each in self.core_objects + self.service_objects
                    if each.sources[0].srcnode().path.startswith(folders)]

        # A link takes from the archive only what it needs, and each public name from the core.
        copies = self.env.Command("$BUILD/objects/copies.a", under(*COPIED_FOLDERS), Action(
            "$AR qc $TARGET $SOURCES && $OBJCOPY --wildcard '--localize-symbol=timeline_*' $TARGET"
            " && $RANLIB $TARGET", "$ARCOMSTR"))
        return self.libraries("timeline-service", under("runtime/service/") + copies, SERVICE)

    def unwind(self):
        # Nothing links it: the core loads it when Samples is first switched on.
        soname = f"libtimeline-unwind.so.{SOVERSION}"
        return self.shared_object(soname, self.unwind_objects, NEEDS["unwind"], "",
                                  f"-Wl,-soname,{soname}")

    def module_objects(self, version):
        """The probes on the collector need a static Lua, and so are of no use to a module."""
        sources = [source for source in find(*LUA_BINDING, *["embedder_api/lua/jit/*.c"] * (version == "5.1"))
                   if stem(source) != "probes"]
        flags = self.lua_headers[version]
        if flags == self.flags([LUA], "--cflags") and not self.missing([LUA]):
            return self.compile(sources, NEEDS["lua"]) + self.vm_objects
        objects = [self.env.Object(f"$BUILD/lua-{version}/{source[:-2]}.o", f"$BUILD/objects/{source}",
                                   CPPFLAGS=self.env["CPPFLAGS"] + as_system_headers(flags))[0]
                   for source in sources]
        # The assembler embeds these, as it does the page.
        self.env.Depends([each for each in objects if each.path.endswith("jit/open.o")],
                         find("embedder_api/lua/jit/*.lua"))
        return objects + self.vm_objects

    def lua(self):
        # There is no shared library, since --wrap works only within one link. The module does not
        # link Lua: its host has one, and a second copy would corrupt the state.
        archive = self.static_library("timeline-lua", self.lua_objects)
        env, loader, hide_loader = self.env, self.loader, self.hide_loader
        modules = [self.shared_object(f"lua/{version}/timeline.so",
                                      self.module_objects(version) + loader + self.shared, (),
                                      "/../..", hide_loader)[0] for version in self.lua_headers]
        search = [env.Literal(f"-Wl,-rpath,$ORIGIN/../{folder}")
                  for folder in sorted({"lib", library_folder(env)})]
        if env["VARIANT"] != "release":
            search.append("-Wl,--disable-new-dtags")  # a sanitizer's dlopen ignores a RUNPATH
        objects = self.compile(find("tools/timeline-lua/*.c"), NEEDS["lua"])
        objects += self.launcher_objects + self.lua_objects
        program = self.program("bin/timeline-lua", objects + loader + self.archives[-1:],
                               (*CORE, LUA), hide_loader, *search)
        env.Requires(program, self.shared)
        return modules if self.missing([LUA]) else archive + modules + program

    def cli(self):
        return self.program("bin/timeline",
                            self.cli_objects + self.service_objects + self.core_objects,
                            NEEDS["cli"])

    def examples(self):
        programs = []
        for source in find("examples/*.c"):
            embeds_lua = stem(source).startswith("lua_")
            packages = NEEDS["lua"] if embeds_lua else SERVICE
            inputs = self.compile([source], packages) + self.archives[0 if embeds_lua else 1:]
            programs += self.program(f"examples/{stem(source)}", inputs, packages)
        return programs

    def tests(self):
        """Declares the Check suites and the fuzzers, which may reach internal names."""
        env = self.env
        support = self.compile(find("tests/support/*.c"), (*CORE, "check"))
        # As an archive, the program's main stays out of a link that has its own.
        cli = env.StaticLibrary("$BUILD/objects/cli", self.cli_objects + self.service_objects)
        beyond_core = {"service": self.service_objects, "cli": cli,
                       "lua": self.lua_objects + self.service_objects}
        for name in {path.split("/")[1] for path in find("tests/*/*.c")} - set(NOT_SUITES):
            packages = (*NEEDS.get(name, CORE), "check")
            inputs = (self.compile(find(f"tests/{name}/*.c"), packages) + support
                      + self.core_objects + beyond_core.get(name, []))
            env.Alias(["tests", f"tests/{name}"], self.program(f"tests/{name}", inputs, packages))
        for source in find("tests/fuzz/*.c") if env["VARIANT"] == "fuzz" else []:
            inputs = self.compile([source], NEEDS["cli"]) + self.core_objects + cli
            env.Alias(["fuzz", f"fuzz/{stem(source)}"],
                      self.program(f"fuzz/{stem(source)}", inputs, NEEDS["cli"], "-fsanitize=fuzzer"))


def symlink(env, path, original):
    """A link to a file in the same folder."""
    def make(target, source, env):
        if os.path.lexists(target[0].abspath):
            os.remove(target[0].abspath)
        os.symlink(source[0].name, target[0].abspath)
    link = env.Command(path, original, Action(make, None))
    link[0].attributes.is_symlink = True
    return link


def declare(parts, targets):
    """Declares every target. Returns the files of each part that is wanted and can be built."""
    env = parts.env
    for name in set(env["PARTS"]) - NEEDS.keys():
        raise UserError(f"{name} is not a part; the parts are {', '.join(NEEDS)}")
    built = {}
    linux = is_for_linux(env)
    for name, packages in NEEDS.items():
        files = getattr(parts, name)()
        if not getattr(parts, f"{name}_objects"):
            continue
        if name != "core" and not linux:
            if name in targets or name in env["PARTS"]:
                raise UserError(f"the {name} part needs Linux")
            continue
        env.Alias(name, files)
        # Any Lua will do for the module.
        missing = " and ".join(package for package in parts.missing(packages)
                               if package != LUA or not parts.lua_headers)
        if missing and (name in targets or name in env["PARTS"]):
            raise UserError(f"the {name} part needs {missing}, which pkg-config does not find")
        if env["PARTS"] and name not in env["PARTS"]:
            continue
        if not missing:
            built[name] = files
        elif not targets or "install" in targets:
            print(f"Leaving out the {name} part: pkg-config does not find {missing}.")
    env.Alias("examples", parts.examples())
    parts.tests()
    return built
