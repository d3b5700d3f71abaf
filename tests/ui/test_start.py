"""The form that starts a capture: the board does what it shows, and nothing goes unannounced."""

import json

import pytest
from selenium.webdriver.common.action_chains import ActionChains

from tests.support.programs import WORKLOAD, Background, dump, gavial_json
from tests.ui.server import Server, fill_cache


def connect(browser, server, target):
    browser.driver.get(server.url)
    browser.find("input", "address").send_keys(f"{target}\n")
    browser.find(".settings")


def pressed(browser):
    return browser.script("""return [...document.querySelectorAll(".settings [aria-pressed=true]")]
        .map((one) => one.textContent)""")


def requested_options(browser):
    """Presses Start, and returns the options that the page asks for. The board is not asked."""
    browser.script("""const real = window.fetch;
        window.fetch = (path, request) => {
            const { options } = JSON.parse(request.body);
            if (!options) return real(path, request);
            window.asked = options;
            return new Promise(() => undefined);
        };""")
    browser.click("Start", "form button.primary")
    return dict(browser.until(lambda: browser.script("return window.asked"), "the request"))


def test_a_double_click_deletes_only_the_capture_that_was_named(browser, daemon):
    with Server() as server:
        folder, planted = fill_cache(server, 9)
        connect(browser, server, daemon.target)
        browser.find(".surplus", planted[8])
        browser.screenshot("surplus")
        browser.find("[name=duration]").send_keys("soon\n")
        browser.find(".notice.error", "soon")
        assert len(list(folder.iterdir())) == 9

        browser.find("[name=duration]").clear()
        browser.find("[name=duration]").send_keys("50ms")
        ActionChains(browser.driver).double_click(browser.find("button", "Start")).perform()
        browser.click("New capture")
        state = server.until("ended")
        assert state["session"] == 1
        kept = {*(str(folder / name) for name in planted[:8]), state["path"]}
        assert set(map(str, folder.iterdir())) == kept

        browser.find(".surplus", planted[7])
        browser.click("delete the oldest", ".surplus label")
        browser.click("Start capture")
        browser.find("button", "New capture")
        assert set(map(str, folder.iterdir())) == kept | {server.until("ended")["path"]}


def test_call_stacks_off_holds_for_why(browser, daemon):
    with Server() as server, Background(WORKLOAD, "demo", 600):
        connect(browser, server, daemon.target)
        browser.click("For why")
        browser.find(".advice", "Without call stacks")
        browser.find("[name=duration]").send_keys("100ms")
        browser.find("input", "Find events").send_keys("page-faults")
        browser.screenshot("for-why")
        asked = requested_options(browser)
        assert asked["call-graph"] == "no"
        server.call("open", source=daemon.target, options=list(asked.items()))
        browser.click("New capture")
        state = server.until("ended")
        assert "timer:hrtimer_start" in state["capture"]["events"]
        assert state["capture"]["stacked"] == []
        events = dump(state["path"])
        assert events and not [event for event in events if event.get("stack")]
        assert gavial_json("stat", state["path"])["counters"][0]["name"] == "page-faults"
        browser.until(lambda: pressed(browser) == ["Stream", "For why", "Off"], "the last settings")


@pytest.mark.parametrize("last, shown, asked", [
    ([["wakeups", "no"], ["stacks", "no"], ["one-shot", "no"]], ["Stream", "Off", "Off"],
     {"live-rate": "50ms"}),
    ([["preset", "Latency"], ["call-graph", "DWARF,1024"], ["one-shot", "true"]],
     ["One-shot", "For why", "DWARF"],
     {"preset": "latency", "call-graph": "dwarf", "one-shot": "yes"}),
    ([["flight", "yes"], ["trigger", "wait:audio:2ms"], ["stacks", "yes"], ["duration", "1s"]],
     ["Flight", "On", "FP"], {"flight": "yes", "trigger": "wait:audio:2ms", "wakeups": "yes",
                              "call-graph": "fp", "frequency": "997"}),
], ids=["all off", "other spellings", "flight"])
def test_the_form_asks_for_what_it_shows(browser, daemon, last, shown, asked):
    with Server() as server:
        (server.home / "gavial").mkdir()
        (server.home / "gavial/boards.json").write_text(
            json.dumps([{"target": daemon.target, "options": last}]))
        browser.driver.get(server.url)
        browser.click(daemon.target)
        browser.find(".settings")
        assert pressed(browser) == shown
        browser.screenshot(f"form-{shown[0].lower()}")
        assert requested_options(browser) == asked
