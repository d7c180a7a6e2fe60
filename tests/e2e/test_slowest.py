"""`timeline slowest` names the cause that was planted in each slow request."""

import json
import random
import subprocess

import cli_support
import support
from cli_support import event, span

MS = 1_000_000
PARTS = ("suspended", "collector", "running", "preempted", "blocked", "unknown")
PLANTED = 40 * MS  # as in programs/waits.c
ERROR = 2 * MS  # the most that the readings on either side of a span can leave unexplained
SERVER = support.ROOT / "examples/slow_server.lua"


def parts(operation):
    return {part: operation[f"{part}_ns"] or 0 for part in PARTS}


def cause_of(operation):
    """The greatest part. A loaded machine adds preemption to anything, so that is set aside."""
    return max((part for part in PARTS if part != "preempted"), key=parts(operation).get)


def names(operations):
    return [operation["name"] for operation in operations]


def by_argument(operations, key):
    return {each["args"][key]: each for each in operations if key in each["args"]}


def usage(cpu=0, preempted=0, blocked=0):
    """As an export states it, from microseconds."""
    return {"thread_clock_ns": 0, "thread_cpu_ns": cpu * 1000, "thread_preempted_ns": preempted * 1000,
            "thread_blocked_ns": blocked * 1000}


class TestCase(cli_support.TestCase):
    def slowest(self, path, *arguments):
        answer = json.loads(self.timeline("slowest", path, "--json", "--top=0", *arguments).stdout)
        for listed in (answer["operations"], answer["open"]):
            lengths = [operation["elapsed_ns"] for operation in listed]
            self.assertEqual(lengths, sorted(lengths, reverse=True))
            self.assertEqual(lengths, [sum(parts(operation).values()) for operation in listed])
        return answer

    def assert_about(self, value, planted):
        self.assertTrue(planted - ERROR <= value <= 1.5 * planted, f"{value} is not about {planted}")


class HostInC(TestCase):
    def record(self, *arguments):
        support.run(support.compile_program("waits.c"), *arguments, cwd=self.directory)

    def test_each_planted_cause_is_named_alike_from_every_format(self):
        files = ("run.timeline", "run.json", "run.pftrace")
        self.record(*files)
        answer = self.slowest(files[0])
        self.assertEqual(set(names(answer["operations"])) - {"dispatch"}, {"request"})
        self.assertEqual(names(answer["left_out"]), ["main"])
        requests = by_argument(answer["operations"], "cause")
        for cause in ("busy", "starved", "starved and asleep"):
            self.assert_about(requests[cause]["running_ns"], PLANTED)
        for cause in ("busy", "starved"):
            self.assertLess(requests[cause]["blocked_ns"], ERROR)
        for cause in ("starved", "starved and asleep"):
            self.assertGreater(requests[cause]["preempted_ns"], PLANTED)
        self.assert_about(requests["starved and asleep"]["blocked_ns"], PLANTED)
        self.assertGreater(requests["lock"]["blocked_ns"], PLANTED - ERROR)
        self.assertLess(requests["lock"]["running_ns"], ERROR)
        self.assertGreater(requests["collector"]["collector_ns"], PLANTED - ERROR)
        self.assertLess(requests["collector"]["running_ns"], ERROR)
        self.assertAlmostEqual(requests["faults"]["minor_faults"], 3000, delta=200)
        (hung,) = answer["open"]
        self.assertEqual((hung["name"], hung["args"]), ("request", {"cause": "hung"}))
        self.assertGreater(hung["blocked_ns"], PLANTED - ERROR)

        def figures(answer):
            return [(each["name"], each["args"], each["start_ns"], each["minor_faults"], parts(each))
                    for each in answer["operations"] + answer["open"]]

        for file in files[1:]:
            with self.subTest(file):
                self.assertEqual(figures(self.slowest(file)), figures(answer))
                self.assertEqual(self.timeline("convert", file, "-o", "back.timeline").stderr, "")
                self.assertEqual(figures(self.slowest("back.timeline")), figures(answer))
                self.assert_perfetto_shows_thread_time(self.directory / file, requests)

    def assert_perfetto_shows_thread_time(self, file, requests):
        rows = support.trace_sql(file, """
            select thread_dur, coalesce(extract_arg(arg_set_id, 'args.cause'),
                                        extract_arg(arg_set_id, 'debug.cause')) as cause
            from slice where name = 'request'""")
        shown = {row["cause"]: row["thread_dur"] for row in rows}
        for cause in ("busy", "starved", "lock"):
            self.assertAlmostEqual(shown[cause], requests[cause]["running_ns"], delta=1000)

    def test_a_process_with_no_service_says_that_its_hung_request_is_blocked(self):
        with subprocess.Popen([support.compile_program("waits.c"), "--hang"], text=True, env=support.environment(),
                              stdin=subprocess.PIPE, stdout=subprocess.PIPE) as host:
            self.assertEqual(host.stdout.readline(), "hung\n")
            (hung,) = self.slowest(str(host.pid), "--name=request")["open"]
        self.assertGreater(hung["blocked_ns"], PLANTED - ERROR)
        self.assertLess(hung["running_ns"], ERROR)

    def test_what_the_system_refuses_is_unknown(self):
        for call, cause in (("clock_gettime", "unknown"), ("getrusage", "unknown"), ("pread", None)):
            with self.subTest(call):
                self.record("--refuse", call, "run.timeline")
                (request,) = self.slowest("run.timeline", "--name=request")["operations"]
                self.assertLess(request["running_ns"], ERROR)
                if cause:
                    self.assertGreater(request["unknown_ns"], PLANTED - ERROR)
                    self.assertIsNone(request["minor_faults"])
                else:  # It is unknown only if the thread was preempted too.
                    self.assertGreater(max(request["blocked_ns"], request["unknown_ns"]), PLANTED - ERROR)
                    self.assertLess(request["preempted_ns"], ERROR)

    def test_a_span_across_a_fork_is_unknown_and_the_childs_own_are_measured(self):
        self.record("--fork", "run.timeline")
        requests = by_argument(self.slowest("run.timeline", "--name=request")["operations"], "cause")
        self.assertEqual(requests["forked"]["unknown_ns"], requests["forked"]["elapsed_ns"])
        self.assert_about(requests["busy"]["running_ns"], PLANTED)


