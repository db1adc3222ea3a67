"""Evaluates one item: alone, beside the model to beat, or head to head with it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from pytest_evalbench.benchmarks.base import Item, PairwiseBenchmark, see_through
from pytest_evalbench.engine import judge_check
from pytest_evalbench.engine.ask import ItemAsk, Ranks, Resources
from pytest_evalbench.engine.participants import WorkerModels
from pytest_evalbench.engine.plan import Plan
from pytest_evalbench.engine.task import Task
from pytest_evalbench.gates.pairing import beside
from pytest_evalbench.models.base import Fault
from pytest_evalbench.models.setup import Setup
from pytest_evalbench.results import ItemResult
from pytest_evalbench.text import one_line

_FIRST: Ranks = {"judge": -(10**9)}


class Outcome(NamedTuple):
    result: ItemResult
    fault: Fault | None = None  # what the item failed of


class Evaluator:
    """Raises only `OverBudget`: any other trouble is the item's result, and never its score."""

    def __init__(self, plan: Plan, resources: Mapping[str, Resources]) -> None:
        # By benchmark: the cost of each item paid for, and the parameters that all were sent.
        self.costs: dict[str, list[float]] = defaultdict(list)
        self.parameters: dict[str, dict[str, Any] | None] = {}
        self._plan, self._resources = plan, resources

    async def evaluate(
        self, task: Task, item: Item, ranks: Ranks, workers: WorkerModels
    ) -> Outcome:
        def ask_of(setup: Setup) -> ItemAsk:
            return ItemAsk(self._resources[task.name], setup, item, ranks, workers)

        ours, against = ask_of(self._plan.model), self._plan.against
        theirs = ask_of(against) if against else None
        asks = [ours, theirs] if theirs else [ours]
        fault = None
        try:
            result = await self._score(task, item, ours, theirs)
        except Exception as error:
            result, fault = task.blank(item), self._as_fault(task, error)
        if fault := _failure_of(asks) or fault:
            reason = one_line(str(fault), limit=600)
            result = ItemResult(item.id, "error", reason=reason, traceback=fault.traceback)
        self._note_spending(task, asks)
        replies = [*ours.replies, *(theirs.replies if theirs and task.head_to_head else ())]
        reference = item.reference if isinstance(item.reference, str) else None
        result = replace(
            result,
            properties=result.properties | ({"topic": item.topic} if item.topic else {}),
            prompt=result.prompt or item.prompt,
            reference=result.reference if task.head_to_head else reference,
            replies=tuple(sorted(replies, key=lambda reply: reply.role == "judge")),
            content_hash=task.blank(item).content_hash,
        )
        return Outcome(beside(result, result.baseline or task.counterparts.get(item.id)), fault)

    async def check_judge(
        self, task: Task, results: Sequence[ItemResult], workers: WorkerModels
    ) -> judge_check.Check | None:
        resources = self._resources[task.name]
        ask = ItemAsk(resources, self._plan.model, None, _FIRST, workers)
        return await judge_check.check(task, results, resources.reuse.inherited, ask)

    async def _score(
        self, task: Task, item: Item, ours: ItemAsk, theirs: ItemAsk | None
    ) -> ItemResult:
        benchmark = task.benchmark
        if isinstance(benchmark, PairwiseBenchmark) and task.head_to_head:
            opposing = _answer_to_beat(benchmark, item, theirs) if theirs else _stored(task, item)
            answer, other = await see_through(benchmark.pairwise_answer(item, ours), opposing)
            result = _checked(await benchmark.pairwise_score(item, answer, other, ours), item)
            return replace(result, reference=other)
        if not theirs:
            return _checked(await benchmark.evaluate(item, ours), item)
        both = await see_through(benchmark.evaluate(item, ours), benchmark.evaluate(item, theirs))
        result, other_result = (_checked(each, item) for each in both)
        if other_result.status == "error":
            raise Fault("rejected", "model to beat", other_result.reason or "")
        own = (replace(r, role="model") if r.role == "against" else r for r in theirs.replies)
        return replace(result, baseline=replace(other_result, replies=tuple(own)))

    def _as_fault(self, task: Task, error: Exception) -> Fault:
        if isinstance(error, Fault):
            return error
        detail = self._resources[task.name].participants.redactor.message(str(error))
        return Fault("rejected", f"the benchmark raised {type(error).__name__}", detail)

    def _note_spending(self, task: Task, asks: Sequence[ItemAsk]) -> None:
        if cost := sum(ask.cost for ask in asks):
            self.costs[task.name].append(cost)
        if (sent := asks[0].first_parameters) is not None:
            same = self.parameters.setdefault(task.name, sent) == sent
            self.parameters[task.name] = sent if same else None


def _failure_of(asks: Sequence[ItemAsk]) -> Fault | None:
    """The gravest fault that the requests met. With none, a spent budget is raised."""
    failures = [ask.failure for ask in asks if ask.failure]
    faults = [each for each in failures if isinstance(each, Fault)]
    if failures and not faults:
        raise failures[0]
    return max(faults, key=lambda fault: fault.kind == "lasting", default=None)


async def _answer_to_beat(benchmark: PairwiseBenchmark[Any], item: Item, ask: ItemAsk) -> str:
    if not (answer := await benchmark.pairwise_answer(item, ask)).strip():
        ask.resources.reuse.drop(ask.lookups)  # so that --eval-resume asks again
        advice = "Check --eval-against, and the cap in --eval-against-config"
        raise Fault(
            "rejected", "model to beat: an empty answer, which cannot be beaten", advice=advice
        )
    return answer


async def _stored(task: Task, item: Item) -> str:
    if not (answer := (task.stored_answers or {}).get(item.id)):
        raise Fault("rejected", "the file of --eval-against has no answer to this item")
    return answer


def _checked(result: ItemResult, item: Item) -> ItemResult:
    """A NaN would compare as no regression, and what JSON cannot hold would cost the report."""
    if result.id != item.id or result.status == "skipped":
        raise ValueError(f"a result with the id {result.id!r} and the status {result.status!r}")
    score = None if result.score is None else float(result.score)
    (result := replace(result, score=score, baseline=None)).check()
    return result
