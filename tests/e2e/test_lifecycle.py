"""What long-lived servers do to their process, against each way of keeping events."""

import json
import os
import pathlib
import re
import signal
import socket
import subprocess
import sys
import tempfile
import time
import unittest
import urllib.request

import support

KILLED = -signal.SIGKILL
OUT = {"TIMELINE_OUT": "run.timeline"}
OUT_JSON = {"TIMELINE_OUT": "run.json"}
DIR = {"TIMELINE_DIR": "traces", "TIMELINE_CAPACITY": "64k"}
CRASH_DIR = {"TIMELINE_CRASH_DIR": "crashes"}
TRIGGER = {"TIMELINE_TRIGGER": "GC:20ms"}
SERVICE = {"TIMELINE_SERVICE": "0"}
FLOOD = 150_000  # two slots each: more than both halves of a queue


def serials(*ranges):
    return {serial for first, count in ranges for serial in range(first, first + count)}


def serials_in_json(text):
    return {int(serial) for serial in re.findall(r'"serial":\s*(-?\d+)', text)}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def get(uri, method):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(uri + method) as reply:
        return reply.read().decode()


def thread_names(process):
    return support.run("sh", "-c", f"cat /proc/{process.pid}/task/*/comm", status=None).stdout.splitlines(True)


def require_root():
    if os.geteuid() != 0:
        support.not_run("only root can change its user and its root")


class Lifecycle(support.TestCase):
    """Runs programs/lifecycle.c. Its output ends when the last of its processes does."""

    def command(self, steps):
        steps = steps if "configure" in steps else f"configure isolate {steps}"
        program = support.compile_program("lifecycle.c", service=True)
        return [program, *(program if word == "SELF" else word for word in steps.split())]

    def live(self, steps, settings, status=0):
        return support.run(*self.command(steps), env=settings, cwd=self.directory, status=status)

    def start(self, steps, settings):
        process = subprocess.Popen(
            self.command(steps), env=support.environment(**settings), cwd=self.directory, text=True,
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(process.kill)
        return process

    def cases(self, *cases):
        """Gives each case a folder of its own."""
        top = self.directory
        for case in cases:
            self.directory = pathlib.Path(tempfile.mkdtemp(dir=top))
            yield case
        self.directory = top

    def files(self, pattern="*"):
        return sorted(path for path in self.directory.rglob(pattern)
                      if path.is_file() and not re.fullmatch(r"db\d|.*\.so", path.name))

    def names(self):
        """The files' names, with N for each number."""
        return sorted(re.sub(r"\d+(-\d+)*", "N", path.name) for path in self.files())

    def read(self, path):
        """A file's serial numbers, and whether it is whole."""
        if path.suffix == ".json":
            return serials_in_json(path.read_text()), True
        result = support.run(support.TIMELINE, "convert", path, "-o", "-")
        return serials_in_json(result.stdout), "cut" not in result.stderr.replace(str(path), "")

    def assert_kept(self, expected, pattern="*", whole=True):
        read = [self.read(path) for path in self.files(pattern)]
        found = set().union(*(found for found, _ in read))
        self.assertEqual((len(expected - found), len(found - expected)), (0, 0), self.files())
        if whole:
            self.assertTrue(all(is_whole for _, is_whole in read), self.files())

    def await_state(self, holds):
        deadline = time.monotonic() + support.TIMEOUT_SECONDS
        while not holds():
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.01)

    def uri_of(self, process):
        return process.stderr.readline().split()[-1]


