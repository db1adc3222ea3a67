"""The hook that a `conftest.py` or a plugin can implement."""

from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from pytest_evalbench.results import Result


@pytest.hookspec
def pytest_evalbench_result(result: "Result", config: pytest.Config) -> None:
    """Called once with the finished result, passed or not, after its files are written.

    Under xdist it is called on the controller alone. An exception fails the run.
    """
