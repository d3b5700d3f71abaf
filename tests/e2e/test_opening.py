"""Groups open side by side, and a capture takes what the kernel and its privileges allow."""

import json
import os
import re
import shutil
import socket
import sys
import tempfile
from pathlib import Path

import pytest

from tests.support.kernel import CPUS, with_tracefs
from tests.support.programs import (FAULTY_GAVIALD, GAVIAL, GAVIALD, SWITCH, WORKLOAD, Background,
                                    Daemon, account, assert_balanced, gavial, gavial_json, run)

pytestmark = pytest.mark.usefixtures("privileged")
PARANOID = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())
several_cpus = pytest.mark.skipif(len(CPUS) < 2, reason="this machine has one CPU")


def faulty(*arguments, status=0, **faults):
    return run(FAULTY_GAVIALD, *arguments, status=status, env={**os.environ, **faults})


@several_cpus
@pytest.mark.threads
def test_slow_opens_overlap(gav):
    log = faulty("--output", gav, "-d", "50ms", FAULT_SLOW_MS="1000").stderr
    opens = [(int(start), int(end)) for start, end in re.findall(r"open \d+ (\d+) (\d+)", log)]
    assert len(opens) >= len(CPUS)
    first = sorted(opens)[:64]
    assert max(start for start, _ in first) < min(end for _, end in first)
    info = gavial_json("info", gav)
    assert info["from"] > max(end for _, end in opens)
    assert_balanced(info)


# For each byte that it reads, it starts a thread, up to a number of them, and writes a byte back.
PARENT = """import os, sys, threading
print("ready", flush=True)
while os.read(0, 1):
    if threading.active_count() <= int(sys.argv[1]):
        threading.Thread(target=threading.Event().wait).start()
    os.write(0, b".")
"""


@pytest.mark.parametrize("births", [1, 1000], ids=["once", "in every attempt"])
def test_a_thread_that_p_may_have_missed_is_named(gav, births):
    one, other = socket.socketpair()
    with one, other, Background(sys.executable, "-c", PARENT, births, stdin=one) as parent:
        parent.wait_for_line("ready")
        log = run(FAULTY_GAVIALD, "-o", gav, "-d", "10ms", "-p", parent.pid, stdin=other,
                  env={**os.environ, "FAULT_BIRTHS": "0"}).stderr
        born = set(map(int, os.listdir(f"/proc/{parent.pid}/task"))) - {parent.pid}
    notes = [note["cause"] for note in gavial_json("info", gav)["notes"] if "born" in note["cause"]]
    assert len(notes) == (len(CPUS) if births > 1 else 0)
    for note in notes:
        named = set(map(int, re.findall(r"\d+", note.rsplit(":")[-1])))
        assert named and named <= born
        assert note in log and note in gavial("report", gav).stderr


@pytest.mark.threads
def test_the_loop_serves_others_while_groups_open(gav):
    with Daemon(program=FAULTY_GAVIALD, env={**os.environ, "FAULT_SLOW_MS": "3000"}) as daemon, \
            Background(GAVIAL, "record", daemon.target, "-o", gav, "-d", "10ms") as slow:
        def refused():
            return gavial("info", daemon.target, "--join", 99, status=3).stderr
        while "running: 1" not in refused():
            assert slow.process.poll() is None
        assert "slow open" not in daemon.log
        slow.finish()


@several_cpus
@pytest.mark.threads
def test_a_cpu_that_fails_is_named_and_the_rest_go_on(gav):
    with Daemon(program=FAULTY_GAVIALD, env={**os.environ, "FAULT_CPUS": str(CPUS[0])}) as daemon:
        said = gavial("record", daemon.target, "-o", gav, "-d", "300ms").stderr
    assert f"CPU {CPUS[0]} is not captured" in said
    report = gavial_json("report", gav)
    [gap] = [gap for gap in report["gaps"] if gap["reason"] == "failed"]
    assert (gap["cpu"], gap["from"], gap["to"]) == (CPUS[0], report["from"], report["to"])
    assert "busy" in gap["detail"]
    cpus = {cpu["cpu"]: cpu for cpu in report["cpus"]}
    assert cpus[CPUS[0]]["unknown_ns"] == report["duration_ns"]
    assert cpus[CPUS[1]]["unknown_ns"] < report["duration_ns"]


@pytest.mark.threads
def test_with_no_cpu_the_capture_fails_and_the_client_is_told(gav):
    gav.write_text("earlier")
    with Daemon(program=FAULTY_GAVIALD, env={**os.environ, "FAULT_CPUS": "0-8191"}) as daemon:
        assert "busy" in gavial("record", daemon.target, "-o", gav, status=3).stderr
    assert "busy" in faulty("--output", gav, status=3, FAULT_CPUS="0-8191").stderr
    assert gav.read_text() == "earlier"


