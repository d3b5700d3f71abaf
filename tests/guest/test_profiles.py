"""Profiles of ARM boards, whose binaries are stripped and have no frame pointers."""

import pytest

from cross.toolchain import compile_program
from tests.guest.daemon import serve
from tests.guest.fixtures import arm64, armhf  # noqa: F401
from tests.guest.machine import Guest
from tests.guest.spec import Spec
from tests.support.programs import Recorder, gavial_json, run
from tests.symbols.profiles import PROGRAMS, assert_recursion, assert_shares, own_caches, rows


def check_shares(guest, folder, monkeypatch):
    target = guest.spec.target
    (folder / "debug").mkdir()
    twin = compile_program(target, [PROGRAMS / "shares.c"], folder / "debug/shares",
                           ["-g", "-O2", "-fomit-frame-pointer"])
    run(target.tool("strip"), twin, "-o", folder / "shares")
    guest.put(folder / "shares", "/usr/local/bin/shares")
    capture = folder / "shares.gav"
    with serve(guest) as daemon:
        for name, value in own_caches(folder).items():
            monkeypatch.setenv(name, value)
        with Recorder(daemon.target, capture, "--call-graph", "dwarf,1024", "-F", 499) as recorder:
            # On a busy machine a guest's timer misses many of its ticks.
            for _ in range(30):
                guest.run("shares 2500")
                so_far = gavial_json("top", capture, "--comm", "shares", "--by", "process")
                if so_far["total_samples"] > 2000:
                    break
            recorder.stop()

    # The C library and the stripped program came from the board.
    top = gavial_json("top", capture, "--comm", "shares", "--debug-dir", twin.parent)
    assert_shares(top)
    assert_recursion(top)
    assert any(row["library"] == "[kernel]" and "+0x" not in row["name"]
               for row in top["functions"])
    stripped = gavial_json("top", capture, "--comm", "shares")
    assert "heavy" not in rows(stripped)
    assert rows(stripped)["__libc_start_main"]["total"] >= 0.95 * stripped["total_samples"]


def test_shares_on_arm64(arm64, tmp_path, monkeypatch):  # noqa: F811
    check_shares(arm64, tmp_path, monkeypatch)


def test_shares_on_armhf(armhf, tmp_path, monkeypatch):  # noqa: F811
    check_shares(armhf, tmp_path, monkeypatch)


@pytest.mark.full
def test_shares_where_the_kernel_gives_no_build_ids(tmp_path, monkeypatch):
    with Guest(Spec("armhf", "5.10")) as guest:
        check_shares(guest, tmp_path, monkeypatch)
