"""`gavial check` and `gavial migrate` on the real kernel. Made captures are in tests/unit."""

import json
import signal

import pytest

from tests.support.fixtures import FIXTURES
from tests.support.kernel import CPUS
from tests.support.programs import (GAVIAL, GAVIALD, SWITCH, Background, Recorder, account, gavial,
                                    gavial_json, run)

pytestmark = pytest.mark.usefixtures("privileged")
PYTHON = "/usr/bin/python3"
CALL = "syscalls:sys_enter_getpgid"
MAGIC = 4_000_123


def calls(count):
    """A command that fires CALL on one CPU, with an argument that nobody else uses."""
    loop = f"import os\nfor _ in range({count}):\n try: os.getpgid({MAGIC})\n except OSError: pass"
    return "taskset", "-c", CPUS[0], PYTHON, "-Sc", loop


def overflow(daemon, command):
    daemon.signal(signal.SIGSTOP)
    try:
        run(*command)
    finally:
        daemon.signal(signal.SIGCONT)


def lost_in(result, event):
    return [f for f in result["findings"] if f["kind"] == "lost" and f["event"] == event]


@pytest.mark.parametrize("period", [1, 7])
def test_forced_loss_is_counted_exactly_for_any_period(daemon, gav, period):
    options = ("--no-sched", "--poll-rate", 0, "--audit", "-m", 2, "-c", period,
               "-e", f"{CALL}/call-graph=fp/", "--filter", f"pid == {MAGIC}")
    with Recorder(daemon.target, gav, *options) as recorder:
        overflow(daemon, calls(7000))
        gavial("info", daemon.target, "-d", "200ms", "-F", 0)
        run(*calls(14))
        delivered = account(recorder.stop(), CALL)["delivered"]
    result = gavial_json("check", gav, status=1)
    (finding,) = lost_in(result, CALL)
    assert finding["samples"] == result["lost"] == 7014 // period - delivered > 0
    assert finding["amount"] == finding["samples"] * period
    for side in finding["before"], finding["after"]:
        assert side["event"] == CALL and side["fields"]["pid"] == MAGIC and side["stack"]
    assert finding["before"]["pid"] != finding["after"]["pid"]
    text = gavial("check", gav, status=1).stdout
    assert f"{finding['samples']:,} {CALL} samples were lost" in text and "getpgid" in text
    assert gavial_json("check", gav, "--from", finding["to"] + 10**6, status=0)["lost"] == 0


@pytest.mark.parametrize("period", [1, 7])
def test_without_loss_it_passes(gav, period):
    run(GAVIALD, "-o", gav, "--no-sched", "--audit", "-F", 0, "-c", period, "-e", CALL,
        "--filter", f"pid == {MAGIC}", "--", *calls(700))
    result = gavial_json("check", gav)
    assert (result["passed"], result["lost"], result["audited"]) == (True, 0, [CALL])
    assert account(result, CALL)["delivered"] == 700 // period


def test_an_event_that_counts_nanoseconds_loses_only_where_the_ring_overflowed(daemon, gav):
    name = "sched:sched_stat_runtime"
    spin = ("taskset", "-c", CPUS[0], PYTHON, "-Sc",
            "import time, ctypes\nctypes.CDLL(None).prctl(15, b'audited')\n"
            "for _ in range(400): time.sleep(0.0001)")
    with Recorder(daemon.target, gav, "--audit", "-m", 2, "-F", 0, "--no-sched", "-e", name,
                  "--filter", 'comm == "audited"') as recorder:
        overflow(daemon, spin)
        gavial("info", daemon.target, "-d", "200ms", "-F", 0)
        run(*spin)
        recorder.stop()
    result = gavial_json("check", gav, status=1)
    overflows = [f for f in result["findings"] if f["reason"] == "lost"]
    found = lost_in(result, name)
    assert found and found[0]["samples"] is None and found[0]["amount"] > 100_000
    assert any(found[0]["from"] <= gap["to"] and gap["from"] <= found[0]["to"] for gap in overflows)
    assert len(found) < account(result, name)["delivered"] / 4


def test_a_finding_is_printed_while_the_capture_runs(daemon):
    with Background(GAVIAL, "check", daemon.target, "-m", 1, "-F", 0, "-n", 0) as check:
        for _ in range(100):
            if "samples were lost" in check.log:
                break
            overflow(daemon, ("sh", "-c", "for i in $(seq 100); do /bin/true; done"))
            gavial("info", daemon.target, "-d", "200ms", "-F", 0)
        assert f"{SWITCH} samples were lost" in check.log and "Failed:" not in check.log
        assert "Failed:" in check.finish(signal.SIGINT, status=1)


HOPS = 20
HOP = (PYTHON, "-Sc", "import ctypes, os\n"
       f"os.sched_setaffinity(0, [{CPUS[0]}])\nctypes.CDLL(None).prctl(15, b'hopper')\n"
       f"for i in range({HOPS}): os.sched_setaffinity(0, [{CPUS[:2]}[1 - i % 2]])")


@pytest.fixture
def two_cpus():
    if len(CPUS) < 2:
        pytest.skip("a migration needs two CPUs")


@pytest.mark.usefixtures("two_cpus")
def test_a_filter_means_the_same_on_the_board_and_in_a_file(gav):
    test = f'comm ~ "hop*" && !(dest_cpu != {CPUS[1]})'
    live = json.loads(gavial("migrate", "local", "--json", "--filter", test, "--", *HOP).stdout)
    run(GAVIALD, "-o", gav, "--wakeups", "-F", 0, "--", *HOP)
    saved = gavial_json("migrate", gav, "--filter", test)
    for result in live, saved:
        assert [(m["from_cpu"], m["to_cpu"]) for m in result["matrix"]] == [tuple(CPUS[:2])]
        assert HOPS // 2 - 1 <= result["total"] <= HOPS // 2
        assert [task["comm"] for task in result["tasks"]] == ["hopper"]
    assert "has no field 'dest'" in gavial("migrate", gav, "--filter", "dest == 1", status=2).stderr
    assert "call-graph=fp" in gavial("migrate", gav, "-g", status=3).stderr


@pytest.mark.usefixtures("two_cpus")
def test_a_mover_outside_the_scope_is_given_no_stack(tmp_path):
    # A running thread that changes its own affinity is moved by a migration thread.
    done = gavial("migrate", "local", "-g", "--detail", "--flame-graph", tmp_path / "moves.html",
                  "--command-only", "--filter", 'comm ~ "hop*"', "--", *HOP)
    assert f"leave out {HOPS} of {HOPS} migrations" in done.stderr
    assert "[unknown]" not in done.stdout and "most common stack" not in done.stdout


def test_a_file_without_migrations_says_how_to_record_them(gav):
    run(GAVIALD, "-o", gav, "-d", "10ms", "-F", 0)
    assert "record with --wakeups" in gavial("migrate", gav, status=3).stderr
    assert "--audit" in gavial("check", FIXTURES / "format-1-arm64.gav").stdout
