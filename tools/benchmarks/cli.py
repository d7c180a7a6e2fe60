"""`timeline report`: how its cost grows, and how it compares with Perfetto's importer."""

import json

from harness import Row, at_least, at_most

MILLION = 1_000_000
COMPARED_EVENTS = 400_000  # trace-sql takes seconds for these

SAME_QUESTION = """
    with inside as (select parent_id, sum(dur) as dur from slice group by parent_id)
    select name, count(*), sum(slice.dur), sum(slice.dur - coalesce(inside.dur, 0)), max(slice.dur)
    from slice left join inside on inside.parent_id = slice.id group by name"""


def record(bench, count, extension):
    path = bench.directory / f"{count}.{extension}"
    bench.run(bench.compile("cli_trace.c"), str(count), path)
    return path


def scaling(bench, title, extension, rounds):
    """The rows for growth."""
    small, large = (record(bench, count * MILLION, extension) for count in (1, 10))
    report = json.loads(bench.run(bench.timeline, "report", small, "--json").stdout)
    assert sum(row["count"] for row in report["spans"]) == MILLION
    costs = bench.interleave(rounds, small=lambda: bench.cost(bench.timeline, "report", small),
                             large=lambda: bench.cost(bench.timeline, "report", large))
    growth = large.stat().st_size / small.stat().st_size
    large.unlink()
    time, memory = costs.field("cpu_seconds"), costs.field("peak_bytes")
    # A fifth is allowed for noise, and for caches that hold the smaller trace.
    yield Row(f"Report on {title}, CPU for 10 million events", time.median("large"), "s",
              time.ratio("large", "small"), "1 million", at_most(round(1.2 * growth)))
    yield Row(f"Report on {title}, memory for 10 million events", memory.median("large") / 1e6, "MB",
              memory.ratio("large", "small"), "1 million", at_most(round(1.2 * growth)))


def rows(bench):
    yield from scaling(bench, "a native file", "timeline", rounds=3)
    yield from scaling(bench, "JSON", "json", rounds=1)

    path = record(bench, COMPARED_EVENTS, "json")
    perfetto = bench.cost(bench.root / "tools/trace-sql", path, SAME_QUESTION,
                          env={"PERFETTO_DIST": bench.provided("perfetto")})
    ours = bench.cost(bench.timeline, "report", path)
    yield Row("Report on JSON, speed", path.stat().st_size / 1e6 / ours.seconds, "MB/s",
              perfetto.seconds / ours.seconds, "trace-sql", at_least(5))
    yield Row("Report on JSON, memory", ours.peak_bytes / 1e6, "MB",
              ours.peak_bytes / perfetto.peak_bytes, "trace-sql", at_most(0.33))
