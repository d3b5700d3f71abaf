"""Plays scenes in their guests, and keeps the captures that their witnesses bear out."""

import re
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path

from cross.host import Failure
from tests.corpus.build import build_programs
from tests.corpus.scene import Scene, Truth
from tests.guest import Guest
from tests.guest.daemon import built
from tests.guest.recapture import CGROUPS, LATENCY, PLACE, SETTLE, fetch, recorder
from tests.support.captures import CPU
from tests.support.programs import gavial_json

STAGE = f"{PLACE}/stage.sh"
PATIENCE = 20  # seconds of the guest's clock


def on_last_cpu(scene: Scene) -> str:
    return f"taskset -c {0 if 'maxcpus=1' in scene.guest.kernel_arguments else CPU}"


def script(guest: Guest, scene: Scene) -> str:
    """The daemon starts first, and all before `began` is cut off afterwards: its start on CPU 0
    would delay the programs on CPU 1, with which it shares the clock."""
    start, end = f"{recorder(guest)} {LATENCY} {scene.options}", "kill $recorder"
    if scene.command:
        line = f". {STAGE}; read _ <cue; " + (
            scene.command if scene.command.startswith("within ") else f"exec {scene.command}")
        start += f" -- {on_last_cpu(scene)} sh -c {shlex.quote(line)}"
        end = ""
    # The scene has a shell of its own, so that its `wait` leaves the daemon out.
    return f""". {STAGE}; mkfifo cue over
        {start} & recorder=$!
        {SETTLE}
        (
            {scene.before}
            echo began $(plant now)
            {"echo >cue" if scene.command else ""}
            {scene.during}
            {end}
            read _ <over
            {scene.after}
        ) &
        wait $recorder; echo recorder $?; echo >over; wait"""


def testify(scene: Scene, log: str) -> Truth:
    """Fails unless the run went as the scene says."""
    windows = [(int(a), int(b)) for a, b in re.findall(r"^fault (\d+) (\d+)$", log, re.MULTILINE)]
    delays = scene.witness(log)
    if not re.search("^recorder 0$", log, re.MULTILINE):
        problem = "the daemon or its command failed"
    elif not delays:
        problem = "its witness told nothing"
    elif bool(windows) != bool(scene.fault):
        problem = f"its planter told of {len(windows)} faults"
    elif (max(delays) > scene.bears_ms * 10**6) != bool(scene.fault):
        problem = f"its witness saw {max(delays) / 1e6:.1f} ms, and it bears {scene.bears_ms}"
    else:
        return Truth(windows, max(delays))
    raise Failure(f"{problem}. Its log ends:\n{log[-1500:]}")


def play(guest: Guest, scene: Scene, programs: Path, capture: Path) -> None:
    # What the scene leaves running is in its process group, and ends with it.
    log = guest.run(
        "rm -rf /tmp/scene /tmp/scene.gav; mkdir /tmp/scene; cd /tmp/scene; cat >script; "
        f"{on_last_cpu(scene)} setsid sh script </dev/null >>log 2>&1 & "
        f"scene=$!; (sleep {PATIENCE}; kill $scene) >/dev/null 2>&1 & guard=$!; wait $scene; "
        "kill -KILL $guard -$scene 2>/dev/null; sleep 1; cat log",
        stdin=script(guest, scene)).stdout
    truth = testify(scene, log)
    began = int(re.findall(r"^began (\d+)$", log, re.MULTILINE)[0])
    fetch(guest, programs, capture, "--from", f"{began // 10**9}.{began % 10**9:09}")
    end = gavial_json("info", capture)["to"]
    if any(start < began or start >= end for start, _ in truth.windows):
        capture.unlink()
        raise Failure(f"the fault at {truth.windows} began outside the capture, {began} to {end}")
    Truth([(start, min(to, end)) for start, to in truth.windows], truth.harm_ns).save(capture)


def record(scenes: Mapping[str, Scene], folder: Path) -> Iterator[tuple[str, Failure | None]]:
    """Yields each name as it is done, with the reason if it left no capture."""
    for spec in dict.fromkeys(scene.guest for scene in scenes.values()):
        # Before the guest boots, since an idle one keeps a CPU of this machine busy.
        built(spec.arch)
        programs = build_programs(spec.target)
        files = {PLACE: programs, STAGE: Path(__file__).with_name("stage.sh")}
        with Guest(spec, files) as guest, guest.mounted_disk():
            if not spec.systemd:
                guest.run(f"mount -t cgroup2 none {CGROUPS} && "
                          f"echo +cpu +io +memory >{CGROUPS}/cgroup.subtree_control")
            for name, scene in scenes.items():
                if scene.guest == spec:
                    capture = folder / f"{name}.gav"
                    capture.unlink(missing_ok=True)
                    try:
                        play(guest, scene, programs, capture)
                    except Failure as failure:
                        yield name, failure
                    else:
                        yield name, None
