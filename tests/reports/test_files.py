import re

import pytest

from pytest_evalbench.reports.html import charts, clipping
from tests.support import data


def test_the_html_report_is_one_file_and_stays_under_10_mb(run_pytest, endpoint, here):
    endpoint.behave = lambda call: f"The start {'<é>' * 20_000} the end [[A>B]]"
    run = run_pytest(f"--eval-datasets={data.prompts(here, 40)}", "--html=out/report.html")
    (report,) = (here / "out").iterdir()
    text = report.read_text(encoding="utf-8")
    assert 9_000_000 < report.stat().st_size < 10_000_000
    assert text.count("characters left out here") == text.count("the end [[A&gt;B]]") == 3 * 40
    assert not re.search(r"<(link|script|img)[^>]* (src|href)=\"[^\"]", text)
    assert len(run.json["benchmarks"]["arena_hard"]["items"][0]["replies"][0]["text"]) > 60_000


def test_a_text_within_the_limit_is_whole():
    assert clipping.clip("x" * 400, 400) == "x" * 400


@pytest.mark.parametrize(
    ("values", "ends"), [([50], (0, 100)), ([-6, 99], (-20, 100)), ([885, 944, None], (860, 980))]
)
def test_an_axis_holds_its_values(values, ends):
    ticks = charts.Axis.around(values).ticks()
    assert (ticks[0], ticks[-1]) == ends


def test_the_summary_is_appended_to_a_github_jobs_page(run_pytest, here, monkeypatch):
    (page := here / "step.md").write_text("Earlier step\n")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(page))
    run_pytest("--eval-limit=2", "--eval-min=arena_hard=60", "--eval-markdown=summary.md")
    summary = (here / "summary.md").read_text(encoding="utf-8")
    assert page.read_text(encoding="utf-8") == f"Earlier step\n\n{summary}"
    assert "| arena_hard (starter, sample) | 50.00 | [" in summary
    assert "**arena_hard.score >= 60**: 50.00 is below 60" in summary
    assert "not the official benchmark" in summary


def test_a_file_that_cannot_be_written_at_the_end_fails_the_run(evaluate, endpoint, here):
    endpoint.behave = lambda call: (here / "summary.md").mkdir()
    result = evaluate(data.questions(here, 1), markdown="summary.md", json="result.json")
    assert (result.passed, result.gates[-1].name) == (False, "summary.md is written")
    assert (here / "result.json").exists()
