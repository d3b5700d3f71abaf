"""What polling adds to a capture, and what a marker costs its caller."""

import os
import statistics
import tempfile
from pathlib import Path

from tests.support.programs import BUILD, GAVIALD, gavial_json, run

MARKS = BUILD / "tests/programs/marks"
# An event that never fires, and a PID namespace that hides other tasks' births, stand in for an
# idle board whatever else this machine does.
IDLE = ("-F", "0", "--no-sched", "-e", "syscalls:sys_enter_sethostname")
ALONE = ("unshare", "--pid", "--fork", "--mount-proc")


def per_second(path: Path, options: tuple[str, ...], seconds: int) -> tuple[float, float]:
    """CPU microseconds and bytes. A short capture is taken off, which removes the start's cost."""
    totals = []
    for duration in 1, 1 + seconds:
        run(*ALONE, GAVIALD, "-o", path, "-d", duration, *IDLE, *options)
        info = gavial_json("info", path)
        totals.append((info["daemon"]["cpu_ns"] / 1000, info["size"]))
    return (totals[1][0] - totals[0][0]) / seconds, (totals[1][1] - totals[0][1]) / seconds


def bench_polling(path: Path, seconds: int) -> None:
    ways = {"without": ("--poll-rate", "0", "--no-markers"), "default": ()}
    results: dict[str, list[tuple[float, float]]] = {name: [] for name in ways}
    for _ in range(3):
        for name, options in ways.items():
            results[name].append(per_second(path, options, seconds))
    for name, runs in results.items():
        cpu, size = (statistics.median(column) for column in zip(*runs))
        print(f"polling, {name:8} {cpu:6.0f} us of CPU a second  {size:6.0f} bytes a second")


def bench_markers(path: Path) -> None:
    alone = run(MARKS, *["cost 100000000"] * 3).stdout
    heard = run(GAVIALD, "-o", path, *IDLE, "--", MARKS, *["cost 1000000"] * 3).stdout
    for name, output in ("no capture", alone), ("a capture", heard):
        print(f"marker, {name:10} {statistics.median(map(float, output.split())):6.1f} ns")


def main(arguments: list[str]) -> None:
    if os.geteuid() != 0:
        raise SystemExit("this benchmark captures the whole machine, and needs root")
    with tempfile.TemporaryDirectory() as folder:
        bench_markers(Path(folder, "a.gav"))
        bench_polling(Path(folder, "a.gav"), int(arguments[0]) if arguments else 10)
