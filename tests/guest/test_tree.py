"""gavial tree on a boot, with systemd as the witness."""

import pytest

from tests.guest import Guest
from tests.guest.daemon import built
from tests.guest.spec import usual
from tests.support.programs import gavial, gavial_json

pytestmark = pytest.mark.full

SLOW = 25
EARLY = "DefaultDependencies=no\nBefore=sysinit.target systemd-journald.service"
LATE = "Before=lab.service\n[Service]\nType=oneshot"  # lab.service lets the test in
UNITS = {
    "recorder": f"{EARLY}\n[Service]\nType=notify\n"
                "ExecStart=/opt/gaviald -o /run/boot.gav --one-shot --wakeups -F 0 --poll-rate 0",
    "slow": f"{LATE}\nExecStart=/bin/sh -c 'sleep {SLOW}; true'",
    "quick": f"{LATE}\nExecStart=sleep 2",
    "brief": f"{LATE}\nExecStart=true",
}


def test_the_path_of_a_boot_leads_to_the_unit_that_systemd_blames(tmp_path):
    wanted = tmp_path / "units/multi-user.target.wants"
    wanted.mkdir(parents=True)
    for name, text in UNITS.items():
        (wanted.parent / f"{name}.service").write_text(f"[Unit]\n{text}\n")
        (wanted / f"{name}.service").symlink_to(f"../{name}.service")
    files = {"/etc/systemd/system": wanted.parent, "/opt/gaviald": built("arm64")}
    with Guest(usual("arm64"), files) as guest:
        guest.run("systemctl stop recorder")
        capture = guest.get("/run/boot.gav", tmp_path / "boot.gav")
        blame = guest.output("systemd-analyze blame --no-pager").splitlines()
        pids = {name: int(guest.output(f"systemctl show {name} --value -p ExecMainPID"))
                for name in ("slow", "quick", "brief")}
    tree = gavial_json("tree", capture)
    assert tree["units"][0]["unit"] == blame[0].split()[-1] == "slow.service", blame
    assert tree["units"][0]["critical_ns"] >= SLOW * 1e9
    assert "(slow.service)" in gavial("tree", capture).stdout.splitlines()[0]
    processes = {process["pid"]: process for process in tree["processes"]}
    for name, pid in pids.items():
        assert (processes[pid]["parent"], processes[pid]["unit"]) == (1, f"{name}.service")
    child, = (process for process in tree["processes"] if process["parent"] == pids["slow"])
    assert (child["comm"], child["cgroup"]) == ("sleep", "/system.slice/slow.service")
