"""Reads the settings from the command line and the ini file."""

import itertools
import os
import re
import shlex
from argparse import Namespace
from contextlib import suppress
from pathlib import Path

import pytest

from pytest_evalbench.errors import UsageError, suggest
from pytest_evalbench.reports.paths import set_old_reports_aside
from pytest_evalbench.settings import OPTIONS, Settings, flag_of, flags_in
from pytest_evalbench.settings.parsing import Given, parse

_CONFIG_FILES = (
    "pytest.toml",
    "pytest.ini",
    ".pytest.ini",
    "pyproject.toml",
    "tox.ini",
    "setup.cfg",
)

_OPTIONS_THAT_RUN_NOTHING = (
    *("collectonly", "setuponly", "setupplan", "showfixtures", "show_fixtures_per_test"),
    *("help", "version", "markers", "cacheshow"),
)


def read_settings(config: pytest.Config) -> Settings:
    _validate_config_file_was_found(config)
    _validate_ini_keys(config)
    if config.getoption("forked", False):
        raise UsageError(
            "--forked cannot be used: a forked test would wait for ever for its result"
        )
    if config.getoption("dist", None) == "each":
        raise UsageError("--dist=each cannot be used: every item would get several results")
    given = {}
    for name in OPTIONS:
        value = _given(config, config.option, name)
        if value:
            given[name] = value
    flags = flags_in(config.invocation_params.args)
    typed = frozenset(name for name in OPTIONS if flag_of(name) in flags)
    return parse(given).with_changes(typed=typed)


def baseline_path(config: pytest.Config) -> Path | None:
    """Returns the baseline's path, whatever the other options are."""
    given = _given(config, config.option, "baseline")
    return parse({"baseline": given}, environment=False).baseline if given else None


def runs_nothing(typed: Namespace) -> bool:
    """Says whether pytest was only asked to show something, as with `--collect-only`."""
    return any(getattr(typed, name, False) for name in _OPTIONS_THAT_RUN_NOTHING)


def set_old_files_aside(config: pytest.Config, typed: Namespace) -> None:
    """Moves the last run's reports away, even if some of this run's options are bad."""
    if runs_nothing(typed):
        return
    given = {}
    for name in OPTIONS:
        with suppress(UsageError):  # `read_settings` reports it
            value = _given(config, typed, name)
            if value:
                given[name] = value
    set_old_reports_aside(given)


def _given(config: pytest.Config, typed: Namespace, name: str) -> Given | None:
    """Returns an option's value from the command line or else the ini file, if either has one."""
    key = f"eval_{name}"
    start_folder = config.invocation_params.dir
    typed_value = getattr(typed, key, None)
    if typed_value is not None:
        return Given(typed_value, flag_of(name), start_folder)
    if not OPTIONS[name].ini:
        return None

    try:
        ini_value = config.getini(key)
    except (TypeError, ValueError) as error:
        raise UsageError(f"the ini key {key}: {error}") from None
    empty_has_meaning = OPTIONS[name].parser == "text_or_nothing"
    if ini_value in (None, []) or (ini_value == "" and not empty_has_meaning):
        return None
    ini_folder = config.inipath.parent if config.inipath else start_folder
    return Given(ini_value, f"the ini key {key}", ini_folder)


def _validate_config_file_was_found(config: pytest.Config) -> None:
    """Raises if a path after an option made pytest miss an ini file that has our keys.

    pytest looks for its ini file near any argument that is a path, an option's value too. So
    `--eval-data /elsewhere` can lose the project's thresholds, and the run would pass unchecked.
    """
    flag = _flag_followed_by_path(config)
    if flag is None or config.getoption("inifilename"):
        return
    our_keys = "|".join(rf"\beval_{name}\b|{flag_of(name)}" for name in OPTIONS)
    start_folder = config.invocation_params.dir
    for folder in (start_folder, *start_folder.parents):
        for name in _CONFIG_FILES:
            path = folder / name
            if path == config.inipath:
                return
            if path.is_file() and re.search(our_keys.encode(), path.read_bytes()):
                raise UsageError(f"{flag}: write {flag}=PATH, or pytest does not read {path}")


def _flag_followed_by_path(config: pytest.Config) -> str | None:
    arguments = shlex.split(os.environ.get("PYTEST_ADDOPTS", ""))
    arguments += [str(argument) for argument in config.invocation_params.args]
    for flag, value in itertools.pairwise(arguments):
        # Not Path.exists, which raises for a value as long as a system prompt.
        if flag.startswith("--") and value not in config.args and os.access(value, os.F_OK):
            return flag
    return None


def _validate_ini_keys(config: pytest.Config) -> None:
    """Raises for a misspelt key. pytest only warns, and a run without its threshold would pass."""
    keys = [f"eval_{name}" for name, option in OPTIONS.items() if option.ini]
    unknown_keys: list[str] = getattr(config, "_get_unknown_ini_keys", list)()
    for key in unknown_keys:
        if key.removeprefix("eval_") in OPTIONS:
            raise UsageError(f"the ini key {key}: a model or an API key cannot be set in a file")
        if re.match("eval[-_]", key):
            raise UsageError(f"the ini key {key} is unknown; {suggest(key, keys)}")
