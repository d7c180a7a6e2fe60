"""What the tests of LuaJIT and its hosts share."""

import json
import re
import time

import support

MODULES = support.LIB / "lua/5.1"


def manuals_lines(language, modules, traces):
    """The manual's block of set-up for a host, with these two folders in place of its own."""
    manual = (support.ROOT / "docs/luajit.md").read_text()
    (block,) = re.findall(rf"```{language}\n(.*?)```", manual, re.DOTALL)
    return block.replace("/usr/local/lib/lua/5.1", str(modules)).replace("/var/tmp/traces", str(traces))


def spans_of(path):
    """The spans and pieces of a JSON trace, outermost first. Each has `around`: those that it is in."""
    spans = sorted((event for event in json.loads(path.read_text())["traceEvents"] if event["ph"] == "X"),
                   key=lambda span: (span["pid"], span["tid"], span["ts"], -span["dur"]))
    stack = []
    for span in spans:
        stack = [outer for outer in stack if (outer["pid"], outer["tid"]) == (span["pid"], span["tid"])
                 and span["ts"] + span["dur"] <= outer["ts"] + outer["dur"] + 0.0005]
        span["around"] = stack
        stack = [*stack, span]
    return spans


def path_of(span):
    return tuple(each["name"] for each in (*span["around"], span))


def ask(*arguments):
    return json.loads(support.run(support.TIMELINE, *arguments, "--json").stdout)


def wait_for(find):
    deadline = time.monotonic() + support.TIMEOUT_SECONDS
    while not (found := find()):
        if time.monotonic() > deadline:
            raise AssertionError("it never came")
        time.sleep(0.02)
    return found
