"""This checkout's gaviald, in a guest."""

import contextlib
import functools
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from cross.daemon import build_daemon
from cross.host import Failure
from cross.targets import TARGETS
from tests.guest.machine import Guest, Process

# 9797 is left to the service.
_ports = itertools.count(9800)


@functools.cache
def built(arch: str, flavour: str = "glibc") -> Path:
    return build_daemon(TARGETS[arch], flavour)


def install(guest: Guest, flavour: str = "glibc", arch: str | None = None) -> str:
    """Builds the daemon and copies it in. Returns its path there."""
    arch = arch or guest.spec.arch
    path = f"/opt/{arch}-{flavour}/gaviald"
    if guest.run(f"test -e {path}", check=False).returncode != 0:
        guest.put(built(arch, flavour), path)
    return path


@dataclass
class Daemon:
    process: Process
    target: str  # for the command line of this machine's gavial


@contextlib.contextmanager
def serve(guest: Guest, program: str | None = None, options: str = "") -> Iterator[Daemon]:
    """A daemon that listens on TCP without a key. `program` may begin with a wrapper."""
    port = next(_ports)
    command = f"{program or install(guest)} --listen 0.0.0.0:{port} --no-auth {options}"
    with guest.spawn(command) as process:
        guest.wait_for(f"grep -q ':{port:04X} 0*:0000 0A' /proc/net/tcp || ! kill -0 {process.pid}")
        if not process.running:
            raise Failure(f"`{command}` ended:\n{process.output}")
        yield Daemon(process, guest.forward(port))
