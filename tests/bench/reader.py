"""gavial report beside perf sched timehist, and how it grows with events, threads and CPUs."""

import argparse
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


def cost(*command: object) -> tuple[float, float, float]:
    """Seconds, seconds of CPU, and peak MiB. A child of Python would inherit its peak."""
    began = time.monotonic()
    told = run("sh", "-c", '/usr/bin/time -f "cost %U %S %M" "$@" >/dev/null', "sh", *command)
    user, system, peak = map(float, re.findall(r"cost (\S+) (\S+) (\S+)", told.stderr)[-1])
    return time.monotonic() - began, user + system, peak / 1024


def print_costs(results: dict[str, list[tuple[float, float, float]]]) -> None:
    """With ratios to the first."""
    print(f"{'':28}{'seconds':>22}{'ratio':>8}{'CPU s':>8}{'peak MiB':>10}{'ratio':>8}")
    medians = {name: [statistics.median(column) for column in zip(*costs)]
               for name, costs in results.items()}
    base = next(iter(medians.values()))
    for name, (seconds, cpu, peak) in medians.items():
        print(f"{name:28}{spread((each[0] for each in results[name]), 3):>22}"
              f"{seconds / base[0]:8.3f}{cpu:8.2f}{peak:10.1f}{peak / base[2]:8.3f}", flush=True)


def beside_perf(folder: Path, runs: int) -> None:
    capture, data = folder / "run.gav", folder / "perf.data"
    run(GAVIALD, "-o", capture, "-F", 0, "--", "sh", "-c", WORK.format(loops=SWITCHES // 4))
    gavial("export", capture, "--format", "perf", "-o", data)
    print(f"\n{account(gavial_json('info', capture))['delivered']:,} switches, in "
          f"{capture.stat().st_size >> 20} MiB, and as perf.data in {data.stat().st_size >> 20}")
    print_costs(interleave({
        "perf sched timehist -s": partial(cost, "perf", "sched", "timehist", "-s", "-i", data),
        "gavial report": partial(cost, GAVIAL, "report", capture),
        "  of that perf.data": partial(cost, GAVIAL, "report", data)}, runs))
    data.unlink()


def growth(folder: Path, runs: int) -> None:
    paths = {name: folder / f"made-{number}.gav" for number, name in enumerate(SIZES)}
    for name, size in SIZES.items():
        run("sh", "-c", f'"$@" >{paths[name]}', "sh", BUILD / "tests/ui/busy-capture", *size)
    print("\ngavial report, of made captures")
    print_costs(interleave({name: partial(cost, GAVIAL, "report", path)
                            for name, path in paths.items()}, runs))


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser("./dev bench reader", description=__doc__)
    parser.add_argument("--runs", type=int, default=5, help="of each (5)")
    runs = parser.parse_args(arguments).runs
    print_machine(runs)
    with tempfile.TemporaryDirectory() as folder:
        beside_perf(Path(folder), runs)
        growth(Path(folder), runs)
