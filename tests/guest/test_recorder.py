"""What a flight recorder does on a board where nothing runs but the test's own programs."""

import contextlib
import json

import pytest

from tests.guest.checks import check_counts, need
from tests.guest.client import events
from tests.guest.daemon import install, serve
from tests.guest.fixtures import x86  # noqa: F401
from tests.support.programs import assert_balanced, gavial, gavial_json, run

SECOND = 10**9
SHELF = "/tmp/recorder-snapshots"


@pytest.fixture
def board(x86):  # noqa: F811
    yield x86
    x86.run(f"rm -rf {SHELF}")


@contextlib.contextmanager
def flight(guest, options=""):
    with serve(guest, options=f"--flight --snapshots {SHELF} --after 50ms {options}") as daemon:
        guest.wait_until(lambda: "recorder runs" in daemon.process.output, "the recorder")
        yield daemon


def take(daemon, path, *options):
    gavial("snapshot", daemon.target, "-o", path, *options)
    return gavial_json("info", path)


def test_by_default_it_has_no_timer_and_wakes_once_a_second(board, tmp_path):
    with flight(board) as daemon:
        # A snapshot waits for the work of the start, such as the reading of /proc.
        take(daemon, tmp_path / "first.gav")
        # A new process would give the daemon work, so the shell does all by itself.
        script = f"""while read _; do
            read up _ </proc/uptime; total=0
            for file in /proc/{daemon.process.pid}/task/*/status; do
                while read key count; do
                    case $key in voluntary*) total=$((total + count)) ;; esac
                done <$file
            done
            echo $up $total
        done"""
        told = run("sh", "-c", '(sleep 3; echo; sleep 3; echo) | "$@"', "sh",
                   *board.ssh(script)).stdout
        began, before, ended, after = map(float, told.split())
        info = take(daemon, tmp_path / "whole.gav")
        part = take(daemon, tmp_path / "part.gav", "--before", "1s")
    # The search for markers in other network namespaces comes every 5 seconds. It wakes a
    # worker, which waits for the kernel's RCU up to twice, and then the loop.
    assert ended - began > 2 and after - before <= ended - began + 1 + 4
    assert "cpu-clock" not in [event["name"] for event in info["events"]]
    assert info["from"] < part["from"] <= part["cause"]["time"] - SECOND
    assert_balanced(part)


def logged_until(guest, log, copy):
    """The file is missing for a moment each time that a new one begins."""
    guest.run(f"cat {log} >/tmp/log-copy.gav", check=False)
    told = gavial("info", "--json", guest.get("/tmp/log-copy.gav", copy), status=(0, 3)).stdout
    return json.loads(told)["to"] if told else 0


@pytest.mark.parametrize("medium", ["tmpfs", "disk"])
def test_the_history_survives_kill_9(board, tmp_path, medium):
    need(board, "workload")
    with board.mounted_disk() if medium == "disk" else contextlib.nullcontext("/run") as top, \
            board.spawn("sh -c 'printf veteran >/proc/$$/comm; kill -STOP $$'") as old:
        log = f"{top}/history/log.gav"
        board.run(f"mkdir {top}/history")
        options = (f"--flight-log {log} --buffer 128K --live-rate 200ms "
                   "-e syscalls:sys_enter_write --filter 'count == 7'")
        with flight(board, options) as daemon:
            second = board.run(f"{install(board)} --flight --listen unix:/tmp/second {options}",
                               check=False)
            board.run(f"until [ -e {log}.old ]; do dd if=/dev/zero of=/dev/null bs=7 count=3000; "
                      "sleep 0.2; done")
            told = board.output("workload count 50")
            old.signal("KILL")
            old.wait()
            ended = json.loads(board.output("workload count 1"))["time"]
            board.wait_until(lambda: logged_until(board, log, tmp_path / "log.gav") > ended,
                             "the log to catch up")
            daemon.process.signal("KILL")
            daemon.process.wait()
        with flight(board, options) as daemon:
            listed = gavial_json("snapshot", daemon.target, "--list")["snapshots"]
            daemon.process.signal("TERM")
            daemon.process.wait()
        left = board.output(f"ls {top}/history; rm -r {top}/history")
    assert second.returncode == 3 and "another gaviald" in second.stderr
    assert [saved["cause"]["kind"] for saved in listed] == ["recovery"] and left == "log.gav.lock"
    saved = board.get(f"{SHELF}/000001-recovery.gav", tmp_path / "saved.gav")
    assert gavial_json("info", saved)["stop_reason"] == "recovered"
    assert saved.stat().st_size > 128 << 10
    check_counts(saved, told)
    assert events(saved, "--comm", "veteran")[0]["time"] > json.loads(told)["time"]
