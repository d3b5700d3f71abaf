"""A board without an RTC, whose clock is set after it has saved a snapshot."""

import time

import pytest

from tests.guest.daemon import serve
from tests.guest.fixtures import x86  # noqa: F401
from tests.support.programs import gavial, gavial_json

SECOND = 10**9
LATER = 2_000_000_000


@pytest.mark.full
def test_snapshots_get_their_dates_when_the_clock_is_set(x86, tmp_path):  # noqa: F811
    folder = "/tmp/dated-snapshots"
    x86.run("date -s @1000000")
    try:
        with serve(x86, options=f"--flight --snapshots {folder} --snapshot-interval 0") as daemon:
            x86.wait_until(lambda: "recorder runs" in daemon.process.output, "the recorder")
            gavial("snapshot", daemon.target, "--save")
            early, = gavial_json("snapshot", daemon.target, "--list")["snapshots"]
            assert time.gmtime(early["realtime"] // SECOND).tm_year == 1970

            # No client asks, and the file is corrected all the same.
            first = f"{folder}/000001-request.gav"
            inode = x86.output(f"stat -c %i {first}")
            before, after = map(float, x86.output(
                f"cut -d' ' -f1 /proc/uptime; date -s @{LATER} >/dev/null; "
                "cut -d' ' -f1 /proc/uptime").split())
            x86.wait_for(f"test $(stat -c %i {first}) != {inode}")
            infos = [gavial_json("info", x86.get(first, tmp_path / "early.gav"))]

            gavial("snapshot", daemon.target, "--save", "-o", tmp_path / "late.gav", "--no-fetch")
            infos.append(gavial_json("info", tmp_path / "late.gav"))
            listed = gavial_json("snapshot", daemon.target, "--list")["snapshots"]
    finally:
        x86.run(f"date -s @{int(time.time())}; rm -rf {folder}")
    boots = [info["realtime"] - info["from"] for info in infos]
    boots += [saved["realtime"] - saved["cause"]["time"] for saved in listed]
    assert len(boots) == 4
    for boot in boots:
        # /proc/uptime rounds down to a hundredth of a second.
        assert before <= LATER - boot / SECOND <= after + 0.01
