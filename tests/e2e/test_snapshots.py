"""The folder of snapshots: which are saved, which make room, and their dates."""

import dataclasses
import os
import re
import shutil
import signal
import stat
import time
from pathlib import Path

import pytest

from tests.support import gav
from tests.support.flight import Flight
from tests.support.kernel import CPUS, workload
from tests.support.perfetto import Trace
from tests.support.programs import GAVIAL, assert_balanced, gavial, gavial_json, run, wait_for

pytestmark = pytest.mark.usefixtures("privileged")

SECOND = 10**9
PERFETTO_REALTIME, PERFETTO_BOOTTIME = 1, 6
# Other programs of this machine add little to such a history.
QUIET = "--pid", 1, "--live-rate", "20ms"


@pytest.fixture
def shelf(tmp_path):
    return tmp_path / "snapshots"


def names(shelf):
    return sorted(os.listdir(shelf))


def texts(capture):
    return [firing["text"] for firing in gavial_json("info", capture)["firings"]
            if firing["kind"] == "marker"]


def save(flight, count=1):
    for _ in range(count):
        gavial("snapshot", flight.target, "--save")


def grow_history(flight, size):
    wait_for(lambda: workload("pingpong", 30000, CPUS[-1]) and
             flight.list()["recorder"]["history_size"] > size, "a long history")


def edit_summary(path, edit):
    frames = list(gav.frames(path.read_bytes()))
    summary = frames[0].message()
    edit(summary)
    frames[0] = gav.Frame(frames[0].type, 0, summary.SerializeToString())
    path.write_bytes(gav.PREAMBLE + b"".join(frame.pack() for frame in frames))


def test_they_are_limited_in_number_and_size(shelf):
    with Flight(shelf, "--max-snapshots", 2, "--snapshot-space", "400K",
                "--buffer", "1M") as flight:
        save(flight, 3)
        assert names(shelf) == ["000002-request.gav", "000003-request.gav"]
        grow_history(flight, 600 << 10)
        save(flight)
    assert sum(path.stat().st_size for path in shelf.iterdir()) <= 400 << 10
    assert_balanced(gavial_json("info", shelf / "000004-request.gav"))


def test_they_and_the_log_are_private(shelf, tmp_path):
    with Flight(shelf, "--flight-log", tmp_path / "log.gav", umask=0) as flight:
        save(flight)
        wait_for((tmp_path / "log.gav").exists, "the log")
        assert [stat.S_IMODE(path.stat().st_mode) for path in (
            shelf, flight.await_snapshot(), tmp_path / "log.gav")] == [0o700, 0o600, 0o600]


def test_a_firing_within_the_interval_is_saved_when_its_turn_comes(shelf):
    with Flight(shelf, "--trigger", "marker", "--snapshot-interval", "1s", *QUIET) as flight:
        began = time.monotonic()
        gavial("mark", "first")
        flight.await_snapshot(1)
        gavial("mark", "second")
        second = flight.await_snapshot(2)
        assert time.monotonic() - began >= 1
    assert names(shelf) == ["000001-marker.gav", "000002-marker.gav"]
    assert gavial_json("info", second)["cause"]["text"] == "second"
    assert texts(second) == ["first", "second"]


def test_a_frequent_trigger_does_not_delay_a_rare_one_and_a_stop_saves_what_waits(shelf):
    with Flight(shelf, "--trigger", "marker:often*", "--trigger", "marker:rare",
                "--snapshot-interval", "1h", *QUIET) as flight:
        gavial("mark", "often 1")
        flight.await_snapshot(1)
        for text in "often 2", "often 3", "rare":
            gavial("mark", text)
        flight.await_snapshot(2)
        wait_for(lambda: flight.list()["pending"] == 1, "the rare one to be done")
        assert "1 snapshot is still to be" in gavial("snapshot", flight.target, "--list").stdout
    assert [gavial_json("info", shelf / name)["cause"]["text"] for name in names(shelf)] == [
        "often 1", "rare", "often 2"]
    assert texts(shelf / "000003-marker.gav") == ["often 1", "often 2", "often 3", "rare"]


