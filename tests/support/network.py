"""A board and a host in network namespaces of their own, and links between them that misbehave."""

import ctypes
import os
import select
import socket
import struct
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import Any, TypeVar

from tests.support.programs import Background, run, wait_for

CLONE_NEWNET = 0x40000000
BOARD = "192.0.2.1"
HOST = "192.0.2.2"

T = TypeVar("T")


class Namespace(Background):
    """It lasts as long as the process that holds it."""

    def __init__(self) -> None:
        super().__init__("unshare", "--net", "sleep", "infinity")
        self.path = f"/proc/{self.pid}/ns/net"
        wait_for(lambda: os.readlink(self.path) != os.readlink("/proc/self/ns/net"), "unshare")
        self.run("ip link set lo up")

    def call(self, function: Callable[..., T], *arguments: Any, **more: Any) -> T:
        """The sockets and processes that a function makes are in the namespace."""
        def within() -> T:
            with open(self.path) as namespace:
                assert ctypes.CDLL(None).setns(namespace.fileno(), CLONE_NEWNET) == 0
            return function(*arguments, **more)
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(within).result()

    def run(self, line: str) -> str:
        return self.call(run, "sh", "-ec", line).stdout


@contextmanager
def cabled() -> Iterator[tuple[Namespace, Namespace]]:
    """A board at BOARD and a host at HOST, each with its end of the device `cable`."""
    with Namespace() as board, Namespace() as host:
        board.run(f"ip link add name cable type veth peer name cable netns {host.pid}")
        for side, address in (board, BOARD), (host, HOST):
            side.run(f"ip address add {address}/24 dev cable; ip link set cable up")
        yield board, host


@dataclass
class Cut:
    how: str  # "reset", "silence", "one-sided" (only the client hears of it), or "flip" (a bit)
    after: int  # bytes from the daemon, on one connection


class Cutter:
    """Passes connections on to a daemon, and cuts one for each of `cuts`, to the byte."""

    def __init__(self, daemon: str, cuts: Iterable[Cut] = ()) -> None:
        self.daemon = daemon
        self.cuts = list(cuts)
        self.made = 0
        self.open = True  # while it is not, every connection is reset
        self.from_daemon = bytearray()
        self.from_client = bytearray()
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.target = f"127.0.0.1:{self._listener.getsockname()[1]}"
        self._silenced = ExitStack()
        self._running = True
        self._thread = threading.Thread(target=self._serve)
        self._thread.start()

    def __enter__(self) -> "Cutter":
        return self

    def __exit__(self, *_: object) -> None:
        self._running = False
        self._thread.join()
        self._silenced.close()
        self._listener.close()

    def _serve(self) -> None:
        while self._running:
            if not select.select([self._listener], [], [], 0.05)[0]:
                continue
            with suppress(OSError), ExitStack() as sockets:
                client = sockets.enter_context(self._listener.accept()[0])
                client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                host, port = self.daemon.split(":")
                if self.open:
                    daemon = sockets.enter_context(socket.create_connection((host, int(port))))
                    how = self._carry(client, daemon)
                    if how == "one-sided":
                        client.close()
                    if how in ("silence", "one-sided"):
                        self._silenced.enter_context(sockets.pop_all())
                    for end in (client, daemon) if how == "reset" else ():
                        end.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))

    def _carry(self, client: socket.socket, daemon: socket.socket) -> str:
        cut = self.cuts[self.made] if self.made < len(self.cuts) else None
        passed = 0
        while self._running and self.open:
            for ready in select.select([client, daemon], [], [], 0.05)[0]:
                data = ready.recv(65536)
                if not data:
                    return "closed"
                if ready is client:
                    self.from_client += data
                    daemon.sendall(data)
                    continue
                if cut and passed + len(data) > cut.after:
                    self.made += 1
                    at = cut.after - passed
                    if cut.how != "flip":
                        client.sendall(data[:at])
                        time.sleep(0.01)  # or the reset would overtake those bytes
                        return cut.how
                    data, cut = data[:at] + bytes([data[at] ^ 0x10]) + data[at + 1:], None
                passed += len(data)
                self.from_daemon += data
                client.sendall(data)
        return "reset"
