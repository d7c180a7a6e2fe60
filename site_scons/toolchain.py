"""Turns the user's settings into an SCons environment."""

import os
import re
import shlex
import shutil
import subprocess

from SCons.Environment import Environment
from SCons.Errors import UserError

# name: (default, meaning)
SETTINGS = {
    "PREFIX": ("/usr/local", "where `install` puts things"),
    "LIBDIR": ("lib", "the libraries' folder, under PREFIX"),
    "DESTDIR": ("", "a staging folder, put before PREFIX"),
    "PARTS": ("", "the parts to build and install, such as core,service"),
    "LUA_HEADERS": ("", "folders of Luas that pkg-config does not find, joined by commas"),
    "PYTHONS": ("", "the CPythons to build the binding for, as programs joined by commas"),
    "VARIANT": ("release", "release, asan, tsan or fuzz"),
    "BUILD": ("", "the output folder, in place of build/VARIANT"),
    "WERROR": ("0", "1 makes warnings errors"),
    "VERBOSE": ("0", "1 prints whole commands"),
    "CC": ("", "the C compiler"),
    "CPPFLAGS": ("", "added to the preprocessor's flags"),
    "CFLAGS": ("", "added after the project's own compiler flags"),
    "LDFLAGS": ("", "added to the linker's flags"),
    "PKG_CONFIG": ("pkg-config", "finds the dependencies"),
}
FROM_ENVIRONMENT = ("DESTDIR", "CC", "CPPFLAGS", "CFLAGS", "LDFLAGS", "PKG_CONFIG")

WARNINGS = """-Wall -Wextra -pedantic -Wconversion -Wshadow -Wstrict-prototypes -Wmissing-prototypes
    -Wundef -Wvla -Wformat-security -Wpointer-arith""".split()

CHECKED = ["-O1", "-fno-omit-frame-pointer", "-fno-sanitize-recover=all"]
# name: (default compiler, flags for compiling and linking)
VARIANTS = {
    "release": ("cc", ["-O2"]),
    "asan": ("cc", CHECKED + ["-fsanitize=address,undefined"]),
    "tsan": ("clang", CHECKED + ["-fsanitize=thread"]),
    "fuzz": ("clang", CHECKED + ["-fsanitize=address,undefined,fuzzer-no-link"]),
}


def describe_settings():
    return "".join(f"  {name:<12}{meaning}{f' ({default})' if default else ''}\n"
                   for name, (default, meaning) in SETTINGS.items())


def read_settings(arguments):
    for name in arguments.keys() - SETTINGS.keys():
        raise UserError(f"{name} is not a setting; `scons -h` lists them")
    settings = {name: default for name, (default, _) in SETTINGS.items()}
    settings.update({name: os.environ[name] for name in FROM_ENVIRONMENT if os.environ.get(name)})
    settings.update(arguments)
    if settings["VARIANT"] not in VARIANTS:
        raise UserError(f"VARIANT must be one of {', '.join(VARIANTS)}")
    return settings


def read_version():
    with open("include/timeline/base.h", encoding="utf-8") as header:
        return re.search(r'#define TIMELINE_VERSION "(.+)"', header.read())[1]


def companion(compiler, program):
    """The binutils program that suits the compiler's target."""
    return subprocess.check_output([*compiler, f"-print-prog-name={program}"], text=True).strip()


def environment(arguments):
    settings = read_settings(arguments)
    default_compiler, variant_flags = VARIANTS[settings["VARIANT"]]
    compiler = shlex.split(settings["CC"] or default_compiler)
    for program in (compiler[0], shlex.split(settings["PKG_CONFIG"])[0]):
        if not shutil.which(program):
            raise UserError(f"{program} is not installed")
    env = Environment(tools=["gcc", "gnulink", "ar", "install", "textfile"], ENV=dict(os.environ))
    env.Replace(
        CC=compiler,
        LINK=compiler,
        AR=companion(compiler, "ar"),
        RANLIB=companion(compiler, "ranlib"),
        OBJCOPY=companion(compiler, "objcopy"),
        PKG_CONFIG=settings["PKG_CONFIG"],
        VARIANT=settings["VARIANT"],
        BUILD=os.path.abspath(settings["BUILD"] or f"build/{settings['VARIANT']}"),
        PREFIX=os.path.abspath(os.path.expanduser(settings["PREFIX"])),
        LIBDIR=settings["LIBDIR"],
        DESTDIR=os.path.expanduser(settings["DESTDIR"]),
        PARTS=[part for part in settings["PARTS"].split(",") if part],
        LUA_HEADERS=[folder for folder in settings["LUA_HEADERS"].split(",") if folder],
        PYTHONS=[program for program in settings["PYTHONS"].split(",") if program],
        VERSION=read_version(),
        CPPPATH=["#", "#include"],
        CPPDEFINES=["_GNU_SOURCE", "_FILE_OFFSET_BITS=64"],
        CPPFLAGS=shlex.split(settings["CPPFLAGS"]),
        # One set of position-independent objects serves the static and the shared libraries.
        CFLAGS=["-std=c11", "-g", "-pthread", "-fPIC", "-fvisibility=hidden",
                "-fno-semantic-interposition", "-ffunction-sections", "-fdata-sections",
                *WARNINGS, *variant_flags],
        STATIC_AND_SHARED_OBJECTS_ARE_THE_SAME=True,
        # objcopy cannot hide the internal names of an object that awaits link-time optimization.
        CCFLAGS=[*shlex.split(settings["CFLAGS"]), "-fno-lto"],
        LINKFLAGS=["-pthread", "-Wl,--as-needed,--gc-sections", *variant_flags,
                   *shlex.split(settings["CFLAGS"]), *shlex.split(settings["LDFLAGS"])],
    )
    if settings["WERROR"] == "1":
        env.Append(CFLAGS=["$(", "-Werror", "$)"])
    if settings["VERBOSE"] != "1":
        env.Replace(CCCOMSTR="compile $SOURCE", LINKCOMSTR="link $TARGET",
                    SHLINKCOMSTR="link $TARGET", ARCOMSTR="archive $TARGET",
                    RANLIBCOMSTR="index $TARGET", MERGECOMSTR="merge $TARGET",
                    INSTALLSTR="install $TARGET")
    return env
