"""What the tests of LuaJIT and its hosts share."""

import contextlib
import json
import re
import socket
import subprocess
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


@contextlib.contextmanager
def running_nginx(prefix, directory, template, set_up):
    """Gives the process and its port. `set_up` takes the place of the template's @MANUAL@."""
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    values = {"MODULES": prefix / "usr/lib/nginx/modules", "PORT": port, "MANUAL": set_up,
              "LUA_PATH": ";".join(f"{folder}/?.lua" for folder in (
                  prefix / "usr/share/lua/5.1", *prefix.glob("usr/share/luajit-*")))}
    (directory / "nginx.conf").write_text(re.sub(
        "@([A-Z_]+)@", lambda name: str(values.get(name[1])), template.read_text()))
    libraries = ":".join(map(str, [*prefix.glob("usr/lib/*-linux-*"), *prefix.glob("lib/*-linux-*")]))
    with subprocess.Popen([prefix / "usr/sbin/nginx", "-p", directory, "-c", "nginx.conf", "-e", "error.log"],
                          env=support.environment(LD_LIBRARY_PATH=libraries)) as server:
        try:
            wait_for(lambda: server.poll() is not None or (directory / "nginx.pid").exists())
            if server.poll() is not None:
                raise AssertionError("nginx has exited")
            yield server, port
        finally:
            server.terminate()
