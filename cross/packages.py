"""Debian packages, from this checkout."""

import os
import shutil
import tempfile
from pathlib import Path

from cross.daemon import OUTPUT
from cross.host import TOP, locked, require, run
from cross.targets import Target
from cross.toolchain import pkg_config_path, sysroot


def copy_source(to: Path) -> None:
    """What git tracks or would track, as it is now."""
    for name in run("git", "ls-files", "-z", "-co", "--exclude-standard", cwd=TOP).split("\0"):
        if (TOP / name).is_file():
            (to / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(TOP / name, to / name)


def _use_sysroot(target: Target, source: Path) -> dict[str, str]:
    """Stands in for the target's -dev packages, which dpkg-buildpackage expects to be installed."""
    root = sysroot(target)
    tools = source / "debian/cross-tools"
    tools.mkdir()
    (tools / f"{target.triplet}-pkg-config").symlink_to(str(shutil.which("pkg-config")))
    return {
        "DEB_BUILD_OPTIONS": "nocheck",
        # The manual page is made from the --help of a build that can run here.
        "PATH": f"{tools}:{TOP}/build:{os.environ['PATH']}",
        "DEB_CFLAGS_APPEND": f"--sysroot={root} -fdebug-prefix-map={root}=",
        "DEB_LDFLAGS_APPEND": f"--sysroot={root}",
        "PKG_CONFIG_LIBDIR": ":".join(pkg_config_path(target, root)),
        "PKG_CONFIG_SYSROOT_DIR": str(root),
        "SHLIBDEPS_FLAGS": f"-l{root}/usr/lib/{target.triplet}",
    }


def build_packages(target: Target) -> Path:
    """Returns the folder with the packages: both for this machine, and gaviald for another."""
    require("dh", "debhelper")
    directory = OUTPUT / f"{target.name}-deb"
    with locked(directory), tempfile.TemporaryDirectory() as temporary:
        source = Path(temporary, "gavial")
        copy_source(source)
        options, environment = ["--build=binary", "--no-sign", "--no-check-builddeps"], {}
        if target.debian != run("dpkg", "--print-architecture").strip():
            target.tool("gcc")
            options += [f"--host-arch={target.debian}", "--build-profiles=cross,pkg.gavial.notools"]
            environment = _use_sysroot(target, source)
        run("dpkg-buildpackage", *options, cwd=source, env=environment)
        shutil.rmtree(directory, ignore_errors=True)
        shutil.copytree(temporary, directory, ignore=shutil.ignore_patterns(source.name))
    return directory
