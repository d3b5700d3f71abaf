"""Runs the programs under test: those in $GAVIAL_BUILD, or else in build/."""

import json
import os
import re
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

TOP = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("GAVIAL_BUILD", TOP / "build"))
GAVIAL = BUILD / "gavial"
GAVIALD = BUILD / "gaviald"
# gaviald with a perf_event_open that misbehaves on request; see tests/programs/faults.c.
FAULTY_GAVIALD = BUILD / "tests/programs/gaviald-faulty"
WORKLOAD = BUILD / "tests/programs/workload"

# Markers stay within this run, and reach no other daemon of the machine.
os.environ["GAVIAL_MARK_CHANNEL"] = f"tests-{os.getpid()}"

# Nor do tests see the keys of whoever runs them.
os.environ["XDG_CONFIG_HOME"] = "/nonexistent"
os.environ.pop("GAVIAL_KEY_FILE", None)

SWITCH = "sched:sched_switch"
PATIENCE = 120
FAULT_SIGNALS = signal.SIGABRT, signal.SIGBUS, signal.SIGFPE, signal.SIGILL, signal.SIGSEGV

T = TypeVar("T")


class Crash(Exception):
    """A signal ended a program. This is no AssertionError, so no stall ever excuses it."""


def expect_status(found: int, status: int | tuple[int, ...], told: str) -> None:
    """`status` is the right exit status, or each of those that are right."""
    if found in (status if isinstance(status, tuple) else (status,)):
        return
    # A shell adds 128 to the number of the signal that ended its command.
    if found < 0 or 128 < found < 128 + signal.NSIG:
        raise Crash(f"status {found}: {told}")
    raise AssertionError(f"status {found}, not {status}: {told}")


def run(*command: object, status: int | tuple[int, ...] = 0,
        **more: Any) -> subprocess.CompletedProcess[str]:
    """Runs a command to its end, which must have this exit status, or one of these."""
    if "input" not in more:
        more.setdefault("stdin", subprocess.DEVNULL)
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True,
                          timeout=PATIENCE, **more)
    expect_status(done.returncode, status, f"{command}: {done.stderr}")
    return done


def gavial(*arguments: object, **more: Any) -> subprocess.CompletedProcess[str]:
    return run(GAVIAL, *arguments, **more)


def gavial_json(command: str, *arguments: object, **more: Any) -> Any:
    return json.loads(gavial(command, "--json", *arguments, **more).stdout)


def dump(source: object, *arguments: object) -> list[Any]:
    output = gavial("dump", source, "--json", *arguments).stdout
    return [json.loads(line) for line in output.splitlines()]


def account(result: Any, name: str = SWITCH) -> Any:
    """One event's line of the ledger in a command's JSON."""
    return next(event for event in result["events"] if event["name"] == name)


def assert_balanced(info: Any) -> None:
    """The kernel's count of switches is accounted for, on each CPU."""
    assert info["complete"]
    assert account(info)["counted"] > 0
    for line in account(info)["cpus"]:
        assert line["counted"] == line["delivered"] + line["lost"] + line["dropped"], line


def wait_for(condition: Callable[[], T | None], what: str, seconds: float = 60) -> T:
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return result


class Background:
    """A process beside the test. Leaving its `with` block kills it, or fails if it has crashed."""

    def __init__(self, *command: object, **more: Any) -> None:
        self._log = tempfile.TemporaryFile("a+b")
        more.setdefault("stdin", subprocess.DEVNULL)
        more.setdefault("stdout", self._log)
        self.process = subprocess.Popen([str(word) for word in command], stderr=self._log, **more)
        self.pid = self.process.pid

    def __enter__(self: T) -> T:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        status, log = self.process.wait(), self.log
        self._log.close()
        if -status in FAULT_SIGNALS:
            raise Crash(f"{self.process.args!r} had ended with status {status}: {log}")

    @property
    def log(self) -> str:
        """What it has printed so far."""
        return os.pread(self._log.fileno(), 1 << 24, 0).decode(errors="replace")

    def wait_for_line(self, pattern: str) -> re.Match[str]:
        def search() -> re.Match[str] | None:
            running = self.process.poll() is None
            found = re.search(pattern, self.log, re.MULTILINE)
            assert found or running, f"it ended before printing {pattern!r}: {self.log}"
            return found
        try:
            return wait_for(search, pattern)
        except AssertionError:
            self.process.kill()  # it may be waited for before its `with` block has begun
            raise

    def signal(self, number: int) -> None:
        self.process.send_signal(number)

    def finish(self, number: int | None = None, status: int = 0) -> str:
        """Sends a signal, if one is given, and waits for this exit status."""
        if number is not None:
            self.signal(number)
        expect_status(self.process.wait(PATIENCE), status, self.log)
        return self.log


class Daemon(Background):
    """A gaviald on loopback. At the end it must stop cleanly, which sanitizers have a say in."""

    def __init__(self, *options: object, listen: str = "127.0.0.1:0", program: Path = GAVIALD,
                 wrapper: Sequence[object] = (), key: Path | None = None, **more: Any) -> None:
        access = ("--key-file", key) if key else ("--no-auth",)
        super().__init__(*wrapper, program, "--listen", listen, *access,
                         "--flight-socket", "/dev/null/none", *options, **more)
        self.target = self.wait_for_line(r"listening on (.+)\n")[1]

    def __exit__(self, *failure: object) -> None:
        try:
            if not failure[0] and self.process.returncode is None:
                self.finish(signal.SIGTERM)
        finally:
            super().__exit__()


class Recorder(Background):
    """A `gavial record` of a listening daemon, whose capture is running once this is made."""

    def __init__(self, target: str, path: Path, *options: object, **more: Any) -> None:
        super().__init__(GAVIAL, "record", target, "-o", path, *options, **more)
        self.path = path
        self.capture_id = int(self.wait_for_line(r"recording capture (\d+) ")[1])
        # The file appears with the opening frames, which some captures hold back.
        if not {"--one-shot", "--flight"} & set(options):
            wait_for(lambda: path.exists() or self.process.poll() is not None, "the opening")

    def stop(self) -> Any:
        """Presses Ctrl-C, and returns the capture's info."""
        self.finish(signal.SIGINT)
        return gavial_json("info", self.path)
