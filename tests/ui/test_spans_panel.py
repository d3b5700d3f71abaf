"""Spans of probes on the timeline and in their panel, held against gavial spans."""

from tests.support.captures import capture
from tests.support.probed import rows
from tests.support.programs import gavial_json
from tests.ui.server import Server


def test_the_slowest_call_is_jumped_to(browser):
    path = capture("calls")
    expected, start = rows(gavial_json("spans", path)), gavial_json("info", path)["from"]
    with Server(path) as server:
        server.until("ended")
        browser.driver.get(f"{server.url}#panel=spans")
        browser.settle()
        assert {row["Span"]: int(row["Count"]) for row in browser.table("Spans")} == {
            "handle": 8, "fibonacci": 67, "fsync": 8, "order": 8}
        browser.click("fibonacci", "[aria-label='Spans'] tbody tr")
        browser.click("= 21", "[aria-label='Slowest spans'] tbody tr")
        slowest = expected["fibonacci"]["slowest"][0]
        left, right = browser.address("view")
        assert left < slowest["from"] - start < slowest["to"] - start < right
        assert right - left < 3 * (slowest["to"] - slowest["from"])
        browser.settle()
        browser.screenshot("spans")


def test_a_pair_is_added_to_a_file(browser):
    options = "--pair", "gap=probe:handle__return..probe:handle"
    expected = rows(gavial_json("spans", capture("calls"), *options))["gap"]
    with Server(capture("calls"), *options) as server:
        server.until("ended")
        browser.driver.get(f"{server.url}#panel=spans")
        browser.settle()
        row, = (row for row in browser.table("Spans") if row["Span"] == "gap")
        assert int(row["Count"]) == expected["count"] == 7
