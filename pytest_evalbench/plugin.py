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
        if option.metavar is None:
            group.addoption(flag_of(name), action="store_true", default=None, help=option.help)
        else:
            action = "append" if option.repeatable else "store"
            group.addoption(flag_of(name), action=action, metavar=option.metavar, help=option.help)
        if option.ini:
            kind: Any = "linelist" if option.repeatable or name == "datasets" else _SCALAR
            parser.addini(f"eval_{name}", option.help, kind, default=None)


def pytest_addhooks(pluginmanager: pytest.PytestPluginManager) -> None:
    pluginmanager.add_hookspecs(hookspec)


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(
    early_config: pytest.Config, parser: pytest.Parser, args: list[str]
) -> Generator[None]:
    flags = {argument.partition("=")[0] for argument in args}
    if flags & {"--model", "--eval-model"}:
        early_config.add_cleanup(lambda: _after_pytests_refusal(early_config))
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
    elif gates := _typed(config, _GATES):
        from pytest_evalbench.hooks.options import set_old_files_aside

        set_old_files_aside(config, config.option)
        raise pytest.UsageError(f"{gates[0]} cannot be applied: {_no_model(config)}")


def pytest_terminal_summary(
    config: pytest.Config, terminalreporter: "pytest.TerminalReporter"
) -> None:
    if config.getoption("eval_model") is not None:
        return
    gated = (config.getoption(f"eval_{name}") or config.getini(f"eval_{name}") for name in _GATES)
    if _typed(config, OPTIONS) or (_model_was_swallowed(config) and any(gated)):
        warning = f"evalbench did not run, and no gate was applied: {_no_model(config)}"
        terminalreporter.line(warning, yellow=True)


def _typed(config: pytest.Config, names: Iterable[str]) -> list[str]:
    """Those on the command line itself, and not in addopts."""
    typed = {str(each).partition("=")[0] for each in config.invocation_params.args}
    return [flag for flag in map(flag_of, names) if flag in typed]


def _model_was_swallowed(config: pytest.Config) -> bool:
    return any(str(each).partition("=")[0] == "--model" for each in config.invocation_params.args)


def _no_model(config: pytest.Config) -> str:
    if _model_was_swallowed(config):
        return "this project has a --model of its own, so name the model with --eval-model"
    return "no --eval-model was given"


def _after_pytests_refusal(config: pytest.Config) -> None:
    """An unknown option or a broken conftest.py ends a run before any plugin is configured."""
    if _CONFIGURED not in config.stash and "PYTEST_XDIST_WORKER" not in os.environ:
        from pytest_evalbench.hooks.options import set_old_files_aside

        set_old_files_aside(config, config.known_args_namespace)
