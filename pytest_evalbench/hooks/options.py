"""Reads the settings from the command line and the ini file."""

import itertools
import os
import re
import shlex
from typing import Any

import pytest

from pytest_evalbench.errors import UsageError, suggest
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
    _check_ini_keys(config)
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
    typed = [*shlex.split(os.environ.get("PYTEST_ADDOPTS", "")), *config.invocation_params.args]
    # Not Path.exists, which raises for a value as long as a system prompt.
    spaced = [
        flag
        for flag, value in itertools.pairwise(map(str, typed))
        if flag.startswith("--") and value not in config.args and os.access(value, os.F_OK)
    ]
    if not spaced or config.getoption("inifilename"):
        return
    ours = re.compile("|".join(rf"\beval_{name}\b|{flag_of(name)}" for name in OPTIONS).encode())
    for folder, name in itertools.product((start, *start.parents), _CONFIG_FILES):
        if (path := folder / name) == config.inipath:
            return
        if path.is_file() and ours.search(path.read_bytes()):
            raise UsageError(f"{spaced[0]}: write {spaced[0]}=PATH, or pytest does not read {path}")


def _check_ini_keys(config: pytest.Config) -> None:
    """pytest only warns of a misspelt key, and a run without its threshold would pass."""
    keys = [f"eval_{name}" for name, option in OPTIONS.items() if option.ini]
    for key in getattr(config, "_get_unknown_ini_keys", list)():
        if key.removeprefix("eval_") in OPTIONS:
            raise UsageError(f"the ini key {key}: a model or an API key cannot be set in a file")
        if re.match("eval[-_]", key):
            raise UsageError(f"the ini key {key} is unknown; {suggest(key, keys)}")
