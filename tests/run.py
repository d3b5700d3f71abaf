"""Runs every suite on the builds that ./dev test has made, and adds up the results."""

import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

SANITIZER_OPTIONS = {
    "ASAN_OPTIONS": "abort_on_error=1:detect_leaks=1",
    "UBSAN_OPTIONS": "halt_on_error=1:abort_on_error=1:print_stacktrace=1",
    "TSAN_OPTIONS": "halt_on_error=1:abort_on_error=1",
}


def run(command: list[str], build: str, results: Path) -> Counter[str]:
    """Runs a suite that writes JUnit XML to `results`."""
    print(f"\n== {build}: {' '.join(command)}", flush=True)
    results.unlink(missing_ok=True)
    environment = {**os.environ, **SANITIZER_OPTIONS, "GAVIAL_BUILD": str(Path(build).resolve())}
    status = subprocess.run(command, env=environment, stdin=subprocess.DEVNULL).returncode
    counts: Counter[str] = Counter()
    for case in ElementTree.parse(results).iter("testcase") if results.exists() else []:
        tags = {child.tag for child in case}
        counts["failed" if tags & {"failure", "error"} else
               "skipped" if "skipped" in tags else "passed"] += 1
    if status != 0 and not counts["failed"]:
        counts["failed"] = 1
    return counts


def unit(build: str) -> Counter[str]:
    command = ["meson", "test", "-C", build, "--no-rebuild", "--no-suite", "e2e",
               "--print-errorlogs"]
    return run(command, build, Path(build, "meson-logs/testlog.junit.xml"))


def pytest(build: str, *arguments: str) -> Counter[str]:
    with tempfile.TemporaryDirectory() as folder:
        results = Path(folder, "results.xml")
        return run([sys.executable, "-m", "pytest", "-q", f"--junitxml={results}", *arguments],
                   build, results)


def main(arguments: list[str]) -> int:
    chosen = "full or not full" if "--full" in arguments else "not full"
    arguments = [argument for argument in arguments if argument != "--full"]
    counts = pytest("build", "-m", chosen, *(arguments or ["--durations=15"]))
    if not arguments:
        for build in "build", "build/asan":
            counts += unit(build)
        counts += pytest("build/asan", "tests/e2e", "-m", f"({chosen}) and not unsanitized")
        counts += pytest("build/tsan", "tests/e2e", "-m", f"({chosen}) and threads")
    skipped = f", {counts['skipped']} skipped" if counts["skipped"] else ""
    print(f"\n{counts['passed']} passed, {counts['failed']} failed{skipped}")
    return 1 if counts["failed"] or (counts["skipped"] and os.environ.get("CI")) else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
