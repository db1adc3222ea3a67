"""Connects the engine to pytest, with a small plugin for each job."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import pytest

from pytest_evalbench.hooks.loading import quick_imports

if TYPE_CHECKING:
    from pytest_evalbench.hooks.collection import Collection
    from pytest_evalbench.hooks.session import Session


def new_session(config: pytest.Config) -> "Session":
    """Loads the engine, and reads the settings."""
    with quick_imports(config):
        from pytest_evalbench.hooks.session import Session
    return Session(config)


def new_collection(config: pytest.Config, load_session: Callable[[], "Session"]) -> "Collection":
    """Loads what a process needs that runs tests. An xdist worker does without the engine."""
    with quick_imports(config):
        from pytest_evalbench.hooks.collection import Collection
    if not hasattr(config, "workerinput"):
        return Collection(config, load_session)
    from pytest_evalbench.hooks.worker import Worker

    worker = Worker(config)
    config.pluginmanager.register(worker)
    return Collection(config, lambda: worker)
