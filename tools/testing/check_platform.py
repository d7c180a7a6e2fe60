"""Fails if a library's source outside runtime/platform asks the OS, or which OS it is."""

import re
import sys

# ISO C, less its signals and threads; two POSIX headers that only compare text; the dependencies.
HEADERS = re.compile(r"(assert|ctype|errno|float|inttypes|limits|math|setjmp|std(align|arg|atomic|bool"
                     r"|def|int|io|lib|noreturn)|string|time|strings|fnmatch"
                     r"|timeline(_\w+|/\w+)?|jansson|libwebsockets|yajl/\w+|zlib)\.h")
# What those headers, or runtime/platform's own, declare all the same.
NAMES = re.compile(r"\b(pthread_\w+|PTHREAD_\w+|sem_[a-z]+|sig(set|info)_t|SIG(?!NED)[A-Z]+|(pid|off|ssize)_t"
                   r"|(PATH|NAME)_MAX|program_invocation\w+|std(in|out|err))\b"
                   r"|(?<![\w>.*])(f?open|fdopen|popen|close|read|write|recv|send|rename|remove|unlink|stat"
                   r"|realpath|mks?temp|getpid|(secure_)?getenv|setenv|system|raise|kill|sig(action|nal)"
                   r"|time|clock(_gettime)?|u?sleep|nanosleep|sched_yield|at_quick_exit|printf|puts"
                   r"|__builtin_ia32_\w+)\(")
# The only macros that a condition may test, beside a header's own guard.
SWITCHES = re.compile(r"defined|TIMELINE_\w+|IS_MINIMAL|PREFERS_SIZE|__SANITIZE_THREAD__|__OPTIMIZE_SIZE__")

COMMENT_OR_STRING = re.compile(r"""/\*.*?\*/|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'""", re.DOTALL)


def is_checked(path: str) -> bool:
    return bool(re.match(r"runtime/(?!platform/)|embedder_api/(minimal/)?[^/]+$", path))


def fault_of(line: str) -> str:
    if header := re.match(r"\s*#\s*include <(.+)>", line):
        return "" if HEADERS.fullmatch(header[1]) else header[1]
    if condition := re.match(r"\s*#\s*(?:if|elif)\w*(.*)", line):
        return " ".join(name for name in re.findall(r"\b[A-Za-z_]\w*", condition[1])
                        if not SWITCHES.fullmatch(name))
    found = NAMES.search(line)
    return found[0].rstrip("(") if found else ""


def faults_of(path: str) -> list[str]:
    with open(path, encoding="utf-8") as file:
        code = COMMENT_OR_STRING.sub(lambda text: "\n" * text[0].count("\n"), file.read())
    return [f"{path}:{number}: {fault} belongs in runtime/platform"
            for number, line in enumerate(code.splitlines(), 1) if (fault := fault_of(line))]


if __name__ == "__main__":
    sys.exit("\n".join(fault for path in filter(is_checked, sys.argv[1:]) for fault in faults_of(path)) or None)
