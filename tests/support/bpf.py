"""Holds the switches of the BPF program against those of perf."""

import re
from collections import defaultdict
from pathlib import Path

from tests.support.programs import SWITCH, TOP, assert_balanced, dump, gavial_json

MAP_CALLS = TOP / "tests/programs/map_calls.c"


def _switches(path: Path, way: str) -> dict[int, list[tuple[int, str]]]:
    """By CPU: each one's time, and its fields. A program cannot see the two that tell a context."""
    info = gavial_json("info", path)
    assert_balanced(info)
    assert (info["switches_by"], info["gaps"]) == (way, [])
    found = defaultdict(list)
    for event in dump(path):
        if event["event"] == SWITCH:
            del event["fields"]["common_flags"], event["fields"]["common_preempt_count"]
            text = f"{event['fields']} {event['text']}"
            # A parent may reap a zombie between the two readings of its state.
            text = text.replace("'prev_state': 16,", "'prev_state': 32,")
            found[event["cpu"]].append((event["time"], text.replace("state=X", "state=Z")))
    return found


def assert_same_switches(by_bpf: Path, by_perf: Path) -> set[str]:
    """The first capture lies within the second. Returns the states in which threads left."""
    ours, theirs = _switches(by_bpf, "bpf"), _switches(by_perf, "perf")
    states = set()
    for cpu, switches in ours.items():
        wanted, found = ([text for _, text in side] for side in (switches, theirs[cpu]))
        nearest = min(range(len(found)), key=lambda i: abs(theirs[cpu][i][0] - switches[0][0]))
        assert any(found[start:start + len(wanted)] == wanted
                   for start in range(max(nearest - 1, 0), nearest + 2)), f"CPU {cpu}"
        states |= set(re.findall(r"prev_state=(\w)", "\n".join(wanted)))
    return states
