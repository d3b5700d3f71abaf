"""Links that drop, and captures that go on."""

import random
import signal
import socket
import time
from contextlib import contextmanager

import pytest

from tests.support import gav as reader
from tests.support.kernel import CPUS, descriptors, workload
from tests.support.network import BOARD, Cut, Cutter, cabled
from tests.support.programs import (GAVIAL, WORKLOAD, Background, Daemon, Recorder, account,
                                    assert_balanced, dump, gavial, gavial_json, run, wait_for)

pytestmark = pytest.mark.usefixtures("privileged")

# Past the daemon's greeting and its first reply, so that the client has something to resume.
BEGUN = 1000


def frames(path):
    return [(frame.type, frame.sequence, frame.payload)
            for frame in reader.frames(path.read_bytes())]


def capturing(daemon):
    return "anon_inode:[perf_event]" in descriptors(daemon.pid)


def wait_until_received(path, moment):
    wait_for(lambda: frames(path)[2:] and gavial_json("info", path)["to"] > moment,
             "the client to catch up", 120)


@contextmanager
def outage(cutter, recorder):
    before = recorder.log.count("reconnecting")
    cutter.open = False
    wait_for(lambda: recorder.log.count("reconnecting") > before, "the link to drop")
    yield
    cutter.open = True


def assert_same_capture(received, written):
    """A reader that joined has what the daemon wrote, from the epoch in which it came."""
    info = gavial_json("info", received)
    assert_balanced(info)
    assert not [gap for gap in info["gaps"] if gap["reason"] in ("dropped", "damaged")]
    joined = [gap["to"] for gap in info["gaps"] if gap["reason"] == "joined"]
    ours, theirs = frames(received), frames(written)
    if joined:
        ours = [frame for frame in ours if frame[1]]
        theirs = [frame for frame in theirs if frame[1] >= ours[0][1]]
    assert ours == theirs
    since = ("--from", joined[0] + 1) if joined else ()
    events = dump(received, *since)
    assert len(events) > 100 and events == dump(written, *since)


@pytest.mark.parametrize("resets, silences", [
    pytest.param(8, 1, marks=pytest.mark.unsanitized),
    pytest.param(50, 50, marks=[pytest.mark.full, pytest.mark.unsanitized])])
def test_cuts_at_random_bytes_leave_the_file_that_the_daemon_wrote(resets, silences, tmp_path):
    dice = random.Random(resets)
    kinds = dice.sample(["reset"] * resets + ["silence"] * silences, resets + silences)
    # As often within a greeting or a small frame as far into the stream.
    cuts = [Cut(how, int(2 ** dice.uniform(3, 15))) for how in kinds]
    cuts[0].after += BEGUN
    written, received = tmp_path / "written.gav", tmp_path / "received.gav"
    with cabled() as (board, host), \
            board.call(Daemon, "--output", written, "-F", 97, "--buffer", "256M", "--grace", "10m",
                       "-C", CPUS[0], listen=f"{BOARD}:0") as daemon, \
            host.call(Cutter, daemon.target, cuts) as cutter, \
            host.call(Recorder, cutter.target, received, "--join", 1) as recorder:
        wait_for(lambda: workload("pingpong", 300, CPUS[0]) and not time.sleep(0.1)
                 and cutter.made == len(cuts), "the cuts", 120 + 20 * silences)
        wait_until_received(received, time.monotonic_ns())
        daemon.signal(signal.SIGTERM)
        recorder.finish()
        daemon.finish()
    assert_same_capture(received, written)


