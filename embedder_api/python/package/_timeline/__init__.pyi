from collections.abc import Callable
from typing import Any

def fill(module: dict[str, Any], /) -> None:
    """Attaches this interpreter, unless it is attached, and adds the functions of `timeline`."""

def parse(arguments: list[str], /) -> int:
    """Takes the timeline's options, and returns how many words they are. It may raise SystemExit."""

def start(name: str, /) -> None:
    """Applies those options, and attaches this interpreter. It may raise SystemExit."""

def run(prepare: Callable[[], tuple[str, object]], /, *ignored: object) -> None:
    """As sys.excepthook: calls `prepare`, starts under the name that it gives, and runs its target.
    That is a file's path, None for standard input, or a list of functions with their arguments."""

def join(name: str, options: list[str], /) -> None:
    """Starts a worker's trace, with its parent's options. A failure is told on stderr."""
