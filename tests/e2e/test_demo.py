import re

from tests.support.programs import TOP, run


def test_the_demo_shows_its_threads_and_the_ledger(privileged, gav):
    shown = run(TOP / "tests/demo.sh", gav, 0, cwd=TOP).stdout
    for name in "audio", "number-cruncher", "ping", "pong":
        assert re.search(rf"^ *\d+ +\d+ +{name} ", shown, re.MULTILINE), shown
    assert re.search(r"^Ledger\n.*\nsched:sched_switch +[\d,]+ ", shown, re.MULTILINE)
