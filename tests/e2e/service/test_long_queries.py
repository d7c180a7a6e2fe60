"""Queries that take long: they show their progress, can be cancelled, and hold up nobody."""

import json
import unittest

import served
import support
from served import Process, WebSocket, get, result, wait_until

LARGE, SMALL = "isolates/1", "isolates/2"


class LongQueries(served.TestCase):
    def setUp(self):
        super().setUp()
        self.vm = self.started(Process(support.compile_program("dawdling_vm.c", service=True)))
        self.uri = self.vm.read_line()
        result(self.uri, "getTimelineStatus")

    def progress(self, query):
        return result(self.uri, "getQueryProgress", query=query)

    def test_others_are_answered_meanwhile_and_it_can_be_cancelled(self):
        result(self.uri, "dawdle", after=200)
        slow = self.started(WebSocket(self.uri))
        slow.send({"id": 1, "method": "getSpans", "params": {"isolateId": LARGE, "query": "slow"}})
        wait_until(lambda: (now := self.progress("slow"))["stage"] == "indexing" and now["share"] > 0)
        self.assertEqual(result(self.uri, "getSlowest", isolateId=SMALL)["type"], "Slowest")
        self.assertEqual(result(self.uri, "getVMTimeline", isolateId=SMALL)["type"], "Timeline")
        self.assertEqual(self.progress("slow")["stage"], "indexing")
        result(self.uri, "cancelQuery", query="slow")
        self.assertEqual(slow.receive()["error"]["code"], -32800)
        self.assertIsNone(self.progress("slow")["stage"])
        result(self.uri, "hurry")
        self.assertEqual(len(slow.call("getSpans", isolateId=LARGE, held=True)["spans"]), 1500)

    def test_no_method_that_reads_events_holds_up_the_server(self):
        result(self.uri, "dawdle", after=0)
        methods = ("getProfile?", "getSpans?", "getCostliestSpans?", "findSpans?text=a&", "getFlameGraph?of=samples&",
                   "getSlowest?", "getSpanDetails?", "getVMTimeline?", "getPerfettoVMTimeline?", "download?")
        for method in methods:
            self.dial(self.uri, f"{method}query={method[:8]}")
            wait_until(lambda name=method[:8]: self.progress(name)["stage"])
        self.assertEqual(json.loads(get(f"{self.uri}getVersion").body)["result"]["type"], "Version")
        result(self.uri, "hurry")
        self.vm.stdin.close()
        self.assertEqual(self.vm.wait(), 0)

    def test_a_client_that_leaves_cancels_its_query(self):
        copy = self.started(WebSocket(self.uri)).call("getSpans", isolateId=LARGE)["copy"]
        result(self.uri, "dawdle", after=200)
        leaver = self.dial(self.uri, f"getSpans?copy={copy}&limit=20000&query=left")
        wait_until(lambda: self.progress("left")["stage"])
        leaver.close()
        wait_until(lambda: not self.progress("left")["stage"])

    def test_dumps_wait_for_each_other_and_those_that_wait_can_be_cancelled(self):
        result(self.uri, "dawdle", after=0)
        clients = {f"dump{i}": self.dial(self.uri, f"download?query=dump{i}") for i in range(12)}
        wait_until(lambda: self.progress("dump11")["stage"])
        for name in clients:
            result(self.uri, "cancelQuery", query=name)
        result(self.uri, "hurry")
        heads = [client.recv(4096) for client in clients.values()]
        # Two had begun, or a few more on a busy machine.
        self.assertIn(sum(b"attachment" in head for head in heads), range(1, 7))

    def test_the_page_shows_progress_and_stops(self):
        self.browse("explaining.js", "stopping", self.uri, self.uri)


if __name__ == "__main__":
    unittest.main()
