"""pytest's entry point. Without a model it declares the options and does nothing more."""

import os
from collections.abc import Generator, Iterable
from typing import Any

import pytest

from pytest_evalbench import hookspec
from pytest_evalbench.settings import OPTIONS, flag_of

# A native TOML table has numbers and booleans, which pytest lets through for a union of types.
_SCALAR: Any = str | int | float | bool if pytest.version_tuple[:2] >= (9, 2) else "string"
_GATES = ("min", "max", "baseline", "update_baseline", "against", "rule_out")
_CONFIGURED = pytest.StashKey[bool]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("evalbench", "language model benchmarks")
    for name, option in OPTIONS.items():
        flag = flag_of(name)
        if option.metavar is None:
            group.addoption(flag, action="store_true", default=None, help=option.help)
        elif option.repeatable:
            group.addoption(flag, action="append", metavar=option.metavar, help=option.help)
        else:
            group.addoption(flag, metavar=option.metavar, help=option.help)
        if option.ini:
            ini_type: Any = "linelist" if option.repeatable or name == "datasets" else _SCALAR
            parser.addini(f"eval_{name}", option.help, ini_type, default=None)


def pytest_addhooks(pluginmanager: pytest.PytestPluginManager) -> None:
    pluginmanager.add_hookspecs(hookspec)


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(
    early_config: pytest.Config, parser: pytest.Parser, args: list[str]
) -> Generator[None]:
    flags = {argument.partition("=")[0] for argument in args}
    if flags & {"--model", "--eval-model"}:
        early_config.add_cleanup(lambda: _set_files_aside_if_never_configured(early_config))
    yield
    if "--model" in flags:
        add_model_alias(parser)


def add_model_alias(parser: pytest.Parser) -> None:
    """Adds `--model`, unless the project has one: a second definition would crash its every run."""
    _, unknown = parser.parse_known_and_unknown_args(["--model=x"])
    if unknown:
        group = parser.getgroup("evalbench")
        group.addoption("--model", dest="eval_model", metavar="MODEL", help="As --eval-model.")


# First, because pytest-html and junitxml act on their paths when they are configured.
@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: pytest.Config) -> None:
    config.stash[_CONFIGURED] = True
    if config.getoption("help"):
        return
    if config.getoption("eval_model") is not None:
        from pytest_evalbench.hooks import activate

        activate(config)
        return
    typed_gates = _typed_flags(config, _GATES)
    if typed_gates:
        from pytest_evalbench.hooks.options import set_old_files_aside

        set_old_files_aside(config, config.option)
        raise pytest.UsageError(f"{typed_gates[0]} cannot be applied: {_why_no_model(config)}")


def pytest_terminal_summary(
    config: pytest.Config, terminalreporter: "pytest.TerminalReporter"
) -> None:
    """Warns if the user seems to have expected an evaluation, and none ran."""
    if config.getoption("eval_model") is not None:
        return
    if _typed_flags(config, OPTIONS) or (_project_took_model_flag(config) and _has_gates(config)):
        warning = f"evalbench did not run, and no gate was applied: {_why_no_model(config)}"
        terminalreporter.line(warning, yellow=True)


def _has_gates(config: pytest.Config) -> bool:
    keys = [f"eval_{name}" for name in _GATES]
    return any(config.getoption(key) or config.getini(key) for key in keys)


def _flags_on_command_line(config: pytest.Config) -> set[str]:
    """Returns the flags that were typed for this run, without those from addopts."""
    return {str(argument).partition("=")[0] for argument in config.invocation_params.args}


def _typed_flags(config: pytest.Config, option_names: Iterable[str]) -> list[str]:
    typed = _flags_on_command_line(config)
    return [flag_of(name) for name in option_names if flag_of(name) in typed]


def _project_took_model_flag(config: pytest.Config) -> bool:
    """With no model of ours set, a `--model` on the command line must be the project's own."""
    return "--model" in _flags_on_command_line(config)


def _why_no_model(config: pytest.Config) -> str:
    if _project_took_model_flag(config):
        return "this project has a --model of its own, so name the model with --eval-model"
    return "no --eval-model was given"


def _set_files_aside_if_never_configured(config: pytest.Config) -> None:
    """Moves old reports away when an unknown option or a broken conftest.py ends a run at once."""
    if _CONFIGURED not in config.stash and "PYTEST_XDIST_WORKER" not in os.environ:
        from pytest_evalbench.hooks.options import set_old_files_aside

        set_old_files_aside(config, config.known_args_namespace)
