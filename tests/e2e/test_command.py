"""A capture that lasts as long as a command, and the file that it goes to."""

import os
import signal

import pytest

from tests.support import gav as reader
from tests.support.kernel import CPUS
from tests.support.programs import (GAVIAL, GAVIALD, WORKLOAD, Background, assert_balanced, gavial,
                                    gavial_json, run, wait_for)

pytestmark = pytest.mark.usefixtures("privileged")
RECORDERS = pytest.mark.parametrize("recorder", [[GAVIALD], [GAVIAL, "record", "local"]],
                                    ids=["gaviald --output", "gavial record local"])


@RECORDERS
@pytest.mark.threads
def test_the_capture_lasts_as_long_as_the_command(recorder, gav):
    done = run(*recorder, "-o", gav, "--", "sh", "-c", "cat; sleep 0.2; exit 7", input="through")
    assert done.stdout == "through"
    info = gavial_json("info", gav)
    assert_balanced(info)
    assert (info["stop_reason"], info["command"]["exit_status"]) == ("command_exited", 7)
    assert info["duration_ns"] > 200_000_000
    assert {"sh", "cat", "sleep"} <= {row["comm"] for row in gavial_json("report", gav)["threads"]}
    assert "exited with status 7" in gavial("info", gav).stdout


@pytest.mark.parametrize("trap, ended_by", [("", signal.SIGTERM),
                                            ("trap '' TERM; ", signal.SIGKILL)])
def test_a_command_that_outlasts_the_duration_is_ended(gav, trap, ended_by):
    run(GAVIALD, "-o", gav, "-d", "500ms", "--", "sh", "-c", trap + "exec sleep 100")
    info = gavial_json("info", gav)
    assert info["stop_reason"] == "duration"
    assert (info["command"]["signal"], info["command"]["exit_status"]) == (ended_by, None)


def test_a_command_inherits_nothing_of_the_daemons(gav):
    script = ("nice; chrt -p $$ | cut -d: -f2; ulimit -n; ls /proc/self/fd; "
              "cat /proc/self/oom_score_adj; "
              "grep -E 'Cpus_allowed_list|SigBlk|SigIgn' /proc/self/status")
    alone = run("sh", "-c", script).stdout
    assert run(GAVIALD, "-o", gav, "--priority", 5, "--affinity", CPUS[0], "--",
               "sh", "-c", script).stdout == alone
    assert gavial("record", "local", "-o", gav, "--", "sh", "-c", script).stdout == alone


@RECORDERS
def test_a_command_that_cannot_run_is_named(recorder, gav, tmp_path):
    said = run(*recorder, "-o", gav, "--", "no-such-thing", status=3).stderr
    assert "cannot run no-such-thing" in said
    assert not gav.exists()
    script = tmp_path / "script"
    script.write_text("#!/no/such/shell\n")
    script.chmod(0o755)
    assert "its interpreter" in run(*recorder, "-o", gav, "--", script, status=3).stderr


def test_a_listening_daemon_runs_no_command(daemon, gav, tmp_path):
    command = "--", "touch", tmp_path / "ran"
    assert "ssh://" in gavial("record", daemon.target, "-o", gav, *command, status=2).stderr
    assert "never" in run(GAVIALD, "--listen", f"unix:{tmp_path}/s", *command, status=2).stderr
    assert os.listdir(tmp_path) == []


@RECORDERS
def test_an_earlier_file_is_kept(recorder, gav):
    gav.write_text("earlier")
    run(*recorder, "-o", gav, "-d", "5ms")
    assert gav.with_suffix(".gav.old").read_text() == "earlier"
    assert gavial_json("info", gav)["complete"]


@RECORDERS
def test_a_full_disk_is_named_and_what_was_written_stays(recorder, tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    script = (f'mount -t tmpfs -o size=192k tmpfs {disk}; "$@"; status=$?; '
              f"cp {disk}/a.gav {tmp_path}; exit $status")
    said = run("unshare", "--mount", "sh", "-c", script, "sh", *recorder, "-o", disk / "a.gav",
               "--", WORKLOAD, "pingpong", 10**9, CPUS[0], status=3).stderr
    assert "No space left" in said and "free some space" in said
    report = gavial_json("report", tmp_path / "a.gav", "--comm", "ping")
    assert not report["complete"] and report["threads"][0]["switches"] > 1000


def test_a_file_that_cannot_be_made_keeps_the_command_from_running(tmp_path):
    said = run(GAVIALD, "-o", tmp_path / "no/a.gav", "--", "touch", tmp_path / "ran", status=3)
    assert "cannot create" in said.stderr
    said = gavial("record", "local", "-o", tmp_path / "no/a.gav", "--", "touch", tmp_path / "ran",
                  status=3)
    assert "cannot create" in said.stderr
    assert os.listdir(tmp_path) == []


@pytest.mark.threads
def test_a_signal_ends_an_output_whole(gav):
    with Background(GAVIALD, "--output", gav) as daemon:
        wait_for(lambda: gav.exists() and gav.stat().st_size, "the capture to begin")
        daemon.finish(signal.SIGINT)
    info = gavial_json("info", gav)
    assert_balanced(info)
    assert info["stop_reason"] == "signal"
    assert not reader.messages(gav.read_bytes(), "End")[0].cut_short
