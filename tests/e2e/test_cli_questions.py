"""Inverted trees, exclusions, arguments, differential flame graphs and several inputs."""

import collections
import json
import random
import unittest
from xml.etree import ElementTree

from cli_support import TestCase, event, figures, span

SVG = "{http://www.w3.org/2000/svg}"
Frame = collections.namedtuple("Frame", "name stream route")


def random_program(chance):
    """Events, and the self time in nanoseconds of each call with its stack."""
    events, calls = [], []

    def call(stack, start, thread):
        frame = Frame(chance.choice("abcde"), chance.choice(["API", "API", "GC"]), chance.choice([None, None, "/x", 7]))
        own = chance.randint(2, 9)
        end = start + 1
        for _ in range(chance.randint(0, 3) if len(stack) < 6 else 0):
            end = call(stack + (frame,), end, thread)
        end += own - 1
        events.append(span(frame.name, start, end - start, cat=frame.stream, tid=thread,
                           args={"route": frame.route} if frame.route else {}))
        calls.append((stack + (frame,), 1000 * own))
        return end

    for thread in (1, 2):
        time = 0
        for _ in range(6):
            time = call((), time, thread)
    return events, calls


def from_first(stack, is_wanted):
    return next((stack[i:] for i, frame in enumerate(stack) if is_wanted(frame)), ())


# Each question, and what it does to one stack.
RESHAPINGS = {
    (): lambda stack: stack,
    ("--name", "b"): lambda stack: from_first(stack, lambda frame: frame.name == "b"),
    ("--inverted",): lambda stack: stack[::-1],
    ("--inverted", "--depth", "2"): lambda stack: stack[::-1][:2],
    ("--inverted", "--name", "[bc]"): lambda stack: from_first(stack[::-1], lambda frame: frame.name in "bc"),
    ("--depth", "3"): lambda stack: stack[:3],
    ("-x", "a", "--exclude", "[de]"): lambda stack: [frame for frame in stack if frame.name in "bc"],
    ("--exclude-stream", "gc", "--depth", "2"): lambda stack: [frame for frame in stack if frame.stream != "GC"][:2],
    ("--arg", "route=/*"): lambda stack: from_first(stack, lambda frame: frame.route == "/x"),
    ("--arg", "route=7", "--inverted"): lambda stack: from_first(stack, lambda frame: frame.route == 7)[::-1],
    ("--arg", "route"): lambda stack: from_first(stack, lambda frame: frame.route),
    ("--split", "route"): lambda stack: [frame._replace(name=f"{frame.name}: {frame.route}") if frame.route else frame
                                         for frame in stack],
}


def label(row):
    return row["name"] + (f": {row['argument']}" if row["argument"] else "")


