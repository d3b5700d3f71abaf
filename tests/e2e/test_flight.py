"""The flight recorder: its history, its triggers and its snapshots."""

import shutil
import signal
import time

import pytest

from tests.support.flight import PLANTED, Flight, plant
from tests.support.kernel import CPUS, workload
from tests.support.network import Cut, Cutter
from tests.support.programs import (GAVIAL, GAVIALD, WORKLOAD, Background, Daemon, Recorder,
                                    account, assert_balanced, gavial, gavial_json, run,
                                    wait_for)

pytestmark = pytest.mark.usefixtures("privileged")

SECOND = 10**9


@pytest.fixture
def shelf(tmp_path):
    return tmp_path / "snapshots"


def switches_of(capture, measured):
    rows = gavial_json("report", capture, "--pid", measured["pid"], "--from", measured["from"],
                       "--to", measured["to"])["threads"]
    return next(row["switches"] for row in rows if row["tid"] == measured["tid"])


@pytest.mark.threads
def test_a_snapshot_stands_alone_long_after_its_tasks_were_born(shelf, gav):
    # The ring holds a whole burst, which a sanitized daemon drains more slowly than it comes.
    with Flight(shelf, "--buffer", "256K", "-F", 997, "--mmap-pages", "8M") as flight, \
            Background(WORKLOAD, "periodic", 600, CPUS[0]) as old:
        born = time.monotonic_ns()
        wait_for(lambda: workload("pingpong", 20000, CPUS[-1]) and time.monotonic_ns()
                 - flight.list()["recorder"]["history_ns"] > born + SECOND // 2, "it to forget")
        assert flight.list()["recorder"]["history_size"] <= 256 << 10
        measured = workload("pingpong", 500)
        info = flight.take(gav, "--after", "200ms")
    assert_balanced(info)
    assert (info["mode"], info["stop_reason"], info["cause"]["kind"]) == (
        "flight", "snapshot", "request")
    assert born < info["from"] < measured["from"] and account(info)["dropped"] == 0
    assert info["to"] >= info["cause"]["time"] + SECOND // 5
    assert abs(switches_of(gav, measured) - measured["voluntary"] - measured["involuntary"]) <= 2
    names = [row["name"] for row in gavial_json("top", gav, "--pid", old.pid)["functions"]]
    assert names and not [name for name in names if name.startswith("[unknown")]
    assert gavial("check", gav).returncode == 0


@pytest.mark.threads
def test_a_signal_a_marker_and_a_filtered_tracepoint_each_save_one(shelf, tmp_path):
    with Flight(shelf, "--trigger", "marker:under*", "--live-rate", "20ms", "--trigger",
                'event:sched:sched_process_exit:comm == "doomed"') as flight:
        gavial("mark", "overrun")
        run(shutil.copy("/bin/true", tmp_path / "spared"))
        asked = time.time_ns()
        flight.signal(signal.SIGUSR1)
        flight.await_snapshot(1)
        saved_by = time.time_ns()
        gavial("mark", "underrun 7")
        flight.await_snapshot(2)
        run(shutil.copy("/bin/true", tmp_path / "doomed"))
        flight.await_snapshot(3)
        listed = flight.list()
        gavial("snapshot", flight.target, "--fetch", 2, cwd=tmp_path)
        last = gavial_json("info", flight.target, "--snapshot", "last")
        said = gavial("snapshot", flight.target, "--fetch", "../x", status=2).stderr
        text = gavial("snapshot", flight.target, "--list").stdout
    assert [trigger["fired"] for trigger in listed["recorder"]["triggers"]] == [1, 1]
    assert [(saved["name"], saved["cause"]["text"]) for saved in listed["snapshots"]] == [
        ("000001-signal.gav", None), ("000002-marker.gav", "underrun 7"),
        ("000003-event.gav", "sched:sched_process_exit")]
    assert asked <= listed["snapshots"][0]["realtime"] <= saved_by
    assert (tmp_path / "000002-marker.gav").read_bytes() == flight.await_snapshot(2).read_bytes()
    assert last["cause"]["kind"] == "event" and "no snapshot '../x'" in said
    assert "underrun 7" in text
    for saved in shelf.iterdir():
        assert_balanced(gavial_json("info", saved))


@pytest.mark.real_time(bears_ms=4)
@pytest.mark.parametrize("kind, fired, spared", [("hog", "wait", None),
                                                 ("compute", "cycle", "wait"),
                                                 ("mutex", "cycle", "wait")])
def test_a_late_thread_fires_its_trigger(shelf, gav, kind, fired, spared):
    with Flight(shelf, "--trigger", "wait:aud*:15ms", "--trigger", "cycle:audio:15ms") as flight:
        planted = plant(kind)
        cause = gavial_json("info", flight.await_snapshot())["cause"]
        firings = flight.take(gav)["firings"]
    assert (cause["tid"], cause["comm"]) == (planted["audio"], "audio")
    ours = {firing["kind"]: firing for firing in firings
            if planted["from"] <= firing["time"] <= planted["to"]}
    assert spared not in ours
    assert planted["from"] <= ours[fired]["from"] <= planted["from"] + 4_000_000


def test_a_thread_that_is_still_stuck_fires(shelf):
    with Flight(shelf, "--trigger", "cycle:audio:100ms") as flight, \
            Background(PLANTED, "stuck", CPUS[-1]) as stuck:
        cause = gavial_json("info", flight.await_snapshot())["cause"]
        assert stuck.process.poll() is None
    assert (cause["kind"], cause["tid"], cause["ongoing"]) == ("cycle", stuck.pid, True)
    assert abs(cause["period_ns"] - 2_000_000) < 500_000


def test_a_thread_on_time_fires_nothing(shelf, gav):
    with Flight(shelf, "--trigger", "wait:audio:200ms", "--trigger", "cycle:audio:200ms") as flight:
        plant("none")
        time.sleep(0.3)
        assert [firing["kind"] for firing in flight.take(gav)["firings"]] == ["request"]


def test_a_recording_waits_for_its_trigger_and_gets_the_window(daemon, gav):
    with Recorder(daemon.target, gav, "--flight", "--trigger", "marker",
                  "--after", "100ms") as waiting:
        measured = workload("pingpong", 500)
        assert not gav.exists()
        gavial("mark", "now")
        assert "marker fired" in waiting.finish()
    info = gavial_json("info", gav)
    assert_balanced(info)
    assert info["stop_reason"] == "trigger" and switches_of(gav, measured) > 0
    assert info["to"] >= info["cause"]["time"] + SECOND // 10


def test_a_client_leaves_a_recorder_running_and_stops_it(shelf, gav):
    with Daemon("--snapshots", shelf) as daemon:
        assert "no flight recorder" in gavial("snapshot", daemon.target, "-o", gav, status=3).stderr
        gavial("record", daemon.target, "--flight")
        assert "running already" in gavial("record", daemon.target, "--flight", status=3).stderr
        measured = workload("pingpong", 500)
        assert "saved 000001-request.gav" in gavial("snapshot", daemon.target, "--save").stderr
        assert "--snapshot-interval" in gavial("snapshot", daemon.target, "--save", status=3).stderr
        gavial("snapshot", daemon.target, "--stop")
        assert gavial_json("snapshot", daemon.target, "--list")["recorder"] is None
    assert switches_of(shelf / "000001-request.gav", measured) > 0


def test_another_daemon_of_the_board_reaches_the_recorder(shelf, gav, tmp_path):
    place = "--flight-socket", tmp_path / "run/socket"
    with Background(GAVIALD, "--flight", "--snapshots", shelf, *place) as recorder, \
            Daemon(*place, "--snapshots", tmp_path / "its own") as service:
        recorder.wait_for_line("the flight recorder runs")
        gavial("snapshot", service.target, "-o", gav, "--save")
        assert "no client may stop it" in gavial("snapshot", service.target, "--stop",
                                                 status=3).stderr
        recorder.finish(signal.SIGTERM)
    assert gav.read_bytes() == (shelf / "000001-request.gav").read_bytes()
    assert gavial_json("info", gav)["daemon"]["pid"] == recorder.pid


def test_a_saved_snapshot_is_fetched_over_a_link_that_drops(shelf, gav):
    with Flight(shelf) as flight:
        wait_for(lambda: workload("pingpong", 30000, CPUS[-1]) and
                 flight.list()["recorder"]["history_size"] > 600 << 10, "a long history")
        gavial("snapshot", flight.target, "--save")
        with Cutter(flight.target, [Cut("reset", 300_000), Cut("flip", 9000)]) as link:
            gavial("snapshot", link.target, "--fetch", "last", "-o", gav, "--no-fetch")
    assert link.made == 2 and gav.read_bytes() == flight.await_snapshot().read_bytes()


@pytest.mark.parametrize("command, message", [
    ([GAVIAL, "record", "local", "--trigger", "late:audio"], "no kind of trigger"),
    ([GAVIAL, "record", "local", "--trigger", "wait:audio"], "a name and a time"),
    ([GAVIAL, "record", "local", "--flight"], "add -o FILE"),
    ([GAVIAL, "info", "local", "--flight", "--one-shot"], "only one of"),
    ([GAVIAL, "info", "local", "--after", "1s"], "add --flight"),
    ([GAVIAL, "record", "local", "-oa", "--trigger", "wait:a:1ms", "-C", 0], "leave out --cpu"),
    ([GAVIAL, "snapshot", "local"], "add -o FILE"),
    ([GAVIAL, "snapshot", "local", "--list", "--stop"], "two things at once"),
    ([GAVIALD, "--flight-log", "x", "--stdio"], "add --flight"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_bad_usage(command, message, tmp_path):
    assert message in run(*command, status=2, cwd=tmp_path).stderr
