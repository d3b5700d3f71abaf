"""Causes of delay that need a guest: a cgroup's quota, a slow disk, and stacks of every task."""

import json

import pytest

from tests.guest.daemon import install
from tests.guest.fixtures import x86  # noqa: F401
from tests.support.programs import TOP, gavial_json
from tests.support.why import planted_delay

GROUP = "/sys/fs/cgroup/limited"
RUNS = [1, pytest.param(20, marks=pytest.mark.full)]


def largest_causes(guest, runs, command, folder):
    """Periods are of 40 ms, since the board is emulated."""
    guest.compile(TOP / "tests/programs/planted.c")
    causes = []
    for _ in range(runs):
        told = json.loads(guest.output(f"{install(guest)} --output /tmp/why.gav --preset latency "
                                       f"-F 97 -m 4M -- sh -c '{command}'"))
        capture = guest.get("/tmp/why.gav", folder / "why.gav")
        causes.append(planted_delay(capture, told)["causes"][0])
    return causes


def assert_nearly_all(causes, holds):
    right = sum(map(holds, causes))
    print(right, "of", len(causes))
    assert right >= 0.95 * len(causes), [cause for cause in causes if not holds(cause)]


@pytest.mark.parametrize("runs", RUNS)
def test_a_cgroups_quota_is_inferred(x86, runs, tmp_path):  # noqa: F811
    x86.run("mount -t cgroup2 none /sys/fs/cgroup && "
            "echo +cpu >/sys/fs/cgroup/cgroup.subtree_control"
            f" && mkdir {GROUP} && echo 60000 250000 >{GROUP}/cpu.max")
    try:
        causes = largest_causes(
            x86, runs, f"echo $$ >{GROUP}/cgroup.procs; exec planted quota 1 20", tmp_path)
    finally:
        x86.run(f"rmdir {GROUP} && echo -cpu >/sys/fs/cgroup/cgroup.subtree_control && "
                "umount /sys/fs/cgroup")
    assert_nearly_all(causes, lambda cause: (cause["kind"], cause["inferred"], cause["name"]) == (
        "throttled", True, "/limited"))


@pytest.mark.parametrize("runs", RUNS)
def test_a_slow_disk_is_told_by_the_stack_and_the_interrupt(x86, runs, tmp_path):  # noqa: F811
    with x86.mounted_disk() as folder:
        x86.qemu.throttle(iops=10)
        causes = largest_causes(x86, runs, f"exec planted disk 1 20 {folder}/block", tmp_path)
    assert_nearly_all(causes, lambda cause: (
        cause["kind"] == "blocked" and cause["chain"][-1]["woken_by"] in ("irq", "softirq")
        and any("sync" in (frame["name"] or "") for frame in cause["chain"][0]["stack"])))


def test_the_real_time_limit_is_inferred(x86, tmp_path):  # noqa: F811
    """The kernel allows 0.95 s of each second."""
    x86.run(f"{install(x86)} --output /tmp/why.gav --wakeups -F 0 -d 4s -- sh -c "
            "'exec timeout 3 taskset -c 1 chrt -f 5 sh -c \"while :; do :; done\"'")
    delays = gavial_json("why", x86.get("/tmp/why.gav", tmp_path / "why.gav"), "--comm", "sh")
    causes = [delay["causes"][0] for delay in delays["delays"] if delay["priority"] == 94]
    assert (causes[0]["kind"], causes[0]["inferred"]) == ("throttled", True)
