"""Fills the templates. They escape every value, so nobody's text can become markup."""

from collections.abc import Mapping
from functools import partial
from urllib.parse import quote

import jinja2
from markupsafe import Markup, escape

from pytest_evalbench.reports import history, outcome, wording
from pytest_evalbench.reports.history import History
from pytest_evalbench.reports.html import charts, clipping
from pytest_evalbench.results import BenchmarkResult, ItemResult, Result, item_node_id
from pytest_evalbench.text import counted, printable

_STATUS_ORDER = ("error", "unreadable", "scored", "skipped")


def render(result: Result) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__.rpartition(".")[0]),
        autoescape=True,
        finalize=_shown,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["clip"] = partial(clipping.clip, limit=clipping.limit_for(result))
    environment.globals.update(
        wording=wording,
        outcome=outcome,
        charts=charts,
        anchor=anchor,
        counted=counted,
        node_id=item_node_id,
        most_telling_first=_most_telling_first,
    )
    return environment.get_template("page.html").render(result=result)


def document(result: Result) -> str:
    """The same page as a file of its own."""
    return f'<!DOCTYPE html>\n<meta charset="utf-8">\n<body>{render(result)}</body>\n'


def history_document(histories: Mapping[str, History]) -> str:
    return (
        f'<!DOCTYPE html>\n<meta charset="utf-8">\n<pre>{escape(history.render(histories))}</pre>\n'
    )


def anchor(benchmark: str, item_id: str) -> str:
    return quote(f"item-{benchmark}-{item_id}", safe="")


def _shown(value: object) -> object:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _most_telling_first(benchmark: BenchmarkResult) -> list[ItemResult]:
    """The largest changes, falls before rises; without a baseline, failures and low scores."""

    def rank(item: ItemResult) -> tuple[float, ...]:
        change = item.change or 0
        if item.became_unreadable:  # a score that was lost fell all the way
            change = -(item.baseline_score or 0)
        status = _STATUS_ORDER.index(item.status)
        return -abs(change), change, status, item.score or 0, -item.weight

    return sorted(benchmark.items, key=rank)
