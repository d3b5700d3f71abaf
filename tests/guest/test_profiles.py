"""Profiles of ARM boards, whose binaries are stripped and have no frame pointers."""

import time

import pytest

from cross.toolchain import compile_program
from tests.guest.daemon import serve
from tests.guest.fixtures import arm64, armhf, x86  # noqa: F401
from tests.guest.machine import Guest
from tests.guest.spec import Spec
from tests.support.programs import Recorder, gavial_json, run, wait_for
from tests.symbols.profiles import (PROGRAMS, assert_recursion, assert_shares, own_caches, rows,
                                    stacks)


def check_shares(guest, folder, monkeypatch):
    target = guest.spec.target
    (folder / "debug").mkdir()
    twin = compile_program(target, [PROGRAMS / "shares.c"], folder / "debug/shares",
                           ["-g", "-O2", "-fomit-frame-pointer"])
    run(target.tool("strip"), twin, "-o", folder / "shares")
    guest.put(folder / "shares", "/usr/local/bin/shares")
    capture = folder / "shares.gav"
    chosen = ["--comm", "shares"]

    def so_far(enough):
        time.sleep(1)
        top = gavial_json("top", capture, *chosen, "--debug-dir", twin.parent)
        return top if enough(top) else None

    with serve(guest) as daemon, guest.spawn("shares 3600000"):
        for name, value in own_caches(folder).items():
            monkeypatch.setenv(name, value)
        with Recorder(daemon.target, capture, "--call-graph", "dwarf,1024", "-F", 499) as recorder:
            # On a busy machine the program takes long to load, and the timer misses many ticks.
            begun = wait_for(lambda: so_far(lambda top: "heavy" in rows(top)), "its start", 300)
            chosen += ["--from", begun["to"]]
            wait_for(lambda: so_far(lambda top: top["total_samples"] > 3000), "samples", 600)
            recorder.stop()

    # The C library and the stripped program came from the board.
    top = gavial_json("top", capture, *chosen, "--debug-dir", twin.parent)
    assert_shares(top)
    assert_recursion(top)
    assert any(row["library"] == "[kernel]" and "+0x" not in row["name"]
               for row in top["functions"])
    stripped = gavial_json("top", capture, *chosen)
    assert "heavy" not in rows(stripped)
    assert rows(stripped)["__libc_start_main"]["total"] >= 0.95 * stripped["total_samples"]


@pytest.mark.full
def test_shares_on_arm64(arm64, tmp_path, monkeypatch):  # noqa: F811
    check_shares(arm64, tmp_path, monkeypatch)


def test_shares_on_armhf(armhf, tmp_path, monkeypatch):  # noqa: F811
    check_shares(armhf, tmp_path, monkeypatch)


@pytest.mark.full
def test_shares_on_linux_5_10(tmp_path, monkeypatch):
    with Guest(Spec("armhf", "5.10")) as guest:
        check_shares(guest, tmp_path, monkeypatch)


@pytest.mark.real_time(bears_ms=10)
def test_blocked_time(x86, tmp_path, monkeypatch):  # noqa: F811
    """In a guest, since the stacks of switches are those of the whole machine."""
    program = compile_program(x86.spec.target, [PROGRAMS / "naps.c"], tmp_path / "naps",
                              ["-g", "-O2", "-fno-omit-frame-pointer"])
    x86.put(program, "/usr/local/bin/naps")
    capture = tmp_path / "naps.gav"
    with serve(x86) as daemon:
        for name, value in own_caches(tmp_path).items():
            monkeypatch.setenv(name, value)
        with Recorder(daemon.target, capture, "-F", 0, "-e",
                      "sched:sched_switch/call-graph=fp/") as recorder:
            printed = x86.output("naps")
            recorder.stop()
    flame = gavial_json("flame", capture, "--off-cpu", "--comm", "naps")
    for name, slept in zip(("long_nap", "short_nap"), map(int, printed.split()), strict=True):
        ours = [(path, value) for path, value in stacks(flame) if name in path]
        assert 0.9 * slept < sum(value for _, value in ours) <= slept
        assert any("do_nanosleep" in path for path, _ in ours)
