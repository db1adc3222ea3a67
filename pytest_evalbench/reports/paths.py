"""Checks the paths of a run's reports before it starts, and moves the last run's reports away."""

import os
import shutil
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from pytest_evalbench.datasets import only_file
from pytest_evalbench.errors import UsageError
from pytest_evalbench.files import describe_os_error, is_stream
from pytest_evalbench.results.baseline import answers_path
from pytest_evalbench.settings import Settings, flag_of
from pytest_evalbench.settings.command import short_path
from pytest_evalbench.settings.parsing import Given, parse

_STORED_RUN_OPTIONS = ("model", "against", "baseline")
_INPUT_OPTIONS = ("datasets", "suite", "cases", "criteria", *_STORED_RUN_OPTIONS)
_REPORT_OPTIONS = ("json", "markdown")


def set_old_reports_aside(given: Mapping[str, Given]) -> None:
    """Moves the last run's reports to NAME.previous.*, so that none is taken for this run's.

    It parses each option by itself, since it must also work in a run that a bad option ends.
    """
    input_paths: set[str] = set()
    unparsed_inputs = ""
    for name in given.keys() & _INPUT_OPTIONS:
        try:
            input_paths.update(_input_files(parse({name: given[name]}, environment=False)))
        except UsageError:
            unparsed_inputs += str(given[name].value)

    def is_input(path: Path) -> bool:
        return os.path.realpath(path) in input_paths or path.name in unparsed_inputs

    for name in given.keys() & _REPORT_OPTIONS:
        with suppress(UsageError, OSError):  # `validate_paths` reports either
            path: Path = getattr(parse({name: given[name]}, environment=False), name)
            if not path.is_file() or is_stream(path) or is_input(path):
                continue
            new_path = path
            while new_path == path or is_input(new_path):
                new_path = new_path.with_suffix(f".previous{path.suffix}")
            shutil.move(os.path.realpath(path), new_path)


def validate_paths(settings: Settings, other_reports: Mapping[str, Path]) -> None:
    """Raises `UsageError` for a report that could not be written, or would replace another file."""
    reports = {"--eval-json": settings.json, "--eval-markdown": settings.markdown, **other_reports}
    if settings.update_baseline:
        reports["--eval-baseline"] = settings.baseline
    flags_by_path = _input_files(settings)
    for flag, path in reports.items():
        if path is None:
            continue
        try:
            if is_stream(path):
                continue
            _validate_writable(path)
        except OSError as error:
            cause = describe_os_error(error)
            raise UsageError(f"{flag}: cannot write {short_path(path)}: {cause}") from None
        other_flag = flags_by_path.setdefault(os.path.realpath(path), flag)
        if other_flag != flag:
            raise UsageError(f"{flag}: {short_path(path)} is also the path of {other_flag}")


def _input_files(settings: Settings) -> dict[str, str]:
    """Returns the real path of each file that the run reads, with the flag that names it."""
    flags_by_path = {}
    for name in _INPUT_OPTIONS:
        value = getattr(settings, name)
        paths = value.values() if isinstance(value, Mapping) else [value]
        for path in paths:
            if not isinstance(path, Path):
                continue
            files = [path]
            if name in _STORED_RUN_OPTIONS and path.name:
                files.append(answers_path(path))
            with suppress(UsageError, OSError):
                files.append(only_file(path))
            for file in files:
                flags_by_path[os.path.realpath(file)] = flag_of(name)
    return flags_by_path


def _validate_writable(path: Path) -> None:
    if path.is_dir():
        raise IsADirectoryError("it is a folder")
    folder = Path(os.path.realpath(path)).parent
    folder.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=folder).close()
