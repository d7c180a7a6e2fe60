"""The service: a dump against the Dart VM's, its cost while idle, and a live recording."""

import collections
import contextlib
import ctypes
import re
import signal
import socket
import sys
import time
import urllib.parse

from harness import ROOT, Row, at_least, at_most

sys.path.append(str(ROOT / "tests/e2e/service"))

import served  # noqa: E402

IDLE_SECONDS = 2
PACE = 5_200_000
RECORDED_EVENTS = 15_000_000

DumpCost = collections.namedtuple("DumpCost", "wall cpu")


def start(bench, *command, **options):
    process = bench.enter_context(contextlib.closing(served.Process(*command, **options)))
    process.uri = process.read_line().split()[-1]
    return process


def tell(process, *words):
    print(*words, file=process.stdin, flush=True)
    return process.read_line()


def cpu_nanoseconds(process):
    clock = ctypes.c_int()
    assert ctypes.CDLL(None).clock_getcpuclockid(process.pid, ctypes.byref(clock)) == 0
    return time.clock_gettime_ns(clock.value)


def dump_timer(vm):
    """A function that gives a dump's nanoseconds per event: from the request to the last byte, and
    of the VM's CPU. It reads into one buffer, so that the figures are not Python's."""
    events = len(served.result(vm.uri, "getVMTimeline")["traceEvents"])
    parts = urllib.parse.urlsplit(vm.uri)
    request = (f"GET {parts.path}getVMTimeline HTTP/1.1\r\n"
               "Host: localhost\r\nConnection: close\r\n\r\n").encode()
    buffer = bytearray(1 << 18)

    def measure():
        with socket.create_connection((parts.hostname, parts.port)) as connection:
            started, cpu, received = time.perf_counter_ns(), cpu_nanoseconds(vm), 0
            connection.sendall(request)
            while count := connection.recv_into(buffer):
                received += count
            wall = time.perf_counter_ns() - started
        assert received > 50 * events, "the reply is too short to be the dump"
        time.sleep(0.02)  # the kernel counts a thread's latest CPU time when it sleeps
        return DumpCost(wall / events, (cpu_nanoseconds(vm) - cpu) / events)

    return measure


def dump_rows(bench, vm):
    dart = start(bench, bench.provided("dart") / "bin/dartvm", "--enable-vm-service=0/127.0.0.1",
                 "--no-dds", "--timeline_streams=Dart", served.HERE / "worker.dart")
    tell(dart, 16_000)  # each gives two events, which nearly fills its ring
    tell(vm, 32_000, 1e9)
    costs = bench.interleave(9, ours=dump_timer(vm), dart=dump_timer(dart))
    for field, name in (("wall", "getVMTimeline, per event"), ("cpu", "getVMTimeline, CPU per event")):
        times = costs.field(field)
        yield Row(name, times.median("ours"), "ns")
        yield Row(f"Dart VM: {name}", times.median("dart"), "ns", times.ratio("dart", "ours"),
                  "libtimeline", at_least(25))


def recording_rows(bench, vm):
    recorder = bench.enter_context(contextlib.closing(served.Process(
        bench.timeline, "record", vm.uri, "--streams", "GC,API", "-o", bench.directory / "live.timeline")))
    served.wait_until(lambda: "API" in served.result(vm.uri, "getVMTimelineFlags")["recordedStreams"])
    pace = float(tell(vm, RECORDED_EVENTS, PACE))
    recorder.send_signal(signal.SIGINT)
    kept = int(re.search(r"wrote (\d+) events", recorder.communicate()[1])[1])
    yield Row("timeline record: pace", pace / 1e6, "M events/s", target=at_least(5))
    yield Row("timeline record: events lost at that pace", RECORDED_EVENTS - kept, "events",
              target=at_most(0))


def rows(bench):
    vm = start(bench, bench.compile("service.c", service=True))
    time.sleep(0.2)
    before = cpu_nanoseconds(vm)
    time.sleep(IDLE_SECONDS)
    yield Row("Idle service: CPU", (cpu_nanoseconds(vm) - before) / IDLE_SECONDS, "ns/s",
              target=at_most(0))
    yield from recording_rows(bench, vm)
    yield from dump_rows(bench, vm)
