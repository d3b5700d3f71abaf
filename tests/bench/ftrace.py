"""Bytes per switch beside trace-cmd record, which takes over all of ftrace: so in a guest."""

import argparse
import re
import tempfile
from pathlib import Path

from tests.guest import Guest, Spec
from tests.guest.daemon import install
from tests.support.programs import SWITCH, account, gavial_json

WORKLOADS = {"hackbench": "hackbench -g 2 -l 200",
             "cyclictest": "cyclictest -q -t 4 -i 1000 -d 0 -D 5 --default-system"}


def main(arguments: list[str]) -> None:
    argparse.ArgumentParser("./dev bench ftrace", description=__doc__).parse_args(arguments)
    print(f"{'bytes a switch':16}{'gaviald':>10}{'trace-cmd':>12}{'with zstd':>12}")
    with tempfile.TemporaryDirectory() as folder, \
            Guest(Spec("arm64", packages=("trace-cmd", "rt-tests"))) as guest:
        guest.run("mount -t tracefs tracefs /sys/kernel/tracing", check=False)
        for name, work in WORKLOADS.items():
            guest.run(f"{install(guest)} -F 0 -o /tmp/run.gav -- {work}")
            capture = guest.get("/tmp/run.gav", Path(folder, "run.gav"))
            sizes = [capture.stat().st_size / account(gavial_json("info", capture))["delivered"]]
            for compression in "none", "zstd":
                # Its file also holds the kernel's symbols and formats, which are left out here.
                told = guest.run(f"trace-cmd record -e {SWITCH} -b 8192 --file-version 7 "
                                 f"--compression {compression} -o /tmp/trace.dat {work} 2>&1")
                size = sum(map(int, re.findall(r"(\d+) bytes in size", told.stdout)))
                sizes.append(size / int(guest.output(
                    "trace-cmd report -N /tmp/trace.dat | grep -c sched_switch")))
            print(f"{name:16}{sizes[0]:10.2f}{sizes[1]:12.2f}{sizes[2]:12.2f}", flush=True)
