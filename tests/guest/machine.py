"""A running guest. Commands reach it over one ssh connection, as they would reach a board."""

import contextlib
import os
import re
import shlex
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from cross.host import Failure, require, run
from cross.toolchain import compile_program
from tests.guest import image
from tests.guest.qemu import DIE_WITH_PARENT, Qemu
from tests.guest.spec import Spec

# Emulation on a busy machine is slow, and these only end what would otherwise hang.
BOOT_TIMEOUT = 600
TIMEOUT = 300
DISK_SIZE = 64 << 20


class Process:
    """A command that runs in the background of a guest. Get it from `Guest.spawn`."""

    def __init__(self, guest: "Guest", command: str):
        self._guest = guest
        self._output = tempfile.TemporaryFile("a+", errors="replace")
        self._ssh = subprocess.Popen(guest.ssh(f"echo $$; exec setsid {command} >&2"), text=True,
                                     stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                                     stderr=self._output)
        assert self._ssh.stdout
        self.pid = int(self._ssh.stdout.readline())

    @property
    def running(self) -> bool:
        return self._ssh.poll() is None

    @property
    def output(self) -> str:
        """Standard output and error so far."""
        self._output.seek(0)
        return self._output.read()

    def signal(self, name: str) -> None:
        self._guest.run(f"kill -{name} {self.pid}")

    def wait(self, timeout: float = TIMEOUT) -> int:
        return self._ssh.wait(timeout)

    def close(self) -> None:
        with self._output, self._ssh:
            if self.running:
                self._guest.run(f"kill -KILL -{self.pid}", check=False)
                self._ssh.kill()


