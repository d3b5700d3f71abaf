"""This machine's gavial, as the client of a guest."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tests.support.programs import Recorder, assert_balanced, dump, gavial_json


def events(capture: Path, *arguments: object) -> list[Any]:
    return [event for event in dump(capture, *arguments) if event["event"] != "gap"]


def whole(capture: Path) -> Any:
    """What `info` says of a capture that must be complete and account for every switch."""
    info = gavial_json("info", capture)
    assert info["balanced"] and not info["error"], info
    assert_balanced(info)
    return info


@contextlib.contextmanager
def recording(target: str, capture: Path, *options: str) -> Iterator[Path]:
    """A capture that has begun on entry, and is ended as by Ctrl-C."""
    with Recorder(target, capture, *options) as recorder:
        yield capture
        recorder.stop()
