"""perf.data as a SOURCE: real recordings against perf itself, and made ones with known faults."""

import os
import random
import shlex
import struct
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from tests.support import gav as reader
from tests.support import perf
from tests.support import perf_data as made
from tests.support.kernel import CPUS, with_tracefs
from tests.support.perf import dump
from tests.support.perf_data import ROUND, START, comm, switch, tick
from tests.support.programs import (GAVIAL, SWITCH, TOP, WORKLOAD, Background, account, gavial,
                                    gavial_json, run)

ARMHF = TOP / "tests/fixtures/armhf.data"
PINGPONG = ("--", WORKLOAD, "pingpong", 300)
BOTH = ("-a", "-e", SWITCH, "-e", "cpu-clock", "-m", "8M", *perf.QUICKLY)


@pytest.fixture
def data(tmp_path):
    return tmp_path / "perf.data"


def events(source):
    return Counter((event["cpu"], event["time"], event["event"]) for event in dump(source))


def gaps(result):
    return [(gap["cpu"], gap["from"] - START, gap["to"] - START, gap["reason"])
            for gap in result["gaps"]]


def run_times(source):
    return {row["tid"]: row["run_ns"] for row in gavial_json("report", source)["threads"]}


@pytest.mark.parametrize("form", ["file", "file -z", "pipe", "pipe -z"])
def test_every_form_has_the_events_that_perf_finds(privileged, data, form):
    packing = form.split()[1:]
    if form.startswith("file"):
        perf.record(data, *BOTH, *packing, *PINGPONG)
    else:
        with data.open("wb") as out:
            subprocess.run(with_tracefs("perf", "record", "--no-bpf-event", "-o", "-", *BOTH,
                                        *packing, "--", "sleep", "0.05"),
                           stdout=out, stderr=subprocess.DEVNULL, check=True)
    found = events(data)
    assert found and found == perf.events(data)
    times = [event["time"] for event in dump(data)]
    assert times == sorted(times)
    piped = run("sh", "-c", f"cat {shlex.quote(str(data))} | {GAVIAL} info --json -")
    assert piped.stdout == gavial("info", "--json", data).stdout
    assert '"complete": true' in piped.stdout


def test_report_has_the_run_times_of_timehist(privileged, data, tmp_path):
    """The thread sleeps as the recording starts and ends, since timehist drops those slices."""
    script = ("import time\nprint('ready', flush=True)\ninput()\n"
              "for _ in range(100): sum(range(20000)); time.sleep(0.001)\n"
              "open('done', 'w').close()\ninput()")
    os.mkfifo(tmp_path / "go")
    os.mkfifo(tmp_path / "done")
    with open(tmp_path / "go", "r+b", buffering=0) as go, \
            Background(sys.executable, "-c", script, stdin=go, cwd=tmp_path) as worker:
        worker.wait_for_line("ready")
        perf.record(data, "-a", "-e", SWITCH, "-m", "8M", *perf.QUICKLY, "--", "sh", "-c",
                    'echo >"$0/go"; cat "$0/done"; sleep 0.2', tmp_path)
    row = next(row for row in gavial_json("report", data)["threads"] if row["tid"] == worker.pid)
    switches, run_us = perf.run_times(data)[worker.pid]
    # Where the kernel skipped a switch, timehist guesses and gavial does not.
    running, doubt = {}, 0
    for event in dump(data):
        tid, since = running.get(event["cpu"], (None, 0))
        if event["fields"]["prev_pid"] == worker.pid != tid:
            doubt += event["time"] - since
        running[event["cpu"]] = event["fields"]["next_pid"], event["time"]
    assert row["switches"] == switches >= 100
    assert row["run_ns"] > 10**6
    assert (row["run_ns"] + doubt) // 1000 == run_us


def test_the_machine_and_its_binaries_carry_over(privileged, data, gav):
    perf.record(data, "--buildid-all", "-e", "cpu-clock", *PINGPONG)
    gavial("export", data, "-o", gav)
    messages = [(frame.type, frame.message()) for frame in reader.frames(gav.read_bytes())
                if frame.type in (1, 5, 21)]
    summary = messages[0][1]
    assert (summary.hostname, summary.kernel, summary.machine) == tuple(os.uname()[i]
                                                                        for i in (1, 2, 4))
    folder = f"/sys/devices/system/cpu/cpu{CPUS[0]}"
    cpu = summary.cpus[CPUS[0]]
    assert cpu.core_cpus == run("cat", f"{folder}/topology/thread_siblings_list").stdout.strip()
    assert sorted(cache.cpus for cache in cpu.caches) == sorted(
        path.read_text().strip() for path in Path(folder).glob("cache/index*/shared_cpu_list"))

    listed = {line.split()[1]: line.split()[0]
              for line in perf.read("buildid-list", "-i", data).splitlines() if " /" in line or
              "kallsyms" in line}
    mapped = {mapping.path.decode(): mapping.build_id.hex() for kind, message in messages
              if kind == 5 for mapping in message.mappings}
    assert mapped[str(WORKLOAD)] == listed[str(WORKLOAD)]
    kernel = next(message.kernel for kind, message in messages if kind == 21)
    assert kernel.build_id.hex() == mapped["[kernel.kallsyms]_text"] == listed["[kernel.kallsyms]"]
    assert f"{kernel.text:x} T _text\n" in open("/proc/kallsyms").read()


