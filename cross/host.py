"""Running this machine's programs, and keeping what they make."""

import contextlib
import fcntl
import hashlib
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

TOP = Path(__file__).resolve().parent.parent


class Failure(Exception):
    """Something that the user can mend. The message names the cause and, if known, the cure."""


def require(program: str, package: str) -> str:
    if not shutil.which(program):
        raise Failure(f"{program} is missing: install the Debian package {package}")
    return program


def run(*command: str | Path, cwd: Path | None = None, env: Mapping[str, str] | None = None,
        stdin: str = "") -> str:
    """Returns the command's output. `env` adds to the environment."""
    words = [str(word) for word in command]
    done = subprocess.run(words, cwd=cwd, env={**os.environ, "LC_ALL": "C.UTF-8", **(env or {})},
                          input=stdin, capture_output=True, text=True, errors="replace")
    if done.returncode != 0:
        raise Failure(f"{shlex.join(words)} ended with status {done.returncode}:\n"
                      f"{done.stdout[-6000:]}{done.stderr[-6000:]}")
    return done.stdout


def pipeline(script: str, *arguments: str | Path, cwd: Path | None = None) -> None:
    run("bash", "-o", "pipefail", "-c", script, "bash", *arguments, cwd=cwd)


def cache_directory() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "gavial"


@contextlib.contextmanager
def locked(directory: Path) -> Iterator[None]:
    """Keeps other processes out of `directory`, which need not exist."""
    directory.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{directory}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def cached(name: str, recipe: object, make: Callable[[Path], None]) -> Path:
    """The directory that `make` fills, made once for each `recipe`.

    It appears whole or not at all and never changes afterwards, so any number of checkouts may
    read it while another adds a different recipe.
    """
    key = hashlib.sha256(repr(recipe).encode()).hexdigest()[:12]
    result = cache_directory() / f"{name}-{key}"
    if result.exists():
        return result
    with locked(result):
        if not result.exists():
            print(f"Preparing {name} in {result.parent} (once)", file=sys.stderr)
            partial = Path(f"{result}.partial")
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            make(partial)
            partial.rename(result)
    return result
