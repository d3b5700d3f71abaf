"""The panel of worst delays, held against gavial why."""

from tests.support.captures import planted
from tests.support.programs import gavial_json
from tests.ui.server import Server


def test_a_delay_is_jumped_to_with_its_chain_and_its_sentences(browser):
    path, told = planted("inversion")
    start = gavial_json("info", path)["from"]
    delay, = (delay for delay in gavial_json("why", path, "-p", told["audio"])["delays"]
              if delay["from"] == told["from"])
    with Server(path) as server:
        server.until("ended")
        browser.driver.get(f"{server.url}#panel=delays&only={told['audio']}")
        browser.click("inversion", "[aria-label='Worst delays'] tbody tr")
        browser.find(".delays .lead", delay["text"])
        for line in delay["causes"][0]["lines"]:
            browser.find(".causes li", line)
        assert browser.address("delay")[1:] == [delay["from"] - start, delay["to"] - start]
        for name in "audio", "holder", "middle":
            browser.find(".label.pinned", name)
        browser.settle()
        browser.screenshot("delays")
        browser.click("Hide its chain")
        browser.until(lambda: not browser.script("return document.querySelector('.label.pinned')"),
                      "the chain to go")
