"""Each export is read back, by its real consumer where that can be had, with equal totals."""

import csv
import os
import re
import shutil
import subprocess
from collections import Counter

import pytest

from tests.support import captures
from tests.support import gav as reader
from tests.support import perf
from tests.support import perf_data as made
from tests.support.kernel import CPUS
from tests.support.perf import dump
from tests.support.perf_data import START, comm, switch, tick
from tests.support.perfetto import Trace
from tests.support.programs import GAVIAL, SWITCH, TOP, WORKLOAD, account, gavial, gavial_json, run

UNKNOWN_TID = 0x7fff0000
OFF_CPU = ("runnable_ns", "sleeping_ns", "uninterruptible_ns", "unknown_ns")


@pytest.fixture(scope="module")
def capture(privileged, tmp_path_factory):
    """Switches, wakeups, stacks, another tracepoint, counters, polled values and markers."""
    path = tmp_path_factory.mktemp("export") / "run.gav"
    mark = f"{GAVIAL} mark"
    gavial("record", "local", "-o", path, "--command-only", "-g", "--wakeups", "-m", "8M", "-e",
           "sched:sched_process_exec,page-faults", "--", "sh", "-c",
           f"{mark} --begin work; {WORKLOAD} pingpong 300; {mark} --value -2.5 depth; "
           f"nice -n -20 {WORKLOAD} spin 0.3 {CPUS[0]}; {mark} =done; {mark} --end work")
    return path


@pytest.fixture(scope="module")
def events(capture):
    return dump(capture)


@pytest.fixture
def export(tmp_path):
    def write(source, name, *options):
        gavial("export", source, "-o", tmp_path / name, *options)
        return tmp_path / name
    return write


@pytest.fixture
def lossy(tmp_path):
    return made.write(tmp_path / "lossy.data", comm(5, b"five"), comm(6, b"six"),
                      switch(0, 0, 0, 5), switch(0, 100, 5, 6), made.lost(0, 400, 7),
                      switch(0, 400, 6, 5), switch(0, 1000, 5, 0), switch(1, 0, 0, 8))


def usage(source, *options):
    report = gavial_json("report", source, *options)
    return report["threads"], report["cpus"]


def run_times(source, *options):
    times = Counter()
    for row in usage(source, *options)[0]:
        times[row["tid"]] += row["run_ns"]
    return +times


def middle(events):
    times = [event["time"] for event in events if event["event"] == "cpu-clock"]
    return "--from", f"{times[len(times) // 3]}ns", "--to", f"{times[len(times) * 2 // 3]}ns"


def plain(events):
    return [{**event, "stack": [frame["address"] for frame in event["stack"]]} for event in events]


def functions(source, *options):
    """Self and total samples by name, which several libraries may have."""
    found = {}
    for row in gavial_json("top", source, "-n", 0, *options)["functions"]:
        own, total = found.get(row["name"], (0, 0))
        found[row["name"]] = own + row["self"], total + row["total"]
    return found


def test_a_whole_gav_is_the_same_capture(capture, events, export):
    copy = export(capture, "copy.gav")
    assert plain(dump(copy)) == plain(events)
    assert usage(copy) == usage(capture)
    assert functions(copy) == functions(capture)
    assert gavial_json("info", copy)["events"] == gavial_json("info", capture)["events"]
    assert account(gavial_json("info", copy))["counted"] > 0


def test_a_part_gives_the_report_of_that_part(capture, events, export):
    part = export(capture, "part.gav", *middle(events))
    assert plain(event for event in dump(part) if event["event"] != "counters") == \
        plain(event for event in dump(capture, *middle(events)) if event["event"] != "counters")
    (threads, cpus), (whole_threads, whole_cpus) = usage(part), usage(capture, *middle(events))
    assert cpus == whole_cpus and threads
    # A wait that began before the part is unknown in it, and so is a thread that did nothing else.
    threads, whole_threads = ([row for row in rows if row["run_ns"] or row["switches"]]
                              for rows in (threads, whole_threads))
    for thread, whole in zip(threads, whole_threads, strict=True):
        for key in whole.keys() - {*OFF_CPU, "latency"}:
            assert thread[key] == whole[key], key
        assert sum(map(thread.get, OFF_CPU)) == sum(map(whole.get, OFF_CPU))
        assert thread["runnable_ns"] <= whole["runnable_ns"]
    assert gavial_json("info", part)["complete"]


