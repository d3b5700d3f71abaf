"""The power goes while a board writes its own capture."""

import time

import pytest

from tests.guest import Guest
from tests.guest.daemon import install
from tests.guest.spec import usual
from tests.support.programs import gavial_json, run


@pytest.mark.full
def test_with_sync_all_but_the_last_two_seconds_are_on_the_disk(tmp_path):
    with Guest(usual("x86")) as guest, guest.mounted_disk() as folder:
        guest.run(f"{install(guest)} --output {folder}/run.gav --sync 1s >/dev/null 2>&1 &")
        guest.wait_for(f"test -s {folder}/run.gav")
        time.sleep(4.5)
        cut = float(guest.output("cat /proc/uptime").split()[0])
        guest.qemu.close()
        # As the next boot would, this replays the journal.
        run("/sbin/e2fsck", "-fy", guest.disk, status=(0, 1))
        run("/sbin/debugfs", "-R", f"dump run.gav {tmp_path}/run.gav", guest.disk)
    info = gavial_json("info", tmp_path / "run.gav")
    assert info["stop_reason"] == "truncated" and info["selected"] > 0
    assert info["to"] > (cut - 2) * 1e9


@pytest.mark.full
def test_a_flight_log_on_the_disk_holds_the_last_seconds_before_the_cut(tmp_path):
    with Guest(usual("x86")) as guest, guest.mounted_disk() as folder:
        guest.run(f"{install(guest)} --flight --flight-log {folder}/log.gav >/dev/null 2>&1 &")
        guest.wait_for(f"test -s {folder}/log.gav")
        cut = float(guest.output("sleep 4; cat /proc/uptime").split()[0])
        guest.qemu.close()
        run("/sbin/e2fsck", "-fy", guest.disk, status=(0, 1))
        run("/sbin/debugfs", "-R", f"dump log.gav {tmp_path}/log.gav", guest.disk)
    # A round takes a second, and its sync follows it.
    assert gavial_json("info", tmp_path / "log.gav")["to"] > (cut - 2.5) * 1e9
