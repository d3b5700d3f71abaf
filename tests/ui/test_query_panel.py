"""The Query panel, held against gavial sql."""

import json

import pytest

from tests.support.captures import capture
from tests.support.programs import gavial, gavial_json
from tests.ui.server import Server

PATH = capture("chain")
LONGEST = "select ts, dur, comm from slice where comm = 'audio' order by dur desc, ts limit 150"


def ask(browser, query):
    text = browser.find("textarea")
    text.clear()
    text.send_keys(query)
    browser.click("Run", ".editor .toolbar button")


def choose(browser, name, index):
    browser.script("""const list = document.querySelector(`select[aria-label=${arguments[0]}]`);
                      list.selectedIndex = arguments[1];
                      list.dispatchEvent(new Event("change"));""", name, index)
    browser.settle()


def painted(browser):
    browser.settle()
    return browser.script("return document.querySelector('canvas.tracks').toDataURL()")


def test_a_result_is_listed_drawn_jumped_to_and_added_as_a_track(browser):
    expected = [json.loads(line)
                for line in gavial("sql", PATH, LONGEST, "--json").stdout.splitlines()]
    start = gavial_json("info", PATH)["from"]
    with Server(PATH) as server:
        server.until("ended")
        browser.driver.get(f"{server.url}#panel=query")
        browser.click("sched_waking", ".tables summary")
        browser.click("target_cpu", ".tables button")
        assert browser.find("textarea").get_attribute("value") == "target_cpu"
        assert browser.script("const tabs = document.querySelector('.tabs');"
                              "return tabs.scrollWidth <= tabs.clientWidth")
        browser.screenshot("query-empty")

        ask(browser, LONGEST)
        assert browser.table("Result") == [{key: str(value) for key, value in row.items()}
                                           for row in expected]
        browser.click("Add as track")
        browser.find(".label", "select ts, dur")
        browser.screenshot("query-table")
        browser.click("Histogram")
        assert browser.script("""return [...document.querySelectorAll('.histogram li')]
            .reduce((sum, bar) => sum + Number(bar.dataset.count), 0)""") == len(expected)
        browser.screenshot("query-histogram")
        browser.click("Table", ".segments button")
        browser.click("audio", "[aria-label='Result'] tbody tr")
        left, right = browser.address("view")
        assert left <= expected[0]["ts"] - start < right < left + 3 * expected[0]["dur"]
        browser.settle()
        browser.mouse("mouseMoved", browser.place("select ts, dur", 0.5))
        assert "audio" in browser.find(".tip", "dur").text

        browser.keys("0")
        ask(browser, "select ts, dur as latency_ns from wakeup where comm = 'mixer'")
        browser.settle()
        before = painted(browser)
        browser.click("Plot")
        browser.find(".plot", "Plot of latency_ns by ts")
        browser.click("Add as track")
        browser.find(".label", "latency_ns")
        assert painted(browser) != before
        browser.screenshot("query-plot")
        browser.mouse("mouseMoved", (100, browser.place("latency_ns", 0)[1]))
        browser.click("latency_ns", "[aria-label^=Remove]")
        browser.until(lambda: browser.script(
            "return document.querySelectorAll('[aria-label^=Remove]').length") == 1, "its removal")


@pytest.mark.full
def test_examples_history_mistakes_and_a_query_without_end(browser):
    with Server(PATH) as server:
        server.until("ended")
        browser.driver.get(f"{server.url}#panel=query")
        for index in range(1, len(browser.find("[aria-label=Examples]").find_elements(
                "tag name", "option"))):
            choose(browser, "Examples", index)
            browser.find(".result, .body .empty")
        ask(browser, "select '<b>' as\n x, durr from slice")
        browser.find(".notice.error", "Did you mean dur?")
        assert browser.script("const text = document.querySelector('textarea');"
                              "return text.value.slice(text.selectionStart, text.selectionEnd)"
                              ) == "durr"
        browser.screenshot("query-mistake")
        ask(browser, "with recursive n(i) as (select 1 union all select i + 1 from n) "
                     "select count(*) from n")
        browser.find(".editor button", "Stop")
        browser.screenshot("query-running")
        browser.click("Stop", ".editor button")
        ask(browser, "select '<b>' || char(8238) as x")
        assert browser.table("Result") == [{"x": "<b>\\xe2\\x80\\xae"}]
        choose(browser, "History", 3)
        browser.find(".notice.error", "durr")