class Descriptors(Lifecycle):
    def test_closing_or_covering_them_harms_nobody(self):
        for steps in self.cases("closefrom 3", "dup2", "closefrom 0"):
            with self.subTest(steps):
                self.live(f"work 0 10 {steps} work 10 20000 slow 20010 check-databases",
                          {**OUT, **CRASH_DIR, **TRIGGER, **SERVICE})
                self.assert_kept(serials((0, 20011)), "run.timeline")
                self.assertIn(20010, self.read(self.files("trigger-*")[-1])[0])
                self.assertEqual(self.files("crash-*"), [])

    def test_nor_does_closing_them_at_every_moment(self):
        self.live(f"keep-closing work 0 {FLOOD} slow {FLOOD}", {**OUT_JSON, **TRIGGER, **SERVICE})
        self.assert_kept(serials((0, FLOOD + 1)), "run.json")
        self.assertIn(FLOOD, self.read(self.files("trigger-*")[-1])[0])
        self.assertEqual({path.stat().st_size for path in self.directory.glob("db*")}, {0})

    def test_a_child_with_no_thread_opens_its_file_again(self):
        self.live("fork work 0 10 closefrom 3 work 10 50000 dup2 safe-point work 50010 10 finish "
                  "check-databases end wait", OUT)
        self.assert_kept(serials((0, 50020)))

    def test_so_does_a_thread_that_may_not_have_its_own(self):
        self.live("seccomp configure isolate work 0 10 dup2 work 10 20000 finish check-databases", OUT)
        self.assert_kept(serials((0, 20010)))

    def test_a_dump_in_progress_fails_and_says_why(self):
        result = self.live("dump-while-closing check-databases", {})
        self.assertIn("has closed its descriptor", result.stdout)
        self.assertEqual(self.files(), [])

    def test_the_service_goes_on_and_its_methods_have_the_hosts(self):
        process = self.start("method closefrom 3 dup2 work 0 10 pause check-databases", SERVICE)
        uri = self.uri_of(process)
        process.stdout.readline()
        self.assertEqual(serials_in_json(get(uri, "getVMTimeline")), serials((0, 10)))
        get(uri, "ask")
        self.assertEqual(process.communicate(), ("asked\n", ""))
        self.assertEqual(process.returncode, 0)

    def test_a_description_has_the_hosts_too(self):
        self.assertEqual(self.live("object", OUT).stdout, "described\n")

    def test_the_library_holds_none_of_the_hosts_open(self):
        process = self.start("close-output sink closefrom 1 work 0 1 pause",
                             {**OUT, **TRIGGER, **SERVICE})
        self.assertEqual(process.stdout.read(), "")
        self.assertIsNone(process.poll())

    def test_running_out_of_them_stops_nothing(self):
        self.live("limit-descriptors 20 work 0 1000 slow 1000", {**OUT_JSON, **TRIGGER})
        self.assertEqual(self.names(), ["run.json", "trigger-main-Work-N.json"])
        self.assert_kept(serials((0, 1001)), "run.json")


