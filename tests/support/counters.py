"""What the tests of events and of stat share."""

import json
import subprocess
from typing import Any

from tests.support.programs import BUILD, Background

TOUCHER = BUILD / "tests/programs/toucher"
PAGES = 2000
# What the toucher's threads and child touch together, and what else they may fault on.
TOUCHED = 6 * PAGES
OTHER_FAULTS = 300


def counters(result: Any) -> dict[str, Any]:
    return {counter["name"]: counter for counter in result["counters"]}


def value(result: Any, name: str = "page-faults") -> Any:
    return counters(result)[name]["value"]


class Toucher(Background):
    """A process that takes its page faults when it is told to. `prefix` is what launches it."""

    def __init__(self, *prefix: object) -> None:
        super().__init__(*prefix, TOUCHER, PAGES, "wait", stdin=subprocess.PIPE)
        self.wait_for_line("^ready")

    def touch(self) -> int:
        """Returns the faults that getrusage counted."""
        assert self.process.stdin
        self.process.stdin.write(b"\n")
        self.process.stdin.flush()
        return int(json.loads(self.wait_for_line(r"^\{.*\}")[0])["faults"])