def test_a_recording_of_tasks_shows_no_run_times_and_says_why(privileged, data):
    perf.record(data, "-e", SWITCH, *PINGPONG)
    assert "run times are unknown" in gavial("report", data).stderr
    report = gavial_json("report", data)
    assert sum(row["switches"] for row in report["threads"]) == perf.events(data).total() > 300
    assert not any(row["run_ns"] for row in report["threads"])
    assert not any(cpu["idle_ns"] or cpu["busy_ns"] for cpu in report["cpus"])


def test_samples_without_a_cpu_count_for_their_thread(privileged, data):
    perf.record(data, "-e", "cpu-clock", "--", WORKLOAD, "pingpong", 3000)
    assert "holds no switches" in gavial("report", data).stderr
    samples = perf.read("script", "-i", data, "-F", "tid").split()
    assert {row["tid"]: row["samples"] for row in gavial_json("report", data)["threads"]} == \
        Counter(map(int, samples))
    assert {event["cpu"] for event in dump(data)} == {None}


def test_switch_records_give_run_times(privileged, data):
    perf.record(data, "-e", "dummy", "--switch-events", "--sample-cpu", *PINGPONG)
    report = gavial_json("report", data)
    row = next(row for row in report["threads"] if row["comm"] == "pong")
    assert row["switches"] > 100 and 0 < row["run_ns"] < report["to"] - report["from"]


@pytest.mark.skipif(len(CPUS) < 2, reason="needs two CPUs")
def test_a_cpu_that_was_not_recorded_is_not_idle(privileged, data):
    perf.record(data, "-C", CPUS[0], *BOTH[1:], "--", WORKLOAD, "periodic", 0.1, CPUS[0])
    cpus = {cpu["cpu"]: cpu for cpu in gavial_json("report", data)["cpus"]}
    assert cpus[CPUS[0]]["busy_ns"] > 0
    assert cpus[CPUS[1]]["idle_ns"] == cpus[CPUS[1]]["busy_ns"] == 0 < cpus[CPUS[1]]["unknown_ns"]


def test_a_real_overflow_is_counted_as_perf_counts_it(privileged, data):
    perf.record(data, "-a", "-e", SWITCH, "-m", 1, *perf.QUICKLY, "--", "sh", "-c",
                f"kill -STOP $PPID; {WORKLOAD} pingpong 2000; kill -CONT $PPID; sleep 0.1")
    text = perf.read("script", "-i", data, "--show-lost-events", "-F", "cpu")
    counts = [int(line.split()[-1]) for line in text.splitlines() if "PERF_RECORD_LOST" in line]
    done = gavial("info", data)
    assert sum(counts) > 1000 and "were lost" in done.stderr
    info = gavial_json("info", data)
    assert info["ring_lost"] == sum(counts)
    assert sum(gap["reason"] == "lost" for gap in info["gaps"]) >= len(counts)


def test_a_32_bit_recording():
    """tests/guest/test_perf_data.py made it."""
    assert events(ARMHF) == perf.events(ARMHF)
    switches = [event["fields"] for event in dump(ARMHF) if event["event"] == SWITCH]
    assert len({fields["prev_pid"] for fields in switches
                if fields["prev_comm"] == "sleep" and fields["prev_state"] == 0x20}) == 3
    assert sum(row["run_ns"] > 0 for row in gavial_json("report", ARMHF)["threads"]
               if row["comm"] == "sleep") == 3
    assert {fields["next_prio"] for fields in switches if fields["next_comm"] == "sleep"} == {120}
    assert "armv7l" in gavial("info", ARMHF).stdout


def test_rounds_are_put_in_order_and_names_hold_from_their_time(data):
    made.write(data, comm(5, b"before"), tick(0, 0, 5), tick(0, 30, 5), ROUND,
               tick(0, 50, 5), comm(5, b"after", 20), tick(1, 10, 5), ROUND, tick(1, 40, 5))
    assert [(event["time"] - START, event["comm"]) for event in dump(data)] == \
        [(0, "before"), (10, "before"), (30, "after"), (40, "after"), (50, "after")]


