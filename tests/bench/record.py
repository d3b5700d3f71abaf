"""gavial beside perf record and the floor: bytes and CPU per event, slowdown, memory and loss."""

import argparse
import statistics
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from tests.bench.figures import interleave, print_machine, spread
from tests.bench.recorders import (COARSE, FLOOR, GAVIALD_ALONE, NOTHING, OVER_TCP, OVER_TLS, PERF,
                                   PERF_COMPRESSED, STATIC, UNHURRIED, Measurement, measure)
from tests.support.programs import BUILD, TOP, run

PEERS = [GAVIALD_ALONE, UNHURRIED, COARSE, OVER_TCP, OVER_TLS, STATIC, PERF, PERF_COMPRESSED, FLOOR,
         NOTHING]
PIPE = "perf bench sched pipe -l 200000"
WORKLOADS = {
    "pipe": f"taskset -c 0 {PIPE}",
    "flat-out": f"for cpu in $(seq 0 $(($(nproc) - 1))); do taskset -c $cpu {PIPE} & done; wait",
    "hackbench": "hackbench -g 10 -l 400",
    "cyclictest": "cyclictest -q -t 4 -i 200 -d 0 -D 3 --default-system",
    "compile": f"ls {TOP}/common/*.c {TOP}/protocol/*.c | xargs -P $(nproc) -n 1 cc -O2 -w -S "
               f"-D_GNU_SOURCE -DGV_VERSION='\"0\"' -I{TOP} -I{BUILD} -I{BUILD}/protocol "
               "$(pkg-config --cflags libtraceevent) -o /dev/null",
    "idle": "sleep 3",
}


def bytes_per_event(measurement: Measurement) -> float:
    return measurement.size / measurement.events


def cpu_per_event(measurement: Measurement) -> float:
    return measurement.cpu_ns / measurement.events


def median(runs: list[Measurement], figure: Callable[[Measurement], float]) -> float:
    return statistics.median(map(figure, runs))


def print_table(name: str, results: dict[str, list[Measurement]]) -> None:
    print(f"\n{name}\n{'':22}{'workload s':>19}{'events':>11}{'bytes':>8}{'/ -z':>6}"
          f"{'CPU ns an event':>24}{'/ -z':>6}{'/ perf':>7}{'peak MiB':>10}{'lost':>8}")
    packed, plain = results[PERF_COMPRESSED.name], results[PERF.name]
    for peer, runs in results.items():
        print(f"{peer:22}{spread((run.seconds for run in runs), 2):>19}", end="")
        if runs[0].events:
            size, cpu = median(runs, bytes_per_event), median(runs, cpu_per_event)
            print(f"{median(runs, lambda run: run.events):11,.0f}{size:8.2f}"
                  f"{size / median(packed, bytes_per_event):6.2f}"
                  f"{spread(map(cpu_per_event, runs)):>24}"
                  f"{cpu / median(packed, cpu_per_event):6.2f}"
                  f"{cpu / median(plain, cpu_per_event):7.2f}"
                  f"{median(runs, lambda run: run.peak_kib) / 1024:10.1f}"
                  f"{max(run.lost for run in runs):8,}", end="")
        print(flush=True)


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser("./dev bench record", description=__doc__)
    parser.add_argument("--runs", type=int, default=5, help="of each recorder (5)")
    parser.add_argument("--workload", action="append", choices=WORKLOADS, help="may repeat (all)")
    parser.add_argument("--quick", action="store_true", help="only gaviald --output and perf")
    options = parser.parse_args(arguments)
    peers = [GAVIALD_ALONE, UNHURRIED, PERF, PERF_COMPRESSED] if options.quick else PEERS
    print_machine(options.runs)
    with tempfile.TemporaryDirectory() as folder:
        for name in options.workload or WORKLOADS:
            work = partial(run, "sh", "-ec", WORKLOADS[name])
            print_table(name, interleave(
                {peer.name: partial(measure, peer, Path(folder, "recorded"), work)
                 for peer in peers}, options.runs))
