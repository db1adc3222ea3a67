"""What tests need of the run. They reach it directly, or from an xdist worker over a channel."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import pytest

from pytest_evalbench.decision.endings import Ending, ending_of
from pytest_evalbench.decision.guard import has_failed_a_try
from pytest_evalbench.decision.rules import BenchmarkRules
from pytest_evalbench.records import ItemResult, Key
from pytest_evalbench.records.marked_runs import Listing, MarkedRun
from pytest_evalbench.wording.tries import tries_in_words


class ItemReport(NamedTuple):
    """All that a test needs of its item's result."""

    ending: Ending
    message: str
    traceback: str | None
    properties: dict[str, Any]
    tries: str = ""  # in words, if it is a guarded case that failed
    runs_again: bool = False  # for a marked test; its ending may then still change


class Instructions(NamedTuple):
    """The part of the plan that a process needs to collect and run tests."""

    catalog: dict[str, list[str]]  # the ids of the tests to generate, by benchmark
    marked: dict[str, int]  # the marked tests of the sample by id, with how often each is to run
    guarded: tuple[str, ...] = ()  # those of them that may get further tries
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

    def report_so_far(self, key: Key, runs: Sequence[MarkedRun]) -> ItemReport:
        """Says how a marked test stands after these runs."""


def report_of(
    benchmark: str, result: ItemResult, rules: BenchmarkRules, runs_again: bool = False
) -> ItemReport:
    message = result.reason or result.failure
    if not message and result.broken and result.baseline:
        message = (
            f"it scores {result.score:g}, and scored {result.baseline.score:g} in the baseline"
        )
    if result.advice:
        message += f"\n{result.advice}"
    ending, tries = ending_of(result, rules, runs_again), tries_in_words(result)

    own = {
        "benchmark": benchmark,
        "item_id": result.id,
        "status": result.status,
        "score": result.score,
    }
    if result.guarded and has_failed_a_try(result):
        own |= {"broken": result.broken, "tries": result.tries}
    properties = {k: v for k, v in result.with_properties(own).items() if v is not None}
    return ItemReport(ending, message, result.traceback, properties, tries, runs_again)