class ServerInLua(TestCase):
    def serve(self, *options, requests=700):
        support.run(support.TIMELINE_LUA, "--dir=traces", *options, SERVER, str(requests),
                    cwd=self.directory)
        return self.slowest("traces")

    def assert_names_each_cause(self, answer):
        requests = by_argument(answer["operations"], "route")
        self.assertEqual({route: cause_of(each) for route, each in requests.items() if route != "/"},
                         {"/report": "running", "/export": "blocked", "/upload": "running",
                          "/purge": "collector", "/search": "suspended"})
        self.assertGreater(requests["/upload"]["minor_faults"], requests["/report"]["minor_faults"])
        self.assertEqual([(each["args"]["route"], each["abandoned"]) for each in answer["open"]
                          if each["name"] == "request"], [("/poll", True)])
        self.assertNotIn("Run script", names(answer["operations"]))

    def test_default_settings(self):
        self.assert_names_each_cause(self.serve())
        self.assertNotIn("covers only", self.timeline("slowest", "traces").stderr)

    def test_after_the_ring_has_wrapped(self):
        answer = self.serve(requests=30000)
        self.assertLess(answer["operation_count"], 10000)
        self.assertRegex(self.timeline("slowest", "traces").stderr, r"covers only \S+ [mu]?s with no loss")
        self.assert_names_each_cause(answer)

    def test_samples_give_the_hottest_stack(self):
        self.serve("--streams=all,Threads,Samples", "--out=run.timeline")
        report = by_argument(self.slowest("run.timeline")["operations"], "route")["/report"]
        line = 1 + SERVER.read_text().splitlines().index("local function render_report()")
        self.assertTrue(any(frame["file"].endswith(SERVER.name) and line < frame["line"] <= line + 4
                            for frame in report["hottest_stack"]["frames"]), report["hottest_stack"])
        self.assertIn("hottest stack", self.timeline("slowest", "run.timeline").stdout)


