"""The oldest and the newest kernels that Debian has."""

import pytest

from tests.guest import Guest, Spec
from tests.guest.checks import check_hotplug, check_workload
from tests.guest.daemon import serve


@pytest.mark.full
@pytest.mark.parametrize("arch, kernel", [
    ("arm64", "5.10"), ("armhf", "5.10"), ("x86", "6.12"), ("arm64", "6.12-rt")])
def test_counts_and_hotplug(arch, kernel, tmp_path):
    with Guest(Spec(arch, kernel)) as guest, serve(guest) as daemon:
        info = check_workload(guest, daemon.target, tmp_path / "counts.gav")
        assert info["board"]["kernel"].startswith(kernel.removesuffix("-rt") + ".")
        assert ("PREEMPT_RT" in guest.output("uname -v")) == kernel.endswith("-rt")
        assert info["lost_derived"] == (kernel == "5.10")
        check_hotplug(guest, daemon, tmp_path / "hotplug.gav", 40)
