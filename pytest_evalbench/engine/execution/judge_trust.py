"""Tests a task's judge, and knows whether it can be trusted."""

import asyncio
from collections.abc import Collection, Sequence
from typing import Literal

from pytest_evalbench.benchmarks.base import Ask, PairwiseBenchmark
from pytest_evalbench.benchmarks.scoring import Scoring
from pytest_evalbench.decision.repeats import each_repeat
from pytest_evalbench.engine.planning.comparisons import RecordingAsk
from pytest_evalbench.engine.planning.task import Task
from pytest_evalbench.engine.reuse import Trust
from pytest_evalbench.records import TIE_SCORE, ItemResult
from pytest_evalbench.records.item import evaluated_only

_MOST_REJUDGED = 4
_STALE = (
    "verdicts from the cache came from a judge that did not judge as this one does; "
    "they were dropped, so run again with --eval-resume"
)


class JudgeTrust:
    """The judge is tested at most once: before its first ruling, or after doubtful verdicts."""

    def __init__(self, task: Task) -> None:
        self._task = task
        self._benchmark = task.benchmark
        self._lock = asyncio.Lock()
        # "stale" means that the verdicts from the cache were given when the judge did not work.
        self._state: Literal["untested", "passed", "failed", "stale"] = "untested"

    @property
    def can_be_tested(self) -> bool:
        return getattr(self._benchmark.check_judge, "__func__", None) is not Scoring.check_judge

    async def test_beforehand(self, ask: RecordingAsk) -> bool:
        """Says whether the judge works, for a benchmark that asks before it relies on it."""
        async with self._lock:
            if self._state == "untested":
                await self._test([], ask)
                ask.discard_replies()  # a resumed run must test the judge as it is then
        return self._state == "passed"

    async def test_if_in_doubt(
        self, items: Sequence[ItemResult], untested_ids: Collection[str], ask: Ask
    ) -> None:
        """Tests the judge of a gated task whose verdicts look suspicious.

        `untested_ids` are the items whose verdicts came from the cache, from a judge never tested.
        """
        if self._state != "untested" or not self._task.gated:
            return
        judged = _judged(items)
        doubt = self._benchmark.doubt_judge(judged)
        cached = [result for result in judged if result.id in untested_ids]
        if (doubt or len(cached) > _MOST_REJUDGED) and await self._are_stale(cached, ask):
            self._state = "stale"
        elif doubt:
            await self._test(judged, ask)

    def why_broken(self, items: Sequence[ItemResult]) -> str | None:
        """Returns why the judge makes the benchmark invalid, if it has failed its test."""
        if self._state != "failed":
            return None
        doubt = self._benchmark.doubt_judge(_judged(items))
        subject = f"{doubt.reason}, and" if doubt else "the judge"
        if not self.can_be_tested:
            return f"{subject} cannot be tested, since the benchmark defines no check_judge"
        return f"{subject} {self._benchmark.judge_failure}; check --eval-judge"

    def open_doubt(self, items: Sequence[ItemResult]) -> str | None:
        """Returns why no gate may rely on the judge's verdicts, though it has failed no test."""
        if self._state == "stale":
            return _STALE
        judged = _judged(items)
        doubt = (
            self._benchmark.doubt_judge(judged) if judged and self._state == "untested" else None
        )
        return doubt.unresolved if doubt else None

    def notes(self, items: Sequence[ItemResult]) -> list[str]:
        if self._state == "passed" and self._benchmark.doubt_judge(_judged(items)):
            return ["the judge passed a check on known pairs"]
        return []

    def for_later_runs(self, items: Sequence[ItemResult]) -> Trust:
        """Says how far later runs may rely on the verdicts behind these results."""
        if self._state != "untested":
            return "sound" if self._state == "passed" else "broken"
        judged = _judged(items)
        if not judged:
            return "doubted"
        try:
            doubt = self._benchmark.doubt_judge(judged)
        except Exception:  # a bug in a benchmark must not lose the result
            return "doubted"
        if not doubt:
            return "sound"
        return "broken" if doubt.strong else "doubted"

    async def _test(self, judged: Sequence[ItemResult], ask: Ask) -> None:
        self._state = "passed" if await self._benchmark.check_judge(judged, ask) else "failed"

    async def _are_stale(self, cached: Sequence[ItemResult], ask: Ask) -> bool:
        """Says whether today's judge contradicts suspicious verdicts from the cache.

        A test of today's judge says nothing of yesterday's, so a few items are judged again.
        """
        benchmark = self._benchmark
        if not isinstance(benchmark, PairwiseBenchmark):
            return False
        if not cached or not benchmark.doubt_judge(cached):
            return False

        items = {item.id: item for item in self._task.ordered}
        suspicious = [result for result in cached if benchmark.doubt_judge([result])]
        rejudged = suspicious[:_MOST_REJUDGED]
        changed = 0
        for old in rejudged:
            answer = old.output.as_text() if old.output else ""
            new = await benchmark.pairwise_score(items[old.id], answer, old.reference or "", ask)
            if new.status == "scored" and _winner(new) != _winner(old):
                changed += 1
        return bool(rejudged) and changed >= len(rejudged) / 2


def _judged(items: Sequence[ItemResult]) -> list[ItemResult]:
    return evaluated_only(each_repeat(items))


def _winner(result: ItemResult) -> str | None:
    if result.score is None or result.score == TIE_SCORE:
        return None
    return "model" if result.score > TIE_SCORE else "opponent"
