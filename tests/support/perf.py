"""perf, as a recorder and as a witness."""

import re
from collections import Counter
from pathlib import Path
from typing import Any

from tests.support import programs
from tests.support.kernel import with_tracefs
from tests.support.programs import run

# For a recording whose addresses need no names.
QUICKLY = ("--no-buildid", "--synth=task")


def dump(source: object, *arguments: object) -> list[Any]:
    """What gavial finds, less the gaps, which are no events to perf."""
    return [event for event in programs.dump(source, *arguments) if event["event"] != "gap"]


def record(path: Path, *arguments: object) -> Path:
    run(*with_tracefs("perf", "record", "--no-bpf-event", "--no-buildid-cache", "-o", path,
                      *arguments), errors="replace")
    return path


def read(*arguments: object) -> str:
    """The output of a command of perf, which must have found the file in order."""
    done = run("perf", *arguments, errors="replace")
    assert not re.search("out of order|failed|invalid|corrupt", done.stderr, re.I), done.stderr
    return done.stdout


def events(path: Path) -> Counter[tuple[int, int, str]]:
    """The CPU, time and name of each event."""
    text = read("script", "-i", path, "--ns", "-G", "-F", "cpu,time,event")
    return Counter((int(cpu), int(seconds + ns), name) for cpu, seconds, ns, name
                   in re.findall(r"\[(-?\d+)\] +(\d+)\.(\d+): +(\S+):", text))


def run_times(path: Path) -> dict[int, tuple[int, int]]:
    """By thread id: its switches, and its run time in microseconds."""
    rows = re.findall(r"\[(\d+)(?:/\d+)?\] +-?\d+ +(\d+) +(\d+)\.(\d{3}) ",
                      read("sched", "timehist", "-s", "-i", path))
    return {int(tid): (int(count), int(ms + us)) for tid, count, ms, us in rows}
