"""Makes the settings from the values that were given, wherever they were given."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from pytest_evalbench.errors import UsageError, suggest
from pytest_evalbench.settings import OPTIONS, Settings, values


class Given(NamedTuple):
    """An option's value as it was given."""

    value: Any
    origin: str  # what a message calls it: the flag, the ini key or the variable
    folder: Path  # where a relative path starts


def parse(given: Mapping[str, Given], environment: bool = True) -> Settings:
    """Returns the settings for these values, or raises `UsageError` for a bad one.

    With `environment`, environment variables fill in the options that are missing.
    """
    if environment:
        given = {**_from_environment(), **given}
    parsed = {}
    for name, (value, origin, folder) in given.items():
        if name not in OPTIONS:
            raise UsageError(f"{origin} is not an option; {suggest(name, OPTIONS)}")
        parser = getattr(values, OPTIONS[name].parser)
        try:
            parsed[name] = parser(value, folder)
        except ValueError as error:
            raise UsageError(f"{origin}: {error}") from None
    return Settings(**parsed)


def _from_environment() -> dict[str, Given]:
    variables = {}
    for name, option in OPTIONS.items():
        if option.env and os.environ.get(option.env):
            variables[name] = Given(os.environ[option.env], option.env, Path())
    return variables
