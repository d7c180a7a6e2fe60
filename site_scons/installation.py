"""What `scons install` puts where, and the files by which other projects find it."""

import os
import string

from lua_linking import LUA, LUA_LINK_FLAGS
from parts import SOVERSION, find, library_folder, package_flags, symlink

# part: (library, header, pkg-config description, Requires, Requires.private)
LIBRARIES = {
    "core": ("timeline", "timeline.h", "A timeline for virtual machines", "", "jansson zlib"),
    "service": ("timeline-service", "timeline_service.h", "The VM service for libtimeline",
                "timeline", "libwebsockets"),
    "lua": ("timeline-lua", "timeline_lua.h", "Traces a Lua 5.4 state with libtimeline",
            "timeline-service", ""),
}


def from_template(env, template, name, /, **values):
    with open(f"site_scons/templates/{template}", encoding="utf-8") as file:
        text = Template(file.read()).substitute(values, version=env["VERSION"], soversion=SOVERSION)

    def write(target, source, env):
        with open(target[0].abspath, "w", encoding="utf-8") as output:
            output.write(source[0].read())
    return env.Command(f"$BUILD/packaging/{name}", env.Value(text), env.Action(write, None))


class Template(string.Template):
    delimiter = "@"  # pkg-config and CMake use $ themselves


def lua_cflags(env):
    return package_flags(env["PKG_CONFIG"], LUA, "--cflags") or []


def pkg_config_file(env, part, libdir):
    name, _, description, requires, private = LIBRARIES[part]
    # Under /usr the loader finds the libraries; elsewhere, programs must be told.
    rpath = "" if env["PREFIX"] == "/usr" else " -Wl,-rpath,${libdir}"
    return from_template(env, "library.pc", f"{name}.pc", name=name, description=description,
                         prefix=env["PREFIX"].replace(" ", "\\ "), libdir=libdir, rpath=rpath,
                         requires=requires, private=private,
                         cflags=" ".join(lua_cflags(env) * (part == "lua")),
                         libs=" ".join(LUA_LINK_FLAGS * (part == "lua")))


def declare(env, built):
    """Declares `install` for the built files of each part."""
    libdir = library_folder(env)
    root = os.path.abspath(env["DESTDIR"] + env["PREFIX"])
    installed = []

    def destination(folder):
        return env.Dir(os.path.join(root, folder).replace("$", "$$"))

    def install(folder, files):
        installed.extend(env.Install(destination(folder), files))

    for part, files in built.items():
        for file in files:
            folder = os.path.relpath(file.dir.abspath, env["BUILD"]).replace("lib", libdir, 1)
            if getattr(file.attributes, "is_symlink", False):
                original = destination(folder).File(file.sources[0].name)
                installed += symlink(env, destination(folder).File(file.name), original)
            else:
                install(folder, file)
        # Without Lua 5.4, the lua part is only its modules.
        if part in LIBRARIES and any(file.suffix == ".a" for file in files):
            install("include", f"include/{LIBRARIES[part][1]}")
            install(f"{libdir}/pkgconfig", pkg_config_file(env, part, libdir))
    if any(part.startswith("python") for part in built):
        install("include", "include/timeline_python.h")
    install("include/timeline", find("include/timeline/*.h"))
    cmake = f"{libdir}/cmake/timeline"
    for name in ("timeline-config.cmake", "timeline-config-version.cmake"):
        install(cmake, from_template(env, name, name, to_prefix="/".join(".." for _ in cmake.split("/")),
                                     lua_cflags=";".join(lua_cflags(env)),
                                     lua_libs=";".join(LUA_LINK_FLAGS)))
    if "cli" in built:
        install("share/man/man1", find("docs/*.1"))
    install("share/doc/libtimeline", ["LICENSE", "AUTHORS"])
    env.Alias("install", installed)
