"""Every way to a daemon, and several captures on one."""

import os
import pty
import select
import signal
import socket
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.support import gav as reader
from tests.support.kernel import CPUS, descriptors, memory_kib, process_status, workload
from tests.support.programs import (GAVIAL, GAVIALD, SWITCH, WORKLOAD, Background, Daemon, Recorder,
                                    account, assert_balanced, dump, gavial, gavial_json, run,
                                    wait_for)

pytestmark = pytest.mark.usefixtures("privileged")


@pytest.mark.parametrize("listen", ["127.0.0.1:0", "[::1]:0", "unix:{}/a socket"])
def test_a_capture_comes_over_a_socket(listen, gav, tmp_path):
    with Daemon(listen=listen.format(tmp_path)) as daemon:
        gavial("record", daemon.target, "-o", gav, "-d", "200ms")
    info = gavial_json("info", gav)
    assert_balanced(info)
    assert info["stop_reason"] == "duration"
    assert info["duration_ns"] >= 200_000_000
    assert info["board"]["kernel"] == os.uname().release
    assert not (tmp_path / "a socket").exists()
    types = [frame.type for frame in reader.frames(gav.read_bytes())]
    assert (types[:3], types[-2:]) == ([1, 2, 3], [8, 10])


@pytest.fixture
def ssh(tmp_path):
    """An environment in which ssh reaches a real sshd, through a pipe."""
    for key in "host", "user":
        run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / key)
    os.makedirs("/run/sshd", exist_ok=True)
    (tmp_path / "sshd").write_text(f"HostKey {tmp_path}/host\nStrictModes no\nUsePAM yes\n"
                                   f"AuthorizedKeysFile {tmp_path}/user.pub\n")
    (tmp_path / "ssh").write_text(f"ProxyCommand setsid /usr/sbin/sshd -i -f {tmp_path}/sshd\n"
                                  f"IdentityFile {tmp_path}/user\nBatchMode yes\nLogLevel error\n"
                                  "StrictHostKeyChecking no\nUserKnownHostsFile /dev/null\n")
    return {**os.environ, "GAVIAL_SSH": f"ssh -F {tmp_path}/ssh"}


def test_a_command_runs_over_ssh_with_its_words_intact(ssh, gav):
    words = ["sh", "-c", 'printf "<%s>" "$@"; cat; exit 3', "sh", "it's", "$HOME *", ""]
    done = gavial("record", f"ssh://root@board{GAVIALD}", "-o", gav, "--command-line",
                  "--", *words, env=ssh)
    assert "<it's><$HOME *><>" in done.stderr
    info = gavial_json("info", gav)
    assert_balanced(info)
    assert (info["command"]["argv"], info["command"]["exit_status"]) == (words, 3)


def test_a_capture_outlives_its_ssh(ssh, gav):
    with Background(GAVIAL, "record", f"ssh://root@board{GAVIALD}", "-o", gav, "--grace", "20s",
                    env=ssh) as recorder:
        wait_for(gav.exists, "the file")
        children = Path(f"/proc/{recorder.process.pid}/task").glob("*/children")
        client, = (int(pid) for file in children for pid in file.read_text().split())
        os.kill(client, signal.SIGKILL)
        recorder.wait_for_line("the link is back")
        recorder.finish(signal.SIGINT)
    info = gavial_json("info", gav)
    assert_balanced(info)
    assert info["complete"] and not account(info)["dropped"]


def test_ssh_says_what_is_missing(ssh, gav):
    said = gavial("record", "ssh://board/no/gaviald", "-o", gav, env=ssh, status=3).stderr
    assert "gaviald is not in the board's PATH" in said
    said = gavial("record", "ssh://nobody-at-all@board", "-o", gav, env=ssh, status=3).stderr
    assert "could not log in" in said


@pytest.mark.parametrize("target", ["local", f"ssh://board{GAVIALD}"], ids=["local", "ssh"])
def test_ctrl_c_on_a_terminal_ends_with_a_complete_file(target, ssh, gav):
    pid, terminal = pty.fork()
    if pid == 0:
        os.execve(GAVIAL, ["gavial", "record", target, "-o", gav], ssh)
    screen = b""
    while b" lost " not in screen:
        assert select.select([terminal], [], [], 60)[0]
        screen += os.read(terminal, 4096)
    os.write(terminal, b"\x03")
    assert os.waitpid(pid, 0)[1] == 0
    os.close(terminal)
    assert b"\r" in screen and b"Ctrl-C stops" in screen
    assert not reader.messages(gav.read_bytes(), "End")[0].cut_short
    assert_balanced(gavial_json("info", gav))


def test_a_capture_goes_through_a_pipe_apart_from_its_commands_output():
    script = f"{GAVIAL} record local -o - -- echo noise | {GAVIAL} info -"
    done = run("bash", "-o", "pipefail", "-c", script)
    assert "complete (command_exited)" in done.stdout
    assert "noise\n" in done.stderr
    assert gavial_json("info", "local", "--", "echo", "noise")["command"]["exit_status"] == 0


