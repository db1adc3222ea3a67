"""Decides `--eval-rule-out`, by weighing a run's items in their planned order."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from pytest_evalbench.benchmarks.scoring import Scoring, observations
from pytest_evalbench.comparisons.change import unreadable_rose
from pytest_evalbench.comparisons.forms import Comparison
from pytest_evalbench.comparisons.scale import Scale
from pytest_evalbench.results import BenchmarkResult, ItemResult, Verdict
from pytest_evalbench.results.usable import why_unusable
from pytest_evalbench.stats.drop import Decision, DropTest
from pytest_evalbench.stats.intervals import Estimate, Observation


class DropDecision(NamedTuple):
    """What the drop test found. It is made once: when the run stops itself, or else at its end."""

    verdict: Decision
    change: Estimate
    ruled_out: float  # the smallest drop that the items do rule out
    items_needed: int  # in all, for a decision


class DropEvidence:
    """Feeds compared items to the drop test.

    An item that became unreadable scores 0, so avoiding hard items clears nothing. If another item
    became readable, its score is used instead, so two equally untidy models are still equal.
    """

    def __init__(
        self,
        scoring: Scoring,
        comparison: Comparison,
        drop: float,
        total: int,
        items: Sequence[ItemResult],
    ) -> None:
        """Starts from `items`, which are the first of `total`."""
        known = list(comparison.counterparts.values())
        earlier = known or [item.baseline for item in items if item.baseline]
        self._scale = Scale.fitting(earlier, scoring.score_range, comparison.head_to_head)
        known_scores = [self._scale.clip(score) for score in observations(known)]
        self._test = DropTest(drop, scoring.usual_spread, total, known_scores)
        self._became_unreadable: list[Observation] = []  # their scores in the other run
        self._became_readable: list[Observation] = []  # their scores in this run
        self.add(items)

    def add(self, items: Sequence[ItemResult]) -> None:
        for old, new in self._scale.pairs(items):
            if old and new:
                self._test.add(old, new)
            elif old:
                self._add_unreadable(old)
            elif new:
                self._add_readable(new)

    def verdict_so_far(self) -> Decision:
        """Returns the verdict while further items could still follow."""
        return self._test.decision(last=False)

    def decide(self, last: bool) -> DropDecision | None:
        """Returns the decision with its figures, or `None` if no item could be compared."""
        test = self._test
        if not test.count:
            return None
        return DropDecision(
            test.decision(last), test.estimate(), test.ruled_out(), test.items_needed()
        )

    def _add_unreadable(self, old: Observation) -> None:
        if self._became_readable:
            self._test.add(old, self._became_readable.pop())
        else:
            self._became_unreadable.append(old)
            self._test.add(old, _as_zero(old))

    def _add_readable(self, new: Observation) -> None:
        if self._became_unreadable:
            old = self._became_unreadable.pop()
            self._test.add(old, _as_zero(old), times=-1)
            self._test.add(old, new)
        else:
            self._became_readable.append(new)


def with_drop_decision(
    result: BenchmarkResult, drop: float, decision: DropDecision | None
) -> BenchmarkResult:
    """Returns a measured result whose change has the drop test's figures and verdict."""
    assert result.change
    change = replace(result.change, rule_out=drop, verdict="undecided", detectable_drop=None)
    if decision is None:
        return replace(result, change=change)

    verdict: Verdict = decision.verdict
    if why_unusable(result):
        verdict = "undecided"
    if result.complete and not result.partial and unreadable_rose(change):
        verdict = "regressed"
    change = replace(
        change,
        mean=decision.change.value,
        ci_low=decision.change.low,
        ci_high=decision.change.high,
        verdict=verdict,
        ruled_out=decision.ruled_out,
        items_needed=decision.items_needed if verdict == "undecided" else None,
    )
    return replace(result, change=change, sensitivity=None)


def _as_zero(old: Observation) -> Observation:
    """Returns what an unreadable item counts as. A negative score must not improve by it."""
    return Observation(min(old.score, 0), old.weight)
