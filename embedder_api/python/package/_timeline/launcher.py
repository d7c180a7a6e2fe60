"""Gives a program what `python` would: its sys.argv, sys.path and __main__, and an empty stack."""

import os
import runpy
import sys
import types

import _timeline


def main() -> None:
    words = sys.argv[1:]
    words = words[_timeline.parse(words):]
    runner = sys._getframe(1).f_back
    bottom = runner and runner.f_back
    if bottom and not bottom.f_back and bottom.f_code.co_name == "_run_module_as_main":
        # The frames of runpy would show in stack traces, and count towards the recursion limit. An
        # exception takes them off the stack, and Python then calls its hook with none.
        hook = sys.excepthook
        sys.excepthook = types.MethodType(_timeline.run, lambda: prepare(words, hook))
        raise Exception
    run_inside_other_tool(words)


def split(words: list[str]) -> tuple[str, str, list[str]]:
    """How the program is given (-c, -m, - or as a file), its text or name, and its sys.argv."""
    if words[:1] == ["--"]:
        words = words[1:]
    elif words and words[0][:2] in ("-c", "-m"):
        kind, joined = words[0][:2], words[0][2:]
        target, *rest = [joined, *words[1:]] if joined else words[1:]
        return kind, target, [kind, *rest]
    return ("file", words[0], words) if words and words[0] != "-" else ("-", "", words or [""])


def isolate_name(kind: str, target: str) -> str:
    return os.path.basename(target.rstrip("/")) if kind in ("file", "-m") else "python"


def set_first_path(kind: str, target: str) -> None:
    if not sys.flags.safe_path and kind != "-m":
        sys.path[0] = os.path.dirname(os.path.realpath(target)) if kind == "file" else ""


def run_inside_other_tool(words: list[str]) -> None:
    """Under `coverage run -m timeline` or a debugger, whose frames must stay to see the end."""
    kind, target, sys.argv[:] = split(words)
    set_first_path(kind, target)
    _timeline.start(isolate_name(kind, target))
    if kind == "-m":
        runpy.run_module(target, run_name="__main__", alter_sys=True)
    elif kind == "file":
        runpy.run_path(target, run_name="__main__")
    else:
        exec(target if kind == "-c" else sys.stdin.read(), {"__name__": "__main__"})


def fresh_main() -> dict[str, object]:
    names = vars(sys.modules["__main__"])
    for name in ("__file__", "__cached__", "main"):
        names.pop(name, None)
    names.update(__doc__=None, __package__=None, __spec__=None, __loader__=sys.__loader__)
    return names


def remove_launcher_from_orig_argv(words: list[str]) -> None:
    *before, module = sys.orig_argv[:len(sys.orig_argv) - len(sys.argv) + 1]
    flags = (before.pop() if module == "timeline" else module.removesuffix("timeline"))[:-1]
    sys.orig_argv[:] = before + [flags] * (flags != "-") + words


def is_importable(path: str) -> bool:
    """Whether it is a folder or an archive, whose __main__ is to be run."""
    sys.path_importer_cache[path] = None  # type: ignore[assignment]
    for hook in sys.path_hooks:
        try:
            sys.path_importer_cache[path] = hook(path)
            return True
        except ImportError:
            pass
    return False


def command_steps(command: str, names: dict[str, object]) -> list[object]:
    command += "\n"
    if sys.version_info >= (3, 14) and command[0].isspace():
        import textwrap
        command = textwrap.dedent(command)
    try:
        code = compile(command, "<string>", "exec", dont_inherit=True)
    except SyntaxError:
        return [(exec, (command, names))]  # which raises it again, with no frame of this file's
    if sys.version_info >= (3, 13):  # tracebacks show the command's lines
        import linecache
        try:
            getattr(linecache, "_register_code")(code, command, "<string>")
        except (AttributeError, TypeError):  # it is private, and the command runs as well without it
            pass
    return [(exec, (code, names))]


def prepare(words: list[str], hook: object) -> tuple[str, object]:
    """Undoes what getting here has changed. Returns what _timeline.run takes."""
    setattr(sys, "excepthook", hook)
    for name in ("last_exc", "last_type", "last_value", "last_traceback"):
        vars(sys).pop(name, None)
    remove_launcher_from_orig_argv(words)
    kind, target, sys.argv[:] = split(words)
    name, names = isolate_name(kind, target), fresh_main()
    run_module = getattr(runpy, "_run_module_as_main")  # main() has found it on the stack
    if kind == "file":
        target = os.getcwd() if target in ("", ".") else os.path.join(os.getcwd(), target)
        if is_importable(target):
            sys.path[:not sys.flags.safe_path] = [target]
            return name, [(run_module, ("__main__", False))]
    set_first_path(kind, target)
    if kind == "-m":
        return name, [(run_module, (target,))]
    return name, command_steps(target, names) if kind == "-c" else target or None
