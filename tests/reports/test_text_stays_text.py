import csv
import io
import re
import xml.etree.ElementTree as ElementTree
from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt

from pytest_evalbench.cli import main
from tests.support import hostile


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags |= {tag, *dict(attrs)}

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize("workers", ["-n0", "-n1"])
def test_in_every_report(run_pytest, endpoint, here, workers):
    run = run_pytest(*hostile.options(endpoint, here), "-rA", "--color=no", workers)
    run.assert_outcomes(passed=3 + 1, xfailed=1, failed=1 + 1)
    assert not re.search("[\x00\x1b]", run.stdout.str())
    assert len(list(ElementTree.parse(here / "report.xml").iter("testcase"))) == 7

    page = Page((here / "report.html").read_text(encoding="utf-8"))
    assert "onerror" not in page.tags
    assert f"{hostile.MARKUP} \\x00\\x1b[2J\N{REPLACEMENT CHARACTER}" in page.text

    markdown = (here / "report.md").read_text(encoding="utf-8")
    summary = Page(MarkdownIt("commonmark").enable("table").render(markdown))
    assert not summary.tags & {"img", "a", "h1", "script"}
    assert hostile.MARKUP in summary.text.split("\n")[0].replace("\N{ZERO WIDTH SPACE}", "")


def test_in_the_standalone_page_and_the_history(run_pytest, endpoint, here):
    options = [*hostile.options(endpoint, here), "--eval-datasets=arena_hard=arena.jsonl"]
    endpoint.behave = lambda call: None if call.kind == "judge" else hostile.TEXT
    run_pytest(*options, "--eval-baseline=b.json", "--eval-update-baseline")
    run_pytest(*options, "--eval-baseline=b.json", f"--eval-label={hostile.MARKUP}")
    for command in ("report", "history"):
        assert main([command, "result.json", "-o", "page.html"]) == 0
        page = Page((here / "page.html").read_text(encoding="utf-8"))
        assert not page.tags & {"onerror", "img"}
        assert hostile.MARKUP in page.text


def test_no_cell_of_the_csv_is_a_formula(run_pytest, endpoint, here):
    run_pytest(*hostile.options(endpoint, here))
    assert main(["report", "result.json", "-o", "items.csv"]) == 0
    rows = list(csv.DictReader(io.StringIO((here / "items.csv").read_text(encoding="utf-8"))))
    assert f"'=1+1{hostile.MARKUP}" in [row["id"] for row in rows]
    assert not any(cell.startswith(tuple("=+-@")) for row in rows for cell in row.values())
