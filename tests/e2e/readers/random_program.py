"""A seeded random program for programs/scripted_vm.c, and a plain account of what it does."""

import collections
import dataclasses
import random

# The numbers of TimelineKind, and the flags of a record that stands for a sleeping span.
SPAN, INSTANT, ASYNC_BEGIN, ASYNC_END, COUNTER, FRAME, LOG = 0, 1, 2, 4, 5, 6, 7
ASLEEP = 1 | 4
ERROR = 3

Function = collections.namedtuple("Function", "name stream file line")

CALLED = [Function("walk", "API", "tree.lua", 3), Function("visit", "API", "tree.lua", 20),
          Function("update", "API", "player.lua", 7), Function("update", "API", "enemy.lua", 7),
          Function("update", "API", "enemy.lua", 40), Function("copied", "Embedder", "", 0),
          Function("Collect", "GC", "gc.c", 11), Function("Mark", "GC", "gc.c", 52)]
GIVEN = [Function("Draw", "Embedder", "gpu.c", 5), Function("Upload", "Embedder", "gpu.c", 9)]
AWAITED = [Function("Read", "Embedder", "io.c", 8), Function("Query", "API", "db.c", 31)]
PAINT = Function("Paint", "Embedder", "ui.c", 2)
NOTE = Function("Note", "API", "log.c", 4)
ISOLATES, THREADS, MAX_DEPTH = (1, 2), 3, 7
SITES = [(isolate, function) for isolate in ISOLATES
         for function in (*CALLED, *GIVEN, *AWAITED, PAINT, NOTE)]


@dataclasses.dataclass(eq=False)
class Operation:
    number: int
    kind: str  # "span", "async" or "frame"
    isolate: int
    function: Function
    is_tagged: bool = True
    is_open: bool = True
    is_asleep: bool = False
    pieces: list = dataclasses.field(default_factory=list)

    @property
    def site(self):
        return SITES.index((self.isolate, self.function))


@dataclasses.dataclass(eq=False)
class Piece:
    """A stretch in which an operation ran. A span's is on the lane of its thread, or on a named one."""
    operation: Operation
    thread: int
    named_lane: str = None
    is_given: bool = False
    start: int = None
    end: int = None  # None while it runs


@dataclasses.dataclass(eq=False)
class Coroutine:
    number: int
    isolate: int
    sleeping_spans: list = dataclasses.field(default_factory=list)


