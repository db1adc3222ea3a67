"""pytest's entry point. It declares the options, the marker and the fixture."""

import os
from collections.abc import Generator
from typing import TYPE_CHECKING, Any

import pytest

from pytest_evalbench import hookspec, idle
from pytest_evalbench.settings import OPTIONS, flag_of, flags_in
from pytest_evalbench.watcher import Watcher

if TYPE_CHECKING:
    from pytest_evalbench.hooks.marked.fixture import Evalbench

# A native TOML table has numbers and booleans, which pytest lets through for a union of types.
_SCALAR: Any = str | int | float | bool if pytest.version_tuple[:2] >= (9, 2) else "string"
_MARKER = (
    "evalbench(name, *, min=None, topic=None, critical=False, repeats=None, fails_on=()): "
    "makes this test an item of the benchmark `name`, whose score is the pass rate."
)
_WATCHER = pytest.StashKey[Watcher]()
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
    flags = flags_in(args)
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
    config.addinivalue_line("markers", _MARKER)
    if not config.getoption("help"):
        config.stash[_WATCHER] = Watcher(config)
        config.pluginmanager.register(config.stash[_WATCHER])


@pytest.fixture
def evalbench(request: pytest.FixtureRequest) -> "Evalbench":
    """Lets a test that is marked evalbench ask the model and the judge, and record an answer."""
    from pytest_evalbench.hooks.marked.fixture import CURRENT

    if CURRENT not in request.node.stash:
        pytest.fail('the fixture evalbench needs @pytest.mark.evalbench("NAME")', pytrace=False)
    current: Evalbench = request.node.stash[CURRENT]
    return current


def pytest_terminal_summary(
    config: pytest.Config, terminalreporter: "pytest.TerminalReporter"
) -> None:
    watcher = config.stash.get(_WATCHER, None)
    warning = idle.warning(config) if watcher and watcher.session is None else None
    if warning:
        terminalreporter.line(warning, yellow=True)


def _set_files_aside_if_never_configured(config: pytest.Config) -> None:
    """Moves old reports away when an unknown option or a broken conftest.py ends a run at once."""
    if _CONFIGURED not in config.stash and "PYTEST_XDIST_WORKER" not in os.environ:
        from pytest_evalbench.hooks.options import set_old_files_aside

        set_old_files_aside(config, config.known_args_namespace)
