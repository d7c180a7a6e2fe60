"""What the service's end-to-end tests share: a VM that they drive, its clients, and Dart's tools."""

import datetime
import http.client
import json
import pathlib
import socket
import subprocess
import threading
import time
import urllib.parse

import support

HERE = pathlib.Path(__file__).resolve().parent


class Process(subprocess.Popen):
    """Talks in lines, and is killed if it outlives the tests' patience."""

    def __init__(self, *command, env=None, **options):
        pipes = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        super().__init__(list(map(str, command)), text=True, errors="replace",
                         env=support.environment(**(env or {})), **{**pipes, **options})
        self.watchdog = threading.Timer(support.TIMEOUT_SECONDS, self.kill)
        self.watchdog.daemon = True
        self.watchdog.start()

    def read_line(self, stream=None):
        line = (stream or self.stdout).readline()
        if not line:
            raise AssertionError(f"{self.args} ended: {self.communicate()}")
        return line.rstrip("\n")

    def close(self):
        self.watchdog.cancel()
        self.kill()
        self.__exit__(None, None, None)


class Vm(Process):
    """programs/served_vm.c, which lists its commands."""

    def __init__(self, connections=0, tsan=False, patient=False):
        flags = ["-DUNDER_SANITIZER"] * tsan + ["-DPATIENT"] * patient
        super().__init__(support.compile_program("served_vm.c", *flags, service=True, tsan=tsan),
                         connections)
        self.uri = self.read_line()

    def do(self, *words):
        print(*words, sep="\t", file=self.stdin, flush=True)
        return self.read_line()


class WebSocket(Process):
    """A real client: Node's ws."""

    def __init__(self, uri, **headers):
        super().__init__(support.require("node"), HERE / "relay.js",
                         uri.replace("http", "ws", 1) + "ws", json.dumps(headers))
        self.greeting = self.receive()
        self.events = []

    def send(self, message):
        print(message if isinstance(message, str) else json.dumps(message), file=self.stdin,
              flush=True)

    def receive(self):
        return json.loads(self.read_line())

    def ask(self, method, **params):
        self.send({"jsonrpc": "2.0", "id": "1", "method": method, "params": params})
        while "params" in (message := self.receive()):
            self.events.append(message["params"]["event"])
        return message

    def call(self, method, **params):
        reply = self.ask(method, **params)
        assert "result" in reply, reply
        return reply["result"]

    def event(self, kind):
        while not (found := next((each for each in self.events if each["kind"] == kind), None)):
            self.events.append(self.receive()["params"]["event"])
        self.events.remove(found)
        return found


def get(uri, method="GET", **headers):
    """The response, with its `body`."""
    parts = urllib.parse.urlsplit(uri)
    connection = http.client.HTTPConnection(parts.netloc, timeout=support.TIMEOUT_SECONDS)
    try:
        connection.request(method, uri.split(parts.netloc, 1)[1], headers=headers)
        response = connection.getresponse()
        response.body = response.read()
        return response
    finally:
        connection.close()


def result(uri, method, **params):
    return json.loads(get(f"{uri}{method}?{urllib.parse.urlencode(params)}").body)["result"]


def named(events, name):
    return [event for event in events if event["name"] == name]


def wait_until(condition):
    deadline = time.monotonic() + support.TIMEOUT_SECONDS / 9
    while not (outcome := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return outcome


class TestCase(support.TestCase):
    def started(self, process):
        self.addCleanup(process.close)
        return process

    def dial(self, uri, target=None, times=1, headers=""):
        """A bare socket that reads nothing, after sending GETs for `target` if there is one."""
        parts = urllib.parse.urlsplit(uri)
        connection = self.started(socket.create_connection((parts.hostname, parts.port),
                                                           support.TIMEOUT_SECONDS))
        if target is not None:
            request = f"GET {parts.path}{target} HTTP/1.1\r\nHost: localhost\r\n{headers}\r\n"
            connection.sendall(request.encode() * times)
        return connection

    def lua(self, script, *options):
        """A running timeline-lua, with its `uri`."""
        path = self.directory / "script.lua"
        path.write_text(script)
        process = self.started(Process(support.TIMELINE_LUA, "--serve", *options, path))
        process.uri = process.read_line(process.stderr).split()[-1]
        return process

    def dart(self, *arguments, program="dart"):
        """One of Dart's tools, in a home of its own where analytics are off."""
        home = self.directory / "home"
        for folder, name, text in (
                (".dart-tool", "dart-flutter-telemetry.config",
                 "reporting=0\n" + "".join(f"{tool}={datetime.date.today()},1\n"
                                           for tool in ("dart-tool", "devtools"))),
                (".flutter-devtools", ".devtools", '{"analyticsEnabled":false,"isFirstRun":false}')):
            (home / folder).mkdir(parents=True, exist_ok=True)
            (home / folder / name).write_text(text)
        return self.started(Process(support.provided("dart") / "bin" / program, *arguments,
                                    env={"HOME": home, "DASH__SUPPRESS_ANALYTICS": "true"}))

    def browse(self, script, *arguments, **env):
        """Runs one of the scripts here that drive Chromium. Returns what it prints."""
        modules = support.provided("playwright") / "node_modules"
        return support.run(support.require("node"), HERE / script, *map(str, arguments),
                           env={"NODE_PATH": modules, "CHROMIUM": support.require("chromium"),
                                "HOME": self.directory, **env}).stdout
