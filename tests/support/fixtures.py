"""The captures that pin the format, and what is pinned of each."""

import hashlib
import json
from pathlib import Path
from typing import Any

from tests.support.programs import TOP, dump, gavial_json

FIXTURES = TOP / "tests/fixtures"
ARCHITECTURES = ["arm64", "armhf", "x86"]


def readings(capture: Path) -> dict[str, Any]:
    events = [[event[key] for key in ("time", "cpu", "event", "pid", "tid", "comm", "fields")]
              for event in dump(capture)]
    return {"info": gavial_json("info", capture), "report": gavial_json("report", capture),
            "events": len(events),
            "events_sha256": hashlib.sha256(json.dumps(events).encode()).hexdigest()}
