"""What tests need of the run. They reach it directly, or from an xdist worker over a channel."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple, Protocol

import pytest

from pytest_evalbench.results import Key
from pytest_evalbench.results.marked import Listing


class ItemOutcome(NamedTuple):
    """All that a generated test needs of its item's result."""

    kind: Literal["pass", "fail", "xfail", "skip"]
    message: str
    traceback: str | None
    properties: dict[str, Any]


class MarkedRules(NamedTuple):
    """How the tests of one marked benchmark are to be run."""

    sample: list[str]  # the ids of those that run
    any_may_fail: bool  # whether a gate on the whole benchmark decides, and not each test
    paired: dict[str, str | None]  # those that a baseline has, with the hash of their prompt there


class Instructions(NamedTuple):
    """The part of the plan that a process needs to collect and run tests."""

    catalog: dict[str, list[str]]  # the ids of the tests to generate, by benchmark
    marked: dict[str, MarkedRules]
    repeats: int = 1
    has_model: bool = False
    has_judge: bool = False


class Link(Protocol):
    def instructions_for(self, listing: Listing) -> Instructions:
        """Has the run planned, now that its marked tests are known."""

    def note_selection(self, session: pytest.Session, keys: Mapping[str, Key]) -> None:
        """Says which items pytest will run, by their tests' node ids."""

    def wait_for(self, key: Key) -> ItemOutcome:
        """Waits for the result of a generated test's item."""

    def answer(self, key: Key, sample: int, question: dict[str, Any]) -> dict[str, Any]:
        """Waits for the answer to a marked test's call of `ask` or `judge`."""
