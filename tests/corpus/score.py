"""Holds what `gavial why` says of a capture, given no hint, against the truth."""

from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from tests.corpus.scene import Fault, Scene, Truth
from tests.support.programs import gavial_json

FAULT_CHECKS = ("victim", "notable", "culprit")


@dataclass(frozen=True)
class Verdict:
    checks: dict[str, bool]  # FAULT_CHECKS, or "quiet" for a healthy run
    said: str  # the delay that was judged, and its first cause

    @property
    def right(self) -> bool:
        return all(self.checks.values())


def _is_among(name: str | None, globs: Iterable[str]) -> bool:
    return name is not None and any(fnmatchcase(name, glob) for glob in globs)


def _is_within(delay: Any, truth: Truth) -> bool:
    """It shares with a window half of the shorter of the two, and is no sliver of the harm."""
    length = delay["to"] - delay["from"]
    return any(
        2 * length >= min(truth.harm_ns, to - start)
        and 2 * (min(to, delay["to"]) - max(start, delay["from"])) >= min(length, to - start)
        for start, to in truth.windows)


def _is_culprit(cause: Any, delay: Any, fault: Fault) -> bool:
    if fault.threads:
        return _is_among(cause["comm"], fault.threads) and cause["tid"] != delay["tid"]
    if fault.kind == "running" and cause["tid"] != delay["tid"]:
        return False
    if fault.name and not _is_among(cause["name"], [fault.name]):
        return False
    return any(kind in (cause["kind"], cause.get("reason")) for kind in fault.kind.split("|"))


def _describe(delay: Any) -> str:
    causes = [f"{cause.get('reason') or cause['kind']}, {cause['name'] or cause['comm']}"
              for cause in delay["causes"]]
    return (f"{delay['comm']}, {delay['kind']} of {(delay['to'] - delay['from']) / 1e6:.1f} ms: "
            f"{causes[0] if causes else 'no cause'}")


def judge(scene: Scene, capture: Path) -> Verdict:
    truth, delays = Truth.load(capture), gavial_json("why", capture)["delays"]
    if not scene.fault:
        alarms = [delay for delay in delays if delay.get("notable") is not False]
        return Verdict({"quiet": not alarms}, _describe(alarms[0]) if alarms else "")
    if not delays:
        return Verdict(dict.fromkeys(FAULT_CHECKS, False), "no delay")
    first = delays[0]
    return Verdict({
        "victim": _is_among(first["comm"], scene.fault.victims) and _is_within(first, truth),
        "notable": first.get("notable") is True,
        "culprit": any(_is_culprit(cause, first, scene.fault) for cause in first["causes"][:1]),
    }, _describe(first))
