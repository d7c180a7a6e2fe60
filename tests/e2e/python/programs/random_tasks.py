"""Tasks and generators that nest spans at random, and that yield, fail and are cancelled inside them.
Each span is named by its path, so a trace's tree can be checked against the names alone. Prints
how many spans of each path have begun. Usage: random_tasks.py SEED [flicker]"""

import asyncio
import collections
import contextlib
import json
import random
import sys

import timeline

chance = random.Random(int(sys.argv[1]))
begun = collections.Counter()


def span(path):
    begun[path] += 1
    if "flicker" in sys.argv and chance.random() < 0.2:
        timeline.set_streams(chance.choice(["Script", "Script,Calls"]))
    return timeline.span(path)


@contextlib.contextmanager
def by_generator(path):
    with span(path):
        yield


@contextlib.contextmanager
def by_stack(path):
    with contextlib.ExitStack() as stack:
        stack.enter_context(by_generator(path))
        yield


@contextlib.asynccontextmanager
async def by_async_generator(path):
    with span(path):
        await asyncio.sleep(0)
        yield


class ByClass:
    def __init__(self, path):
        self.span = span(path)

    async def __aenter__(self):
        self.span.__enter__()

    async def __aexit__(self, *error):
        self.span.__exit__(*error)


def numbers(path):
    with span(path):
        yield from range(3)


async def slow_numbers(path):
    with span(path):
        for number in range(2):
            await asyncio.sleep(0)
            yield number


async def work(path, depth):
    for _ in range(chance.randrange(4) if depth < 4 else 0):
        kind = chance.randrange(7)
        inner = f"{path}.{kind}"
        with contextlib.suppress(ValueError):
            if kind < 3:
                with (span, by_generator, by_stack)[kind](inner):
                    await work(inner, depth + 1)
            elif kind < 5:
                async with (by_async_generator, ByClass)[kind - 3](inner):
                    await work(inner, depth + 1)
            elif kind == 5:
                for _ in numbers(inner):
                    await work(path, depth + 2)
            else:
                async with contextlib.aclosing(slow_numbers(inner)) as each:
                    async for _ in each:
                        await work(path, depth + 2)
    await asyncio.sleep(0)
    if chance.random() < 0.1:
        raise ValueError


async def task(name):
    with span(name):
        await work(name, 0)


async def main():
    tasks = [asyncio.create_task(task(f"task{number}")) for number in range(40)]
    for victim in tasks[::4]:
        await asyncio.sleep(0)
        victim.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


asyncio.run(main())
print(json.dumps(begun))
