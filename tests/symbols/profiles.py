"""What the tests of profiles share, on this machine and in guests."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tests.support.programs import run

PROGRAMS = Path(__file__).with_name("programs")
SHARES = {"heavy": 60, "recursive": 30, "light": 10}
RECURSION = 4


def own_caches(folder: Path) -> dict[str, str]:
    """An environment in which gavial and perf have fetched and remembered nothing yet."""
    environment = {**os.environ, "HOME": str(folder), "XDG_CACHE_HOME": str(folder / "cache")}
    environment.pop("DEBUGINFOD_URLS", None)
    return environment


def build(name: str, output: Path, *flags: str) -> Path:
    output.parent.mkdir(parents=True, exist_ok=True)
    run("gcc", "-g", "-O2", "-D_GNU_SOURCE", PROGRAMS / f"{name}.c", "-o", output, *flags)
    return output


def rows(top: Any) -> dict[str, Any]:
    """By name. Of two libraries' functions of one name, the hotter."""
    return {row["name"]: row for row in reversed(top["functions"])}


def stacks(call: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], int]]:
    """The stacks of a flame graph's tree, each with its own value."""
    own = call["value"] - sum(child["value"] for child in call["children"])
    assert own >= 0
    if own:
        yield path, own
    for child in call["children"]:
        yield from stacks(child, (*path, child["name"]))


def assert_shares(top: Any) -> None:
    """`top` is of shares.c alone."""
    functions = rows(top)
    spinning = sum(functions[name]["total"] for name in SHARES)
    assert spinning > 500
    assert spinning > 0.9 * top["total_samples"]
    for name, share in SHARES.items():
        assert abs(100 * functions[name]["total"] / spinning - share) <= 3, functions[name]
    assert functions["main"]["total"] >= 0.95 * top["total_samples"]
    assert sum(row["self"] for row in top["functions"]) == top["total_samples"]
    assert sum(row["occurrences"] for row in top["functions"]) == top["total_frames"]


def assert_recursion(top: Any) -> None:
    recursive = rows(top)["recursive"]
    assert RECURSION - 0.1 < recursive["occurrences"] / recursive["total"] <= RECURSION
