import re
from pathlib import Path

import pytest

from pytest_evalbench.records import BenchmarkResult, Change, ItemResult, Reply
from pytest_evalbench.reports import html
from pytest_evalbench.reports.html import charts, clipping
from pytest_evalbench.results import Result
from tests.support import data

FORMATS = Path(__file__).parents[1] / "formats"


def test_the_html_report_is_one_file_and_stays_under_10_mb(run_pytest, endpoint, here):
    endpoint.behave = lambda call: f"The start {'<é>' * 20_000} the end [[A>B]]"
    run = run_pytest(f"--eval-datasets={data.prompts(here, 40)}", "--html=out/report.html")
    (report,) = (here / "out").iterdir()
    text = report.read_text(encoding="utf-8")
    assert 9_000_000 < report.stat().st_size < 10_000_000
    assert text.count("characters left out here") == text.count("the end [[A&gt;B]]") == 3 * 40
    assert not re.search(r"<(link|script|img)[^>]* (src|href)=\"[^\"]", text)
    assert len(run.json["benchmarks"]["arena_hard"]["items"][0]["replies"][0]["text"]) > 60_000


def test_every_text_of_an_item_counts_towards_the_10_mb():
    text = "long text " * 600
    replies = tuple(
        Reply(text, text, role=role, notes=(text, text)) for role in ("model", "against", "judge")
    )
    earlier = ItemResult("", "unreadable", reason=text, replies=replies)
    texts = dict.fromkeys(("prompt", "reference", "reason", "traceback"), text)
    more = {"properties": {"own": [text]}, "replies": replies, "baseline": earlier}
    items = tuple(ItemResult(str(n), "unreadable", **texts, **more) for n in range(150))
    benchmark = BenchmarkResult(items=items, change=Change(None, None, None, 0))
    page = html.document(Result(model="m", passed=False, benchmarks={"added": benchmark}))
    assert 6_000_000 < len(page.encode()) < 10_000_000
    first, *_, last = page.split('class="eb-item"')[1:]
    assert (text in first, text in last) == (True, False)
    assert all(part in first for part in ("Reasoning", "Its notes", "Traceback", "The baseline"))


@pytest.mark.parametrize("path", sorted(FORMATS.glob("*.json")), ids=lambda path: path.name)
def test_files_of_every_format_have_a_page(path):
    result = Result.load(path)
    page = html.document(result)
    for name, benchmark in result.benchmarks.items():
        assert all(f'id="{html.anchor(name, item.id)}"' in page for item in benchmark.items)


@pytest.mark.parametrize(
    "benchmarks", [{}, {"a": BenchmarkResult(), "b": BenchmarkResult(not_run="no data")}]
)
def test_an_empty_run_has_a_page(benchmarks):
    assert "<title>Failed: m</title>" in html.document(
        Result(model="m", passed=False, benchmarks=benchmarks)
    )


@pytest.mark.parametrize("value", [None, 3, "text", [1, 2], [[], {}], {"a": None}])
def test_an_added_benchmark_may_have_any_properties(value):
    properties = dict.fromkeys(("verdicts", "topic", "items", "own"), value)
    item = ItemResult("1", "scored", -1e14, properties=properties, ratings={"Mine": {"a": -3}})
    benchmark = BenchmarkResult(title="Added", score=-1e14, selected=1, scored=1, items=(item,))
    page = html.document(Result(model="m", passed=True, benchmarks={"added": benchmark}))
    assert ("Added items" in page, "<dt>own</dt>" in page) == (True, value is not None)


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
