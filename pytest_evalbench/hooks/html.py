"""Adds our page to pytest-html's report, and a score to its table of tests."""

import html

import pytest

from pytest_evalbench.hooks.session import Session
from pytest_evalbench.reports.html import anchor, render
from pytest_evalbench.text import printable

_AFTER_TEST = 2
_SORTABLE = 'class="sortable"'


class HtmlReport:
    def __init__(self, config: pytest.Config, session: Session) -> None:
        config.option.self_contained_html = True
        self._session = session

    def pytest_html_results_summary(self, prefix: list[str]) -> None:
        if self._session.result:
            prefix.append(render(self._session.result))

    def pytest_html_results_table_header(self, cells: list[str]) -> None:
        cells.insert(_AFTER_TEST, '<th class="sortable" data-column-type="score">Score</th>')
        cells[:] = [cell.replace(_SORTABLE, f'{_SORTABLE} tabindex="0"') for cell in cells]

    def pytest_html_results_table_row(self, report: pytest.TestReport, cells: list[str]) -> None:
        if not cells:
            return
        about = _our_properties(report)
        if report.nodeid.startswith("evalbench::"):  # pytest-html does not escape an id
            cells[:] = [cell.replace(report.nodeid, html.escape(report.nodeid)) for cell in cells]
        cells.insert(_AFTER_TEST, f'<td class="col-score">{_score_link(about)}</td>')

    def pytest_html_results_table_html(self, report: pytest.TestReport, data: list[str]) -> None:
        if report.passed and (about := _our_properties(report)):
            data[:] = [html.escape(printable(f"{name}: {value}")) for name, value in about.items()]


def _our_properties(report: pytest.TestReport) -> dict[str, object]:
    ours = report.nodeid.startswith("evalbench::")
    return dict(getattr(report, "user_properties", ())) if ours else {}


def _score_link(about: dict[str, object]) -> str:
    if not isinstance(score := about.get("score"), int | float):
        return ""
    # pytest-html sorts a cell as text, so it starts with the score at a fixed width, made positive.
    target = anchor(str(about["benchmark"]), str(about["item_id"]))
    return f'<a data-order="{score + 1e6:012.4f}" href="#{target}">{score:.1f}</a>'
