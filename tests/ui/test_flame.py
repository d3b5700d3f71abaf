"""The page that gavial flame writes, in a browser."""

import os
import re
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.action_chains import ActionChains
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

from tests.support.programs import gavial, gavial_json, wait_for
from tests.symbols.profiles import build, own_caches, rows

MARKUP = "<!--<script><b>"  # as a program's name; the title below has the rest


@pytest.fixture
def chromium():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in ("headless", "disable-gpu", "disable-quic", "disable-background-networking",
                 "disable-component-update", "disable-sync", "window-size=1200,700"):
        options.add_argument(f"--{flag}")
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    with webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options) as driver:
        yield driver


def test_search_and_zoom(privileged, chromium, tmp_path):
    capture, page = tmp_path / "a.gav", tmp_path / "flame.html"
    title = "</script><b>bold</b>"
    gavial("record", "local", "-o", capture, "--command-only", "--call-graph", "dwarf", "--",
           build("shares", tmp_path / MARKUP), 300, env=own_caches(tmp_path))
    gavial("flame", capture, "-o", page, "--title", title)
    top = gavial_json("top", capture)
    chromium.get(page.as_uri())

    def frame(name):
        return chromium.find_element(By.CSS_SELECTOR, f'g[name="{name}"]')

    def width(name):
        return float(frame(name).get_attribute("width"))

    def text(identifier):
        return chromium.find_element(By.ID, identifier).text

    wait_for(lambda: frame(MARKUP).text == MARKUP, "the labels")
    assert text("title") == title and not chromium.find_elements(By.TAG_NAME, "b")
    heavy = rows(top)["heavy"]["total"]
    assert width("heavy") / width("all") == pytest.approx(heavy / top["total_samples"])
    ActionChains(chromium).move_to_element(frame("heavy")).perform()
    assert re.match(rf"heavy in .*: {heavy} samples", text("details"))

    # Each stack counts once, though four of its frames match.
    ActionChains(chromium).send_keys("/^recur").perform()
    assert text("matches").startswith(f"matched {rows(top)['recursive']['total']} samples")
    fills = {name: frame(name).find_element(By.TAG_NAME, "rect").get_attribute("fill")
             for name in ("recursive", "heavy")}
    assert fills["recursive"] == "#e879f9" != fills["heavy"]

    frame("heavy").click()
    assert width("heavy") == width("all")
    ActionChains(chromium).send_keys(Keys.ESCAPE).perform()
    assert width("heavy") < 0.8 * width("all") and text("matches") == ""
    assert chromium.get_log("browser") == []
    assert chromium.execute_script("return performance.getEntriesByType('resource')") == []
