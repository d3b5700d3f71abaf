"""gavial stat, against perf stat, getrusage and a workload with a known number of faults."""

import json
import os
import pty
import re
import signal
import subprocess
import termios
import time

import pytest

from tests.support.counters import OTHER_FAULTS, PAGES, TOUCHED, TOUCHER, Toucher, counters, value
from tests.support.programs import (FAULTY_GAVIALD, GAVIAL, WORKLOAD, Background, Daemon, Recorder,
                                    gavial, gavial_json, run)

pytestmark = pytest.mark.usefixtures("privileged")

NINE = ["cpu-clock", "task-clock", "page-faults", "context-switches", "cpu-migrations",
        "minor-faults", "major-faults", "alignment-faults", "emulation-faults"]


def test_a_command_agrees_with_perf_stat_and_getrusage():
    done = gavial("stat", "local", "--json", "--", TOUCHER, PAGES)
    result = json.loads(done.stdout)
    rusage = json.loads(re.search(r"\{.*\}", done.stderr)[0])["faults"]
    perf = int(run("perf", "stat", "-x,", "-e", "page-faults", TOUCHER, PAGES).stderr.split(",")[0])
    assert list(counters(result)) == NINE
    assert 0 <= value(result) - TOUCHED < OTHER_FAULTS
    assert value(result) == pytest.approx(perf, abs=15)
    assert value(result) == pytest.approx(rusage, rel=0.01)
    for counter in result["counters"]:
        assert counter["error"] is None and not counter["scaled"]
        assert counter["time_enabled"] == counter["time_running"] > 0


@pytest.mark.real_time(bears_ms=50)
def test_intervals_and_cpus_add_up_to_the_totals():
    result = gavial_json("stat", "local", "-d", "600ms", "--interval", "200ms", "--per-cpu")
    assert 1 < len(result["intervals"]) <= 4
    for name in NINE:
        assert value(result, name) == sum(value(part, name) for part in result["intervals"])
        assert value(result, name) == sum(value(cpu, name) for cpu in result["cpus"])
    assert len(result["cpus"]) >= len(os.sched_getaffinity(0))
    for cpu in result["cpus"]:
        assert value(cpu, "cpu-clock") == pytest.approx(result["to"] - result["from"], rel=0.2)


def test_threads_are_charged_their_own_faults():
    result = gavial_json("stat", "local", "--per-thread", "--", TOUCHER, PAGES)
    threads = {thread["comm"]: value(thread) for thread in result["threads"]}
    assert set(threads) == {"toucher", "early", "late", "child"}
    for name, share in ("early", 1), ("late", 2), ("child", 3):
        assert 0 <= threads[name] - share * PAGES < 50
    assert sum(threads.values()) == value(result)


def test_a_file_is_counted_by_thread_only_if_it_was_recorded_so(gav):
    def record(*options):
        gavial("record", "local", "-o", gav, *options, "--", TOUCHER, PAGES)
    record()
    assert "-e task-clock" in gavial("stat", gav, status=3).stderr
    record("-e", "cs,page-faults")
    chosen = gavial_json("stat", gav, "-e", "page-*")
    assert list(counters(chosen)) == ["page-faults"] and value(chosen) >= TOUCHED
    assert "no counter cycles" in gavial("stat", gav, "-e", "cycles", status=3).stderr
    assert "--read-at-switch" in gavial("stat", gav, "--comm", "late", status=3).stderr
    record("-e", "page-faults", "--read-at-switch")
    assert 0 <= value(gavial_json("stat", gav, "--comm", "late")) - 2 * PAGES < 50
    assert "page-faults=" in gavial("dump", gav).stdout


def test_a_process_combines_with_cpus(daemon, tmp_path):
    paths = [tmp_path / f"{cpu}.gav" for cpu in (0, 1)]
    with Toucher("taskset", "-c", 1) as toucher:
        options = ["-e", "page-faults", "-p", toucher.pid, "-C"]
        with (Recorder(daemon.target, paths[0], *options, 0) as away,
              Recorder(daemon.target, paths[1], *options, 1) as there):
            faults = toucher.touch()
            away.stop()
            there.stop()
    assert value(gavial_json("stat", paths[0])) == 0
    assert value(gavial_json("stat", paths[1])) == pytest.approx(faults, abs=20)


