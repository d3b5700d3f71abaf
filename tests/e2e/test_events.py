"""Choosing events: tracepoints, filters, periods, stacks, scopes and gavial list."""

import json
import os
import shlex
import sys
from pathlib import Path

import pytest

from tests.support.counters import OTHER_FAULTS, PAGES, TOUCHED, TOUCHER, Toucher, counters, value
from tests.support.gav import messages
from tests.support.programs import (FAULTY_GAVIALD, GAVIAL, SWITCH, WORKLOAD, Daemon, Recorder,
                                    account, dump, gavial, gavial_json, run)

pytestmark = pytest.mark.usefixtures("privileged")

WRITE = "syscalls:sys_enter_write"
WRITER = [sys.executable, "-Sc", "import os\nfd = os.open('/dev/null', os.O_WRONLY)\n"
          "for i in range(300): os.write(fd, b'x' * (77, 78, 79)[i % 3])"]
QUIET = ["--no-sched", "-F", "0", "--command-only"]


def record(gav, *options, **more):
    return gavial("record", "local", "-o", gav, *options, **more)


def events(gav, name):
    lines = gavial("dump", gav, "--json").stdout.splitlines()
    return [event for event in (json.loads(line) for line in lines if f'"{name}"' in line)
            if event["event"] == name]


def names(gav):
    return {event["name"] for event in gavial_json("info", gav)["events"] if event["cpus"]}


def test_a_filter_belongs_to_the_last_e_and_the_ledger_balances(gav):
    record(gav, *QUIET, "-e", WRITE, "--filter", "count > 76", "--filter", "count < 79",
           "-e", "syscalls:sys_exit_write", "--", *WRITER)
    sizes = sorted(event["fields"]["count"] for event in events(gav, WRITE))
    assert sizes == [77] * 100 + [78] * 100
    info = gavial_json("info", gav)
    assert account(info, WRITE)["counted"] == 200
    assert account(info, "syscalls:sys_exit_write")["counted"] == 300
    assert info["balanced"] and SWITCH not in names(gav)


def test_a_glob_adds_to_the_default_group_and_strings_and_arrays_decode(gav):
    record(gav, "-e", "sched:sched_process_e*, raw_syscalls:sys_enter", "--command-only",
           "--wakeups", "--", *WRITER)
    assert names(gav) >= {SWITCH, "cpu-clock", "sched:sched_process_exec", "sched:sched_waking",
                          "sched:sched_process_exit", "sched:sched_wakeup_new",
                          "sched:sched_migrate_task"}
    assert WRITER[0] in [event["fields"]["filename"]
                         for event in events(gav, "sched:sched_process_exec")]
    calls = [event["fields"]["args"] for event in events(gav, "raw_syscalls:sys_enter")]
    assert sum(len(arguments) == 6 and arguments[2] == 79 for arguments in calls) == 100


def test_a_period_drives_the_sampling_in_place_of_the_timer(gav):
    record(gav, "--command-only", "-e", "page-faults", "-c", 100, "--", TOUCHER, PAGES)
    assert "cpu-clock" not in names(gav)
    assert account(gavial_json("info", gav), "page-faults")["counted"] is None
    threads = gavial_json("report", gav)["threads"]
    samples = {thread["comm"]: thread["samples"] for thread in threads}
    for name, share in ("early", 1), ("late", 2), ("child", 3):
        assert samples[name] == pytest.approx(share * PAGES / 100, abs=os.cpu_count() + 1)


def test_runtime_counts_nanoseconds_and_gives_one_sample_a_hit(gav):
    name = "sched:sched_stat_runtime"
    record(gav, "-e", name, "--audit", "--", WORKLOAD, "spin", 0.1, 0)
    line = account(gavial_json("info", gav), name)
    runtime = sum(event["fields"]["runtime"] for event in events(gav, name))
    assert line["counted"] is None and line["lost"] == 0
    assert runtime > 20e6 and line["delivered"] < runtime / 1000


def test_stacks_are_for_the_timer_and_for_the_events_that_ask(gav):
    record(gav, "--command-only", "-g", "-e", f"{WRITE}/call-graph=fp/,syscalls:sys_exit_write",
           "--", *WRITER)
    writes, ticks = events(gav, WRITE), events(gav, "cpu-clock")
    assert len(writes) == 300 and ticks and all(event["stack"] for event in writes + ticks)
    plain = events(gav, "syscalls:sys_exit_write")
    assert len(plain) == 300 and not any(len(event["stack"]) > 1 for event in plain)


