"""Signals at awkward moments, and descriptors that are not what they usually are."""

import fcntl
import os
import signal
import time

import pytest

from tests.support import gav as reader
from tests.support.kernel import CPUS, workload
from tests.support.programs import (GAVIAL, GAVIALD, Background, Recorder, assert_balanced, gavial,
                                    gavial_json, run, wait_for)

pytestmark = pytest.mark.usefixtures("privileged")
RECORDERS = pytest.mark.parametrize("recorder", [f"{GAVIALD}", f"{GAVIAL} record local"],
                                    ids=["gaviald --output", "gavial record local"])


def test_a_stream_that_ends_just_after_an_overflow_has_its_gap(daemon, gav, tmp_path):
    cpu = CPUS[0]
    with Recorder(daemon.target, gav, "-m", 4, "--live-rate", "10ms") as recorder:
        daemon.signal(signal.SIGSTOP)
        measured = workload("pingpong", 2000, cpu)
        daemon.signal(signal.SIGCONT)
        time.sleep(0.3)
        recorder.stop()
    data, cut = gav.read_bytes(), tmp_path / "cut.gav"
    for frame in reader.frames(data):
        if frame.type != reader.SAMPLES:
            continue
        cut.write_bytes(data[:frame.offset] + frame.pack())
        info = gavial_json("info", cut)
        if info["to"] > measured["to"]:
            break
    assert info["to"] > measured["to"] and not info["complete"]
    assert any(gap["cpu"] == cpu and gap["from"] < measured["to"] <= gap["to"]
               for gap in info["gaps"])


def test_gaviald_alone_tells_of_loss_and_of_its_command(gav):
    script = "kill -STOP $PPID; seq 500 | xargs -n1 true; kill -CONT $PPID; exit 4"
    said = run(GAVIALD, "-o", gav, "-m", 1, "--", "sh", "-c", script).stderr
    assert "records were lost" in said and "exited with status 4" in said


@RECORDERS
def test_closed_standard_descriptors_spoil_nothing(recorder, gav):
    run("sh", "-c", f"{recorder} -o {gav} -d 50ms <&- >&- 2>&-")
    assert_balanced(gavial_json("info", gav))


@RECORDERS
def test_a_commands_output_stays_out_of_dev_stdout(recorder, gav):
    done = run("bash", "-o", "pipefail", "-c",
               f"{recorder} -o /dev/stdout -- echo noise | cat >{gav}")
    assert "noise" in done.stderr and b"noise\n" not in gav.read_bytes()
    assert_balanced(gavial_json("info", gav))


@RECORDERS
def test_a_command_stays_under_nohup(recorder, gav):
    ignored = "grep SigIgn /proc/self/status"
    assert run("sh", "-c", f"nohup {recorder} -o {gav} -- {ignored}").stdout == \
        run("sh", "-c", f"nohup {ignored}").stdout


def test_a_hangup_and_its_echo_end_a_one_shot_capture_whole(daemon, gav):
    with Recorder(daemon.target, gav, "--one-shot") as recorder:
        recorder.signal(signal.SIGHUP)
        recorder.finish(signal.SIGTERM)
    assert_balanced(gavial_json("info", gav))


@pytest.mark.unsanitized
def test_a_second_signal_ends_a_recorder_that_is_stuck(daemon, tmp_path):
    os.mkfifo(tmp_path / "unread")
    with Background(GAVIAL, "record", daemon.target, "-o", tmp_path / "unread") as stuck:
        wait_for(lambda: "running: 1" in gavial("info", daemon.target, "--join", 9,
                                                status=3).stderr, "its capture")
        time.sleep(0.5)
        stuck.signal(signal.SIGTERM)
        time.sleep(0.5)
        assert stuck.process.poll() is None
        assert "gave up on a stuck write" in stuck.finish(signal.SIGTERM, status=3)


def test_a_second_signal_ends_a_daemon_that_is_stuck(tmp_path):
    os.mkfifo(tmp_path / "unread")
    with open(tmp_path / "unread", "r+b", buffering=0) as pipe:
        pipe.write(bytes(fcntl.fcntl(pipe, fcntl.F_GETPIPE_SZ) - 64))  # the preamble fits
        with Background(GAVIALD, "-o", tmp_path / "unread", "--", "echo", "running") as stuck:
            stuck.wait_for_line("running")
            stuck.signal(signal.SIGTERM)
            assert "gave up on a stuck write" in stuck.finish(signal.SIGINT, status=3)


def test_a_file_may_be_named_like_a_target_and_keeps_its_mode(tmp_path):
    path = tmp_path / "local"
    path.write_text("earlier")
    path.chmod(0o600)
    gavial("record", "local", "-o", "local", "-d", "50ms", cwd=tmp_path)
    assert gavial_json("info", path)["complete"]
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_report_on_a_command_that_cannot_run_fails(tmp_path):
    script = tmp_path / "script"
    script.write_text("#!/no/such/shell\n")
    script.chmod(0o755)
    assert "its interpreter" in gavial("report", "local", "--", script, status=3).stderr
