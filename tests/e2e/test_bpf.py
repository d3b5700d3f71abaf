"""Switches from the BPF program, held against those from perf."""

import pytest

from tests.models import switch_ring
from tests.support.bpf import MAP_CALLS, assert_same_switches
from tests.support.kernel import CPUS
from tests.support.programs import (BUILD, GAVIALD, WORKLOAD, Background, Recorder, assert_balanced,
                                    gavial, gavial_json, run)


def test_no_order_of_memory_spoils_a_slot():
    assert switch_ring.check(switch_ring.Orders()) == {True}


@pytest.mark.parametrize("order", ["exchange", "branch", "acquire", "release"])
def test_the_model_finds_an_order_that_is_missing(order):
    assert False in switch_ring.check(switch_ring.Orders(**{order: False}))


@pytest.fixture
def bpf(privileged):
    line = next(line for line in run(GAVIALD, "--check").stdout.splitlines() if " BPF " in line)
    if not line.startswith("ok"):
        pytest.skip(line)


def test_both_ways_give_the_same_switches_beside_calls_on_a_map(bpf, daemon, tmp_path):
    with Background(BUILD / "tests/programs" / MAP_CALLS.stem), \
            Recorder(daemon.target, tmp_path / "perf.gav", "--no-bpf", "-m", "16M") as by_perf:
        with Recorder(daemon.target, tmp_path / "bpf.gav", "-m", "16M") as by_bpf:
            run(WORKLOAD, "pingpong", 2000, CPUS[0])
            run("sh", "-c", "sleep 0.01 & kill -STOP $!; sleep 0.01; kill -CONT $!; wait")
            by_bpf.stop()
        by_perf.stop()
    assert {"R", "S", "T", "Z"} <= assert_same_switches(by_bpf.path, by_perf.path)


@pytest.mark.parametrize("options", [(), ("--wakeups",), ("--resolution", "1us")])
def test_a_small_ring_asks_to_be_drained_and_keeps_its_order(bpf, gav, options):
    run(GAVIALD, "-o", gav, "--live-rate", 0, "-F", 0, "-m", "256K", "--priority", 1, *options,
        "--", WORKLOAD, "pingpong", 10000, CPUS[0])
    result = gavial_json("check", gav, "--tolerance", "1ms", status=(0, 1))
    assert_balanced(result)
    assert "recorded by a BPF program" in gavial("info", gav).stdout
    assert result["counts"]["ring_order"]["failing"] == 0
    assert result["checked"] > 15000