def test_the_counters_of_a_part_start_with_it(capture, events, export):
    def faults(*source):
        return next(counter["value"] for counter in gavial_json("stat", *source)["counters"]
                    if counter["name"] == "page-faults")
    part = export(capture, "part.gav", *middle(events)[:2])
    assert 0 < faults(part) == faults(capture, *middle(events)[:2]) < faults(capture)


def test_a_part_knows_who_ran_though_no_switch_lies_in_it(lossy, export):
    part = export(lossy, "part.gav", "--from", "+300ns", "--to", "+900ns", "--cpu", 1)
    assert run_times(part) == {8: 600}
    assert [cpu["unknown_ns"] for cpu in usage(part)[1]] == [600, 0]


@pytest.mark.parametrize("cut", [("--from", "+150ns"), ("--to", "+150ns")])
def test_a_part_keeps_the_doubt_of_a_missing_switch(tmp_path, export, cut):
    source = made.write(tmp_path / "broken.data", switch(0, 0, 0, 5), switch(0, 100, 5, 6),
                        switch(0, 200, 7, 5), switch(0, 300, 5, 0))
    assert run_times(export(source, "part.gav", *cut)) == {5: 100}


def test_other_tasks_keep_only_their_switches(capture, events, export):
    # By id: a name selects a thread only from shortly before it was given.
    spin = "--pid", next(event["pid"] for event in events
                         if event["comm"] == "spin" and event["event"] == "cpu-clock")
    part = export(capture, "part.gav", *spin)
    sampled = {event["comm"] for event in dump(part) if event["event"] == "cpu-clock"}
    assert {"spin"} <= sampled <= {"spin", "workload", "nice", "sh"}
    assert usage(part, *spin)[0] == usage(capture, *spin)[0] != []
    assert "exported for some tasks" in gavial("info", part).stderr


def test_a_selection_keeps_no_stack_of_another_task(export):
    source, planted = captures.planted("mutex")
    holder = planted["holder"]

    def stacked(path):
        """How many events of each thread have a stack, which is more than their own address."""
        return Counter(event["tid"] for event in dump(path) if len(event.get("stack") or []) > 1)

    whole = stacked(source)
    assert whole[holder] and whole[planted["audio"]]
    for name in "part.gav", "part.data":
        assert stacked(export(source, name, "--pid", holder)) == {holder: whole[holder]}
    rows = rows_of(export(source, "part.csv", "--pid", holder))
    assert {int(row["tid"]) for row in rows if ";" in row["stack"]} == {holder}
    trace = Trace(export(source, "part.pftrace", "--pid", holder))
    assert {tid for tid, stack in trace.samples if len(stack) > 1} == {holder}


