"""Fails if a source file includes a header from a layer that is not below its own."""

import re
import sys

# Each layer, and the layers right below it. It may also use all that those may. A file is in the
# layer whose name is the longest start of its path.
LAYERS: dict[str, tuple[str, ...]] = {
    "include/": (),
    "runtime/base/": ("include/",),
    "runtime/trace/": ("runtime/base/",),
    "runtime/recorder/": ("runtime/trace/",),
    "runtime/model/": ("runtime/trace/",),
    "runtime/formats/": ("runtime/model/",),
    "runtime/query/": ("runtime/model/",),
    "runtime/service/": ("runtime/formats/", "runtime/query/"),
    "embedder_api/": ("runtime/recorder/", "runtime/formats/", "runtime/query/"),
    "embedder_api/vm/": ("include/",),
    "embedder_api/lua/": ("embedder_api/vm/",),
    "embedder_api/python/": ("embedder_api/vm/",),
    "embedder_api/unwind/": ("include/",),
    "tools/timeline/": ("runtime/service/",),
    "tools/timeline-lua/": ("embedder_api/lua/",),
    "examples/": ("include/",),
}

INCLUDE = re.compile(r'^\s*#\s*include "((?:runtime|embedder_api|tools|tests|examples)/[^"]+)"')


def layer_of(path: str) -> str:
    # These two folders are one layer: an error needs a page, and a call to the OS can fail.
    path = path.replace("runtime/platform/", "runtime/base/")
    return max((layer for layer in LAYERS if path.startswith(layer)), key=len, default="")


def may_use(layer: str, other: str) -> bool:
    return layer == other or any(may_use(below, other) for below in LAYERS[layer])


def faults_of(path: str) -> list[str]:
    layer = layer_of(path)
    if not layer:
        return [f"{path}: its folder is in no layer"]
    with open(path, encoding="utf-8") as file:
        includes = [(number, INCLUDE.match(line)) for number, line in enumerate(file, 1)]
    return [f"{path}:{number}: {layer} may not include {found[1]}"
            for number, found in includes if found and not may_use(layer, layer_of(found[1]))]


if __name__ == "__main__":
    sys.exit("\n".join(fault for path in sys.argv[1:] for fault in faults_of(path)) or None)
