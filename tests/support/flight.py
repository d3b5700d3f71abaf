"""A gaviald with a flight recorder of its own."""

import json
from pathlib import Path
from typing import Any

from tests.support.kernel import CPUS
from tests.support.programs import BUILD, Daemon, gavial, gavial_json, run, wait_for

PLANTED = BUILD / "tests/programs/planted"


def plant(kind: str) -> Any:
    """Runs tests/programs/planted.c, and returns what it told of itself."""
    return json.loads(run(PLANTED, kind, CPUS[-1]).stdout)


class Flight(Daemon):
    """Its snapshots go to `folder`, as fast as they come."""

    def __init__(self, folder: Path, *options: object, **more: Any) -> None:
        super().__init__("--flight", "--snapshots", folder, "--snapshot-interval", 0,
                         "--after", "50ms", *options, **more)
        self.folder = folder
        self.wait_for_line("the flight recorder runs")

    def list(self) -> Any:
        return gavial_json("snapshot", self.target, "--list")

    def take(self, path: Path, *options: object) -> Any:
        """Returns the new snapshot's info."""
        gavial("snapshot", self.target, "-o", path, *options)
        return gavial_json("info", path)

    def settle(self) -> Any:
        """Waits until every firing so far is saved or given up, and returns the list."""
        gavial("snapshot", self.target, "-o", self.folder.with_name("settled.gav"), "--no-fetch")
        wait_for(lambda: not self.list()["pending"], "the snapshots to be saved")
        return self.list()

    def await_snapshot(self, number: int = 1) -> Path:
        return wait_for(lambda: next(self.folder.glob(f"{number:06}-*.gav"), None), "a snapshot")
