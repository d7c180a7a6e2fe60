"""Metrics from the service and from `timeline agent`, beside `timeline report`."""

import json
import os
import shlex
import shutil
import signal
import sys
import time

import scraping
import served
import support
from scraping import COUNT

FETCH = "import sys, urllib.request; print(urllib.request.urlopen(sys.argv[1]).read().decode())"


class Agreement(scraping.TestCase):
    def assert_agrees(self, scrape, *files):
        rows = scraping.report_rows(*files)
        self.assertEqual({row["kind"] for row in rows}, {"span", "async", "frame"})
        self.assertEqual(len(scrape.select(COUNT)), len(rows))
        for row in rows:
            labels = {key: str(row[key]) for key in ("kind", "stream", "name", "file", "line")
                      if row[key]}
            with self.subTest(**labels):
                self.assertEqual(scrape.sum(COUNT, **labels), row["count"])
                self.assertAlmostEqual(scrape.sum("timeline_operation_seconds_sum", **labels),
                                       row["elapsed_ns"] / 1e9, delta=1e-10)
                for bucket, count in scrape.select("timeline_operation_seconds_bucket", **labels):
                    bound = float(bucket["le"]) * 1e9 + 0.5
                    self.assertEqual(count == row["count"], row["max_ns"] <= bound, bucket)
                    self.assertEqual(count >= 0.99 * row["count"], row["p99_ns"] <= bound, bucket)

    def test_the_service_and_the_agent_say_what_a_lossless_recording_does(self):
        self.start_agent()
        worker = self.start_worker("serve", "work=3001", "threads=1001", "open", "wait",
                                   TIMELINE_OUT="run.timeline")
        service = worker.read_line()
        worker.read_line()
        scrapes = [self.scrape(), scraping.Scrape(service + "metrics"), self.scrape()]
        worker.communicate("\n")
        for scrape in scrapes:
            self.assertEqual(scrape.response.getheader("content-type"),
                             "text/plain; version=0.0.4; charset=utf-8")
            support.run(scraping.prometheus_tool("promtool"), "check", "metrics", input=scrape.text)
            self.assertEqual({labels["name"]: count for labels, count
                              in scrape.select("timeline_open_operations") if count},
                             {"Stuck": 1, "Fetch": 1, "Tick": 1})
            self.assertEqual(scrape.sum("timeline_latest_value", name="Round"), 1001)
            self.assert_agrees(scrape, self.directory / "run.timeline")
        self.assertEqual(scrapes[0].sum(COUNT, name='Say "hi"\\\n\ufffd'), 6004)
        ended = self.scrape()
        self.assert_agrees(ended, self.directory / "run.timeline")
        self.assertEqual(ended.sum("timeline_open_operations"), 0)
        self.assertEqual(ended.select("timeline_latest_value"), [])

    def test_a_real_program(self):
        self.start_agent()
        script = self.directory / "script.lua"
        script.write_text("""
            local timeline = require "timeline"
            for i = 1, 20001 do
                local request <close> = timeline.span("Request")
                local step = coroutine.wrap(function()
                    local task <close> = timeline.span("Task")
                    coroutine.yield(("x"):rep(i % 1000))
                end)
                step() timeline.frame("Tick") step()
            end""")
        support.run(support.TIMELINE_LUA, script, cwd=self.directory,
                    env={"TIMELINE_METRICS": self.folder, "TIMELINE_OUT": "run.timeline"})
        self.assert_agrees(self.scrape(), self.directory / "run.timeline")


