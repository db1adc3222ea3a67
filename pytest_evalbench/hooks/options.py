"""Reads the settings from the command line and the ini file."""

import itertools
import os
import re
import shlex
from argparse import Namespace
from contextlib import suppress

import pytest

from pytest_evalbench.errors import UsageError, suggest
from pytest_evalbench.reports.files import set_aside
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


_ONLY_LOOKING = (
    *("collectonly", "setuponly", "setupplan", "showfixtures", "show_fixtures_per_test"),
    *("help", "version", "markers", "cacheshow"),
)


def read_settings(config: pytest.Config) -> Settings:
    _check_config_file_was_found(config)
    _check_ini_keys(config)
    if config.getoption("forked", False):
        raise UsageError(
            "--forked cannot be used: a forked test would wait for ever for its result"
        )
    given = {name: _given(config, config.option, name) for name in OPTIONS}
    return parse({name: each for name, each in given.items() if each})


def only_looks(typed: Namespace) -> bool:
    return any(getattr(typed, name, False) for name in _ONLY_LOOKING)


def set_old_files_aside(config: pytest.Config, typed: Namespace) -> None:
    if only_looks(typed):
        return
    given = {}
    for name in OPTIONS:
        with suppress(UsageError):  # `read_settings` reports it
            given[name] = _given(config, typed, name)
    set_aside({name: each for name, each in given.items() if each})


def _given(config: pytest.Config, typed: Namespace, name: str) -> Given | None:
    key, start = f"eval_{name}", config.invocation_params.dir
    if (value := getattr(typed, key, None)) is not None:
        return Given(value, flag_of(name), start)
    try:
        written = config.getini(key) if OPTIONS[name].ini else None
    except (TypeError, ValueError) as error:
        raise UsageError(f"the ini key {key}: {error}") from None
    if written in (None, []) or (written == "" and OPTIONS[name].parser != "text_or_nothing"):
        return None
    return Given(written, f"the ini key {key}", config.inipath.parent if config.inipath else start)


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