class Forks(Lifecycle):
    def test_a_daemon_and_its_parent_keep_every_event_and_leave_no_crash_file(self):
        ways = ("daemon", "fork-and-_exit setsid fork-and-_exit", "fork-and-exit setsid",
                "daemon isolate")
        for way, settings in self.cases(*((way, settings) for way in ways
                                          for settings in (OUT, OUT_JSON, DIR))):
            with self.subTest(way, **settings):
                result = self.live(f"work 0 100 {way} work 100 1000", {**settings, **CRASH_DIR})
                self.assertEqual(result.stderr, "")
                self.assert_kept(serials((0, 1100)))
                self.assertEqual(self.files("crash-*") + self.files("*.json.*"), [])

    def test_what_was_slow_in_a_daemons_parent_is_written_even_in_the_quiet_time(self):
        self.live("slow 0 slow 1 daemon slow 2", TRIGGER)
        self.assert_kept(serials((0, 3)))

    def test_a_daemon_that_is_killed_leaves_its_own_crash_file_only(self):
        self.live("work 0 100 daemon work 100 1000 kill", CRASH_DIR)
        self.assert_kept(serials((100, 1000)), whole=False)

    def test_a_parent_that_crashes_keeps_its_crash_file(self):
        for steps in self.cases("fork work 100 1 end kill",
                                "fork setsid pause work 100 1 end work 99 1 kill"):
            with self.subTest(steps):
                process = self.start(f"work 0 100 {steps}", CRASH_DIR)
                self.assertEqual(process.wait(), KILLED)
                process.communicate()
                self.assert_kept(serials((0, 100)), whole=False)

    def test_a_daemon_may_have_forked_many_times_before(self):
        for settings in self.cases(OUT, DIR):
            with self.subTest(**settings):
                self.live(f"work 0 100 {'fork _exit end wait ' * 30} daemon work 100 10", {**settings, **CRASH_DIR})
                self.assert_kept(serials((0, 110)))
                self.assertEqual(self.files("crash-*"), [])

    def test_a_helper_in_its_own_session_does_not_hide_that_its_parent_hung_and_was_killed(self):
        for settings in self.cases(OUT, {**OUT, **CRASH_DIR}, CRASH_DIR):
            with self.subTest(**settings):
                if settings == CRASH_DIR and support.run("stat", "-fc%T", self.directory).stdout == "tmpfs\n":
                    support.not_run("a file on tmpfs does not tell when its process died")
                process = self.start("work 0 100 fork setsid pause end sleep 1500 kill", settings)
                self.assertEqual(process.wait(), KILLED)
                process.communicate()
                self.assertEqual([self.read(path) for path in self.files("run*")],
                                 [(serials((0, 100)), False)] * ("TIMELINE_OUT" in settings))
                self.assertEqual(len(self.files("crash-*")), int("TIMELINE_CRASH_DIR" in settings))

    def test_a_worker_with_only_a_directory_keeps_its_ring_however_it_ends(self):
        for steps in self.cases("work 10 1000 _exit", "isolate work 10 1000 kill", "work 10 1000 finish _exit",
                                "work 10 500 release isolate work 510 500 exec true"):
            with self.subTest(steps):
                self.assertEqual(self.live(f"work 0 10 fork {steps} end wait", DIR).stderr, "")
                self.assertEqual(self.read(self.directory / "traces")[0], serials((0, 1010)))
                self.assertEqual(len(self.files("traces/child-tail-*")), 1)

    def test_a_workers_recording_is_read_with_its_own_tail_and_no_other(self):
        self.live("fork work 0 1000 _exit end fork work 1000 1000 _exit end wait", OUT)
        found = [self.read(path)[0] for path in self.files("run-[0-9]*")]
        self.assertCountEqual(found, [serials((0, 1000)), serials((1000, 1000))])

    def test_workers_each_have_a_file(self):
        steps = ("work 0 10 fork work 10 1000 end fork isolate work 1010 1000 end "
                 "fork work-on-threads 2010 1000 fork work 3010 10 end wait end work 3020 10 wait")
        for settings in self.cases(OUT, OUT_JSON, DIR, {"TIMELINE_OUT": "run-%p.timeline"}):
            with self.subTest(**settings):
                self.assertEqual(self.live(steps, settings).stderr, "")
                self.assert_kept(serials((0, 3030)))
                counts = [len(self.read(path)[0]) for path in self.files()]
                self.assertEqual(sorted(filter(None, counts)), [10, 20, 1000, 1000, 1000])

    def test_a_worker_that_only_records_loses_nothing_however_it_ends(self):
        for work, end in self.cases(("work", ""), ("work", "_exit"), ("work", "kill"),
                                    ("work-on-threads", "exec true"), ("work-in-handlers", "")):
            with self.subTest(work, end=end):
                result = self.live(f"fork {work} 0 {FLOOD} threads {end} end wait", OUT)
                self.assertEqual((result.stdout, result.stderr), ("threads 1\n", ""))
                self.assert_kept(serials((0, FLOOD)), whole=not end)
                self.assertEqual(len(self.files("run-tail-*")), 1 if end else 0)

    def test_a_worker_can_do_without_its_tail_or_make_it_a_crash_file(self):
        for steps, names in self.cases(("remove-crash-file", []), ("finish", []),
                                       ("crash-file crashes", ["crash-N.timeline"])):
            with self.subTest(steps):
                self.live(f"fork work 0 100 {steps} _exit end wait", OUT)
                self.assertEqual(self.names(), [*names, "run-N.timeline", "run.timeline"])
                self.assert_kept(serials((0, 100)), whole=False)

    def test_a_workers_slow_span_fires_its_own_trigger(self):
        for steps in self.cases("slow 1 _exit", "safe-point slow 1", "slow 1 work 2 50000"):
            with self.subTest(steps):
                self.assertEqual(self.live(f"fork {steps} end wait", TRIGGER).stderr, "")
                self.assertIn(1, self.read(self.files("trigger-*")[0])[0])

    def test_a_child_that_only_execs_or_unshares_has_no_new_thread_or_file(self):
        if support.run(support.require("unshare"), "--user", "true", status=None).returncode != 0:
            support.not_run("this user cannot make a user namespace")
        result = self.live("work 0 1 fork threads exec true end wait fork unshare-users threads end wait",
                           {**OUT, **CRASH_DIR, **TRIGGER, **SERVICE, "TIMELINE_DIR": "traces/%p"})
        self.assertEqual(result.stdout, "threads 1\n" * 2)
        self.assertEqual(self.names(), ["main-N.json", "run.timeline"])
        self.assertEqual(len(list(self.directory.glob("traces/*"))), 1)

    def test_a_recording_from_the_c_api_does_not_follow(self):
        self.live("recording own.timeline work 0 10 fork work 10 10 safe-point end wait", {})
        self.assertEqual(self.names(), ["own.timeline"])
        self.assert_kept(serials((0, 10)))

    def test_percent_p_is_the_id_of_each_process_but_not_in_the_working_directory(self):
        self.directory /= "100%proof"
        self.directory.mkdir()
        process = self.start("fork work 0 1 end wait", {"TIMELINE_OUT": "%p.json", "TIMELINE_DIR": "%p"})
        self.assertEqual(process.communicate(), ("", ""))
        ids = {path.stem for path in self.directory.glob("*.json")}
        self.assertEqual(len(ids - {str(process.pid)}), 1)
        self.assertEqual({path.parent.name for path in self.files("main-*")}, ids)

    def test_a_program_that_inherits_the_settings_has_a_file_and_a_port_of_its_own(self):
        for settings in self.cases(OUT, OUT_JSON):
            with self.subTest(**settings):
                result = self.live("configure isolate work 0 10 "
                                   "fork exec SELF configure isolate work 10 10 end wait",
                                   {**settings, "TIMELINE_SERVICE": free_port()})
                self.assertEqual(len(set(re.findall(r":(\d+)/", result.stderr))), 2)
                self.assertEqual(len(self.files()), 2)
                self.assert_kept(serials((0, 20)))

    def test_the_uri_that_a_daemons_parent_printed_stays_good(self):
        for way in self.cases("daemon", "fork-and-exit setsid"):
            with self.subTest(way):
                process = self.start(f"{way} work 0 10 safe-point pause", SERVICE)
                uri = self.uri_of(process)
                process.stdout.readline()
                self.assertEqual(serials_in_json(get(uri, "getVMTimeline")), serials((0, 10)))

    def test_a_worker_serves_on_a_port_of_its_own(self):
        process = self.start("work 0 10 fork work 10 10 safe-point pause end wait",
                             {"TIMELINE_SERVICE": free_port()})
        uris = self.uri_of(process), self.uri_of(process)
        self.assertEqual([serials_in_json(get(uri, "getVMTimeline")) for uri in uris],
                         [serials((0, 10)), serials((10, 10))])


