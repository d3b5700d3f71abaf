"""What the benchmarks share: taking turns, and telling a figure with its spread."""

import os
import statistics
from collections.abc import Callable, Iterable, Mapping
from typing import TypeVar

from tests.support.programs import run

T = TypeVar("T")


def interleave(contenders: Mapping[str, Callable[[], T]], runs: int) -> dict[str, list[T]]:
    """Runs each in turn, in an order that rotates."""
    names = list(contenders)
    results: dict[str, list[T]] = {name: [] for name in names}
    for turn in range(runs):
        for name in names[turn % len(names):] + names[:turn % len(names)]:
            results[name].append(contenders[name]())
    return results


def spread(values: Iterable[float], digits: int = 0) -> str:
    """The median, and the range."""
    ordered = sorted(values)
    return (f"{statistics.median(ordered):,.{digits}f} "
            f"({ordered[0]:,.{digits}f}-{ordered[-1]:,.{digits}f})")


def print_machine(runs: int) -> None:
    print(f"Medians (and ranges) of {runs} interleaved runs; Linux {os.uname().release}, "
          f"{os.cpu_count()} CPUs, {run('perf', '--version').stdout.strip()}, "
          f"load {os.getloadavg()[0]:.1f}", flush=True)
