"""The real Dart VM, DDS and DevTools."""

import json
import re
import unittest
import urllib.parse

import served
from served import Vm, WebSocket, named, result, wait_until
from support import TIMELINE, run

# What only a VM that runs Dart code has.
DART_ONLY = {"rootLib"}


class Dart(served.TestCase):
    def setUp(self):
        super().setUp()
        self.vm = self.started(Vm())
        self.vm.do("isolate", "main", 0)
        self.vm.do("spans", 1, "Work", 5)

    def dart_vm(self):
        process = self.dart("run", "--enable-vm-service=0/127.0.0.1", "--no-dds",
                            served.HERE / "worker.dart")
        process.uri = process.read_line().split()[-1]
        self.work(process, 0)
        return process

    def work(self, dart, spans):
        print(spans, file=dart.stdin, flush=True)
        while dart.read_line() != "done":
            pass

    def assert_same_shape(self, ours, theirs, place):
        """Each of their public members is among ours, with the same type."""
        self.assertIs(type(ours), type(theirs), place)
        if isinstance(theirs, list) and ours and theirs:
            self.assert_same_shape(ours[0], theirs[0], place + "[]")
        for key in theirs if isinstance(theirs, dict) else ():
            if key.startswith("_") or key in DART_ONLY:
                continue
            self.assertIn(key, ours, place)
            if key in ("type", "code", "message", "jsonrpc"):
                self.assertEqual(ours[key], theirs[key], place)
            if key not in ("traceEvents", "timelineEvents", "request"):
                self.assert_same_shape(ours[key], theirs[key], f"{place}.{key}")

    def test_replies_have_the_shape_of_the_dart_vms(self):
        dart = self.dart_vm()
        ours, theirs = clients = [self.started(WebSocket(each.uri)) for each in (self.vm, dart)]
        for method, params in (
                ("getVersion", {}), ("getSupportedProtocols", {}), ("getVM", {}), ("getFlagList", {}),
                ("streamListen", {"streamId": "Isolate"}), ("streamListen", {"streamId": "Timeline"}),
                ("streamListen", {"streamId": "Timeline"}), ("streamCancel", {"streamId": "GC"}),
                ("streamListen", {"streamId": "Bogus"}), ("bogus", {}), ("getIsolate", {}),
                ("getIsolateGroup", {"isolateGroupId": "isolateGroups/77"}),
                ("getIsolateGroup", {"isolateGroupId": "main"}), ("getIsolateGroup", {}),
                ("getIsolate", {"isolateId": "isolates/77"}), ("getIsolate", {"isolateId": "main"}),
                ("setVMTimelineFlags", {"recordedStreams": ["Bogus"]}),
                ("setVMTimelineFlags", {"recordedStreams": ["Dart", "GC"]}),
                ("getVMTimelineFlags", {}), ("getVMTimelineMicros", {}), ("getVMTimeline", {}),
                ("getVMTimeline", {"timeOriginMicros": "x"}), ("getPerfettoVMTimeline", {}),
                ("clearVMTimeline", {})):
            self.assert_same_shape(*(client.ask(method, **params) for client in clients), method)
        for method in ("getIsolate", "getScripts"):
            self.assert_same_shape(*(
                client.ask(method, isolateId=client.call("getVM")["isolates"][0]["id"])
                for client in clients), method)
        self.assert_same_shape(*(
            client.ask("getIsolateGroup", isolateGroupId=client.call("getVM")["isolateGroups"][0]["id"])
            for client in clients), "getIsolateGroup")
        self.work(dart, 200)
        self.vm.do("spans", self.vm.do("isolate", "brief", 0), "Work", 1)
        self.vm.do("end", 2)
        for kind in ("TimelineStreamSubscriptionsUpdate", "TimelineEvents", "IsolateStart",
                     "IsolateRunnable", "IsolateExit"):
            self.assert_same_shape(ours.event(kind), theirs.event(kind), kind)

    def test_streams_and_dump_work_on_a_dart_vm(self):
        dart = self.dart_vm()
        self.assertIn("on  Dart\n", run(TIMELINE, "streams", dart.uri, "dart").stdout)
        self.work(dart, 7)
        path = self.directory / "dart.json"
        run(TIMELINE, "dump", dart.uri, "--isolate", "main", "-o", path)
        self.assertEqual(len(named(json.loads(path.read_text())["traceEvents"], "Work")), 14)
        run(TIMELINE, "dump", dart.uri, "-o", path.with_suffix(".timeline"))
        spans = json.loads(run(TIMELINE, "report", "--json", path.with_suffix(".timeline")).stdout)["spans"]
        self.assertEqual(named(spans, "Work")[0]["count"], 7)
        self.assertNotIn("on ", run(TIMELINE, "streams", dart.uri, "none").stdout)
        self.assertIn("timeline dump", run(TIMELINE, "record", dart.uri, "-o", path, status=2).stderr)

    def test_dds_relays_calls_and_events(self):
        dds = self.dart("development-service", f"--vm-service-uri={self.vm.uri}",
                        "--bind-address=127.0.0.1")
        uri = json.loads(dds.read_line(dds.stderr))["ddsUri"]
        client = self.started(WebSocket(uri))
        self.assertEqual([each["protocolName"] for each in client.call("getSupportedProtocols")["protocols"]],
                         ["VM Service", "DDS"])
        self.assertEqual(len(named(client.call("getVMTimeline")["traceEvents"], "Work")), 5)
        client.call("streamListen", streamId="Timeline")
        client.call("streamListen", streamId="Isolate")
        self.vm.do("spans", self.vm.do("isolate", "late", 0), "Live", 1)
        self.assertEqual(client.event("IsolateRunnable")["isolate"]["name"], "late")
        self.assertTrue(client.event("TimelineEvents")["timelineEvents"])
        self.assertIn("wrote 12 events", run(TIMELINE, "dump", uri, "-o", self.directory / "a.json").stderr)
        self.assertEqual(result(self.vm.uri, "getVersion")["major"], 4)

    def test_devtools_shows_our_events_through_dds_and_directly(self):
        server = self.dart("devtools", "--host=127.0.0.1", "--port=0", "--no-launch-browser", self.vm.uri)
        while "Serving DevTools" not in (line := server.read_line()):
            if found := re.search(r"http://127\.0\.0\.1:\d+/\S+/", line):
                dds = found[0]
        page = re.search(r"http://127\.0\.0\.1:\d+", line)[0]
        self.assertNotEqual(dds, self.vm.uri)
        addresses = [f"{page}/performance?" + urllib.parse.urlencode({"uri": uri.replace("http", "ws", 1) + "ws"})
                     for uri in (dds, self.vm.uri)]
        shown = [json.loads(line) for line in self.browse("devtools.js", *addresses).splitlines()]
        self.assertEqual(shown, [{"names": ["Work", "Child"] * 5, "axisFits": True}] * 2)
        wait_until(lambda: result(self.vm.uri, "getVMTimelineFlags")["recordedStreams"] == ["Embedder", "GC"])


if __name__ == "__main__":
    unittest.main()
