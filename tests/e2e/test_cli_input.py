"""Traces as they really come give one answer, and what cannot be read is explained."""

import gzip
import json
import os
import random
import resource
import unittest

import support
from cli_support import TestCase, event, figures, span

EVENTS = [span("run", 1000, 100), span("parse", 1000, 30.5), span("lex", 1010, 0.001),
          span("émit", 1030.5, 69.5), span("run", 1100, 7), span("run", 1020, 50, tid=2)]
EXPECTED = {"run": (3, 157000, 57000), "parse": (1, 30500, 30499), "lex": (1, 1, 1),
            "émit": (1, 69500, 69500)}


def as_pairs(spans):
    """B and E events, in an order that nests."""
    marks = []
    for one in spans:
        start, end = one["ts"], round(one["ts"] + one["dur"], 3)
        marks.append(((start, 1, -end), event("B", one["name"], start, tid=one["tid"])))
        marks.append(((end, 0, -start), event("E", one["name"], end, tid=one["tid"])))
    return [mark for _, mark in sorted(marks, key=lambda pair: pair[0])]


class Forms(TestCase):
    def test_losses_may_be_written_as_reals_or_strings(self):
        for form in (int, float, str):
            counts = {"id": form(1), "name": "main", "overwritten": form(5), "dropped": form(2)}
            trace = {"traceEvents": EVENTS, "metadata": {"isolates": [counts]}}
            losses = self.report(self.write(trace))["losses"]
            self.assertEqual((losses["overwritten"], losses["dropped"]), (5, 2))

    def test_each_form_gives_the_same_answer(self):
        array = json.dumps(EVENTS)
        wrapped = {"otherData": {"traceEvents": 1}, "traceEvents": EVENTS, "samples": [[{}]]}
        pairs = as_pairs(EVENTS)
        forms = {
            "array": array,
            "object": wrapped,
            "response": {"jsonrpc": "2.0", "result": wrapped, "id": 1},
            "pairs": pairs,
            "nameless ends": [one if one["ph"] == "B" else
                              {key: one[key] for key in ("ph", "ts", "pid", "tid")} for one in pairs],
            "reversed": EVENTS[::-1],
            "reversed pairs": pairs[::-1],
            "pretty, CRLF and BOM": "\ufeff" + json.dumps(wrapped, indent=2, sort_keys=True,
                                                         ensure_ascii=False).replace("\n", "\r\n"),
            "strings": [{key: str(value) for key, value in one.items()} for one in EVENTS],
            "named ids": [{**one, "pid": "vm", "tid": f"thread {one['tid']}"} for one in EVENTS],
            "huge ids": [{**one, "tid": 2**60 + one["tid"]} for one in EVENTS],
            "exponents": array.replace("1000", "1e3").replace("0.001", "1E-3"),
            "since 1970": array.replace('"ts": ', '"ts": 170000000000'),
            "negative times": [{**one, "ts": one["ts"] - 1050} for one in EVENTS],
            "never closed": array[:-1],
            "never closed, with a comma": array[:-1] + ",\n",
            "comma before the bracket": '{"traceEvents":' + array[:-1] + ',\n], "more": [1]}',
            "a comment": "// made by hand\n" + array,
            "empty last event": EVENTS + [{}],
            "one on each line": "".join(json.dumps(one) + "\n" for one in EVENTS),
            "a long value": {"systemTraceEvents": "x" * 3_000_000, "traceEvents": EVENTS},
            "gzip": gzip.compress(array.encode()),
            "gzip in two members": gzip.compress(array[:99].encode()) + gzip.compress(array[99:].encode()),
        }
        clean = self.report(self.write(array), "--tree")
        self.assertEqual(figures(clean), EXPECTED)
        for name, content in forms.items():
            with self.subTest(name):
                result = self.timeline("report", self.write(content), "--json", "--tree")
                report = json.loads(result.stdout)
                for key in ("spans", "tree", "losses", "open", "duration_ns"):
                    self.assertEqual(report[key], clean[key])
                self.assertEqual(result.stderr, "")

    def test_shuffled_spans_and_pairs_agree_with_a_model(self):
        for seed in range(20):
            chance = random.Random(seed)
            spans, expected = [], {}

            def grow(start, end, depth):
                """Adds spans that often share an edge, and returns the time that they take."""
                taken, first = 0, start
                while start < end and depth < 5:
                    stop = chance.randint(start + 1, end)
                    if (start, stop) != (first, end):  # times alone could not order these two
                        length, name = stop - start, f"f{len(spans)}"
                        spans.append(span(name, start, length))
                        expected[name] = (1, length * 1000, (length - grow(start, stop, depth + 1)) * 1000)
                        taken += length
                    start = stop
                return taken

            grow(0, 300, 0)
            for events in (spans, as_pairs(spans)):
                shuffled = chance.sample(events, len(events))
                self.assertEqual(figures(self.report(self.write(shuffled))), expected, seed)

    def test_every_kind_of_file_comes_from_standard_input_too(self):
        for path in self.record_workload("run.timeline", "run.json"):
            expected = self.report(path)
            for content in (path.read_bytes(), gzip.compress(path.read_bytes())):
                piped = self.timeline("report", "-", "--json", input=content, text=False)
                self.assertEqual(json.loads(piped.stdout), expected)
                self.assertEqual(self.report(self.write(content, "any name")), expected)

    def test_a_crash_file_shows_what_was_open(self):
        support.run(support.compile_program("cli_workload.c"), "--crash", self.directory, status=-9)
        (crash,) = self.directory.iterdir()
        report = self.report(crash)
        self.assertEqual([(one["name"], one["detail"]) for one in report["open"]],
                         [("Serve", "/never/ends")])
        self.assertEqual(figures(report)["Task"][0], 40)
        self.timeline("convert", crash, "-o", "out.json")
        self.assertEqual(self.report("out.json")["spans"], report["spans"])

    def test_a_file_of_a_time_window_gives_only_that_window(self):
        native, text = self.directory / "part.timeline", self.directory / "part.json"
        support.run(support.compile_program("cli_window.c"), native, text)
        expected = self.report(text)
        self.assertEqual({row["name"]: row["count"] for row in expected["spans"]},
                         {"Work": 1, "Draw": 1, "Read": 1, "Across": 0, "Screen": 1})
        self.timeline("convert", native, "-o", "alone.json")
        self.timeline("convert", native, self.write([]), "-o", "merged.json")
        for path in (native, "alone.json", "merged.json"):
            report = self.report(path)
            for key in ("spans", "open", "duration_ns", "events"):
                self.assertEqual(report[key], expected[key], path)

    def test_an_end_unwinds_the_spans_that_it_skips(self):
        report = self.report(self.write([event("B", "a", 0), event("B", "b", 2), event("E", "a", 5),
                                         event("B", "c", 6), event("E", "c", 7)]))
        self.assertEqual(figures(report), {"a": (1, 5000, 2000), "b": (1, 3000, 3000), "c": (1, 1000, 1000)})
        self.assertEqual([row["name"] for row in report["spans"] if row["unwound"]], ["b"])

    def test_async_ids_are_scoped_and_need_not_nest(self):
        events = [event("b", "a", 0, id=1), event("b", "b", 1, id=1), event("e", "a", 3, id="1"),
                  event("e", "b", 8, id=1, pid=2),
                  event("b", "c", 0, id2={"local": "x"}), event("b", "c", 1, id2={"local": "x"}, pid=2),
                  event("e", "c", 2, id2={"local": "x"}), event("e", "c", 9, id2={"local": "x"}, pid=2),
                  event("e", "d", 4, id=5), event("b", "d", 4, id=5)]
        report = self.report(self.write(events))
        self.assertEqual({row["name"]: (row["kind"], row["total_ns"], row["max_ns"]) for row in report["spans"]},
                         {"a": ("async", 3000, 3000), "b": ("async", 7000, 7000),
                          "c": ("async", 10000, 8000), "d": ("async", 0, 0)})


