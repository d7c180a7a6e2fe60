"""The half of `timeline agent` that sends slow operations."""

import itertools
import json
import os
import pathlib
import random
import re
import resource
import shutil
import signal
import ssl
import time
import unittest
import urllib.request

import receiving
import support
from cli_support import span
from receiving import DISCONNECT, HANG, Answer, failure, outline, partial_success, traceparent

# An agent would otherwise claim the metrics of whoever runs the tests.
OWN_METRICS = {"TIMELINE_METRICS": "metrics"}

SERVER = """
local timeline = require "timeline"
collectgarbage("stop")
local function serve(name, header, work)
  local request <close> = timeline.span(name, "traceparent", header)
  timeline.call(name .. ".work", work)
end
for _ = 1, 20000 do timeline.call("old", type, 1) end
serve("fast", arg[1], function() end)
serve("slow", arg[2], function()
  collectgarbage()
  print("ready")
  io.stdout:flush()
  io.read()
end)
"""


class Agent(receiving.TestCase):
    def setUp(self):
        super().setUp()
        (self.directory / "slow").mkdir()

    def start_agent(self, endpoint, *options, watch=("--watch=slow",), under=(), spool="spool", **env):
        self.agent = self.start(*under, support.TIMELINE, "agent", "--port=0", *watch,
                                f"--spool={spool}", "--endpoint", endpoint.url, *options,
                                env={**OWN_METRICS, "OTEL_EXPORTER_OTLP_TIMEOUT": 0, **env})
        self.url = re.search(r"http://127\S+", self.agent.stdout.readline())[0]

    def stop_agent(self):
        self.agent.terminate()
        self.assertEqual(self.agent.wait(support.TIMEOUT_SECONDS), 0)
        return self.agent.stderr.read()

    def metrics(self):
        with urllib.request.urlopen(self.url) as page:
            found = re.findall(r"^timeline_agent_(\w+) (\d+)$", page.read().decode(), re.MULTILINE)
        return {name: int(value) for name, value in found}

    def wait_for_metrics(self, **wanted):
        self.wait_for(lambda: wanted.items() <= self.metrics().items())

    def trigger_file(self, number):
        """As a trigger leaves it, with two spans to send and one to keep back."""
        start = 100 * number
        cause = {"isolate": 1, "stream": "API", "name": f"slow{number}", "start_ns": start * 1000}
        path = self.write({"traceEvents": [span(f"slow{number}", start, 9),
                                           span("inside", start + 1, 1), span("fast", start + 20, 1)],
                           "metadata": {"libtimeline": "0.1.0", "isolates": [], "causes": [cause]}})
        return path.rename(self.directory / f"slow/trigger-{number}.json")

    def assert_has(self, endpoint, numbers):
        self.assertCountEqual(re.findall(r"\S+", outline(endpoint.taken())),
                              [f"slow{number}(inside)" for number in numbers])

    def start_server(self, *options, env=None):
        server = self.start(support.TIMELINE_LUA, *options, self.script(SERVER), traceparent(1),
                            traceparent(2), env=env)
        self.assertEqual(server.stdout.readline(), "ready\n")
        return server

    def test_only_the_slow_request_of_a_real_vm_leaves_the_machine(self):
        endpoint = self.endpoint()
        self.start_agent(endpoint, "--watch=[vm]%p", OTEL_SERVICE_NAME="shop")
        server = self.start_server("--trigger=Script:400ms", "--dir=[vm]%p", "--out=run.timeline")
        time.sleep(0.4)
        server.communicate("\n")
        # On a busy machine, one of the others may have been slow too.
        expected = self.convert(f"[vm]{server.pid}", "--only=slow")
        self.assertIn("slow(slow.work(Full collection))", outline(expected))
        self.assertLess(len(expected), 10)
        self.wait_for(lambda: outline(endpoint.taken()) == outline(expected))
        recorded = {each["name"]: each for each in self.convert("run.timeline", "--only=traced")}
        for name in "slow", "Full collection":
            sent = [each for each in endpoint.taken() if each["name"] == name][0]
            self.assertEqual((sent["trace"], sent["id"], sent["resource"]["service.name"]),
                             (f"{2:032x}", recorded[name]["id"], "shop"))

    def start_hung_server(self):
        server = self.start_server("--trigger=Script:300ms", "--dir=slow")
        self.wait_for(lambda: any(self.directory.glob("slow/trigger-*slow*")))
        return server

    def test_a_span_that_fires_while_open_is_sent_only_with_its_end(self):
        endpoint = self.endpoint()
        self.start_agent(endpoint)
        server = self.start_hung_server()
        self.wait_for(lambda: "Full collection" in outline(endpoint.taken()))
        self.stop_agent()
        server.communicate("\n")
        self.start_agent(endpoint)
        self.wait_for(lambda: "slow(slow.work(Full collection))" in outline(endpoint.taken()))
        self.wait_for_metrics(waiting_spans=0)
        # Two files may have its end.
        self.assertEqual({each["attributes"].get("timeline.open") for each in endpoint.taken()
                          if each["name"] == "slow"}, {None})

    def test_an_end_outdates_the_open_span_of_a_file_with_the_same_time(self):
        endpoint, now = self.enterContext(receiving.Endpoint()), time.time()
        for number, names in (1, "ab"), (2, "dc"):
            ended = self.trigger_file(number)
            trace = json.loads(ended.read_text())
            trace["traceEvents"][0]["ph"] = "B"
            del trace["traceEvents"][0]["dur"], trace["traceEvents"][1:]
            for path, name in zip((ended, self.write(trace)), names):
                os.utime(path.rename(self.directory / f"slow/trigger-{name}.json"), (now, now))
        self.start_agent(endpoint)
        self.wait_for_metrics(files_total=4)
        self.assertEqual(self.metrics()["waiting_spans"], 4)

    def test_a_span_that_stays_open_is_sent_after_half_a_minute(self):
        endpoint = self.endpoint()
        self.start_hung_server()
        for path in self.directory.glob("slow/trigger-*"):
            os.utime(path, (time.time() - 30,) * 2)
        self.start_agent(endpoint)
        self.wait_for(lambda: "slow(slow.work(Full collection))" in outline(endpoint.taken()))
        self.assertLessEqual({("slow", True)}, {
            (each["name"], each["attributes"].get("timeline.open")) for each in endpoint.taken()})

    def test_the_folders_of_processes_are_found_and_remembered(self):
        endpoint = self.endpoint()
        server = self.start_server("--trigger=Script:100ms", "--dir=its-own", env=OWN_METRICS)
        time.sleep(0.1)
        server.communicate("\n")
        self.start_agent(endpoint, watch=())
        self.wait_for(lambda: "slow(slow.work(Full collection))" in outline(endpoint.taken()))
        server = self.start_server("--crash-dir=crashes", env=OWN_METRICS)
        self.wait_for(lambda: len(os.listdir(self.directory / "spool/folders")) == 2)
        self.stop_agent()
        server.kill()
        shutil.rmtree(self.directory / "metrics")  # as a reboot does
        shutil.rmtree(self.directory / "its-own")
        self.start_agent(endpoint, watch=())
        self.wait_for(lambda: "the process died" in {each["error"] for each in endpoint.taken()})
        self.assertEqual(len(os.listdir(self.directory / "spool/folders")), 1)

    def test_a_file_that_memory_cannot_hold_is_not_read_at_every_start(self):
        endpoint = self.endpoint()
        many = ",".join(f'{{"ph":"X","name":"a","ts":{time},"dur":1}}' for time in range(200000))
        self.start_agent(endpoint)
        status = pathlib.Path(f"/proc/{self.agent.pid}/status").read_text()
        kilobytes = int(re.search(r"VmData:\s*(\d+)", status)[1]) + 12000
        self.stop_agent()
        os.utime(self.write(f"[{many}]", "slow/trigger-0.json"), (1, 1))
        for _ in range(3):
            self.start_agent(endpoint, under=("sh", "-c", f'ulimit -d {kilobytes}; exec "$@"', "sh"))
            self.assertIn("out of memory", self.agent.stderr.readline())
            self.agent.kill()
            self.agent.wait()
        self.trigger_file(1)
        self.start_agent(endpoint)
        self.wait_for_metrics(unreadable_files_total=1, sent_spans_total=2)
        self.assertIn("trigger-0.json is left for `timeline send`", self.stop_agent())

    def test_a_backlog_that_is_too_large_goes_in_parts(self):
        endpoint = self.enterContext(receiving.Endpoint(failure(413)))
        for number in range(1, 5):
            self.trigger_file(number)
        self.start_agent(endpoint)
        self.wait_for_metrics(waiting_spans=8)
        endpoint.listen()
        self.wait_for_metrics(sent_spans_total=8, refused_spans=0)
        self.assertLessEqual(len(endpoint.posts[1].body), len(endpoint.posts[0].body) / 2)

    def test_spans_wait_while_the_endpoint_has_a_bad_certificate(self):
        good, tls = self.certificate("good", "IP:127.0.0.1"), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(*self.certificate("bad", "IP:127.0.0.1"))
        endpoint = self.endpoint(tls=tls)
        self.trigger_file(1)
        self.start_agent(endpoint, OTEL_EXPORTER_OTLP_CERTIFICATE=good[0])
        self.assertIn("certificate", self.agent.stderr.readline())
        tls.load_cert_chain(*good)
        self.wait_for_metrics(sent_spans_total=2)

    def test_a_crash_file_waits_for_its_process_to_die(self):
        endpoint = self.endpoint()
        server = self.start_server("--crash-dir=slow")
        server.send_signal(signal.SIGSTOP)
        (crash_file,) = (self.directory / "slow").iterdir()
        os.utime(crash_file, (1, 1))
        self.trigger_file(1)
        self.start_agent(endpoint)
        self.wait_for_metrics(sent_spans_total=2, files_total=1)
        server.kill()
        self.wait_for_metrics(files_total=2, waiting_spans=0)
        spans = endpoint.taken()[2:]
        self.assertRegex(outline(spans), r"Run script\S* slow\(slow.work\(Full collection\)\)$")
        self.assertFalse({"old", "fast"} & {each["name"] for each in spans})
        self.assertEqual(receiving.named(spans, "slow")["error"], "the process died")
        self.assertTrue(crash_file.exists())

    def test_unfinished_and_foreign_files_are_passed_over(self):
        endpoint = self.endpoint()
        path = self.trigger_file(1)
        whole = path.read_bytes()
        path.write_bytes(whole[:-5])
        for name in ".trigger-hidden.json", "run.json", "trigger-notes.txt":
            self.write(whole, f"slow/{name}")
        self.write(b"rubbish", "slow/crash-1.timeline")
        self.start_agent(endpoint)
        self.wait_for_metrics(unreadable_files_total=2)
        self.assertEqual(endpoint.posts, [])
        path.write_bytes(whole)
        self.wait_for_metrics(sent_spans_total=2, files_total=1)
        self.assertIn("trigger-1.json is cut short", self.stop_agent())

    def test_an_outage_loses_nothing_though_the_files_go_and_the_agent_is_killed(self):
        endpoint = self.enterContext(receiving.Endpoint(
            HANG, DISCONNECT, failure(429, Retry_After=2)))
        self.start_agent(endpoint)
        first = self.trigger_file(1)
        self.wait_for(lambda: self.metrics()["failed_posts_total"])
        first.unlink()
        endpoint.listen()
        self.wait_for(lambda: endpoint.posts)
        self.trigger_file(2)
        self.wait_for_metrics(waiting_spans=4, files_total=2)
        self.agent.kill()
        self.agent.wait()
        self.start_agent(endpoint)
        self.wait_for_metrics(sent_spans_total=4, files_total=0, spool_bytes=0)
        self.assertEqual(len(endpoint.taken()), 4)
        self.assert_has(endpoint, [1, 2])
        self.assertGreaterEqual(endpoint.posts[3].time - endpoint.posts[2].time, 2)

    def test_kills_at_random_moments_lose_nothing(self):
        endpoint, chance = self.endpoint(), random.Random(1)
        for number in range(1, 301):
            self.trigger_file(number)
            if number % 20 == 0:
                self.start_agent(endpoint)
                time.sleep(chance.uniform(0, 0.02))
                self.agent.kill()
                self.agent.wait()
        self.start_agent(endpoint)
        self.wait_for(lambda: len(list(self.directory.glob("spool/seen/*"))) == 300)
        self.wait_for_metrics(spool_bytes=0)
        self.assert_has(endpoint, range(1, 301))

    def test_spans_wait_unsent_for_a_refusing_endpoint_to_be_mended(self):
        endpoint = self.endpoint()
        self.start_agent(endpoint, OTEL_EXPORTER_OTLP_COMPRESSION="gzip")
        page = Answer(200, b"<p>Log in", {"Content_Type": "text/html"})
        refusals = [failure(401), failure(404), failure(500), failure(302), page]
        for number, refusal in enumerate(refusals, 1):
            endpoint.probe_answer = endpoint.usual_answer = refusal
            self.trigger_file(number)
            self.wait_for_metrics(waiting_spans=2, refused_spans=0)
            self.assertIn("spans will wait", self.agent.stderr.readline())
            endpoint.usual_answer = endpoint.probe_answer = Answer()
            self.assertIn("takes spans again", self.agent.stderr.readline())
        self.assertEqual([outline(receiving.decode(post.body)) for post in endpoint.posts],
                         [f"slow{number}(inside)" for number in range(1, 6)])
        self.assertEqual(receiving.decode(endpoint.probes[0].body), [])

    def test_an_endpoint_that_takes_no_probe_gets_its_spans(self):
        for first, status, probes in (1, 400, 2), (3, 500, 6):
            endpoint = self.endpoint()
            endpoint.probe_answer = failure(status)
            self.start_agent(endpoint)
            for sent in 1, 2:
                self.trigger_file(first + sent - 1)
                self.wait_for_metrics(sent_spans_total=2 * sent, refused_spans=0, spool_bytes=0)
            self.stop_agent()
            self.assertEqual(len(endpoint.probes), probes)

    def test_no_spans_go_on_trial_where_the_probe_is_not_to_blame(self):
        locked, broken = self.endpoint(), self.endpoint()
        locked.probe_answer = failure(401)
        self.trigger_file(1)
        self.start_agent(broken, spool="other", TIMELINE_METRICS="other-metrics")
        self.wait_for_metrics(sent_spans_total=2)
        broken.probe_answer = failure(500)
        self.trigger_file(2)
        self.start_agent(locked)
        self.wait_for(lambda: len(locked.probes) >= 7 and len(broken.probes) >= 8)
        self.assertEqual([len(locked.posts), len(broken.posts)], [0, 1])

    def test_probes_do_not_use_up_a_limit_on_the_rate(self):
        endpoint, answers = self.endpoint(), itertools.cycle([Answer(), failure(429)])
        endpoint.answer_to = lambda body: next(answers)
        self.trigger_file(1)
        self.start_agent(endpoint)
        self.wait_for_metrics(sent_spans_total=2)

    def test_what_is_refused_is_kept_and_not_tried_again(self):
        endpoint = self.endpoint(failure(400, "bad"), failure(401, "who is s3cr3t?"),
                                 partial_success(1, "too old"))
        self.start_agent(endpoint, OTEL_EXPORTER_OTLP_HEADERS="key=s3cr3t")
        for number in 1, 2, 3:
            self.trigger_file(number)
            self.wait_for(lambda count=number: len(endpoint.posts) == count)
        self.wait_for_metrics(refused_spans=4, waiting_spans=0, sent_spans_total=1,
                              rejected_spans_total=1, failed_posts_total=2)
        self.assertRegex(self.stop_agent(), r"400: bad\n.*restarts.*401: who is \*\*\*\?\n(.*\n)?.*too old\n")
        self.start_agent(endpoint)
        self.wait_for_metrics(refused_spans=2, sent_spans_total=2)
        self.assert_has(endpoint, [2, 3])
        self.timeline("send", "spool/refused", "--endpoint", endpoint.url)
        self.assert_has(endpoint, [1, 2, 3])

    def test_what_passes_the_limit_is_the_oldest_and_is_counted(self):
        endpoint = self.enterContext(receiving.Endpoint())
        for number in range(1, 11):
            # Files that are written within one tick of the kernel's clock have the same time.
            os.utime(self.trigger_file(number), (1_700_000_000 + number,) * 2)
        self.start_agent(endpoint, "--spool-limit=16k")
        self.wait_for_metrics(files_total=10, waiting_spans=8, dropped_spans_total=12,
                              spool_bytes=16384, spool_limit_bytes=16384)
        kept = list(self.directory.glob("spool/*.otlp"))
        self.assertEqual([path.stat().st_mode & 0o777 for path in kept], [0o600] * 4)
        endpoint.listen()
        self.wait_for_metrics(sent_spans_total=8)
        self.assert_has(endpoint, [7, 8, 9, 10])
        self.assertEqual(self.stop_agent().count("is full"), 1)

    def test_a_file_is_read_again_once_the_spool_can_be_written(self):
        endpoint = self.endpoint()
        self.start_agent(endpoint)
        _, most = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.prlimit(self.agent.pid, resource.RLIMIT_FSIZE, (10, most))
        os.utime(self.trigger_file(1), (1, 1))
        self.assertTrue(any("cannot write" in line for line in self.agent.stderr))
        resource.prlimit(self.agent.pid, resource.RLIMIT_FSIZE, (most, most))
        self.wait_for_metrics(sent_spans_total=2, files_total=1)

    def test_a_damaged_request_spoils_no_other_and_a_hung_post_delays_no_stop(self):
        endpoint = self.endpoint(HANG)
        self.trigger_file(1)
        self.trigger_file(2)
        self.start_agent(endpoint)
        self.wait_for(lambda: endpoint.posts and self.metrics()["files_total"] == 2)
        self.stop_agent()
        os.truncate(min(self.directory.glob("spool/*.otlp")), 100)
        self.start_agent(endpoint)
        self.wait_for_metrics(sent_spans_total=2, refused_spans=2)

    def test_the_folders_and_the_spool_have_defaults_and_a_spool_has_one_agent(self):
        endpoint = self.endpoint()
        self.trigger_file(1)
        self.start(support.TIMELINE, "agent", "--port=0", env={
            "OTEL_EXPORTER_OTLP_ENDPOINT": endpoint.url, "TIMELINE_DIR": "slow",
            "HOME": self.directory, "XDG_STATE_HOME": "", **OWN_METRICS})
        self.wait_for(endpoint.taken)
        agent = ["agent", "--port=0", "--metrics=second", "--endpoint", endpoint.url]
        self.assert_fails([*agent, "--watch=slow", "--spool=.local/state/timeline/spool"],
                          "another agent has the spool")
        self.assert_fails([*agent[:3], "--spool=spool"], "--endpoint")
        self.assert_fails([*agent, "--watch=slow", "--spool=spool", "--spool-limit=1T"], "64M")


if __name__ == "__main__":
    unittest.main()
