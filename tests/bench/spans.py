"""What a probed call costs beside perf, and gavial spans on ten million calls."""

import argparse
import os
import re
import statistics
import subprocess
import tempfile
from functools import partial
from pathlib import Path

from tests.bench.figures import interleave, spread
from tests.bench.reader import cost
from tests.guest.daemon import install
from tests.guest.machine import Guest
from tests.guest.spec import Spec
from tests.support.probed import C_FLAGS, SOURCES, rows
from tests.support.programs import GAVIAL, GAVIALD, gavial_json, run

CALLS = 50_000
PROBING = "-F 0 -m 16M --probe-rate 0"


def per_call(guest: Guest, recorder: str) -> tuple[float, float]:
    """Instructions and bytes. A run of one call is taken off, which removes the start's cost."""
    figures = []
    for calls in 1, 1 + CALLS:
        told = guest.output(
            f"rm -f /tmp/out*; {recorder} -- taskset -c 1 calls hot {calls} 2>&1; "
            "echo size $(wc -c </tmp/out)")
        figures.append([int(re.findall(rf"^{word} (\d+)", told, re.MULTILINE)[0])
                        for word in ("took", "size")])
    return (figures[1][0] - figures[0][0]) / CALLS, (figures[1][1] - figures[0][1]) / CALLS


def beside_perf(runs: int) -> None:
    """perf gets the same registers at the same instructions, and also tries its return probe."""
    program = "/usr/local/bin/calls"
    probes = ["entry=tiny " + " ".join(f"%x{number}" for number in range(8)), "ret=tiny+4 %x0",
              "back=tiny%return $retval"]
    perf = "perf record -o /tmp/out -m 16M --no-bpf-event -N -e ours:entry"
    with Guest(Spec("arm64", packages=("linux-perf",), icount=True)) as guest:
        guest.compile(SOURCES / "calls.c", [*C_FLAGS, "-g0"])
        guest.run("mount -t tracefs tracefs /sys/kernel/tracing", check=False)
        for probe in probes:
            guest.run(f"perf probe -x {program} --add 'ours:{probe}'")
        recorders = {
            "perf record": f"{perf},ours:ret", "perf record -z": f"{perf},ours:ret -z",
            "  with a return probe": f"{perf},ours:back__return -z",
            "gaviald": f"{install(guest)} -o /tmp/out {PROBING} --probe {program}:tiny"}
        results = interleave({name: partial(per_call, guest, f"taskset -c 1 {recorder}")
                              for name, recorder in recorders.items()}, runs)
    ours = [statistics.median(column) for column in zip(*results["gaviald"])]
    print(f"Medians (and ranges) of {runs} runs in an arm64 guest, with the recorder on one CPU")
    print(f"{'':24}{'instructions a call':>26}{'ours to it':>12}{'bytes':>22}{'ours to it':>12}")
    for name, figures in results.items():
        times, sizes = zip(*figures)
        print(f"{name:24}{spread(times):>26}{ours[0] / statistics.median(times):12.2f}"
              f"{spread(sizes, 1):>22}{ours[1] / statistics.median(sizes):12.2f}", flush=True)


def reading(program: Path, most: int) -> None:
    capture = program.with_name("long.gav")
    for calls in most // 10, most:
        told = subprocess.run([GAVIALD, "-o", capture, *PROBING.split(), "--probe",
                               f"{program}:tiny", "--", program, "hot", str(calls)],
                              check=True, capture_output=True, text=True).stderr
        took = int(re.findall(r"^took (\d+)", told, re.MULTILINE)[0])
        seconds, _, peak = cost(GAVIAL, "spans", capture)
        count = rows(gavial_json("spans", capture))["tiny"]["count"]
        print(f"{count:10,} calls on this machine, of {took / calls:,.0f} ns and "
              f"{capture.stat().st_size / calls:.1f} bytes each: gavial spans takes "
              f"{seconds:.2f} s and {peak:.1f} MiB", flush=True)
        capture.unlink()


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser("./dev bench spans")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--calls", type=int, default=10_000_000, help="in the long capture")
    options = parser.parse_args(arguments)
    if os.geteuid() != 0:
        raise SystemExit("this benchmark captures the whole machine, and needs root")
    beside_perf(options.runs)
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "calls")
        run("gcc", *C_FLAGS, SOURCES / "calls.c", "-o", program)
        reading(program, options.calls)
