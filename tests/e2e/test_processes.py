"""Finding processes, and reading them by their ids. Each is one that the test has started."""

import collections
import contextlib
import http.client
import json
import os
import pathlib
import shutil
import signal
import subprocess
import time
import urllib.parse

import cli_support
import support

TOKEN = "a-token-for-this-test"  # as in programs/watched.c
ROUNDING_NS = 10  # of JSON's microseconds, as floats
LUA_SCRIPT = """
local timeline = require "timeline"
timeline.set_streams("Script")
local function work() local t = {} for i = 1, 1e5 do t[i % 100] = {i} end end
timeline.call("Finished", work)
timeline.call("Waiting", function() print("ready") io.stdout:flush() io.read() end)
"""


def text_for(number):
    return chr(ord("a") + number % 26) * (number % 7 * 30 + 1)


def wait_until(condition):
    deadline = time.monotonic() + support.TIMEOUT_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise AssertionError("it never happened")
        time.sleep(0.005)


def state_of(pid):
    return pathlib.Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0]


def named(trace, name):
    return [event for event in trace["traceEvents"] if event.get("name") == name]


class ProcessTest(cli_support.TestCase):
    def start_command(self, *command, env=None, **options):
        process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True,
                                   env=support.environment(**(env or {})), cwd=self.directory,
                                   **options)
        self.addCleanup(process.communicate)
        self.addCleanup(process.kill)
        self.assertEqual(process.stdout.readline(), "ready\n")
        return process

    def start(self, *orders, shared=False, **options):
        program = support.compile_program("watched.c", service=True, shared=shared)
        return self.start_command(program, *orders, **options)

    def tell(self, process, order, replies=("done\n",)):
        print(order, file=process.stdin, flush=True)
        for reply in replies:
            self.assertEqual(process.stdout.readline(), reply)

    def stop(self, process):
        process.send_signal(signal.SIGSTOP)
        os.waitpid(process.pid, os.WUNTRACED)

    def listed(self, **options):
        rows = json.loads(self.timeline("ps", "--json", **options).stdout)["processes"]
        return {row["pid"]: row for row in rows}

    def dump(self, pid, *arguments, **options):
        return json.loads(self.timeline("dump", str(pid), "-o", "-", *arguments, **options).stdout)

    def plugin(self):
        return support.compile_program("watched.c", "-shared", "-fPIC", "-DAS_PLUGIN",
                                       "-Wl,-Bsymbolic", service=True)


