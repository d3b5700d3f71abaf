"""Whatever is not seen is counted, and is a gap."""

import os
import signal

import pytest

from tests.support.gav import messages
from tests.support.kernel import CPUS, memory_kib, process_status, workload
from tests.support.programs import (BUILD, FAULTY_GAVIALD, GAVIALD, WORKLOAD, Background, Daemon,
                                    Recorder, account, assert_balanced, dump, gavial, gavial_json,
                                    wait_for)

KERNELS = pytest.mark.parametrize("program, faults", [(GAVIALD, {}),
                                                      (FAULTY_GAVIALD, {"FAULT_OLD": "1"})],
                                  ids=["this kernel", "before Linux 6.0"])


@KERNELS
@pytest.mark.threads
@pytest.mark.parametrize("ending", ["goes on", "is told to stop"])
def test_a_stopped_daemon_loses_events_and_the_ledger_balances(privileged, gav, program, faults,
                                                               ending):
    cpu = CPUS[0]
    with Daemon(program=program, env={**os.environ, **faults}) as daemon, \
            Recorder(daemon.target, gav, "-m", 1, "-F", 0) as recorder:
        daemon.signal(signal.SIGSTOP)
        measured = workload("pingpong", 2000, cpu)
        if ending == "is told to stop":
            daemon.signal(signal.SIGTERM)
            daemon.finish(signal.SIGCONT)
            recorder.finish()
        else:
            daemon.signal(signal.SIGCONT)
            workload("periodic", 0.3, cpu)
            recorder.stop()
        assert "records were lost" in recorder.log

    info = gavial_json("info", gav)
    assert_balanced(info)
    assert info["lost_derived"] == bool(faults)
    assert account(info)["lost"] > measured["voluntary"] + measured["involuntary"]
    if ending == "goes on":
        assert info["ring_lost"] > measured["voluntary"] + measured["involuntary"]
    assert any(gap["reason"] == "lost" and gap["cpu"] == cpu and gap["to"] >= measured["to"]
               for gap in info["gaps"])

    middle = (measured["from"] + measured["to"]) // 2
    report = gavial_json("report", gav, "--cpu", cpu, "--from", middle, "--to", measured["to"])
    assert report["cpus"][0]["unknown_ns"] == report["duration_ns"]
    assert "lost" in gavial("report", gav).stdout.partition("\nGaps\n")[2]
    events = dump(gav)
    assert sum(event["event"] == "gap" for event in events) == len(info["gaps"])
    assert [event["time"] for event in events] == sorted(event["time"] for event in events)


def test_a_task_whose_birth_was_lost_is_found_again(daemon, gav):
    """Only as perf samples do switches fill the ring that tells of tasks."""
    with Recorder(daemon.target, gav, "-m", 1, "--no-bpf") as recorder:
        daemon.signal(signal.SIGSTOP)
        for cpu in CPUS[:64]:
            workload("pingpong", 200, cpu)
        with Background(WORKLOAD, "periodic", 2.5) as born:
            wait_for(lambda: process_status(born.pid, "Name") == "periodic", "its name")
            daemon.signal(signal.SIGCONT)
            born.finish()
        recorder.stop()
    records = [task for message in messages(gav.read_bytes(), "SideBand")
               for task in message.tasks if task.tid == born.pid]
    assert (records[0].kind, records[0].comm) == (records[0].FOUND, b"periodic")


def test_a_stalled_client_gets_a_gap_and_holds_up_nothing(privileged, tmp_path):
    with Daemon(listen=f"unix:{tmp_path}/socket") as daemon, \
            Recorder(daemon.target, tmp_path / "stalled.gav", "--buffer", "64K") as stalled, \
            Recorder(daemon.target, tmp_path / "prompt.gav") as prompt:
        def work_until(size):
            def enough():
                workload("pingpong", 50000, CPUS[0])
                return prompt.path.stat().st_size > size
            wait_for(enough, "the other client's capture to grow", 120)

        stalled.signal(signal.SIGSTOP)
        work_until(1 << 20)
        before = memory_kib(daemon.pid, "RssAnon")
        # A sanitizer keeps freed memory, so its daemon's size says nothing.
        if BUILD.name not in ("asan", "tsan"):
            work_until(4 << 20)
            assert memory_kib(daemon.pid, "RssAnon") - before < 1536
        stalled.signal(signal.SIGCONT)
        measured = workload("pingpong", 100)
        info = stalled.stop()
        assert "fell behind" in stalled.log
        assert account(prompt.stop())["dropped"] == 0

    assert_balanced(info)
    assert account(info)["dropped"] > 100_000
    assert any(gap["reason"] == "dropped" and gap["cpu"] is None for gap in info["gaps"])
    names = {row["tid"]: row["comm"] for row in gavial_json("report", stalled.path)["threads"]}
    assert names[measured["tid"]] == "ping"
