"""Captures of programs with known answers, which tests/guest/recapture.py recorded in a guest.

They carry the names of their functions. $GAVIAL_CAPTURES names a folder of fresh ones.
"""

import json
import os
from pathlib import Path
from typing import Any

from tests.support.programs import TOP

COMMITTED = TOP / "tests/fixtures/captures"
FOLDER = Path(os.environ.get("GAVIAL_CAPTURES", COMMITTED))
# The CPU on which each program ran. CPU 0 has the daemon, and is otherwise idle.
CPU = 1


def capture(name: str) -> Path:
    return FOLDER / f"{name}.gav"


def planted(name: str) -> tuple[Path, Any]:
    """A capture, and what its program told of itself."""
    return capture(name), json.loads(capture(name).with_suffix(".json").read_text())