def test_a_tracepoint_is_counted_with_its_filter():
    result = gavial_json("stat", "local", "-e", "syscalls:sys_enter_write", "--filter",
                         "count == 7", "--", "dd", "if=/dev/zero", "of=/dev/null", "bs=7",
                         "count=123", "status=none")
    assert value(result, "syscalls:sys_enter_write") == 123


def test_a_failure_is_never_zero():
    result = gavial_json("stat", "local", "-e", "cs,page-fautls", "--", "true")
    assert value(result, "page-fautls") is None and value(result, "cs") is not None
    assert "no event page-fautls" in counters(result)["page-fautls"]["error"]
    text = gavial("stat", "local", "-e", "cs,page-fautls", "--", "false").stdout
    assert re.search(r"^page-fautls +- ", text, re.MULTILINE) and "status 1" in text
    assert "mean page-faults" in gavial("stat", "local", "-e", "page-fautls", status=3).stderr


def test_a_cpu_that_fails_is_named():
    with Daemon(program=FAULTY_GAVIALD, env=os.environ | {"FAULT_CPUS": "0"}) as daemon:
        assert "CPU 0 was not counted" in gavial("stat", daemon.target, "-d", "50ms").stdout


@pytest.mark.real_time(bears_ms=50)
def test_a_thread_is_charged_its_cpu_time_interval_by_interval():
    done = gavial("stat", "local", "--json", "--per-thread", "-I", "100ms", "-e", "task-clock",
                  "--", WORKLOAD, "spin", 0.3, 1)
    own = json.loads(re.search(r"\{.*\}", done.stderr)[0])
    parts = [value(thread, "task-clock") for part in json.loads(done.stdout)["intervals"]
             for thread in part["threads"] if thread["tid"] == own["tid"]]
    assert len(parts) >= 2 and sum(parts) > 0.9 * own["cpu_ns"]


@pytest.mark.real_time(bears_ms=100)
def test_keys_pause_resume_and_reset(daemon, tmp_path):
    keyboard, terminal = pty.openpty()
    settings = termios.tcgetattr(terminal)
    with (Toucher() as reset, Toucher() as paused, Toucher() as counted,
          (tmp_path / "out").open("w+") as out):
        pids = ",".join(str(toucher.pid) for toucher in (reset, paused, counted))
        with Background("setsid", "-c", GAVIAL, "stat", daemon.target, "-p", pids, "--json",
                        stdin=terminal, stdout=out) as stat:
            def press(key, answer):
                os.write(keyboard, key)
                stat.wait_for_line(answer)
                time.sleep(0.3)
            stat.wait_for_line("p pauses")
            reset.touch()
            time.sleep(0.3)
            press(b"r", "reset$")
            press(b"p", "paused")
            paused.touch()
            press(b"p", "resumed")
            faults = counted.touch()
            os.write(keyboard, b"q")
            stat.finish()
        result = json.loads((tmp_path / "out").read_text())
    assert value(result) == pytest.approx(faults, abs=20)
    assert [(gap["cpu"], gap["reason"]) for gap in result["gaps"]] == [(None, "paused")]
    assert termios.tcgetattr(terminal) == settings
    os.close(keyboard)
    os.close(terminal)


def test_a_reader_that_joins_counts_from_there(daemon, gav):
    with (Toucher() as toucher,
          Recorder(daemon.target, gav, "-p", toucher.pid, "-e", "faults") as owner):
        with Background(GAVIAL, "stat", daemon.target, "--join", owner.capture_id, "-I", "100ms",
                        stdin=subprocess.DEVNULL) as stat:
            stat.wait_for_line("Time")
            faults = toucher.touch()
            owner.finish(signal.SIGINT)
            total = re.search(r"^faults +([\d,]+)", stat.finish(), re.MULTILINE)[1]
    assert int(total.replace(",", "")) == pytest.approx(faults, abs=20)
