"""Writes a finished run's baseline and reports.

Each function returns the result, with a failed gate added for any file that it could not write.
"""

import json
import os
from dataclasses import replace
from pathlib import Path

from pytest_evalbench.decision.gates.baseline import baseline_not_stored
from pytest_evalbench.errors import UsageError
from pytest_evalbench.files import describe_os_error, write_atomically
from pytest_evalbench.records import Gate
from pytest_evalbench.reports import markdown
from pytest_evalbench.results import Result
from pytest_evalbench.settings import Settings
from pytest_evalbench.settings.command import short_path
from pytest_evalbench.stored.baseline_file import store_baseline
from pytest_evalbench.stored.last_run import keep_as_last_run


def write_files(result: Result, settings: Settings, html_path: Path | None = None) -> Result:
    """Writes every file that the run was asked for.

    The result file is last, and has any failure.
    """
    may_store = any(gate.kind == "baseline" and gate.passed for gate in result.gates)
    if settings.baseline and may_store:
        result = _store_baseline(result, settings.baseline)
    keep_as_last_run(result)
    if html_path:
        from pytest_evalbench.reports import html  # its template engine is slow to import

        result = _try_to_write(html_path, html.document(result), result)
    return write_reports(result, settings)


def write_reports(result: Result, settings: Settings) -> Result:
    """Writes the Markdown summary and the result file."""
    if settings.markdown:
        result = _try_to_write(settings.markdown, markdown.render(result), result)
    if settings.json:
        text = json.dumps(result.to_dict(), allow_nan=False)
        result = _try_to_write(settings.json, f"{text}\n", result)
    return result


def append_step_summary(result: Result) -> Result:
    """Adds the summary to the page of a GitHub Actions job. Failing to is only a warning."""
    path = os.environ.get("GITHUB_STEP_SUMMARY")
    if not path:
        return result
    try:
        with Path(path).open("a", encoding="utf-8") as page:
            page.write(f"\n{markdown.render(result)}")
    except OSError as error:
        warning = f"cannot append to GITHUB_STEP_SUMMARY: {describe_os_error(error)}"
        return replace(result, warnings=(*result.warnings, warning))
    return result


def _store_baseline(result: Result, path: Path) -> Result:
    try:
        store_baseline(result, path)
    except UsageError as error:
        others = tuple(gate for gate in result.gates if gate.kind != "baseline")
        return replace(result, gates=others).failing(baseline_not_stored(str(error)))
    return result


def _try_to_write(path: Path, text: str, result: Result) -> Result:
    try:
        write_atomically(path, text)
    except OSError as error:
        name = f"{short_path(path)} is written"
        return result.failing(Gate(name, False, describe_os_error(error), kind="output"))
    return result