class OtherTools(TestCase):
    def converted(self, content):
        trace = json.loads(self.timeline("convert", self.write(content), "-o", "-").stdout)
        return [one for one in trace["traceEvents"] if one["ph"] != "M"]

    def test_hexadecimal_ids_are_not_read_as_exponents(self):
        marks = [("b", "20", 0), ("b", "2e1", 10), ("b", "0e5", 11), ("b", "0", 12),
                 ("e", "20", 20), ("e", "0e5", 41), ("e", "0", 62), ("e", "2e1", 100)]
        report = self.report(self.write([event(phase, "op", time, id=id) for phase, id, time in marks]))
        self.assertEqual([(row["count"], row["median_ns"], row["max_ns"]) for row in report["spans"]],
                         [(4, 40_000, 90_000)])

    def test_numbers_that_are_not_finite_are_read_as_python_writes_them(self):
        nan, infinity = float("nan"), float("inf")
        arguments = {"a": nan, "b": -infinity, "text": "NaN, I", "deep": [infinity, {"c": nan}, 1], "z": infinity}
        expected = {"a": "NaN", "b": "-Infinity", "text": "NaN, I", "deep": ["Infinity", {"c": "NaN"}, 1],
                    "z": "Infinity"}
        text = json.dumps([span("step", 0, 5, args=arguments), event("C", "loss", 1, args={"value": nan})])
        # The reader takes 256 bytes first, so each word is split at each place.
        for padding in range(256 - len(text) + 80, 256):
            self.assertEqual({one["name"]: one["args"] for one in self.converted(" " * padding + text)},
                             {"step": expected, "loss": {"value": "NaN"}})
        self.assertEqual(figures(self.report(self.write(text))), {"step": (1, 5000, 5000)})

    def test_headers_that_begin_together_keep_their_times(self):
        def header(name, start, end):
            return [event("b", "Source", start, cat="Source", id=0, args={"detail": name}),
                    event("e", "Source", end, cat="Source", id=0)]

        events = [*header("deep.h", 10, 40), span("Declaration", 50, 45, cat=""), *header("top.h", 10, 90),
                  *header("next.h", 92, 200), span("Frontend", 5, 300, cat="")]
        self.assertEqual({one.get("args", {}).get("detail", one["name"]): (one["ph"], one["tid"], one["dur"])
                          for one in self.converted(events)},
                         {"deep.h": ("X", 1, 30), "top.h": ("X", 1, 80), "next.h": ("X", 1, 108),
                          "Declaration": ("X", 1, 40), "Frontend": ("X", 1, 300)})

    def test_clang_19_nests_headers_as_clang_14_does(self):
        self.write("#include <stdio.h>\nextern \"C\" { int inner(); }\n", "inner.h")
        self.write('#include "inner.h"\n#include <stdlib.h>\nnamespace outer { int a; }\n', "outer.h")
        self.write('#include "outer.h"\n#include <string.h>\nint main() {}\n', "main.cpp")
        trees = []
        for compiler in ("clang++-14", "clang++-19"):
            support.run(support.require(compiler), "-ftime-trace", "-ftime-trace-granularity=0", "-c",
                        "main.cpp", cwd=self.directory)
            path, includes = [], set()
            for node in self.report("main.json", "--tree", "--split", "detail")["tree"]:
                path[node["depth"]:] = [node]
                self.assertEqual(path[0]["name"], "ExecuteCompiler")
                includes.add(tuple(os.path.basename(one["argument"]) for one in path if one["name"] == "Source"))
            trees.append({chain for chain in includes if len(chain) <= 3 and chain[-1:] in
                          [("outer.h",), ("inner.h",), ("stdio.h",), ("stdlib.h",), ("string.h",)]})
        self.assertEqual(trees, 2 * [{("outer.h",), ("outer.h", "inner.h"), ("outer.h", "inner.h", "stdio.h"),
                                      ("outer.h", "stdlib.h"), ("string.h",)}])