class Rules(TestCase):
    """On written traces, whose times are microseconds. Each ends with an instant at 1 s."""

    def ask(self, events, *arguments):
        return self.slowest(self.write([*events, event("i", "end", 1_000_000)]), *arguments)

    def test_each_nanosecond_goes_to_the_first_part_that_applies(self):
        (request,) = self.ask([
            span("request", 0, 100, cat="App", args=usage(cpu=50, preempted=20, blocked=25)),
            span("long", 10, 30, cat="GC", args=usage(cpu=20, preempted=10)),
            span("phase", 15, 10, cat="GC"), span("short", 50, 5, cat="GC")])["operations"]
        self.assertEqual(list(parts(request).values()), [0, 35_000, 25_000, 10_000, 25_000, 5_000])
        self.assertEqual((request["args"], request["longest_inside"]["name"]), ({}, "long"))

    def test_no_time_in_the_collector_is_claimed_only_where_collections_are_timed(self):
        def on_gc(phase, at):
            return {"name": "Cycle", "cat": "GC", "ph": phase, "ts": at, "dur": 1, "pid": 1, "tid": 1}
        request = {"name": "request", "cat": "Script", "ph": "X", "ts": 10, "dur": 50, "pid": 1, "tid": 1,
                   "args": usage(cpu=50)}
        for phase, collector_ns in (("X", 0), ("i", None), (None, None)):
            with self.subTest(phase):
                path = self.write([request, *(on_gc(phase, at) for at in (0, 100) if phase)])
                self.assertEqual(self.slowest(path, "--name=request")["operations"][0]["collector_ns"], collector_ns)
                self.assertEqual("includes any collections" in self.timeline("slowest", path).stdout, phase == "i")
                share = json.loads(self.timeline("report", path, "--json").stdout)["collector"]["share"]
                self.assertEqual(share is None, phase != "X")

    def test_what_was_not_measured_is_unknown(self):
        events = [span("request", 0, 5000, cat="App"), event("b", "fetch", 0, id=1),
                  event("e", "fetch", 9000, id=1)]
        self.assertEqual([(each["name"], each["unknown_ns"]) for each in self.ask(events)["operations"]],
                         [("fetch", 9 * MS), ("request", 5 * MS)])
        self.assertIn("Threads", self.timeline("slowest", self.write(events)).stderr)

    def test_one_operation_stands_for_its_nest(self):
        events = [span("main", 0, 990_000, cat="App", args={"argc": 1}),
                  span("call", 100, 510), span("request", 105, 500, cat="App", args={"id": 1}),
                  span("query", 110, 400, cat="App", args={"sql": "x"}),
                  span("call", 1000, 300), span("request", 1005, 10, cat="App", args={"id": 2}),
                  span("Collect", 2000, 50, cat="GC", args={"freed": 1})]
        answer = self.ask(events)
        self.assertEqual([(each["name"], each["start_ns"]) for each in answer["operations"]],
                         [("request", 105_000), ("call", MS), ("Collect", 2 * MS), ("request", 1_005_000)])
        self.assertEqual(names(answer["left_out"]), ["main"])
        for arguments, expected in [(["--name=main"], ["main"]), (["--name=query"], ["query"]),
                                    (["--arg=id=2"], ["request"]), (["--stream=GC"], ["Collect"]),
                                    (["--from=1500us"], ["Collect"]), (["--to=900us"], ["request"]),
                                    (["-x", "request", "--to=900us"], ["query"])]:
            with self.subTest(arguments):
                self.assertEqual(names(self.ask(events, *arguments)["operations"]), expected)

    def test_running_a_script_hides_none_of_its_spans(self):
        answer = self.ask([span("Run script", 0, 500_000, cat="Embedder", args={"path": "a.lua"}),
                           span("lua_pcall", 1, 499_000), span("request", 10, 1000, cat="Script")])
        self.assertEqual(names(answer["operations"]), ["Run script", "request"])
        idle = self.ask([event("B", "Run script", 0, cat="Embedder"), event("B", "lua_pcall", 1)])
        self.assertEqual((idle["open"], names(idle["left_out"])), ([], ["Run script"]))

    def test_a_request_that_hung_at_once_is_listed_and_a_loop_that_still_serves_is_not(self):
        answer = self.ask([event("B", "loop", 0, cat="App", args={"port": 80}),
                           span("request", 900_000, 10, cat="App"), event("B", "late", 950_000, cat="App"),
                           event("B", "hung", 5, cat="App", tid=2)])
        self.assertEqual([names(answer[key]) for key in ("operations", "open", "left_out")],
                         [["request"], ["hung", "late"], ["loop"]])

    def test_a_limit_keeps_the_longest(self):
        lengths = random.Random(1).sample(range(1, 1000), 500)
        trace = self.write([span("job", 1000 * i, length) for i, length in enumerate(lengths)])
        answer = json.loads(self.timeline("slowest", trace, "--json", "--top=7").stdout)
        self.assertEqual([each["elapsed_ns"] // 1000 for each in answer["operations"]],
                         sorted(lengths, reverse=True)[:7])
        self.assertEqual(answer["operation_count"], 500)

    def test_figures_that_cannot_be_true_still_add_up(self):
        generator = random.Random(2)
        events = [span("x", generator.randrange(5000), generator.randrange(500),
                       cat=generator.choice(["App", "GC", "API"]),
                       args=usage(*(generator.choice([-1, 0, 100, 10**15]) for _ in range(3))))
                  for _ in range(300)]
        self.assertGreater(len(self.ask(events)["operations"]), 10)