class Exits(Lifecycle):
    def test_the_process_ends_with_its_last_own_thread(self):
        everything = {**OUT, **TRIGGER, **SERVICE, **DIR, **CRASH_DIR}
        for steps, settings in self.cases(("", OUT), ("", TRIGGER), ("", SERVICE), ("sink", {}),
                                          ("pthread_exit sink", everything),
                                          ("fork-and-exit safe-point", OUT)):
            with self.subTest(steps, **settings):
                result = self.live(f"{steps} atexit pthread_exit work 0 10", settings)
                self.assertEqual(result.stdout, "goodbye\n")
                self.assert_kept(serials((-1, 11)) if "TIMELINE_OUT" in settings else set())

    def test_it_lives_until_then_and_hears_sigterm(self):
        process = self.start("pthread_exit work 0 10 pause", {**OUT, **SERVICE})
        uri = self.uri_of(process)
        process.stdout.readline()
        self.await_state(lambda: self.read(self.files()[0])[0] == serials((0, 10)))
        get(uri, "getVersion")
        process.terminate()
        self.assertEqual(process.wait(), -signal.SIGTERM)

    def test_exit_writes_what_releasing_would(self):
        def written(steps):
            self.live(steps, DIR)
            (file,) = self.files()
            return [(event["ph"], event["name"], event.get("args"))
                    for event in json.loads(file.read_text())["traceEvents"] if event["ph"] != "M"]

        exited, released = map(written, self.cases("work 0 10", "work 0 10 release"))
        self.assertEqual(len(exited), 10)
        self.assertEqual(exited, released)

    def test_quick_exit_finishes_the_files_too(self):
        for settings in self.cases(OUT, OUT_JSON, DIR):
            with self.subTest(**settings):
                self.live("work 0 10 quick_exit", {**settings, **CRASH_DIR})
                self.assertEqual(len(self.files()), 1)
                self.assert_kept(serials((0, 10)))

    def test_converting_at_exit_takes_no_more_memory_for_more_events(self):
        def peak_kib(count):
            process = self.start(f"work 0 {count}", {"TIMELINE_OUT": "run.pftrace"})
            return os.wait4(process.pid, 0)[2].ru_maxrss

        fewer, more = map(peak_kib, self.cases(500_000, 2_500_000))
        self.assertLess(more - fewer, 16 * 1024)  # their slots alone would take 122 MiB

    def test_without_proc_a_signal_still_ends_it(self):
        require_root()
        process = self.start("pthread_exit chroot . work 0 10 pause", OUT)
        process.stdout.readline()
        process.stdin.close()
        self.await_state(lambda: sum(name == "lifecycle\n" for name in thread_names(process)) == 1)
        process.terminate()
        self.assertEqual(process.wait(), -signal.SIGTERM)

    def test_exit_from_a_signal_handler_never_hangs(self):
        for microseconds in self.cases(*range(1000, 1200, 10)):
            self.live(f"work-until-alarm {microseconds}", {**OUT, **CRASH_DIR})
            self.assertTrue(self.files())

    def test_the_recording_and_the_crash_file_together_hold_everything(self):
        for end, status in self.cases(("_exit", 0), ("exec true", 0), ("kill", KILLED)):
            with self.subTest(end):
                self.live(f"work 0 {FLOOD} {end}", {**OUT, **CRASH_DIR}, status)
                self.assert_kept(serials((0, FLOOD)), whole=False)

    def test_a_restart_replaces_only_a_finished_recording(self):
        for first in (0, 10):
            self.live(f"work {first} 10 remove-crash-file kill", OUT, KILLED)
        self.live("configure isolate work 20 10 remove-crash-file exec SELF configure isolate work 90 10", OUT)
        self.live("work 30 10", OUT)
        self.assertEqual({path.name: min(self.read(path)[0]) for path in self.files()},
                         {"run.unfinished-1.timeline": 0, "run.unfinished-2.timeline": 10,
                          "run.unfinished-3.timeline": 20, "run.timeline": 30})

    def test_programs_that_start_at_once_lose_nothing(self):
        self.live("work 100 1", OUT)
        processes = [self.start(f"work {serial} 1 pause", OUT) for serial in range(8)]
        for process in processes:
            process.stdout.readline()
        for process in processes:
            self.assertEqual(process.communicate(), ("", ""))
        self.assert_kept(serials((0, 8)))