class Listing(ProcessTest):
    def test_a_row_has_what_tells_processes_apart(self):
        before = time.time_ns()
        process = self.start("isolate=first", "isolate=se\x1bcond", env={"TIMELINE_TAGS": "zone=b"})
        self.tell(process, "serve")
        row = self.listed()[process.pid]
        self.assertEqual((row["parent"], row["isolates"], row["streams"], row["tags"], row["stopped"]),
                         (os.getpid(), ["first", "se\x1bcond"], ["API"], "zone=b", False))
        self.assertTrue(before - 10**9 < row["start_ns"] <= time.time_ns())
        self.timeline("streams", f"http://{row['service']}/{TOKEN}/")
        table = self.timeline("ps").stdout
        line, = (line for line in table.splitlines() if line.startswith(f"{process.pid} "))
        self.assertRegex(line, rf"running +{row['service']} +- +first,se\\x1[bB]cond +API +\S+watched .*zone=b")
        self.assertNotIn(TOKEN, table + json.dumps(row))

    def test_a_process_is_listed_from_its_first_isolate_until_it_execs_or_ends(self):
        process = self.start()
        self.assertNotIn(process.pid, self.listed())
        self.assertNotIn("memfd", pathlib.Path(f"/proc/{process.pid}/maps").read_text())
        self.assert_fails(["dump", str(process.pid), "-o", "x.json"], "records no timeline")
        self.tell(process, "isolate=main")
        self.assertIn(process.pid, self.listed())
        self.assertEqual(sorted(os.listdir(f"/proc/{process.pid}/fd")), ["0", "1", "2"])
        self.assertEqual(len(os.listdir(f"/proc/{process.pid}/task")), 1)
        self.tell(process, "exec=cat", replies=())
        wait_until(lambda: pathlib.Path(f"/proc/{process.pid}/comm").read_text() == "cat\n")
        self.assertNotIn(process.pid, self.listed())
        killed = self.start("isolate=main")
        killed.kill()
        wait_until(lambda: state_of(killed.pid) == "Z")
        self.assertNotIn(killed.pid, self.listed())
        self.assert_fails(["report", str(killed.pid)], f"there is no process {killed.pid}")

    def test_a_forked_worker_is_itself(self):
        for env in ({}, {"TIMELINE_CRASH_DIR": self.directory}):
            parent = self.start("isolate=main", "steps=1000", "serve", env=env)
            self.tell(parent, "fork", replies=())
            worker = int(min(parent.stdout.readline(), parent.stdout.readline()))
            row = self.listed()[worker]
            self.assertEqual((row["parent"], row["service"]), (parent.pid, None))
            trace = self.dump(worker)
            self.assertEqual(trace["metadata"]["origins"][0]["pid"], worker)
            self.assertEqual((len(named(trace, "In the worker")), named(trace, "Step")), (1, []))

    def test_the_host_may_cover_its_descriptors_and_end_its_main_thread(self):
        process = self.start("isolate=main", "steps=5", "serve", "cover", "headless")
        wait_until(lambda: state_of(process.pid) == "Z")
        self.assertIn("on  API", self.timeline("streams", str(process.pid)).stdout)
        self.tell(process, "unserve")
        self.assertIsNone(self.listed()[process.pid]["service"])
        self.assertEqual(len(named(self.dump(process.pid), "Step")), 5)

    def test_two_copies_of_the_library_give_one_row_and_one_trace(self):
        process = self.start("isolate=main", "steps=3", f"load={self.plugin()}", "serve")
        self.assertEqual(sorted(self.listed()[process.pid]["isolates"]), ["main", "plugin"])
        isolates = self.report(str(process.pid))["isolates"]
        self.assertEqual(sorted(isolate["kept"] for isolate in isolates), [3, 7])


class Services(ProcessTest):
    def test_a_pid_stands_for_the_uri(self):
        process = self.start("isolate=main", "steps=10", "serve")
        self.timeline("streams", str(process.pid), "GC")
        self.assertEqual(self.listed()[process.pid]["streams"], ["GC"])
        self.timeline("record", str(process.pid), "-d", "1ms", "-o", "recorded.json")
        self.assertEqual(len(named(self.dump(process.pid), "Step")), 10)
        self.stop(process)
        self.assertTrue(self.listed()[process.pid]["stopped"])
        self.assert_fails(["streams", str(process.pid)], "is stopped")
        self.assertEqual(len(named(self.dump(process.pid), "Step")), 10)
        self.assertEqual(state_of(process.pid), "T")

    def test_a_service_that_is_deadlocked_is_passed_by(self):
        process = self.start("isolate=main", "steps=10", "serve", "jam")
        self.assertEqual(len(named(self.dump(process.pid, timeout=25), "Step")), 10)

    def test_with_no_service_a_command_says_how_to_have_one(self):
        process = self.start("isolate=main")
        self.assert_fails(["record", str(process.pid), "-o", "x.json"], "TIMELINE_SERVICE")

    def test_a_pid_or_a_uri_is_an_input_unless_a_file_has_that_name(self):
        process = self.start("isolate=main", "steps=10", "serve")
        uri = f"http://{self.listed()[process.pid]['service']}/{TOKEN}/"
        self.assertEqual(self.report(uri)["events"], 10)
        self.assertEqual(self.report(str(process.pid), uri)["events"], 10)
        for arguments in (["report", uri], ["diff", uri, uri], ["flame", uri, "--base", uri],
                          ["report", uri + "wrong/"], ["streams", "x" + uri], ["ps", uri]):
            result = self.timeline(*arguments, status=None)
            self.assertNotIn(TOKEN, result.stdout + result.stderr)
        self.write([cli_support.span("From a file", 0, 1)], name=str(process.pid))
        self.assertEqual(list(cli_support.figures(self.report(str(process.pid)))), ["From a file"])

    def test_a_token_leaves_the_command_line(self):
        process = self.start("isolate=main", "serve")
        address = self.listed()[process.pid]["service"]
        with subprocess.Popen([support.TIMELINE, "record", f"http://{address}/{TOKEN}/", "-s", "GC",
                               "-o", self.directory / "x.json"], stderr=subprocess.DEVNULL) as recorder:
            self.addCleanup(recorder.kill)
            wait_until(lambda: self.listed()[process.pid]["streams"] == ["GC"])
            command = pathlib.Path(f"/proc/{recorder.pid}/cmdline").read_text()
            recorder.send_signal(signal.SIGINT)
        self.assertIn(address, command)
        self.assertNotIn(TOKEN, command)

    def test_a_browser_gets_an_address_that_works_once(self):
        self.write('#!/bin/sh\necho "$1"\n', name="xdg-open").chmod(0o755)
        env = support.environment(DISPLAY=":none", PATH=self.directory)
        reading, terminal = os.openpty()
        viewer = subprocess.Popen([support.TIMELINE, "view", self.write([cli_support.span("a", 0, 1)])],
                                  stdout=terminal, stderr=subprocess.DEVNULL, env=env)
        os.close(terminal)
        self.addCleanup(viewer.wait)
        self.addCleanup(viewer.kill)
        with open(reading) as lines:
            printed, opened = (urllib.parse.urlsplit(lines.readline().strip()) for _ in range(2))
            replies = []
            for _ in range(2):
                with contextlib.closing(http.client.HTTPConnection(printed.netloc)) as connection:
                    connection.request("GET", opened.path)
                    reply = connection.getresponse()
                    replies.append((reply.status, reply.getheader("location")))
        self.assertEqual(replies, [(302, printed.path), (403, None)])


