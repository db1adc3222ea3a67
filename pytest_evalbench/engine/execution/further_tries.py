"""Asks a task's failing guarded cases again, a few at a time, for as long as that is of use."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from pytest_evalbench.decision.guard import (
    ENOUGH_BROKEN,
    is_worth_trying_more,
    needs_another_try,
    with_guard,
)
from pytest_evalbench.decision.repeats import times_asked, with_further_try
from pytest_evalbench.decision.rules import BenchmarkRules
from pytest_evalbench.models.base import Fault
from pytest_evalbench.records import ItemResult


class Evaluation(NamedTuple):
    result: ItemResult
    fault: Fault | None = None  # why the item failed, if it did


class FurtherTries:
    def __init__(self, rules: BenchmarkRules) -> None:
        self._rules = rules
        self._broken = 0
        self._under_way = 0
        self._one_has_ended = asyncio.Event()

    async def decide(
        self, item: ItemResult, try_once: Callable[[int], Awaitable[Evaluation]]
    ) -> Evaluation:
        """Returns the item with its further tries. `try_once` takes the number of a try."""
        while self._under_way and not self._has_room():
            self._one_has_ended.clear()
            await self._one_has_ended.wait()
        if not self._has_room():
            return Evaluation(item)

        self._under_way += 1
        fault = None
        try:
            while needs_another_try(item):
                result, fault = await try_once(times_asked(item) + 1)
                item = with_guard(with_further_try(item, result), self._rules)
            self._broken += item.broken
        finally:
            self._under_way -= 1
            self._one_has_ended.set()
        return Evaluation(item, fault)

    def _has_room(self) -> bool:
        """Says whether one more case is worth trying, even if all those under way are broken."""
        at_worst = self._broken + self._under_way
        return self._under_way < ENOUGH_BROKEN and is_worth_trying_more(at_worst, self._rules)
