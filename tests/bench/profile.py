"""top and flame beside perf report, on the same perf.data files."""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
from pathlib import Path

from tests.support.programs import GAVIAL
from tests.symbols.profiles import build, own_caches

# How the stacks are recorded, and how many samples are read.
CASES = {"fp": 1_000_000, "dwarf": 200_000}
PERIOD_NS = 25_000


def measure(command: list[object], environment: dict[str, str]) -> tuple[float, float]:
    """Its CPU seconds, and its peak memory in MiB."""
    process = subprocess.Popen([str(word) for word in command], env=environment,
                               stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit(f"{command} exited with status {process.returncode}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def record(program: Path, method: str, wanted: int, environment: dict[str, str]) -> Path:
    """Records for about as long as gives `wanted` samples, as judged from a short trial."""
    data = program.with_name("perf.data")
    walks = 200
    for trial in True, False:
        measure(["perf", "record", "-o", data, "-e", "cpu-clock", "-c", PERIOD_NS, "-m", "128M",
                 "--call-graph", method, program, walks], environment)
        if trial:
            walks = walks * wanted // samples_in(data, environment)
    return data


def samples_in(data: Path, environment: dict[str, str]) -> int:
    top = subprocess.run([GAVIAL, "top", data, "--json", "--by", "process"], env=environment,
                         capture_output=True, check=True).stdout
    return int(json.loads(top)["total_samples"])


def compare(data: Path, runs: int, environment: dict[str, str]) -> None:
    # The peer of both is perf's cheapest report with totals: no graphs and no inlined calls.
    commands: dict[str, list[object]] = {
        "perf report": ["perf", "report", "-i", data, "--stdio", "-g", "none", "--no-inline"],
        "gavial top": [GAVIAL, "top", data],
        "gavial flame": [GAVIAL, "flame", data, "-o", "-"],
    }
    results: dict[str, list[tuple[float, float]]] = {name: [] for name in commands}
    for _ in range(runs):
        for name, command in commands.items():
            results[name].append(measure(command, environment))
    peer = statistics.median(seconds for seconds, _ in results["perf report"])
    for name, figures in results.items():
        times = [seconds for seconds, _ in figures]
        memory = statistics.median(memory for _, memory in figures)
        print(f"  {name:14}{statistics.median(times):6.2f} s of CPU ({min(times):.2f} to "
              f"{max(times):.2f}){statistics.median(times) / peer:7.2f} of perf{memory:7.0f} MiB")


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="./dev bench profile", description=__doc__)
    parser.add_argument("--runs", type=int, default=5, help="of each command, interleaved (5)")
    options = parser.parse_args(arguments)
    for method, wanted in CASES.items():
        with tempfile.TemporaryDirectory() as folder:
            environment = own_caches(Path(folder))
            program = build("calls", Path(folder, "calls"), "-fno-omit-frame-pointer")
            data = record(program, method, wanted, environment)
            print(f"{method}: {samples_in(data, environment):,} samples", flush=True)
            compare(data, options.runs, environment)
