"""The time and memory that reading ftrace's traces takes, beside trace-cmd report."""

import argparse
import statistics
import subprocess
import tempfile
from pathlib import Path

from tests.support import traces
from tests.support.programs import GAVIAL, gavial_json


def cost(*command: object) -> tuple[float, float]:
    """The median seconds of CPU of three runs, and the MiB at the peak."""
    runs = [subprocess.run(["/usr/bin/time", "-f", "%U %S %M", *map(str, command)], check=True,
                           stdout=subprocess.DEVNULL, stderr=subprocess.PIPE).stderr.split()[-3:]
            for _ in range(3)]
    return (statistics.median(float(user) + float(system) for user, system, _ in runs),
            max(int(peak) for *_, peak in runs) / 1024)


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser("./dev bench imports", description=__doc__)
    parser.add_argument("--repeats", type=int, default=40,
                        help="of the arm64 guest's trace; it is also read at ten times that")
    repeats = parser.parse_args(arguments).repeats
    print(f"{'':12}{'events':>11}{'gavial report':>22}{'trace-cmd report':>22}{'ratio':>7}")
    for times in repeats, 10 * repeats:
        with tempfile.TemporaryDirectory() as folder:
            plain = traces.convert(traces.TRACES / "arm64-sched.dat", Path(folder, "6.dat"), 6)
            traces.repeat(plain, times, cpus=4)
            packed = traces.convert(plain, Path(folder, "7.dat"), 7, "zstd")
            with open(text := Path(folder, "trace.txt"), "wb") as output:
                subprocess.run(["trace-cmd", "report", "-i", plain], stdout=output, check=True)
            events = sum(row["delivered"] for row in gavial_json("info", plain)["events"])
            for name, path in ("version 6", plain), ("7, zstd", packed), ("text", text):
                seconds, memory = cost(GAVIAL, "report", path)
                line = f"{name:12}{events:11,}{seconds:10.2f} s{memory:6.0f} MiB"
                if path != text:
                    theirs, memory = cost("trace-cmd", "report", "-i", path)
                    line += f"{theirs:10.2f} s{memory:6.0f} MiB{theirs / seconds:7.1f}"
                print(line, flush=True)
