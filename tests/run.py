"""Runs every suite on the builds that ./dev test has made, and adds up the results."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

from tests.guest.fixtures import prepare_shared

SANITIZER_OPTIONS = {
    "ASAN_OPTIONS": "abort_on_error=1:detect_leaks=1",
    "UBSAN_OPTIONS": "halt_on_error=1:abort_on_error=1:print_stacktrace=1",
    "TSAN_OPTIONS": "halt_on_error=1:abort_on_error=1",
}
# More failures than this in one suite are no accident of a busy machine.
MOST_REPEATED = 5

# A test's name, and "passed", "skipped", "failed" or "unsteady".
Results = list[tuple[str, str]]


def read_junit(path: Path) -> Results:
    results = []
    for case in ElementTree.parse(path).iter("testcase") if path.exists() else []:
        tags = {child.tag for child in case}
        results.append((f"{case.get('classname', '').replace('.', '/')}.py::{case.get('name')}",
                        "failed" if tags & {"failure", "error"} else
                        "skipped" if "skipped" in tags else "passed"))
    return results


def named(results: Results, outcome: str) -> list[str]:
    return [name for name, found in results if found == outcome]


def run(command: list[str], build: str, junit: Path) -> tuple[Results, Results]:
    """Runs a suite that writes `junit`. Returns its tests' results, and faults beside them."""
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
            faults.append((f"a sanitizer's {report.name}", "failed"))
    results = read_junit(junit)
    if status != 0 and not named(results, "failed"):
        faults.append((command[0], "failed"))
    return results, faults


def unit(build: str) -> Results:
    command = ["meson", "test", "-C", build, "--no-rebuild", "--no-suite", "e2e",
               "--print-errorlogs"]
    results, faults = run(command, build, Path(build, "meson-logs/testlog.junit.xml"))
    return results + faults


def pytest_once(build: str, *arguments: str) -> tuple[Results, Results]:
    with tempfile.TemporaryDirectory() as folder:
        junit = Path(folder, "results.xml")
        return run([sys.executable, "-m", "pytest", "-q", f"--junitxml={junit}", *arguments],
                   build, junit)


def pytest(build: str, *arguments: str) -> Results:
    """A real kernel on a shared machine stalls now and then, so a few failures are run again."""
    results, faults = pytest_once(build, *arguments, "--durations=10")
    failed = named(results, "failed")
    if 0 < len(failed) <= MOST_REPEATED and not faults:
        again, faults = pytest_once(build, *failed)
        mended = set(named(again, "passed")) - set(named(again, "failed"))
        results = [(name, "unsteady" if name in mended else found) for name, found in results]
    return results + faults


def everything(full: bool) -> Results:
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
        results, faults = pytest_once("build", *([] if full else ["-m", "not full"]), *arguments)
        results += faults
    else:
        results = everything(full)
    passed, unsteady, failed, skipped = (named(results, outcome) for outcome in
                                         ("passed", "unsteady", "failed", "skipped"))
    print()
    for name in unsteady:
        print(f"passed only when run again: {name}")
    for name in failed:
        print(f"failed: {name}")
    print(f"{len(passed) + len(unsteady)} passed, {len(failed)} failed"
          + (f", {len(skipped)} skipped" if skipped else ""))
    return 1 if failed or (skipped and os.environ.get("CI")) else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
