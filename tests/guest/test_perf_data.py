"""A perf.data that a 32-bit perf wrote on a 32-bit kernel."""

import os
import re

import pytest

from tests.guest.machine import Guest
from tests.guest.spec import Spec
from tests.support import perf
from tests.support.programs import SWITCH, TOP, gavial_json

WORK = "sh -c 'for i in 1 2 3; do sleep 0.01; done'"


@pytest.mark.full
def test_a_recording_of_armhf_reads_as_its_own_perf_reads_it(tmp_path):
    """With GAVIAL_UPDATE_FIXTURES set, this also makes the fixture that tests/e2e reads."""
    record = f"perf record -a -g -e {SWITCH} -e cpu-clock/freq=99/ --no-bpf-event -N"
    with Guest(Spec("armhf", packages=("linux-perf",))) as guest:
        guest.run("mount -t tracefs tracefs /sys/kernel/tracing", check=False)
        guest.run(f"{record} -z -o /tmp/packed.data -- {WORK}")
        guest.run(f"{record} -o /tmp/file.data -- {WORK}")
        guest.run(f"{record} -o - -- {WORK} >/tmp/pipe.data")
        for form in "packed", "file", "pipe":
            data = tmp_path / f"{form}.data"
            guest.get(f"/tmp/{form}.data", data)
            # A 32-bit perf 6.1 prints nanoseconds wrongly, so this machine's reads the times.
            text = guest.output(f"perf script -i /tmp/{form}.data -G -F cpu,event")
            lines = re.findall(r"\[(\d+)\] +(\S+):", text)
            events = perf.dump(data)
            assert len(lines) > 10
            assert [(event["cpu"], event["event"]) for event in events] == \
                [(int(cpu), name) for cpu, name in lines]
            assert {event["time"] for event in events} == {key[1] for key in perf.events(data)}
            assert gavial_json("info", data)["complete"]
    if os.environ.get("GAVIAL_UPDATE_FIXTURES"):
        (TOP / "tests/fixtures/armhf.data").write_bytes((tmp_path / "packed.data").read_bytes())
