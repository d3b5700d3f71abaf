"""A daemon, or a program that makes markers, whose clocks a time namespace has shifted."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.support import gav as reader
from tests.support.programs import (BUILD, GAVIALD, Background, Daemon, Recorder, dump, gavial_json,
                                    run, wait_for)

pytestmark = pytest.mark.usefixtures("privileged")
MARKS = BUILD / "tests/programs/marks"
QUIET = ("-F", 0, "--poll-rate", 0, "--no-sched", "-e", "sched:sched_process_exit")
SECOND = 10**9
AHEAD, BEHIND, ODD = 100_000 * SECOND, -20 * SECOND, 1234 * SECOND + 567_890_123
# There gavial_mark.h cannot note its offset.
WITHOUT_PROC = ("unshare", "--mount", "sh", "-c", 'mount -t tmpfs none /proc; exec "$@"', "sh")

# unshare(1) takes only whole seconds.
ENTER = """
import ctypes, os, sys
libc, CLONE_NEWTIME = ctypes.CDLL(None), 0x80
assert libc.unshare(CLONE_NEWTIME) == 0
with open("/proc/self/timens_offsets", "w") as offsets:
    for clock, offset in zip(("monotonic", "boottime"), sys.argv[1:]):
        print(clock, *divmod(int(offset), 10**9), file=offsets)
assert libc.setns(os.open("/proc/self/ns/time_for_children", os.O_RDONLY), CLONE_NEWTIME) == 0
os.execvp(sys.argv[3], sys.argv[3:])
"""


def shifted(monotonic, boottime=0):
    """The words that run a command with these offsets, in nanoseconds."""
    return (sys.executable, "-c", ENTER, monotonic, boottime) if monotonic or boottime else ()


def marker_times(path, leave_out=None):
    return [event["fields"]["time"] for event in dump(path)
            if event["event"] == "marker" and event["fields"]["text"] != leave_out]


def assert_within_tour(times, said, offset):
    before, after, _ = map(int, said.split())
    assert times and all(before - offset <= at <= after - offset for at in times), (times, said)


def tour_unseen(daemon, *wrapper):
    """Makes markers in a program that is gone before the daemon can look at it."""
    daemon.signal(signal.SIGSTOP)
    try:
        wait_for(lambda: ") T " in Path(f"/proc/{daemon.pid}/stat").read_text(), "the stop")
        return run(*wrapper, MARKS, "tour").stdout
    finally:
        daemon.signal(signal.SIGCONT)


@pytest.mark.parametrize("monotonic, boottime", [(ODD, AHEAD), (BEHIND, BEHIND // 2)])
def test_a_shifted_daemon_records_on_the_kernels_clock(gav, monotonic, boottime):
    burn = "import time\nwhile time.process_time() < 0.2: pass"
    before = time.monotonic_ns(), time.clock_gettime_ns(time.CLOCK_BOOTTIME)
    run(*shifted(monotonic, boottime), GAVIALD, "-o", gav, "--", sys.executable, "-c", burn)
    after = time.monotonic_ns(), time.clock_gettime_ns(time.CLOCK_BOOTTIME)

    info = gavial_json("info", gav)
    times = [info["from"], info["to"], *(event["time"] for event in dump(gav) if "event" in event)]
    assert before[0] <= min(times) and max(times) <= after[0]
    assert all(before[1] <= moment["boottime"] <= after[1] for moment in info["clocks"])
    (thread,) = gavial_json("report", gav, "--pid", info["command"]["pid"])["threads"]
    assert 0.19 * SECOND < thread["run_ns"] <= info["to"] - info["from"]

    tick = SECOND // os.sysconf("SC_CLK_TCK")
    started = int(Path("/proc/self/stat").read_text().rpartition(")")[2].split()[19]) * tick
    (birth,) = {task.birth for band in reader.messages(gav.read_bytes(), "SideBand")
                for task in band.tasks if task.tid == os.getpid() and task.birth}
    assert abs(birth - (started - (before[1] - before[0]))) < 2 * tick


@pytest.mark.unsanitized
@pytest.mark.real_time(bears_ms=200)
@pytest.mark.parametrize("own, offset, wrapper", [
    (0, ODD, ()), (ODD, BEHIND + 1, ()),
    (0, 0, WITHOUT_PROC), (0, AHEAD, WITHOUT_PROC), (0, BEHIND, WITHOUT_PROC),
    (ODD, 0, WITHOUT_PROC), (ODD, ODD, WITHOUT_PROC)])
def test_the_markers_of_a_program_that_is_gone(gav, own, offset, wrapper):
    with Daemon(wrapper=shifted(own)) as daemon, Recorder(daemon.target, gav, *QUIET) as recorder:
        said = tour_unseen(daemon, *shifted(offset), *wrapper)
        recorder.stop()
    times = marker_times(gav)
    assert len(times) == 8
    assert_within_tour(times, said, offset)


@pytest.mark.unsanitized
def test_an_offset_that_nobody_can_tell_keeps_markers_near_and_spans_exact(daemon, gav):
    with Recorder(daemon.target, gav, *QUIET) as recorder:
        said = tour_unseen(daemon, *shifted(ODD), *WITHOUT_PROC)
        info = recorder.stop()
    before, after, _ = map(int, said.split())
    own = marker_times(gav, leave_out="child")
    assert len(own) == 7 and all(info["from"] <= at <= info["to"] for at in own)
    assert own == sorted(set(own)) and own[-1] - own[0] <= after - before


@pytest.mark.unsanitized
@pytest.mark.parametrize("first", ["program", "capture"])
def test_the_offset_of_a_living_program_comes_from_proc(daemon, gav, first):
    def ask(line):
        print(line, file=program.process.stdin, flush=True)
        return program.process.stdout.readline()

    with Background(*shifted(ODD), *WITHOUT_PROC, MARKS, stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE, text=True) as program:
        if first == "program":
            assert ask("count 0") == "0\n"
        with Recorder(daemon.target, gav, *QUIET) as recorder:
            said = ask("tour")
            recorder.stop()
    own = marker_times(gav, leave_out="child")
    assert len(own) == 7
    assert_within_tour(own, said, ODD)
