"""What the watcher notes while pytest collects. Every pytest run loads this file."""

from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from pytest_evalbench.records.marked_runs import MarkedTest


class Found:
    def __init__(self) -> None:
        self.marked: list[pytest.Item] = []
        # The nodes of the modules from which an id as an argument picked some tests.
        self.beside_ids: list[pytest.Item | pytest.Collector] = []
        self.files: list[str] = []  # the node ids of those that pytest looked into
        self.uncollected: list[pytest.CollectReport] = []  # what was skipped, or failed to import
        self.missing: list[MarkedTest] = []  # the baseline's tests in those
        self.has_lost_all = False  # it found no marked test, though the baseline guards some
