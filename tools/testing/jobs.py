"""Runs commands side by side, each after those that it needs, and counts their tests."""

import collections
import concurrent.futures
import dataclasses
import os
import re
import signal
import subprocess
import tempfile
import threading
import time
from typing import Callable

TIMEOUT_SECONDS = 900  # only a guard against hangs
SHOWN_LINES = 150


def one_test(output, succeeded):
    return collections.Counter(passed=int(succeeded))


def no_tests(output, succeeded):
    return collections.Counter()


def check_tests(output, succeeded):
    found = re.search(r"Checks: (\d+), Failures: (\d+), Errors: (\d+)", output)
    run, failures, errors = map(int, found.groups()) if found else (0, 0, 0)
    return collections.Counter(passed=run - failures - errors, failed=failures + errors)


def python_tests(output, succeeded):
    outcomes = re.findall(r"^outcome: (passed|failed|skipped)", output, re.MULTILINE)
    return collections.Counter(outcomes)


@dataclasses.dataclass(eq=False)
class Job:
    name: str
    command: list
    count: Callable = one_test
    after: tuple = ()
    env: dict = dataclasses.field(default_factory=dict)
    takes_core: bool = True  # a download does not
    optional: bool = False  # the tests that need what it installs report its failure

    def run(self):
        """Returns whether it succeeded, its output and the time that it took."""
        started = time.monotonic()
        # A file, unlike a pipe, cannot be held open by a process that a failed test left behind.
        with tempfile.TemporaryFile() as log:
            self.process = subprocess.Popen(self.command, env={**os.environ, **self.env}, stdout=log,
                                            stderr=log, stdin=subprocess.DEVNULL,
                                            start_new_session=True)
            guard = threading.Timer(TIMEOUT_SECONDS, self.stop)
            guard.start()
            _, status, usage = os.wait4(self.process.pid, 0)
            status = self.process.returncode = os.waitstatus_to_exitcode(status)
            guard.cancel()
            self.stop()
            log.seek(0)
            output = log.read().decode(errors="replace") + (f"\nexit status {status}" if status else "")
        time_taken = f"{time.monotonic() - started:.0f} s, CPU {usage.ru_utime + usage.ru_stime:.0f} s"
        return status == 0, output, time_taken

    def stop(self):
        """Ends the job's own process group."""
        try:
            os.killpg(self.process.pid, signal.SIGKILL)
        except ProcessLookupError:
            pass


def with_prerequisites(jobs):
    return list(dict.fromkeys(
        each for job in jobs for each in (*with_prerequisites(job.after), job)))


class Run:
    def __init__(self, jobs):
        self.waiting = with_prerequisites(jobs)
        self.running = {}
        self.succeeded = {}
        self.totals = collections.Counter()
        self.remarks = []

    def finish(self, job, succeeded, output, time_taken):
        counts = job.count(output, succeeded)
        self.succeeded[job] = succeeded or job.optional
        if not self.succeeded[job]:
            counts["failed"] = max(counts["failed"], 1)
            self.remarks.append(f"FAILED: {job.name}")
        self.totals += counts
        self.remarks += re.findall(r"^outcome: skipped (.*)", output, re.MULTILINE)
        tests = f", {counts['passed']} tests" if counts["passed"] > 1 else ""
        verdict = "ok" if succeeded else "absent" if job.optional else "FAILED"
        print(f"{verdict:<7}{job.name} ({time_taken}{tests})")
        lines = [line for line in output.splitlines() if not line.startswith("outcome: ")]
        notices = [line for line in lines if re.match("Installing|Downloading|Building", line)]
        for line in notices if succeeded else lines[-SHOWN_LINES:]:
            print(f"       {line}")

    def start_what_can(self, pool):
        for job in list(self.waiting):
            busy = sum(each.takes_core for each in self.running.values())
            if not all(needed in self.succeeded for needed in job.after):
                continue
            if not all(self.succeeded[needed] for needed in job.after):
                self.finish(job, False, "what it needs has failed", "not run")
            elif job.takes_core and busy >= len(os.sched_getaffinity(0)):
                continue
            else:
                self.running[pool.submit(job.run)] = job
            self.waiting.remove(job)

    def run(self):
        """Returns whether no test failed."""
        with concurrent.futures.ThreadPoolExecutor(len(self.waiting)) as pool:
            try:
                while self.waiting or self.running:
                    self.start_what_can(pool)
                    done, _ = concurrent.futures.wait(self.running, return_when="FIRST_COMPLETED")
                    for future in done:
                        self.finish(self.running.pop(future), *future.result())
            finally:
                for job in self.running.values():
                    job.stop()
        print("", *self.remarks, sep="\n")
        skipped = f", {self.totals['skipped']} not run" if self.totals["skipped"] else ""
        print(f"{self.totals['passed']} passed, {self.totals['failed']} failed{skipped}")
        return not self.totals["failed"]
