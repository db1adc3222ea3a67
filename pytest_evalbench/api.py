"""`pytest_evalbench.run`: the plugin's engine without pytest."""

import sys
from pathlib import Path
from typing import Any

from pytest_evalbench.engine.plan import make_plan
from pytest_evalbench.engine.run import Run
from pytest_evalbench.reports.files import append_step_summary, check_paths, write_files
from pytest_evalbench.reports.progress import Ticker
from pytest_evalbench.results import Result
from pytest_evalbench.settings.parsing import Given, parse
from pytest_evalbench.settings.values import ModelSpec

_DEFAULT_CACHE = ".pytest_cache/d/evalbench"  # the plugin's, so that either resumes the other's run


def run(model: ModelSpec, **options: Any) -> Result:
    """Evaluates a model, and returns the result whether or not its gates hold.

    `model` is what `--model` takes, or a function, sync or async, from chat messages to text.
    Each option `--eval-some-name` is the argument `some_name`. Raises `UsageError` for a bad
    option, data file or baseline, before any model request. The work is done on an event loop of
    its own, so this can be called inside a running one, such as a notebook's.
    """
    here = Path.cwd()
    given = {name: Given(value, name, here) for name, value in options.items() if value is not None}
    settings = parse({**given, "model": Given(model or "", "model", here)})
    check_paths(settings, {})
    evaluation = Run(make_plan(settings, here, here / _DEFAULT_CACHE))
    try:
        keys = evaluation.prepare()
    except BaseException:
        evaluation.close()
        raise
    try:
        with Ticker(evaluation.progress, sys.stderr):
            for key in keys:
                evaluation.outcome(key).result()
    finally:  # after Ctrl-C too, which leaves the partial result
        result = append_step_summary(write_files(evaluation.finish(), settings))
    return result
