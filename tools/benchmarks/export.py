"""Dumps: the time and the bytes for each event, and the memory, in each format."""

import functools

from harness import Row, Samples, at_most

EVENTS = 200_000
KINDS = {
    "spans": "spans",
    "arguments": "spans with an integer and a string",
    "counters": "floating-point counters",
    "logs": "log messages",
    "operations": "concurrent async operations",
    "linked": "async events, flows and overlapping spans",
}


def rows(bench):
    program = bench.compile("export.c")
    for kind, title in KINDS.items():
        worker = bench.worker(program, kind)
        formats = ["json", "protobuf"] + ["gzip"] * (kind == "spans")
        batches = bench.interleave(
            floor=bench.span_floor,
            **{name: functools.partial(worker.batch, name, EVENTS) for name in formats})
        floor = batches.pop("floor")
        times = Samples(batches.field("thread"), floor=floor)
        size = {name: batches[name][-1].figures[0] for name in formats}
        yield Row(f"JSON dump of {title}", times.median("json"), "ns",
                  times.ratio("json", "floor"), "span floor", at_most(5))
        yield Row(f"Protobuf dump of {title}", times.median("protobuf"), "ns",
                  times.ratio("protobuf", "json"), "JSON", at_most(1))
        yield Row(f"Protobuf size of {title}", size["protobuf"], "bytes",
                  size["protobuf"] / size["json"], "JSON", at_most(0.5))
        if kind == "spans":
            yield Row("Gzip dump of spans", times.median("gzip"), "ns",
                      times.ratio("gzip", "json"), "JSON")
            yield Row("Gzip size of spans", size["gzip"], "bytes", size["gzip"] / size["json"],
                      "JSON")
        if kind in ("spans", "linked"):
            memory = max(batches[name][-1].figures[1] for name in formats)
            yield Row(f"Dump memory beyond the raw events, for {EVENTS:,} {title}", memory / 1024,
                      "KiB", target=at_most(1024))
