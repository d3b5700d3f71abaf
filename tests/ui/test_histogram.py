"""The Latency panel, held against gavial report."""

from tests.support.captures import planted
from tests.support.programs import TOP, gavial_json
from tests.ui.server import Server

SCENE, TOLD = planted("chain")


def bars(browser):
    browser.settle()
    return [int(count) for count in browser.script(
        "return [...arguments[0].children].map((bar) => bar.dataset.count)",
        browser.find(".histogram"))]


def test_the_histogram_is_of_all_threads_or_of_the_chosen_one(browser):
    report = gavial_json("report", SCENE)
    with Server(SCENE) as server:
        server.until("ended")
        browser.driver.get(f"{server.url}#panel=latency")
        octaves = report["latency"]["histogram"]
        assert bars(browser) == [octave["count"] for octave in octaves]
        assert int(browser.table("Latency")[0]["Max"]) == report["latency"]["max_ns"]
        browser.screenshot("latency")

        mixer, = (row for row in report["threads"] if row["tid"] == TOLD["mixer"])
        browser.driver.get(f"{server.url}#panel=latency&only={TOLD['mixer']},{TOLD['decoder']}")
        browser.settle()
        browser.click("mixer", "tbody tr")
        browser.find(".latency .toolbar", "mixer")
        assert [count for count in bars(browser) if count] == [
            octave["count"] for octave in mixer["latency"]["histogram"] if octave["count"]]
        row = next(row for row in browser.table("Latency") if row["Thread"] == "mixer")
        assert [int(row[title]) for title in ("Wakeups", "p50", "p99", "p99.9", "Max")] == [
            mixer["latency"][key] for key in ("count", "p50_ns", "p99_ns", "p999_ns", "max_ns")]


def test_without_wakeups_it_says_what_to_record(browser):
    with Server(TOP / "tests/fixtures/format-1.gav") as server:
        browser.driver.get(f"{server.url}#panel=latency")
        browser.find(".empty", "--preset latency")
