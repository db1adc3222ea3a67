"""Writes the result, its summary and the baseline, and checks beforehand that it can."""

import json
import os
import tempfile
import uuid
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from pytest_evalbench.errors import UsageError
from pytest_evalbench.gates import BASELINE_UPDATE
from pytest_evalbench.reports import baseline, markdown
from pytest_evalbench.results import Gate, Result
from pytest_evalbench.settings import Settings
from pytest_evalbench.settings.command import short_path


def check_paths(settings: Settings, other_reports: Mapping[str, Path]) -> None:
    """Finds a report that could not be written before the money is spent."""
    written = {"--eval-json": settings.json, "--eval-markdown": settings.markdown, **other_reports}
    read = {"--eval-datasets": list((settings.datasets or {}).values())}
    if settings.update_baseline:
        written["--eval-baseline"] = settings.baseline
    else:
        read["--eval-baseline"] = [settings.baseline]
    taken = {os.path.realpath(path): flag for flag, paths in read.items() for path in paths if path}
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


def write_files(result: Result, settings: Settings) -> Result:
    """Returns the result, with a failed gate for each file that could not be written."""
    if settings.baseline and any(g.name == BASELINE_UPDATE and g.passed for g in result.gates):
        result = _attempt(settings.baseline, baseline.render(result), result)
    if settings.markdown:
        result = _attempt(settings.markdown, markdown.render(result), result)
    if settings.json:
        text = json.dumps(result.to_dict(), allow_nan=False)
        result = _attempt(settings.json, f"{text}\n", result)
    return result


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
        failure = Gate(f"{short_path(path)} is written", False, _cause(error))
        return replace(result, passed=False, gates=(*result.gates, failure))
    return result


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
