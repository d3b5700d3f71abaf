"""Probes on ARM, in the kernel, and of a disk."""

import json
import re

import pytest

from cross.targets import TARGETS
from tests.guest.daemon import install, serve
from tests.guest.fixtures import arm64, armhf, x86  # noqa: F401
from tests.guest.machine import Guest
from tests.guest.spec import Spec
from tests.support import probed as known
from tests.support.probed import C_FLAGS, SOURCES, finished, own_count, rows, tally
from tests.support.programs import gavial, gavial_json, run

FOLDER = "/tmp/probed"


def build(guest, name, source, *flags, arch=None):
    """The guest gets it stripped, and the host keeps the rest."""
    target, program = TARGETS[arch or guest.spec.arch], guest.directory / "probed" / name
    if program.exists():
        return
    program.parent.mkdir(exist_ok=True)
    if source.endswith(".go"):
        run("env", f"GOARCH={target.debian}", "go", "build", "-o", program, SOURCES / source)
        guest.put(program, f"{FOLDER}/{name}")
        return
    cpp = source.endswith(".cpp")
    run(target.tool("g++" if cpp else "gcc"), *C_FLAGS, *flags, *["-static"] * cpp,
        SOURCES / source, "-o", program)
    run(target.tool("strip"), program, "-o", guest.directory / "stripped")
    guest.put(guest.directory / "stripped", f"{FOLDER}/{name}")


def timer(guest):
    flags = ["-marm"] if guest.spec.arch == "armhf" else []
    build(guest, "calls", "calls.c", *flags)
    build(guest, "throws", "throws.cpp", *flags)

    def time_calls(options, command):
        done = gavial("spans", f"ssh://guest{install(guest)}", "--json", "--slowest", 2000,
                      "--debug-dir", guest.directory / "probed",
                      *(word.replace("./", f"{FOLDER}/") for word in options),
                      "--", *command.replace("./", f"{FOLDER}/").split(), env=guest.environment)
        return rows(json.loads(done.stdout)), own_count(done.stderr)
    return time_calls


def refusal(guest, probe):
    with serve(guest) as daemon:
        return gavial("spans", daemon.target, "-d", "10ms", "--probe", probe, "--debug-dir",
                      guest.directory / "probed", status=3).stderr


QUICK = known.check_plain, known.check_tail_calls, known.check_exceptions


@pytest.mark.parametrize("check", [
    check if check in QUICK else pytest.param(check, marks=pytest.mark.full)
    for check in known.C_CHECKS])
@pytest.mark.parametrize("arch", ["arm64", "armhf"])
def test_spans_are_those_of_the_program(arch, check, request):
    check(timer(request.getfixturevalue(arch)))


@pytest.mark.full
def test_go_on_arm64(arm64):  # noqa: F811
    build(arm64, "goroutines", "goroutines.go")
    known.check_go(timer(arm64))


@pytest.mark.full
@pytest.mark.parametrize("arch", ["arm64", "armhf", "x86"])
def test_perf_counts_as_many_calls(arch):
    with Guest(Spec(arch, packages=("linux-perf",))) as guest:
        guest.compile(SOURCES / "calls.c", [*C_FLAGS, *["-marm"] * (arch == "armhf")])
        guest.run("mount -t tracefs tracefs /sys/kernel/tracing", check=False)
        guest.run("perf probe -x /usr/local/bin/calls --add ours:call=fibonacci")
        told = guest.output(f"{install(guest)} -o /tmp/run.gav --probe /usr/local/bin/calls:fib* "
                            "-- perf stat -x, -e ours:call calls recursion 12 2>&1")
        gav = guest.get("/tmp/run.gav", guest.directory / "run.gav")
        row = rows(gavial_json("spans", gav))["fibonacci"]
    assert tally(row) == (own_count(told), 0) == (465, 0) and "\n465,,ours:call" in told


def test_thumb_code_is_refused_by_the_daemon(armhf):  # noqa: F811
    build(armhf, "thumb", "calls.c", "-mthumb")
    for probe in f"{FOLDER}/thumb:handle", f"usdt:{FOLDER}/thumb:shop:order":
        assert re.search("Thumb code.*\n.*-marm", refusal(armhf, probe))


def test_a_32_bit_program_on_arm64_has_its_system_calls_and_no_probes(arm64):  # noqa: F811
    build(arm64, "calls-32", "calls.c", "-marm", "-static", arch="armhf")
    assert "cannot probe a 32-bit program" in refusal(arm64, f"{FOLDER}/calls-32:handle")
    known.check_system_calls(timer(arm64), "./calls-32")


@pytest.mark.parametrize("arch", ["arm64", "armhf", pytest.param("x86", marks=pytest.mark.full)])
def test_a_kernel_function_lies_within_its_system_call(arch, request):
    found, _ = timer(request.getfixturevalue(arch))(
        ["--probe", "kernel:hrtimer_nanosleep", "--probe", "syscall:clock_nanosleep*"],
        "./calls paced 10")
    inner, (outer,) = found.pop("hrtimer_nanosleep"), found.values()
    assert tally(inner) == tally(outer) == (10, 0)
    for call, around in zip(finished(inner), finished(outer)):
        assert around["from"] < call["from"] <= call["to"] - known.NAP and call["to"] < around["to"]
        assert call["result"] == 0


def test_fsync_on_a_throttled_disk(arm64, tmp_path):  # noqa: F811
    def writes():
        return int(arm64.output("cat /sys/block/vda/stat").split()[4])

    def interrupts():
        lines = arm64.output("grep virtio /proc/interrupts").splitlines()
        return sum(int(word) for line in lines for word in line.split()[1:5])

    with arm64.mounted_disk() as disk:
        arm64.run("sync")
        arm64.qemu.throttle(iops=20)
        before = writes(), interrupts()
        arm64.run(f"{install(arm64)} -o /tmp/disk.gav --probe syscall:fsync --probe block "
                  "--probe irq -- sh -c 'for i in 1 2 3 4 5; do "
                  f"dd if=/dev/zero of={disk}/$i bs=4k count=1 conv=fsync; done'")
        after = writes(), interrupts()
    gav = arm64.get("/tmp/disk.gav", tmp_path / "disk.gav")
    arm64.run("rm /tmp/disk.gav")
    found = rows(gavial_json("spans", gav, "--slowest", 100))
    assert tally(found["fsync"]) == (5, 0)
    assert found["fsync"]["blocked_ns"] > found["fsync"]["total_ns"] / 2 > 100 * known.MS
    assert 10 <= found["block:write"]["count"] <= after[0] - before[0]
    assert found["block:write"]["unfinished"] == 0
    handled = sum(row["count"] for name, row in found.items() if name.startswith("irq:virtio"))
    assert 10 <= handled <= after[1] - before[1]
