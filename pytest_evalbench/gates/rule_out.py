"""`--eval-rule-out`: weighs a run's items, in their planned order, as evidence against a drop."""

from collections.abc import Sequence
from dataclasses import replace

from pytest_evalbench.gates.change import Scale, unreadable_rose
from pytest_evalbench.gates.validity import unusable
from pytest_evalbench.results import BenchmarkResult, ItemResult, Verdict
from pytest_evalbench.stats.drop import DropTest
from pytest_evalbench.stats.intervals import Observation


class Evidence:
    """An item that became unreadable counts as 0, or as one that became readable in its place.

    So dodging hard items clears nothing, and two equally untidy models are still equal.
    """

    def __init__(self, test: DropTest, scale: Scale) -> None:
        self.test = test
        self._scale = scale
        self._lost: list[Observation] = []
        self._gained: list[Observation] = []

    def add(self, items: Sequence[ItemResult]) -> None:
        for old, new in self._scale.pairs(items):
            if old and new:
                self.test.add(old, new)
            elif old and self._gained:
                self.test.add(old, self._gained.pop())
            elif old:
                self._lost.append(old)
                self.test.add(old, _ruined(old))
            elif new and self._lost:
                self.test.add(lost := self._lost.pop(), _ruined(lost), times=-1)
                self.test.add(lost, new)
            elif new:
                self._gained.append(new)


def decided(result: BenchmarkResult, test: DropTest, drop: float) -> BenchmarkResult:
    """A measured result, with the figures and the verdict of a test that has had its items."""
    assert result.change
    change = replace(result.change, rule_out=drop, verdict="undecided", detectable_drop=None)
    if not test.count:
        return replace(result, change=change)
    verdict: Verdict = (
        "undecided" if unusable(result) else test.decision(last=not result.early_stop)
    )
    if result.complete and not result.partial and unreadable_rose(change):
        verdict = "regressed"
    mean, low, high = test.estimate()
    needed = test.items_needed() if verdict == "undecided" else None
    change = replace(change, mean=mean, ci_low=low, ci_high=high, verdict=verdict)
    change = replace(change, ruled_out=test.ruled_out(), items_needed=needed)
    return replace(result, change=change, sensitivity=None)


def _ruined(old: Observation) -> Observation:
    return Observation(min(old.score, 0), old.weight)
