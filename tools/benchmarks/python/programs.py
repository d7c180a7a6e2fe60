"""The Python programs that are measured. `programs.py NAME ROUNDS` runs one."""

import ast
import asyncio
import inspect
import sys
from collections.abc import Callable


def fib(n: int = 25) -> int:
    return n if n < 2 else fib(n - 1) + fib(n - 2)


SOURCE = inspect.getsource(inspect)


def unparse() -> None:
    """The standard library's ast, on one of its larger modules: many short calls, and generators."""
    ast.unparse(ast.parse(SOURCE))


def echo() -> None:
    """Clients of an asyncio server, on loopback."""
    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        while line := await reader.readline():
            writer.write(line)
        writer.close()

    async def ask(port: int) -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for _ in range(50):
            writer.write(b"hello\n")
            await reader.readline()
        writer.close()

    async def main() -> None:
        async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
            await asyncio.gather(*(ask(server.sockets[0].getsockname()[1]) for _ in range(20)))

    asyncio.run(main())


PROGRAMS: dict[str, Callable[[], object]] = {"fib": fib, "unparse": unparse, "echo": echo}

if __name__ == "__main__":
    for _ in range(int(sys.argv[2])):
        PROGRAMS[sys.argv[1]]()
