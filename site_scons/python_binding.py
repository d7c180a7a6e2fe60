"""The binding for each CPython of PYTHONS. Only its own objects are built for each.

$BUILD/python is the package, as a wheel holds it, and serves them all through PYTHONPATH."""

import os
import subprocess
from typing import Any

from SCons.Errors import UserError  # type: ignore[import]

from parts import NEEDS, SOVERSION, find

PACKAGE = "embedder_api/python/package"

QUESTION = """import sys, sysconfig
if sys.implementation.name != "cpython" or sys.version_info < (3, 12):
    sys.exit("it is not CPython 3.12 or later")
print(*map(sysconfig.get_config_var, ("LDVERSION", "EXT_SUFFIX")), sysconfig.get_path("include"), sep="\\n")
"""


def describe(python: str) -> list[str]:
    """Its version with its ABI's flags, as in 3.14t; its modules' suffix; its headers' folder."""
    try:
        result = subprocess.run([python, "-I", "-c", QUESTION], capture_output=True, text=True)
    except OSError as error:
        raise UserError(f"PYTHONS: {python}: {error.strerror}") from None
    if result.returncode != 0:
        raise UserError(f"PYTHONS: {python}: {result.stderr.strip()}")
    version, suffix, headers = result.stdout.splitlines()
    if not os.path.exists(f"{headers}/Python.h"):
        raise UserError(f"PYTHONS: {python} has no headers in {headers}; install its -dev package")
    return [version, suffix, headers]


def companions(parts: Any) -> list[Any]:
    """The core, and the libraries that it loads later, where those can be built."""
    wanted = {"core": f"libtimeline.so.{parts.env['VERSION']}",
              "service": f"libtimeline-service.so.{parts.env['VERSION']}",
              "unwind": f"libtimeline-unwind.so.{SOVERSION}"}
    return [parts.env.InstallAs(f"$BUILD/python/_timeline/{file.split('.')[0]}.so.{SOVERSION}",
                                f"$BUILD/lib/{file}")[0]
            for part, file in wanted.items()
            if getattr(parts, f"{part}_objects") and not parts.missing(NEEDS[part])]


def declare(parts: Any, targets: list[str]) -> dict[str, list[Any]]:
    """Declares the target `python`. Returns what is installed: the libraries for hosts."""
    env = parts.env
    if not env["PYTHONS"]:
        if "python" in targets:
            raise UserError("name the interpreters, as in PYTHONS=python3.12")
        return {}
    if missing := parts.missing(NEEDS["core"]):
        raise UserError(f"the binding needs {' and '.join(missing)}, which pkg-config does not find")
    libraries = companions(parts)
    package = libraries + [env.InstallAs(f"$BUILD/python/{os.path.relpath(path, PACKAGE)}", path)
                           for path in find(f"{PACKAGE}/**/*.py", f"{PACKAGE}/**/*.pyi")]
    archives = []
    for version, suffix, headers in map(describe, env["PYTHONS"]):
        binding, extension = (
            [env.Object(f"$BUILD/python-{version}/{source[:-2]}.o", f"$BUILD/objects/{source}",
                        CPPFLAGS=env["CPPFLAGS"] + ["-DNDEBUG", "-isystem", headers],
                        CFLAGS=env["CFLAGS"] + ["-fno-plt"])[0]
             for source in find(f"embedder_api/python/{pattern}")]
            for pattern in ("*.c", "extension/*.c"))
        binding += parts.vm_objects
        archives += parts.archive(f"timeline-python{version}", binding)
        # It does not link Python: the interpreter that loads it has one.
        package += parts.shared_object(
            f"../python/_timeline/__init__{suffix}",
            extension + binding + parts.launcher_objects + parts.loader + libraries[:1], (), "",
            parts.hide_loader)
    env.Alias("python", package + archives)
    env.Default(package)
    return {"python": archives}
