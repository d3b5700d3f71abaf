"""Scenarios that hold on every kernel and build, and so are run on several."""

import bisect
import contextlib
import json
import random
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from tests.guest.client import events, recording, whole
from tests.guest.daemon import Daemon
from tests.guest.machine import Guest
from tests.support.programs import SWITCH, gavial_json

HERE = Path(__file__).parent


def need(guest: Guest, program: str) -> str:
    """One of this folder's C files, as a program in the guest's PATH."""
    if not (guest.directory / program).exists():
        guest.compile(HERE / f"{program}.c", ["-D_FILE_OFFSET_BITS=64", "-D_TIME_BITS=64"])
    return program


def preload(guest: Guest, library: str) -> str:
    """One of this folder's C files, as a prefix for a command line."""
    guest.compile(HERE / f"{library}.c", ["-shared", "-fPIC"])
    return f"env LD_PRELOAD=/usr/local/bin/{library}"


@contextlib.contextmanager
def sysctl(guest: Guest, name: str, setting: int) -> Iterator[None]:
    """Changes a setting of /proc/sys/kernel for a while."""
    path = f"/proc/sys/kernel/{name}"
    before = guest.output(f"cat {path}")
    guest.run(f"echo {setting} >{path}")
    try:
        yield
    finally:
        guest.run(f"echo {before} >{path}")


@contextlib.contextmanager
def sample_rate_limit(guest: Guest, hertz: int) -> Iterator[None]:
    """The kernel takes a limit only while it may lower that by itself, which init.sh forbids."""
    with sysctl(guest, "perf_cpu_time_max_percent", 25), \
            sysctl(guest, "perf_event_max_sample_rate", hertz):
        yield


@contextlib.contextmanager
def cgroup(guest: Guest, name: str) -> Iterator[str]:
    """A new cgroup's folder, in a guest without systemd. Its processes must end before it does."""
    top = "/sys/fs/cgroup"
    # Children get the perf_event controller only once the root has enabled some other.
    guest.run(f"mount -t cgroup2 none {top} && echo +memory >{top}/cgroup.subtree_control && "
              f"mkdir {top}/{name}")
    try:
        yield f"{top}/{name}"
    finally:
        guest.wait_for(f"rmdir {top}/{name}")
        guest.run(f"umount {top}")


@contextlib.contextmanager
def memory_left(guest: Guest, mebibytes: int) -> Iterator[None]:
    """Takes up the rest of the guest's memory for a while."""
    def excess() -> int:
        return int(guest.output("grep MemAvailable /proc/meminfo").split()[1]) - mebibytes * 1024

    guest.run("mkdir -p /ballast && mount -t tmpfs -o size=100% ballast /ballast")
    try:
        for part in "ab":
            guest.run(f"fallocate -l {max(excess() + 1024, 4)}K /ballast/{part}")
        assert excess() <= 0
        yield
    finally:
        guest.run("umount /ballast")


def holdings(guest: Guest, pid: int) -> Counter[str]:
    """A process's descriptors by kind, and its rings."""
    links = guest.output(f"ls -l /proc/{pid}/fd 2>/dev/null | sed -n 's/.* -> //p'")
    held = Counter(re.sub(r"\[\d+\]", "", link) for link in links.splitlines())
    held["rings"] = guest.output(f"cat /proc/{pid}/maps").count("[perf_event]")
    return +held


def sleeper_of(capture: Path, known: Any) -> Any:
    """The report's line for the sleeper, up to the time at which it counted its switches."""
    threads = gavial_json("report", capture, "--to", f"{known['time']}ns")["threads"]
    sleeper, = (thread for thread in threads
                if (thread["pid"], thread["tid"]) == (known["pid"], known["tid"]))
    assert sleeper["comm"] == "sleeper"
    return sleeper


def check_counts(capture: Path, told: str) -> None:
    """Holds a capture against what `workload count` told of itself."""
    known = json.loads(told)
    sleeper = sleeper_of(capture, known)
    for kind in "voluntary", "involuntary":
        assert known[kind][0] <= sleeper[kind] <= known[kind][1], (known, sleeper)

    states: dict[str, Counter[str]] = {"parent": Counter(), "sleeper": Counter()}
    for event in events(capture, "--pid", known["pid"]):
        if event["event"] == SWITCH and event["pid"] == known["pid"]:
            state = re.search(r"prev_state=(\S+)", event["text"])
            assert state, event
            states.get(event["fields"]["prev_comm"], Counter())[state[1]] += 1
    assert abs(states["sleeper"]["S"] - known["voluntary"][0]) <= 5, states
    assert states["parent"]["D"] >= 1 and states["parent"]["T"] == 1, states


