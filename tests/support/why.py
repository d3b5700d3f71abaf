"""Holds what `gavial why` says against what tests/programs/planted.c did."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tests.support.flight import PLANTED
from tests.support.kernel import CPUS
from tests.support.programs import gavial, gavial_json

# Stacks of the whole machine are for guests.
LATENCY = ("--preset", "latency", "--call-graph", "no", "-m", "8M")


def record(kind: str, capture: Path, options: Sequence[object] = LATENCY) -> Any:
    """Returns what the program told of itself."""
    return json.loads(gavial("record", "local", "-o", capture, *options, "--", PLANTED, kind,
                             CPUS[-1]).stdout)


def planted_delay(capture: Path, told: Any, *options: object) -> Any:
    """The cycle that the program itself timed as late."""
    middle = (told["from"] + told["to"]) // 2
    delays = gavial_json("why", capture, "-p", told["audio"], "--kind", "cycle", "--at", middle,
                         *options)["delays"]
    # Its id is the process's too, whose other threads may have cycles.
    delays = [delay for delay in delays if delay["tid"] == told["audio"]]
    assert len(delays) == 1, delays
    delay = delays[0]
    times = [cause["ns"] for cause in delay["causes"]]
    assert sum(times) == delay["waited_ns"]
    assert times == sorted(times, reverse=True)
    return delay