def test_rings_grow_with_stacks(daemon, gav):
    def ring(*options):
        with Recorder(daemon.target, gav, "-F", 1, "-p", daemon.pid, *options) as recorder:
            spans = [line.split()[0].split("-") for line
                     in Path(f"/proc/{daemon.pid}/maps").read_text().splitlines()
                     if "perf_event" in line]
            recorder.stop()
        return max(int(end, 16) - int(start, 16) for start, end in spans) >> 20
    assert [ring(), ring("-g"), ring("--call-graph", "dwarf,4096")] == [1, 4, 16]


def test_a_process_has_its_old_and_new_threads_and_the_scheduler_stays_wide(daemon, gav):
    with Toucher() as toucher, Toucher() as other:
        with Recorder(daemon.target, gav, "-p", toucher.pid, "-e", "faults/period=1/") as recorder:
            faults = toucher.touch()
            other.touch()
            info = recorder.stop()
    line = account(info, "faults")
    assert line["counted"] == line["delivered"] + line["lost"] == pytest.approx(faults, abs=20)
    seen = {event["event"] for event in dump(gav, "-p", other.pid) if event["pid"] == other.pid}
    assert SWITCH in seen and not seen & {"faults", "cpu-clock"}


def test_a_capture_ends_with_its_process(daemon, gav):
    with Toucher() as toucher, Recorder(daemon.target, gav, "-p", toucher.pid) as recorder:
        toucher.process.stdin.close()
        toucher.process.wait()
        recorder.finish()
    assert gavial_json("info", gav)["stop_reason"] == "process_exited"


def test_a_cpu_that_is_left_out_is_unknown_and_still_names_its_tasks(gav):
    hop = "taskset -c 0 sleep 0.01; taskset -pc 1 $$ >/dev/null; "
    hop += f"exec {shlex.quote(str(TOUCHER))} 10"
    record(gav, "-C", 0, "--", "sh", "-c", hop)
    report = gavial_json("report", gav)
    left_out = report["cpus"][1]
    assert left_out["busy_ns"] == left_out["idle_ns"] == 0 < left_out["unknown_ns"]
    assert {gap["cpu"] for gap in report["gaps"] if gap["reason"] == "excluded"} == set(
        range(1, len(report["cpus"])))
    assert {event["cpu"] for event in events(gav, SWITCH)} == {0}
    assert b"toucher" in {task.comm for message in messages(gav.read_bytes(), "SideBand")
                          for task in message.tasks}


def test_a_reports_selection_is_the_scope_of_its_capture():
    info = gavial_json("info", "local", "-d", "50ms", "-C", 1, "-p", os.getpid())
    assert info["scope"] == "process" and "'cpu'" in str(info["options"])


def test_what_the_board_lacks_is_named_and_the_rest_go_on(gav):
    done = record(gav, "-d", "20ms", "-e", "sched:sched_wakin,page-fualts,sched_process_fork",
                  "-e", WRITE, "--filter", "nonesuch == 1", "-e", "sched:sched_process_exit")
    notes = str(gavial_json("info", gav)["notes"])
    for words in ("mean sched:sched_waking", "mean page-faults", "mean sched:sched_process_fork",
                  "refuses the filter 'nonesuch == 1'"):
        assert words in done.stderr and words in notes
    assert "sched:sched_process_exit" in names(gav) and WRITE not in names(gav)


def test_a_filtered_switch_tells_no_run_times(gav):
    done = record(gav, "-e", SWITCH, "--filter", "prev_state == 1", "--", "sleep", 0.02)
    assert "run times are unknown" in done.stderr and events(gav, SWITCH)
    assert {(cpu["busy_ns"], cpu["idle_ns"]) for cpu in gavial_json("report", gav)["cpus"]} == {
        (0, 0)}


