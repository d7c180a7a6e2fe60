"""Carries the timeline into a worker of multiprocessing that is not a fork of its parent."""

import os
import runpy
import sys


class Invitation:
    """Unpickling it runs this file, by its path, since the worker's sys.path is not yet set."""

    def __init__(self, directory: bytes | None, options: list[str], streams: str) -> None:
        self.arguments = directory, [*options, "--streams", streams]

    def __reduce__(self) -> tuple[object, ...]:
        return runpy.run_path, (__file__, {"invited_with": self.arguments})


def join(directory: bytes | None, options: list[str]) -> None:
    """A worker that cannot be traced, as under another version of Python, must still run."""
    sys.path.insert(0, os.path.dirname(os.path.dirname(__file__)))
    try:
        import _timeline
        here = os.getcwd()
        os.chdir(directory or here)  # the paths among the options are relative to it
        try:
            _timeline.join("worker", options)
        finally:
            os.chdir(here)
    except Exception as error:
        print(f"timeline: a worker is not traced: {error}", file=sys.stderr)
    finally:
        del sys.path[0]


if "invited_with" in globals():
    join(*globals()["invited_with"])
