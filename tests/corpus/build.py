"""Builds the corpus's own programs for a guest."""

import shutil
from pathlib import Path

from cross.archive import open_archive
from cross.host import cached, require, run
from cross.targets import TARGETS, Target
from cross.toolchain import compile_program, musl_flags, musl_sysroot

SOURCES = Path(__file__).with_name("programs")
PACED = [SOURCES / name for name in ("paced.c", "pacings.c", "chores.c")]
FRAMES = "-fno-omit-frame-pointer"
# Debian's library goes only with Debian's compiler, whatever comes first in PATH.
RUSTC = "/usr/bin/rustc"


def _rust(target: Target, source: Path, folder: Path) -> None:
    def make(root: Path) -> None:
        with open_archive(target.debian) as archive:
            run("dpkg-deb", "--extract", *archive.download(["libstd-rust-dev"]), root)

    version = run(require(RUSTC, "rustc"), "--version")
    run(RUSTC, "-O", "--edition=2021", "--target", target.triplet.replace("-", "-unknown-", 1),
        "--sysroot", cached(f"rust-{target.name}", version, make) / "usr",
        "-C", f"linker={target.tool('gcc')}", "-C", "link-arg=-Wl,--strip-debug",
        "-o", folder / source.stem, source)


def _go(target: Target, source: Path, folder: Path) -> None:
    run("env", f"GOARCH={target.debian}", "CGO_ENABLED=0", require("go", "golang-go"), "build",
        "-o", folder / source.stem, source)


def build_programs(target: Target) -> Path:
    """Returns a folder for the guest's PATH. Only arm64 has more than glibc's programs."""
    def make(folder: Path) -> None:
        compile_program(target, [SOURCES / "plant.c"], folder / "plant", [FRAMES])
        compile_program(target, PACED, folder / "paced", [FRAMES])
        if target.name != "arm64":
            return
        musl = musl_sysroot(target)
        compile_program(target, PACED, folder / "paced-musl",
                        [FRAMES, "-static", f"--sysroot={musl}", *musl_flags(musl)[0]])
        compile_program(TARGETS["armhf"], PACED, folder / "paced-32", [FRAMES, "-static"])
        for source in SOURCES.glob("*.rs"):
            _rust(target, source, folder)
        for source in SOURCES.glob("*.go"):
            _go(target, source, folder)
        for source in (*SOURCES.glob("*.py"), *SOURCES.glob("*.pl"), *SOURCES.glob("*.mk")):
            shutil.copy(source, folder)

    recipe = [path.read_text() for path in (Path(__file__), *sorted(SOURCES.glob("*.*")))]
    return cached(f"corpus-{target.name}", recipe, make)
