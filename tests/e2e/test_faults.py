"""Killed processes, full disks, slow links and hostile files."""

import os
import pty
import random
import resource
import signal
import socket
import struct
import termios
import time

import pytest
import xxhash
import zstandard

from tests.support import gav as reader
from tests.support.kernel import CPUS, workload
from tests.support.network import BOARD, cabled
from tests.support.programs import (GAVIAL, GAVIALD, TOP, WORKLOAD, Background, Daemon, Recorder,
                                    account, assert_balanced, gavial, gavial_json, run, wait_for)

pytestmark = pytest.mark.usefixtures("privileged")

SECOND = 10**9


def readable_until(path):
    """The end of a capture that was cut short, and that has no hole before it."""
    info = gavial_json("info", path)
    assert not info["complete"]
    assert not [gap for gap in info["gaps"] if gap["reason"] in ("damaged", "dropped")]
    assert gavial_json("report", path)["to"] == info["to"]
    return info["to"]


@pytest.mark.real_time(bears_ms=500)
@pytest.mark.parametrize("kills", [6, pytest.param(100, marks=pytest.mark.full)])
def test_a_kill_at_a_random_moment_leaves_a_file_that_opens(kills, tmp_path):
    dice = random.Random(kills)
    for number in range(kills):
        path = tmp_path / f"{number}.gav"
        victim = ("daemon", "client", "daemon with a file")[number % 3]
        with Background(WORKLOAD, "demo", 600), Daemon() as daemon, \
                Background(*((GAVIALD,) if "file" in victim else
                             (GAVIAL, "record", daemon.target, "--grace", 0)),
                           "-o", path) as writer:
            # Half are killed amid the start, where there may be no file yet.
            if number // 3 % 2 == 0:
                wait_for(path.exists, "the opening")
            time.sleep(2 ** dice.uniform(-8, 2 if kills > 6 else 0))
            ended = time.monotonic_ns()
            (daemon if victim == "daemon" else writer).finish(signal.SIGKILL, -signal.SIGKILL)
            writer.finish(status=3 if victim == "daemon" else -signal.SIGKILL)
        if number // 3 % 2 == 0 or path.exists():
            assert readable_until(path) > ended - 2 * SECOND


@pytest.mark.parametrize("writer", [f"{GAVIAL} record local", GAVIALD], ids=["client", "daemon"])
def test_a_full_disk_keeps_what_fitted(writer, gav, tmp_path):
    (tmp_path / "disk").mkdir()
    script = f"""mount -t tmpfs -o size=256k small disk
        {writer} -o disk/run.gav; status=$?; cp disk/run.gav {gav}; exit $status"""
    began = time.monotonic_ns()
    with Background(WORKLOAD, "demo", 600):
        said = run("unshare", "--mount", "sh", "-c", script, cwd=tmp_path, status=3).stderr
    assert "No space left" in said and "can be read" in said
    assert gav.stat().st_size == 256 << 10
    last = list(reader.frames(gav.read_bytes()))[-1]
    assert last.offset > 128 << 10 and account(gavial_json("info", gav))["delivered"] > 1000
    assert readable_until(gav) > began


@pytest.mark.real_time(bears_ms=100)
def test_sync_forces_the_file_out_at_its_interval(gav):
    counted = gavial_json("stat", "local", "-e", "syscalls:sys_enter_fdatasync", "--", GAVIALD,
                          "-o", gav, "-d", "1s", "--sync", "200ms", "--live-rate", "20ms")
    assert 3 <= counted["counters"][0]["value"] <= 15
    assert "needs a file" in run(GAVIALD, "-o", "-", "--sync", 1, status=2).stderr


def steady_load(seconds):
    """Five hundred wakeups a second, and so a thousand switches, however busy the machine is."""
    return Background("chrt", "--fifo", 1, WORKLOAD, "periodic", seconds, CPUS[-1])