class Guest:
    """Boots when it is made; use it as a context manager.

    `files` maps paths in the guest to files or directories that are there before init starts.
    """

    def __init__(self, spec: Spec, files: Mapping[str, Path] | None = None):
        self.spec = spec
        with contextlib.ExitStack() as stack:
            self.directory = Path(stack.enter_context(
                tempfile.TemporaryDirectory(prefix="gavial-guest-")))
            self.qemu = self._boot(files or {})
            stack.callback(self.qemu.close)
            self.wait_until(lambda: "guest-is-up" in self.console, "the boot", BOOT_TIMEOUT)
            self._connect(stack)
            if spec.systemd:
                self.wait_for("test -e /run/udev/control && systemctl is-active multi-user.target")
            self._cleanup = stack.pop_all()

    def __enter__(self) -> "Guest":
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def _boot(self, files: Mapping[str, Path]) -> Qemu:
        tree, key = self.directory / "files", self.directory / "key"
        run(require("ssh-keygen", "openssh-client"), "-q", "-t", "ed25519", "-N", "", "-f", key)
        for name, source in {**files, "/root/.ssh/authorized_keys": Path(f"{key}.pub")}.items():
            path = tree / name.lstrip("/")
            path.parent.mkdir(parents=True, exist_ok=True)
            if source.is_dir():
                shutil.copytree(source, path, symlinks=True, dirs_exist_ok=True)
            else:
                shutil.copy(source, path)
        image.initramfs(self.spec, tree, self.directory / "initramfs")
        with open(self.disk, "wb") as disk:
            disk.truncate(DISK_SIZE)
        qemu = Qemu(self.spec, image.kernel(self.spec) / "vmlinuz", self.directory / "initramfs",
                    self.directory / "console", self.disk)
        (self.directory / "initramfs").unlink()
        return qemu

    def _connect(self, stack: contextlib.ExitStack) -> None:
        control = self.directory / "control"
        (self.directory / "ssh_config").write_text(f"""
            HostName 127.0.0.1
            Port {self.qemu.forward(22)}
            User root
            IdentityFile {self.directory}/key
            IdentitiesOnly yes
            BatchMode yes
            StrictHostKeyChecking no
            UserKnownHostsFile /dev/null
            KexAlgorithms curve25519-sha256
            ControlPath {control}
            LogLevel ERROR
        """)
        self._ssh = self.directory / "bin/ssh"
        self._ssh.parent.mkdir()
        self._ssh.write_text(
            f'#!/bin/sh\nexec {shutil.which("ssh")} -F {self.directory}/ssh_config "$@"\n')
        self._ssh.chmod(0o755)
        master = stack.enter_context(subprocess.Popen(
            [*DIE_WITH_PARENT, self._ssh, "-M", "-N", "guest"],
            stdin=subprocess.DEVNULL, start_new_session=True))
        stack.callback(master.kill)
        self.wait_until(lambda: control.exists() or master.poll() is not None, "ssh")
        if not control.exists():
            raise Failure(f"ssh could not reach the guest. Its console:\n{self.console}")

    @property
    def console(self) -> str:
        return (self.directory / "console").read_text(errors="replace")

    @property
    def disk(self) -> Path:
        """The image on this machine of the guest's /dev/vda."""
        return self.directory / "disk"

    @property
    def root(self) -> Path:
        """A copy on this machine of the guest's packages, as a sysroot for symbols."""
        return image.root(self.spec) / "root"

    @property
    def environment(self) -> dict[str, str]:
        """An environment in which `ssh guest`, and so the target ssh://guest, leads here."""
        return {**os.environ, "PATH": f"{self._ssh.parent}:{os.environ['PATH']}"}

    def ssh(self, command: str, terminal: bool = False) -> list[str]:
        """The command line that runs a shell command in the guest."""
        return [str(self._ssh), "-tt" if terminal else "-T", "guest",
                f"PATH=/usr/local/bin:/usr/sbin:/usr/bin; {command}"]

    def run(self, command: str, *, check: bool = True, stdin: str = "",
            timeout: float = TIMEOUT) -> "subprocess.CompletedProcess[str]":
        """Runs a shell command as root."""
        # Now and then ssh ends with 255 and no word, so the shell itself says how far it came.
        told = f"echo @began >&2; trap 'echo @ended $? >&2' EXIT; {command}"
        for _ in range(3):
            done = subprocess.run(self.ssh(told), input=stdin, capture_output=True, text=True,
                                  errors="replace", timeout=timeout)
            if done.returncode != 255 or "@began" in done.stderr:
                break
        ended = re.search(r"@ended (\d+)\n", done.stderr)
        if ended and done.returncode == 255:
            done.returncode = int(ended[1])
        done.stderr = re.sub(r"@began\n|@ended \d+\n", "", done.stderr)
        if check and done.returncode != 0:
            raise Failure(f"in the guest, `{command}` ended with status {done.returncode}:\n"
                          f"{done.stdout}{done.stderr}Its console:\n{self.console[-2000:]}")
        return done

    def output(self, command: str) -> str:
        return self.run(command).stdout.strip()

    @contextlib.contextmanager
    def spawn(self, command: str) -> Iterator[Process]:
        """Runs one program in the background, and kills what is left of it at the end."""
        with contextlib.closing(Process(self, command)) as process:
            yield process

    def wait_until(self, holds: Callable[[], object], what: str, timeout: float = TIMEOUT) -> None:
        deadline = time.monotonic() + timeout
        while not holds():
            if not self.qemu.running or time.monotonic() > deadline:
                raise Failure(f"gave up waiting for {what}. The console:\n{self.console[-4000:]}")
            time.sleep(0.1)

    def wait_for(self, command: str, timeout: float = TIMEOUT) -> None:
        """Repeats a shell command until it succeeds."""
        self.wait_until(lambda: self.run(command, check=False).returncode == 0, f"`{command}`",
                        timeout)

    def put(self, source: Path, path: str) -> str:
        """Copies a file in, with its mode. It may replace a program that is running."""
        to, mode = shlex.quote(path), source.stat().st_mode & 0o777
        with open(source, "rb") as data:
            subprocess.run(self.ssh(f'mkdir -p "$(dirname {to})" && rm -f {to} && cat >{to} && '
                                    f"chmod {mode:o} {to}"), stdin=data, check=True,
                           timeout=TIMEOUT)
        return path

    def write(self, path: str, text: str) -> None:
        to = shlex.quote(path)
        self.run(f'mkdir -p "$(dirname {to})" && cat >{to}', stdin=text)

    def get(self, path: str, destination: Path) -> Path:
        with open(destination, "wb") as data:
            subprocess.run(self.ssh(f"cat {shlex.quote(path)}"), stdin=subprocess.DEVNULL,
                           stdout=data, check=True, timeout=TIMEOUT)
        return destination

    def compile(self, source: Path, flags: Sequence[str] = ()) -> Path:
        """Cross-compiles one C file into the guest's PATH. Returns the copy on this machine."""
        program = compile_program(self.spec.target, [source], self.directory / source.stem, flags)
        self.put(program, f"/usr/local/bin/{program.name}")
        return program

    def forward(self, port: int) -> str:
        """The loopback address on this machine, as HOST:PORT, of a TCP port of the guest."""
        return f"127.0.0.1:{self.qemu.forward(port)}"

    @contextlib.contextmanager
    def mounted_disk(self, path: str = "/mnt") -> Iterator[str]:
        """A new ext4 on the disk. Afterwards the disk is neither mounted nor throttled."""
        run("/sbin/mkfs.ext4", "-qF", "-b", "4096", self.disk)
        self.run("grep -q ext4 /proc/filesystems || for module in /modules/ext4/*.ko; do "
                 f"insmod $module; done; mkdir -p {path} && mount -t ext4 /dev/vda {path}")
        try:
            yield path
        finally:
            if self.qemu.running:
                self.qemu.throttle()
                self.run(f"umount {path}")

    def set_online(self, cpu: int, online: bool) -> None:
        self.run(f"echo {int(online)} >/sys/devices/system/cpu/cpu{cpu}/online")
