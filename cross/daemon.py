"""gaviald for a board, from this checkout."""

import shutil
from pathlib import Path

from cross.host import TOP, locked, require, run
from cross.targets import Target
from cross.toolchain import musl_flags, musl_sysroot, pkg_config_path, sysroot

OUTPUT = TOP / "build-cross"

FLAVOURS = {
    "glibc": ("-Dauto_features=enabled",),
    "bare": ("-Dauto_features=disabled",),
    # With musl, since glibc would add half as much again, and would still load libraries for NSS.
    "static": ("-Dauto_features=disabled", "-Dprefer_static=true"),
}


def _write_cross_file(target: Target, flavour: str, path: Path) -> None:
    """What cross/ARCH.ini lacks to build against the sysroot."""
    root = sysroot(target)
    compile_flags: list[str] = []
    link_flags: list[str] = []
    if flavour == "static":
        root = musl_sysroot(target)
        compile_flags, link_flags = musl_flags(root)
        link_flags.append("-static")
    text = f"""
[binaries]
pkgconfig = 'pkg-config'

[properties]
sys_root = '{root}'
pkg_config_libdir = {pkg_config_path(target, root)}

[built-in options]
c_args = {[f"--sysroot={root}", *compile_flags]}
c_link_args = {[f"--sysroot={root}", *link_flags]}
"""
    if not path.exists() or path.read_text() != text:
        # Meson reads its cross files only when it first sets a directory up.
        run("rm", "-rf", path.with_suffix(""))
        path.write_text(text)


def build_daemon(target: Target, flavour: str = "glibc") -> Path:
    """Brings the build up to date. Returns the stripped program; the whole one lies a folder up."""
    target.tool("gcc")
    directory = OUTPUT / f"{target.name}-{flavour}"
    with locked(directory):
        _write_cross_file(target, flavour, directory.with_suffix(".ini"))
        if not (directory / "build.ninja").exists():
            shutil.rmtree(directory, ignore_errors=True)  # of a setup that was interrupted
            run(require("meson", "meson"), "setup", directory, TOP,
                "--cross-file", TOP / f"cross/{target.name}.ini",
                "--cross-file", directory.with_suffix(".ini"),
                "--prefix=/usr", "-Dtools=false",
                "-Dtests=disabled", "-Dwerror=true", *FLAVOURS[flavour])
        run("ninja", "-C", directory)
        stripped = directory / "stripped/gaviald"
        stripped.parent.mkdir(exist_ok=True)
        run(target.tool("strip"), "-o", stripped, directory / "gaviald")
    return stripped