@pytest.mark.threads
def test_captures_run_at_once_up_to_the_limit(tmp_path):
    with Daemon("--max-captures", 3) as daemon, ExitStack() as stack:
        recorders = [stack.enter_context(Recorder(daemon.target, tmp_path / f"{n}.gav", "-F", n,
                                                  "-m", "16M"))
                     for n in (0, 97, 997)]
        said = gavial("info", daemon.target, status=3).stderr
        assert "limit of 3 captures" in said and "--join ID (running: 1, 2, 3)" in said
        measured = workload("pingpong", 1000)
        infos = [recorder.stop() for recorder in recorders]
        assert gavial_json("info", daemon.target, "-d", "10ms")["capture_id"] == 4
    assert "cpu-clock" not in [event["name"] for event in infos[0]["events"]]
    for info, recorder in zip(infos, recorders):
        assert_balanced(info)
        assert info["stop_reason"] == "requested"
    switches = {gavial_json("report", recorder.path, "--pid", measured["pid"],
                            "--from", measured["from"], "--to", measured["to"])
                ["processes"][0]["switches"] for recorder in recorders}
    assert len(switches) == 1


@pytest.mark.threads
def test_captures_follow_each_other_without_a_leak(daemon):
    def settled():
        now = descriptors(daemon.pid)
        return now == idle and "perf_event" not in open(f"/proc/{daemon.pid}/maps").read()
    gavial("info", daemon.target, "--join", 9, status=3)
    idle = wait_for(lambda: (first := descriptors(daemon.pid)) and not time.sleep(0.2)
                    and first == descriptors(daemon.pid) and first, "the link to close")
    for _ in range(8):
        assert gavial_json("info", daemon.target, "-d", "5ms")["complete"]
    wait_for(settled, "the events to be closed")


@pytest.mark.unsanitized
@pytest.mark.full
def test_memory_is_flat_over_many_captures():
    sizes = []
    # glibc's caches of small blocks, one for each thread, fill slowly and look like a leak.
    with Daemon(env={**os.environ, "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"}) as daemon:
        for _ in range(80):
            gavial("info", daemon.target, "-d", "5ms")
            time.sleep(0.2)
            sizes.append(memory_kib(daemon.pid, "RssAnon"))
    assert min(sizes[-15:]) - min(sizes[10:25]) < 128, sizes


@pytest.mark.threads
def test_a_reader_joins_late_and_leaves_early(daemon, tmp_path):
    with Recorder(daemon.target, tmp_path / "owner.gav", "--buffer", "64K", "-F", 0,
                  "--grace", 0) as owner, \
            Background(WORKLOAD, "name", "born early", stdin=subprocess.PIPE) as early:
        early.wait_for_line("named")
        wait_for(lambda: workload("pingpong", 3000) and
                 len(reader.messages(owner.path.read_bytes(), "Epoch")) > 3, "a few epochs")
        with Recorder(daemon.target, tmp_path / "leaver.gav", "--join", owner.capture_id) as leaver:
            assert leaver.stop()["stop_reason"] == "reader_left"
        with Recorder(daemon.target, tmp_path / "late.gav", "--join", owner.capture_id) as late:
            early.process.stdin.close()
            early.finish()
            whole = owner.stop()
            late.finish()

    info = gavial_json("info", late.path)
    assert_balanced(info)
    assert account(info)["counted"] == account(whole)["counted"]
    assert account(info)["dropped"] > 0
    [gap] = [gap for gap in info["gaps"] if gap["reason"] == "joined"]
    assert gap["from"] == info["from"]
    selection = "--from", gap["to"] + 1, "--pid", early.pid
    assert dump(late.path, *selection) == dump(owner.path, *selection) != []


def test_a_quiet_cpus_events_arrive_while_the_capture_runs(daemon):
    with Background(GAVIAL, "dump", daemon.target, "--comm", "ping", "-m", "8M") as live:
        wait_for(lambda: workload("pingpong", 1) and SWITCH in live.log, "a switch to be shown", 10)
        live.finish(signal.SIGINT)


def test_with_no_live_rate_only_watermarks_drain(daemon, gav):
    with Recorder(daemon.target, gav, "--live-rate", 0, "-m", "8M", "-F", 0) as recorder:
        workload("pingpong", 60000, CPUS[0])
        time.sleep(1)
        info = recorder.stop()
    assert account(info)["lost"] == 0
    quarters = account(info)["counted"] * 96 / (2 << 20)
    assert quarters / len(CPUS) - 1 <= info["daemon"]["rounds"] <= quarters + 3


