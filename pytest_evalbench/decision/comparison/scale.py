"""Turns compared items into pairs of bounded scores, so that no wild item drowns the others."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from pytest_evalbench.records import TIE_SCORE, BenchmarkResult, ItemResult
from pytest_evalbench.stats.intervals import Estimate, Observation


class Pair(NamedTuple):
    """One item's observation in the other run and in this one. An unreadable item has none."""

    original_id: str
    old: Observation | None
    new: Observation | None


_HEAVY_LOSS_BATTLES = 3
_GAMES = 2  # for each prompt
_USUAL_LOW, _USUAL_HIGH = -100, 100


@dataclass(frozen=True)
class Scale:
    """The range to which item scores are clipped when two runs are compared."""

    low: float
    high: float
    head_to_head: bool = False  # then each item is compared with a tie, not with another item

    @classmethod
    def of(cls, result: BenchmarkResult, earlier: Iterable[ItemResult | None]) -> "Scale":
        return cls.fitting(earlier, result.score_range, result.head_to_head)

    @classmethod
    def fitting(
        cls,
        earlier: Iterable[ItemResult | None],
        declared: tuple[float, float] | None,
        head_to_head: bool,
    ) -> "Scale":
        """Returns the benchmark's declared range, or else one that fits the earlier run."""
        scores = sorted(item.score for item in earlier if item and item.score is not None)
        if declared:
            low, high = declared
            # A subclass can rescale its scores, and inherit a range that would flatten them.
            if not scores or low <= scores[len(scores) // 2] <= high:
                return cls(low, high, head_to_head)

        bulk = _without_extremes(scores) or [0]
        low = bulk[0] - 100 if bulk[0] < _USUAL_LOW else _USUAL_LOW
        high = 2 * bulk[-1] if bulk[-1] > _USUAL_HIGH else _USUAL_HIGH
        return cls(low, high, head_to_head)

    def observe(self, item: ItemResult) -> Observation | None:
        """Returns the item's clipped score with its weight, or `None` if none counts."""
        if item.outside_sample or not item.evaluated:
            return None
        if self.head_to_head or _is_judged_in_games(item):
            return self.clip(_with_missing_verdicts_as_losses(item))
        if item.score is None or not is_readable(item):
            return None
        return self.clip(Observation(item.score, item.weight))

    def clip(self, observation: Observation) -> Observation:
        return Observation(min(max(observation.score, self.low), self.high), observation.weight)

    def within_bounds(self, change: Estimate) -> Estimate:
        """Cuts a change's interval off where no scores could take it."""
        largest = max(self.high - self.low, abs(change.value))
        if self.head_to_head:
            largest = max(TIE_SCORE, abs(change.value))
        return Estimate(change.value, max(change.low, -largest), min(change.high, largest))

    def pairs(self, items: Iterable[ItemResult]) -> Iterator[Pair]:
        """Yields a pair for each item that was evaluated in both runs."""
        for item in items:
            new = self.observe(item)
            if self.head_to_head and new:
                yield Pair(item.original_id, Observation(TIE_SCORE, new.weight), new)
            elif item.baseline and is_paired(item):
                yield Pair(item.original_id, self.observe(item.baseline), new)


def is_paired(item: ItemResult) -> bool:
    """Says whether an item counts in this run and in the other one."""
    old = item.compared_with
    if old is None or old.outside_sample or item.outside_sample:
        return False
    return old.evaluated and item.evaluated


def is_readable(item: ItemResult) -> bool:
    """Goes by an item's first repeat, so that repeats cannot hide a rise in unreadable replies."""
    first_score = item.samples[0] if item.samples else item.score
    return first_score is not None


def _is_judged_in_games(item: ItemResult) -> bool:
    verdicts = item.properties.get("verdicts")
    return isinstance(verdicts, list | tuple) and len(verdicts) == _GAMES


def _with_missing_verdicts_as_losses(item: ItemResult) -> Observation:
    """A judge often gives no verdict on a garbled answer, which must not escape by that."""
    if item.score is None:
        weight = _GAMES * _HEAVY_LOSS_BATTLES if _is_judged_in_games(item) else item.weight
        return Observation(0, weight)
    missing_games = item.properties["verdicts"].count(None) if _is_judged_in_games(item) else 0
    unreadable_share = item.samples.count(None) / len(item.samples) if item.samples else 0
    if not missing_games and not unreadable_share:
        return Observation(item.score, item.weight)
    judged_weight = item.weight * (1 - unreadable_share)
    lost_games = missing_games * (1 - unreadable_share) + _GAMES * unreadable_share
    weight = judged_weight + _HEAVY_LOSS_BATTLES * lost_games
    return Observation(item.score * judged_weight / weight, weight)


def _without_extremes(ordered_scores: list[float]) -> list[float]:
    """Leaves out the lowest and the highest twentieth, and at least one score at each end."""
    if len(ordered_scores) <= 2:
        return ordered_scores
    extremes = max(len(ordered_scores) // 20, 1)
    return ordered_scores[extremes:-extremes]
