"""The HTML report in headless Chromium."""

import os
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.support.select import Select

from tests.support import data, hostile

pytestmark = pytest.mark.browser
CSS = "css selector"
QUIET = "--disable-quic --disable-background-networking --disable-component-update --disable-sync"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    assert chromium and driver, "these tests need chromium and chromedriver on PATH"
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    flags = ["--headless", "--disable-gpu", "--no-first-run", "--window-size=1300,1000"]
    flags += [*QUIET.split(), f"--user-data-dir={tmp_path_factory.mktemp('profile')}"]
    for flag in flags + ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0):
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as session:
        yield session


@pytest.fixture
def report(browser, run_pytest, here):
    def visit(*options):
        run_pytest(*options, "--html=report.html")
        browser.get((here / "report.html").as_uri())
        return browser

    yield visit
    assert browser.get_log("browser") == []
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []


def texts(scope, selector):
    return [each.text for each in scope.find_elements(CSS, selector) if each.is_displayed()]


def test_the_verdict_and_the_charts_come_first(report, evaluate, endpoint):
    evaluate(baseline="baseline.json", update_baseline=True)
    endpoint.behave = lambda call: (
        "LOSE" if call.kind == "arena" and "Python" in call.prompt else None
    )
    page = report("--eval-min=arena_hard=45", "--eval-baseline=baseline.json")
    assert page.find_element(CSS, "body").text.startswith("Failed my-model")
    gauge = page.find_elements(CSS, ".eb-benchmark")[1].find_element(CSS, ".eb-gauge svg")

    def percent(selector):
        mark = gauge.find_element(CSS, selector).rect
        return 100 * (mark["x"] + mark["width"] / 2 - gauge.rect["x"]) / gauge.rect["width"]

    drawn = [percent(mark) for mark in (".eb-point", ".eb-threshold", ".eb-baseline")]
    assert drawn == pytest.approx([100 * 5 / 12, 45, 50], abs=1)
    assert texts(page, "#items-2 .eb-row td:nth-child(4)")[:3] == ["-50.0", "-50.0", "+0.0"]
    for part in ("20 ties", "judge's health", "cost unknown", "pytest --eval-model=", "deviation"):
        assert part in page.find_element(CSS, "#evalbench").text


def test_both_tables_sort_scores_as_numbers(report, endpoint, here):
    replies = [data.ratings(Joy=joy) for joy in (8, 20, 0, 40, 4)]
    endpoint.behave = lambda call: replies[call.number - 1] if call.number <= 5 else "No."
    page = report(f"--eval-datasets={data.questions(here, 6)}")
    ascending = ["-139.3", "10.3", "40.2", "75.7", "100.0"]
    for expected in (ascending, ascending[::-1]):
        page.find_element(CSS, ".eb-items th.eb-number").click()
        assert texts(page, ".eb-row .eb-number") == [*expected, "-"]
    page.find_element(CSS, "th[data-column-type=score]").click()
    assert texts(page, ".col-score a") in (ascending, ascending[::-1])


def test_an_item_opens_to_its_evidence(report):
    page = report()
    assert texts(page, ".eb-evidence") == []
    page.find_element(CSS, "#item-eq_bench-1 .eb-row").click()
    assert "Dana: I told the board" in texts(page, ".eb-evidence")[0]
    bars = page.find_elements(CSS, "#item-eq_bench-1 .eb-ratings rect")
    assert bars[0].rect["width"] / bars[1].rect["width"] == pytest.approx(8 / 5, abs=0.02)

    page.find_element(CSS, "a[href='#item-arena_hard-python-intervals']").click()
    item = page.find_element(CSS, "#item-arena_hard-python-intervals")
    _, ours, theirs, *games = item.find_elements(CSS, "pre")
    assert (ours.text, theirs.text[:13]) == ("An answer.", "Sort by start")
    assert (ours.rect["y"] == theirs.rect["y"], ours.rect["x"] < theirs.rect["x"]) == (True, True)
    assert [game.text for game in games] == ["Reasons. [[A=B]]"] * 2


def test_items_can_be_filtered(report):
    page = report("--eval-datasets=arena_hard")
    Select(page.find_element(CSS, "select[name=topic]")).select_by_value("Programming")
    assert sorted(texts(page, ".eb-row button")) == ["python-default", "python-intervals"]
    page.find_element(CSS, "input[name=text]").send_keys("MERGES")
    assert texts(page, ".eb-row button") == ["python-intervals"]


def test_nobodys_text_becomes_markup(report, endpoint, here):
    page = report(*hostile.options(endpoint, here), "--eval-min=eq_bench=1")
    for row in page.find_elements(CSS, ".eb-row"):
        page.execute_script("arguments[0].click()", row)
    assert page.execute_script("return window.hit") is None
    assert page.find_elements(CSS, "img[src=x]") == []
    assert hostile.MARKUP in page.find_element(CSS, "#evalbench h1").text