@pytest.mark.parametrize("sized", [False, True])
def test_a_record_may_span_compressed_ones(data, sized):
    records = b"".join(switch(0, time, 5 + time % 2, 6 - time % 2) for time in range(50))
    plain = dump(made.write(data, records))
    assert len(plain) == 50
    assert dump(made.write(data, made.compressed(records, 77, sized))) == plain


def test_loss_is_a_gap_even_if_only_the_totals_tell_of_it(data):
    made.write(data, switch(0, 0, 0, 5), switch(0, 100, 5, 6), made.lost(0, 400, 7),
               switch(0, 400, 6, 5), switch(0, 1000, 5, 0), switch(1, 0, 0, 8),
               switch(1, 600, 8, 9), made.lost_total(0, 7), made.lost_total(1, 3))
    info = gavial_json("info", data)
    assert gaps(info) == [(0, 100, 400, "lost"), (1, 600, 1000, "lost")]
    assert account(info)["lost"] == 10
    assert {tid: ns for tid, ns in run_times(data).items() if ns} == {5: 700, 8: 600}


def test_a_throttled_timer_is_a_gap_that_leaves_the_switches(data):
    made.write(data, switch(0, 0, 0, 5), made.throttle(0, 100, True), made.throttle(0, 300, False),
               made.throttle(0, 800, True), switch(0, 1000, 5, 0))
    assert gaps(gavial_json("info", data)) == [(0, 100, 300, "throttled"),
                                               (0, 800, 1000, "throttled")]
    assert run_times(data) == {5: 1000}


def test_a_cut_gives_all_that_came_before(data):
    made.write(data, *(tick(0, time, 5) for time in range(10)))
    data.write_bytes(data.read_bytes()[:-5])
    assert "truncated" in gavial("info", data).stderr
    assert len(dump(data)) == 9 and not gavial_json("info", data)["complete"]


def test_the_file_of_a_killed_perf_gives_its_samples(data):
    whole = ARMHF.read_bytes()
    offset, size = struct.unpack_from("<QQ", whole, 40)
    data.write_bytes(whole[:48] + bytes(8) + whole[56:offset + size])
    said = gavial("info", data).stderr
    assert "truncated" in said and "formats of its tracepoints are missing" in said
    assert len(dump(data)) == len(dump(ARMHF))


def test_a_malformed_record_costs_only_itself(data):
    made.write(data, tick(0, 0, 5), made.record(9, struct.pack("<Q", made.TIMER_ID)), tick(0, 9, 5))
    assert "damaged at byte" in gavial("info", data).stderr
    assert len(dump(data)) == 2


@pytest.mark.parametrize("content, words", [
    (b"2ELIFREP" + bytes(200), "big-endian"),
    (b"PERFFILE" + bytes(200), "another version"),
    (b"PERFILE2", "within its header"),
    (b"PERFILE2" + struct.pack("<Q", 104) + bytes(20), "within its header"),
    (b"PERFILE2" + struct.pack("<Q", 16), "before its list of events"),
    (made.opening() + made.record(80, struct.pack("<Q", 19)), "perf stat"),
], ids=["endian", "version", "magic", "header", "pipe", "stat"])
def test_what_cannot_be_read_is_named(data, content, words):
    data.write_bytes(content)
    said = gavial("report", data, status=3).stderr
    assert words in said and str(data) in said and "hint" in said


def test_a_recording_by_threads_is_named(privileged, data):
    perf.record(data, "--threads", "-e", "cpu-clock", "--", "true")
    assert "--threads" in gavial("report", data, status=3).stderr
    assert "--threads" in gavial("report", data / "data", status=3).stderr


@pytest.mark.parametrize("rounds", [30, pytest.param(1500, marks=pytest.mark.full)])
def test_damage_never_crashes(data, tmp_path, monkeypatch, rounds):
    # libtraceevent leaks a few bytes of a format that it cannot parse.
    monkeypatch.setenv("ASAN_OPTIONS", "abort_on_error=1:detect_leaks=0")
    chance, statuses = random.Random(rounds), Counter()
    pipe = made.write(data, comm(5, b"five"), switch(0, 0, 0, 5), tick(1, 5, 5), ROUND,
                      made.lost(0, 9, 1), made.throttle(1, 20, True), switch(0, 30, 5, 0), ROUND,
                      made.lost_total(0, 2)).read_bytes()
    for _ in range(rounds):
        content = bytearray(chance.choice([pipe, ARMHF.read_bytes()]))
        for _ in range(chance.randint(1, 6)):
            # The header and the sections lie at the two ends.
            reach = min(len(content), 6000)
            content[chance.randrange(-reach, min(reach, 1500))] = chance.choice([0, 1, 9, 128, 255])
        data.write_bytes(content)
        kind = chance.choice(["gav", "perf", "perfetto", "csv"])
        statuses[gavial("export", data, "-f", kind, "-o", tmp_path / "out", status=(0, 3),
                        errors="replace").returncode] += 1
    assert statuses[0] > rounds / 2, "most damage must reach past the opening"


