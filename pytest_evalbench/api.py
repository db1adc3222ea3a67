"""`pytest_evalbench.run`: the plugin's engine without pytest."""

import sys
from pathlib import Path
from typing import Any

from pytest_evalbench.engine.planning.plan import make_plan
from pytest_evalbench.engine.run import Run
from pytest_evalbench.errors import UsageError
from pytest_evalbench.reports import terminal
from pytest_evalbench.reports.files import (
    append_step_summary,
    check_paths,
    set_aside,
    write_baseline,
    write_page,
    write_reports,
)
from pytest_evalbench.reports.progress import Ticker
from pytest_evalbench.results import Result
from pytest_evalbench.settings import values
from pytest_evalbench.settings.model_spec import ModelSpec
from pytest_evalbench.settings.parsing import Given, parse

_DEFAULT_CACHE = ".pytest_cache/d/evalbench"  # the plugin's, so that either resumes the other's run


def run(model: ModelSpec, **options: Any) -> Result:
    """Evaluates a model, and returns the result whether or not its gates hold.

    `model` is what `--model` takes, or a function, sync or async, from chat messages to text.
    Each option `--eval-some-name` is the argument `some_name`, and `html` is the report's path.
    Raises `UsageError` for a bad option, data file or baseline, before any model request. It works
    on an event loop of its own, so it can be called inside a running one, such as a notebook's.
    """
    here = Path.cwd()
    given = {name: Given(value, name, here) for name, value in options.items() if value is not None}
    given["model"] = Given(model or "", "model", here)
    page = given.pop("html", None)
    set_aside(given)
    settings = parse(given)
    html = page and _page_path(page)
    check_paths(settings, {"html": html} if html else {})
    evaluation = Run(make_plan(settings, here, here / _DEFAULT_CACHE))
    with Ticker(evaluation.progress, sys.stderr):
        try:
            forecast = evaluation.prepare()
        except BaseException:
            evaluation.close()
            raise
        try:
            print(*(line.text for line in terminal.forecast(forecast)), sep="\n", file=sys.stderr)
            for key in evaluation.keys:
                evaluation.outcome(key).result()
        finally:  # after Ctrl-C too, which leaves the partial result
            result = write_baseline(evaluation.finish(), settings)
            result = write_page(result, html) if html else result
            result = append_step_summary(write_reports(result, settings))
    return result


def _page_path(given: Given) -> Path:
    try:
        return values.path(given.value, given.folder)
    except ValueError as error:
        raise UsageError(f"html: {error}") from None
