"""Writes a finished run's baseline and reports.

Each function returns the result, with a failed gate added for any file that it could not write.
"""

import json
import os
import uuid
from dataclasses import replace
from pathlib import Path

from pytest_evalbench.records import Gate
from pytest_evalbench.reports import markdown
from pytest_evalbench.results import Result
from pytest_evalbench.results.baseline import answers_path, render_answers, render_baseline
from pytest_evalbench.settings import Settings
from pytest_evalbench.settings.command import short_path


def write_files(result: Result, settings: Settings, html_path: Path | None = None) -> Result:
    """Writes every file that the run was asked for.

    The result file is last, and has any failure.
    """
    may_store = any(gate.kind == "baseline" and gate.passed for gate in result.gates)
    if settings.baseline and may_store:
        result = _write_baseline(result, settings.baseline)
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


def write_atomically(path: Path, text: str) -> None:
    """Writes a file so that a reader never finds only a part of it."""
    if is_stream(path):
        with path.open("a", encoding="utf-8") as stream:
            stream.write(text)
        return
    target = Path(os.path.realpath(path))
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".evalbench-{uuid.uuid4().hex}")
    try:
        draft.write_text(text, encoding="utf-8", newline="\n")
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def is_stream(path: Path) -> bool:
    """Says whether a path is like /dev/stdout, which must be written to and not replaced."""
    return path.is_char_device() or path.is_fifo() or str(path.parent) in ("/dev", "/dev/fd")


def describe_os_error(error: OSError) -> str:
    if isinstance(error, FileExistsError):
        return f"{error.filename} is a file, not a folder"
    return error.strerror or str(error)


def _write_baseline(result: Result, path: Path) -> Result:
    if not is_stream(path):
        result = _try_to_write(answers_path(path), render_answers(result), result)
    return _try_to_write(path, render_baseline(result), result)


def _try_to_write(path: Path, text: str, result: Result) -> Result:
    try:
        write_atomically(path, text)
    except OSError as error:
        name = f"{short_path(path)} is written"
        return result.failing(Gate(name, False, describe_os_error(error), kind="output"))
    return result
