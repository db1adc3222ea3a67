"""Loads the stored runs that the options name."""

import os
from dataclasses import dataclass
from pathlib import Path

from pytest_evalbench.errors import UsageError
from pytest_evalbench.results import Result
from pytest_evalbench.results.baseline import with_answers
from pytest_evalbench.settings import Settings
from pytest_evalbench.settings.command import short_path


@dataclass(frozen=True, repr=False)
class Earlier:
    option: str
    path: Path
    result: Result
    trouble: str | None = None  # with the file of its answers, which a gate can do without

    def refusal(self, benchmark: str, problem: str) -> UsageError:
        file = short_path(self.path)
        return UsageError(f"{self.option}: {file} cannot be used for {benchmark}: {problem}")


def load_earlier(settings: Settings) -> tuple[Earlier | None, Earlier | None]:
    """The run to compare with, and the baseline that is to be replaced."""
    compared = replaced = None
    if isinstance(settings.against, Path):
        compared = _load("--eval-against", settings.against)
    if path := settings.baseline:
        exists = os.access(path, os.F_OK)
        if not settings.update_baseline:
            hint = "" if exists else "; --eval-update-baseline creates it"
            compared = _load("--eval-baseline", path, hint)
        elif exists and path.stat().st_size:
            replaced = _load("--eval-baseline", path, "; delete it if it is to be replaced")
    return compared, replaced


def _load(option: str, path: Path, hint: str = "") -> Earlier:
    try:
        result = Result.load(path)
    except UsageError as error:
        raise UsageError(f"{option}: {error}{hint}") from None
    try:
        return Earlier(option, path, with_answers(result, path))
    except UsageError as error:
        return Earlier(option, path, result, str(error))