def test_a_waiting_firing_is_saved_before_the_history_loses_it(shelf):
    with Flight(shelf, "--trigger", "marker", "--snapshot-interval", "1h", "--buffer", "1M",
                "--live-rate", "20ms") as flight:
        gavial("mark", "first")
        flight.await_snapshot(1)
        gavial("mark", "second")
        wait_for(lambda: workload("pingpong", 10000, CPUS[-1]) and
                 (shelf / "000002-marker.gav").exists(), "the second snapshot")
        assert texts(shelf / "000002-marker.gav")[-1] == "second"

        # That used up its next turn, so the rate holds, and the loss is told.
        gavial("mark", "third")
        wait_for(lambda: workload("pingpong", 30000, CPUS[-1]) and flight.list()["unsaved"],
                 "the history to be overwritten")
        listed = flight.list()
    assert (listed["unsaved"], len(listed["snapshots"])) == (1, 2)
    assert "third" in listed["last_unsaved"]["cause"]


def test_a_storm_of_firings_saves_one_snapshot_and_one_more_at_the_end(shelf):
    with Flight(shelf, "--trigger", "event:sched:sched_switch", "--snapshot-interval", "1h",
                "--live-rate", "20ms") as flight:
        flight.await_snapshot()
        wait_for(lambda: workload("pingpong", 5000, CPUS[-1]) and
                 flight.list()["recorder"]["triggers"][0]["fired"] > 20000, "the storm")
        assert names(shelf) == ["000001-event.gav"]
    assert names(shelf) == ["000001-event.gav", "000002-event.gav"]


def test_restarts_replace_only_recoveries(shelf, tmp_path):
    log = tmp_path / "log.gav"
    for start in range(5):
        with Flight(shelf, "--max-snapshots", 3, "--flight-log", log, *QUIET) as flight:
            save(flight, 0 if start else 2)
            wait_for(lambda: gavial("info", log, status=(0, 3)).returncode == 0, "the log")
            flight.finish(signal.SIGKILL, -signal.SIGKILL)
    assert names(shelf) == ["000001-request.gav", "000002-request.gav", "000006-recovery.gav"]


def test_a_user_s_markers_replace_only_that_user_s_snapshots(shelf):
    with Flight(shelf, "--max-snapshots", 3, "--trigger", "marker", *QUIET) as flight, \
            open(GAVIAL, "rb") as program:
        for number in range(1, 7):
            # The user may be unable to reach the program by its path.
            user = () if number <= 2 else ("--reuid=65534", "--regid=65534", "--clear-groups")
            run("setpriv", *user, f"/proc/self/fd/{program.fileno()}", "mark", "now",
                pass_fds=[program.fileno()])
            flight.await_snapshot(number)
        listed = flight.settle()["snapshots"]
    assert [(saved["name"], saved["cause"]["uid"]) for saved in listed] == [
        ("000001-marker.gav", 0), ("000002-marker.gav", 0), ("000006-marker.gav", 65534)]


def test_files_that_it_did_not_save_are_left_alone(shelf):
    with Flight(shelf, "--max-snapshots", 1, *QUIET) as flight:
        save(flight)
        mine = ["000003-request.gav", "20261229-keep.gav", "20261230-request.gav"]
        for name in mine:
            shutil.copy(flight.await_snapshot(), shelf / name)
        (shelf / ".draft-notes.txt").write_text("mine")
        save(flight, 2)
        assert [saved["name"] for saved in flight.list()["snapshots"]] == ["000004-request.gav"]
    assert names(shelf) == sorted([*mine, ".draft-notes.txt", "000004-request.gav"])


