"""What tests need of the run. They reach it directly, or from an xdist worker over a channel."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import pytest

from pytest_evalbench.decision.endings import Ending, ending_of
from pytest_evalbench.decision.rules import Rules
from pytest_evalbench.records import ItemResult, Key
from pytest_evalbench.records.marked_runs import Listing, MarkedRun


class ItemReport(NamedTuple):
    """All that a generated test needs of its item's result."""

    ending: Ending
    message: str
    traceback: str | None
    properties: dict[str, Any]


class Instructions(NamedTuple):
    """The part of the plan that a process needs to collect and run tests."""

    catalog: dict[str, list[str]]  # the ids of the tests to generate, by benchmark
    marked: dict[str, int]  # the marked tests of the sample by id, with how often each is to run
    has_model: bool = False
    has_judge: bool = False


class Link(Protocol):
    def instructions_for(self, listing: Listing) -> Instructions:
        """Has the run planned, now that its marked tests are known."""

    def note_selection(self, session: pytest.Session, keys: Mapping[str, Key]) -> None:
        """Says which items pytest will run, by their tests' node ids."""

    def wait_for(self, key: Key) -> ItemReport:
        """Waits for the result of a generated test's item."""

    def answer(self, key: Key, repeat: int, question: dict[str, Any]) -> dict[str, Any]:
        """Waits for the answer to a marked test's call of `ask` or `judge`."""

    def ending_of(self, key: Key, runs: Sequence[MarkedRun]) -> Ending:
        """Says how a marked test ends, if these are all of its runs."""


def report_of(benchmark: str, result: ItemResult, rules: Rules) -> ItemReport:
    message = result.reason or result.failure
    if result.advice:
        message += f"\n{result.advice}"
    properties = properties_of(benchmark, result)
    return ItemReport(ending_of(result, rules), message, result.traceback, properties)


def properties_of(benchmark: str, result: ItemResult) -> dict[str, Any]:
    """Returns the properties of an item's test."""
    own = {"benchmark": benchmark, "item_id": result.id, "status": result.status}
    properties = result.with_properties({**own, "score": result.score})
    return {name: value for name, value in properties.items() if value is not None}
