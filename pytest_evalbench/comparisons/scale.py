"""Turns compared items into pairs of bounded scores, so that no wild item drowns the others."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from pytest_evalbench.results import TIE_SCORE, BenchmarkResult, ItemResult
from pytest_evalbench.stats.intervals import Observation

# One item's observation in the other run and in this one. An unreadable item has none.
Pair = tuple[Observation | None, Observation | None]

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
        if item.score is None or item.outside_sample:
            return None
        # Whether an item is readable goes by one sample, so that repeats cannot hide a rise.
        if item.samples and item.samples[0] is None:
            return None
        return self.clip(Observation(item.score, item.weight))

    def clip(self, observation: Observation) -> Observation:
        return Observation(min(max(observation.score, self.low), self.high), observation.weight)

    def pairs(self, items: Iterable[ItemResult]) -> Iterator[Pair]:
        """Yields a pair for each item that was evaluated in both runs."""
        for item in items:
            if not item.evaluated or item.outside_sample:
                continue
            if self.head_to_head:
                yield Observation(TIE_SCORE, item.weight), self.observe(item)
            elif item.baseline and item.baseline.evaluated and not item.baseline.outside_sample:
                yield self.observe(item.baseline), self.observe(item)


def _without_extremes(ordered_scores: list[float]) -> list[float]:
    """Leaves out the lowest and the highest twentieth, and at least one score at each end."""
    if len(ordered_scores) <= 2:
        return ordered_scores
    extremes = max(len(ordered_scores) // 20, 1)
    return ordered_scores[extremes:-extremes]
