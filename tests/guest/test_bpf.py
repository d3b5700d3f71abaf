"""The BPF program on other kernels, with and without BTF."""

import pytest

from tests.guest.daemon import install
from tests.guest.fixtures import arm64, armhf, shared  # noqa: F401
from tests.guest.spec import usual
from tests.support.bpf import MAP_CALLS, assert_same_switches

WORK = ("map_calls & busy=$!; for i in $(seq 40); do sleep 0.005; done; kill -STOP $busy; "
        "sleep 0.05; kill -KILL $busy; wait")
WITHOUT_BTF = "mount -t tmpfs none /sys/kernel/btf"


def way(guest, prelude="true"):
    told = guest.output(f"unshare -m sh -c '{prelude}; {install(guest)} --check'")
    return next(line for line in told.splitlines() if " BPF " in line)


def compare(guest, folder, prelude="true"):
    guest.compile(MAP_CALLS)
    guest.write("/tmp/work.sh", WORK)
    record = f"{install(guest)} -F 0 -m 4M -o"
    guest.run(f"{record} /tmp/perf.gav --no-bpf -- unshare -m sh -c "
              f"'{prelude}; {record} /tmp/bpf.gav -- sh /tmp/work.sh'")
    files = [guest.get(f"/tmp/{name}", folder / name) for name in ("bpf.gav", "perf.gav")]
    guest.run("rm /tmp/bpf.gav /tmp/perf.gav /tmp/work.sh")
    assert {"R", "S", "T", "Z", "I"} <= assert_same_switches(*files)


@pytest.mark.parametrize("prelude, tracepoint", [
    pytest.param("true", "raw", marks=pytest.mark.full), (WITHOUT_BTF, "classic")])
def test_both_tracepoints_give_what_perf_does(arm64, tmp_path, prelude, tracepoint):  # noqa: F811
    assert f"on the {tracepoint} tracepoint" in way(arm64, prelude)
    compare(arm64, tmp_path, prelude)


def test_a_32_bit_kernel_has_perf_samples(armhf):  # noqa: F811
    assert "switches are perf samples" in way(armhf)


@pytest.mark.full
def test_a_kernel_that_preempts_gets_no_classic_program(request, tmp_path):
    with shared(request, usual("arm64", "6.12-rt")) as guest:
        assert "on a kernel that preempts" in way(guest, WITHOUT_BTF)
        compare(guest, tmp_path)
