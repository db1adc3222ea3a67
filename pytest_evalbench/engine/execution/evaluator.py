"""Evaluates one item, and turns whatever goes wrong into an error that is not a score."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from pytest_evalbench.benchmarks.base import Item, gather_all
from pytest_evalbench.benchmarks.repeats import merge_samples
from pytest_evalbench.engine.execution import judge_check
from pytest_evalbench.engine.execution.ask import ItemAsk, Ranks
from pytest_evalbench.engine.execution.judge_check import JudgeTest
from pytest_evalbench.engine.planning.task import Task
from pytest_evalbench.engine.reuse import TaskCache
from pytest_evalbench.gates.validity import FILTERED
from pytest_evalbench.models.base import Fault
from pytest_evalbench.models.flaws import flaws_of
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
        samples = range(1, self._task.settings.repeats + 1)
        asks: list[ItemAsk] = []
        work = [self._evaluate_once(item, sample, ranks, workers, asks) for sample in samples]
        try:
            outcomes = [await work[0]] if len(work) == 1 else await gather_all(*work)
        finally:
            self.note_spending(asks)
        result = merge_samples([outcome.result for outcome in outcomes])
        fault = _gravest([outcome.fault for outcome in outcomes])
        return Outcome(self._task.comparison.pair(result), fault)

    def note_spending(self, asks: Sequence[ItemAsk]) -> None:
        """Records what all the requests for one item cost, and what the first of them sent."""
        cost = sum(ask.cost for ask in asks)
        if cost:
            self.costs.append(cost)
        if asks and asks[0].first_parameters is not None:
            self.first_parameters.append(asks[0].first_parameters)

    async def _evaluate_once(
        self, item: Item, sample: int, ranks: Ranks, workers: WorkerModels, all_asks: list[ItemAsk]
    ) -> Outcome:
        """Evaluates one sample of an item, and adds the `Ask` of each model to `all_asks`."""
        comparison = self._task.comparison
        ask = self.new_ask(self._task.model, item, ranks, workers, sample)
        other = None
        if comparison.against:
            other = self.new_ask(comparison.against, item, ranks, workers, sample)
        asks = [ask, other] if other else [ask]
        all_asks += asks

        raised = None
        try:
            result = await comparison.score(self._task.benchmark, item, ask, other)
        except Exception as error:
            raised = self._as_fault(error)
        # A failed request counts even if the benchmark caught its exception.
        fault = _failure_of_requests(asks)
        if raised and not fault:  # the replies came, and the benchmark could not use them
            fault = raised
            for failed_ask in asks:
                failed_ask.discard_unfinished_verdicts()
        if fault:
            result = _failed(item, fault)
        return Outcome(self.with_evidence(result, item, comparison.transcript(ask, other)), fault)

    async def check_judge(
        self, results: Sequence[ItemResult], workers: WorkerModels
    ) -> JudgeCheck | None:
        if self.judge_test.outcome:  # the benchmark had it tested before its first verdict
            return self.judge_test.outcome
        ask = self.new_ask(self._task.model, None, _AHEAD_OF_ALL, workers)
        unchecked_ids = self.cache.ids_with_unchecked_verdicts
        return await judge_check.check(self._task, results, unchecked_ids, ask)

    def new_ask(
        self, setup: Setup, item: Item | None, ranks: Ranks, workers: WorkerModels, sample: int = 1
    ) -> ItemAsk:
        return ItemAsk(
            task=self._task,
            participants=self._participants,
            cache=self.cache,
            judge_test=self.judge_test,
            answering=setup,
            item=item,
            ranks=ranks,
            workers=workers,
            sample=sample,
        )

    def with_evidence(self, result: ItemResult, item: Item, replies: list[Reply]) -> ItemResult:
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
            flaws=flaws_of([reply for reply in replies if reply.role == "model"]),
        )
        return self._task.with_plan(item, result)

    def _as_fault(self, error: Exception) -> Fault:
        if isinstance(error, Fault):
            return error
        detail = self._participants.redactor.redact_to_line(str(error))
        return Fault("rejected", f"the benchmark raised {type(error).__name__}", detail)


def _failure_of_requests(asks: Sequence[ItemAsk]) -> Fault | None:
    """Returns the worst fault that the requests met. If they only met the budget, raises that."""
    fault = _gravest([ask.failure for ask in asks if isinstance(ask.failure, Fault)])
    if fault:
        return fault
    for ask in asks:
        if ask.failure:
            raise ask.failure
    return None


def _gravest(faults: Sequence[Fault | None]) -> Fault | None:
    real_faults = [fault for fault in faults if fault]
    for fault in real_faults:
        if fault.kind == "permanent":
            return fault
    return real_faults[0] if real_faults else None


def _failed(item: Item, fault: Fault) -> ItemResult:
    return ItemResult(
        item.id,
        "error",
        reason=one_line(str(fault), limit=600),
        properties={FILTERED: True} if fault.kind == "filtered" else {},
        traceback=fault.traceback,
        blamed=fault.role,
        advice=fault.advice or None,
    )
