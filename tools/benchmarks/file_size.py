"""The size of a .timeline file of real Lua calls."""

import json
from collections.abc import Iterator

from harness import HERE, Bench, Row, at_most


def rows(bench: Bench) -> Iterator[Row]:
    for name in ("luacheck", "dkjson"):
        title = f"A .timeline file, {name} with Calls"
        if not bench.wants(title):
            continue
        path = bench.directory / f"{name}.timeline"
        bench.run(bench.timeline_lua, "--streams", "Calls", "--out", path,
                  HERE / "lua/programs.lua", name, "2")
        report = json.loads(bench.run(bench.timeline, "report", path, "--json").stdout)
        yield Row(title, path.stat().st_size / report["events"], "bytes an event", target=at_most(6))
        path.unlink()
