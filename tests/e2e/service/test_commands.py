"""timeline streams, dump, record and view."""

import http.server
import json
import os
import pathlib
import signal
import socket
import subprocess
import threading
import time
import unittest

import served
import support
from served import Process, Vm, named, result, wait_until
from support import TIMELINE, run


def freeze(process):
    process.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, process.pid, os.WSTOPPED)


def has_signal_pending(process):
    status = pathlib.Path(f"/proc/{process.pid}/status").read_text()
    return int(status.split("ShdPnd:")[1].split()[0], 16) != 0


class Commands(served.TestCase):
    def setUp(self):
        super().setUp()
        self.vm = self.started(Vm())
        self.uri = self.vm.uri
        self.vm.do("isolate", "main", 1024)
        self.vm.do("isolate", "worker", 1024)

    def events(self, path, name):
        return named(json.loads(run(TIMELINE, "convert", path, "-o", "-").stdout)["traceEvents"], name)

    def streams(self):
        return [each["recordedStreams"] for each in result(self.uri, "getTimelineStatus")["isolates"]]

    def recorder(self, name, *options):
        process = self.started(Process(TIMELINE, "record", self.uri, "-o", self.directory / name,
                                       "--streams", "gc", *options))
        wait_until(lambda: ["GC"] in self.streams())
        return process

    def wait_for_arrival(self, recorder, name, count):
        """Until so many events are in the nameless file that the recorder is filling."""
        def arrived():
            spool = next(path for path in pathlib.Path(f"/proc/{recorder.pid}/fd").iterdir()
                         if path.is_file())
            text = subprocess.run([TIMELINE, "convert", spool, "-o", "-"], capture_output=True).stdout
            return text and len(named(json.loads(text)["traceEvents"], name)) == count

        wait_until(arrived)

    def assert_fails(self, words, *arguments):
        outcome = run(TIMELINE, *arguments, status=2, cwd=self.directory)
        self.assertRegex(outcome.stderr, rf"\Atimeline: .*{words}.*\n\Z")
        self.assertEqual(list(self.directory.iterdir()), [])

    def test_streams_are_shown_and_set(self):
        self.assertEqual(run(TIMELINE, "streams", self.uri, "gc, api").stdout,
                         "on  API\noff Compiler\noff Embedder\non  GC\noff Isolate\n")
        run(TIMELINE, "streams", self.uri[:-1], "none", "--isolate", "worker")
        self.assertEqual(self.streams(), [["API", "GC"], []])
        websocket = self.uri.replace("http", "ws") + "ws"
        self.assertIn("on  GC (in 1 of 2 isolates)\n", run(TIMELINE, "streams", websocket).stdout)

    def test_a_proxy_never_sees_the_token(self):
        with socket.create_server(("127.0.0.1", 0)) as proxy:
            run(TIMELINE, "streams", self.uri,
                env={"http_proxy": f"127.0.0.1:{proxy.getsockname()[1]}"})
            proxy.setblocking(False)
            self.assertRaises(BlockingIOError, proxy.accept)

    def test_mistakes_get_one_clear_line(self):
        self.vm.do("isolate", "worker", 0)
        self.assert_fails("not a service URI", "streams", "localhost:0")
        self.assert_fails("check its token", "streams", self.uri[:-2] + "/")
        self.assert_fails("GD", "streams", self.uri, "GD")
        self.assert_fails("GD", "record", self.uri, "--streams", "GD", "-o", "a.json")
        self.assert_fails('no isolate "nobody"', "dump", self.uri, "-i", "nobody", "-o", "a.json")
        self.assert_fails("2 isolates", "dump", self.uri, "-i", "worker", "-o", "a.json")
        self.assert_fails("-o FILE", "dump", self.uri)
        self.assert_fails("a.txt", "record", self.uri, "-o", "a.txt")
        self.assert_fails("nowhere", "record", self.uri, "-o", "nowhere/a.json")
        self.assert_fails("soon", "record", self.uri, "-o", "a.json", "--duration", "soon")
        self.assert_fails("absent.json", "view", "absent.json")
        self.vm.do("stop")
        self.assert_fails("no service answers", "dump", self.uri, "-o", "a.json")

    def test_dump_writes_each_format(self):
        self.vm.do("spans", 1, "Work", 3)
        self.vm.do("spans", 2, "Work", 4)
        self.vm.do("end", 2)
        for name in ("a.timeline", "a.json", "a.json.gz"):
            self.assertIn("wrote 14 events", run(TIMELINE, "dump", self.uri, "-o", self.directory / name).stderr)
            self.assertEqual(len(self.events(self.directory / name, "Work")), 7)
        run(TIMELINE, "dump", self.uri, "-o", self.directory / "a.pftrace")
        self.assertEqual(support.trace_health(self.directory / "a.pftrace")["slices"], 14)
        self.assertEqual(len(list(self.directory.iterdir())), 4)
        piped = run(TIMELINE, "dump", self.uri, "--isolate", "2", "-o", "-").stdout
        self.assertEqual(len(named(json.loads(piped)["traceEvents"], "Work")), 4)

    def test_a_dump_that_is_cut_keeps_what_arrived(self):
        self.vm.do("spans", 1, "Work", 200)
        listener = self.started(socket.create_server(("127.0.0.1", 0)))

        def relay():
            for lost_bytes in (0, 500):  # of getVM, and of download
                with listener.accept()[0] as client, self.dial(self.uri) as service:
                    service.sendall(client.recv(4096))
                    with service.makefile("rb") as response:
                        client.sendall(response.read()[:-lost_bytes or None])

        threading.Thread(target=relay, daemon=True).start()
        uri = f"http://127.0.0.1:{listener.getsockname()[1]}/{self.uri.split('/')[3]}/"
        outcome = run(TIMELINE, "dump", uri, "-o", self.directory / "a.json", status=2)
        self.assertRegex(outcome.stderr, r"\Atimeline: the service went away; .*a.json\n\Z")
        self.assertTrue(0 < len(self.events(self.directory / "a.json", "Work")) < 200)

    def test_messages_about_what_arrived_name_the_service(self):
        replies = {"getVMTimeline": {"traceEvents": [{"ph": "?", "name": "Odd", "ts": 1},
                                                     {"ph": "i", "name": "Tick", "ts": 2}]}}

        class OtherVm(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                method = self.path.split("?")[0].split("/")[-1]
                body = json.dumps({"result": replies.get(method, {})}).encode()
                self.send_response(200)
                self.send_header("Content-Length", str(len(body)))
                if method == "download":
                    self.send_header("Content-Disposition", "attachment")
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_):
                pass

        server = http.server.HTTPServer(("127.0.0.1", 0), OtherVm)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self.addCleanup(server.server_close)
        self.addCleanup(server.shutdown)
        place = f"http://127.0.0.1:{server.server_port}/"
        for version, status in (("3.0", 0), ("9.0 (libtimeline)", 2)):
            replies["getVM"] = {"version": version}
            said = run(TIMELINE, "dump", place + "secret/", "-o", self.directory / "a.timeline",
                       status=status).stderr
            self.assertIn(place, said)
            self.assertNotRegex(said, "/proc/|secret")

    def test_ctrl_c_leaves_a_whole_file_and_the_streams_as_they_were(self):
        run(TIMELINE, "streams", self.uri, "API", "--isolate", "worker")
        before = self.streams()
        for name, options in (("a.timeline", ()), ("b.json", ("--compress", "--isolate", "main"))):
            recorder = self.recorder(name, *options)
            self.vm.do("spans", 1, "Work", 20_000)
            freeze(recorder)  # two signals that come at once are one request
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGCONT):
                recorder.send_signal(number)
            self.assertIn("wrote 40000 events", recorder.communicate()[1])
            self.assertEqual(recorder.returncode, 0)
            self.assertEqual(self.streams(), before)
            self.assertEqual(len(self.events(self.directory / name, "Work")), 20_000)
        self.assertEqual(run(TIMELINE, "report", self.directory / "a.timeline").stderr, "")

    def test_a_killed_recorder_leaves_the_streams_as_they_were(self):
        before = self.streams()
        self.recorder("a.timeline").kill()
        wait_until(lambda: self.streams() == before)

    def test_a_recording_has_the_span_that_an_isolate_had_open_at_its_end(self):
        recorder = self.recorder("a.timeline")
        self.vm.do("begin", 2, "Stuck")
        self.vm.do("end", 2)
        recorder.send_signal(signal.SIGINT)
        recorder.communicate()
        report = json.loads(run(TIMELINE, "report", "--json", self.directory / "a.timeline").stdout)
        self.assertEqual([each["name"] for each in report["open"]], ["Stuck"])

    def test_a_recording_ends_when_its_time_is_up(self):
        outcome = run(TIMELINE, "record", self.uri, "-d", "50ms", "-o", self.directory / "a.json")
        self.assertIn("wrote 0 events", outcome.stderr)

    def test_a_vm_that_dies_leaves_what_had_arrived(self):
        recorder = self.recorder("a.json")
        self.vm.do("spans", 1, "Work", 500)
        self.wait_for_arrival(recorder, "Work", 500)
        self.vm.kill()
        self.assertRegex(recorder.communicate()[1], r"\Atimeline: the service went away; .*\n\Z")
        self.assertEqual(recorder.returncode, 2)
        self.assertEqual(len(self.events(self.directory / "a.json", "Work")), 500)

    def test_a_second_ctrl_c_does_not_wait_for_a_frozen_vm(self):
        recorder = self.recorder("a.json")
        self.vm.do("spans", 1, "Work", 1)
        self.wait_for_arrival(recorder, "Work", 1)
        freeze(self.vm)
        recorder.send_signal(signal.SIGINT)
        wait_until(lambda: not has_signal_pending(recorder))
        time.sleep(1)
        recorder.send_signal(signal.SIGINT)
        self.assertIn("interrupted again", recorder.communicate()[1])
        self.assertEqual(recorder.returncode, 2)

    def test_a_program_that_exits_leaves_a_whole_recording(self):
        lua = self.lua("io.read() collectgarbage() os.exit(0)", "--streams", "API")
        self.uri = lua.uri
        wait_until(self.streams)
        recorder = self.recorder("a.json")
        lua.communicate("\n")
        self.assertRegex(recorder.communicate()[1], "wrote [1-9]")
        self.assertEqual(recorder.returncode, 0)

    def test_view_serves_another_tools_trace(self):
        path = self.directory / "other.json"
        path.write_text(json.dumps([{"name": "Parse", "ph": "X", "ts": 5, "dur": 2, "pid": 9, "tid": 1}]))
        viewer = self.started(Process(TIMELINE, "view", path))
        spans = result(viewer.read_line(), "getSpans")["spans"]
        self.assertEqual([(span["name"], span["duration"]) for span in spans], [("Parse", 2000)])
        viewer.send_signal(signal.SIGINT)
        self.assertEqual((viewer.communicate(), viewer.returncode), (("", ""), 0))


if __name__ == "__main__":
    unittest.main()
