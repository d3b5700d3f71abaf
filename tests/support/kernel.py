"""What tests ask of the machine itself."""

import json
import os
from pathlib import Path
from typing import Any

from tests.support.programs import WORKLOAD, run

CPUS = sorted(os.sched_getaffinity(0))


def with_tracefs(*command: object) -> list[str]:
    """Runs a command where tracefs is mounted, without mounting it for anyone else."""
    script = ("mountpoint -q /sys/kernel/tracing || mount -t tracefs tracefs /sys/kernel/tracing; "
              'exec "$@"')
    return ["unshare", "--mount", "sh", "-c", script, "sh", *map(str, command)]


def workload(*arguments: object) -> Any:
    """Runs a workload of tests/programs/workload.c, and returns what it measured of itself."""
    return json.loads(run(WORKLOAD, *arguments).stdout)


def steal_ns(cpu: int) -> int:
    """The time that a hypervisor has taken from a CPU."""
    line = next(line for line in Path("/proc/stat").read_text().splitlines()
                if line.startswith(f"cpu{cpu} "))
    return int(line.split()[8]) * 10**9 // os.sysconf("SC_CLK_TCK")


def process_status(pid: int, name: str) -> str:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(line for line in lines if line.startswith(name + ":")).split(maxsplit=1)[1]


def memory_kib(pid: int, name: str = "VmRSS") -> int:
    return int(process_status(pid, name).split()[0])


def descriptors(pid: int) -> list[str]:
    """What a process has open."""
    found = []
    for path in Path(f"/proc/{pid}/fd").iterdir():
        try:
            found.append(os.readlink(path))
        except FileNotFoundError:
            pass
    return sorted(found)