@pytest.mark.threads
def test_an_owner_stays_the_owner_and_can_stop_while_the_link_is_down(daemon, gav, tmp_path):
    cuts = [Cut("reset", BEGUN), Cut("reset", 5), Cut("flip", 3000), Cut("one-sided", 2000)]
    with Cutter(daemon.target, cuts) as cutter, Recorder(cutter.target, gav) as owner, \
            Recorder(daemon.target, tmp_path / "witness.gav", "--join", 1) as witness:
        wait_for(lambda: workload("pingpong", 300) and cutter.made == len(cuts), "the cuts")
        wait_for(lambda: owner.log.count("is back") >= 3, "the link")
        with outage(cutter, owner):
            with Recorder(daemon.target, tmp_path / "other.gav", "--join", 1) as other:
                assert other.stop()["stop_reason"] == "reader_left"
            measured = workload("pingpong", 1000)
            owner.signal(signal.SIGINT)
        assert "damaged on the way; reconnecting" in owner.finish()
        witness.finish()
    assert gavial_json("info", gav)["stop_reason"] == "requested"
    assert_same_capture(witness.path, gav)
    assert dump(gav, "--pid", measured["pid"])


@pytest.mark.parametrize("mode", [(), ("--one-shot",)], ids=["stream", "one-shot"])
def test_a_capture_that_ended_during_the_outage_is_delivered(daemon, gav, mode):
    with Background(WORKLOAD, "periodic", 600) as subject, Cutter(daemon.target) as cutter, \
            Recorder(cutter.target, gav, "-p", subject.pid, *mode) as recorder:
        with outage(cutter, recorder):
            subject.finish(signal.SIGKILL, -signal.SIGKILL)
            wait_for(lambda: not capturing(daemon), "the capture to end")
        recorder.finish()
    info = gavial_json("info", gav)
    assert_balanced(info)
    assert (info["stop_reason"], account(info)["dropped"]) == ("process_exited", 0)


@pytest.mark.unsanitized
def test_what_the_buffer_cannot_hold_is_a_gap(daemon, gav, tmp_path):
    with Cutter(daemon.target) as cutter, \
            Recorder(cutter.target, gav, "--buffer", "64K", "-F", 0) as recorder, \
            Recorder(daemon.target, tmp_path / "witness.gav", "--join", 1) as witness:
        early = workload("pingpong", 100)
        wait_until_received(gav, early["to"] + 10**9)
        with outage(cutter, recorder):
            before = witness.path.stat().st_size
            wait_for(lambda: workload("pingpong", 20000, CPUS[0]) and
                     witness.path.stat().st_size > before + (256 << 10), "the buffer to overflow")
        info = recorder.stop()
    assert_balanced(info)
    assert account(info)["dropped"] > 0
    assert max(gap["from"] for gap in info["gaps"] if gap["reason"] == "dropped") > early["to"]
    numbers = [sequence for _, sequence, _ in frames(gav) if sequence]
    assert numbers == sorted(set(numbers))


def test_a_live_report_resumes_too(daemon):
    with Cutter(daemon.target, [Cut("reset", BEGUN), Cut("reset", BEGUN)]) as cutter:
        info = gavial_json("info", cutter.target, "-d", "300ms")
    assert cutter.made == 2
    assert_balanced(info)
    assert account(info)["dropped"] == 0


@pytest.mark.unsanitized
def test_both_ends_notice_a_pulled_cable(gav):
    with cabled() as (board, host), board.call(Daemon, listen=f"{BOARD}:0") as daemon, \
            host.call(Recorder, daemon.target, gav, "--grace", "5m",
                      "--buffer", "256M") as recorder:
        host.run("ip link set cable down")
        # TCP by itself would take minutes.
        wait_for(lambda: "fell silent" in daemon.log and "fell silent" in recorder.log, "both", 25)
        host.run("ip link set cable up")
        recorder.wait_for_line("the link is back")
        info = recorder.stop()
    assert_balanced(info)
    assert account(info)["dropped"] == 0


