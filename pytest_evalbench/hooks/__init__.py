"""pytest's side: one small plugin for each job, registered only when there is a model."""

import pytest

from pytest_evalbench.hooks.loading import quick_imports


def activate(config: pytest.Config) -> None:
    """Each role imports its own side, so that a worker does not load the engine."""
    with quick_imports(config):
        if hasattr(config, "workerinput"):
            from pytest_evalbench.hooks.worker import register
        else:
            from pytest_evalbench.hooks.setup import register
    register(config)