def check_workload(guest: Guest, target: str, capture: Path) -> Any:
    """Records a known workload. Returns the capture's `info`."""
    need(guest, "workload")
    with recording(target, capture):
        told = guest.output("workload count 200")
    check_counts(capture, told)
    return whole(capture)


class Step(NamedTuple):
    cpu: int
    online: int
    before: int
    after: int


def _plug(guest: Guest, steps: list[tuple[int, bool, int]]) -> list[Step]:
    words = " ".join(f"{cpu} {int(online)} {pause}" for cpu, online, pause in steps)
    return [Step(*map(int, line.split())) for line in guest.output(f"plug {words}").splitlines()]


def _random_steps(chance: random.Random, cpus: list[int], movable: list[int], offline: set[int],
                  count: int) -> list[tuple[int, bool, int]]:
    """At least `count` steps, which leave every CPU online. A third undo the one before at once."""
    steps: list[tuple[int, bool, int]] = []
    while len(steps) < count:
        again = bool(steps) and steps[-1][2] == 0
        cpu = steps[-1][0] if again else chance.choice(movable)
        if cpu in offline or len(offline) < len(cpus) - 1:
            steps.append((cpu, cpu in offline, chance.choice((0, 10, 100))))
            offline ^= {cpu}
    while offline:
        steps.append((offline.pop(), True, 0))
    return steps


def _check_gaps(info: Any, seen: list[Any], cpu: int, steps: list[Step]) -> list[bool]:
    """Returns for each absence whether its gaps end just at the CPU's next event."""
    times = sorted(event["time"] for event in seen if event["cpu"] == cpu)
    gaps = sorted((gap["from"], gap["to"]) for gap in info["gaps"]
                  if gap["cpu"] == cpu and gap["reason"] in ("offline", "starting"))
    for start, end in gaps:
        assert bisect.bisect_right(times, start) >= bisect.bisect_left(times, end), \
            f"CPU {cpu} has events in its gap from {start} to {end}"
    own = [step for step in steps if step.cpu == cpu]
    exact = []
    for left, returned in zip(own[::2], own[1::2], strict=True):
        covered = max(left.after, info["from"])
        first_event = times[bisect.bisect_right(times, covered)]
        for start, end in gaps:
            if start <= covered:
                covered = max(covered, end)
        assert covered >= returned.before, f"no gap leads from {left} to {returned}: {gaps}"
        exact.append(covered == first_event)
    return exact


def check_hotplug(guest: Guest, daemon: Daemon, capture: Path, count: int,
                  offline_at_start: tuple[int, ...] = ()) -> Any:
    """Takes `count` random steps under load, in bursts. Returns the capture's `info`."""
    need(guest, "plug")
    cpus = list(range(int(guest.output("nproc"))))
    movable = [int(cpu) for cpu in re.findall(
        r"\d+", guest.output("ls /sys/devices/system/cpu/cpu*/online"))]
    pid, chance, offline = daemon.process.pid, random.Random(count), set(offline_at_start)
    idle = holdings(guest, pid)
    steps = _plug(guest, [(cpu, False, 0) for cpu in offline])

    def every_cpu_spoke() -> bool:
        return {event["cpu"] for event in events(capture, "--from", f"{steps[-1].after}ns")
                if event["comm"] == "resident"} == set(cpus)

    with guest.spawn(f"{need(guest, 'workload')} load"), \
            recording(daemon.target, capture, "-F", "97"):
        while len(steps) < count:
            steps += _plug(guest, _random_steps(chance, cpus, movable, offline, min(count, 40)))
            guest.wait_until(every_cpu_spoke, "events from every CPU")
            guest.wait_until(lambda: holdings(guest, pid)["rings"] == len(cpus), "a ring a CPU")
    guest.wait_until(lambda: holdings(guest, pid) == idle, f"the daemon to hold only {idle}")

    info, seen = whole(capture), events(capture)
    exact = [fits for cpu in cpus for fits in _check_gaps(info, seen, cpu, steps)]
    # Now and then a CPU's first record is a fork or an exit, which ends the gap and is no event.
    assert sum(exact) > len(exact) / 2, exact
    return info
