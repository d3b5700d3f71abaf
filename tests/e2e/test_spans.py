"""Spans of pairs and marker ids, and all that reads spans, whatever made them."""

import os
import signal

import pytest

from tests.support.exporter import Exporter
from tests.support.flight import Flight
from tests.support.perfetto import Trace
from tests.support.probed import NAP, SLOW, finished, rows, tally
from tests.support.programs import (GAVIAL, GAVIALD, Background, Recorder, dump, gavial,
                                    gavial_json, run)

pytestmark = pytest.mark.usefixtures("probed")
HANDLE = "--probe", "./calls:handle"
SLEEPS = "syscalls:sys_enter_clock_nanosleep", "syscalls:sys_exit_clock_nanosleep"


def record(gav, *options, command="./calls plain 100"):
    gavial("record", "local", "-o", gav, *options, "--", "sh", "-c", f"exec {command}")
    return gav


def spans(source, *options):
    return rows(gavial_json("spans", source, "--slowest", 500, *options))


def test_a_pair_is_the_same_live_and_afterwards(gav, tmp_path):
    pair = "--pair", f"sleep={SLEEPS[0]}..{SLEEPS[1]}"
    assert tally(spans(record(gav, *pair))["sleep"]) == (2, 0)
    plain = record(tmp_path / "plain.gav", "-e", ",".join(SLEEPS))
    assert spans(plain) == {}
    times = [event["time"] for event in dump(plain) if event["event"] in SLEEPS]
    assert [(span["from"], span["to"]) for span in finished(spans(plain, *pair)["sleep"])] == list(
        zip(times[::2], times[1::2]))
    assert spans(plain) == {}
    assert "has no event" in gavial("spans", plain, "--probe", "irq", status=2).stderr


def test_a_pair_works_on_a_perf_data(tmp_path):
    data = tmp_path / "perf.data"
    run("perf", "record", "-o", data, "-e", ",".join(SLEEPS), "./calls", "plain", 100)
    row = spans(data, "--pair", f"sleep={SLEEPS[0]}..{SLEEPS[1]}")["sleep"]
    assert tally(row) == (2, 0) and row["total_ns"] >= 2 * SLOW


def test_a_field_pairs_across_processes(gav):
    record(gav, "--pair", "life=sched:sched_process_fork..sched:sched_process_exit/child_pid=pid",
           command="sh -c 'sleep 0.2 & sleep 0.05; wait'")
    longer, shorter = (span["to"] - span["from"] for span in finished(spans(gav)["life"]))
    assert longer >= 200_000_000 and longer > shorter >= 50_000_000


def test_an_id_follows_a_frame_from_process_to_process(gav, tmp_path):
    script = tmp_path / "frames.sh"
    script.write_text("".join(f"{GAVIAL} mark {words}\n" for words in [
        "--begin --id 1 frame", "--id 1 taken", "--begin --id 2 frame", "--id 2 taken",
        "--begin --id 9223372036854775807 frame", "--end --id 2 frame", "--id 2 shown",
        "--end --id 1 frame", "--id 1 shown"]))
    record(gav, "--pair", "trip=marker:taken..marker:shown/id", command=f"sh {script}")
    found = spans(gav)
    assert (tally(found["frame"]), tally(found["trip"])) == ((2, 1), (2, 0))
    for row in found.values():
        first, second = finished(row)
        assert (first["args"], second["args"]) == ({"id": 1}, {"id": 2})
        assert first["from"] < second["from"] < second["to"] < first["to"]


def test_a_span_across_a_gap_is_unsure(daemon, gav, probed):
    with Recorder(daemon.target, gav, "--probe", f"{probed}/calls:fibonacci",
                  "--mmap-pages", "16K") as recorder:
        daemon.signal(signal.SIGSTOP)
        run("./calls", "recursion", 15)
        daemon.signal(signal.SIGCONT)
        recorder.stop()
    row = spans(gav)["fibonacci"]
    assert row["unsure"] > 0 and row["unfinished"] == 0 and row["count"] < 1973
    assert all(span["args"]["n"] < 15 for span in row["slowest"])


def test_why_explains_the_slowest_call(gav):
    record(gav, *HANDLE, "--preset", "latency", "--call-graph", "no")
    slowest = spans(gav)["handle"]["slowest"][0]
    delay = gavial_json("why", gav, "--span", "handle")["delays"][0]
    assert (delay["name"], delay["from"], delay["to"]) == ("handle", slowest["from"], slowest["to"])
    assert delay["notable"] and "slept until a timer was due" in delay["causes"][0]["text"]


@pytest.mark.parametrize("probe, command, limit, passes", [
    ("handle", "plain 100", "max-latency = 20ms", False),
    ("handle", "plain 100", "max-latency = 5s", True),
    ("may_jump", "jumps 8", "max-latency = 5s", False),
    ("nap", "plain 1", "max-latency = 5s", False),
])
def test_a_budget_limits_calls_and_passes_only_what_was_seen(gav, tmp_path, probe, command, limit,
                                                             passes):
    record(gav, "--probe", f"./calls:{probe}", command=f"./calls {command}")
    (tmp_path / "budget").write_text(f"[span {probe}]\n{limit}\n")
    result = gavial_json("check", gav, "--budget", tmp_path / "budget", status=(0, 1))
    assert [line["passed"] for line in result["budget"]] == [passes]


