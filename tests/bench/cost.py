"""All that a recorder adds to a switch, the kernel's part included, beside perf and trace-cmd."""

import argparse
import os
import re
import shlex
import statistics
import tempfile
from collections.abc import Callable
from functools import partial

from tests.bench.figures import interleave, print_machine, spread
from tests.guest import Guest, Spec
from tests.guest.daemon import built, install
from tests.support.kernel import CPUS, with_tracefs
from tests.support.programs import GAVIALD, SWITCH, run

TIMER = "-e cpu-clock/freq=997/I"
PERF = "perf record -a -N --no-bpf-event -o out"
WAKEUPS = "-e sched:sched_waking -e sched:sched_wakeup_new -e sched:sched_migrate_task"
# Each takes a command after it. The host runs none that takes stacks or needs ftrace.
ON_ANY = {
    "perf record": f"{PERF} -e {SWITCH} {TIMER} --",
    "perf record -z": f"{PERF} -z -e {SWITCH} {TIMER} --",
    "gaviald": "GAVIALD -o out --",
    "gaviald --no-bpf": "GAVIALD -o out --no-bpf --",
    "gaviald --wakeups": "GAVIALD -o out --wakeups --",
}
IN_GUEST = {
    "trace-cmd record": f"trace-cmd record -e {SWITCH} -o out",
    "perf record -z, wakeups, stacks":
        f"{PERF} -z -e {SWITCH}/call-graph=fp/ {WAKEUPS} -e cpu-clock/freq=997,call-graph=fp/I --",
    "gaviald --preset latency": "GAVIALD -o out --preset latency --",
}


def switch_ns(shell: Callable[[str], str], recorder: str, cpu: int, trips: int) -> float:
    """The recorder has done the work of its start by the time that the pipe begins."""
    work = f"sleep 2; taskset -c {cpu} perf bench sched pipe -T -l {trips}"
    told = shell(f"rm -f out*; {recorder} sh -c {shlex.quote(work)} 2>&1")
    return float(re.findall(r"([\d.]+) usecs/op", told)[0]) * 1000 / 2


def compare(shell: Callable[[str], str], recorders: dict[str, str], daemon: object,
            cpu: int, trips: int, runs: int) -> None:
    results = interleave({
        name: partial(switch_ns, shell, recorder.replace("GAVIALD", str(daemon)), cpu, trips)
        for name, recorder in {"no recorder": "", **recorders}.items()}, runs)
    added = {name: statistics.median(times) - statistics.median(results["no recorder"])
             for name, times in results.items()}
    print(f"{'':34}{'a switch':>24}{'added':>8}{'of -z':>8}")
    for name, times in results.items():
        print(f"{name:34}{spread(times):>24}{added[name]:8,.0f}"
              f"{added[name] / added['perf record -z']:8.2f}", flush=True)


def in_guest(arch: str, trips: int, runs: int) -> None:
    built(arch)
    with Guest(Spec(arch, packages=("linux-perf", "trace-cmd"), icount=True,
                    kernel_arguments=("maxcpus=1",))) as guest:
        guest.run("mount -t tracefs tracefs /sys/kernel/tracing", check=False)
        print(f"\nInstructions in an {arch} guest with one CPU")
        compare(lambda line: guest.output(f"cd /tmp; {line}"), ON_ANY | IN_GUEST, install(guest),
                0, trips, runs)


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser("./dev bench cost", description=__doc__)
    parser.add_argument("places", nargs="*", default=["arm64", "armhf", "host"])
    parser.add_argument("--runs", type=int, default=7, help="on the host; a guest needs only one")
    parser.add_argument("--trips", type=int, default=25_000, help="of the byte, there and back")
    options = parser.parse_args(arguments)
    for place in options.places:
        if place != "host":
            in_guest(place, options.trips, 1)
            continue
        if os.geteuid() != 0:
            raise SystemExit("this benchmark captures the whole machine, and needs root")
        print("\nNanoseconds on this machine, where the recorder may use another CPU")
        print_machine(options.runs)
        with tempfile.TemporaryDirectory() as folder:
            compare(lambda line: run(*with_tracefs("sh", "-c", line), cwd=folder).stdout, ON_ANY,
                    GAVIALD, CPUS[-1], options.trips, options.runs)
