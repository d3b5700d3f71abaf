"""A scope keeps other processes' stacks, registers, mappings and binaries out of a capture."""

import contextlib

import pytest

from cross.toolchain import compile_program
from tests.guest.checks import HERE, cgroup
from tests.guest.client import events
from tests.guest.daemon import install
from tests.guest.fixtures import x86  # noqa: F401
from tests.guest.machine import Guest
from tests.guest.spec import Spec
from tests.support import gav as reader
from tests.support.programs import SWITCH, gavial, gavial_json
from tests.symbols.profiles import own_caches

WAKING = "sched:sched_waking"
# Each of these gives stacks to an event that watches whole CPUs.
OPTIONS = ("--preset", "latency", "-F", 199, "--call-graph", "dwarf,1024", "-e",
           f"{WAKING}/call-graph=dwarf/,timer:hrtimer_expire_entry/call-graph=fp/")
INSIDE = "inside /tmp/there /tmp/back"
OUTSIDE = "outside /tmp/back /tmp/there"
FOREVER = 10**9


def secret_of(name):
    return f"the secret of {name}"


def add_partners(guest):
    """Installs the programs `inside` and `outside`, which wake each other."""
    for name in "inside", "outside":
        if not (guest.directory / name).exists():
            program = compile_program(guest.spec.target, [HERE / "partner.c"],
                                      guest.directory / name,
                                      [f'-DSECRET="{secret_of(name)}"', "-g"])
            guest.put(program, f"/usr/local/bin/{name}")
    guest.run("rm -f /tmp/there /tmp/back; mkfifo /tmp/there /tmp/back")


@contextlib.contextmanager
def scope_of(guest, kind):
    """The arguments that confine a capture to `inside`, for 100 of its rounds."""
    if kind == "command":
        yield "--command-only", "--", *INSIDE.split(), 100
        return
    with cgroup(guest, "scope") as group, guest.spawn(f"{INSIDE} {FOREVER}") as inside:
        writes = f"$(sed -n 's/syscw: //p' /proc/{inside.pid}/io)"
        wait = f"last=$(({writes} + 100)); until [ {writes} -ge $last ]; do sleep 0.2; done"
        join = f"echo {inside.pid} >{group}/cgroup.procs"
        if kind == "process":
            yield "-p", inside.pid, "--", "sh", "-c", wait
        elif kind == "cgroup":
            guest.run(join)
            yield "-G", "scope", "--", "sh", "-c", wait
        else:
            yield "-G", "scope", "--", "sh", "-c", f"sleep 0.5; {join}; {wait}"


def has_addresses(sample):
    return any((sample.get("ip"), sample.get("stack"), sample.get("user_stack"),
                *sample.get("registers", ())))


def check_scope(guest, kind, folder, monkeypatch):
    add_partners(guest)
    capture, target = folder / "a.gav", f"ssh://guest{install(guest)}"
    for name, value in {**own_caches(folder), "PATH": guest.environment["PATH"]}.items():
        monkeypatch.setenv(name, value)
    with guest.spawn(f"{OUTSIDE} {FOREVER}") as outside, scope_of(guest, kind) as scope:
        gavial("record", target, "-o", capture, *OPTIONS, *scope)
    inside, = {thread["pid"] for thread in gavial_json("report", capture)["threads"]
               if thread["comm"] == "inside"}
    data = capture.read_bytes()
    samples = sorted(reader.samples(data), key=lambda sample: sample["time"])

    assert {sample["pid"] for sample in samples if has_addresses(sample)} == {inside}
    copies = b"".join(sample.get("user_stack", b"") for sample in samples)
    assert secret_of("inside").encode() in copies and secret_of("outside").encode() not in copies
    assert {mapping.pid for message in reader.messages(data, "SideBand")
            for mapping in message.mappings} == {inside}
    fetched = [path.read_bytes() for path in (folder / "cache").rglob("*") if path.is_file()]
    assert (guest.directory / "inside").read_bytes() in fetched
    assert (guest.directory / "outside").read_bytes() not in fetched

    # The scheduler's events are of the whole board, and none in the scope lacks its stack.
    for name in SWITCH, WAKING:
        hits = [sample for sample in samples if sample["event"] == name]
        assert any(sample["pid"] == outside.pid for sample in hits)
        own = "".join("s" if sample["stack"] else "-" for sample in hits if sample["pid"] == inside)
        assert own.count("s") > 10 and "-" not in own.strip("-"), own
    assert any("main" in [frame["name"] for frame in event["stack"]]
               for event in events(capture, "--pid", inside) if event["event"] == WAKING)


@pytest.mark.parametrize("kind", ["process", "command", "cgroup", "cgroup joined later"])
def test_nothing_of_another_process_is_taken(x86, kind, tmp_path, monkeypatch):  # noqa: F811
    check_scope(x86, kind, tmp_path, monkeypatch)


@pytest.mark.full
def test_scopes_on_linux_6_12(tmp_path, monkeypatch):
    """Stacks rely on the order in which the kernel serves a tracepoint's events."""
    with Guest(Spec("x86", "6.12")) as guest:
        for kind in "process", "cgroup joined later":
            (tmp_path / kind).mkdir()
            check_scope(guest, kind, tmp_path / kind, monkeypatch)
