"""A guest's kernel and its root file system, which is an initramfs in three parts: Debian's
packages, the kernel's modules, and the files of one boot."""

import inspect
import lzma
import re
import shutil
import tempfile
from pathlib import Path

from cross.archive import SUITE, open_archive, unpack
from cross.host import Failure, cached, pipeline, require
from cross.targets import LIBRARIES
from tests.guest.spec import KERNELS, Spec

BASE = ("base-files", "base-passwd", "busybox", "dash", "dropbear-bin", "util-linux")
SYSTEMD = ("coreutils", "dpkg", "init-system-helpers", "libc-bin", "mount", "perl-base", "systemd",
           "udev", "usr-is-merged")
MODULES = ("virtio_mmio", "virtio_pci", "virtio_net", "virtio-rng", "virtio_blk")
# Loaded only by a test that mounts the disk.
EXT4_MODULES = ("crc32c_generic", "ext4")
# Unpacking only these saves most of the time that a kernel package takes.
KERNEL_FILES = ("./boot/*", "*virtio*.ko*", "*failover.ko*", "*/hw_random/*", "*/fs/[ejm]*",
                "*/crc*.ko*")


def pack(directory: Path, archive: Path) -> None:
    require("cpio", "cpio")
    pipeline('find . -print0 | cpio --quiet --null -o -H newc -R 0:0 >"$1"', archive,
             cwd=directory)


def root(spec: Spec) -> Path:
    """The directory holds the root as a tree, `root`, and packed, `root.cpio`."""
    packages = {*BASE, *spec.packages, *(name for names in LIBRARIES.values() for name in names)}
    if spec.systemd:
        packages.update(SYSTEMD)

    def make(directory: Path) -> None:
        unpack(spec.target.debian, packages, directory / "root")
        pack(directory / "root", directory / "root.cpio")

    return cached(f"root-{spec.arch}", (SUITE, sorted(packages), inspect.getsource(unpack)), make)


def _copy_modules(unpacked: Path, modules: Path) -> None:
    """Copies those of the modules that are not built in, numbered in the order to load them."""
    available = {path.name.split(".")[0]: path for path in unpacked.rglob("*.ko*")}

    def copy(name: str, to: Path) -> None:
        if path := available.pop(name, None):
            code = lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes()
            for needed in re.findall(rb"\0depends=([^\0]+)", code):
                for other in needed.decode().split(","):
                    copy(other, to)
            (to / f"{len(list(to.glob('*.ko'))):02}-{name}.ko").write_bytes(code)

    for names, directory in (MODULES, modules), (EXT4_MODULES, modules / "ext4"):
        directory.mkdir(parents=True)
        for name in names:
            copy(name, directory)


def kernel(spec: Spec) -> Path:
    """The directory holds `vmlinuz`, its `config` and `modules.cpio`."""
    suite, feature_set = KERNELS[spec.kernel]
    metapackage = f"linux-image-{feature_set}{spec.board.kernel_flavour}"

    def make(directory: Path) -> None:
        with open_archive(spec.target.debian, suite) as archive, \
                tempfile.TemporaryDirectory(dir=directory) as temporary:
            image = re.search(r"Depends: (linux-image-\S+)",
                              archive.apt("apt-cache", "depends", metapackage))
            if not image:
                raise Failure(f"{metapackage} of {suite} leads to no kernel")
            work = Path(temporary)
            pipeline('dpkg-deb --fsys-tarfile "$1" | tar -x --no-same-owner --wildcards "${@:2}"',
                     *archive.download([image[1]]), *KERNEL_FILES, cwd=work)
            for name in ("vmlinuz", "config"):
                shutil.copy(next(work.glob(f"boot/{name}-*")), directory / name)
            _copy_modules(work, work / "tree/modules")
            pack(work / "tree", directory / "modules.cpio")

    return cached(f"linux-{spec.kernel}-{spec.arch}",
                  (suite, metapackage, MODULES, EXT4_MODULES, KERNEL_FILES), make)


def initramfs(spec: Spec, files: Path, output: Path) -> None:
    """`files` is a tree to lay over the root."""
    shutil.copy(Path(__file__).with_name("init.sh"), files / "init")
    pack(files, output.with_suffix(".files"))
    with open(output, "wb") as whole:
        for part in (root(spec) / "root.cpio", kernel(spec) / "modules.cpio",
                     output.with_suffix(".files")):
            with open(part, "rb") as source:
                shutil.copyfileobj(source, whole)
