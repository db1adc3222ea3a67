"""Evaluates one item: alone, beside the model to beat, or head to head with it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from pytest_evalbench.benchmarks.base import Item, PairwiseBenchmark, gather_all
from pytest_evalbench.engine.execution import judge_check
from pytest_evalbench.engine.execution.ask import ItemAsk, Ranks
from pytest_evalbench.engine.execution.reuse import Reuse
from pytest_evalbench.engine.planning.task import Task
from pytest_evalbench.gates.pairing import beside
from pytest_evalbench.gates.validity import FILTERED
from pytest_evalbench.models.base import Fault
from pytest_evalbench.models.participants import Participants, WorkerModels
from pytest_evalbench.results import ItemResult
from pytest_evalbench.text import one_line

_FIRST: Ranks = {"judge": -(10**9)}


class Outcome(NamedTuple):
    result: ItemResult
    fault: Fault | None = None  # what the item failed of


class Evaluator:
    """Of one task. It raises only `OverBudget`: other trouble is an item's result, not a score."""

    def __init__(self, task: Task, participants: Participants, reuse: Reuse) -> None:
        self.costs: list[float] = []  # of each item that was paid for
        self.first_parameters: list[dict[str, Any]] = []  # of each item's first request
        self._task, self._participants, self.reuse = task, participants, reuse

    async def evaluate(self, item: Item, ranks: Ranks, workers: WorkerModels) -> Outcome:
        task = self._task
        asks = [
            ItemAsk(task, self._participants, self.reuse, setup, item, ranks, workers)
            for setup in (task.model, task.against)
            if setup
        ]
        fault = None
        try:
            result = await self._score(item, *asks)
        except Exception as error:
            result, fault = task.blank(item), self._as_fault(error)
        if fault := _failure_of(asks) or fault:
            reason = one_line(str(fault), limit=600)
            result = ItemResult(item.id, "error", reason=reason, traceback=fault.traceback)
            if fault.kind == "filtered":
                result = replace(result, properties={FILTERED: True})
        if cost := sum(ask.cost for ask in asks):
            self.costs.append(cost)
        self.first_parameters += asks[0].sent[:1]
        return Outcome(self._with_transcript(result, item, asks), fault)

    async def check_judge(
        self, results: Sequence[ItemResult], workers: WorkerModels
    ) -> judge_check.Check | None:
        task, reuse = self._task, self.reuse
        ask = ItemAsk(task, self._participants, reuse, task.model, None, _FIRST, workers)
        return await judge_check.check(task, results, reuse.inherited, ask)

    async def _score(self, item: Item, ours: ItemAsk, theirs: ItemAsk | None = None) -> ItemResult:
        benchmark = self._task.benchmark
        if isinstance(benchmark, PairwiseBenchmark) and self._task.head_to_head:
            opposing = self._answer_to_beat(benchmark, item, theirs)
            answer, other = await gather_all(benchmark.pairwise_answer(item, ours), opposing)
            result = _checked(await benchmark.pairwise_score(item, answer, other, ours), item)
            return replace(result, reference=other)
        if not theirs:
            return _checked(await benchmark.evaluate(item, ours), item)
        both = await gather_all(benchmark.evaluate(item, ours), benchmark.evaluate(item, theirs))
        result, other_result = (_checked(each, item) for each in both)
        if other_result.status == "error":
            raise Fault("rejected", "model to beat", other_result.reason or "")
        own = (replace(r, role="model") if r.role == "against" else r for r in theirs.replies)
        return replace(result, baseline=replace(other_result, replies=tuple(own)))

    async def _answer_to_beat(
        self, benchmark: PairwiseBenchmark[Any], item: Item, ask: ItemAsk | None
    ) -> str:
        if not ask:
            if item.id not in self._task.stored_answers:
                raise Fault("rejected", "the file of --eval-against has no answer to this item")
            return self._task.stored_answers[item.id]
        if not benchmark.pairwise_can_oppose(answer := await benchmark.pairwise_answer(item, ask)):
            self.reuse.drop(ask.lookups)  # so that --eval-resume asks again
            cause = "model to beat: an empty or failed answer, which cannot be beaten"
            advice = "Check --eval-against, and the cap in --eval-against-config"
            raise Fault("rejected", cause, advice=advice)
        return answer

    def _with_transcript(
        self, result: ItemResult, item: Item, asks: Sequence[ItemAsk]
    ) -> ItemResult:
        task = self._task
        replies = [reply for ask in asks[: 1 + task.head_to_head] for reply in ask.replies]
        reference = item.reference if isinstance(item.reference, str) else None
        result = replace(
            result,
            properties=result.properties | ({"topic": item.topic} if item.topic else {}),
            prompt=result.prompt or item.prompt,
            reference=result.reference if task.head_to_head else reference,
            replies=tuple(sorted(replies, key=lambda reply: reply.role == "judge")),
            content_hash=task.blank(item).content_hash,
        )
        return beside(result, result.baseline or task.counterparts.get(item.id))

    def _as_fault(self, error: Exception) -> Fault:
        if isinstance(error, Fault):
            return error
        detail = self._participants.redactor.message(str(error))
        return Fault("rejected", f"the benchmark raised {type(error).__name__}", detail)


def _failure_of(asks: Sequence[ItemAsk]) -> Fault | None:
    """The gravest fault that the requests met. With none, a spent budget is raised."""
    failures = [ask.failure for ask in asks if ask.failure]
    faults = [each for each in failures if isinstance(each, Fault)]
    if failures and not faults:
        raise failures[0]
    return max(faults, key=lambda fault: fault.kind == "lasting", default=None)


def _checked(result: ItemResult, item: Item) -> ItemResult:
    """A NaN would compare as no regression, and what JSON cannot hold would cost the report."""
    if result.id != item.id or result.status == "skipped":
        raise ValueError(f"a result with the id {result.id!r} and the status {result.status!r}")
    score = None if result.score is None else float(result.score)
    (result := replace(result, score=score, baseline=None)).check()
    return result
