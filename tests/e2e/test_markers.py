"""Markers, from real programs through real daemons."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.support.programs import (BUILD, GAVIAL, GAVIALD, TOP, Background, Daemon, Recorder,
                                    account, dump, gavial, gavial_json, run, wait_for)

pytestmark = pytest.mark.usefixtures("privileged")
MARKS = BUILD / "tests/programs/marks"
QUIET = ("-F", 0, "--poll-rate", 0, "--no-sched", "-e", "sched:sched_process_exit")
NOBODY = ("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups")
SLOTS = 4096


class Marker(Background):
    """tests/programs/marks.c, which has its ring once this is made."""

    def __init__(self, *command):
        super().__init__(*command or [MARKS], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                         text=True)
        self.listening = self.ask("count 0") == "1"

    def ask(self, line):
        print(line, file=self.process.stdin, flush=True)
        return self.process.stdout.readline().strip()


def markers(path):
    return [event for event in dump(path) if event["event"] == "marker"]


def values(path):
    return [event["fields"]["value"] for event in markers(path)]


def totals(info):
    line = account(info, "marker")
    return line["counted"], line["delivered"], line["lost"]


@pytest.fixture
def public():
    """A copy of the program that any user can run."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        yield shutil.copy(MARKS, folder)


@pytest.mark.threads
def test_each_kind_arrives_with_its_thread_and_time(gav):
    said = run(GAVIALD, "-o", gav, *QUIET, "--", MARKS, "tour").stdout
    before, after, child = map(int, said.split())
    found = markers(gav)
    assert [(m["fields"]["kind"], m["fields"]["text"], m["fields"]["value"]) for m in found] == [
        ("instant", "instant \033[31m\\xff", None), ("begin", "span", None),
        ("value", "level", -1.5), ("end", "span", None), ("instant", "x" + "é" * 49, None),
        ("instant", "", None), ("instant", "thread", None), ("instant", "child", None)]
    assert all(before <= m["fields"]["time"] <= after and m["comm"] == "marks" for m in found)
    info = gavial_json("info", gav)
    pid = info["command"]["pid"]
    assert [m["pid"] for m in found] == [pid] * 7 + [child]
    assert [m["tid"] == m["pid"] for m in found] == [True] * 6 + [False, True]
    assert totals(info) == (8, 8, 0)
    assert "\033" not in gavial("dump", gav).stdout


def test_the_mark_command(gav):
    script = (f"{GAVIAL} mark cable pulled; {GAVIAL} mark --begin update; "
              f"{GAVIAL} mark --value 1e3 queue; {GAVIAL} mark --end update; {GAVIAL} mark -- -x")
    assert "no capture" not in run(GAVIALD, "-o", gav, *QUIET, "--", "sh", "-c", script).stderr
    assert [m["text"] for m in markers(gav)] == [
        "cable pulled", "shared_begin update", "queue = 1000", "shared_end update", "-x"]
    assert "no capture is running" in gavial("mark", "alone").stderr
    assert not gavial("mark", "--quiet", "alone").stderr
    assert "TEXT is missing" in gavial("mark", status=2).stderr
    assert "not a number" in gavial("mark", "--value", "12x", "q", status=2).stderr
    assert "only one" in gavial("mark", "--begin", "--end", "q", status=2).stderr


@pytest.mark.threads
def test_every_capture_of_every_daemon_hears_an_unprivileged_program(daemon, tmp_path, public):
    with Marker(*NOBODY, public) as early, Daemon() as other:
        assert not early.listening and early.ask("count 7") == "0"
        with (Recorder(daemon.target, tmp_path / "a", *QUIET) as a,
              Recorder(daemon.target, tmp_path / "b", *QUIET) as b,
              Recorder(other.target, tmp_path / "c", *QUIET, "--live-rate", 0) as c):
            assert early.ask("count 3") == "1"
            assert run(*NOBODY, public, "count 2").stdout == "1\n"
            for recorder in a, b, c:
                assert totals(recorder.stop()) == (5, 5, 0)
                assert values(recorder.path) == [0, 1, 2, 0, 1]
        assert early.ask("count 1") == "0"


def test_a_stopped_daemon_holds_nobody_up_and_counts_what_it_missed(daemon, gav):
    with Recorder(daemon.target, gav, *QUIET) as recorder:
        daemon.signal(signal.SIGSTOP)
        wait_for(lambda: ") T " in Path(f"/proc/{daemon.pid}/stat").read_text(), "the stop")
        try:
            run(MARKS, "count 10000")
        finally:
            daemon.signal(signal.SIGCONT)
        assert totals(recorder.stop()) == (10000, SLOTS, 10000 - SLOTS)
        assert "5,904 markers were overwritten" in recorder.log
    assert values(gav) == list(range(10000 - SLOTS, 10000))
    result = gavial_json("check", gav, status=1)
    assert [f["samples"] for f in result["findings"] if f["event"] == "marker:lost"] == [5904]


@pytest.mark.unsanitized
def test_a_door_that_is_full_is_told_on_both_sides(daemon, gav):
    with Recorder(daemon.target, gav, *QUIET) as recorder:
        daemon.signal(signal.SIGSTOP)
        try:
            results = run("sh", "-c", f"for i in $(seq 520); do {MARKS} 'count 1'; done").stdout
            assert "did not take the marker" in gavial("mark", "late", status=3).stderr
            patient = Marker()
            assert patient.ask("count 2") == "-1"
        finally:
            daemon.signal(signal.SIGCONT)
        with patient:
            wait_for(lambda: patient.ask("count 0") == "1", "the door to open")
            taken = results.split().count("1")
            assert 0 < taken < 520 and totals(recorder.stop()) == (taken + 2, taken + 2, 0)
    assert "some markers were lost" in gavial("check", gav, status=1).stdout


