"""Adds our page to pytest-html's report, and a score to its table of tests."""

import html
from typing import Protocol

import pytest

from pytest_evalbench.reports.html import MOST_PASSES_IN_TABLE, anchor, render
from pytest_evalbench.results import Result
from pytest_evalbench.text import printable

_SCORE_COLUMN = 2  # after the result and the test's name
_SORTABLE = 'class="sortable"'


class HasResult(Protocol):
    result: Result | None


class HtmlReport:
    def __init__(self, config: pytest.Config, session: HasResult) -> None:
        config.option.self_contained_html = True
        self._session = session
        self._has_score_column = False  # a run without a model is known of too late to add one
        self._ordinary_test_failed = False
        self._passes = 0

    def pytest_html_results_summary(self, prefix: list[str]) -> None:
        if self._session.result:
            prefix.append(render(self._session.result, self._ordinary_test_failed))

    def pytest_html_results_table_header(self, cells: list[str]) -> None:
        self._has_score_column = True
        cells.insert(_SCORE_COLUMN, '<th class="sortable" data-column-type="score">Score</th>')
        cells[:] = [cell.replace(_SORTABLE, f'{_SORTABLE} tabindex="0"') for cell in cells]

    def pytest_html_results_table_row(self, report: pytest.TestReport, cells: list[str]) -> None:
        properties = _our_properties(report)
        self._ordinary_test_failed |= report.failed and not properties
        has_passed = report.passed and report.when == "call"
        if has_passed and _is_generated(report) and "score" in properties:
            self._passes += 1
            if self._passes > MOST_PASSES_IN_TABLE:
                cells.clear()
        if not cells or not self._has_score_column:
            return
        if _is_generated(report):  # pytest-html does not escape an id
            cells[:] = [cell.replace(report.nodeid, html.escape(report.nodeid)) for cell in cells]
        cells.insert(_SCORE_COLUMN, f'<td class="col-score">{_score_link(properties)}</td>')

    def pytest_html_results_table_html(self, report: pytest.TestReport, data: list[str]) -> None:
        if _is_generated(report) and not report.failed:
            lines = [f"{name}: {value}" for name, value in _our_properties(report).items()]
            if hasattr(report, "wasxfail"):  # its traceback would be of our own code
                lines.insert(0, report.wasxfail)
            data[:] = [html.escape(printable(line)) for line in lines]


def _is_generated(report: pytest.TestReport) -> bool:
    return report.nodeid.startswith("evalbench::")


def _our_properties(report: pytest.TestReport) -> dict[str, object]:
    properties = dict(getattr(report, "user_properties", ()))
    is_ours = _is_generated(report) or "item_id" in properties
    return properties if is_ours else {}


def _score_link(properties: dict[str, object]) -> str:
    score = properties.get("score")
    if not isinstance(score, int | float) or "benchmark" not in properties:
        return ""
    # pytest-html sorts a cell as text, so it starts with the score at a fixed width, made positive.
    target = anchor(str(properties["benchmark"]), str(properties["item_id"]))
    return f'<a data-order="{score + 1e6:012.4f}" href="#{target}">{score:.1f}</a>'
