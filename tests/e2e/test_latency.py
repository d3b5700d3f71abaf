"""Thread states and wakeup latency in gavial report, against the kernel and against perf."""

import re
import sys

import pytest

from tests.support import perf
from tests.support.captures import planted
from tests.support.kernel import CPUS
from tests.support.programs import SWITCH, WORKLOAD, dump, gavial, gavial_json

STATES = ("running", "runnable", "sleeping", "uninterruptible", "unknown")
# It shares a CPU with a child that spins, and at the end writes what the scheduler has charged it.
CROWDED = """
import os, sys, time
os.sched_setaffinity(0, {int(sys.argv[1])})
end = time.monotonic() + 0.6
child = os.fork()
while time.monotonic() < end:
    pass
if child:
    with open(sys.argv[2], "w") as out:
        out.write(f"{os.getpid()} {time.thread_time_ns()}")
os._exit(0)
"""


def named(report, comm):
    return next(row for row in report["threads"] if row["comm"] == comm)


@pytest.mark.real_time(bears_ms=50)
def test_a_thread_that_shares_its_cpu_is_runnable_meanwhile(privileged, gav, tmp_path):
    gavial("record", "local", "-o", gav, "--wakeups", "--", sys.executable, "-c", CROWDED, CPUS[0],
           tmp_path / "charged")
    tid, charged = map(int, (tmp_path / "charged").read_text().split())
    report = gavial_json("report", gav)
    for row in report["threads"]:
        assert sum(row[f"{state}_ns"] for state in STATES) == row["life_ns"]
        assert 0 < row["life_ns"] <= report["duration_ns"]
    row = next(row for row in report["threads"] if row["tid"] == tid)
    assert row["running_ns"] + row["unknown_ns"] > 0.9 * charged
    assert row["runnable_ns"] + row["unknown_ns"] > 0.2e9 > row["sleeping_ns"]
    assert row["unknown_ns"] < row["runnable_ns"]


def test_latency_is_timehists_delay(tmp_path):
    (path, told), data = planted("periodic"), tmp_path / "perf.data"
    tid = told["tid"]
    gavial("export", path, "-o", data)
    # By the time of the switch out, in microseconds: the delay before that slice.
    theirs = {int(seconds + us): int(delay.replace(".", "")) for seconds, us, delay in re.findall(
        rf"^ *(\d+)\.(\d+) \[\d+\] +periodic\[{tid}\] +\S+ +(\S+)",
        perf.read("sched", "timehist", "-i", data), re.MULTILINE)}
    switches = [event for event in dump(path, "--pid", tid, "--from", told["from"])
                if event["event"] == SWITCH][1:101]
    assert len(switches) == 100
    for entered, left in zip(switches[::2], switches[1::2]):
        assert entered["fields"]["next_pid"] == left["fields"]["prev_pid"] == tid
        latency = gavial_json("report", path, "--pid", tid, "--from", entered["time"], "--to",
                              entered["time"] + 1)["latency"]
        assert latency["max_ns"] // 1000 == theirs[left["time"] // 1000] > 0


def test_a_periodic_thread_has_a_latency_for_each_cycle():
    path, told = planted("periodic")
    window = "--from", told["from"], "--to", told["to"]
    row = named(gavial_json("report", path, *window), "periodic")
    latency = row["latency"]
    assert latency["count"] == told["voluntary"] == 1000
    assert 0 < latency["p50_ns"] <= latency["p99_ns"] <= latency["p999_ns"] <= latency["max_ns"]
    assert sum(bar["count"] for bar in latency["histogram"]) == latency["count"]
    assert latency["total_ns"] <= row["runnable_ns"]
    text = gavial("report", path, *window, "--comm", "periodic").stdout
    assert re.search(rf"Wakeup latency\n.*\n *{row['tid']} +periodic +1,000 ", text)


def test_without_wakeups_the_report_says_what_to_record(privileged, gav):
    gavial("record", "local", "-o", gav, "--", WORKLOAD, "periodic", 0.05, CPUS[0])
    report = gavial_json("report", gav)
    assert not report["has_wakeups"] and named(report, "periodic")["latency"] is None
    assert "record with --wakeups" in gavial("report", gav).stdout
