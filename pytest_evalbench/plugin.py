"""pytest's entry point. Without a model it declares the options and does nothing more."""

from collections.abc import Generator
from typing import Any

import pytest

from pytest_evalbench.settings import OPTIONS, flag_of

# A native TOML table has numbers and booleans, which pytest lets through for a union of types.
_SCALAR: Any = str | int | float | bool if pytest.version_tuple[:2] >= (9, 2) else "string"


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


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(parser: pytest.Parser, args: list[str]) -> Generator[None]:
    yield
    if any(argument.partition("=")[0] == "--model" for argument in args):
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
    if config.getoption("eval_model") is not None and not config.getoption("help"):
        from pytest_evalbench.hooks import activate

        activate(config)


def pytest_terminal_summary(
    config: pytest.Config, terminalreporter: "pytest.TerminalReporter"
) -> None:
    typed = {str(each).partition("=")[0] for each in config.invocation_params.args}
    if config.getoption("eval_model") is None and typed & set(map(flag_of, OPTIONS)):
        terminalreporter.line("evalbench did not run: no --eval-model was given", yellow=True)
