"""python3 -m tests.guest.recapture [SCENE...]: records tests/fixtures/captures anew.

The guest's clock counts instructions, so that a planted delay is the only one in its capture.
"""

import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from cross.toolchain import compile_program
from tests.guest import Guest, Spec
from tests.guest.daemon import built, install
from tests.support.captures import COMMITTED, CPU
from tests.support.probed import C_FLAGS
from tests.support.programs import TOP, gavial

LATENCY = "--preset latency"
PROFILE = "--command-only -g -F 4999"
KINDS = ("none", "hog", "pinned", "chain", "slow", "mutex", "inversion", "inherit", "compute",
         "marked")
CGROUPS = "/sys/fs/cgroup"
SETTLE = "sleep 2"


@dataclass(frozen=True)
class Scene:
    options: str
    command: str


def in_cgroup(name: str, command: str) -> str:
    return f"echo $$ >{CGROUPS}/{name}/cgroup.procs; exec {command}"


SCENES = {
    **{kind: Scene(LATENCY, f"planted {kind} {CPU}") for kind in KINDS},
    # Any other timer of the CPU ends the slack, and so would the sampling timer.
    "slack": Scene(f"{LATENCY} -F 0", f"planted slack {CPU}"),
    "mutex-wakeups-only": Scene("--wakeups -F 0", f"planted mutex {CPU}"),
    # A thread that the holder outranks, and that so runs whenever the holder yields.
    **{f"{kind}-beside-a-spinner": Scene(
        LATENCY, f"workload spin 0.5 {CPU} >/dev/null & planted {kind} {CPU}; wait")
       for kind in ("mutex", "inherit")},
    # Their periods are of 10 ms, since a quota is enforced only at the kernel's ticks.
    "quota": Scene(f"{LATENCY} -F 97 --poll-rate 100ms",
                   in_cgroup("limited", f"planted quota {CPU} 5")),
    "disk": Scene(f"{LATENCY} -F 97", in_cgroup("slow-disk", f"planted disk {CPU} 5 /mnt/block")),
    # It tells the latency of each cycle, as cyclictest measured it.
    "cyclictest": Scene(
        LATENCY, "cyclictest -v -N -l 300 -i 2000 -p 40 -t 1 --default-system >/tmp/cycles; "
        'echo [$(sed -n "s/^ *0: *[0-9]*: *//p" /tmp/cycles | xargs | tr " " ,)]'),
    # The job in the background ends early, and the subshell is gone before /proc can be read.
    "script": Scene("--wakeups -F 0 --arguments", "sleep 0.1 & sleep 0.3 | cat; "
                    f"(echo 0 >{CGROUPS}/slow-disk/cgroup.procs); "
                    "for i in 1 2 3 4 5 6; do sleep 0.01; done; "
                    f"workload spin 0.2 {CPU} >/dev/null; wait"),
    "calls": Scene("-F 0 --probe calls:handle --probe calls:fibonacci --probe syscall:fsync "
                   "--pair order=usdt:./calls:shop:order..usdt:./calls:shop:served/arg0",
                   "for scene in plain recursion system_calls orders; do calls $scene 8; done"),
    "periodic": Scene("--wakeups -F 0", f"workload periodic 2 {CPU}"),
    "spin": Scene("--wakeups -F 0", f"workload spin 0.6 {CPU}"),
    "shares-old": Scene(PROFILE, "old/shares 2100"),
    "shares-again": Scene(PROFILE, "old/shares 2700"),
    "shares-new": Scene(PROFILE, "new/shares 2100"),
}

# By its path in the guest: the source of each program, and its flags.
PROGRAMS: dict[str, tuple[str, list[str]]] = {
    "planted": ("programs/planted.c", []),
    "workload": ("programs/workload.c", []),
    "calls": ("programs/probed/calls.c", [*C_FLAGS]),
    "old/shares": ("symbols/programs/shares.c", []),
    "new/shares": ("symbols/programs/shares.c", ["-DLIGHT=225"]),
}
PLACE = "/usr/local/bin"


def put_programs(guest: Guest, folder: Path) -> None:
    for name, (source, flags) in PROGRAMS.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        compile_program(guest.spec.target, [TOP / "tests" / source], folder / name,
                        ["-fno-omit-frame-pointer", *flags])
        guest.put(folder / name, f"{PLACE}/{name}")


def make_cgroups(guest: Guest) -> None:
    guest.run(f"""set -e; mount -t cgroup2 none {CGROUPS}; cd {CGROUPS}
        echo +cpu +io >cgroup.subtree_control; mkdir limited slow-disk
        echo 15000 62500 >limited/cpu.max
        echo $(cat /sys/block/vda/dev) wiops=20 >slow-disk/io.max""")


def recorder(guest: Guest) -> str:
    """The two CPUs share one clock, so the daemon must be still while a scene plays. It has read
    the kernel's symbols after SETTLE, and it drains its rings at the end."""
    return f"taskset -c 0 {install(guest)} -o /tmp/scene.gav --live-rate 0 -m 16M"


def fetch(guest: Guest, programs: Path, capture: Path, *selection: str) -> None:
    """Copies out what `recorder` wrote, with the names of its functions."""
    recorded = guest.get("/tmp/scene.gav", guest.directory / "scene.gav")
    capture.unlink(missing_ok=True)
    gavial("export", recorded, "--sysroot", guest.root, "--debug-dir", programs, *selection,
           "-o", capture)
    capture.chmod(0o644)


def record(guest: Guest, scene: Scene, programs: Path, capture: Path) -> str:
    """Returns what the scene's command printed."""
    printed = guest.output(
        f"cd {PLACE} && {recorder(guest)} --poll-rate 0 {scene.options} -- "
        f"taskset -c {CPU} sh -c '{SETTLE}; {scene.command}'")
    fetch(guest, programs, capture)
    return printed


def recapture(folder: Path, names: Iterable[str]) -> None:
    built("arm64")  # before the guest boots, since an idle one keeps a CPU of this machine busy
    with Guest(Spec("arm64", packages=("rt-tests",), icount=True)) as guest, guest.mounted_disk():
        make_cgroups(guest)
        programs = guest.directory / "programs"
        put_programs(guest, programs)
        for name in names:
            if told := record(guest, SCENES[name], programs, folder / f"{name}.gav"):
                (folder / f"{name}.json").write_text(told + "\n")


if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - SCENES.keys():
        sys.exit(f"no scene {', '.join(unknown)}; the scenes are {', '.join(SCENES)}")
    recapture(COMMITTED, sys.argv[1:] or SCENES)
