"""CPUs that come and go during a capture."""

import pytest

from tests.guest.checks import check_hotplug, preload
from tests.guest.client import events, recording
from tests.guest.daemon import install, serve
from tests.guest.fixtures import arm64, armhf, x86  # noqa: F401
from tests.support.programs import gavial_json

FULL = pytest.mark.full


@pytest.mark.parametrize("steps", [20, pytest.param(200, marks=FULL)])
def test_with_udevd(arm64, steps, tmp_path):  # noqa: F811
    with serve(arm64) as daemon:
        check_hotplug(arm64, daemon, tmp_path / "a.gav", steps)


@pytest.mark.parametrize("arch, steps", [
    ("armhf", 20), pytest.param("armhf", 200, marks=FULL), pytest.param("x86", 200, marks=FULL)])
def test_without_udevd(request, arch, steps, tmp_path):
    guest = request.getfixturevalue(arch)
    with serve(guest) as daemon:
        check_hotplug(guest, daemon, tmp_path / "a.gav", steps)


@FULL
def test_with_uevents_withheld(arm64, tmp_path):  # noqa: F811
    with serve(arm64, f"{preload(arm64, 'no_uevents')} {install(arm64)}") as daemon:
        check_hotplug(arm64, daemon, tmp_path / "a.gav", 200)


@FULL
def test_static_daemon_without_libudev(armhf, tmp_path):  # noqa: F811
    with serve(armhf, install(armhf, "static")) as daemon:
        check_hotplug(armhf, daemon, tmp_path / "a.gav", 200)


@FULL
def test_with_cpu_0_offline_at_the_start(arm64, tmp_path):  # noqa: F811
    with serve(arm64) as daemon:
        info = check_hotplug(arm64, daemon, tmp_path / "a.gav", 200, offline_at_start=(0,))
    first = min((gap for gap in info["gaps"] if gap["cpu"] == 0), key=lambda gap: gap["from"])
    assert (first["reason"], first["from"]) == ("offline", info["from"])


def test_a_returning_core_is_described_anew(x86, tmp_path):  # noqa: F811
    x86.set_online(1, False)
    with serve(x86) as daemon, recording(daemon.target, tmp_path / "a.gav") as capture:
        before = gavial_json("info", capture)["board"]["cpus"]
        x86.set_online(1, True)
        x86.wait_until(lambda: x86.run("taskset -c 1 true") and events(capture, "-C", 1), "CPU 1")
    after = gavial_json("info", capture)["board"]["cpus"]

    def l2(cpu):
        return [cache["cpus"] for cache in cpu["caches"] if cache["level"] == 2]

    assert (before[1]["model"], l2(before[1]), l2(before[0])) == ("", [], ["0"])
    assert "Nehalem" in after[1]["model"]
    assert l2(after[0]) == l2(after[1]) == ["0-1"]