@pytest.mark.threads
def test_one_shot_is_silent_until_its_buffer_is_full(daemon, gav):
    size = 256 << 10
    with Recorder(daemon.target, gav, "--one-shot", "--buffer", size) as recorder:
        workload("pingpong", 100)
        time.sleep(0.3)
        assert not gav.exists()
        wait_for(lambda: workload("pingpong", 20000, CPUS[0]) and
                 recorder.process.poll() is not None, "the buffer to fill")
        recorder.finish()
    info = gavial_json("info", gav)
    assert_balanced(info)
    assert (info["stop_reason"], info["mode"]) == ("buffer_full", "one_shot")
    assert account(info)["dropped"] == 0
    assert size / 2 < gav.stat().st_size < size * 1.1


def test_one_shot_ends_with_its_duration(daemon):
    info = gavial_json("info", daemon.target, "--one-shot", "-d", "300ms")
    assert_balanced(info)
    assert info["stop_reason"] == "duration"


@pytest.mark.threads
def test_sigterm_ends_a_capture_whole(daemon, gav):
    with Recorder(daemon.target, gav, "--one-shot") as recorder:
        workload("pingpong", 100)
        daemon.finish(signal.SIGTERM)
        recorder.finish()
    info = gavial_json("info", gav)
    assert_balanced(info)
    assert info["stop_reason"] == "signal"
    assert reader.messages(gav.read_bytes(), "End")[0].cut_short


@pytest.mark.parametrize("victim", ["daemon", "client"])
def test_killing_either_side_loses_nothing_that_was_received(daemon, gav, victim):
    with Recorder(daemon.target, gav, "--grace", 0) as recorder:
        measured = workload("pingpong", 1000)
        wait_for(lambda: gavial_json("info", gav)["to"] > measured["to"] + 10**8
                 if gav.stat().st_size > 4096 else False, "the workload's events")
        if victim == "daemon":
            daemon.finish(signal.SIGKILL, -signal.SIGKILL)
            assert "can be read" in recorder.finish(status=3)
        else:
            recorder.finish(signal.SIGKILL, -signal.SIGKILL)
            wait_for(lambda: "anon_inode:[perf_event]" not in descriptors(daemon.pid),
                     "the abandoned capture to end")
    assert "truncated" in gavial("report", gav).stderr
    report = gavial_json("report", gav, "--pid", measured["pid"])
    assert not report["complete"] and account(report)["counted"] is None
    row = next(row for row in report["threads"] if row["tid"] == measured["tid"])
    assert row["switches"] >= measured["voluntary"] + measured["involuntary"]


@pytest.mark.parametrize("sent, answer", [
    (b"GET / HTTP/1.0\r\n\r\n", "connect with gavial"),
    (reader.PREAMBLE[:8] + b"\x09\0\0\0", "upgrade gaviald"),
    (reader.PREAMBLE + reader.Frame(128, 0, bytes(1 << 17)).pack()[:24], "over the limit"),
    (reader.PREAMBLE + reader.Frame(128, 0, b"\xff\xff").pack(), "valid Request"),
    (reader.PREAMBLE + reader.Frame(128, 0, b"\xfa\x06\0").pack(), "does not know that request"),
    (reader.PREAMBLE + reader.Frame(128, 0, b"\x0a\x08\x0a\x06\x0a\x04warp").pack(), "--warp"),
], ids=["HTTP", "newer", "too long", "malformed", "unknown request", "unknown option"])
def test_a_bad_request_is_answered_and_harms_nothing(daemon, sent, answer):
    host, port = daemon.target.split(":")
    with socket.create_connection((host, int(port)), timeout=60) as link:
        link.sendall(sent)
        received = b""
        while len(received) < 12 or not reader.messages(received, "Reply"):
            more = link.recv(4096)
            assert more
            received += more
    problem = reader.messages(received, "Reply")[0].problem
    assert answer in problem.cause + problem.cure
    assert gavial_json("info", daemon.target, "-d", "5ms")["complete"]


@pytest.mark.real_time(bears_ms=50)
def test_a_real_time_hog_does_not_starve_the_drain(gav):
    cpu = CPUS[-1]
    with Daemon("--priority", 50, "--affinity", cpu) as daemon, \
            Recorder(daemon.target, gav, "--live-rate", "50ms") as recorder:
        assert process_status(daemon.pid, "Cpus_allowed_list") == str(cpu)
        hog = workload("hog", 0.6, cpu)
        recorder.stop()
    rows = gavial_json("report", gav, "--from", hog["from"], "--to", hog["to"])["threads"]
    assert next(row for row in rows if row["tid"] == daemon.pid)["voluntary"] >= 6


@pytest.mark.unsanitized
def test_mlock_locks_the_daemons_memory():
    with Daemon("--mlock") as daemon:
        assert gavial_json("info", daemon.target, "-d", "5ms")["complete"]
        assert memory_kib(daemon.pid, "VmLck") >= memory_kib(daemon.pid, "RssAnon") > 0
