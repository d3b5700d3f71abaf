"""Recorders of the same two events, each measured the same way."""

import os
import platform
import re
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from tests.guest.daemon import built
from tests.support.kernel import memory_kib, with_tracefs
from tests.support.programs import (BUILD, GAVIALD, SWITCH, Background, Daemon, Recorder,
                                    gavial_json, run, wait_for)

TIMER_PERIOD = 10**9 // 997


@dataclass
class Measurement:
    events: int
    lost: int
    size: int
    cpu_ns: int
    peak_kib: int
    seconds: float  # that the workload took


@dataclass
class Peer:
    name: str
    # Yields its processes once it records, in the order in which they are to be stopped.
    start: Callable[[Path], Iterator[list[Background]]]
    # The events in its file, and those that it lost.
    count: Callable[[Path], tuple[int, int]] | None = None


def cpu_ns(pid: int) -> int:
    """Of all of a process's threads, as clock_getcpuclockid(3) would give it."""
    return time.clock_gettime_ns(~pid << 3 | 2)


def stop(process: Background) -> int:
    """Returns all the CPU time that it has used."""
    process.signal(signal.SIGINT)
    usage = os.wait4(process.pid, 0)[2]
    process.process.returncode = 0
    return int((usage.ru_utime + usage.ru_stime) * 1e9)


def measure(peer: Peer, path: Path, workload: Callable[[], object]) -> Measurement:
    """CPU time counts from a second after it began to record, to its exit. Memory is that of the
    process on the board."""
    with contextmanager(peer.start)(path) as processes:
        time.sleep(1)
        before = sum(cpu_ns(process.pid) for process in processes)
        began = time.monotonic()
        workload()
        seconds = time.monotonic() - began
        peak = sum(memory_kib(process.pid, "VmHWM") for process in processes[-1:])
        used = sum(map(stop, processes)) - before
    if not peer.count:
        return Measurement(0, 0, 0, used, peak, seconds)
    measurement = Measurement(*peer.count(path), path.stat().st_size, used, peak, seconds)
    path.unlink()
    return measurement


def start_gaviald(path: Path, options: Sequence[object] = ()) -> Iterator[list[Background]]:
    with Background(GAVIALD, "--output", path, *options) as daemon:
        wait_for(lambda: path.exists() and path.stat().st_size, "gaviald to record")
        yield [daemon]


def start_over_tcp(path: Path, program: Path = GAVIALD) -> Iterator[list[Background]]:
    with Daemon(program=program) as daemon, Recorder(daemon.target, path, "--no-fetch") as client:
        yield [client, daemon]


def start_static(path: Path) -> Iterator[list[Background]]:
    return start_over_tcp(path, built({"x86_64": "x86", "aarch64": "arm64"}[platform.machine()],
                                      "static"))


def start_over_tls(path: Path) -> Iterator[list[Background]]:
    key = path.with_name("key")
    run(GAVIALD, "--make-key", key)
    with Daemon(key=key) as daemon, Recorder(
            daemon.target, path, "--no-fetch",
            env={**os.environ, "GAVIAL_KEY_FILE": str(key)}) as client:
        yield [client, daemon]


def start_floor(path: Path, fields: int = 0) -> Iterator[list[Background]]:
    with Background(BUILD / "tests/bench/floor", fields) as floor:
        floor.wait_for_line("discarding")
        yield [floor]


def start_nothing(path: Path) -> Iterator[list[Background]]:
    yield []


def count_gavial(path: Path) -> tuple[int, int]:
    events = [event for event in gavial_json("info", path)["events"]
              if event["name"] in (SWITCH, "cpu-clock")]
    return (sum(event["delivered"] for event in events),
            sum(event["lost"] + event["dropped"] for event in events))


def perf_starter(*options: str) -> Callable[[Path], Iterator[list[Background]]]:
    """Like gavial with --no-fetch, perf is spared the pass over its file that collects binaries."""
    def start(path: Path) -> Iterator[list[Background]]:
        with ExitStack() as stack:
            (order, ordering), (answer, answering) = os.pipe(), os.pipe()
            for fd in order, ordering, answer, answering:
                stack.callback(os.close, fd)
            perf = stack.enter_context(Background(*with_tracefs(
                "perf", "record", "-a", "-e", SWITCH, "-e", f"cpu-clock/period={TIMER_PERIOD}/I",
                "--no-buildid", "--no-bpf-event", f"--control=fd:{order},{answering}", "-o", path,
                *options), pass_fds=(order, answering)))
            os.write(ordering, b"ping\n")
            os.read(answer, 16)
            yield [perf]
    return start


def count_perf(path: Path) -> tuple[int, int]:
    # After the totals come the figures of each event, where LOST_SAMPLES counts samples.
    totals, _, events = run("perf", "report", "-i", path, "--stats").stdout.partition(SWITCH)
    return (int(re.findall(r"\sSAMPLE events: +(\d+)", totals)[0]),
            sum(map(int, re.findall(r"LOST_SAMPLES events: +(\d+)", events))))


GAVIALD_ALONE = Peer("gaviald --output", start_gaviald, count_gavial)
OVER_TCP = Peer("gaviald + gavial, TCP", start_over_tcp, count_gavial)
STATIC = Peer("  the static daemon", start_static, count_gavial)
OVER_TLS = Peer("  with TLS", start_over_tls, count_gavial)
COARSE = Peer("  --resolution 1us", partial(start_gaviald, options=("--resolution", "1us")),
              count_gavial)
# What perf does too: no frames for a viewer, and no sensors.
UNHURRIED_OPTIONS = ("--live-rate", 0, "--poll-rate", 0)
UNHURRIED = Peer("  with both rates 0", partial(start_gaviald, options=UNHURRIED_OPTIONS),
                 count_gavial)
FLOOR = Peer("the floor", start_floor)
NOTHING = Peer("no recorder", start_nothing)
PERF = Peer("perf record", perf_starter(), count_perf)
PERF_COMPRESSED = Peer("perf record -z", perf_starter("-z"), count_perf)
