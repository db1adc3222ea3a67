"""Saves the time that Python would spend on loading libraries, and on taking them apart.

That alters the interpreter, so it is done only in a process in which no code of the user's runs.
"""

import gc
import os
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import entry_points
from pathlib import Path

import pytest

from pytest_evalbench.settings.model_spec import ModelKind, kind_of

_RUNS_ONLY_LIBRARIES = pytest.StashKey[bool]()


@contextmanager
def quick_imports(config: pytest.Config) -> Iterator[None]:
    """Switches off two things that only slow the import of a library.

    pytest's import hook would look at each of them, and compile ours anew to rewrite asserts. The
    garbage collector would walk their classes again and again.
    """
    if not _runs_only_libraries(config):
        yield
        return
    hook: object = config.pluginmanager.rewrite_hook
    finders = list(sys.meta_path)
    sys.meta_path[:] = [finder for finder in finders if finder is not hook]
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
        sys.meta_path[:0] = [finder for finder in finders if finder is hook]


def quick_exit(config: pytest.Config) -> None:
    """Saves about a second, since nothing that is left is then collected or closed."""
    if _runs_only_libraries(config):
        gc.freeze()


def _runs_only_libraries(config: pytest.Config) -> bool:
    if _RUNS_ONLY_LIBRARIES not in config.stash:
        config.stash[_RUNS_ONLY_LIBRARIES] = (
            _asks_only_endpoints(config)
            and config.args_source != config.ArgsSource.ARGS  # a model's run collects no others
            and _has_loaded_only_libraries()
            and not entry_points(group="pytest_evalbench.benchmarks")
        )
    return config.stash[_RUNS_ONLY_LIBRARIES]


def _asks_only_endpoints(config: pytest.Config) -> bool:
    model = config.getoption("eval_model")
    others = [config.getoption(key) or config.getini(key) for key in ("eval_judge", "eval_against")]
    specs = [str(spec).strip() for spec in (model, *others) if spec]
    return bool(model) and all(kind_of(spec) is ModelKind.ENDPOINT for spec in specs)


def _has_loaded_only_libraries() -> bool:
    """Says whether every module is installed: none is a project's test, plugin or script."""
    if not hasattr(sys.modules["__main__"], "__file__"):  # a notebook, or an xdist worker
        return False
    installed = map(sysconfig.get_path, ("stdlib", "purelib", "platlib", "scripts"))
    our_package = Path(__file__).parents[1]
    prefixes = tuple(f"{folder}{os.sep}" for folder in (*installed, our_package))
    # Asking a lazy module for an attribute that it lacks could import more.
    files = (getattr(each, "__dict__", {}).get("__file__") for each in list(sys.modules.values()))
    return all(file.startswith(prefixes) for file in files if isinstance(file, str))
