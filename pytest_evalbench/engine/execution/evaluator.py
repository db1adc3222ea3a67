"""Evaluates one item, and turns whatever goes wrong into an error that is not a score."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from pytest_evalbench.benchmarks.base import Benchmark, Item, gather_all
from pytest_evalbench.decision.guard import needs_another_try, with_guard
from pytest_evalbench.decision.repeats import merge_repeats
from pytest_evalbench.engine.execution.ask import AHEAD_OF_ALL, ItemAsk, Ranks
from pytest_evalbench.engine.execution.further_tries import Evaluation, FurtherTries
from pytest_evalbench.engine.execution.judge_trust import JudgeTrust
from pytest_evalbench.engine.planning.comparisons import Comparison
from pytest_evalbench.engine.planning.task import Task
from pytest_evalbench.engine.reuse import TaskCache
from pytest_evalbench.models.base import Fault
from pytest_evalbench.models.participants import Participants, WorkerModels
from pytest_evalbench.models.setup import Setup
from pytest_evalbench.records import ItemResult, Reply
from pytest_evalbench.records.item import FILTERED, flaws_of
from pytest_evalbench.text import one_line


class Evaluator:
    """Evaluates the items of one task."""

    def __init__(self, task: Task, participants: Participants, cache: TaskCache) -> None:
        self.cache = cache
        self.costs: list[float] = []  # of each item that was paid for
        self.first_parameters: list[dict[str, Any]] = []  # of each item's first request
        self.judge_trust = JudgeTrust(task)
        self._task = task
        self._participants = participants
        self._further_tries = FurtherTries(task.rules)

    async def evaluate(self, item: Item, ranks: Ranks, workers: WorkerModels) -> Evaluation:
        """Returns the item's result. The only exception that it raises is `OverBudget`."""
        asks: list[ItemAsk] = []
        evaluate_once = partial(self._evaluate_once, item, ranks, workers, asks)
        try:
            result, fault = await self._evaluate_repeats(evaluate_once)
            if not (needs_another_try(result) and self._task.can_ask_again):
                return Evaluation(result, fault)
            # Only the model is asked again, even if there is a model to beat.
            return await self._further_tries.decide(result, partial(evaluate_once, Comparison()))
        finally:
            self.note_spending(asks)

    async def _evaluate_repeats(
        self, evaluate_once: Callable[[Comparison, int], Awaitable[Evaluation]]
    ) -> Evaluation:
        task = self._task
        numbers = range(1, task.settings.repeats + 1)
        work = [evaluate_once(task.comparison, number) for number in numbers]
        evaluations = [await work[0]] if len(work) == 1 else await gather_all(*work)
        repeats = [evaluation.result for evaluation in evaluations]
        result = with_guard(task.comparison.pair(merge_repeats(repeats)), task.rules)
        return Evaluation(result, _gravest([evaluation.fault for evaluation in evaluations]))

    def note_spending(self, asks: Sequence[ItemAsk]) -> None:
        """Records what all the requests for one item cost, and what the first of them sent."""
        cost = sum(ask.cost for ask in asks)
        if cost:
            self.costs.append(cost)
        if asks and asks[0].first_parameters is not None:
            self.first_parameters.append(asks[0].first_parameters)

    async def _evaluate_once(
        self,
        item: Item,
        ranks: Ranks,
        workers: WorkerModels,
        all_asks: list[ItemAsk],
        comparison: Comparison,
        repeat: int,
    ) -> Evaluation:
        """Evaluates one repeat of an item, and adds the `Ask` of each model to `all_asks`."""
        benchmark = self._task.benchmark
        assert isinstance(benchmark, Benchmark)
        ask = self.new_ask(self._task.model, item, ranks, workers, repeat)
        other = None
        if comparison.against:
            other = self.new_ask(comparison.against, item, ranks, workers, repeat)
        asks = [ask, other] if other else [ask]
        all_asks += asks

        raised = None
        try:
            result = await comparison.score(benchmark, item, ask, other)
        except Exception as error:
            raised = self._as_fault(error)
        # A failed request counts even if the benchmark caught its exception.
        fault = _failure_of_requests(asks)
        if raised and not fault:  # the replies came, and the benchmark could not use them
            fault = raised
            for failed_ask in asks:
                failed_ask.discard_unfinished_verdicts()
        if fault:
            finding = benchmark.result_of_fault(item, fault) if fault.role == "model" else None
            if finding:
                result, fault = finding, None
            else:
                result = _failed(item, fault)
        advice = self._task.dataset.advice.get(item.topic or "")
        if advice and (
            (result.failed_checks and not result.advice) or (fault and fault.kind == "rejected")
        ):
            result = replace(result, advice=advice)
        return Evaluation(
            self.with_evidence(result, item, comparison.transcript(ask, other)), fault
        )

    async def test_judge_if_in_doubt(
        self, items: Sequence[ItemResult], workers: WorkerModels
    ) -> None:
        ask = self.new_ask(self._task.model, None, AHEAD_OF_ALL, workers)
        await self.judge_trust.test_if_in_doubt(items, self.cache.ids_with_untested_verdicts, ask)

    def new_ask(
        self, setup: Setup, item: Item | None, ranks: Ranks, workers: WorkerModels, repeat: int = 1
    ) -> ItemAsk:
        return ItemAsk(
            task=self._task,
            participants=self._participants,
            cache=self.cache,
            judge_trust=self.judge_trust,
            answering=setup,
            item=item,
            ranks=ranks,
            workers=workers,
            repeat=repeat,
        )

    def with_evidence(self, result: ItemResult, item: Item, replies: list[Reply]) -> ItemResult:
        """Adds what the reports show of an item, and what pairs it with another run's.

        Every result comes through here once it has been checked, so this is where secrets go.
        """
        result = replace(
            result,
            reference=self._task.comparison.reference(item, result),
            replies=tuple(replies),
            flaws=flaws_of(replies),
        )
        result = self._participants.redactor.redact_all(result)
        topic = {"topic": item.topic} if item.topic else {}
        result = result.with_fields(
            prompt=result.prompt or item.prompt, properties=result.properties | topic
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
        cause=one_line(fault.what, limit=600),
        advice=fault.advice or None,
    )
