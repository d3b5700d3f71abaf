"""The architectures, and the libraries that the daemon needs on them."""

from dataclasses import dataclass

from cross.host import require


@dataclass(frozen=True)
class Target:
    name: str
    debian: str
    triplet: str
    musl_triplet: str

    def tool(self, name: str) -> str:
        """A program of the toolchain, such as gcc or strip."""
        return require(f"{self.triplet}-{name}", f"crossbuild-essential-{self.debian}")


TARGETS = {
    target.name: target
    for target in (
        Target("arm64", "arm64", "aarch64-linux-gnu", "aarch64-linux-musl"),
        Target("armhf", "armhf", "arm-linux-gnueabihf", "arm-linux-musleabihf"),
        Target("x86", "amd64", "x86_64-linux-gnu", "x86_64-linux-musl"),
    )
}

# For each library, the package to build with and the packages to run with.
LIBRARIES = {
    "libc6-dev": ("libc6", "libgcc-s1"),
    "libevent-dev": ("libevent-core-2.1-7", "libevent-openssl-2.1-7"),
    "libprotobuf-c-dev": ("libprotobuf-c1",),
    "libssl-dev": ("libssl3",),
    "libsystemd-dev": ("libsystemd0",),
    "libtraceevent-dev": ("libtraceevent1",),
    "libudev-dev": ("libudev1",),
    "libxxhash-dev": ("libxxhash0",),
    "libzstd-dev": ("libzstd1",),
}
