"""EQ-Bench and Arena-Hard as pytest tests, and as `run()`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pytest_evalbench.api import run
    from pytest_evalbench.errors import UsageError
    from pytest_evalbench.results import Result
    from pytest_evalbench.version import __version__

__all__ = ["Result", "UsageError", "__version__", "run"]

_LAZY = {"run": "api", "Result": "results", "UsageError": "errors", "__version__": "version"}


def __getattr__(name: str) -> Any:
    # Every pytest run imports this package, so nothing is loaded until it is asked for.
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_LAZY[name]}"), name)