class Processes(scraping.TestCase):
    def requests(self, **labels):
        return self.scrape().sum(COUNT, name="Request", **labels)

    def test_every_end_is_counted_whatever_else_the_process_keeps(self):
        self.start_agent()
        lives = (["work=333"], ["work=333", "kill"], ["threads=111", "kill"],
                 ["work=100", "fork", "work=130", "work=3", "work=100"],
                 ["fork", "work=333", "kill"], ["work=300", "wait", "work=33"])
        settings = ({}, {"TIMELINE_CRASH_DIR": "crashes"}, {"TIMELINE_OUT": "run-%p.timeline"},
                    {"TIMELINE_DIR": "ends"})
        cases = [(steps, env) for steps in lives for env in settings]
        cases += [(["crash=late", "work=333"], {}), (["work=300", "crash=late", "work=33"], {}),
                  (["work=300", "wait", "crash=late", "work=33", "kill"], {}),
                  (["fork", "work=333", "crash=late"], {"TIMELINE_DIR": "ends"})]
        for number, (steps, env) in enumerate(cases):
            with self.subTest(steps=steps, env=env):
                worker = self.start_worker(*steps, **env)
                if "wait" in steps:
                    worker.read_line()
                    self.assertEqual(self.requests(), 333 * number + 300)
                self.finish(worker)
                self.assertEqual(self.requests(), 333 * (number + 1))
        self.assertEqual(list(self.folder.glob("process*")), [])
        # A killed process's crash file stays whole.
        crashes = list(self.directory.glob("crashes/*")) + list(self.directory.glob("late/*"))
        self.assertEqual(len(crashes), 6)
        for crash in crashes:
            self.assertIn("Request", support.run(support.TIMELINE, "report", crash).stdout)

    def test_a_stopped_process_is_read_as_it_stands(self):
        self.start_agent()
        worker = self.waiting_worker("work=5", "wait")
        worker.send_signal(signal.SIGSTOP)
        self.assertEqual(self.requests(), 5)

    def test_busy_threads_are_never_counted_twice_or_backwards(self):
        self.start_agent()
        worker = self.start_worker("threads=150000")
        scrapes = [self.scrape()]
        while worker.poll() is None:
            scrapes.append(self.scrape())
        scrapes.append(self.scrape())
        for before, after in zip(scrapes, scrapes[1:]):
            self.assert_none_went_back(before, after)
        self.assertEqual(scrapes[-1].sum(COUNT, name="Request"), 450000)

    def test_the_sums_outlast_the_agent(self):
        self.run_worker("work=1")
        self.start_agent()
        running = self.waiting_worker("work=20", "wait", "work=300")
        self.run_worker("work=4000")
        before = self.scrape()
        self.agent.kill()
        self.agent.wait()
        self.run_worker("work=50000", "kill")
        self.start_agent()
        self.assert_none_went_back(before, self.scrape())
        self.finish(running)
        self.assertEqual(self.requests(), 54321)

    def test_a_process_that_was_counted_but_not_removed_is_not_counted_again(self):
        self.run_worker("work=7")
        (entry,) = self.folder.glob("*.metrics")
        (self.directory / "kept").hardlink_to(entry)
        self.start_agent()
        self.agent.terminate()
        self.assertEqual(self.agent.wait(), 0)
        entry.hardlink_to(self.directory / "kept")
        self.start_agent()
        self.assertEqual(self.requests(), 7)
        self.assertFalse(entry.exists())

    def test_with_no_agent_the_folder_stays_small(self):
        self.run_worker(*["fork", "work=1", "work=1"] * 150)
        self.assertEqual(len(list(self.folder.iterdir())), 129)

    def test_so_it_does_while_the_agent_is_stopped_but_only_after_a_time(self):
        self.start_agent()
        self.agent.send_signal(signal.SIGSTOP)
        os.waitpid(self.agent.pid, os.WUNTRACED)
        for age, files in ((-3600, 151), (16, 129)):
            os.utime(self.folder / "agent.lock", (time.time() - age,) * 2)
            self.run_worker(*["fork", "work=1", "work=1"] * 150, "work=1")
            self.assertEqual(len(list(self.folder.glob("*.metrics"))), files)
        for name in ("process-1.partial", "notes.partial"):
            (self.folder / name).touch()
            os.utime(self.folder / name, (0, 0))
        self.agent.send_signal(signal.SIGCONT)
        self.scrape()
        self.assertLess(time.time() - (self.folder / "agent.lock").stat().st_mtime, 15)
        self.assertEqual([path.name for path in self.folder.glob("*.partial")], ["notes.partial"])

    def test_ps_says_where_each_process_shows_its_metrics(self):
        folder = str(self.folder)
        cases = (({}, folder), ({"TIMELINE_CRASH_DIR": "crashes"}, folder),
                 ({"TIMELINE_METRICS": "off"}, None))
        wanted = {self.waiting_worker("work=1", "wait", **env).pid: shown for env, shown in cases}
        rows = json.loads(support.run(support.TIMELINE, "ps", "--json").stdout)["processes"]
        self.assertEqual({row["pid"]: row["metrics"] for row in rows if row["pid"] in wanted}, wanted)

    def test_a_folder_that_is_removed_is_made_again(self):
        self.start_agent()
        running = self.waiting_worker("work=1", "wait", "work=2")
        self.assertEqual(self.requests(), 1)
        self.agent.send_signal(signal.SIGSTOP)
        os.waitpid(self.agent.pid, os.WUNTRACED)
        shutil.rmtree(self.folder)
        self.agent.send_signal(signal.SIGCONT)
        self.run_worker("work=40")
        self.finish(running)
        self.assertEqual(self.requests(), 43)

    def test_floods_of_names_and_of_tags_end_in_one_series(self):
        self.start_agent("--label=build.id")
        self.run_worker("names=100000", "work=1", TIMELINE_TAGS="zone=b,build.id=1.4")
        self.assertEqual(self.scrape().sum(COUNT, build_id="1.4", name="Fetch"), 1)
        for number in range(8):
            self.run_worker("names=300", "kill", TIMELINE_TAGS=f"build.id={number}")
        scrape = self.scrape()
        self.assertIn(len(scrape.select(COUNT)), range(900, 1002))
        self.assertEqual([labels for labels, _ in scrape.select(COUNT, name="(overflow)")],
                         [{"name": "(overflow)"}])
        self.assertEqual(scrape.sum(COUNT), 100006 + 8 * 300)

        # A day later, the names that no process has had make room.
        self.agent.terminate()
        self.agent.wait()
        ledger = json.loads((self.folder / "agent.json").read_text())
        for series in ledger["series"]:
            series["last_had"] -= 25 * 3600 * ("Fetch" not in series["labels"])
        (self.folder / "agent.json").write_text(json.dumps(ledger))
        self.start_agent()
        self.assertEqual([labels["name"] for labels, _ in self.scrape().select(COUNT)],
                         ["(overflow)", "Fetch"])

    def test_at_the_cap_no_operation_is_counted_twice(self):
        self.start_agent()
        # The first thread's names wait in its block, while the second's take the room.
        worker = self.waiting_worker("names=10", "wait", "flood=400", "wait")
        scrapes = [self.scrape()]
        worker.stdin.write("\n")
        worker.stdin.flush()
        worker.read_line()
        scrapes.append(self.scrape())
        self.finish(worker)
        scrapes.append(self.scrape())
        self.assertEqual([scrape.sum(COUNT) for scrape in scrapes], [10, 410, 410])
        self.assertEqual(scrapes[-1].sum(COUNT, name="(overflow)"), 150)
        self.assert_none_went_back(scrapes[0], scrapes[-1])

    def test_nor_is_one_where_only_some_of_a_block_would_find_room(self):
        self.start_agent()
        worker = self.waiting_worker("flood=245", "names=10", "wait", "flood=20")
        self.assertEqual(self.scrape().sum(COUNT), 255)
        self.finish(worker)
        self.assertEqual(self.scrape().sum(COUNT), 275)

    def test_a_counter_keeps_all_its_digits(self):
        self.start_agent()
        self.waiting_worker(f"value={2**53 - 1}", "wait")
        self.assertEqual(self.scrape().sum("timeline_latest_value", name="Value"), 2**53 - 1)

    def test_what_stands_in_for_the_ledger_is_replaced_and_not_followed(self):
        self.folder.mkdir()
        ledger, other = self.folder / "agent.json", self.directory / "other"
        other.write_text("precious")
        for make in (lambda: ledger.symlink_to(other), lambda: os.mkfifo(ledger)):
            make()
            self.start_agent()
            self.run_worker("work=3")
            self.assertEqual(self.requests(), 3)
            self.agent.terminate()
            self.agent.wait()
            self.assertEqual(json.loads(ledger.read_text())["ended"], 1)
            self.assertEqual(other.read_text(), "precious")
            ledger.unlink()

    def test_damaged_files_are_counted_and_told_of(self):
        self.run_worker("work=1")
        (whole,) = self.folder.glob("*.metrics")
        with whole.open("rb") as file:
            (self.folder / "cut.metrics").write_bytes(file.read(5000))
        (self.folder / "text.metrics").write_text("no metrics\n" * 100)
        (self.folder / "empty.metrics").touch()
        (self.folder / "link.metrics").symlink_to("nowhere")
        (self.folder / "agent.json").write_text("{")
        (self.folder / "notes.txt").touch()
        self.start_agent()
        first = self.scrape()  # each is unread for a few seconds, and then lost
        self.assertEqual(first.sum("timeline_agent_unread_processes")
                         + first.sum("timeline_agent_lost_processes_total"), 4)
        served.wait_until(lambda: self.scrape().sum("timeline_agent_lost_processes_total") == 4)
        self.assertEqual(self.requests(), 1)
        self.assertEqual({path.name for path in self.folder.iterdir()},
                         {"agent.json", "agent.lock", "notes.txt"})
        self.agent.terminate()
        complaints = self.agent.communicate()[1]
        self.assertIn("agent.json is damaged", complaints)
        self.assertIn("link.metrics: its crash file is gone", complaints)


