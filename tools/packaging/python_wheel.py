"""pip's build backend (PEP 517): it packs what `scons python` makes. It needs no other package, so
that a machine with SCons can build with no index to fetch from."""

import base64
import hashlib
import io
import os
import pathlib
import re
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import zipfile

NAME = "libtimeline"
VERSION = re.findall(r'#define TIMELINE_VERSION "(.+)"',
                     pathlib.Path("include/timeline/base.h").read_text(encoding="utf-8"))[0]
METADATA = f"""Metadata-Version: 2.1
Name: {NAME}
Version: {VERSION}
Summary: A timeline that a Python program can leave on in production
Requires-Python: >=3.12
Description-Content-Type: text/markdown

{pathlib.Path("docs/python.md").read_text(encoding="utf-8")}"""

Settings = dict[str, str] | None


def get_requires_for_build_wheel(config_settings: Settings = None) -> list[str]:
    return [] if shutil.which("scons") else ["scons"]


def build(settings: dict[str, str]) -> pathlib.Path:
    """Returns the package's folder. `settings` are those of SCons, as in `pip install -C CC=clang`."""
    settings = {"BUILD": "build/release", **settings, "PYTHONS": sys.executable}
    program = shutil.which("scons") or "scons"
    environment = dict(os.environ)
    # pip's path hides the system's packages, and shows those that it has fetched for the build.
    if not any(os.path.exists(f"{folder}/SCons") for folder in sys.path):
        environment.pop("PYTHONPATH", None)
        environment.pop("PYTHONNOUSERSITE", None)
    subprocess.run([program, "-Q", *(f"{name}={value}" for name, value in settings.items()), "python"],
                   env=environment, check=True)
    return pathlib.Path(settings["BUILD"], "python")


def is_packed(path: pathlib.Path) -> bool:
    """The folder may also hold the modules of other versions of Python."""
    return (path.suffix in (".py", ".pyi") or path.name.startswith("libtimeline")
            or path.name == "__init__" + str(sysconfig.get_config_var("EXT_SUFFIX")))


def record_line(name: str, content: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
    return f"{name},sha256={digest},{len(content)}\n"


def build_wheel(wheel_directory: str, config_settings: Settings = None,
                metadata_directory: str | None = None) -> str:
    folder = build(config_settings or {})
    python = f"cp{sys.version_info.major}{sys.version_info.minor}"
    tag = f"{python}-{python}{sys.abiflags}-{re.sub('[-.]', '_', sysconfig.get_platform())}"
    about = f"{NAME}-{VERSION}.dist-info"
    files = {str(path.relative_to(folder)): path.read_bytes()
             for path in sorted(folder.rglob("*")) if is_packed(path)}
    files[f"{about}/LICENSE"] = pathlib.Path("LICENSE").read_bytes()
    files[f"{about}/METADATA"] = METADATA.encode()
    files[f"{about}/WHEEL"] = (f"Wheel-Version: 1.0\nGenerator: {NAME}\nRoot-Is-Purelib: false\n"
                               f"Tag: {tag}\n").encode()
    record = "".join(record_line(*file) for file in files.items()) + f"{about}/RECORD,,\n"
    wheel = f"{NAME}-{VERSION}-{tag}.whl"
    with zipfile.ZipFile(os.path.join(wheel_directory, wheel), "w") as archive:
        for name, content in {**files, f"{about}/RECORD": record.encode()}.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = 0o100644 << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return wheel


def build_sdist(sdist_directory: str, config_settings: Settings = None) -> str:
    """The latest commit, as `scons dist` packs it, with the file that an index wants."""
    stem = f"{NAME}-{VERSION}"
    tracked = subprocess.check_output(["git", "archive", f"--prefix={stem}/", "HEAD"])
    with (tarfile.open(fileobj=io.BytesIO(tracked)) as source,
          tarfile.open(os.path.join(sdist_directory, f"{stem}.tar.gz"), "w:gz") as archive):
        for member in source:
            archive.addfile(member, source.extractfile(member))
        about = tarfile.TarInfo(f"{stem}/PKG-INFO")
        about.size = len(METADATA.encode())
        archive.addfile(about, io.BytesIO(METADATA.encode()))
    return f"{stem}.tar.gz"