def test_diff_compares_calls(tmp_path):
    old = record(tmp_path / "old.gav", "--probe", "./calls:nap", command="./calls tails 20")
    same = gavial_json("diff", old, old)["spans"]
    assert {row["figure"] for row in same} == {"span_p50", "span_p99", "span_max"}
    assert not any(row["significant"] for row in same)
    pairs = {"old": "sys_exit_clock_nanosleep..sys_enter",
             "new": "sys_enter_clock_nanosleep..sys_exit"}
    for name, events in pairs.items():
        record(tmp_path / f"{name}.gav", "--pair",
               "step=syscalls:" + events.replace("..", "..syscalls:") + "_clock_nanosleep",
               command="./calls paced 60")
    row, = (row for row in gavial_json("diff", old, tmp_path / "new.gav")["spans"]
            if row["figure"] == "span_p50")
    assert (row["name"], row["verdict"]) == ("step", "more") and row["new"] > 0.9 * NAP > row["old"]


def test_exports_keep_the_spans(gav, tmp_path):
    record(gav, "--probe", "./calls:fibonacci", command="./calls recursion 6")
    row = spans(gav)["fibonacci"]
    for kind in "perfetto", "gav", "perf":
        gavial("export", gav, "--format", kind, "-o", tmp_path / kind)
    assert sorted(piece[2:] for piece in Trace(tmp_path / "perfetto").slices
                  if piece[1] == "fibonacci") == [
        (span["from"], span["to"]) for span in finished(row)]
    assert spans(tmp_path / "gav")["fibonacci"] == row
    script = run("perf", "script", "-i", tmp_path / "perf").stdout
    assert script.count("probe:fibonacci:") == script.count("probe:fibonacci__return:") == 25


def test_a_range_has_whole_spans(gav):
    record(gav, *HANDLE)
    whole = spans(gav)["handle"]["slowest"][0]
    middle = (whole["from"] + whole["to"]) // 2
    part = spans(gav, "--from", f"{middle / 1e9:.9f}", "--to", f"{middle / 1e9 + 0.001:.9f}")
    assert part["handle"]["slowest"] == [whole]


@pytest.mark.parametrize("function, scene, ongoing", [("handle", "plain 20", False),
                                                      ("nap", "hangs 1", True)])
def test_a_long_call_or_a_hung_one_saves_a_snapshot(tmp_path, probed, function, scene, ongoing):
    with Flight(tmp_path / "snapshots", "--probe", f"{probed}/calls:{function}",
                "--trigger", f"span:{function}:25ms") as flight:
        with Background("./calls", *scene.split()):
            snapshot = flight.await_snapshot()
    slowest = spans(snapshot)[function]["slowest"][0]
    assert slowest["unfinished"] == ongoing and slowest["to"] - slowest["from"] >= 25_000_000
    delay = gavial_json("why", snapshot)["delays"][0]
    assert delay["triggered"] and (delay["name"], delay["from"]) == (function, slowest["from"])


def test_quick_calls_and_calls_that_were_left_save_none(tmp_path, probed):
    with Flight(tmp_path / "snapshots", "--probe", f"{probed}/calls:may_jump",
                "--probe", f"{probed}/calls:tail_*", "--trigger", "span:*:2s") as flight:
        run("./calls", "jumps", 12)
        run("./calls", "tails", 2)
        run("sleep", 2.3)
        assert flight.settle()["snapshots"] == []


def test_a_marked_span_fires_the_trigger(tmp_path):
    with Flight(tmp_path / "snapshots", "--trigger", "span:upd*:50ms") as flight:
        gavial("mark", "--begin", "update")
        assert list(spans(flight.await_snapshot())) == ["update"]


def test_the_exporter_has_a_histogram_of_calls(daemon, tmp_path, probed):
    with Exporter(tmp_path, f"[one]\ntarget = {daemon.target}\nlive-rate = 50ms\n"
                            f"probe = {probed}/calls:handle\nbuckets = 25ms, 10s\n") as exporter:
        exporter.await_total(1, "link_up")
        run("./calls", "plain", 100)
        metrics = exporter.await_total(100, "span_seconds_count", span="handle")
    assert metrics.total("span_seconds_count") == 100
    assert metrics.total("span_seconds_bucket", le="0.025") <= 98
    assert metrics.total("span_seconds_sum") >= 2 * SLOW / 1e9
    run("promtool", "check", "metrics", input=metrics.text)


def test_names_from_a_board_stay_text(gav, tmp_path):
    odd = tmp_path / "odd"
    run("objcopy", "--redefine-sym", "handle=han\033[31mdle", "calls", odd)
    run(GAVIALD, "-o", gav, "--probe", f"{odd}:han?[[]*", "--", odd, "plain", 3)
    for command in "spans", "dump", "info":
        said = gavial(command, gav, env={**os.environ, "NO_COLOR": "1"})
        assert "\033" not in said.stdout + said.stderr and "31mdle" in said.stdout
    assert [row["count"] for row in spans(gav).values()] == [3]