class Command(scraping.TestCase):
    def test_it_serves_one_page_on_loopback(self):
        self.start_agent()
        self.assertRegex(self.uri, r"^http://127\.0\.0\.1:\d+/metrics$")
        self.assertEqual(served.get(self.uri + "/more").status, 404)
        self.assertEqual(served.get(self.uri, "POST").status, 405)
        self.assertEqual(served.get(self.uri, Host="elsewhere.example").status, 403)
        self.run_worker("names=300")
        for _ in range(3):
            self.dial(self.uri, "", times=20)  # these read nothing
        self.assertEqual(self.scrape().sum(COUNT), 300)

    def test_what_it_refuses(self):
        self.start_agent()
        port = self.uri.split(":")[2].split("/")[0]
        for options, words in ((f"--metrics={self.folder}", "another agent already serves"),
                               (f"--port={port}", "cannot listen"), ("--port=65536", "at most"),
                               ("--address=here", "not a numeric address"),
                               ("--label=name", "already have a label"), ("--label=a=b", "key")):
            with self.subTest(options):
                refusal = support.run(support.TIMELINE, "agent", options, status=2,
                                      env={"TIMELINE_METRICS": self.directory / "other"})
                self.assertIn(words, refusal.stderr)

    def with_own_shm(self, script, size="64m", as_whom=("--map-root-user",)):
        """Runs a script that can call `work STEP...` and `scrape`, and sees no other's /dev/shm."""
        alone = ["unshare", *as_whom, "--mount", "sh", "-ec"]
        if support.run(*alone, "true", status=None).returncode != 0:
            support.not_run("this user may not make a mount namespace")
        return support.run(*alone, f"""mount -t tmpfs -o size={size} none /dev/shm
            work() {{ TIMELINE_METRICS=on {shlex.quote(str(self.program))} "$@"; }}
            scrape() {{
                mkfifo address; {shlex.quote(str(support.TIMELINE))} agent --port=0 > address &
                read uri < address; {shlex.quote(sys.executable)} -c "{FETCH}" "$uri"; kill $!
            }}
            {script}""", status=None, cwd=self.directory, env={"no_proxy": "*"})

    def test_the_default_folder_is_the_users_alone(self):
        self.assertRegex(self.with_own_shm("work work=3; scrape").stdout,
                         r'_count\{program="fleet_worker",.*name="Request"\} 3\n')
        for spoil in ("mkdir -m 777", "mkdir elsewhere; ln -s $PWD/elsewhere"):
            result = self.with_own_shm(f"{spoil} /dev/shm/timeline-0; work work=1; ls /dev/shm/*/")
            self.assertEqual((result.returncode, result.stdout), (0, ""))
            self.assertIn("is not a folder of this user's alone", result.stderr)

    def test_a_worker_that_changes_its_user_has_that_users_folder(self):
        result = self.with_own_shm("""work work=1 fork user=65534 work=3
            stat -c '%a %u' /dev/shm/timeline-65534
            export TIMELINE_METRICS=/dev/shm/timeline-65534; scrape""", as_whom=())
        self.assertEqual(result.stderr, "")
        self.assertTrue(result.stdout.startswith("700 65534\n"), result.stdout)
        self.assertIn('name="Request"} 3\n', result.stdout)

    def test_the_host_keeps_room_in_a_small_shared_memory(self):
        def used(script):
            result = self.with_own_shm(f"{script}; df --output=pcent /dev/shm", size="16m")
            return int(result.stdout.split()[-1].rstrip("%"))

        workers = "work" + " fork work=1 work=1" * 80
        self.assertLess(used(workers), 20)
        agent_seems_to_run = "work work=1; touch -d tomorrow /dev/shm/timeline-0/agent.lock"
        self.assertIn(used(f"{agent_seems_to_run}; {workers}"), range(70, 80))

    def test_a_full_folder_stops_no_process_and_is_told_of(self):
        result = self.with_own_shm("work names=300; work work=3; scrape", size="360k")
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertIn("the agent cannot be shown metrics in /dev/shm/timeline-0", result.stderr)
        self.assertIn("timeline_agent_lost_processes_total 1\n", result.stdout)

    def test_a_file_with_holes_on_a_full_disk_does_not_stop_the_agent(self):
        result = self.with_own_shm("""work work=3; cd /dev/shm/timeline-0
            head -c 8192 process* > holes; truncate -s 64M holes; mv holes holes.metrics
            cd - > /dev/null; cat /dev/zero > /dev/shm/rest || scrape""", size="1m")
        self.assertRegex(result.stdout, r"timeline_agent_(unread_processes|lost_processes_total) 1\n")
        self.assertIn('name="Request"} 3\n', result.stdout)
