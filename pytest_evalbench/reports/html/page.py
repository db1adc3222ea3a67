"""Fills the templates. They escape every value, so nobody's text can become markup."""

import re
from collections.abc import Mapping
from functools import cache, partial
from typing import Any

import jinja2
from markupsafe import Markup, escape

from pytest_evalbench.reports import accept_command, figures, games, item_evidence, items, levels
from pytest_evalbench.reports.history import History
from pytest_evalbench.reports.html import charts, clipping, evidence, links, listing, overview
from pytest_evalbench.reports.html.timeline import timeline
from pytest_evalbench.reports.labelled_facts import benchmark_facts, run_facts
from pytest_evalbench.results import Result
from pytest_evalbench.text import counted, one_line, printable
from pytest_evalbench.wording.sameness import parting

_TEXT_IN_HISTORY = 4000  # bytes


def render(result: Result, show_table: bool = False) -> str:
    """Returns the report as a part of pytest-html's page, whose own table is folded or shown."""
    return _report("embedded.html", result, show_table=show_table)


def document(result: Result) -> str:
    """Returns the report as an HTML file of its own."""
    return _report("standalone.html", result)


def history_document(histories: Mapping[str, History]) -> str:
    """Returns the page of `evalbench history`."""
    return _fill(
        "history.html", histories=histories, clip=partial(clipping.clip, limit=_TEXT_IN_HISTORY)
    )


def _report(template: str, result: Result, **values: Any) -> str:
    def render_page(clipper: clipping.Clipper) -> str:
        return _fill(template, result=result, clipper=clipper, **values)

    return clipping.render_to_fit(render_page, result)


def _fill(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("pytest_evalbench.reports.html"),
        autoescape=True,
        finalize=_make_printable,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(
        accept_command=accept_command,
        charts=charts,
        evidence=evidence,
        games=games,
        items=items,
        item_evidence=item_evidence,
        links=links,
        listing=listing,
        levels=levels,
        overview=overview,
        figures=figures,
        benchmark_facts=benchmark_facts,
        run_facts=run_facts,
        MOST_PASSES_IN_TABLE=clipping.MOST_PASSES_IN_TABLE,
        counted=counted,
        one_line=one_line,
        parting=parting,
        timeline=timeline,
    )
    environment.filters["unbroken"] = _with_unbroken_options
    return environment


def _make_printable(value: object) -> object:
    """Spells out the control characters in any text that a template shows."""
    if isinstance(value, str) and not isinstance(value, Markup):
        return printable(value)
    return value


def _with_unbroken_options(text: str) -> Markup:
    """Escapes a text, and keeps a line from breaking within an option such as --eval-resume."""
    escaped = str(escape(printable(text)))
    return Markup(re.sub(r"--[a-z][a-z-]{0,28}", r'<span class="eb-option">\g<0></span>', escaped))
