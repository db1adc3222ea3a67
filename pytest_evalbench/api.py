"""Provides `pytest_evalbench.run`, which evaluates a model without pytest."""

import sys
from pathlib import Path
from typing import Unpack

from pytest_evalbench.conclusion import conclude
from pytest_evalbench.engine.planning.plan import make_plan
from pytest_evalbench.engine.run import Run
from pytest_evalbench.errors import UsageError
from pytest_evalbench.reports import terminal
from pytest_evalbench.reports.paths import set_old_reports_aside, validate_paths
from pytest_evalbench.reports.progress import Ticker
from pytest_evalbench.reports.writing import append_step_summary, write_files
from pytest_evalbench.results import Result
from pytest_evalbench.settings import values
from pytest_evalbench.settings.keywords import Keywords
from pytest_evalbench.settings.model_spec import ModelSpec
from pytest_evalbench.settings.parsing import Given, parse

_DEFAULT_CACHE = ".pytest_cache/d/evalbench"  # the plugin's, so that either resumes the other's run


def run(model: ModelSpec | Path, **options: Unpack[Keywords]) -> Result:
    """Evaluates a model, and returns the result whether or not its gates hold.

    `model` is what `--model` takes, or a function, sync or async, from chat messages to text.
    Each option `--eval-some-name` is the argument `some_name`, and `html` is the report's path.
    Raises `UsageError` for a bad option, data file or baseline, before any model request. It works
    on an event loop of its own, so it can be called inside a running one, such as a notebook's.
    """
    folder = Path.cwd()
    given = {}
    for name, value in options.items():
        if value is not None:
            given[name] = Given(value, name, folder)
    given["model"] = Given(model or "", "model", folder)
    given_html = given.pop("html", None)
    set_old_reports_aside(given)
    settings = parse(given)
    html = _html_path(given_html) if given_html else None
    validate_paths(settings, {"html": html} if html else {})

    plan = make_plan(settings, folder, folder / _DEFAULT_CACHE)
    evaluation = Run(plan)
    with Ticker(evaluation.progress, sys.stderr):
        try:
            forecast = evaluation.prepare()
        except BaseException:
            evaluation.close()
            raise
        try:
            for line in terminal.forecast(forecast):
                print(line.text, file=sys.stderr)
            for key in evaluation.keys:
                evaluation.request_result(key).result()
        finally:  # after Ctrl-C too, which leaves the partial result
            result = conclude(evaluation.finish(), plan.baseline, plan.rules)
            result = append_step_summary(write_files(result, settings, html))
    return result


def _html_path(given: Given) -> Path:
    try:
        return values.path(given.value, given.folder)
    except ValueError as error:
        raise UsageError(f"html: {error}") from None
