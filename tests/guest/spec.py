"""What a guest can be."""

from dataclasses import dataclass

from cross.targets import TARGETS, Target


@dataclass(frozen=True)
class Board:
    qemu: str
    qemu_package: str
    machine: str
    console: str
    kernel_flavour: str
    virtio_bus: str


BOARDS = {
    "arm64": Board("qemu-system-aarch64", "qemu-system-arm",
                   "-accel tcg -M virt -cpu cortex-a53 -smp 4", "ttyAMA0", "arm64", "device"),
    "armhf": Board("qemu-system-arm", "qemu-system-arm",
                   "-accel tcg -M virt,highmem=off -cpu cortex-a15 -smp 2", "ttyAMA0", "armmp",
                   "device"),
    # With a thread for each CPU, this guest has died without a word after CPU hotplug.
    "x86": Board("qemu-system-x86_64", "qemu-system-x86",
                 "-accel tcg,thread=single -cpu Nehalem "
                 "-smp 6,maxcpus=8,sockets=2,cores=2,threads=2", "ttyS0", "amd64", "pci"),
}

# For each kernel, the Debian suite that has it and its feature set.
KERNELS = {
    "5.10": ("bullseye", ""),
    "6.1": ("bookworm", ""),
    "6.12": ("trixie", ""),
    "6.12-rt": ("trixie", "rt-"),
}


@dataclass(frozen=True)
class Spec:
    arch: str
    kernel: str = "6.1"
    systemd: bool = False  # with udevd; otherwise BusyBox's init and no udevd
    memory_mib: int = 1024
    packages: tuple[str, ...] = ()  # more Debian packages, unpacked but not configured
    kernel_arguments: tuple[str, ...] = ()
    # With two CPUs and a clock that counts instructions, one to the nanosecond, so that neither the
    # emulator's speed nor this machine's load shows in it. QEMU favours CPU 0: work on CPU 1.
    icount: bool = False

    @property
    def board(self) -> Board:
        return BOARDS[self.arch]

    @property
    def target(self) -> Target:
        return TARGETS[self.arch]


def usual(arch: str, kernel: str = "6.1") -> Spec:
    """The guest of `./dev guest ARCH`, and the one that tests share."""
    # armhf stands for the leanest of boards.
    return Spec(arch, kernel, systemd=arch == "arm64",
                kernel_arguments=("ipv6.disable=1",) if arch == "armhf" else ())
