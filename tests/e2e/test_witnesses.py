"""What gavial records agrees with what the kernel tells by other ways."""

import json
import re
import signal
import subprocess
import time
from collections import defaultdict

import pytest

from tests.support.captures import planted
from tests.support.kernel import CPUS, steal_ns, with_tracefs, workload
from tests.support.programs import (GAVIALD, SWITCH, WORKLOAD, Background, Recorder, account,
                                    assert_balanced, dump, gavial_json, run)


def own_row(path, measured):
    """A workload's line in the report, for the time between its two readings."""
    report = gavial_json("report", path, "--from", measured["from"], "--to", measured["to"])
    return next(row for row in report["threads"] if row["tid"] == measured["tid"])


def hidden_ns(path, measured):
    """The length of a workload's slices that no recorded switch leads into."""
    running, hidden = {}, 0
    for event in dump(path):
        if event["event"] == SWITCH:
            tid, since = running.get(event["cpu"], (measured["tid"], 0))
            if event["fields"]["prev_pid"] == measured["tid"] != tid:
                hidden += event["time"] - since
            running[event["cpu"]] = event["fields"]["next_pid"], event["time"]
    return hidden


@pytest.mark.threads
@pytest.mark.parametrize("cpu", [CPUS[0], -1], ids=["one CPU", "any CPUs"])
def test_switches_are_those_that_getrusage_counts(daemon, gav, cpu):
    with Recorder(daemon.target, gav, "-m", "8M") as recorder:
        measured = workload("pingpong", 5000, cpu)
        assert_balanced(recorder.stop())
    row = own_row(gav, measured)
    assert (row["comm"], row["pid"]) == ("ping", measured["pid"])
    assert row["switches"] > 2000
    assert abs(row["switches"] - measured["voluntary"] - measured["involuntary"]) <= 2
    assert abs(row["voluntary"] - measured["voluntary"]) <= 2


@pytest.mark.parametrize("name", ["spin", "periodic"])
def test_run_time_and_switches_are_the_threads_own(name):
    path, measured = planted(name)
    row = own_row(path, measured)
    assert row["run_ns"] == pytest.approx(measured["cpu_ns"], rel=0.02)
    assert (row["voluntary"], row["involuntary"], row["unknown_ns"]) == (
        measured["voluntary"], measured["involuntary"], 0)


@pytest.mark.real_time(bears_ms=10)
def test_on_this_kernel_run_time_is_the_threads_cpu_clock(daemon, gav):
    cpu = CPUS[-1]
    with Recorder(daemon.target, gav) as recorder:
        steal = steal_ns(cpu)
        measured = workload("spin", 1, cpu)
        steal = steal_ns(cpu) - steal
        recorder.stop()
    row = own_row(gav, measured)
    # Some kernels hide a switch now and then. The slice after it is unknown, and no other is.
    unknown = hidden_ns(gav, measured)
    assert 0.98 * measured["cpu_ns"] - unknown <= row["run_ns"] <= 1.02 * measured["cpu_ns"] + steal
    assert [place["cpu"] for place in row["cpus"]] == [cpu]


def test_a_cpus_time_adds_up(daemon):
    report = gavial_json("report", daemon.target, "-d", "200ms")
    assert report["duration_ns"] >= 200_000_000
    assert {cpu["cpu"] for cpu in report["cpus"]} >= set(CPUS)
    for cpu in report["cpus"]:
        assert cpu["busy_ns"] + cpu["idle_ns"] + cpu["unknown_ns"] == report["duration_ns"]
    busy = sum(cpu["busy_ns"] for cpu in report["cpus"])
    assert busy == sum(row["run_ns"] for row in report["threads"])
    assert busy == sum(row["run_ns"] for row in report["processes"])


def around(switches, tids):
    """Each CPU's switches, from the first of these threads to their last."""
    by_cpu = defaultdict(list)
    for cpu, prev, following in switches:
        by_cpu[cpu].append((prev, following))
    ours = {cpu: [at for at, pair in enumerate(pairs) if tids & set(pair)]
            for cpu, pairs in by_cpu.items()}
    return {cpu: by_cpu[cpu][at[0]:at[-1] + 1] for cpu, at in ours.items() if at}


