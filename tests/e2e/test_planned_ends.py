"""A capture that stopped before its planned end fails check, and says so everywhere."""

import signal
import subprocess

import pytest

from tests.support import gav as reader
from tests.support.captures import capture
from tests.support.fixtures import FIXTURES
from tests.support.programs import GAVIALD, Daemon, Recorder, gavial, gavial_json, run

WHOLE = FIXTURES / "format-1-arm64.gav"
# An event that never happens, so that no kernel leaves the ledger short.
QUIET = ("--no-sched", "-F", 0, "-e", "syscalls:sys_enter_getpgid", "--filter", "pid == 4000123")


def failures(*source, **more):
    findings = gavial_json("check", *source, status=1, **more)["findings"]
    return [finding["kind"] for finding in findings if finding["fails"]]


@pytest.fixture
def cut(tmp_path):
    data = WHOLE.read_bytes()
    (tmp_path / "cut.gav").write_bytes(data[:len(data) * 9 // 10])
    return tmp_path / "cut.gav"


def test_no_limit_holds_on_the_first_part_of_a_capture(cut, tmp_path):
    (tmp_path / "budget").write_text("[thread *]\ncpu-share = 10000\n")
    limit, = gavial_json("check", cut, "--budget", tmp_path / "budget", status=1)["budget"]
    assert limit["found"] is None and not limit["passed"]
    assert failures(cut) == ["truncated"]
    assert gavial("check", cut, status=1).stdout.splitlines()[-1].startswith("Failed")


@pytest.mark.parametrize("name, options", [("a.gav", ()), ("a.gav", ("--to", "+10ms")),
                                           ("a.data", ())])
def test_it_stays_cut_short_through_an_export(cut, tmp_path, name, options):
    gavial("export", cut, "-o", tmp_path / name, *options)
    assert "truncated" in failures(tmp_path / name)
    gavial("export", WHOLE, "-o", tmp_path / f"whole-{name}", *options)
    assert not gavial_json("info", tmp_path / f"whole-{name}")["cut_short"]


@pytest.mark.parametrize("name", ["a.csv", "a.pftrace"])
def test_an_export_for_other_programs_shows_the_cut(cut, tmp_path, name):
    for source, count in (cut, 1), (WHOLE, 0):
        gavial("export", source, "-o", tmp_path / f"{count}{name}")
        assert (tmp_path / f"{count}{name}").read_bytes().count(b"is cut short") == count


@pytest.mark.parametrize("first", ["whole", "cut"])
def test_joined_captures_are_noticed(cut, tmp_path, first):
    joined = tmp_path / "joined.gav"
    head, tail = (WHOLE if first == "whole" else cut).read_bytes(), capture("hog").read_bytes()
    joined.write_bytes(head + tail)
    assert "concatenated" in failures(joined)
    assert f"tail -c +{len(head) + 1} " in gavial("report", joined).stderr
    with subprocess.Popen(["cat", joined], stdout=subprocess.PIPE) as cat:
        assert "more than one capture" in gavial("report", "-", stdin=cat.stdout).stderr


@pytest.mark.parametrize("options", [("-d", "60s"), ()], ids=["timed", "until-ctrl-c"])
def test_a_daemon_that_is_stopped_cuts_its_captures_short(privileged, gav, options):
    with Daemon() as daemon, Recorder(daemon.target, gav, *QUIET, *options) as recorder:
        daemon.finish(signal.SIGTERM)
        recorder.finish()
    assert failures(gav) == ["truncated"]
    assert "gaviald was told to stop" in gavial("report", gav).stderr


@pytest.mark.parametrize("options, status", [((), 0), (("-d", "60s"), 1)])
def test_ctrl_c_is_a_planned_end_only_without_a_duration(daemon, gav, options, status):
    with Recorder(daemon.target, gav, *QUIET, *options) as recorder:
        assert recorder.stop()["cut_short"] == bool(status)
    gavial("check", gav, status=status)


@pytest.mark.parametrize("options", [("-d", "20ms"), ("-d", "60s", "--", "true")])
def test_a_duration_and_a_commands_exit_are_planned_ends(privileged, gav, options):
    run(GAVIALD, "-o", gav, *QUIET, *options)
    assert gavial_json("check", gav)["passed"]


@pytest.mark.parametrize("reason, planned", [
    ("BUFFER_FULL", True), ("SNAPSHOT", True), ("TRIGGER", True), ("PROCESS_EXITED", True),
    ("READER_LEFT", True), ("OWNER_LEFT", False), ("ERROR", False), ("RECOVERED", False)])
def test_each_reason_for_an_end(gav, reason, planned):
    gav.write_bytes(reader.edited(WHOLE.read_bytes(), "End",
                                  lambda end: setattr(end, "reason", getattr(end, reason))))
    gavial("check", gav, status=0 if planned else 1)