class Questions(TestCase):
    def folded(self, *arguments):
        stacks = collections.Counter()
        for line in self.timeline("flame", "--folded", *arguments).stdout.splitlines():
            names, time = line.rsplit(" ", 1)
            stacks[tuple(names.split(";"))] += int(time)
        return stacks

    def test_each_question_reshapes_random_stacks_alike_in_every_command(self):
        empty = self.write([])
        for seed in range(4):
            events, calls = random_program(random.Random(seed))
            self.timeline("convert", self.write(events), "-o", f"{seed}.timeline")
            for path in (self.write(events), f"{seed}.timeline"):
                for options, reshape in RESHAPINGS.items():
                    with self.subTest(seed=seed, options=options):
                        self.assert_answers(path, empty, options, [(tuple(reshape(stack)), own) for stack, own in calls
                                                                   if reshape(stack)])

    def assert_answers(self, path, empty, options, calls):
        stacks, paths, totals, selves = (collections.Counter() for _ in range(4))
        for stack, own in calls:
            sites = tuple(frame[:2] for frame in stack)
            stacks[tuple(name for name, _ in sites)] += own
            selves[sites[-1]] += own
            totals.update(dict.fromkeys(sites, own))
            paths.update({sites[:depth + 1]: own for depth in range(len(sites))})
        self.assertEqual(self.folded(path, *options), stacks)
        report = self.report(path, "--tree", *options)
        tree, above = {}, ()
        for node in report["tree"]:
            above = (*above[:node["depth"]], (label(node), node["stream"]))
            tree[above] = node["total_ns"]
        self.assertEqual(tree, paths)
        if "--inverted" in options:
            return
        rows = {site: (total, selves[site]) for site, total in totals.items() if "--name" not in options or site[0] == "b"}
        self.assertEqual({(label(row), row["stream"]): (row["total_ns"], row["self_ns"]) for row in report["spans"]}, rows)
        changes = json.loads(self.timeline("diff", empty, path, "--json", *options).stdout)["changes"]
        self.assertEqual({(label(one), one["stream"]): (one["change"], one["new"]["self_ns"]) for one in changes}, rows)

    def test_an_async_operation_has_the_arguments_of_both_ends(self):
        path = self.write([one for i, status in enumerate((200, 200, 500)) for one in (
            event("b", "get", 0, id=i, args={"host": "a"}), event("e", "get", 10 + i, id=i, args={"status": status}))])
        self.assertEqual([(label(row), row["count"]) for row in self.report(path, "--split", "status", "--arg", "host=a")["spans"]],
                         [("get: 200", 2), ("get: 500", 1)])
        self.assertIn('has the argument "state"', self.timeline("report", path, "--split", "state").stderr)

    def test_a_depth_leaves_the_collector_whole(self):
        path = self.write([span("run", 0, 100), span("Collect", 10, 25, cat="GC")])
        report = self.report(path, "--depth", "1")
        self.assertEqual((figures(report), report["collector"]["share"]), ({"run": (1, 100_000, 100_000)}, 0.25))

    def test_inverting_deep_recursion_keeps_its_time(self):
        path = self.write([span("f", i, 2 * (5000 - i)) for i in range(5000)])
        stacks = self.folded(path, "--inverted")
        self.assertEqual((len(stacks), sum(stacks.values())), (1000, 10_000_000))

    def test_inverting_very_many_paths_cuts_the_thin_ones_short_and_keeps_their_time(self):
        chance = random.Random(1)
        events = [span(f"f{chance.randrange(50)}", 100 * stack + level, 2 * (40 - level))
                  for stack in range(1000) for level in range(40)]
        path = self.write(events + [span("caller", 10**6, 10**5), span("costly", 10**6, 10**5)])
        self.assertIn("cut short", self.timeline("report", path, "--inverted", "-n", "1").stderr)
        stacks = self.folded(path, "--inverted")
        self.assertEqual((stacks["costly", "caller"], sum(stacks.values())), (10**8, 18 * 10**7))

    def test_a_differential_flame_graph_shows_what_grew_shrank_came_and_went(self):
        def run(**lengths):
            return self.write([span("run", 0, 1000)] + [span(name, 200 * i, length)
                                                        for i, (name, length) in enumerate(lengths.items())])

        old, new = run(grew=50, shrank=100, went=30, same=70), run(grew=150, shrank=40, came=20, same=70)
        self.assertCountEqual(self.timeline("flame", new, "--base", old, "--folded").stdout.splitlines(),
                              ["run 750000 720000", "run;grew 50000 150000", "run;shrank 100000 40000",
                               "run;went 30000 0", "run;came 0 20000", "run;same 70000 70000"])
        picture = ElementTree.fromstring(self.timeline("flame", new, "--base", old).stdout)
        boxes = {box.find(f"{SVG}text").text: box for box in picture.find(f"{SVG}svg")}

        def redness(name):
            red, _, blue = bytes.fromhex(boxes[name].find(f"{SVG}rect").get("fill")[1:])
            return red - blue

        self.assertEqual(sorted(["came", "grew", "same", "shrank", "went"], key=redness),
                         ["went", "shrank", "same", "grew", "came"])
        self.assertIn("50.0 us, then 150 us (+200.0%)", boxes["grew"].find(f"{SVG}title").text)
        self.assert_fails(["flame", new, "--base", self.write([], "old.txt"), "-o", "old.txt"], "also an input")

    def test_several_files_or_a_folder_are_one_input(self):
        (self.directory / "runs").mkdir()
        paths = [self.write([span("parse", 0, length)], f"runs/{length}.json") for length in (10, 30)]
        for inputs in (paths, ["runs"]):
            self.assertEqual(figures(self.report(*inputs)), {"parse": (2, 40_000, 40_000)})
            self.assertEqual(self.folded(*inputs), {("parse",): 40_000})
        self.assertIn("10.0 us, then 40.0 us", self.timeline("diff", paths[0], "runs").stdout)


if __name__ == "__main__":
    unittest.main()