def test_an_abandoned_capture_ends_after_its_grace_time(daemon, gav):
    with Cutter(daemon.target) as cutter, Recorder(cutter.target, gav, "--grace", 1) as recorder:
        with outage(cutter, recorder):
            assert "given up after 1 s" in recorder.finish(status=3)
        daemon.wait_for_line("capture 1: its owner did not come back")
        wait_for(lambda: not capturing(daemon), "the capture to end")

        with Recorder(cutter.target, gav, "--grace", 1) as late:
            late.signal(signal.SIGSTOP)
            cutter.open = False
            daemon.wait_for_line("capture 2: its owner did not come back")
            cutter.open = True
            late.signal(signal.SIGCONT)
            assert "down for longer than the capture waits" in late.finish(status=3)


def test_a_client_that_quits_leaves_no_capture_waiting(daemon):
    assert run("sh", "-c", f"{GAVIAL} dump {daemon.target} --grace 1h | head -1").stdout
    wait_for(lambda: not capturing(daemon), "the capture to end")


@pytest.mark.parametrize("rebooted", [False, True], ids=["restarted", "rebooted"])
def test_a_new_daemon_is_told_apart_from_a_dropped_link(rebooted, gav, tmp_path):
    (tmp_path / "boot_id").write_text("another boot\n")
    reboot = ("unshare", "--mount", "sh", "-c",
              f'mount --bind {tmp_path}/boot_id /proc/sys/kernel/random/boot_id && exec "$@"', "sh")
    with Daemon() as first, Daemon(wrapper=reboot if rebooted else ()) as second, \
            Cutter(first.target) as cutter, Recorder(cutter.target, gav) as recorder, \
            Recorder(second.target, tmp_path / "same id.gav") as other:
        wait_for(lambda: frames(gav), "the opening")
        cutter.daemon = second.target
        first.finish(signal.SIGKILL, -signal.SIGKILL)
        said = recorder.finish(status=3)
        assert other.stop()["stop_reason"] == "requested"
    assert ("the board has rebooted" if rebooted else "gaviald was restarted") in said
    assert "truncated" in gavial("info", gav).stderr


def test_only_its_ticket_takes_a_place_over(daemon, gav):
    def resume(ticket, sequence):
        request = reader.message_classes()["Request"](
            resume={"ticket": ticket, "sequence": sequence})
        host, port = daemon.target.split(":")
        with socket.create_connection((host, int(port)), timeout=60) as link:
            link.sendall(reader.PREAMBLE + reader.Frame(128, 0, request.SerializeToString()).pack())
            received = b""
            while len(received) < 12 or not reader.messages(received, "Reply"):
                received += link.recv(4096) or pytest.fail("the link closed")
        return reader.messages(received, "Reply")[0]

    with Cutter(daemon.target) as cutter, Recorder(cutter.target, gav) as recorder:
        ticket = reader.messages(bytes(cutter.from_daemon), "Reply")[0].lease.ticket
        assert "cannot resume after frame" in resume(ticket, 1 << 40).problem.cause
        ticket.secret = bytes(len(ticket.secret))
        assert resume(ticket, 0).capture_gone
        assert recorder.stop()["stop_reason"] == "requested"


@pytest.mark.unsanitized
def test_heartbeats_keep_a_quiet_link_up_and_one_shot_has_none(daemon, gav, tmp_path):
    with Cutter(daemon.target) as shot_link, Cutter(daemon.target) as quiet_link, \
            Recorder(shot_link.target, tmp_path / "shot.gav", "--one-shot") as shot, \
            Recorder(quiet_link.target, gav, "--live-rate", 0, "-F", 0, "-m", "16M") as quiet:
        traffic = len(shot_link.from_daemon), len(shot_link.from_client)
        wait_for(lambda: all(sum(frame.type == 130 for frame in reader.frames(bytes(sent))) >= 2
                             for sent in (quiet_link.from_daemon, quiet_link.from_client)),
                 "heartbeats both ways")
        assert (len(shot_link.from_daemon), len(shot_link.from_client)) == traffic
        assert_balanced(shot.stop())
        assert_balanced(quiet.stop())
    assert max(kind for kind, _, _ in frames(gav)) < 128
