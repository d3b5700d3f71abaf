"""The lab itself: what the other guest tests take for granted."""

import os
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from cross.host import Failure, cached
from tests.guest.fixtures import arm64, armhf, x86  # noqa: F401
from tests.support.programs import TOP
from tests.support.stalls import read_stalls


@pytest.mark.parametrize("arch, machine, cpus, udevd", [
    ("arm64", "aarch64", "0-3", True), ("armhf", "armv7l", "0-1", False),
    ("x86", "x86_64", "0-5", False)])
def test_a_guest_is_the_machine_that_was_asked_for(request, arch, machine, cpus, udevd):
    guest = request.getfixturevalue(arch)
    assert guest.output("uname -m") == machine
    assert guest.output("cat /sys/devices/system/cpu/online") == cpus
    assert guest.output("cat /proc/sys/kernel/perf_event_paranoid") == "3"
    assert ("udevd" in guest.output("cat /proc/[0-9]*/comm || true")) == udevd


def test_a_compiled_program_runs_and_its_failure_is_seen(armhf, tmp_path):  # noqa: F811
    source = tmp_path / "word.c"
    source.write_text("int main(void) { return sizeof(long); }\n")
    armhf.compile(source)
    with pytest.raises(Failure, match="status 4"):
        armhf.run("word")


def test_files_go_in_and_out_unchanged(armhf, tmp_path):  # noqa: F811
    (tmp_path / "in").write_bytes(data := os.urandom(300_000))
    path = armhf.put(tmp_path / "in", "/tmp/a directory/data")
    assert armhf.get(path, tmp_path / "out").read_bytes() == data


def test_a_forwarded_port_reaches_a_background_command(armhf):  # noqa: F811
    with armhf.spawn("nc -ll -p 7000 -e echo hello") as server:
        armhf.wait_for("grep -q :1B58 /proc/net/tcp /proc/net/tcp6")
        host, port = armhf.forward(7000).split(":")
        with socket.create_connection((host, int(port)), timeout=60) as connection:
            assert connection.makefile().readline() == "hello\n"
    armhf.wait_for(f"! kill -0 {server.pid}", timeout=30)


def test_the_witness_sees_a_machine_that_stands_still(armhf):  # noqa: F811
    armhf.compile(TOP / "tests/programs/stall_witness.c")
    period = 10_000_000
    # A CPU that has slept has taken its timer's interrupts up to then.
    nap = "for cpu in 0 1; do taskset -c $cpu sleep 0.02; done"
    with subprocess.Popen(armhf.ssh(f"stall_witness {period}"), stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, text=True) as witness:
        assert witness.stdout.readline() == "watching\n"
        armhf.run(nap)
        with armhf.qemu.stalled():
            time.sleep(0.5)
        armhf.run(nap)
        stalls = read_stalls(witness.communicate()[0].splitlines(), period)
    assert [stall.cpu for stall in stalls if stall.ms >= 490] == [0, 1]


def test_the_cache_makes_each_recipe_once_and_keeps_no_failure(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with pytest.raises(ZeroDivisionError):
        cached("thing", 1, lambda directory: (directory / "half").touch() or 1 / 0)
    made = []
    with ThreadPoolExecutor(8) as pool:
        results = set(pool.map(lambda n: cached("thing", n % 2, made.append), range(16)))
    assert len(made) == len(results) == 2
    assert not any(list(directory.iterdir()) for directory in results)