def test_snapshots_without_a_number_inside_are_listed_and_rotated(shelf):
    def as_released(summary):
        summary.window.ClearField("number")
        summary.window.ClearField("cause_clocks")

    with Flight(shelf, "--max-snapshots", 2, *QUIET) as flight:
        save(flight, 2)
        date = flight.list()["snapshots"][1]["realtime"]
        for path in shelf.iterdir():
            edit_summary(path, as_released)
            path.chmod(0o640)
        save(flight)
        listed = flight.list()["snapshots"]
    assert [saved["name"] for saved in listed] == names(shelf) == [
        "000002-request.gav", "000003-request.gav"]
    assert listed[0]["realtime"] == pytest.approx(date, abs=SECOND // 1000)
    assert stat.S_IMODE((shelf / "000002-request.gav").stat().st_mode) == 0o600


def test_on_a_full_disk_old_ones_make_room_and_the_list_says_so(shelf):
    shelf.mkdir()
    mount = 'mount -t tmpfs -o size=8M none "$0" && exec "$@"'
    with Flight(shelf, *QUIET, wrapper=("unshare", "--mount", "sh", "-c", mount, shelf)) as flight:
        seen = Path(f"/proc/{flight.pid}/root{shelf}")
        save(flight, 6)
        assert not flight.list()["disk_full"]
        with open(seen / "filler", "wb", buffering=0) as filler:
            filler.write(bytes(8 << 20))
        assert "is full" in gavial("snapshot", flight.target, "--list").stdout
        blocks = {path.name: path.stat().st_blocks for path in sorted(seen.glob("*.gav"))}
        save(flight)
        # The oldest have gone, and no more of them than the new one needed.
        needed = (seen / "000007-request.gav").stat().st_blocks
        while needed > 0:
            needed -= blocks.pop(min(blocks))
        assert names(seen) == [*blocks, "000007-request.gav", "filler"]
        assert gavial_json("info", flight.target, "--snapshot", "last")["complete"]

        for path in seen.glob("*.gav"):
            path.unlink()
        with open(seen / "filler", "ab", buffering=0) as filler:
            filler.write(bytes(8 << 20))
        assert "is full" in gavial("snapshot", flight.target, "--save", status=3).stderr
        assert "1 snapshot could not be saved" in gavial("snapshot", flight.target, "--list").stdout
        assert os.listdir(seen) == ["filler"]


def set_to_1970(summary):
    """As if the wall clock had not been set since the boot."""
    for clocks in summary.clocks, summary.window.cause_clocks:
        clocks.realtime = clocks.boottime


def test_a_snapshot_from_before_the_clock_was_set_gets_its_date_everywhere(shelf, tmp_path):
    with Flight(shelf, *QUIET) as flight:
        save(flight, 2)
        dates = [saved["realtime"] for saved in flight.list()["snapshots"]]
        of_this_boot, of_another = flight.await_snapshot(1), flight.await_snapshot(2)
        edit_summary(of_this_boot, set_to_1970)
        edit_summary(of_another, lambda summary: (
            set_to_1970(summary), setattr(summary, "boot_id", "another")))
        corrected, kept = [saved["realtime"] for saved in flight.list()["snapshots"]]
    assert corrected == pytest.approx(dates[0], abs=SECOND // 1000)
    assert kept <= time.clock_gettime_ns(time.CLOCK_BOOTTIME)

    info = gavial_json("info", of_this_boot)
    assert info["realtime"] + info["cause"]["time"] - info["from"] == pytest.approx(
        corrected, abs=SECOND // 1000)
    date = time.strftime("%F %T UTC", time.gmtime(info["realtime"] // SECOND))
    assert date in gavial("info", of_this_boot).stdout
    assert_exports_are_dated(of_this_boot, tmp_path, info["realtime"] - info["from"])


def assert_exports_are_dated(capture, folder, offset, *selection):
    """`offset` is what turns a capture's time into a date."""
    for name, options in ("part.gav", ()), ("perf.data", ("--format", "perf")):
        gavial("export", capture, "-o", folder / name, *options, *selection)
        info = gavial_json("info", folder / name)
        assert info["realtime"] - info["from"] == offset, name
    header = run("perf", "report", "--header-only", "-f", "-i", folder / "perf.data").stdout
    date, time_ = re.search(r"reference time: .* = (\S+) \(TOD\) = (\S+) ", header).groups()
    assert float(date) - float(time_) == pytest.approx(offset / SECOND, abs=0.001)
    gavial("export", capture, "-o", folder / "a.pftrace", *selection)
    clocks, = Trace(folder / "a.pftrace").clocks
    assert clocks[PERFETTO_REALTIME] - clocks[PERFETTO_BOOTTIME] == offset


def test_a_step_of_the_clock_dates_the_part_of_a_capture_before_it(daemon, tmp_path):
    capture = tmp_path / "stepped.gav"
    gavial("record", daemon.target, "-o", capture, "-d", "300ms", *QUIET)
    info = gavial_json("info", capture)
    step = gav.message_classes()["Clocks"](**info["clocks"][0])
    for name in "monotonic", "boottime", "realtime":
        setattr(step, name, getattr(step, name) + info["duration_ns"])
    step.realtime += 86400 * SECOND
    *frames, end = gav.frames(capture.read_bytes())
    frames += [gav.Frame(9, end.sequence, step.SerializeToString()),
               dataclasses.replace(end, sequence=end.sequence + 1)]
    capture.write_bytes(gav.PREAMBLE + b"".join(frame.pack() for frame in frames))
    assert_exports_are_dated(capture, tmp_path, step.realtime - step.monotonic,
                             "--to", info["from"] + SECOND // 20)