def test_a_perf_export_ends_where_its_truncated_source_does(gav, export):
    whole = captures.capture("hog").read_bytes()
    gav.write_bytes(whole[:len(whole) * 8 // 10])
    ends = [gavial_json("report", source)["to"] for source in (gav, export(gav, "cut.data"))]
    assert ends[0] == ends[1]


def test_a_long_perf_data_becomes_epochs_that_a_second_reader_reads(tmp_path, export):
    source = made.write(tmp_path / "long.data", *(switch(0, i * 10**8, 5 + i % 2, 6 - i % 2)
                                                  for i in range(200)))
    copy = export(source, "long.gav")
    assert dump(copy) == dump(source) and usage(copy) == usage(source)
    epochs = [frame.message() for frame in reader.frames(copy.read_bytes()) if frame.type == 3]
    assert len(epochs) == 4 and all(epoch.running[0].tid in (5, 6) for epoch in epochs[1:])


def test_names_and_unwound_stacks_travel(privileged, tmp_path, export):
    program, source = tmp_path / "program", tmp_path / "dwarf.gav"
    (tmp_path / "program.c").write_text(
        "volatile long n;\n__attribute__((noinline)) void inner(void) { while (++n < 1L << 27); }\n"
        "int main(void) { inner(); return n == 0; }\n")
    run("cc", "-O2", "-g", "-o", program, tmp_path / "program.c")
    here = {"env": {**os.environ, "XDG_CACHE_HOME": str(tmp_path / "cache")}}
    gavial("record", "local", "-o", source, "--command-only", "--call-graph", "dwarf", "--",
           program, **here)
    only = ("--comm", "program")
    before = functions(source, *only)
    assert before["main"][1] >= before["inner"][0] > 10
    copy, data = export(source, "copy.gav", *only), export(source, "perf.data", *only)
    text = perf.read("script", "-i", data, "--no-inline", "-F", "event,ip,sym")
    assert len(re.findall(r" inner\n\s+\w+ main\n", text)) == before["inner"][1]

    program.unlink()
    shutil.rmtree(tmp_path / "cache", ignore_errors=True)
    assert "inner" not in functions(source, *only)
    assert functions(copy, *only) == before
    assert "program.c:2" in gavial("top", copy, "--by", "line").stdout


def test_perf_reads_every_event(capture, events, export):
    data = export(capture, "perf.data")
    known = ("sched:", "cpu-clock")
    assert perf.events(data) == Counter(
        (-1 if event["cpu"] is None else event["cpu"], event["time"],
         event["event"] if event["event"].startswith(known) else "gavial:event")
        for event in events)
    text = perf.read("script", "-i", data, "-G")
    assert re.search(r"gavial:event: .*=done", text) and "gavial:event: memory:available" in text
    assert re.search(rf"sched_process_exec: filename={WORKLOAD} ", text)


def test_perf_report_has_the_counts_of_top(capture, export):
    text = perf.read("report", "-i", export(capture, "perf.data"), "--stdio", "-n", "-g", "none",
                     "--no-children", "--no-inline", "--sort", "comm,dso")
    table = text.partition("of event 'cpu-clock'")[2].partition("# Samples")[0]
    rows = re.findall(r"^ +[\d.]+% +(\d+) +(.*?) +(\S+) *$", table, re.M)
    assert sum(int(row[0]) for row in rows) == gavial_json("top", capture)["total_samples"]
    ours = gavial_json("top", capture, "--by", "library", "--comm", "spin", "-n", 0)
    theirs = Counter()
    for count, name, library in rows:
        theirs[library.replace(".kallsyms", "")] += int(count) * (name == "spin")
    busiest, count = theirs.most_common(1)[0]
    assert count > 10
    assert count == next(row["self"] for row in ours["functions"] if row["name"] == busiest)


def test_perf_sched_has_the_run_times_of_report(lossy, capture, export):
    data = export(capture, "perf.data")
    row = next(row for row in usage(capture)[0] if row["comm"] == "pong")
    assert perf.run_times(data)[row["tid"]][0] == row["switches"] > 100
    assert "pong" in perf.read("sched", "latency", "-i", data)
    slices = made.write(lossy, comm(5, b"five"), switch(0, 0, 0, 5), switch(0, 7000, 5, 0),
                        switch(0, 9000, 0, 5), switch(0, 12000, 5, 0))
    assert perf.run_times(export(export(slices, "made.gav"), "made.data"))[5] == (2, 10)


def test_gaps_survive_perf_data(lossy, export):
    data = export(lossy, "again.data")
    assert usage(data) == usage(lossy)
    assert gavial_json("info", data)["ring_lost"] == 7


def test_a_32_bit_board_is_read_by_this_perf(export):
    source = TOP / "tests/fixtures/armhf.data"
    data = export(export(source, "armhf.gav"), "armhf.data")
    fields = ("script", "-G", "-F", "trace:cpu,time,trace", "-F", "sw:cpu,time", "-i")
    assert perf.read(*fields, data) == perf.read(*fields, source)
    assert "next_comm=sleep" in perf.read(*fields, data)


@pytest.mark.parametrize("part", [False, True])
def test_perfetto_has_the_run_times_of_report(capture, events, export, part):
    options = middle(events) if part else ()
    times = Trace(export(capture, "run.pftrace", *options)).run_times()
    cpus = usage(capture, *options)[1]
    assert times.pop(0) == sum(cpu["idle_ns"] for cpu in cpus)
    for cpu in cpus:
        assert times.pop(UNKNOWN_TID + cpu["cpu"], 0) == cpu["unknown_ns"]
    assert times == run_times(capture, *options)


def test_perfetto_has_wakeups_samples_values_and_markers(capture, events, export):
    def named(name):
        return [event for event in events if event["event"] == name]
    trace = Trace(export(capture, "run.pftrace"))
    assert [(item.pid, item.target_cpu) for item in trace.events("sched_waking")] == \
        [(event["fields"]["pid"], event["fields"]["target_cpu"])
         for event in named("sched:sched_waking")] != []
    assert len(trace.events("sched_migrate_task")) == len(named("sched:sched_migrate_task"))
    assert [item.field[0].str_value for item in trace.events("generic")] == \
        [event["fields"]["filename"] for event in named("sched:sched_process_exec")] != []
    pong = next(row for row in usage(capture)[0] if row["comm"] == "pong")
    assert trace.threads[pong["tid"]] == (pong["pid"], "pong")

    top = gavial_json("top", capture, "-n", 0)
    assert sum(len(stack) - (stack[0] == "[cut short]")
               for _, stack in trace.samples) == top["total_frames"]
    assert Counter(tid for tid, _ in trace.samples) == Counter(e["tid"] for e in named("cpu-clock"))

    assert [(time, value) for track, time, value in trace.values
            if track == "Board/memory:available"] == \
        [(event["time"], event["fields"]["value"]) for event in named("memory:available")] != []
    last = {track: value for track, _, value in trace.values}
    assert sum(value for track, value in last.items() if "page-faults on CPU" in track) == \
        gavial_json("stat", capture)["counters"][0]["value"]
    assert -2.5 in [value for track, value in last.items() if track.endswith("/depth")]
    slices = {name: (begin, end) for _, name, begin, end in trace.slices}
    assert slices["work"][0] < slices["=done"][0] < slices["work"][1]


def test_perfetto_shows_a_gap_as_neither_a_task_nor_idle(lossy, export):
    trace = Trace(export(lossy, "lossy.pftrace"))
    assert +trace.run_times() == {5: 700, UNKNOWN_TID: 300, 8: 1000}
    assert trace.slices == [("Gaps/CPU 0", "lost", START + 100, START + 400)]


def rows_of(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file, strict=True))


def test_csv_has_every_event(capture, events, export):
    rows = [row for row in rows_of(export(capture, "run.csv")) if row["event"] != "gap"]
    assert [(int(row["time_ns"]), row["event"], row["tid"]) for row in rows] == \
        [(event["time"], event["event"], "" if event["tid"] is None else str(event["tid"]))
         for event in events]
    stacks = [row["stack"].removeprefix("'") for row in rows if row["event"] == "cpu-clock"]
    assert Counter(stack.rpartition(";")[2] for stack in stacks) == \
        +Counter({name: own for name, (own, _) in functions(capture).items()})
    assert "-2.5" in [row["value"] for row in rows]


def test_csv_has_run_times_and_gaps(lossy, export):
    assert [(row["event"], row["tid"], row["duration_ns"], row["next_comm"])
            for row in rows_of(export(lossy, "lossy.csv", "--cpu", 0))] == [
        (SWITCH, "0", "", "five"), (SWITCH, "5", "100", "six"), ("gap", "", "300", ""),
        (SWITCH, "6", "", "five"), (SWITCH, "5", "600", "swapper")]


def test_a_name_stays_text(tmp_path, export):
    names = [b'=1+1,"x"', b" @cmd", b"a\nb\x1b\xff"]
    source = made.write(tmp_path / "names.data", *(comm(5 + i, name) + tick(0, i, 5 + i)
                                                   for i, name in enumerate(names)))
    assert [row["comm"] for row in rows_of(export(source, "names.csv"))] == \
        ["'=1+1,\"x\"", "' @cmd", r"a\x0ab\x1b\xff"]
    assert Trace(export(source, "names.pftrace")).threads[7] == (7, r"a\x0ab\x1b\xff")


def test_profiles_have_every_sample(capture):
    lines = gavial("export", capture, "--format", "folded", "-o", "-").stdout.splitlines()
    assert sum(int(line.split()[-1]) for line in lines) == \
        gavial_json("top", capture)["total_samples"] > 0


@pytest.mark.parametrize("kind", ["gav", "perfetto", "perf", "csv", "pprof", "folded"])
def test_a_pipe_gets_what_a_file_gets(tmp_path, export, kind):
    source = made.write(tmp_path / "a.data", comm(5, b"five"), switch(0, 0, 0, 5), tick(0, 9, 5))
    piped = subprocess.run([GAVIAL, "export", source, "-f", kind.upper(), "-o", "-"],
                           capture_output=True, check=True)
    assert piped.stdout == export(source, "out", "-f", kind).read_bytes() != b""
    assert "No space" in gavial("export", source, "-f", kind, "-o", "/dev/full", status=3).stderr


@pytest.mark.parametrize("options, words", [
    ((), "no output"),
    (("-o", "out.txt"), "does not tell the format"),
    (("-o", "out", "-f", "json"), "the formats are gav, "),
    (("-o", "out.csv", "--off-cpu"), "for pprof and folded"),
    (("-o", "lossy.data"), "the source itself"),
])
def test_bad_usage_writes_nothing(lossy, tmp_path, options, words):
    assert words in gavial("export", lossy, *options, status=2, cwd=tmp_path).stderr
    assert os.listdir(tmp_path) == [lossy.name]