def test_rings_that_cannot_be_had_fail_the_capture(gav):
    said = run("prlimit", "--memlock=0", "setpriv", "--bounding-set=-ipc_lock", GAVIALD,
               "--output", gav, "-d", "10ms", "-m", "16M", status=3 if PARANOID >= 0 else 0).stderr
    assert PARANOID < 0 or ("no CPU can be watched" in said and "--mmap-pages" in said)


def assert_switches_agree(gav, measured):
    report = gavial_json("report", gav, "--from", measured["from"], "--to", measured["to"])
    row = next(row for row in report["threads"] if row["tid"] == measured["tid"])
    assert row["comm"] == "ping"
    assert abs(row["switches"] - measured["voluntary"] - measured["involuntary"]) <= 2
    assert abs(row["voluntary"] - measured["voluntary"]) <= 2
    return report


def test_without_tracepoints_switch_records_stand_in(gav):
    done = faulty("--output", gav, "-m", "8M", "--", WORKLOAD, "pingpong", 1000,
                  FAULT_NO_TRACE="1")
    assert "without their states" in done.stderr
    report = assert_switches_agree(gav, json.loads(done.stdout))
    assert account(report, "context-switch")["counted"] is None
    assert "without their states" in gavial("report", gav).stderr
    assert re.search(r"^limited +tracepoints", faulty("--check", FAULT_NO_TRACE="1").stdout, re.M)


@pytest.mark.parametrize("mounting", [
    "mount -t tracefs tracefs '{0}/odd place'; mount -t tmpfs tmpfs /sys/kernel/tracing",
    "while umount -a -t tracefs,debugfs 2>/dev/null && grep -q tracefs /proc/mounts; do :; done",
], ids=["elsewhere", "nowhere"])
def test_tracefs_is_found_or_mounted_in_private(gav, tmp_path, mounting):
    (tmp_path / "odd place").mkdir()
    # Where it is mounted already, the daemon must do without the right to mount it.
    daemon = "setpriv --bounding-set=-sys_admin" if "odd" in mounting and PARANOID < 3 else ""
    script = (f"{mounting.format(tmp_path)}; cat /proc/mounts; echo --; "
              f"{daemon} {GAVIALD} -q --output {gav} -- cat /proc/mounts")
    before, _, during = run("unshare", "--mount", "sh", "-c", script).stdout.partition("--\n")
    assert during == before
    assert account(gavial_json("info", gav), SWITCH)["counted"] > 0


def test_check_passes_here():
    lines = run(*with_tracefs(GAVIALD, "--check")).stdout
    assert re.search(r"^ok +whole board", lines, re.M)
    assert re.search(r"^ok +tracepoints", lines, re.M)


@pytest.fixture
def nobody():
    """A folder with the programs, and the words that run one of them without privileges."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        for program in GAVIALD, WORKLOAD:
            shutil.copy(program, folder)
        yield Path(folder), ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


@pytest.mark.skipif(PARANOID < 1, reason="this machine lets anyone watch the whole board")
def test_a_user_is_told_the_cure(nobody):
    folder, user = nobody
    checked = run(*user, folder / "gaviald", "--check", status=1).stdout
    assert re.search(r"^missing .*\n +cure: .*CAP_.*perf_event_paranoid", checked, re.M)
    said = run(*user, folder / "gaviald", "--output", folder / "a.gav", "-d", 1, status=3).stderr
    assert "perf_event_paranoid" in said


@pytest.mark.skipif(PARANOID not in (1, 2), reason="kernel.perf_event_paranoid is not 1 or 2")
@pytest.mark.real_time(bears_ms=50)
def test_a_user_captures_their_own_command(nobody):
    folder, user = nobody
    gav = folder / "own.gav"
    done = run(*user, folder / "gaviald", "--output", gav, "--", "sh", "-c",
               f"{folder}/workload pingpong 1000; {folder}/workload spin 0.3; true")
    assert "only the command is captured" in done.stderr
    pingpong, spin = map(json.loads, done.stdout.splitlines())
    assert_switches_agree(gav, pingpong)
    report = gavial_json("report", gav)
    assert {row["comm"] for row in report["threads"]} == {"sh", "ping", "pong", "spin"}
    assert all(cpu["idle_ns"] == 0 for cpu in report["cpus"])
    row = next(row for row in report["threads"] if row["tid"] == spin["tid"])
    assert 0.95 * spin["cpu_ns"] < row["run_ns"] < report["duration_ns"]
    assert row["samples"] > 0.5 * spin["cpu_ns"] / 1e6
