"""gavial report beside perf sched timehist, of a range, of many tasks, and as captures grow."""

import argparse
import os
import re
import statistics
import tempfile
import time
from functools import partial
from pathlib import Path

from tests.bench.figures import interleave, print_machine, spread
from tests.support.programs import BUILD, GAVIAL, GAVIALD, account, gavial, gavial_json, run

SWITCHES = 10_000_000
WORK = ("for cpu in 0 1; do taskset -c $cpu perf bench sched pipe -l {loops} & done; wait; "
        "hackbench -g 10 -l 2000")
# Switches, threads and CPUs of made captures. More threads and CPUs come with more switches.
SIZES = {"the base": (1_000_000, 400, 8), "10 times the events": (10_000_000, 400, 8),
         "and the threads": (10_000_000, 4000, 8), "or the CPUs": (10_000_000, 400, 80)}
LARGE = 100_000_000, 400, 8
TASKS = 100_000


def cost(*command: object) -> tuple[float, float, float]:
    """Seconds, seconds of CPU, and peak MiB. A child of Python would inherit its peak."""
    began = time.monotonic()
    told = run("sh", "-c", '/usr/bin/time -f "cost %U %S %M" "$@" >/dev/null', "sh", *command)
    user, system, peak = map(float, re.findall(r"cost (\S+) (\S+) (\S+)", told.stderr)[-1])
    return time.monotonic() - began, user + system, peak / 1024


def first_read(*arguments: object, cores: int | None = None) -> tuple[float, float, float]:
    """The cost of `gavial report` with an empty cache, on all cores or on the first few."""
    cpus = ",".join(map(str, sorted(os.sched_getaffinity(0))[:cores]))
    with tempfile.TemporaryDirectory() as cache:
        return cost("taskset", "-c", cpus, "env", f"XDG_CACHE_HOME={cache}", GAVIAL, "report",
                    *arguments)


def make(path: Path, program: str, *arguments: object) -> Path:
    run("sh", "-c", 'path=$1; shift; "$@" >"$path"', "sh", path, BUILD / program, *arguments)
    return path


def print_costs(results: dict[str, list[tuple[float, float, float]]]) -> None:
    """With ratios to the first."""
    print(f"{'':28}{'seconds':>22}{'ratio':>8}{'CPU s':>8}{'peak MiB':>10}{'ratio':>8}")
    medians = {name: [statistics.median(column) for column in zip(*costs)]
               for name, costs in results.items()}
    base = next(iter(medians.values()))
    for name, (seconds, cpu, peak) in medians.items():
        print(f"{name:28}{spread((each[0] for each in results[name]), 3):>22}"
              f"{seconds / base[0]:8.3f}{cpu:8.2f}{peak:10.1f}{peak / base[2]:8.3f}", flush=True)


def beside_perf(folder: Path, capture: Path | None, runs: int) -> None:
    data = folder / "perf.data"
    if not capture:
        capture = folder / "run.gav"
        run(GAVIALD, "-o", capture, "-F", 0, "--", "sh", "-c", WORK.format(loops=SWITCHES // 4))
    gavial("export", capture, "--format", "perf", "-o", data)
    print(f"\n{account(gavial_json('info', capture))['delivered']:,} switches, in "
          f"{capture.stat().st_size >> 20} MiB, and as perf.data in {data.stat().st_size >> 20}")
    cores = len(os.sched_getaffinity(0))
    print_costs(interleave({
        "perf sched timehist -s": partial(cost, "perf", "sched", "timehist", "-s", "-i", data),
        **{f"gavial report, {count} of {cores} cores": partial(first_read, capture, cores=count)
           for count in sorted({1, 2, 3, 4, cores}) if count <= cores},
        "  of that perf.data": partial(first_read, data)}, runs))
    data.unlink()


def ranges(folder: Path, size: tuple[int, int, int], runs: int) -> None:
    capture = make(folder / "long.gav", "tests/ui/busy-capture", *size)
    length = gavial_json("info", capture)["duration_ns"]
    again = partial(cost, GAVIAL, "report", capture)
    again()
    middle = "--from", f"+{length // 2}ns", "--to"
    print(f"\ngavial report, of {size[0]:,} made switches in {capture.stat().st_size >> 20} MiB")
    print_costs(interleave({
        "a first, whole read": partial(first_read, capture),
        "a hundredth, opened before": partial(again, *middle, f"+{length * 51 // 100}ns"),
        "a second, opened before": partial(again, *middle, f"+{length // 2 + 10**9}ns")}, runs))
    capture.unlink()


def many_tasks(folder: Path, runs: int) -> None:
    capture = make(folder / "tasks.gav", "tests/bench/many-tasks", TASKS)
    print(f"\ngavial report, of {TASKS:,} made processes")
    print_costs(interleave({"as text": partial(first_read, capture),
                            "as text, on 1 core": partial(first_read, capture, cores=1),
                            "--json": partial(first_read, capture, "--json")}, runs))


def growth(folder: Path, runs: int) -> None:
    paths = {name: make(folder / f"made-{number}.gav", "tests/ui/busy-capture", *size)
             for number, (name, size) in enumerate(SIZES.items())}
    print("\ngavial report, of made captures")
    print_costs(interleave({name: partial(first_read, path) for name, path in paths.items()}, runs))


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser("./dev bench reader", description=__doc__)
    parser.add_argument("--runs", type=int, default=5, help="of each (5)")
    parser.add_argument("--capture", type=Path, help="to read beside perf, in place of a new one")
    options = parser.parse_args(arguments)
    print_machine(options.runs)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["XDG_CACHE_HOME"] = str(folder / "cache")
        beside_perf(folder, options.capture, options.runs)
        for size in SIZES["10 times the events"], LARGE:
            ranges(folder, size, options.runs)
        many_tasks(folder, options.runs)
        growth(folder, options.runs)