@pytest.mark.unsanitized
def test_memory_does_not_follow_the_length(data):
    """The limit on memory is half the size of the file."""
    made.write(data, *(b"".join(switch(0, (at * 1000 + i) * 1000, 5 + i % 2, 6 - i % 2)
                                for i in range(1000)) + ROUND for at in range(300)))
    limited = ("prlimit", f"--data={data.stat().st_size // 2}", GAVIAL)
    assert "300,000" in run(*limited, "report", data).stdout
    for kind in "gav", "perf", "perfetto", "csv":
        assert "300,000" in run(*limited, "export", data, "-f", kind, "-o", "/dev/null").stderr


def feature(number, body):
    return made.record(80, struct.pack("<Q", number) + body)


def string(text):
    return struct.pack("<I", len(text) + 1) + text + b"\0"


def shared_ids():
    """The file form, in which each of 4,000 events lists one megabyte of the same id."""
    attr = struct.pack("<IIQQ", 1, 128, 0, 1).ljust(128, b"\0") + struct.pack("<QQ", 104, 2**20)
    attrs_at = 104 + 2**20
    header = struct.pack("<6Q", 104, len(attr), attrs_at, 4000 * len(attr), attrs_at, 0)
    return (b"PERFILE2" + header).ljust(attrs_at, b"\0") + attr * 4000


MANY_CPUS = made.opening() + feature(7, struct.pack("<II", 60000, 60000))
ALL_OF_THEM = b"0-59999"
AMPLIFYING = {
    "cache": lambda: MANY_CPUS + feature(20, struct.pack("<6I", 1, 1, 2, 64, 1, 1) + string(
        b"x" * 60000) + string(b"1K") + string(ALL_OF_THEM)),
    "core": lambda: MANY_CPUS + feature(13, struct.pack("<II", 0, 1) + string(
        ALL_OF_THEM + b",0" * 30000)),
    "pmus": lambda: made.opening() + made.compressed(
        feature(16, struct.pack("<I", 8000) + bytes(64000)) * 500, 2**20, False),
    "ids": shared_ids,
}


@pytest.mark.unsanitized
@pytest.mark.parametrize("kind", AMPLIFYING)
def test_a_small_header_cannot_ask_for_much_memory(data, kind):
    data.write_bytes(AMPLIFYING[kind]())
    said = run("prlimit", f"--data={2**29}", GAVIAL, "info", data, status=3).stderr
    assert ("descriptors" if kind == "ids" else "description of the machine") in said


@pytest.mark.unsanitized
def test_a_long_model_of_cpu_is_not_copied_for_each(data):
    data.write_bytes(made.opening() + feature(7, struct.pack("<II", 10000, 10000)) +
                     feature(8, string(b"x" * 60000)) + tick(0, 0, 5))
    run("prlimit", f"--data={2**29}", GAVIAL, "info", data)


def test_counters_that_ride_on_a_leader_are_the_samples_that_perf_makes_of_them(data, tmp_path):
    perf.record(data, "-e", "{cpu-clock/period=100000/,page-faults}:S", *PINGPONG)
    periods = [int(line.split()[0]) for line in
               perf.read("script", "-i", data, "-F", "period,event").splitlines()
               if "page-faults" in line]
    gavial("export", data, "-o", tmp_path / "again.data")
    assert account(gavial_json("info", data), "page-faults")["delivered"] == len(periods) > 0
    again = perf.read("script", "-i", tmp_path / "again.data", "-F", "period,event")
    assert sorted(int(line.split()[0]) for line in again.splitlines() if "page-faults" in line) == \
        sorted(periods)


def test_the_private_records_of_simpleperf_are_no_damage(data):
    made.write(data, tick(0, 10, 7), made.record(32769, bytes(8)), tick(0, 20, 7))
    assert len(dump(data)) == 2 and gavial_json("info", data)["complete"]


def test_a_generic_event_needs_no_description(data):
    data.write_bytes(b"PERFILE2" + struct.pack("<Q", 16) +
                     made.attr(0, 0, 1000, made.FIELDS, [made.TIMER_ID]) + tick(0, 10, 7))
    assert [event["event"] for event in dump(data)] == ["cycles"]
