"""Guests that all the tests of one pytest run share. Import the fixtures where you need them:

    from tests.guest.fixtures import arm64  # noqa: F401

A test leaves a shared guest as it found it; one that cannot boots a `Guest` of its own.
"""

import contextlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.guest import image
from tests.guest.daemon import built
from tests.guest.machine import Guest
from tests.guest.spec import BOARDS, Spec, usual

# A session fixture would be one guest for each module that imports it.
_guests: dict[Spec, Guest] = {}


def prepare_shared() -> None:
    """Makes side by side what the shared guests would wait for in turn.

    A step that fails here is tried again, and reported, by the test that needs it.
    """
    with ThreadPoolExecutor(len(BOARDS)) as pool:
        for step in image.root, image.kernel, lambda spec: built(spec.arch):
            for arch in BOARDS:
                pool.submit(step, usual(arch))


@contextlib.contextmanager
def shared(request: pytest.FixtureRequest, spec: Spec) -> Iterator[Guest]:
    """Boots `spec` on first use. Afterwards, every CPU is online again."""
    if spec not in _guests or not _guests[spec].qemu.running:
        lifetime = contextlib.ExitStack()
        request.config.add_cleanup(lifetime.close)
        _guests[spec] = lifetime.enter_context(Guest(spec))
    try:
        yield _guests[spec]
    finally:
        _guests[spec].run("for cpu in /sys/devices/system/cpu/cpu*/online; do echo 1 >$cpu; done")


@pytest.fixture
def arm64(request: pytest.FixtureRequest) -> Iterator[Guest]:
    with shared(request, usual("arm64")) as guest:
        yield guest


@pytest.fixture
def armhf(request: pytest.FixtureRequest) -> Iterator[Guest]:
    with shared(request, usual("armhf")) as guest:
        yield guest


@pytest.fixture
def x86(request: pytest.FixtureRequest) -> Iterator[Guest]:
    with shared(request, usual("x86")) as guest:
        yield guest
