"""gavial beside perf record: bytes and CPU per event, memory and loss."""

import argparse
import os
import statistics
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from tests.bench.recorders import (GAVIALD_ALONE, OVER_TCP, PERF, PERF_COMPRESSED, Measurement,
                                   measure)
from tests.support.programs import run

PEERS = [GAVIALD_ALONE, OVER_TCP, PERF, PERF_COMPRESSED]
WORKLOADS = {
    "pipe": "taskset -c 0 perf bench sched pipe -l 400000",
    "hackbench": "hackbench -g 10 -l 1500",
    "cyclictest": "cyclictest -q -t 4 -i 200 -d 0 -D 3 --default-system",
    "idle": "sleep 3",
}


def bytes_per_event(measurement: Measurement) -> float:
    return measurement.size / measurement.events


def cpu_per_event(measurement: Measurement) -> float:
    return measurement.cpu_ns / measurement.events


def median(runs: list[Measurement], figure: Callable[[Measurement], float]) -> float:
    return statistics.median(map(figure, runs))


def print_table(name: str, results: dict[str, list[Measurement]]) -> None:
    print(f"\n{name}: {WORKLOADS[name]}")
    print(f"{'':22}{'events':>10}{'bytes/event':>13}{'/ perf -z':>10}{'CPU ns/event':>14}"
          f"{'(range)':>15}{'/ perf -z':>10}{'peak MiB':>10}{'lost':>8}")
    base = results[PERF_COMPRESSED.name]
    for peer, runs in results.items():
        size, cpu = median(runs, bytes_per_event), median(runs, cpu_per_event)
        spread = f"({min(map(cpu_per_event, runs)):.0f}-{max(map(cpu_per_event, runs)):.0f})"
        print(f"{peer:22}{median(runs, lambda run: run.events):10,.0f}"
              f"{size:13.2f}{size / median(base, bytes_per_event):10.2f}"
              f"{cpu:14.0f}{spread:>15}{cpu / median(base, cpu_per_event):10.2f}"
              f"{median(runs, lambda run: run.peak_kib) / 1024:10.1f}"
              f"{median(runs, lambda run: run.lost):8,.0f}", flush=True)


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser("./dev bench record", description=__doc__)
    parser.add_argument("--runs", type=int, default=5, help="of each recorder (5)")
    parser.add_argument("--workload", action="append", choices=WORKLOADS, help="may repeat (all)")
    options = parser.parse_args(arguments)
    print(f"Medians of {options.runs} interleaved runs; Linux {os.uname().release}, "
          f"{os.cpu_count()} CPUs, {run('perf', '--version').stdout.strip()}, "
          f"load {os.getloadavg()[0]:.1f}")
    with tempfile.TemporaryDirectory() as folder:
        for name in options.workload or WORKLOADS:
            results: dict[str, list[Measurement]] = {peer.name: [] for peer in PEERS}
            for turn in range(options.runs):
                for peer in PEERS[turn % len(PEERS):] + PEERS[:turn % len(PEERS)]:
                    results[peer.name].append(measure(
                        peer, Path(folder, "recorded"), partial(run, *WORKLOADS[name].split())))
            print_table(name, results)
