import os
import re

from tests.support.programs import TOP, run


def test_the_demo_shows_its_threads_and_the_ledger(privileged, gav):
    under_sudo = {**os.environ, "SUDO_UID": "65534", "SUDO_GID": "65534"}
    shown = run(TOP / "tests/demo.sh", gav, 0, cwd=TOP, env=under_sudo).stdout
    assert (gav.stat().st_uid, gav.stat().st_mode & 0o777) == (65534, 0o600)
    for name in "audio", "number-cruncher", "ping", "pong":
        assert re.search(rf"^ *\d+ +\d+ +{name} ", shown, re.MULTILINE), shown
    assert re.search(r"^Ledger\n.*\nsched:sched_switch +[\d,]+ ", shown, re.MULTILINE)