class RealPrograms(Lifecycle):
    def test_pythons_forking_server_as_a_daemon_keeps_every_request(self):
        process = subprocess.Popen(
            [sys.executable, support.PROGRAMS / "forking_server.py", support.LIB / "libtimeline.so", "20"],
            env=support.environment(**OUT), cwd=self.directory, stdout=subprocess.PIPE, text=True)
        with process:
            uri = process.stdout.readline().strip()
            for path in map(str, range(20)):
                get(uri, path)
            process.communicate()
        text = support.run(support.TIMELINE, "convert", self.directory, "-o", "-").stdout
        self.assertCountEqual(re.findall(r'"name":"(Start|/\w+)"', text),
                              ["Start", *(f"/{number}" for number in range(20))])

    def build_lua_fork_module(self):
        support.run("cc", "-shared", "-fPIC", support.PROGRAMS / "lua_process.c", "-o", self.directory / "process.so",
                    *support.run("pkg-config", "--cflags", "lua5.4").stdout.split())

    def test_a_lua_worker_that_only_computes_notices_that_calls_is_switched_on(self):
        self.build_lua_fork_module()
        script = """local timeline, process = require 'timeline', require 'process'
                    local worker = process.fork()
                    if worker ~= 0 then io.stdout:write(worker, '\\n'):flush() return process.wait() end
                    timeline.instant('Ready')
                    local function spin() end
                    while true do spin() end"""
        with subprocess.Popen([support.TIMELINE_LUA, "--streams=Script", "-e", script], text=True,
                              env=support.environment(**SERVICE), cwd=self.directory,
                              stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
            worker = int(process.stdout.readline())
            try:
                _, uri = self.uri_of(process), self.uri_of(process)
                self.await_state(lambda: '"Ready"' in get(uri, "getVMTimeline"))
                get(uri, "setVMTimelineFlags?recordedStreams=[Calls]")
                self.await_state(lambda: '"spin"' in get(uri, "getVMTimeline"))
            finally:
                os.kill(worker, signal.SIGKILL)

    def test_lua_workers_get_their_threads_at_the_bindings_safe_point(self):
        self.build_lua_fork_module()
        script = """local timeline, process = require 'timeline', require 'process'
                    for worker = 0, 2 do
                        if process.fork() == 0 then
                            for n = 0, 99 do timeline.instant('Work', {serial = worker * 100 + n}) end
                            os.exit(true)
                        end
                    end
                    process.wait()"""
        result = support.run(support.TIMELINE_LUA, "--streams=Script", "-e", script,
                             env={**OUT, **SERVICE}, cwd=self.directory)
        self.assertEqual(len(set(re.findall(r"listening on (\S+)", result.stderr))), 4)
        self.assertEqual(len(self.files()), 4)
        self.assert_kept(serials((0, 300)))

    def test_a_lua_that_runs_another_lua(self):
        result = support.run(support.TIMELINE_LUA, "-e", f"os.execute[[{support.TIMELINE_LUA} -e 'print(7)']]",
                             env={**OUT, "TIMELINE_SERVICE": free_port()}, cwd=self.directory)
        self.assertEqual(result.stdout, "7\n")
        self.assertEqual(self.names(), ["run-N.timeline", "run.timeline"])

    def test_two_copies_of_the_library_each_have_a_file_and_let_the_process_end(self):
        result = self.live(f"work 0 10 other-copy {support.LIB / 'libtimeline.so'} atexit pthread_exit", OUT)
        self.assertEqual(result.stdout, "goodbye\n")
        self.assertEqual(self.names(), ["run-N.timeline", "run.timeline"])
        self.assert_kept(serials((-1, 11)))


class Confinement(Lifecycle):
    def test_files_stay_where_they_were_asked_for(self):
        (self.directory / "elsewhere").mkdir()
        self.live("chdir elsewhere fork slow 0 end wait slow 1", {**OUT_JSON, **TRIGGER, **DIR})
        self.assertEqual(len(self.files()), 6)
        self.assertEqual(list(self.directory.glob("elsewhere/*")), [])

    def test_keeping_goes_on_where_the_directory_is_still_within_reach(self):
        require_root()
        for steps in self.cases("setuid", "chroot .", "chroot . setuid"):
            with self.subTest(steps):
                self.directory.parent.chmod(0o755)
                for name in (".", "traces", "crashes"):
                    (self.directory / name).mkdir(exist_ok=True)
                    (self.directory / name).chmod(0o777)
                result = self.live(f"work 0 10 {steps} fork slow 10 end wait slow 11",
                                   {**OUT_JSON, **TRIGGER, **DIR, **CRASH_DIR})
                self.assertEqual(result.stderr, "")
                self.assertEqual(self.names(), ["main-N.json"] * 2 + ["run-N.json", "run.json"] +
                                 ["trigger-main-Work-N.json"] * 2)
                self.assert_kept(serials((0, 12)), "run*")

    def test_elsewhere_an_open_file_goes_on_and_the_rest_say_why_not(self):
        require_root()
        for steps in self.cases("setuid", "chroot jail setuid"):
            with self.subTest(steps):
                (self.directory / "jail").mkdir()
                result = self.live(f"{steps} work 0 10 slow 10", {**OUT_JSON, **TRIGGER, **DIR})
                self.assertCountEqual(re.findall(r"^timeline: (\w+): .*cannot", result.stderr, re.M),
                                      ["TIMELINE_OUT", "TIMELINE_TRIGGER", "TIMELINE_DIR"])
                self.assertIn("run.json.1.timeline", result.stderr)
                self.assert_kept(serials((0, 11)))

    def test_a_child_that_can_start_no_thread_still_keeps_everything(self):
        require_root()
        result = self.live(f"fork unshare-processes isolate work 0 {FLOOD} threads end wait", OUT)
        self.assertEqual(result.stdout, "threads 1\n")
        self.assert_kept(serials((0, FLOOD)))

    def test_a_child_in_a_namespace_does_not_take_its_parent_for_dead(self):
        require_root()
        self.live("work 0 10 unshare-processes fork setsid work 10 10 end wait work 20 10", OUT)
        self.assert_kept(serials((0, 30)))

    def test_a_recording_and_a_trigger_fit_in_72_mib_of_address_space(self):
        command = self.command(f"limit-address-space {72 << 20} configure isolate work 0 {FLOOD} slow {FLOOD}")
        result = support.run("sh", "-c", 'ulimit -s 8192 && exec "$@"', "sh", *command,
                             env={**OUT, **TRIGGER, **DIR}, cwd=self.directory)
        self.assertEqual(result.stderr, "")
        self.assert_kept(serials((0, FLOOD + 1)), "run.timeline")
        self.assertGreater(len(self.read(self.files("main-*")[0])[0]), 32_000)

    def test_a_failed_write_is_printed_once_and_leaves_no_crash_file(self):
        result = self.live(f"work 0 1 limit-file-size 100000 work 1 {FLOOD}", {**OUT, **CRASH_DIR})
        self.assertEqual(len(re.findall("timeline: TIMELINE_OUT: .*File too large", result.stderr)), 1)
        self.assertEqual(self.names(), ["run.timeline"])

    def test_but_never_into_a_file_that_has_taken_the_place_of_stderr(self):
        self.live(f"closefrom 0 limit-file-size 100000 work 0 {FLOOD}", OUT)
        self.assertLessEqual(self.files()[0].stat().st_size, 100_000)
        self.assertEqual({path.stat().st_size for path in self.directory.glob("db*")}, {0})

    def test_a_setting_drops_what_a_stalled_reader_has_no_room_for(self):
        os.mkfifo(self.directory / "pipe")
        process = self.start(f"work 0 {4 * FLOOD} pause",
                             {"TIMELINE_OUT": "pipe", "TIMELINE_WHEN_BEHIND": "drop"})
        with open(self.directory / "pipe", "rb") as pipe:
            self.assertEqual(process.stdout.readline(), "ready\n")
            process.stdin.close()
            (self.directory / "copy.timeline").write_bytes(pipe.read())
        text = support.run(support.TIMELINE, "convert", self.directory / "copy.timeline", "-o", "-").stdout
        (counts,) = json.loads(text)["metadata"]["isolates"]
        self.assertGreater(counts["dropped"], 0)
        self.assertEqual(counts["kept"] + counts["dropped"], 4 * FLOOD)

    def test_with_that_a_reader_that_has_stopped_does_not_keep_the_process_alive(self):
        os.mkfifo(self.directory / "pipe")
        process = self.start(f"work 0 {FLOOD}", {"TIMELINE_OUT": "pipe", "TIMELINE_WHEN_BEHIND": "drop"})
        with open(self.directory / "pipe", "rb"):
            self.assertIn("left unfinished", process.communicate()[1])
        self.assertEqual(process.returncode, 0)


if __name__ == "__main__":
    unittest.main()
