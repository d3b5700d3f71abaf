"""The Compare panel, held against gavial diff."""

import os
import shutil

import pytest

from tests.support.captures import capture
from tests.support.programs import TOP, gavial_json
from tests.symbols.profiles import own_caches
from tests.ui.server import Server

FIXTURE = TOP / "tests/fixtures/format-1.gav"


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    """In the new build, light() takes a fifth of the time and not a tenth."""
    folder = tmp_path_factory.mktemp("compare")
    for name in "old", "new":
        shutil.copy(capture(f"shares-{name}"), folder / f"{name}.gav")
    return folder / "old.gav", folder / "new.gav"


def light(browser):
    return browser.until(lambda: next((row for row in browser.table("Comparison")
                                       if row["Name"] == "light"), None), "a row of light()")


def test_a_function_that_grew_is_found_as_by_the_command(browser, pair):
    old, new = pair
    diff = gavial_json("diff", old, new, env=own_caches(old.parent))
    with Server(new) as server:
        server.until("ended")
        browser.driver.get(server.url)
        browser.click("Compare", "[role=tab]")
        browser.find(".dock .item", "old.gav")
        browser.screenshot("compare-choose")
        browser.click("old.gav", ".dock .item")
        row = light(browser)
        expected = next(row for row in diff["functions"] if row["name"] == "light")
        assert row["Verdict"] == expected["verdict"] == "more"
        assert [float(row[title]) for title in ("Old", "New", "Noise")] == pytest.approx(
            [expected[key] for key in ("old", "new", "noise")])
        assert len(browser.table("Comparison")) == diff["differences"]
        browser.screenshot("compare")

        browser.click("Flame graph", ".segments button")
        red, _, blue = browser.script(
            "return getComputedStyle(arguments[0].querySelector('rect')).fill.match(/\\d+/g)",
            browser.find(".flame g[name=light]"))
        assert int(red) > int(blue) + 50
        browser.screenshot("compare-flame")

        browser.click("Swap")
        browser.address("swapped")
        browser.driver.refresh()
        assert light(browser)["Verdict"] == "less"


def test_what_is_no_capture_is_refused(browser, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "notes.gav").write_text("not a capture at all\n" * 10)
    with Server(FIXTURE) as server:
        server.until("ended")
        for name, cause in ("pipe", "is not a file"), ("missing", "cannot open"):
            assert cause in server.view("diff", fails=True, other=str(tmp_path / name))["cause"]
        browser.driver.get(f"{server.url}#panel=compare&other={tmp_path}/notes.gav")
        browser.find("[role=alert]", "notes.gav")
        browser.click("Choose another")
        browser.click("format-1.gav", ".dock .item")
        browser.find(".empty", "Nothing")
