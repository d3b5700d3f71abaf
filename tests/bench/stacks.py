"""Bytes per event with stacks, beside perf record -z. They are the whole board's: so in a guest."""

import argparse
import statistics
import tempfile
from functools import partial
from pathlib import Path

from tests.bench.figures import interleave, spread
from tests.bench.recorders import TIMER_PERIOD, count_gavial, count_perf
from tests.guest import Guest, Spec
from tests.guest.daemon import install
from tests.support.programs import SWITCH

WORKLOADS = {"pipe": "taskset -c 0 perf bench sched pipe -l 10000",
             "hackbench": "hackbench -g 2 -l 150",
             "cyclictest": "cyclictest -q -t 4 -i 2000 -d 0 -D 5 --default-system"}


def by_gavial(guest: Guest, path: Path, method: str, work: str) -> float:
    guest.run(f"{install(guest)} -o /tmp/recorded --call-graph {method} "
              f"-e {SWITCH}/call-graph={method}/ -- {work}")
    return guest.get("/tmp/recorded", path).stat().st_size / count_gavial(path)[0]


def by_perf(guest: Guest, path: Path, method: str, work: str) -> float:
    guest.run(f"perf record -a -z -o /tmp/recorded --call-graph {method} -e {SWITCH} "
              f"-e cpu-clock/period={TIMER_PERIOD}/I -m 16M --no-buildid --no-bpf-event -- {work}")
    return guest.get("/tmp/recorded", path).stat().st_size / count_perf(path)[0]


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser("./dev bench stacks", description=__doc__)
    parser.add_argument("--runs", type=int, default=3, help="of each (3)")
    runs = parser.parse_args(arguments).runs
    print(f"{'bytes an event':22}{'gaviald':>22}{'perf record -z':>22}{'ratio':>8}")
    with tempfile.TemporaryDirectory() as folder, \
            Guest(Spec("arm64", packages=("linux-perf", "rt-tests"), memory_mib=2048)) as guest:
        guest.run("mount -t tracefs tracefs /sys/kernel/tracing", check=False)
        for method in "fp", "dwarf":
            for name, work in WORKLOADS.items():
                ours, theirs = interleave({
                    recorder.__name__: partial(recorder, guest, Path(folder, "got"), method, work)
                    for recorder in (by_gavial, by_perf)}, runs).values()
                print(f"{method + ', ' + name:22}{spread(ours, 1):>22}{spread(theirs, 1):>22}"
                      f"{statistics.median(ours) / statistics.median(theirs):8.2f}", flush=True)