def test_racing_threads_give_whole_markers_in_order_and_the_rest_is_counted(gav):
    run(GAVIALD, "-o", gav, *QUIET, "--live-rate", "1ms", "--", MARKS, "race 3000")
    counted, delivered, lost = totals(gavial_json("info", gav))
    found = markers(gav)
    assert counted == 12000 == delivered + lost and len(found) == delivered >= SLOTS - 4
    assert all(m["fields"]["text"].split() == [str(m["fields"]["value"])] * 2 for m in found)
    assert gavial_json("check", gav, status=1 if lost else 0)["counts"]["merged_order"] == {
        "failing": 0, "passing": 0}


@pytest.mark.real_time(bears_ms=100)
def test_a_filling_ring_is_read_between_rounds(gav):
    run(GAVIALD, "-o", gav, *QUIET, "--live-rate", 0, "--priority", 1, "--", MARKS, "paced 6000")
    assert totals(gavial_json("info", gav)) == (6000, 6000, 0)


def test_a_ring_of_noise_harms_neither_the_daemon_nor_other_programs(daemon, gav):
    with Recorder(daemon.target, gav, *QUIET) as recorder, Marker() as vandal:
        # A ring that is noise before the daemon has taken it is turned away, and loses nothing.
        vandal.ask("count 1")
        wait_for(lambda: markers(gav), "the ring to be taken")
        assert vandal.ask("scribble") == "0"
        run(MARKS, "count 2")
        info = recorder.stop()
    assert info["complete"] and account(info, "marker")["lost"] > 2_000_000_000
    assert [m["fields"]["value"] for m in markers(gav) if m["pid"] != vandal.pid] == [0, 1]
    assert all(m["time"] <= info["to"] for m in markers(gav))


def test_what_is_no_ring_is_turned_away(daemon, gav):
    door = f"\0gavial-mark-1:{os.environ['GAVIAL_MARK_CHANNEL']}:0"
    unsealed = os.memfd_create("unsealed")
    os.ftruncate(unsealed, 128 + 128 * SLOTS)
    reading, writing = os.pipe()
    with Recorder(daemon.target, gav, *QUIET) as recorder:
        for files in [unsealed], [reading, writing], [], None:
            with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as link:
                link.connect(door)
                if files is not None:
                    socket.send_fds(link, [b"x"], files)
        os.close(writing)
        assert os.read(reading, 1) == b"", "the daemon lets go of what it was sent"
        run(MARKS, "count 1")
        assert totals(recorder.stop()) == (1, 1, 0)
    os.close(reading)
    os.close(unsealed)


def test_a_ring_is_not_given_to_another_user():
    listen = ("import os, socket; s = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET); "
              "s.bind('\\0gavial-mark-1:' + os.environ['GAVIAL_MARK_CHANNEL'] + ':0'); s.listen(); "
              "print('open', flush=True); print('got', socket.recv_fds(s.accept()[0], 1, 1)[1])")
    with Background(*NOBODY, "/usr/bin/python3", "-c", listen, cwd="/") as stranger:
        stranger.wait_for_line("^open")
        assert run(MARKS, "count 1").stdout == "0\n"
        assert "got []" in stranger.finish()


def test_a_program_in_another_pid_namespace_is_known_by_its_outer_id(gav):
    run(GAVIALD, "-o", gav, *QUIET, "--", "unshare", "--pid", "--fork", MARKS, "count 1")
    (marker,) = markers(gav)
    assert marker["comm"] == "marks" and marker["pid"] == marker["tid"] > 1


def test_a_program_that_starts_in_another_network_namespace_is_found(daemon, gav):
    with (Recorder(daemon.target, gav, *QUIET) as recorder, Marker() as near,
          Marker("unshare", "--net", MARKS) as far):
        assert near.listening and not far.listening
        wait_for(lambda: far.ask("count 0") == "1", "the search")
        assert far.ask("count 3") == "1"
        recorder.stop()
    assert [(event["event"], event["pid"]) for event in dump(gav)
            if event["event"].startswith("marker")] == [
        ("marker:lost", far.pid), *[("marker", far.pid)] * 3]
    assert values(gav) == [0, 1, 2]
    assert "some markers were lost" in gavial("check", gav, status=1).stdout


def test_markers_can_be_left_out(gav):
    assert run(GAVIALD, "-o", gav, *QUIET, "--no-markers", "--", MARKS, "count 1").stdout == "0\n"
    assert not markers(gav)


@pytest.mark.unsanitized
def test_files_of_c_and_cpp_share_one_ring(tmp_path, gav):
    (tmp_path / "a.c").write_text('#include <gavial_mark.h>\nint a(void);\n'
                                  'int a(void) { return gavial_mark("c"); }\n')
    (tmp_path / "b.cc").write_text('#include <gavial_mark.h>\nextern "C" int a(void);\n'
                                   'int main() { return !(a() && !!gavial_mark_ring_1 && '
                                   'gavial_mark("c++")); }\n')
    strict = ("-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Werror", "-I", TOP / "protocol")
    run("cc", "-std=gnu99", *strict, "-c", "a.c", cwd=tmp_path)
    run("c++", "-std=c++11", *strict, "b.cc", "a.o", "-o", "both", cwd=tmp_path)
    run(GAVIALD, "-o", gav, *QUIET, "--", tmp_path / "both")
    assert gavial_json("info", gav)["command"]["exit_status"] == 0
    assert [m["text"] for m in markers(gav)] == ["c", "c++"]
