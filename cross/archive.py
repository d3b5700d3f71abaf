"""Debian packages of any architecture, through an apt that has its own state and needs no root."""

import contextlib
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from cross.host import Failure, cache_directory, locked, pipeline, require, run

SUITE = "bookworm"
KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"


def mirror() -> str:
    if chosen := os.environ.get("GAVIAL_MIRROR"):
        return chosen
    sources = run(require("apt-get", "apt"), "indextargets", "--format", "$(LABEL)\t$(REPO_URI)")
    for line in sources.splitlines():
        label, _, address = line.partition("\t")
        if label == "Debian":
            return address
    raise Failure("apt knows no Debian mirror: run apt-get update, or name one in GAVIAL_MIRROR")


class Archive:
    """One suite of one architecture. Get it from `open_archive`."""

    def __init__(self, settings: Path, downloads: Path):
        self._settings = settings
        self._downloads = downloads

    def apt(self, program: str, *arguments: str) -> str:
        return run(program, "-c", self._settings, "-q", *arguments, cwd=self._downloads)

    def download(self, packages: Iterable[str]) -> list[Path]:
        self.apt("apt-get", "download", *packages)
        return sorted(self._downloads.glob("*.deb"))

    def closure(self, packages: Iterable[str]) -> list[str]:
        """The packages and all that they depend on."""
        plan = self.apt("apt-get", "install", "--simulate", "--no-install-recommends", *packages)
        return re.findall(r"^Inst (\S+)", plan, re.MULTILINE)


@contextlib.contextmanager
def open_archive(architecture: str, suite: str = SUITE) -> Iterator[Archive]:
    """What is downloaded lasts as long as the context."""
    state = cache_directory() / "apt" / f"{suite}-{architecture}"
    with locked(state), tempfile.TemporaryDirectory(dir=state.parent) as downloads:
        for directory in ("lists/partial", "archives/partial", "empty"):
            (state / directory).mkdir(parents=True, exist_ok=True)
        (state / "status").touch()
        (state / "sources.list").write_text(f"deb [signed-by={KEYRING}] {mirror()} {suite} main\n")
        # The machine's proxy settings still hold; its hooks, which tidy its own state, must not.
        (state / "apt.conf").write_text(f"""
            #clear APT::Update;
            #clear APT::Architectures;
            APT::Architecture "{architecture}";
            APT::Architectures {{ "{architecture}"; }};
            APT::Default-Release "";
            APT::Sandbox::User "root";
            APT::Update::Error-Mode "any";
            Acquire::Languages "none";
            Acquire::Retries "3";
            Dir::Cache "{state}";
            Dir::Cache::pkgcache "pkgcache.bin";
            Dir::Log "{state}";
            Dir::State "{state}";
            Dir::State::status "{state}/status";
            Dir::Etc::SourceList "{state}/sources.list";
            Dir::Etc::SourceParts "{state}/empty";
            Dir::Etc::Preferences "{state}/status";
            Dir::Etc::PreferencesParts "{state}/empty";
        """)
        archive = Archive(state / "apt.conf", Path(downloads))
        archive.apt("apt-get", "update")
        yield archive


def unpack(architecture: str, packages: Iterable[str], root: Path) -> None:
    """Unpacks packages with their dependencies, and runs none of their scripts.

    dpkg's database lists them as installed, so that a guest can install more on top, and so that
    a package built against `root` can name its dependencies.
    """
    for directory in ("bin", "sbin", "lib", "lib64"):
        (root / "usr" / directory).mkdir(parents=True)
        (root / directory).symlink_to(f"usr/{directory}")
    database = root / "var/lib/dpkg"
    (database / "info").mkdir(parents=True)
    (database / "info/format").write_text("1\n")
    with open_archive(architecture) as archive, open(database / "status", "w") as status:
        for deb in archive.download(archive.closure(packages)):
            pipeline('dpkg-deb --fsys-tarfile "$1" | tar -x --keep-directory-symlink '
                     "--no-same-owner --exclude=./usr/share/{doc,info,locale,man}", deb, cwd=root)
            with tempfile.TemporaryDirectory() as control:
                run("dpkg-deb", "--control", deb, control)
                fields = Path(control, "control").read_text()
                status.write(f"{fields.rstrip()}\nStatus: install ok installed\n\n")
                name = deb.name.split("_")[0]
                if "\nMulti-Arch: same\n" in fields:
                    name += f":{architecture}"
                (database / f"info/{name}.list").write_text("/.\n")
                for versions in (Path(control, "shlibs"), Path(control, "symbols")):
                    if versions.exists():
                        shutil.copy(versions, database / f"info/{name}.{versions.name}")
