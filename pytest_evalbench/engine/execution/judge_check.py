"""Tests a judge: before its first verdict, or afterwards if its verdicts look suspicious."""

import asyncio
from collections.abc import Collection, Sequence

from pytest_evalbench.benchmarks.base import Ask, PairwiseBenchmark
from pytest_evalbench.benchmarks.repeats import each_sample
from pytest_evalbench.benchmarks.scoring import evaluated_only
from pytest_evalbench.comparisons.forms import RecordingAsk
from pytest_evalbench.engine.planning.task import Task
from pytest_evalbench.engine.reuse import Trust
from pytest_evalbench.results import TIE_SCORE, ItemResult
from pytest_evalbench.summary import JudgeCheck

_MOST_REJUDGED = 4


class JudgeTest:
    """Tests the judge once, for a benchmark that asks for that before it relies on a verdict."""

    def __init__(self, task: Task) -> None:
        self.outcome: JudgeCheck | None = None
        self._task = task
        self._lock = asyncio.Lock()

    async def passes(self, ask: RecordingAsk) -> bool:
        async with self._lock:
            if self.outcome is None:
                passed = await self._task.benchmark.check_judge([], ask)
                self.outcome = "passed" if passed else "failed"
                ask.discard_replies()  # a resumed run must test the judge as it is then
        return self.outcome == "passed"


async def check(
    task: Task, results: Sequence[ItemResult], unchecked_ids: Collection[str], ask: Ask
) -> JudgeCheck | None:
    """Tests the judge of a gated task if it is in doubt. Returns `None` if no test was needed.

    `unchecked_ids` are the items whose verdicts came from the cache, from a judge never tested.
    """
    if not task.gated:
        return None
    evaluated = evaluated_only(each_sample(results))
    doubt = task.benchmark.doubt_judge(evaluated)
    unchecked = [result for result in evaluated if result.id in unchecked_ids]
    if (doubt or len(unchecked) > _MOST_REJUDGED) and await _are_stale(task, unchecked, ask):
        return "stale"
    if not doubt:
        return None
    return "passed" if await task.benchmark.check_judge(evaluated, ask) else "failed"


def trust(task: Task, results: Sequence[ItemResult], check: JudgeCheck | None) -> Trust:
    """Says how far later runs may rely on the verdicts behind these results."""
    if check:
        return "sound" if check == "passed" else "broken"
    evaluated = evaluated_only(each_sample(results))
    if not evaluated:
        return "doubted"
    try:
        doubt = task.benchmark.doubt_judge(evaluated)
    except Exception:  # a bug in a benchmark must not lose the result
        return "doubted"
    if not doubt:
        return "sound"
    return "broken" if doubt.strong else "doubted"


async def _are_stale(task: Task, cached: Sequence[ItemResult], ask: Ask) -> bool:
    """Says whether today's judge contradicts suspicious verdicts from the cache.

    A test of today's judge says nothing of yesterday's, so a few of their items are judged again.
    """
    benchmark = task.benchmark
    if not isinstance(benchmark, PairwiseBenchmark):
        return False
    if not cached or not benchmark.doubt_judge(cached):
        return False
    items = {item.id: item for item in task.ordered}
    suspicious = [result for result in cached if benchmark.doubt_judge([result])]
    rejudged = suspicious[:_MOST_REJUDGED]
    changed = 0
    for old in rejudged:
        item = items[old.id]
        answer = old.output.as_text() if old.output else ""
        new = await benchmark.pairwise_score(item, answer, old.reference or "", ask)
        if new.status == "scored" and _winner(new) != _winner(old):
            changed += 1
    return bool(rejudged) and changed >= len(rejudged) / 2


def _winner(result: ItemResult) -> str | None:
    if result.score is None or result.score == TIE_SCORE:
        return None
    return "model" if result.score > TIE_SCORE else "opponent"
