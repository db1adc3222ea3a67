"""Connects the engine to pytest, with a small plugin for each job."""

import pytest

from pytest_evalbench.hooks.loading import quick_imports


def activate(config: pytest.Config) -> None:
    """Registers the plugins. An xdist worker gets its own, so that it need not load the engine."""
    with quick_imports(config):
        if hasattr(config, "workerinput"):
            from pytest_evalbench.hooks.worker import register
        else:
            from pytest_evalbench.hooks.setup import register
    register(config)
