"""Reads the settings from the command line and the ini file."""

import itertools
import os
import re
from typing import Any

import pytest

from pytest_evalbench.errors import UsageError
from pytest_evalbench.settings import OPTIONS, Settings, flag_of
from pytest_evalbench.settings.parsing import Given, parse

_CONFIG_FILES = (
    "pytest.toml",
    "pytest.ini",
    ".pytest.ini",
    "pyproject.toml",
    "tox.ini",
    "setup.cfg",
)


def read_settings(config: pytest.Config) -> Settings:
    _check_config_file_was_found(config)
    start = config.invocation_params.dir
    given = {}
    for name, option in OPTIONS.items():
        if (typed := config.getoption(f"eval_{name}")) is not None:
            given[name] = Given(typed, flag_of(name), start)
        elif option.ini and (written := _ini_value(config, f"eval_{name}")) not in (None, "", []):
            folder = config.inipath.parent if config.inipath else start
            given[name] = Given(written, f"the ini key eval_{name}", folder)
    return parse(given)


def _ini_value(config: pytest.Config, key: str) -> Any:
    try:
        return config.getini(key)
    except (TypeError, ValueError) as error:
        raise UsageError(f"the ini key {key}: {error}") from None


def _check_config_file_was_found(config: pytest.Config) -> None:
    """pytest looks for its ini file near any argument that is a path, an option's value too.

    So `--eval-data /elsewhere` can lose the project's thresholds, and the run would pass unchecked.
    """
    start = config.invocation_params.dir
    flags = {"--model", *map(flag_of, OPTIONS)}
    pairs = itertools.pairwise(map(str, config.invocation_params.args))
    # Not Path.exists, which raises for a value as long as a system prompt.
    spaced = next((f for f, value in pairs if f in flags and os.access(value, os.F_OK)), None)
    if not spaced or config.getoption("inifilename"):
        return
    our_key = re.compile(rf"^eval_(?:{'|'.join(OPTIONS)})\s*=".encode(), re.MULTILINE)
    for folder, name in itertools.product((start, *start.parents), _CONFIG_FILES):
        if (path := folder / name) == config.inipath:
            return
        if path.is_file() and our_key.search(path.read_bytes()):
            raise UsageError(f"{spaced}: write {spaced}=PATH, or pytest does not read {path}")
