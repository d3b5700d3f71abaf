"""The programs of tests/programs/probed, and what their spans must be on any machine."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tests.support.programs import TOP, run

SOURCES = TOP / "tests/programs/probed"
MS = 1_000_000
# These are the programs' own: a call that naps lasts the first, and no call holds the second.
NAP, SLOW = 5 * MS, 30 * MS
# <sys/sdt.h> is the same for every architecture, and Debian has it only under the host's name.
C_FLAGS = ("-O2", "-g", "-pthread",
           *(f"-idirafter{path.parents[1]}" for path in Path("/usr/include").glob("*/sys/sdt.h")))

# Runs a command under `gavial spans` with these options. Returns the rows and its own count.
Timer = Callable[[list[str], str], tuple[dict[str, Any], int]]


def build_for_host(folder: Path) -> None:
    run("gcc", *C_FLAGS, SOURCES / "calls.c", "-o", folder / "calls")
    run("g++", *C_FLAGS, SOURCES / "throws.cpp", "-o", folder / "throws")
    run("go", "build", "-o", folder / "goroutines", SOURCES / "goroutines.go")
    run("/usr/bin/rustc", "-O", "-g", "--edition=2021", SOURCES / "panics.rs",
        "-o", folder / "panics")


def rows(result: Any) -> dict[str, Any]:
    return {row["name"]: row for row in result["spans"]}


def own_count(printed: str) -> int:
    return int(re.findall(r"^counted (\d+)$", printed, re.MULTILINE)[0])


def tally(row: Any) -> tuple[int, int]:
    """The finished and the unfinished."""
    assert row["unsure"] == 0
    return row["count"], row["unfinished"]


def finished(row: Any) -> list[Any]:
    """The row must have been asked for with --slowest, and room for all."""
    spans = [span for span in row["slowest"] if not span["unfinished"]]
    assert len(spans) == row["count"]
    return sorted(spans, key=lambda span: int(span["from"]))


def lengths(row: Any) -> list[int]:
    return [span["to"] - span["from"] for span in finished(row)]


def check_plain(time: Timer) -> None:
    found, counted = time(["--probe", "./calls:handle"], "./calls plain 100")
    assert tally(found["handle"]) == (counted, 0) == (100, 0)
    for number, span in enumerate(finished(found["handle"])):
        span["args"].pop("label")
        assert span["args"] == {"id": number, "size": ("SMALL", "LARGE")[number % 2],
                                "urgent": number % 7 == 0}
        assert span["result"] == -number
        assert span["to"] - span["from"] >= (SLOW if number % 50 == 7 else 1)
        assert (span["blocked_ns"] + span["unknown_ns"] > SLOW / 2) == (number % 50 == 7)


def check_recursion(time: Timer) -> None:
    found, counted = time(["--probe", "./calls:fibonacci"], "./calls recursion 10")
    assert tally(found["fibonacci"]) == (counted, 0) == (177, 0)
    numbers = [0, 1, 1, 2, 3, 5, 8, 13, 21, 34, 55]
    assert all(span["result"] == numbers[span["args"]["n"]]
               for span in finished(found["fibonacci"]))


def check_tail_calls(time: Timer) -> None:
    found, counted = time(["--probe", "./calls:tail_*", "--probe", "./calls:nap"],
                          "./calls tails 4")
    pauses = [span for span in finished(found["nap"]) if span["args"]["microseconds"] == 30000]
    assert len(pauses) == counted and tally(found["nap"]) == (3 * counted, 0)
    for name, result in ("tail_direct", 42), ("tail_library", 0), ("tail_pointer", 42):
        assert tally(found[name]) == (counted, 0)
        for span, pause in zip(finished(found[name]), pauses):
            assert span["from"] + NAP <= span["to"] < pause["from"] and span["result"] == result


def check_longjmp(time: Timer) -> None:
    found, _ = time(["--probe", "./calls:may_jump"], "./calls jumps 12")
    assert tally(found["may_jump"]) == (9, 3)
    assert [span["args"]["id"] for span in finished(found["may_jump"])] == [
        number for number in range(12) if number % 4 != 1]


def check_signals(time: Timer) -> None:
    found, counted = time(["--probe", "./calls:interrupted"], "./calls signals 5")
    assert tally(found["interrupted"]) == (counted, 0) == (10, 0)
    spans = finished(found["interrupted"])
    for outer, inner in zip(spans[::2], spans[1::2]):
        assert (outer["result"], inner["result"]) == (0, 1)
        assert outer["from"] < inner["from"] < inner["to"] <= outer["to"] - NAP


def check_thread_exits(time: Timer) -> None:
    found, _ = time(["--probe", "./calls:may_exit"], "./calls exits 6")
    assert tally(found["may_exit"]) == (3, 3)
    spans = found["may_exit"]["slowest"]
    assert len({span["tid"] for span in spans}) == 6
    assert all(span["to"] - span["from"] >= NAP for span in spans)


def check_static_probes(time: Timer) -> None:
    found, counted = time(
        ["--pair", "order=usdt:./calls:shop:order..usdt:./calls:shop:served/arg0"],
        "./calls orders 5")
    assert tally(found["order"]) == (counted, 0) == (5, 0)
    assert [span["args"] for span in finished(found["order"])] == [
        {"arg0": number, "arg1": -number, "arg2": 7} for number in range(5)]
    assert min(lengths(found["order"])) >= NAP


def check_system_calls(time: Timer, program: str = "./calls") -> None:
    found, counted = time(["--probe", "syscall:fsync", "--probe", "syscall:getpp*"],
                          f"{program} system_calls 7")
    assert {name: tally(row) for name, row in found.items()} == {
        "fsync": (counted, 0), "getppid": (counted, 0)}
    assert (found["fsync"]["errors"], found["getppid"]["errors"]) == (7, 0)
    assert {(span["args"]["arg0"] % 2**32, span["result"], span["error"])
            for span in finished(found["fsync"])} == {(2**32 - 1, -9, "EBADF")}


def check_exceptions(time: Timer) -> None:
    found, caught = time(["--probe", "./throws:shop::*"], "./throws")
    assert caught == 10 and tally(found["shop::twice<int>"]) == (40, 0)
    for name in "shop::Till::add", "shop::Till::check":
        assert tally(found[name]) == (30, 10)
        assert [span["args"]["price"] for span in finished(found[name])] == [
            price for price in range(40) if price % 4 != 1]
    assert all(span["result"] == span["args"]["price"]
               for span in finished(found["shop::Till::check"]))


def check_go(time: Timer) -> None:
    found, counted = time(["--probe", "./goroutines:main.descend",
                           "--probe", "./goroutines:main.risky"], "./goroutines")
    assert tally(found["main.descend"]) == (counted, 0) == (1600, 0)
    assert min(lengths(found["main.descend"])) >= NAP
    assert tally(found["main.risky"]) == (24, 8)
    assert all(span["result"] == next(iter(span["args"].values()))
               for row in found.values() for span in finished(row))


def check_rust(time: Timer) -> None:
    found, caught = time(["--probe", "./panics:panics::mixer::mix"], "./panics")
    row = found["panics::mixer::mix"]
    assert tally(row) == (30, caught) == (30, 10)
    assert [span["result"] for span in finished(row)] == [
        frame + 1 for frame in range(40) if frame % 4 != 1]


C_CHECKS = [check_plain, check_recursion, check_tail_calls, check_longjmp, check_signals,
            check_thread_exits, check_static_probes, check_system_calls, check_exceptions]