class Program:
    """`steps` are the VM's lines, and end with its one error log. `operations` get their times from
    take_times, after the run."""

    def __init__(self, seed, length, leaves_work_open, gives_times):
        self.random = random.Random(seed)
        self.steps, self.operations, self.sleepers, self.awaited, self.frames = [], [], [], [], {}
        self.stacks = [[] for _ in range(THREADS)]  # of open spans and running coroutines
        self.thread, self.given_steps = 0, None
        weights = {self.begin: 24, self.leave: 24, self.switch_thread: 2, self.resume: 6,
                   self.unwind: 1, self.suspend: 6, self.end_in_sleep: 1, self.start_or_finish: 6, self.frame: 2,
                   self.point: 3, self.give_times: 4 * gives_times}
        while len(self.steps) < length:
            self.random.choices(list(weights), weights.values())[0]()
        if leaves_work_open:
            for step in self.resume, self.begin, self.suspend, self.begin:
                step()
        else:
            self.finish_everything()
        self.frame()
        self.say("point", ERROR, SITES.index((ISOLATES[0], NOTE)), LOG)

    @property
    def stack(self):
        return self.stacks[self.thread]

    @property
    def coroutine(self):
        return next((each for each in reversed(self.stack) if isinstance(each, Coroutine)), None)

    def say(self, *words):
        self.steps.append(" ".join(map(str, words)))

    def take_from(self, items):
        return items.pop(self.random.randrange(len(items)))

    def add_operation(self, kind, functions):
        isolate = self.coroutine.isolate if self.coroutine else self.random.choice(ISOLATES)
        operation = Operation(len(self.operations) + 1, kind, isolate, self.random.choice(functions))
        operation.pieces.append(Piece(operation, self.thread))
        self.operations.append(operation)
        return operation

    # ---- What a program can do next ----

    def switch_thread(self, thread=None):
        self.thread = self.random.randrange(THREADS) if thread is None else thread
        self.say("thread", self.thread)

    def begin(self):
        if len(self.stack) < MAX_DEPTH:
            span = self.add_operation("span", CALLED)
            span.is_tagged = bool(self.coroutine) or self.random.random() < 0.3
            self.stack.append(span)
            self.say("begin", span.number, span.site, int(span.is_tagged))

    def leave(self):
        if self.stack and self.stack[-1] is self.coroutine:
            self.suspend()
        elif self.stack:
            self.stack[-1].is_open = False
            self.say("end", self.stack.pop().number)

    def unwind(self):
        """Ends a span while the one inside it is still open."""
        spans = self.stack[-2:]
        if len(spans) == 2 and self.coroutine not in spans and spans[0].isolate == spans[1].isolate:
            self.stack.pop().is_open = False
            self.leave()

    def resume(self):
        if self.sleepers and self.random.random() < 0.8:
            coroutine = self.take_from(self.sleepers)
        else:
            coroutine = Coroutine(len(self.steps), self.random.choice(ISOLATES))
        self.stack.append(coroutine)
        self.stack.extend(self.wake(coroutine))
        self.say("resume", coroutine.number, SITES.index((coroutine.isolate, NOTE)))

    def wake(self, coroutine):
        for span in coroutine.sleeping_spans:
            span.is_asleep = False
            span.pieces.append(Piece(span, self.thread))
        return coroutine.sleeping_spans

    def suspend(self):
        if coroutine := self.coroutine:
            place = self.stack.index(coroutine)
            coroutine.sleeping_spans = self.stack[place + 1:]
            del self.stack[place:]
            for span in coroutine.sleeping_spans:
                span.is_asleep = True
            if coroutine.sleeping_spans:
                self.sleepers.append(coroutine)
            self.say("suspend", coroutine.number)

    def end_in_sleep(self):
        """Ended or abandoned, each span of the coroutine gets an empty last piece."""
        if self.sleepers:
            coroutine = self.take_from(self.sleepers)
            for span in self.wake(coroutine):
                span.is_open = False
            if self.random.random() < 0.5:
                for span in reversed(coroutine.sleeping_spans):
                    self.say("end", span.number)
            self.say("abandon", coroutine.number)

    def start_or_finish(self):
        if self.random.random() < len(self.awaited) / 8:
            self.finish()
        else:
            self.awaited.append(operation := self.add_operation("async", AWAITED))
            self.say("start", operation.number, operation.site)

    def finish(self):
        operation = self.take_from(self.awaited)
        operation.is_open = False
        self.say("finish", operation.number, operation.site)

    def frame(self):
        frame = self.add_operation("frame", [PAINT])
        if frame.isolate in self.frames:
            self.frames[frame.isolate].is_open = False
        self.frames[frame.isolate] = frame
        self.say("point", frame.number, frame.site, FRAME)

    def point(self):
        self.say("point", 1, SITES.index((self.random.choice(ISOLATES), NOTE)),
                 self.random.choice((INSTANT, COUNTER, LOG)))

    def give_times(self):
        """Between two recent steps on a coarse grid, or the same as the last, so that spans tie, nest
        and cross."""
        grid = range(len(self.steps) // 4 * 4, -1, -4)[:8]
        if len(grid) > 1:
            span = self.add_operation("span", GIVEN)
            (piece,) = span.pieces
            span.is_open, piece.is_given, piece.named_lane = False, True, self.random.choice(("GPU", None))
            if not self.given_steps or self.random.random() < 0.8:
                self.given_steps = sorted(self.random.sample(grid, 2))
            self.say("given", span.number, span.site, piece.named_lane or "-", *self.given_steps)

    def finish_everything(self):
        for thread in range(THREADS):
            self.switch_thread(thread)
            while self.stack or self.sleepers:
                self.leave() if self.stack else self.resume()
        while self.awaited:
            self.finish()

    # ---- After the run ----

    def take_times(self, events):
        """Takes nothing but times from the raw events of a lossless recording, and fails unless
        those are exactly the program's. Untagged spans have the number 0, and go in order."""
        self.start = min(event["start"] for event in events)
        recorded, expected, ends = collections.defaultdict(list), collections.defaultdict(list), {}
        for event in sorted(events, key=lambda event: event["start"]):
            if (event["kind"], event["n"]) == (LOG, ERROR):
                self.error_time = event["start"]
            elif event["kind"] == ASYNC_END:
                ends[event["n"]] = event["start"]
            elif event["kind"] in (SPAN, ASYNC_BEGIN, FRAME) and event["flags"] & ASLEEP != ASLEEP:
                recorded[event["n"]].append(event)
        for operation in self.operations:
            expected[operation.number * operation.is_tagged] += operation.pieces
        assert recorded.keys() == expected.keys(), recorded.keys() ^ expected.keys()
        for number, pieces in expected.items():
            assert len(pieces) == len(recorded[number]), (pieces[0].operation, recorded[number])
            for piece, event in zip(pieces, recorded[number]):
                piece.start, piece.end = event["start"], event["end"]
        next_frames = {}
        for operation in reversed(self.operations):
            last = operation.pieces[-1]
            if operation.kind == "frame":
                last.end = next_frames.get(operation.isolate)
                next_frames[operation.isolate] = last.start
            elif operation.is_open and not operation.is_asleep:
                last.end = None
            elif operation.kind == "async":
                last.end = ends[operation.number]
