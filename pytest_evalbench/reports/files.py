"""Writes the result, its summary and the baseline, and checks beforehand that it can."""

import json
import os
import shutil
import tempfile
import uuid
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from pytest_evalbench.datasets import only_file
from pytest_evalbench.errors import UsageError
from pytest_evalbench.reports import markdown
from pytest_evalbench.results import Gate, Result
from pytest_evalbench.results.baseline import answers_path, render_answers, render_baseline
from pytest_evalbench.settings import Settings, flag_of
from pytest_evalbench.settings.command import short_path
from pytest_evalbench.settings.parsing import Given, parse

_INPUTS = ("datasets", "suite", "criteria", "against", "baseline")


def set_aside(given: Mapping[str, Given]) -> None:
    """Moves the last run's files to NAME.previous.*, so that none can stand for this run.

    It reads each option by itself, since it must also work in a run that a bad one ends.
    """
    inputs: set[str] = set()
    unread = ""
    for name in given.keys() & _INPUTS:
        try:
            inputs.update(_inputs(parse({name: given[name]}, environment=False)))
        except UsageError:
            unread += str(given[name].value)

    def is_input(path: Path) -> bool:
        return os.path.realpath(path) in inputs or path.name in unread

    for name in given.keys() & {"json", "markdown"}:
        with suppress(UsageError, OSError):  # `check_paths` reports either
            path: Path = getattr(parse({name: given[name]}, environment=False), name)
            if path.is_file() and not (_is_stream(path) or is_input(path)):
                aside = path
                while aside == path or is_input(aside):
                    aside = aside.with_suffix(f".previous{path.suffix}")
                shutil.move(os.path.realpath(path), aside)


def check_paths(settings: Settings, other_reports: Mapping[str, Path]) -> None:
    """Finds a report that could not be written before the money is spent."""
    written = {"--eval-json": settings.json, "--eval-markdown": settings.markdown, **other_reports}
    if settings.update_baseline:
        written["--eval-baseline"] = settings.baseline
    taken = _inputs(settings)
    for flag, path in written.items():
        if not path:
            continue
        try:
            if _is_stream(path):
                continue
            _check_writable(path)
        except OSError as error:
            raise UsageError(f"{flag}: cannot write {short_path(path)}: {_cause(error)}") from None
        if (owner := taken.setdefault(os.path.realpath(path), flag)) != flag:
            raise UsageError(f"{flag}: {short_path(path)} is also the path of {owner}")


def write_baseline(result: Result, settings: Settings) -> Result:
    """Like `write_reports`, it returns the result with a failed gate for a file it cannot write."""
    if (path := settings.baseline) and any(g.kind == "baseline" and g.passed for g in result.gates):
        if not _is_stream(path):
            result = _attempt(answers_path(path), render_answers(result), result)
        result = _attempt(path, render_baseline(result), result)
    return result


def write_reports(result: Result, settings: Settings) -> Result:
    if settings.markdown:
        result = _attempt(settings.markdown, markdown.render(result), result)
    if settings.json:
        text = json.dumps(result.to_dict(), allow_nan=False)
        result = _attempt(settings.json, f"{text}\n", result)
    return result


def write_page(result: Result, path: Path) -> Result:
    from pytest_evalbench.reports import html  # its template engine is slow to import

    return _attempt(path, html.document(result), result)


def append_step_summary(result: Result) -> Result:
    """Adds the summary to the page of a GitHub Actions job. Failing to is only a warning."""
    if path := os.environ.get("GITHUB_STEP_SUMMARY"):
        try:
            with Path(path).open("a", encoding="utf-8") as page:
                page.write(f"\n{markdown.render(result)}")
        except OSError as error:
            warning = f"cannot append to GITHUB_STEP_SUMMARY: {_cause(error)}"
            return replace(result, warnings=(*result.warnings, warning))
    return result


def write_atomically(path: Path, text: str) -> None:
    if _is_stream(path):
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


def _attempt(path: Path, text: str, result: Result) -> Result:
    try:
        write_atomically(path, text)
    except OSError as error:
        return result.failing(
            Gate(f"{short_path(path)} is written", False, _cause(error), kind="output")
        )
    return result


def _inputs(settings: Settings) -> dict[str, str]:
    """The real path of each file that the run reads, with its option."""
    found: dict[str, str] = {}
    for name in _INPUTS:
        value = getattr(settings, name)
        for path in value.values() if isinstance(value, Mapping) else [value]:
            if isinstance(path, Path):
                files = (
                    [path, answers_path(path)]
                    if name in ("against", "baseline") and path.name
                    else [path]
                )
                with suppress(UsageError, OSError):
                    files.append(only_file(path))
                found |= dict.fromkeys(map(os.path.realpath, files), flag_of(name))
    return found


def _check_writable(path: Path) -> None:
    if path.is_dir():
        raise IsADirectoryError("it is a folder")
    folder = Path(os.path.realpath(path)).parent
    folder.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=folder).close()


def _is_stream(path: Path) -> bool:
    """Such as /dev/stdout, which must be written to and not replaced."""
    return path.is_char_device() or path.is_fifo() or str(path.parent) in ("/dev", "/dev/fd")


def _cause(error: OSError) -> str:
    if isinstance(error, FileExistsError):
        return f"{error.filename} is a file, not a folder"
    return error.strerror or str(error)
