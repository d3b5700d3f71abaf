"""What a scene is, and what a recording of it is held to."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from tests.corpus.witnesses import Witness, own_log
from tests.guest.spec import Spec


@dataclass(frozen=True)
class Fault:
    """Names are globs. Where the culprit is a thread, `threads` judges it; else `kind` does."""

    victims: tuple[str, ...]  # the threads of the program that is harmed
    kind: str  # a cause's `kind` or `reason`; or several, with | between them
    threads: tuple[str, ...] = ()  # never the delayed thread itself: that is of kind `running`
    name: str | None = None  # of the cgroup or the interrupt


@dataclass(frozen=True)
class Scene:
    """Its shell lines run in this order, on the last CPU, in an empty folder. See stage.sh."""

    guest: Spec
    fault: Fault | None  # None for a healthy run
    before: str = ""  # is over, or in the background, when the capture begins
    command: str = ""  # the recorded command; without one, the capture ends with `during`
    during: str = ""  # runs beside the command
    after: str = ""  # makes the witness speak, and undoes what would outlast the scene
    options: str = ""  # more for the daemon
    witness: Witness = own_log
    bears_ms: int = 40  # the witness must show more than this of a fault, and less otherwise
    debian: bool = False  # it is about one of Debian's programs
    held_out: bool = False  # written after the rules of `why` were settled


@dataclass(frozen=True)
class Truth:
    """What the planter and the witness told of one recording. It lies beside the capture."""

    windows: list[tuple[int, int]]  # when the fault was there, by CLOCK_MONOTONIC
    harm_ns: int

    def save(self, capture: Path) -> None:
        capture.with_suffix(".json").write_text(json.dumps(asdict(self)) + "\n")

    @staticmethod
    def load(capture: Path) -> "Truth":
        return Truth(**json.loads(capture.with_suffix(".json").read_text()))