def test_perf_sees_the_same_switches_on_each_cpu(daemon, gav, tmp_path):
    data = tmp_path / "perf.data"
    with Recorder(daemon.target, gav, "-m", "8M") as recorder:
        done = run(*with_tracefs("perf", "record", "-a", "-e", SWITCH, "-m", "8M", "-o", data,
                                 "--no-buildid", "--no-bpf-event", "--",
                                 WORKLOAD, "pingpong", 3000))
        assert account(recorder.stop())["lost"] == 0
    events = [event for event in dump(gav) if event["event"] == SWITCH]
    # Not the first thread, which perf forks before it records.
    pid = json.loads(done.stdout)["pid"]
    tids = {event["tid"] for event in events if event["pid"] == pid and event["comm"] == "pong"}
    ours = around([(event["cpu"], event["fields"]["prev_pid"], event["fields"]["next_pid"])
                   for event in events], tids)

    text = run("perf", "script", "-i", data, "-F", "cpu,trace", errors="replace").stdout
    lines = re.findall(r"\[(\d+)\].*(?:prev_pid=|:)(\d+) .*==> .*(?:next_pid=|:)(\d+) ", text)
    assert sum(map(len, ours.values())) > 3000
    assert ours == around([tuple(map(int, line)) for line in lines], tids)


@pytest.mark.real_time(bears_ms=20)
def test_a_periodic_thread_gets_its_share_of_samples(daemon, gav):
    with Recorder(daemon.target, gav) as recorder:
        measured = workload("periodic", 2, CPUS[-1])
        recorder.stop()
    due = measured["cpu_ns"] * 997 / 1e9
    assert due > 100
    assert own_row(gav, measured)["samples"] == pytest.approx(due, rel=0.25)


@pytest.mark.unsanitized
def test_a_cpu_that_idles_and_wakes_misses_no_switch_at_a_high_rate(daemon, gav):
    """Samples of an idle CPU would get the timer throttled, and the tracepoint with it."""
    cpu = CPUS[-1]
    number = run(*with_tracefs("cat", "/sys/kernel/tracing/events/sched/sched_switch/id")).stdout
    with Recorder(daemon.target, gav, "-F", 10000, "--live-rate", 0, "-m", "8M") as recorder, \
            Background(WORKLOAD, "count", cpu, number, stdin=subprocess.PIPE,
                       stdout=subprocess.PIPE, text=True, bufsize=1) as counter:
        def read_counter():
            counter.process.stdin.write("\n")
            return json.loads(counter.process.stdout.readline())
        first = read_counter()
        for _ in range(2):
            time.sleep(2)
            workload("pingpong", 50, cpu)
        last = read_counter()
        info = recorder.stop()
    times = [event["time"] for event in dump(gav, "--cpu", cpu) if event["event"] == SWITCH]
    surely = sum(first["after"] < at < last["before"] for at in times)
    perhaps = sum(first["before"] <= at <= last["after"] for at in times)
    assert info["gaps"] == []
    assert 100 < surely <= last["count"] - first["count"] <= perhaps


def test_tasks_from_before_the_capture_have_their_names_and_processes(daemon, gav):
    with Background(WORKLOAD, "name", "old (timer) x", stdin=subprocess.PIPE) as old:
        old.wait_for_line("named")
        with Recorder(daemon.target, gav) as recorder:
            old.signal(signal.SIGSTOP)
            old.signal(signal.SIGCONT)
            old.process.stdin.close()
            old.finish()
            recorder.stop()
    [row] = gavial_json("report", gav, "--pid", old.pid)["threads"]
    assert (row["pid"], row["tid"], row["comm"]) == (old.pid, old.pid, "old (timer) x")
    assert {event["pid"] for event in dump(gav) if event["tid"] == old.pid} == {old.pid}


def test_the_recorded_cost_is_the_daemons(privileged, gav):
    run(GAVIALD, "--output", gav, "--", WORKLOAD, "pingpong", 30000, CPUS[0])
    cost = gavial_json("info", gav)["daemon"]
    [row] = gavial_json("report", gav, "--pid", cost["pid"])["processes"]
    # The cost also has the opening of the events, which no capture can show.
    assert 0.5 * row["run_ns"] < cost["cpu_ns"] < row["run_ns"] + 200_000_000
    assert cost["peak_memory"] > 1 << 20
