"""The server, through real HTTP and WebSocket clients."""

import base64
import gzip
import json
import os
import pathlib
import socket
import time
import unittest

import served
import support
from served import Vm, WebSocket, get, named, result, wait_until


class Safety(served.TestCase):
    def test_only_the_token_from_a_local_page_gets_in(self):
        uri = self.started(Vm()).uri
        root = uri.rsplit("/", 2)[0]
        self.assertRegex(uri, r"^http://127\.0\.0\.1:\d+/[0-9a-f]{32}/$")
        self.assertNotEqual(self.started(Vm()).uri[-33:], uri[-33:])
        for wrong in ("/", "/getVM", "/wrong/getVM", uri[len(root):-2] + "/getVM",
                      uri[len(root):-1] + "0/getVM", uri[len(root):] + "../x/getVM"):
            self.assertEqual(get(root + wrong).status, 403, wrong)
        for origin in ("null", "http://example.test", "http://localhost.example.test",
                       "http://127.0.0.1.example.test:80", "http://localhost:80@example.test"):
            self.assertEqual(get(uri + "getVM", Origin=origin).status, 403, origin)
        for host in ("example.test", "localhost.example.test:80", "192.0.2.1", ""):
            self.assertEqual(get(uri + "getVM", Host=host).status, 403, host)
        for local in ("localhost:9", "127.0.0.1:9", "[::1]:9"):
            self.assertEqual(get(uri + "getVM", Host=local, Origin=f"http://{local}").status, 200)
        for address, headers in ((root + "/wrong/", {}), (uri, {"Origin": "http://example.test"}),
                                 (uri, {"Host": "example.test"})):
            self.assertEqual(self.started(WebSocket(address, **headers)).greeting, {"refused": 403})

    def test_other_requests_get_their_status(self):
        uri = self.started(Vm()).uri
        self.assertEqual(get(uri + "getVM", "POST").status, 405)
        self.assertEqual(get(uri + "ws").status, 400)
        for length, status in (("0", 200), ("5", 400), ("05", 400)):
            self.assertEqual(get(uri + "getVM", **{"Content-Length": length}).status, status)
        self.assertEqual(get(uri + "getVM", Connection="Upgrade", Upgrade="h2c").status, 400)
        self.assertTrue(uri.endswith(get(uri[:-1]).getheader("location")))
        self.assertEqual(json.loads(get(uri + "bogus%ff").body)["error"]["code"], -32601)
        self.assertEqual(json.loads(get(uri + "download?format=xml").body)["error"]["code"], -32602)
        self.assertEqual(get(uri, Cookie="a=" + "b" * 8000).status, 200)

    def test_http_1_0_gets_no_chunks(self):
        uri = self.started(Vm()).uri
        connection = self.dial(uri)
        connection.sendall(f"GET /{uri.split('/')[3]}/getVMTimeline HTTP/1.0\r\n"
                           "Host: localhost\r\n\r\n".encode())
        with connection.makefile("rb") as response:
            head, body = response.read().split(b"\r\n\r\n", 1)
        self.assertNotIn(b"chunked", head)
        self.assertEqual(json.loads(body)["result"]["type"], "Timeline")

    def test_bad_clients_harm_nobody(self):
        vm = self.started(Vm())
        good, bad = self.started(WebSocket(vm.uri)), self.started(WebSocket(vm.uri))
        for nonsense in (b"\0\xff" * 500, b"GET /" + b"a" * 100_000, b"GET / HTTP/1.1\r\nHo"):
            self.dial(vm.uri).sendall(nonsense)
        bad.send("{nonsense")
        self.assertEqual(bad.receive()["error"]["code"], -32700)
        self.assertEqual(bad.call("getVersion", padding="x" * 1_000_000)["major"], 4)
        self.assertEqual(bad.ask("getVersion", padding="x" * 1_100_000), {"closed": 1009})
        self.assertEqual(good.call("getVersion")["major"], 4)
        self.assertEqual((vm.communicate(), vm.returncode), (("", ""), 0))

    def test_connections_past_the_limit_are_turned_away(self):
        uri = self.started(Vm(connections=3)).uri
        idle = [self.dial(uri) for _ in range(3)]
        self.assertIn(b" 503 ", self.dial(uri).recv(100))
        idle[0].close()
        wait_until(lambda: b" 200 " in self.dial(uri, "getVersion").recv(100))

    def test_a_stalled_client_delays_nobody_and_holds_no_text(self):
        vm = self.started(Vm())
        vm.do("isolate", "main", 1 << 20)
        vm.do("spans", 1, "Work", 200_000)
        before = int(vm.do("heap"))
        for target in ("getVMTimeline", "record"):
            self.dial(vm.uri, target).recv(1)
        vm.do("spans", 1, "Work", 1_000_000)
        self.assertEqual(result(vm.uri, "getVersion")["major"], 4)
        self.assertLess(int(vm.do("heap")) - before, 4 << 20)
        self.assertEqual((vm.communicate(), vm.returncode), (("", ""), 0))

    def test_it_sleeps_among_idle_stalled_and_departed_clients(self):
        vm = self.started(Vm())
        client = self.started(WebSocket(vm.uri))
        client.call("streamListen", streamId="Isolate")
        client.call("streamListen", streamId="Timeline")
        client.call("streamCancel", streamId="Timeline")
        vm.do("spans", vm.do("isolate", "main", 1 << 18), "Work", 80_000)
        stalled, half_closed, chatty, gone = (
            self.dial(vm.uri, target) for target in ["getVMTimeline"] * 3 + ["record"])
        for connection in (stalled, half_closed, chatty, gone):
            connection.recv(1)
        half_closed.shutdown(socket.SHUT_WR)
        chatty.sendall(b"more")
        gone.close()
        for target, status in (("getVMTimeline", b"200"), ("ws", b"400")):
            self.assertEqual(self.dial(vm.uri, target, times=2).recv(12)[-3:], status)

        def activity():
            time.sleep(0.4)
            try:
                return [(task / "schedstat").read_text()
                        for task in pathlib.Path(f"/proc/{vm.pid}/task").iterdir()]
            except (FileNotFoundError, ProcessLookupError):  # a request's thread has just ended
                return time.monotonic()

        wait_until(lambda: activity() == activity())

    def test_requests_that_read_events_share_one_thread_until_the_stop(self):
        vm = self.started(Vm())
        vm.do("spans", vm.do("isolate", "main", 1 << 10), "Work", 10)

        def threads():
            return set(os.listdir(f"/proc/{vm.pid}/task"))

        before = threads()
        result(vm.uri, "getVMTimeline")
        kept = threads()
        self.assertEqual(len(kept - before), 1)
        for method in ("getVMTimeline", "getSlowest", "getFlameGraph"):
            result(vm.uri, method)
            self.assertEqual(threads(), kept)
        vm.do("stop")
        wait_until(lambda: len(threads()) == 1)

    def test_the_first_of_pipelined_requests_is_answered_whole(self):
        vm = self.started(Vm())
        vm.do("spans", vm.do("isolate", "main", 1 << 16), "Work", 20_000)
        for half_closes in (False, True):
            connection = self.dial(vm.uri, "getVersion" if half_closes else "getVMTimeline", times=3)
            if half_closes:
                connection.shutdown(socket.SHUT_WR)
            with connection.makefile("rb") as response:
                text = response.read()
            self.assertEqual(text.count(b"HTTP/1.1 200"), 1)
            self.assertTrue(text.endswith(b"}\r\n0\r\n\r\n"), text[-50:])

    def test_a_late_second_request_does_not_cut_the_first_response(self):
        vm = self.started(Vm())
        vm.do("spans", vm.do("isolate", "main", 1 << 16), "Work", 2000)
        connection = self.dial(vm.uri, "getVMTimeline")
        time.sleep(0.3)  # the response is then all in the kernel's hands
        connection.sendall(b"GET / HTTP/1.1\r\n\r\n")
        with connection.makefile("rb") as response:
            self.assertTrue(response.read().endswith(b"}\r\n0\r\n\r\n"))

    def upgrade(self, uri):
        """The status of a WebSocket handshake, whose connection stays open."""
        return self.dial(uri, "ws", headers="Connection: Upgrade\r\nUpgrade: websocket\r\n"
                         "Sec-WebSocket-Version: 13\r\n"
                         f"Sec-WebSocket-Key: {'A' * 22}==\r\n").recv(12)[-3:]

    def test_tenants_leave_connections_for_the_owner(self):
        vm = self.started(Vm(connections=8))
        uris = [vm.do("tenant", vm.do("isolate", name, 0)) for name in ("one", "other")]
        self.assertEqual([self.upgrade(uri) for uri in uris * 3], [b"101"] * 6)
        self.assertEqual(self.upgrade(uris[0]), b"503")
        self.assertEqual(self.upgrade(vm.uri), b"101")

    def test_a_tenants_token_works_until_it_is_removed(self):
        vm = self.started(Vm())
        vm.do("isolate", "mine", 0)
        vm.do("isolate", "theirs", 0)
        uri = vm.do("tenant", 1)
        client = self.started(WebSocket(uri))
        self.assertEqual([each["name"] for each in client.call("getVM")["isolates"]], ["mine"])
        statuses = [self.upgrade(uri) for _ in range(16)]
        self.assertEqual(statuses, [b"101"] * 15 + [b"503"])
        vm.do("remove")
        self.assertIn("closed", client.receive())
        self.assertEqual(get(uri + "getVM").status, 403)
        self.assertEqual(len(result(vm.uri, "getVM")["isolates"]), 2)


