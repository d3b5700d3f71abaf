"""Runs every suite on the builds that ./dev test has made, and adds up the results."""

import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from tests.guest.fixtures import prepare_shared
from tests.support.stalls import REPEATED

SANITIZER_OPTIONS = {
    "ASAN_OPTIONS": "abort_on_error=1:detect_leaks=1",
    "UBSAN_OPTIONS": "halt_on_error=1:abort_on_error=1:print_stacktrace=1",
    "TSAN_OPTIONS": "halt_on_error=1:abort_on_error=1",
}


@dataclass(frozen=True)
class Result:
    name: str
    outcome: str  # "passed", "skipped" or "failed"
    stalls: tuple[str, ...] = ()  # the evidence for each time that the test was repeated


def read_junit(path: Path) -> list[Result]:
    results = []
    for case in ElementTree.parse(path).iter("testcase") if path.exists() else []:
        tags = {child.tag for child in case}
        results.append(Result(
            name=f"{case.get('classname', '').replace('.', '/')}.py::{case.get('name')}",
            outcome=("failed" if tags & {"failure", "error"} else
                     "skipped" if "skipped" in tags else "passed"),
            stalls=tuple(note.attrib["value"] for note in case.iter("property")
                         if note.get("name") == REPEATED)))
    return results


def named(results: list[Result], outcome: str) -> list[str]:
    return [result.name for result in results if result.outcome == outcome]


def run(command: list[str], build: str, junit: Path) -> list[Result]:
    """Runs a suite that writes `junit`. A fault outside its tests counts as a failed test."""
    print(f"\n== {build}: {' '.join(command)}", flush=True)
    junit.unlink(missing_ok=True)
    with tempfile.TemporaryDirectory() as reports:
        # A report counts whichever process made it, under whichever user.
        os.chmod(reports, 0o1777)
        environment = {**os.environ, "GAVIAL_BUILD": str(Path(build).resolve())}
        for name, options in SANITIZER_OPTIONS.items():
            environment[name] = f"{options}:log_path={reports}/report"
        status = subprocess.run(command, env=environment, stdin=subprocess.DEVNULL).returncode
        faults = []
        for report in Path(reports).iterdir():
            print(report.read_text(errors="replace"), flush=True)
            faults.append(Result(f"a sanitizer's {report.name}", "failed"))
    results = read_junit(junit)
    if not results or (status != 0 and not named(results, "failed")):
        faults.append(Result(" ".join(command), "failed"))
    return results + faults


def unit(build: str) -> list[Result]:
    command = ["meson", "test", "-C", build, "--no-rebuild", "--no-suite", "e2e",
               "--print-errorlogs"]
    return run(command, build, Path(build, "meson-logs/testlog.junit.xml"))


def pytest(build: str, *arguments: str) -> list[Result]:
    with tempfile.TemporaryDirectory() as folder:
        junit = Path(folder, "results.xml")
        return run([sys.executable, "-m", "pytest", "-q", "--durations=10", f"--junitxml={junit}",
                    *arguments], build, junit)


def everything(full: bool) -> list[Result]:
    chosen = "(full or not full)" if full else "not full"
    results = unit("build") + unit("build/asan")
    results += pytest("build/asan", "tests/e2e", "-m", f"{chosen} and not unsanitized")
    results += pytest("build/tsan", "tests/e2e", "-m", f"{chosen} and threads")
    results += pytest("build", "tests/e2e", "-m", chosen if full else f"{chosen} and unsanitized")
    prepare_shared()
    return results + pytest("build", "--ignore=tests/e2e", "-m", chosen)


def main(arguments: list[str]) -> int:
    full = "--full" in arguments
    arguments = [argument for argument in arguments if argument != "--full"]
    if arguments:
        results = pytest("build", *([] if full else ["-m", "not full"]), *arguments)
    else:
        results = everything(full)
    passed, failed, skipped = (named(results, outcome)
                               for outcome in ("passed", "failed", "skipped"))
    print()
    for result in results:
        for evidence in result.stalls:
            print(f"{REPEATED}: {result.name}: {evidence}")
    for name in failed:
        print(f"failed: {name}")
    print(f"{len(passed)} passed, {len(failed)} failed"
          + (f", {len(skipped)} skipped" if skipped else ""))
    return 1 if failed or (skipped and os.environ.get("CI")) else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