@pytest.mark.parametrize("options, status, words", [
    ("-e nope:nope,nothing", 3, "none of the 2 events opens"),
    ("-e 'nope:*'", 3, "has no event nope:*"),
    ("-e sched:..", 3, "has no event"),
    ("-e ../../etc/passwd", 2, "--event"),
    ("-e msr/../", 2, "is not a term"),
    ("-e cpu/event=1", 2, "closing /"),
    ("-e cs,,faults", 2, "not the name of an event"),
    ("-e '{cs,faults}'", 2, "braces"),
    ("-e cs --filter x", 2, "must follow the -e of a tracepoint"),
    ("-c 5", 2, "needs an event"),
    ("--call-graph lbr", 2, "none of fp, dwarf"),
    ("--call-graph dwarf,1M", 2, "65528"),
    ("-G ../../etc", 2, "not the name of a cgroup"),
    ("-G no/such/group", 3, "cgroup"),
    ("-p 1 -G a", 2, "the scope is one of"),
    ("-p 2147483647", 3, "no process 2147483647"),
    ("-C 4000", 2, "no CPU 4000"),
    ("--command-only", 2, "needs a command"),
])
def test_bad_requests(gav, options, status, words):
    assert words in record(gav, "-d", "20ms", *shlex.split(options), status=status).stderr
    assert not gav.exists()


def test_an_old_kernel_derives_the_loss_of_each_event(gav):
    with Daemon(program=FAULTY_GAVIALD, env=os.environ | {"FAULT_OLD": "1"}) as daemon:
        options = ["-m", 1, "--live-rate", 0, "-e", "faults/period=1/,cs", "--read-at-switch"]
        with Toucher() as toucher, Recorder(daemon.target, gav, "-p", toucher.pid,
                                            *options) as recorder:
            faults = toucher.touch()
            line = account(recorder.stop(), "faults")
    assert line["delivered"] + line["lost"] == pytest.approx(faults, abs=20)


def test_list_has_what_tracefs_has():
    offers = {offer["name"]: offer for offer in gavial_json("list", "local")["events"]}
    formats = run("unshare", "-m", "sh", "-c", "mount -t tracefs none /sys/kernel/tracing; "
                  "cd /sys/kernel/tracing/events; ls */*/format").stdout.split()
    assert {name for name in offers if offers[name]["kind"] == "tracepoint"} == {
        ":".join(path.split("/")[:2]) for path in formats if not path.startswith("ftrace/")}
    assert sum(offer["kind"] == "software" for offer in offers.values()) == 9
    assert {"name": "prev_comm", "type": "char[16]"} in offers[SWITCH]["fields"]
    assert {"name": "filename", "type": "char[]"} in offers["sched:sched_process_exec"]["fields"]
    text = gavial("list", "local", "sched_switch", "sw").stdout
    assert "next_pid" in text and "page-faults" in text and "sched_waking" not in text


@pytest.fixture
def two_kinds_of_core(tmp_path):
    """Runs gavial over a made-up sysfs, whose PMUs are the software one under other names."""
    for pmu, cpus, listed in ("big", "0", ["touches", "own"]), ("little", "1-4095", ["touches"]):
        files = {"type": "1", "cpus": cpus, "format/event": "config:0-7"}
        for name, text in (files | {f"events/{name}": "event=0x2" for name in listed}).items():
            path = tmp_path / "pmus" / pmu / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text + "\n")
    script = 'mount --bind "$0" /sys/bus/event_source/devices && exec "$@"'
    return lambda *words: run("unshare", "-m", "sh", "-c", script, tmp_path / "pmus", GAVIAL,
                              *words)


def test_an_event_is_opened_for_each_kind_of_core(two_kinds_of_core, gav):
    each = f"taskset -c 0 {TOUCHER} {PAGES}; taskset -c 1 {TOUCHER} {PAGES}"
    two_kinds_of_core("record", "local", "-o", gav, *QUIET, "-e",
                      "touches,own,little/event=2/,r2,big/nope/", "--", "sh", "-c", each)
    result = gavial_json("stat", gav, "--per-cpu")
    for name, cpus in ("touches", 2), ("r2", 2), ("own", 1), ("little/event=2/", 1):
        assert 0 <= value(result, name) - cpus * TOUCHED < 3 * OTHER_FAULTS
    assert value(result["cpus"][1], "own") is None
    assert "no event big/nope/" in counters(result)["big/nope/"]["error"]
    assert "big/own/" in two_kinds_of_core("list", "local", "pmu").stdout


def test_the_latency_preset_shows_the_signal_that_ends_a_thread(gav):
    record(gav, "--preset", "latency", "--call-graph", "no", "--command-only", "--",
           "sh", "-c", "kill -KILL $$")
    assert [event["fields"]["sig"] for event in events(gav, "signal:signal_deliver")] == [9]
