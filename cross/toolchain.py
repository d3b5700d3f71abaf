"""Debian's cross compilers, pointed at a cached sysroot."""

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
        # An absolute link would lead out of the sysroot, to this machine's library.
        for link in (root / "usr").rglob("*"):
            if link.is_symlink() and (to := link.readlink()).is_absolute():
                link.unlink()
                link.symlink_to(os.path.relpath(root / to.relative_to("/"), link.parent))

    return cached(f"sysroot-{target.name}", (SUITE, sorted(LIBRARIES)), make)


def pkg_config_path(target: Target) -> list[str]:
    root = sysroot(target)
    return [f"{root}/usr/lib/{target.triplet}/pkgconfig", f"{root}/usr/share/pkgconfig"]


def musl_flags(target: Target) -> tuple[list[str], list[str]]:
    """Compiler and linker flags that put musl in the place of glibc."""
    root = sysroot(target)
    glue_source = TOP / "cross/musl-glue.c"

    def make(musl: Path) -> None:
        with open_archive(target.debian) as archive:
            for deb in archive.download(["musl-dev"]):
                run("dpkg-deb", "--extract", deb, musl)
        # musl must not see glibc's headers, so everything else is offered one by one.
        others = musl / "others"
        others.mkdir()
        for header in ("linux", "asm-generic", f"{target.triplet}/asm", "event2"):
            (others / Path(header).name).symlink_to(root / "usr/include" / header)
        for pattern in ("protobuf-c", "traceevent", "ini.h", "xxh*.h", "zstd*.h"):
            for path in (root / "usr/include").glob(pattern):
                (others / path.name).symlink_to(path)
        run(target.tool("gcc"), "-O2", "-c", "-nostdinc", "-isystem",
            musl / "usr/include" / target.musl_triplet, "-o", musl / "glue.o", glue_source)

    def make_specs(directory: Path) -> None:
        specs = (musl / "usr/lib" / target.musl_triplet / "musl-gcc.specs").read_text()
        (directory / "specs").write_text(re.sub(r"(?=/usr/(lib|include)/)", str(musl), specs))

    musl = cached(f"musl-{target.name}", (root, glue_source.read_text()), make)
    specs = f"-specs={cached(f'musl-specs-{target.name}', musl, make_specs)}/specs"
    return ([specs, "-idirafter", f"{musl}/others"],
            [specs, f"{musl}/glue.o", f"-L{root}/usr/lib/{target.triplet}"])


def compile_program(target: Target, sources: Sequence[Path], output: Path,
                    flags: Sequence[str] = ()) -> Path:
    """Compiles a program that needs only libc, with -O2 unless `flags` say otherwise."""
    run(target.tool("gcc"), "-O2", "-D_GNU_SOURCE", "-pthread", f"-I{TOP}", "-o", output,
        *sources, *flags)
    return output
