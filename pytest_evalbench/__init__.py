"""Benchmarks, cases and your own tests as a gate for language models: in pytest, and as `run()`."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = [
    "BenchmarkResult",
    "Evalbench",
    "Gate",
    "ItemResult",
    "Judgment",
    "Reply",
    "RequestFailed",
    "Result",
    "ToolCall",
    "UsageError",
    "__version__",
    "run",
]

_MODULES = {
    "api": ("run",),
    "errors": ("UsageError",),
    "hooks.marked.fixture": ("Evalbench", "Judgment", "RequestFailed"),
    "results": ("BenchmarkResult", "Gate", "ItemResult", "Reply", "Result", "ToolCall"),
    "version": ("__version__",),
}

if TYPE_CHECKING:
    from pytest_evalbench.api import run
    from pytest_evalbench.errors import UsageError
    from pytest_evalbench.hooks.marked.fixture import Evalbench, Judgment, RequestFailed
    from pytest_evalbench.results import BenchmarkResult, Gate, ItemResult, Reply, Result, ToolCall
    from pytest_evalbench.version import __version__
else:  # a type checker that saw this function would accept any misspelt name

    def __getattr__(name: str) -> object:
        # Every pytest run imports this package, so nothing is loaded until it is asked for.
        for module, names in _MODULES.items():
            if name in names:
                return getattr(import_module(f"{__name__}.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