class Reading(ProcessTest):
    def test_it_is_what_the_process_would_write_itself(self):
        def contents(trace):
            events = [{**event, "id": None} for event in trace["traceEvents"]]
            isolates = [{**isolate, "used": None, "capacity": None}
                        for isolate in trace["metadata"]["isolates"]]
            return sorted(json.dumps(event, sort_keys=True) for event in events), isolates

        for shared, env in ((False, {}), (True, {}), (False, {"TIMELINE_CRASH_DIR": self.directory})):
            with self.subTest(shared=shared, env=env):
                process = self.start("isolates=300", "isolate=1024", "async=/slow", "sleepers=20",
                                     "deadlock", "steps=5000", "write=own.json", shared=shared, env=env)
                before = time.monotonic_ns()
                trace = self.dump(process.pid)
                self.assertTrue(before < trace["metadata"]["moment_ns"] < time.monotonic_ns())
                self.assertEqual(contents(trace),
                                 contents(json.loads((self.directory / "own.json").read_text())))
                self.assertEqual(named(trace, "Waiting for a lock")[0]["args"], {"table": "users"})

    def test_samples_live_blocks_and_running_times_come_through(self):
        process = self.start("isolate=main", "streams=API,Samples,HeapSamples,Threads", "leak=100000",
                             "spin=100", "streams=API,HeapSamples", "write=own.timeline")
        for measure in ("samples", "allocated", "live"):
            own, read = (self.timeline("flame", "--folded", "--of", measure, source).stdout
                         for source in ("own.timeline", str(process.pid)))
            self.assertEqual(read, own)
            self.assertIn("Spinning" if measure == "samples" else "Leaking", read)
        self.assertGreater(named(self.dump(process.pid), "Spinning")[0]["tdur"], 90_000)

    def test_one_isolate_is_chosen_by_name_or_number(self):
        process = self.start("isolate=first", "steps=2", "isolate=second", "steps=3")
        self.assertEqual(len(named(self.dump(process.pid, "-i", "second"), "Step")), 3)
        self.assertEqual(len(named(self.dump(process.pid, "-i", "1"), "Step")), 2)
        self.assert_fails(["dump", str(process.pid), "-i", "third", "-o", "-"], "no isolate")

    def assert_thread_is_whole(self, events, covered_from):
        """Within coverage a thread that advances lacks nothing, and has nothing twice."""
        def numbers(name, phases):
            return [event["args"]["n"] for event in events
                    if event["name"] == name and event["ph"] in phases]

        steps = sorted((event["args"]["n"], event["ts"]) for event in events if event["name"] == "Step")
        rounds, jobs = numbers("Round", "XB"), numbers("Job", "b")
        for found in ([n for n, _ in steps], rounds, jobs):
            self.assertEqual(len(set(found)), len(found))
        covered = [n for n, at in steps if at * 1000 > covered_from + ROUNDING_NS]
        if covered:
            first = next(event["args"] for event in events
                         if event["name"] == "Step" and event["args"]["n"] == covered[0])
            self.assertLess(first["last"], covered_from + 2 * ROUNDING_NS)  # the step before it
            whole = range(covered[0], max(rounds))
            self.assertEqual(covered, list(range(covered[0], covered[-1] + 1)))
            self.assertIn(max(rounds) - covered[-1], (0, 1))
            self.assertLessEqual(set(whole), set(rounds) & set(jobs))
        self.assertLessEqual(len(numbers("Round", "B")), 1)
        return len(covered)

    def assert_is_whole(self, trace, threads, sleepers):
        metadata = trace["metadata"]
        covered_from = max([period["to_ns"] for period in metadata["periods"]
                            if period.get("lost") and period["isolate"] == 1], default=0)
        by_thread = collections.defaultdict(list)
        for event in trace["traceEvents"]:
            self.assertLessEqual((event.get("ts", 0) + event.get("dur", 0)) * 1000,
                                 metadata["moment_ns"] + ROUNDING_NS)
            if "text" in event.get("args", {}):
                self.assertEqual(event["args"]["text"], text_for(event["args"]["n"]))
            by_thread[event.get("tid")].append(event)
        busy = [event["tid"] for event in named(trace, "Forever")]
        self.assertEqual(len(set(busy)), threads)
        self.assertEqual(sorted(event["args"]["n"] for event in named(trace, "Sleeper")
                                if event["ph"] in "Bb"), [0] * threads + list(range(1, sleepers + 1)))
        jobs = collections.Counter(event["ph"] for event in named(trace, "Job"))
        if not sleepers:
            self.assertIn(jobs["b"] - jobs["e"], range(threads, 2 * threads + 1))
        return sum(self.assert_thread_is_whole(by_thread[thread], covered_from) for thread in busy)

    def test_it_is_whole_while_threads_record_flat_out(self):
        rounds = int(os.environ.get("TIMELINE_SEEDS", "4"))
        crash = {"TIMELINE_CRASH_DIR": self.directory}
        for threads, sleepers, more, env in ((3, 0, [], {}), (1, 0, [], crash), (2, 0, ["churn"], {}),
                                             (1, 4000, [], {})):
            with self.subTest(threads=threads, sleepers=sleepers, more=more, env=env):
                process = self.start("isolate=main", f"sleepers={sleepers}", f"busy={threads}", *more,
                                     env=env)
                try:
                    covered = [self.assert_is_whole(self.dump(process.pid), threads, sleepers)
                               for _ in range(rounds)]
                    self.stop(process)
                    covered.append(self.assert_is_whole(self.dump(process.pid), threads, sleepers))
                finally:
                    process.kill()
                self.assertGreater(max(covered[:-1]), 50)

    def test_it_is_whole_wherever_the_host_cuts_into_the_reading(self):
        racer = support.compile_program("racing_reads.c", "-shared", "-fPIC")
        covered = []
        for seed in range(int(os.environ.get("TIMELINE_SEEDS", "40"))):
            with self.subTest(seed=seed):
                # One that has only begun has a ring that is still growing.
                process = self.start("isolate=main", f"advance={5000 if seed % 4 else 2}")
                ends = (process.stdin.fileno(), process.stdout.fileno())
                trace = self.dump(process.pid, pass_fds=ends,
                                  env={"LD_PRELOAD": racer, "RACE": f"{seed} {ends[0]} {ends[1]}"})
                process.kill()
                covered.append(self.assert_is_whole(trace, threads=1, sleepers=0))
                self.assertEqual([event["ph"] for event in named(trace, "Round")].count("B"), 1)
        self.assertGreater(sorted(covered)[len(covered) // 2], 50)

    def test_memory_follows_use_and_the_process_gains_none(self):
        def resident(pid):
            return pathlib.Path(f"/proc/{pid}/statm").read_text().split()[1]

        process = self.start(f"isolate={1 << 25}", "steps=5000")
        wait_until(lambda: state_of(process.pid) == "S")
        before = resident(process.pid)
        limited = support.run("sh", "-c", 'ulimit -v 200000 && exec "$@"', "sh", support.TIMELINE,
                              "report", "--json", str(process.pid))
        self.assertEqual(json.loads(limited.stdout)["events"], 5000)
        self.assertEqual(resident(process.pid), before)

    def test_lua_programs(self):
        script = self.write(LUA_SCRIPT, name="waits.lua")
        for command in ([support.TIMELINE_LUA, script], [support.require("lua5.4"), script]):
            process = self.start_command(*command, env={"LUA_CPATH": support.LUA_CPATH})
            report = self.report(str(process.pid))
            self.assertEqual(cli_support.figures(report)["Finished"][0], 1)
            self.assertIn("Waiting", [operation["name"] for operation in report["open"]])


class Permissions(ProcessTest):
    """These users have no account: they exist only as the ids of the test's own processes."""

    OWNER = {"user": 54321, "group": 54321, "extra_groups": []}
    STRANGER = {"user": 54322, "group": 54322, "extra_groups": []}

    def setUp(self):
        super().setUp()
        if os.geteuid() != 0:
            support.not_run("only root can run processes as other users")
        self.directory.chmod(0o777)
        self.tool = shutil.copy(support.TIMELINE, self.directory)
        self.host = shutil.copy(support.compile_program("watched.c", service=True), self.directory)

    def timeline(self, *arguments, **options):
        return support.run(self.tool, *arguments, cwd=self.directory, **options)

    def assert_refused(self, pid, command, words, **options):
        lines = self.timeline(command, str(pid), status=2, **options).stderr.splitlines()
        self.assertEqual(len(lines), 1)
        self.assertIn(words, lines[0])

    def test_another_user_finds_neither_the_process_nor_its_token(self):
        process = self.start_command(self.host, "isolate=main", "steps=4", **self.OWNER)
        self.tell(process, "serve")
        self.timeline("streams", str(process.pid), **self.OWNER)
        self.assertEqual(list(self.listed(**self.OWNER)), [process.pid])
        self.assertEqual(self.listed(**self.STRANGER), {})
        for command in ("report", "streams"):
            self.assert_refused(process.pid, command, "another user", **self.STRANGER)
        links = {path: os.readlink(path) for path in pathlib.Path(f"/proc/{process.pid}").glob("task/*/fd/*")}
        self.assertNotIn(TOKEN, str(links) + pathlib.Path(f"/proc/{process.pid}/maps").read_text())
        beacon = next(path for path, target in links.items() if "libtimeline-service" in target)
        self.assertIn(TOKEN, support.run("cat", beacon, **self.OWNER).stdout)
        self.assertEqual(support.run("cat", beacon, status=1, **self.STRANGER).stdout, "")

    def test_a_process_that_is_not_dumpable_is_for_root_alone(self):
        process = self.start_command(self.host, "isolate=main", "undumpable", **self.OWNER)
        self.assert_refused(process.pid, "report", "PR_SET_DUMPABLE", **self.OWNER)

    def test_under_yama_only_the_service_can_be_asked(self):
        kernel = shutil.copy(support.compile_program("as_with_yama.c", "-shared", "-fPIC"), self.directory)
        options = {"env": {"LD_PRELOAD": kernel, "YAMA_FILE": self.write("1\n")}, **self.OWNER}
        process = self.start_command(self.host, "isolate=main", "steps=4", **self.OWNER)
        self.assert_refused(process.pid, "report", "kernel.yama.ptrace_scope=0", **options)
        self.tell(process, "serve")
        row = self.listed(**options)[process.pid]
        self.assertEqual((row["isolates"], "Yama" in row["unreadable"]), (None, True))
        self.assertEqual(len(named(self.dump(process.pid, **options), "Step")), 4)
