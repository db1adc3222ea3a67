import os
import shutil

import pytest
from selenium import webdriver

from tests.slow.browser.page import Page
from tests.support import data
from tests.support.endpoint import completion, error, usual_reply

QUIET = "--disable-quic --disable-background-networking --disable-component-update --disable-sync"


@pytest.fixture(scope="package")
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
def page(browser):
    yield Page(browser)
    assert browser.get_log("browser") == []
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []


@pytest.fixture
def report(page, run_pytest, here):
    def visit(*options):
        run_pytest(*options, "--html=report.html")
        return page.visit(here / "report.html")

    return visit


@pytest.fixture
def red_gate(run_pytest, endpoint, here):
    """The report of a suite of 30: 1 to 8, on law, fell; 9 rose; 10 is an error; 11 unreadable."""

    def behave(call):
        if call.kind == "judge":
            long = "The judge weighs both answers at length. " * 150 + "x" * 400
            return "No idea." if call.number == 11 else f"{long}\n{usual_reply(call)}"
        if call.number == 10:
            return error(400, "The prompt was refused.")
        text = "LOSE: ask a lawyer" if call.number <= 8 else "WIN" if call.number == 9 else "Fine."
        return completion(text, reasoning="Let me think.")

    rows = [
        {
            "id": f"é {n}" if n == 2 else str(n),
            "prompt": f"Prompt {n} about a {'refund' if n % 2 else 'parcel'} in spring",
            "topic": "law & order" if n <= 8 else "billing",
            "reference": "The answer to beat.",
        }
        for n in range(1, 31)
    ]
    data.write_lines(here / "suite.jsonl", rows)
    options = ["--eval-suite=support=suite.jsonl", "--eval-judge=j", "--eval-baseline=b.json"]
    run_pytest(*options, "--model=released", "--eval-update-baseline")
    endpoint.behave = behave
    run_pytest(*options, "--eval-cache-tag=new", "--html=report.html")
    return here / "report.html"
