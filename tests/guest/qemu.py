"""One QEMU process, and its monitor."""

import contextlib
import json
import os
import re
import signal
import subprocess
from collections.abc import Iterator, Mapping
from pathlib import Path

from cross.host import Failure, require
from tests.guest.spec import Spec

# Whatever becomes of the tests, nothing of a guest outlives them.
DIE_WITH_PARENT = ("setpriv", "--pdeathsig", "KILL")
# An idle guest's clock jumps to its next timer. This -smp overrides the board's.
ICOUNT = ("-icount", "shift=0,sleep=off", "-smp", "2,maxcpus=2,sockets=1,cores=2,threads=1")


class Qemu:
    def __init__(self, spec: Spec, kernel: Path, initramfs: Path, console: Path, disk: Path):
        board = spec.board
        arguments = [f"console={board.console}", "quiet", "panic=-1", "net.ifnames=0",
                     "cryptomgr.notests", *["systemd.show_status=error"] * spec.systemd,
                     *spec.kernel_arguments]
        self._process = subprocess.Popen(
            [*DIE_WITH_PARENT, require(board.qemu, board.qemu_package), *board.machine.split(),
             *(ICOUNT if spec.icount else ()),
             "-m", str(spec.memory_mib), "-nodefaults", "-no-reboot",
             "-display", "none", "-serial", f"file:{console}", "-qmp", "stdio",
             # The guest can answer forwarded connections, and can reach nothing.
             "-netdev", "user,id=net,restrict=on,ipv6=off",
             "-device", f"virtio-net-{board.virtio_bus},netdev=net"
             + (",romfile=" if board.virtio_bus == "pci" else ""),
             "-device", f"virtio-rng-{board.virtio_bus}",
             "-drive", f"if=none,id=disk,format=raw,file={disk}",
             "-device", f"virtio-blk-{board.virtio_bus},drive=disk",
             "-kernel", kernel, "-initrd", initramfs, "-append", " ".join(arguments)],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, start_new_session=True)
        self._ask("qmp_capabilities")

    @property
    def running(self) -> bool:
        return self._process.poll() is None

    def _ask(self, command: str, arguments: Mapping[str, object] | None = None) -> object:
        assert self._process.stdin and self._process.stdout
        print(json.dumps({"execute": command, "arguments": arguments or {}}),
              file=self._process.stdin, flush=True)
        for line in self._process.stdout:
            reply = json.loads(line)
            if "error" in reply:
                raise Failure(f"QEMU refused {command}: {reply['error']['desc']}")
            if "return" in reply:
                return reply["return"]
        raise Failure(f"QEMU ended with status {self._process.wait()}")

    def monitor(self, line: str) -> str:
        """Runs a command of QEMU's monitor, such as `info status`."""
        return str(self._ask("human-monitor-command", {"command-line": line}))

    def forward(self, port: int) -> int:
        """A port of 127.0.0.1 that leads to `port` of the guest. The kernel picks a free one."""
        rule = re.compile(rf"HOST_FORWARD\]\s+\d+\s+127\.0\.0\.1\s+(\d+)\s+\S+\s+{port}\s")
        if not rule.search(self.monitor("info usernet")):
            self.monitor(f"hostfwd_add net tcp:127.0.0.1:0-:{port}")
        found = rule.search(self.monitor("info usernet"))
        if not found:
            raise Failure(f"QEMU did not forward port {port}")
        return int(found[1])

    def throttle(self, **limits: int) -> None:
        """Limits the disk as block_set_io_throttle does, such as iops=20; lifts all others."""
        free = dict.fromkeys(("bps", "bps_rd", "bps_wr", "iops", "iops_rd", "iops_wr"), 0)
        self._ask("block_set_io_throttle", {"device": "disk", **free, **limits})

    @contextlib.contextmanager
    def stalled(self) -> Iterator[None]:
        """Withholds the guest's CPUs while its clock runs on, as a crowded hypervisor does."""
        self._process.send_signal(signal.SIGSTOP)
        try:
            os.waitid(os.P_PID, self._process.pid, os.WSTOPPED)
            yield
        finally:
            self._process.send_signal(signal.SIGCONT)

    def close(self) -> None:
        """As sudden as a power cut."""
        with self._process:
            self._process.kill()
