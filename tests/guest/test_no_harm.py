"""A capture takes neither the application's memory nor its CPU, and leaves perf in peace."""

import re

import pytest

from tests.guest.checks import cgroup, memory_left, need
from tests.guest.client import events, recording
from tests.guest.daemon import install, serve
from tests.guest.fixtures import x86  # noqa: F401
from tests.guest.machine import Guest
from tests.guest.spec import Spec
from tests.support import gav as reader
from tests.support.programs import SWITCH, Recorder, gavial, gavial_json, run

MIB = 1 << 20
FILL_128M = ("--buffer", "128M", "--one-shot", "--call-graph", "dwarf,32768", "-F", 199)


def killed(guest):
    """The programs that the kernel has killed for their memory since the last call, in order."""
    return re.findall(r"Killed process \d+ \((\w+)\)", guest.output("dmesg -c"))


def within(group):
    """A prefix for a command line, which runs it in a cgroup."""
    return f"sh -c 'echo $$ >{group}/cgroup.procs; exec \"$@\"' sh"


def fitted_buffer(info):
    """In bytes, from a capture's notes."""
    size, = (match[1] for note in info["notes"]
             if (match := re.match(r"--buffer is ([\d.]+) MiB, not 128", note["cause"])))
    return float(size) * MIB


def test_a_buffer_is_fitted_to_the_free_memory(x86, tmp_path):  # noqa: F811
    capture = tmp_path / "a.gav"
    with serve(x86) as daemon, x86.spawn(need(x86, "noise")) as noise, memory_left(x86, 59):
        killed(x86)
        gavial("record", daemon.target, "-o", capture, "-p", noise.pid, "--no-fetch", *FILL_128M)
        assert not killed(x86) and noise.running
    info = gavial_json("info", capture)
    assert info["stop_reason"] == "buffer_full"
    assert 8 * MIB < capture.stat().st_size <= fitted_buffer(info) < 30 * MIB


@pytest.mark.parametrize("one_shot", [False, True], ids=["stream", "one-shot"])
def test_a_file_in_memory_leaves_room_for_the_application(x86, tmp_path, one_shot):  # noqa: F811
    options = " ".join(str(word) for word in FILL_128M if one_shot or word != "--one-shot")
    with cgroup(x86, "small") as group:
        x86.run(f"echo 24M >{group}/memory.max; mkdir /tmp/ram; mount -t tmpfs none /tmp/ram")
        killed(x86)
        with x86.spawn(f"{within(group)} {need(x86, 'noise')}") as noise:
            done = x86.run(f"{within(group)} {install(x86)} -o /tmp/ram/a.gav -m 512K "
                           f"-p {noise.pid} {options}", check=False)
            unharmed = noise.running and not killed(x86)
        capture = x86.get("/tmp/ram/a.gav", tmp_path / "a.gav")
        x86.run("umount /tmp/ram; rmdir /tmp/ram")
    assert unharmed and 2 * MIB < capture.stat().st_size < 12 * MIB
    assert done.returncode == (0 if one_shot else 3)
    assert ("is kept in memory" in done.stderr) != one_shot
    assert gavial_json("info", capture)["complete"] == one_shot


def test_captures_share_half_of_what_the_daemons_cgroup_allows(x86, tmp_path):  # noqa: F811
    options = "--buffer", "128M", "-F", 0
    with cgroup(x86, "small") as group:
        x86.run(f"echo 64M >{group}/memory.max")
        with serve(x86, f"{within(group)} {install(x86)}") as daemon:
            refused = gavial("info", daemon.target, "-d", "10ms", "-m", "8M", status=3)
            with Recorder(daemon.target, tmp_path / "a.gav", *options) as first, \
                    Recorder(daemon.target, tmp_path / "b.gav", *options) as second:
                buffers = [fitted_buffer(recorder.stop()) for recorder in (second, first)]
    assert "free memory" in refused.stderr and "lower --mmap-pages" in refused.stderr
    assert 16 * MIB < sum(buffers) < 32 * MIB


def test_the_daemon_is_killed_before_a_larger_program(x86):  # noqa: F811
    with cgroup(x86, "small") as group:
        x86.run(f"echo 64M >{group}/memory.max")
        with serve(x86, f"{within(group)} {install(x86)}"):
            killed(x86)
            x86.run(f"{within(group)} dd if=/dev/zero of=/dev/null bs=100M count=1", check=False)
    assert killed(x86)[0] == "gaviald"


def test_kallsyms_is_read_at_an_ordinary_priority(x86, tmp_path):  # noqa: F811
    # On one CPU, so that the daemon's loop takes turns with the thread that reads.
    x86.run(f"rm -f /tmp/a.gav*; {install(x86)} --affinity 1 -o /tmp/a.gav -g -F 199 -d 3s")
    capture = x86.get("/tmp/a.gav", tmp_path / "a.gav")
    daemon = gavial_json("info", capture)["daemon"]["pid"]
    readers, priorities = set(), {}
    for event in events(capture, "--pid", daemon):
        if event["event"] != SWITCH:
            if any(frame["name"].startswith("kallsyms_expand") for frame in event["stack"]):
                readers.add(event["tid"])
        elif (tid := event["fields"]["prev_pid"]) in readers | {daemon}:
            priorities.setdefault(tid in readers, set()).add(event["fields"]["prev_prio"])
    assert priorities == {True: {120}, False: {100}}


@pytest.mark.full
def test_perf_and_gavial_record_a_program_on_a_disk_side_by_side(tmp_path):
    """Linux 6.1 passes one event's flag for build ids on to the next event's record, if it could
    read the id, which it cannot from a file in memory."""
    with Guest(Spec("x86", packages=("linux-perf",))) as guest, guest.mounted_disk() as disk:
        guest.run(f"cp /usr/local/bin/{need(guest, 'workload')} {disk}")
        with serve(guest) as daemon, recording(daemon.target, tmp_path / "a.gav") as capture:
            for index, options in enumerate(("", "-a --buildid-mmap")):
                guest.run(f"perf record -e cpu-clock -F 99 --no-bpf-event -N {options} "
                          f"-o /tmp/{index}.data -- {disk}/workload count 10")
        inode = int(guest.output(f"stat -c %i {disk}/workload"))
        told = guest.output("perf script --show-mmap-events -i /tmp/0.data")
        notes = run("readelf", "-n", guest.directory / "workload").stdout
    assert re.search(rf"MMAP2 .* {inode} \d+\]: r-xp {disk}/workload", told), told
    ours = [(mapping.inode, mapping.build_id.hex())
            for message in reader.messages(capture.read_bytes(), "SideBand")
            for mapping in message.mappings if mapping.path == f"{disk}/workload".encode()]
    assert ours == [(inode, notes.split("Build ID:")[1].split()[0])] * 2
