"""Adds our page to pytest-html's report, and a score to its table of tests."""

import html

import pytest

from pytest_evalbench.hooks.session import Session
from pytest_evalbench.reports.html import anchor, render
from pytest_evalbench.text import printable

_SCORE_COLUMN = 2  # after the result and the test's name
_SORTABLE = 'class="sortable"'


class HtmlReport:
    def __init__(self, config: pytest.Config, session: Session) -> None:
        config.option.self_contained_html = True
        self._session = session

    def pytest_html_results_summary(self, prefix: list[str]) -> None:
        if self._session.result:
            prefix.append(render(self._session.result))

    def pytest_html_results_table_header(self, cells: list[str]) -> None:
        cells.insert(_SCORE_COLUMN, '<th class="sortable" data-column-type="score">Score</th>')
        cells[:] = [cell.replace(_SORTABLE, f'{_SORTABLE} tabindex="0"') for cell in cells]

    def pytest_html_results_table_row(self, report: pytest.TestReport, cells: list[str]) -> None:
        if not cells:
            return
        properties = _our_properties(report)
        if report.nodeid.startswith("evalbench::"):  # pytest-html does not escape an id
            cells[:] = [cell.replace(report.nodeid, html.escape(report.nodeid)) for cell in cells]
        cells.insert(_SCORE_COLUMN, f'<td class="col-score">{_score_link(properties)}</td>')

    def pytest_html_results_table_html(self, report: pytest.TestReport, data: list[str]) -> None:
        properties = _our_properties(report)
        if report.passed and properties:
            lines = [f"{name}: {value}" for name, value in properties.items()]
            data[:] = [html.escape(printable(line)) for line in lines]


def _our_properties(report: pytest.TestReport) -> dict[str, object]:
    if not report.nodeid.startswith("evalbench::"):
        return {}
    return dict(getattr(report, "user_properties", ()))


def _score_link(properties: dict[str, object]) -> str:
    score = properties.get("score")
    if not isinstance(score, int | float):
        return ""
    # pytest-html sorts a cell as text, so it starts with the score at a fixed width, made positive.
    target = anchor(str(properties["benchmark"]), str(properties["item_id"]))
    return f'<a data-order="{score + 1e6:012.4f}" href="#{target}">{score:.1f}</a>'
