"""The ring of daemon/bpf/switch_ring.h, under every order that a weakly ordered CPU allows.

As on ARMv8, a store is seen by all other CPUs at once, but a CPU may perform its own accesses in
any order unless something keeps two apart: one address, a barrier, or a branch between a load and
a store. Loads are speculated past branches. So a run is a choice of branch outcomes, with an order
of the accesses in which each load gives what its branch assumed.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

SLOTS = 2
WORDS = 2  # of a slot
SWITCHES = 4


@dataclass(frozen=True)
class Orders:
    """What the code does to keep accesses apart."""
    exchange: bool = True  # of the head
    branch: bool = True  # on the tail
    acquire: bool = True  # of the head
    release: bool = True  # of the tail


@dataclass(frozen=True)
class Access:
    address: object
    stores: int | None = None
    assumed: frozenset[int] | None = None  # the values of a load that take its branch as chosen
    right: int | None = None  # what a load of a slot must give
    waits: bool = False  # for all earlier accesses
    holds: str = ""  # "all" later accesses, or only later "stores"


def writer(orders: Orders, has_room: tuple[bool, ...]) -> Iterator[Access]:
    head = 0
    for room in has_room:
        tails = frozenset(tail for tail in range(SWITCHES + 1) if (head - tail < SLOTS) == room)
        yield Access("tail", assumed=tails, holds="stores" if orders.branch else "")
        if room:
            yield from (Access((head % SLOTS, word), stores=head + 1) for word in range(WORDS))
            head += 1
            yield Access("head", stores=head, waits=orders.exchange,
                         holds="all" if orders.exchange else "")


def reader(orders: Orders, heads: tuple[int, ...]) -> Iterator[Access]:
    tail = 0
    for head in heads:
        yield Access("head", assumed=frozenset([head]), holds="all" if orders.acquire else "stores")
        for index in range(tail, head):
            yield from (Access((index % SLOTS, word), right=index + 1) for word in range(WORDS))
        tail = head
        yield Access("tail", stores=tail, waits=orders.release)


def must_precede(earlier: Access, later: Access) -> bool:
    return (earlier.address == later.address or later.waits or earlier.holds == "all"
            or (earlier.holds == "stores" and later.stores is not None))


def outcomes(threads: list[list[Access]]) -> set[bool]:
    """For each way to finish, whether every slot was read right."""
    accesses = [access for thread in threads for access in thread]
    needs: list[int] = []
    for thread in threads:
        base = len(needs)
        needs += [sum(1 << base + i for i in range(j) if must_precede(thread[i], later))
                  for j, later in enumerate(thread)]
    found, whole = set(), (1 << len(accesses)) - 1
    start: tuple[int, frozenset[tuple[object, int]], bool] = 0, frozenset(), True
    seen, waiting = {start}, [start]
    while waiting:
        done, memory, sound = waiting.pop()
        if done == whole:
            found.add(sound)
        values = dict(memory)
        for i, access in enumerate(accesses):
            value = values.get(access.address, 0)
            if done >> i & 1 or needs[i] & ~done or value not in (access.assumed or [value]):
                continue
            after = memory if access.stores is None else frozenset(
                {**values, access.address: access.stores}.items())
            state = done | 1 << i, after, sound and access.right in (None, value)
            if state not in seen and (access.assumed is None or access.assumed):
                seen.add(state)
                waiting.append(state)
    return found


def check(orders: Orders) -> set[bool]:
    """Of runs in which the reader drains twice."""
    return {sound for has_room in product((True, False), repeat=SWITCHES)
            for heads in product(range(SWITCHES + 1), repeat=2) if heads[0] <= heads[1]
            for sound in outcomes([list(writer(orders, has_room)), list(reader(orders, heads))])}
