"""A cause of delay that needs a guest, since it keeps a CPU from all else for seconds."""

from tests.guest.daemon import install
from tests.guest.fixtures import x86  # noqa: F401
from tests.support.programs import gavial_json


def test_the_real_time_limit_is_inferred(x86, tmp_path):  # noqa: F811
    """The kernel allows 0.95 s of each second."""
    x86.run(f"{install(x86)} --output /tmp/why.gav --wakeups -F 0 -d 4s -- sh -c "
            "'exec timeout 3 taskset -c 1 chrt -f 5 sh -c \"while :; do :; done\"'")
    delays = gavial_json("why", x86.get("/tmp/why.gav", tmp_path / "why.gav"), "--comm", "sh")
    causes = [delay["causes"][0] for delay in delays["delays"] if delay["priority"] == 94]
    assert (causes[0]["kind"], causes[0]["inferred"]) == ("throttled", True)
