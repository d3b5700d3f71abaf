"""Debian's cross compilers, pointed at a cached sysroot."""

import inspect
import os
import re
from collections.abc import Sequence
from pathlib import Path

from cross.archive import SUITE, open_archive, unpack
from cross.host import TOP, cached, run
from cross.targets import LIBRARIES, Target


def sysroot(target: Target) -> Path:
    """The headers and libraries that the daemon is built with."""
    def make(root: Path) -> None:
        unpack(target.debian, LIBRARIES, root)
        # Here dpkg-shlibdeps learns which versions a program built against this tree depends on.
        (root / "DEBIAN").mkdir()
        for kind in ("shlibs", "symbols"):
            (root / "DEBIAN" / kind).write_text(
                "".join(path.read_text() for path in root.glob(f"var/lib/dpkg/info/*.{kind}")))
        # An absolute link would lead out of the sysroot, to this machine's library.
        for link in (root / "usr").rglob("*"):
            if link.is_symlink() and (to := link.readlink()).is_absolute():
                link.unlink()
                link.symlink_to(os.path.relpath(root / to.relative_to("/"), link.parent))

    return cached(f"sysroot-{target.name}", (SUITE, sorted(LIBRARIES), inspect.getsource(make)),
                  make)


def musl_sysroot(target: Target) -> Path:
    """musl, with the static libraries of `sysroot` and none of glibc. See `musl_flags`."""
    glibc = sysroot(target)
    glue = TOP / "cross/musl-glue.c"
    # Yocto and Buildroot add sys/queue.h to musl too.
    headers = ("linux", "asm-generic", "event2", "protobuf-c", "traceevent", "xxh*.h", "zstd*.h")
    machine_headers = ("asm", "sys/queue.h")
    libraries = ("pkgconfig", "libevent*.a", "libprotobuf-c.a", "libtraceevent.a", "libxxhash.a",
                 "libzstd.a")

    def borrow(source: Path, patterns: Sequence[str], to: Path) -> None:
        for path in (path for pattern in patterns for path in source.glob(pattern)):
            link = to / path.relative_to(source)
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(path)

    def make(root: Path) -> None:
        with open_archive(target.debian) as archive:
            run("dpkg-deb", "--extract", *archive.download(["musl-dev"]), root)
        borrow(glibc / "usr/include", headers, root / "usr/include")
        borrow(glibc / "usr/include" / target.triplet, machine_headers, root / "usr/include")
        borrow(glibc / "usr/lib" / target.triplet, libraries, root / "usr/lib" / target.triplet)
        specs = (root / "usr/lib" / target.musl_triplet / "musl-gcc.specs").read_text()
        # To gcc, %R is the sysroot.
        (root / "specs").write_text(re.sub(r"(?=/usr/(lib|include)/)", "%R", specs))
        run(target.tool("gcc"), "-O2", "-c", f"--sysroot={root}", *musl_flags(root)[0], glue,
            "-o", root / "glue.o")

    recipe = (glibc, headers, machine_headers, libraries, glue.read_text())
    return cached(f"sysroot-{target.name}-musl", recipe, make)


def musl_flags(root: Path) -> tuple[list[str], list[str]]:
    """The compiler's and the linker's flags that go with a `musl_sysroot`."""
    specs = f"-specs={root}/specs"
    return [specs, f"-I{root}/usr/include"], [specs, f"{root}/glue.o"]


def pkg_config_path(target: Target, root: Path) -> list[str]:
    return [f"{root}/usr/lib/{target.triplet}/pkgconfig", f"{root}/usr/share/pkgconfig"]


def compile_program(target: Target, sources: Sequence[Path], output: Path,
                    flags: Sequence[str] = ()) -> Path:
    """Compiles a program that needs only libc, with -O2 unless `flags` say otherwise."""
    run(target.tool("gcc"), "-O2", "-D_GNU_SOURCE", "-pthread", f"-I{TOP}", "-o", output,
        *sources, *flags)
    return output
