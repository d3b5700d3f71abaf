"""Keys, resuming and the flight recorder, in the page."""

import pytest

from tests.support.flight import plant
from tests.support.network import Cutter
from tests.support.programs import GAVIALD, Daemon, gavial_json, run
from tests.ui.server import Server


def connect(browser, server, target):
    browser.driver.get(server.url)
    browser.find("input", "The board's address").send_keys(f"{target}\n")


def test_a_key_is_entered_once(browser, privileged, tmp_path):
    run(GAVIALD, "--make-key", tmp_path / "key")
    key = (tmp_path / "key").read_text().strip()
    with Daemon(key=tmp_path / "key") as daemon, Server() as server:
        connect(browser, server, daemon.target)
        browser.find(".notice", "needs a key")
        browser.screenshot("key")
        for typed, answer in ("0" * 64, "wrong key"), ("soup", "hexadecimal"):
            browser.find("input", "The board's key").send_keys(f"{typed}\n")
            browser.find(".notice", answer)
        browser.find("input", "The board's key").clear()
        browser.find("input", "The board's key").send_keys(f"{key}\n")
        browser.find("button", "Start capture")
        browser.driver.get("about:blank")
        connect(browser, server, daemon.target)
        browser.click("Start capture")
        browser.find(".live", "Live")
        assert key not in server.log + browser.driver.page_source + browser.driver.current_url


def test_a_link_that_drops_is_shown_and_resumed(browser, daemon):
    with Cutter(daemon.target) as cutter, Server(cutter.target) as server:
        browser.driver.get(server.url)
        browser.find(".live", "Live")
        cutter.open = False
        browser.find(".live", "Reconnecting")
        browser.screenshot("reconnecting")
        cutter.open = True
        browser.find(".figures", "resumed 1 time")
        browser.click("Stop")
        info = gavial_json("info", server.until("ended")["path"])
    assert info["complete"] and not [gap for gap in info["gaps"] if gap["reason"] == "dropped"]


@pytest.mark.real_time(bears_ms=4)
def test_the_flight_recorder_is_started_and_its_snapshot_opened(browser, privileged, tmp_path):
    with Daemon("--snapshots", tmp_path) as daemon, Server() as server:
        connect(browser, server, daemon.target)
        browser.click("Flight")
        browser.find("[name=trigger]").send_keys("nap:audio\n")
        browser.find(".notice.error", "nap")
        browser.find("[name=trigger]").clear()
        browser.find("[name=trigger]").send_keys("wait:audio:10ms\n")
        browser.find(".recorder", "wait:audio:10ms")
        plant("hog")
        browser.until(lambda: list(tmp_path.glob("0*.gav")), "a snapshot")
        browser.click("Refresh")
        browser.find("[aria-label=Snapshots] button", "audio")
        browser.screenshot("flight")
        browser.click("audio", "[aria-label=Snapshots] button")
        browser.click("Snapshot: why?")
        browser.find(".causes li", "hog")
        browser.screenshot("snapshot")
        browser.click("New capture")
        browser.click("Turn off")
        browser.until(lambda: not gavial_json("snapshot", daemon.target, "--list")["recorder"],
                      "the recorder to stop")