class Damage(TestCase):
    def test_a_file_past_a_limit_is_refused_under_a_cap_on_memory(self):
        for start, unit, megabytes, words in [
                ('{"systemTraceEvents":"', "x", 700, "a value is over 511 MiB"),
                ('{"systemTraceEvents":"', "x", 100, "out of memory"),
                ('{"metadata":{"a":[', f'"{"x" * 1000}",', 500, '"metadata" is over 256 MiB'),
                ('[{"ph":"X","ts":1,"args":{', '"a":1,', 300, "an event is larger than 64 MiB")]:
            mebibyte = gzip.compress(unit.encode() * (2**20 // len(unit)))
            path = self.write(gzip.compress(start.encode()) + mebibyte * 8000)
            cap = (megabytes << 20,) * 2
            result = self.timeline("convert", path, "-o", "out.json", status=2,
                                   preexec_fn=lambda cap=cap: resource.setrlimit(resource.RLIMIT_DATA, cap))
            self.assertIn(words, result.stderr)

    def test_a_file_cut_anywhere_gives_its_whole_events(self):
        text = json.dumps({"traceEvents": EVENTS[:3]})
        for length in range(text.index("}") + 1, len(text), 11):
            report = self.report(self.write(text[:length]))
            self.assertEqual((report["events"], report["losses"]["cut"]), (text[:length].count("}"), True))

    def test_cut_gzip_and_native_files_say_so(self):
        (native,) = self.record_workload("run.timeline")
        many = json.dumps([span(f"f{i}", i, 1) for i in range(5000)]).encode()
        for content in (gzip.compress(many)[:-2000], native.read_bytes()[:-2000]):
            result = self.timeline("report", self.write(content))
            self.assertIn("cut short", result.stderr)
            self.assertIn("cut short", result.stdout)

    def test_bad_events_are_counted_and_the_first_is_placed(self):
        lines = [span("good", 1, 1), span("bad", "soon", 1), span("bad", 1, -5), 7, {"ph": "X"},
                 event("E", "stray", 9)]
        result = self.timeline("report", self.write("[" + ",\n".join(map(json.dumps, lines)) + "]"), "--json")
        report = json.loads(result.stdout)
        self.assertEqual((list(figures(report)), report["losses"]["unreadable"]), (["good"], 4))
        self.assertRegex(result.stderr, r'4 unreadable events; the first is event 2, .*line 2, .*"ts".*soon')
        self.assertIn("1 end with no begin: stray", result.stderr)

    def test_what_cannot_be_read_gets_its_cause_and_place(self):
        good = json.dumps(span("a", 1, 1))
        damaged = bytearray(gzip.compress(f"[{good}]".encode()))
        damaged[-6] ^= 1
        cases = [(b"", "is empty"), ("hello", "line 1"), (b"\x7fELF\0\0", "not a trace"),
                 ('{"version": 3}', 'no "traceEvents"'), ('{"traceEvents": 3}', "not an array"),
                 ("[" + f"{good},\n" * 4000 + '{"ph" "X"}]', "line 4001, column 9"),
                 ('[{"ph":"X","ts":1,"args":{"x":None}}]', "None"), ('[{"ph":', "before any whole event"),
                 ("[1, 2]", "no event that can be read"), ("[" * 20000, "nested over 10,000 deep"),
                 (f"[{good}]".encode("utf-16"), "UTF-16"), (bytes(damaged), "gzip data is damaged"),
                 ([span("a", 1, 1, cat=str(i)) for i in range(65537)], "at most 65536 streams")]
        for content, words in cases:
            with self.subTest(words):
                self.assert_fails(["report", self.write(content, "bad")], "bad", words)
        self.assert_fails(["report", "missing.json"], "missing.json", "No such file")
        (self.directory / "empty").mkdir()
        self.assert_fails(["report", "empty"], "empty holds no .json")


if __name__ == "__main__":
    unittest.main()