@pytest.mark.unsanitized
@pytest.mark.parametrize("seconds", [4, pytest.param(60, marks=pytest.mark.full)])
@pytest.mark.real_time(bears_ms=20)
def test_a_thousand_switches_a_second_fit_115_kbit(seconds, gav):
    with cabled() as (board, host), board.call(Daemon, listen=f"{BOARD}:0") as daemon, \
            steady_load(600) as load:
        board.run("tc qdisc add dev cable root tbf rate 115kbit burst 1600 limit 30000")
        # Were the link too slow, so small a buffer would overflow in the long run.
        host.call(gavial, "record", daemon.target, "-o", gav, "-F", 97, "-C", CPUS[-1],
                  "-d", seconds, "--buffer", "128K", "--no-fetch")
    info = gavial_json("info", gav)
    assert_balanced(info)
    assert account(info)["delivered"] == account(info)["counted"] > 900 * seconds
    assert gavial_json("report", gav, "--pid", load.pid)["threads"][0]["switches"] > 400 * seconds
    later = [frame for frame in reader.frames(gav.read_bytes()) if frame.type == reader.SAMPLES]
    later = later[len(later) // 2:]
    rate = (later[-1].offset - later[0].offset) / (seconds / 2)
    print(f"{rate:.0f} bytes a second")
    assert rate < 11520


def test_a_serial_line_carries_a_capture_and_then_another(gav):
    board, host = pty.openpty()
    line = f"serial:{os.ttyname(host)},115200"
    with Background(GAVIALD, "--stdio", stdin=board, stdout=board), steady_load(600):
        wait_for(lambda: not termios.tcgetattr(board)[3] & termios.ECHO, "the line to be set up")
        with Background(GAVIAL, "record", line, "-o", gav) as killed:
            wait_for(gav.exists, "the opening")
            killed.finish(signal.SIGKILL, -signal.SIGKILL)
        for _ in range(2):
            assert_balanced(gavial_json("info", line, "-F", 97, "-d", "300ms"))
    os.close(board)
    os.close(host)


@pytest.mark.unsanitized
@pytest.mark.full
def test_a_slow_viewer_harms_no_other(daemon, gav, tmp_path):
    with Recorder(daemon.target, gav, "--buffer", "256K", "-F", 0, "-m", "16M") as owner, \
            Recorder(daemon.target, tmp_path / "slow.gav", "--join", 1) as slow:
        slow.signal(signal.SIGSTOP)
        wait_for(lambda: workload("pingpong", 100000, CPUS[0]) and gav.stat().st_size > 12 << 20,
                 "more than the sockets hold", 120)
        slow.signal(signal.SIGCONT)
        info = owner.stop()
        slow.finish()
    assert_balanced(info)
    assert account(info)["dropped"] == 0
    behind = gavial_json("info", slow.path)
    assert_balanced(behind)
    assert "dropped" in [gap["reason"] for gap in behind["gaps"]]


def varint(number):
    return bytes([number & 0x7f | 0x80]) + varint(number >> 7) if number > 0x7f else bytes([number])


def bombs():
    """Each is a few frames that ask for far more memory than they take."""
    def packed(kind, plain, claimed=None):
        payload = varint(claimed or len(plain)) + zstandard.ZstdCompressor().compress(plain)
        return reader.Frame(kind, 2, payload, compressed=True).pack()

    header = reader.HEADER.pack(b"gF", 5, 0, 0xfffffff0, 2, 0)
    return {
        "frame size": header + struct.pack("<I", xxhash.xxh32_intdigest(header)),
        "decompressed size": packed(5, bytes(64 << 20)),
        "a false size": packed(5, bytes(64 << 20), 100),
        "count of records": packed(5, b"\x0a\x00" * (8 << 20)),
        "size of a column": packed(reader.SAMPLES, b"\x01\x01" + varint(1 << 40) + bytes(100)),
    }


@pytest.mark.unsanitized
@pytest.mark.parametrize("name", bombs())
def test_a_file_past_a_limit_is_refused_under_a_memory_cap(name, gav):
    good = (TOP / "tests/fixtures/format-1.gav").read_bytes()
    gav.write_bytes(good[:list(reader.frames(good))[3].offset] + bombs()[name])

    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (400 << 20, 400 << 20))
        resource.setrlimit(resource.RLIMIT_CPU, (10, 10))
    said = gavial("report", gav, preexec_fn=cap).stderr
    assert "damaged" in said and "memory" not in said


def test_a_client_that_sends_without_end_is_cut_off(daemon):
    host, port = daemon.target.split(":")
    with socket.create_connection((host, int(port)), timeout=60) as link, \
            pytest.raises(ConnectionError):
        link.sendall(random.Random(0).randbytes(1 << 20) * 50)
    assert gavial_json("info", daemon.target, "-d", "5ms")["complete"]
