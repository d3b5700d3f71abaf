"""Each panel shows the right value where a range, a gap or a limit makes that hard.

troubled_capture.c tells what the capture holds.
"""

import pytest

from tests.support.captures import capture
from tests.support.programs import TOP
from tests.ui.server import Server, make_capture

MS, S = 10**6, 10**9
IN_THE_GAP = f"range={1100 * MS},{1200 * MS}"


@pytest.fixture(scope="module")
def troubled(tmp_path_factory):
    return make_capture(tmp_path_factory.mktemp("troubled") / "troubled.gav", "troubled-capture")


@pytest.fixture(scope="module")
def server(troubled):
    with Server(troubled) as server:
        server.until("ended")
        yield server


def look(browser, server, fragment):
    browser.driver.get("about:blank")
    browser.driver.get(f"{server.url}#{fragment}")
    browser.settle()


def test_counters_has_the_reading_that_ends_in_the_range(browser, server):
    look(browser, server, f"panel=counters&range={22 * S},{25 * S}")
    row, = browser.table("Counters")
    assert (row["Total"], row["Rate"]) == ("2400", "200/s")
    browser.screenshot("agree-counters")


def test_a_delay_keeps_its_length_in_a_range_and_its_thread_is_listed(browser, server):
    look(browser, server, f"panel=delays&range={4 * S},{5 * S}")
    worst, = browser.table("Worst delays")
    assert (worst["Thread"], int(worst["Length"])) == ("starved", 3 * S)
    browser.find(".cut", "Up to 20")
    browser.click("Show it on the timeline")
    task = [row[0] for row in server.call("tasks")].index(102)
    assert browser.address("delay") == [task, 3 * S, 6 * S]
    browser.screenshot("agree-delays")
    browser.click("Threads", "[role=tab]")
    starved, = (row for row in browser.table("Threads") if row["Thread"] == "starved")
    assert (int(starved["Run"]), int(starved["Runnable"])) == (0, S)
    browser.screenshot("agree-threads")


def test_no_panel_says_that_nothing_happened_in_a_gap(browser, server):
    look(browser, server, f"panel=events&{IN_THE_GAP}")
    gap, = browser.table("Events")
    assert gap["Event"] == "gap" and "247.000 ms" in gap["Fields"]
    browser.screenshot("agree-events")
    for tab in "Threads", "Processes", "Latency", "Functions", "Flame graph", "Migrations":
        browser.click(tab, "[role=tab]")
        browser.settle()
        browser.find(".empty", "Events were not seen here")
    browser.screenshot("agree-migrations")
    look(browser, server, f"panel=migrations&range={20 * S},{21 * S}")
    browser.find(".empty", "No thread moved here")
    look(browser, server, "panel=migrations")
    assert browser.table("Migrations")[0]["Thread"] == "other"
    browser.find(".caveats", "A gap touches this range")


def test_findings_says_how_many_it_leaves_out(browser, server):
    look(browser, server, "panel=findings")
    # One more than the gaps, for the ledger.
    browser.find(".cut", "1,001 of 1,530 findings")
    browser.screenshot("agree-findings")


def test_a_wait_that_touches_a_gap_has_no_length_and_no_waker(browser, server):
    task = [row[0] for row in server.call("tasks")].index(101)
    look(browser, server, f"view={900 * MS},{1400 * MS}&slice=1249767000,{1300 * MS},{task},0")
    assert "Waited" not in browser.find(".slice", "Woken byNot seen").text
    browser.screenshot("agree-slice")
    look(browser, server, f"slice={2004 * MS},{2010 * MS},{task},0")
    browser.find(".slice", "Woken bywaker (100) on CPU 0Waited4.000 ms")


def test_the_ledger_has_the_warnings_of_the_command(browser, server):
    look(browser, server, "panel=ledger")
    browser.find(".alarm", "2 notes")
    browser.find(".notice", "some lack their process")
    browser.find(".notice", "3 sched:sched_waking on CPU 0")
    browser.find(".verdict.bad", "neither delivered nor reported lost")
    browser.screenshot("agree-ledger")


def test_a_perf_data_is_not_called_accounted_for(browser):
    with Server(TOP / "tests/fixtures/armhf.data") as server:
        server.until("ended")
        look(browser, server, "panel=ledger")
        assert "accounted" not in browser.find(".verdict", "no count by the kernel").text
        browser.screenshot("agree-perf-data")


def test_compare_selects_in_both_files_and_has_the_warnings_of_both(browser, troubled):
    path = capture("shares-old")
    with Server(path) as server:
        duration = server.until("ended")["capture"]["duration"]
        look(browser, server, f"panel=compare&other={path}&range={duration // 4},{duration // 2}")
        browser.find(".empty", "Nothing differs")
        browser.click("Functions", ".segments button")
        assert {float(row["Change"]) for row in browser.table("Comparison")} == {0}
        look(browser, server, f"panel=compare&other={troubled}")
        browser.click("A gap touches this range", ".caveats summary")
        browser.find(".caveats .notice", f"{troubled}: the ledger does not balance")
        browser.screenshot("agree-compare")
