"""Real kernels under QEMU. docs/guests.md shows how to use them."""

from tests.guest.machine import Guest
from tests.guest.spec import Spec

__all__ = ["Guest", "Spec"]