class Traces(served.TestCase):
    def test_a_client_switches_gc_on_in_lua_and_fetches_its_collections(self):
        lua = self.lua("for _ in io.lines() do collectgarbage() print() io.flush() end",
                       "--streams", "none")
        client = self.started(WebSocket(lua.uri))

        def collections():
            print(file=lua.stdin, flush=True)
            lua.read_line()
            return [event for event in client.call("getVMTimeline")["traceEvents"]
                    if event.get("cat") == "GC" and event["ph"] == "X"]

        self.assertEqual(collections(), [])
        client.call("setVMTimelineFlags", recordedStreams=["GC"])
        before = client.call("getVMTimelineMicros")["timestamp"]
        self.assertLessEqual(before, collections()[-1]["ts"])

    def test_requests_are_answered_in_order_between_notifications(self):
        vm = self.started(Vm())
        vm.do("isolate", "main", 1 << 16)
        vm.do("spans", 1, "Work", 10_000)
        client = self.started(WebSocket(vm.uri))
        client.call("streamListen", streamId="Timeline")
        client.call("streamListen", streamId="Isolate")
        client.send({"id": 0, "method": "getVMTimeline"})
        client.send("\n".join(json.dumps({"id": number, "method": "getVersion", "pad": "x" * 500})
                              for number in range(1, 1500)))
        replies = [client.receive() for _ in range(1500)]
        self.assertEqual([reply["id"] for reply in replies], list(range(1500)))
        self.assertEqual(len(named(replies[0]["result"]["traceEvents"], "Work")), 10_000)
        vm.do("isolate", "late", 0)
        self.assertEqual(client.event("IsolateStart")["isolate"]["name"], "late")
        vm.do("slow", 2, "Live", 1)
        self.assertEqual(len(named(client.event("TimelineEvents")["timelineEvents"], "Live")), 1)

    def test_adjoining_perfetto_windows_join_into_the_whole(self):
        vm = self.started(Vm())
        vm.do("isolate", "main", 0)
        client = self.started(WebSocket(vm.uri))
        joined, origin = b"", 0
        for commands in ([("spans", 1, "First", 3), ("begin", 1, "Crossing")],
                         [("spans", 1, "Inside", 2), ("old", 1, "Backdated")],
                         [],
                         [("isolate", "brief", 0), ("spans", 2, "Brief", 1), ("end", 2)],
                         [("finish",), ("spans", 1, "Last", 1)]):
            for command in commands:
                vm.do(*command)
            now = client.call("getVMTimelineMicros")["timestamp"]
            joined += base64.b64decode(client.call("getPerfettoVMTimeline", timeOriginMicros=origin,
                                                   timeExtentMicros=now - origin)["trace"])
            origin = now + 1
        (self.directory / "joined").write_bytes(joined)
        (self.directory / "whole").write_bytes(get(vm.uri + "download?format=pftrace").body)
        pieces, whole = (support.trace_sql(self.directory / name,
                                           "select name, ts, dur, depth from slice order by ts")
                         for name in ("joined", "whole"))
        self.assertEqual(len(whole), 16)
        self.assertEqual(pieces, whole)

    def test_downloads_and_recordings_are_files(self):
        vm = self.started(Vm())
        vm.do("isolate", "main", 0)
        vm.do("spans", 1, "Work", 3)
        response = get(vm.uri + "download?format=json.gz")
        self.assertEqual(response.getheader("content-disposition"),
                         "attachment; filename=trace.json.gz")
        self.assertEqual(len(named(json.loads(gzip.decompress(response.body))["traceEvents"], "Work")), 3)
        recording = gzip.decompress(get(vm.uri + "record?compress=true&durationMicros=30000").body)
        self.assertEqual(recording[:8], get(vm.uri + "download?format=timeline").body[:8])


class Churn(served.TestCase):
    def test_fifty_clients_leave_tsan_quiet_and_memory_level(self):
        vm = self.started(Vm(tsan=True))
        vm.do("isolate", "main", 0)
        vm.do("churn")

        def churn(rounds):
            support.run(support.require("node"), served.HERE / "churn.js", vm.uri, str(rounds))

        def heap():
            readings = []
            for _ in range(10):
                time.sleep(0.05)
                readings.append(int(vm.do("heap")))
            return min(readings)

        churn(2)
        warm = heap()
        churn(10)
        # What the last clients asked for may still be under way.
        wait_until(lambda: heap() - warm < 48 << 10)
        self.assertEqual((vm.communicate(), vm.returncode), (("", ""), 0))


if __name__ == "__main__":
    unittest.main()
