"""Evaluates one item, and turns whatever goes wrong into an error that is not a score."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from pytest_evalbench.benchmarks.base import Item
from pytest_evalbench.engine.execution import judge_check
from pytest_evalbench.engine.execution.ask import ItemAsk, Ranks
from pytest_evalbench.engine.execution.judge_check import JudgeTest
from pytest_evalbench.engine.planning.task import Task
from pytest_evalbench.engine.reuse import TaskCache
from pytest_evalbench.gates.validity import FILTERED
from pytest_evalbench.models.base import Fault
from pytest_evalbench.models.participants import Participants, WorkerModels
from pytest_evalbench.models.setup import Setup
from pytest_evalbench.results import ItemResult, Reply
from pytest_evalbench.summary import JudgeCheck
from pytest_evalbench.text import one_line

_AHEAD_OF_ALL: Ranks = {"judge": -(10**9)}


class Outcome(NamedTuple):
    result: ItemResult
    fault: Fault | None = None  # why the item failed, if it did


class Evaluator:
    """Evaluates the items of one task."""

    def __init__(self, task: Task, participants: Participants, cache: TaskCache) -> None:
        self.cache = cache
        self.costs: list[float] = []  # of each item that was paid for
        self.first_parameters: list[dict[str, Any]] = []  # of each item's first request
        self.judge_test = JudgeTest(task)
        self._task = task
        self._participants = participants

    async def evaluate(self, item: Item, ranks: Ranks, workers: WorkerModels) -> Outcome:
        """Returns the item's outcome. The only exception that it raises is `OverBudget`."""
        comparison = self._task.comparison
        ask = self._new_ask(self._task.model, item, ranks, workers)
        other = None
        if comparison.against:
            other = self._new_ask(comparison.against, item, ranks, workers)
        asks = [ask, other] if other else [ask]

        raised = None
        try:
            result = await comparison.score(self._task.benchmark, item, ask, other)
        except Exception as error:
            raised = self._as_fault(error)
        # A failed request counts even if the benchmark caught its exception.
        fault = _gravest_failure(asks) or raised
        if fault:
            result = _failed(item, fault)
        if raised and fault is raised:  # the replies came, and the benchmark could not use them
            for failed_ask in asks:
                failed_ask.discard_unfinished_verdicts()

        cost = sum(each.cost for each in asks)
        if cost:
            self.costs.append(cost)
        if ask.first_parameters is not None:
            self.first_parameters.append(ask.first_parameters)
        result = self._with_evidence(result, item, comparison.transcript(ask, other))
        return Outcome(comparison.pair(result), fault)

    async def check_judge(
        self, results: Sequence[ItemResult], workers: WorkerModels
    ) -> JudgeCheck | None:
        if self.judge_test.outcome:  # the benchmark had it tested before its first verdict
            return self.judge_test.outcome
        ask = self._new_ask(self._task.model, None, _AHEAD_OF_ALL, workers)
        unchecked_ids = self.cache.ids_with_unchecked_verdicts
        return await judge_check.check(self._task, results, unchecked_ids, ask)

    def _new_ask(
        self, setup: Setup, item: Item | None, ranks: Ranks, workers: WorkerModels
    ) -> ItemAsk:
        return ItemAsk(
            self._task, self._participants, self.cache, self.judge_test, setup, item, ranks, workers
        )

    def _with_evidence(self, result: ItemResult, item: Item, replies: list[Reply]) -> ItemResult:
        """Adds what the reports show of an item, and what pairs it with another run's."""
        properties = dict(result.properties)
        if item.topic:
            properties["topic"] = item.topic
        result = replace(
            result,
            properties=properties,
            prompt=result.prompt or item.prompt,
            reference=self._task.comparison.reference(item, result),
            replies=tuple(replies),
        )
        return self._task.with_plan(item, result)

    def _as_fault(self, error: Exception) -> Fault:
        if isinstance(error, Fault):
            return error
        detail = self._participants.redactor.redact_to_line(str(error))
        return Fault("rejected", f"the benchmark raised {type(error).__name__}", detail)


def _gravest_failure(asks: Sequence[ItemAsk]) -> Fault | None:
    """Returns the worst fault that the requests met. If they only met the budget, raises that."""
    faults = [ask.failure for ask in asks if isinstance(ask.failure, Fault)]
    for fault in faults:
        if fault.kind == "permanent":
            return fault
    if faults:
        return faults[0]
    for ask in asks:
        if ask.failure:
            raise ask.failure
    return None


def _failed(item: Item, fault: Fault) -> ItemResult:
    return ItemResult(
        item.id,
        "error",
        reason=one_line(str(fault), limit=600),
        properties={FILTERED: True} if fault.kind == "filtered" else {},
        traceback=fault.traceback,
    )
