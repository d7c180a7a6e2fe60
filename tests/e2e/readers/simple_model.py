"""What a run means, worked out the slow and obvious way. It takes nothing from the product but
the definitions in docs/cli.md."""

import collections
import math
import statistics

Node = collections.namedtuple("Node", "count total_ns self_ns max_ns")
Row = collections.namedtuple("Row", "count total_ns self_ns median_ns p99_ns max_ns")


def end_of(piece):
    return math.inf if piece.end is None else piece.end


def outermost_first(pieces):
    return sorted(pieces, key=lambda piece: (piece.start, -end_of(piece), piece.operation.number))


def those_that_give_way(row):
    """Going by start, of two that cross, the one with given times leaves; if both have, the later."""
    leaving, around = [], []
    for piece in row:
        around = [other for other in around if end_of(other) > piece.start]
        crossed = [other for other in around if end_of(other) < end_of(piece)]
        leaving += [piece] if crossed and piece.is_given else crossed
        around = [other for other in (*around, piece) if other not in leaving]
    return leaving


def find_parents(pieces):
    """The piece that each is directly inside, or None. What leaves a lane nests on a further row."""
    lanes, parents = collections.defaultdict(list), {}
    for piece in pieces:
        lanes[piece.operation.isolate, piece.named_lane or piece.thread].append(piece)
    for row in lanes.values():
        while row := outermost_first(row):
            leaving, around = those_that_give_way(row), []
            for piece in (each for each in row if each not in leaving):
                around = [other for other in around if end_of(other) > piece.start]
                parents[piece] = around[-1] if around else None
                around.append(piece)
            row = leaving
    return parents


class Model:
    """The answers about a run that was dumped at `moment`. `since` has a time for each isolate that
    is asked about: they concern only what happened from then on, up to `until`."""

    def __init__(self, operations, parents, moment, since, until=math.inf):
        self.parents, self.moment, self.since, self.until = parents, moment, since, until
        # The time after the last mark may never become a frame.
        self.operations = [each for each in operations
                           if each.isolate in since and not (each.kind == "frame" and each.is_open)]
        self.pieces = [piece for operation in self.operations for piece in operation.pieces]
        self.inside = collections.Counter()
        for piece in self.pieces:
            self.inside[parents.get(piece)] += self.length(piece)

    def length(self, piece):
        end = min(end_of(piece), self.moment, self.until)
        return max(0, end - max(piece.start, self.since[piece.operation.isolate]))

    def total(self, pieces):
        return sum(map(self.length, pieces))

    def self_time(self, pieces):
        return sum(self.length(piece) - self.inside[piece] for piece in pieces)

    def elapsed(self, operation):
        end = self.moment if operation.is_open else operation.pieces[-1].end
        return end - operation.pieces[0].start

    def counted(self, pieces):
        """The elapsed times, in order, of the operations that these pieces end."""
        return sorted(self.elapsed(piece.operation) for piece in pieces
                      if piece is piece.operation.pieces[-1] and not piece.operation.is_open
                      and self.since[piece.operation.isolate] <= piece.end <= self.until)

    def around(self, piece):
        """The pieces that it is inside, outermost first."""
        parent = self.parents.get(piece)
        return [*self.around(parent), parent] if parent else []

    def is_recursive(self, piece):
        return any(outer.operation.function == piece.operation.function for outer in self.around(piece))

    def tree(self):
        """The figures of each path of functions."""
        paths = collections.defaultdict(list)
        for piece in self.pieces:
            if piece.operation.kind == "span":
                paths[tuple(each.operation.function for each in (*self.around(piece), piece))].append(piece)
        return {path: Node(len(times := self.counted(pieces)), self.total(pieces),
                           self.self_time(pieces), max(times, default=0))
                for path, pieces in paths.items()}

    def table(self):
        """The figures of each function."""
        table = {}
        for function in {operation.function for operation in self.operations}:
            pieces = [piece for piece in self.pieces if piece.operation.function == function]
            times = self.counted(pieces)
            ranks = (int(statistics.median(times)), times[math.ceil(len(times) * 99 / 100) - 1],
                     times[-1]) if times else (0, 0, 0)
            table[function] = Row(len(times), self.total(each for each in pieces if not self.is_recursive(each)),
                                  self.self_time(pieces), *ranks)
        return table

    def picture(self):
        """The name, start, length and depth of each piece of a span that lies partly in the range."""
        return sorted((piece.operation.function.name, piece.start, min(end_of(piece), self.moment) - piece.start,
                       len(self.around(piece)))
                      for piece in self.pieces if piece.operation.kind == "span" and self.length(piece))

    def still_open(self):
        """Each span and async operation that has no end: its function, its elapsed time, whether it
        sleeps, and its arguments."""
        return sorted((each.function, self.elapsed(each), each.is_asleep,
                       [("n", each.number)] * each.is_tagged)
                      for each in self.operations if each.is_open)
