"""How often `gavial why` is right on the corpus, and its time beside `gavial report`'s."""

import argparse
import statistics
import sys
import tempfile
import time
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path

from tests.bench.figures import interleave
from tests.corpus.record import record
from tests.corpus.scene import Scene
from tests.corpus.scenes import SCENES
from tests.corpus.score import FAULT_CHECKS, Verdict, judge
from tests.support.programs import GAVIALD, gavial, gavial_json, run

RUNS = 3


def print_totals(title: str, verdicts: Iterable[Verdict]) -> None:
    healthy: list[Verdict] = []
    faults: list[Verdict] = []
    for verdict in verdicts:
        (healthy if "quiet" in verdict.checks else faults).append(verdict)
    if faults:
        parts = ", ".join(f"{check} {sum(verdict.checks[check] for verdict in faults)}"
                          for check in FAULT_CHECKS)
        print(f"{title}: right on {sum(verdict.right for verdict in faults)} of {len(faults)} "
              f"faults ({parts})")
    if healthy:
        print(f"{title}: quiet on {sum(verdict.right for verdict in healthy)} of {len(healthy)} "
              "healthy runs")


def print_score(scenes: Mapping[str, Scene], folder: Path) -> None:
    verdicts = {name: judge(scene, folder / f"{name}.gav") for name, scene in scenes.items()}
    print(f"{'Scene':27} {'Verdict':8} {'Wrong in':23} First delay, or false alarm")
    for name, verdict in verdicts.items():
        wrong = " ".join(check for check, held in verdict.checks.items() if not held)
        print(f"{name:27} {'right' if verdict.right else 'WRONG':8} {wrong:23} {verdict.said}")
    print()
    print_totals("All", verdicts.values())
    print_totals("Debian's programs", (verdicts[name] for name in scenes if scenes[name].debian))
    print_totals("Held out", (verdicts[name] for name in scenes if scenes[name].held_out))


def print_times(title: str, captures: list[Path]) -> None:
    def seconds(command: str) -> float:
        began = time.monotonic()
        for capture in captures:
            gavial(command, capture)
        return time.monotonic() - began

    times = interleave({command: partial(seconds, command) for command in ("why", "report")}, RUNS)
    why, report = statistics.median(times["why"]), statistics.median(times["report"])
    print(f"{title}: why {why:.2f} s, report {report:.2f} s, ratio {why / report:.2f}")


def time_large_capture(capture: Path) -> None:
    """It is of this machine, since a guest would take minutes, and so it has no stacks."""
    run(GAVIALD, "-o", capture, "--preset", "latency", "--call-graph", "no", "-m", "16M", "--",
        "hackbench", "--pipe", "-g", "4", "-l", "3000")
    events = sum(event["delivered"] for event in gavial_json("info", capture)["events"])
    print_times(f"hackbench, {events:,} events", [capture])


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="./dev bench why", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="SCENE", help="only these; all by default")
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--keep", type=Path, metavar="DIR", help="leave the captures here")
    source.add_argument("--from", type=Path, metavar="DIR", dest="kept",
                        help="score the captures that are here, and boot no guest")
    parser.add_argument("--score-only", action="store_true", help="time nothing")
    options = parser.parse_args(arguments)
    if unknown := set(options.names) - SCENES.keys():
        parser.error(f"no scene {', '.join(unknown)}; the scenes are {', '.join(SCENES)}")
    wanted = {name: SCENES[name] for name in SCENES if name in (options.names or SCENES)}

    with tempfile.TemporaryDirectory() as temporary:
        folder = options.kept or options.keep or Path(temporary)
        if not options.kept:
            folder.mkdir(parents=True, exist_ok=True)
            for name, failure in record(wanted, folder):
                print(f"{name}: {failure or 'recorded'}", file=sys.stderr)
        scenes = {name: wanted[name] for name in wanted if (folder / f"{name}.gav").exists()}
        print_score(scenes, folder)
        if scenes and not options.score_only:
            print_times(f"{len(scenes)} captures", [folder / f"{name}.gav" for name in scenes])
            if not options.names:
                time_large_capture(Path(temporary, "large.gav"))
    if missing := [name for name in wanted if name not in scenes]:
        sys.exit(f"Not scored, for want of a capture: {', '.join(missing)}")
