"""Finds the runs of a series at which the score changed by more than its noise."""

import itertools
import math
from collections.abc import Mapping, Sequence
from statistics import correlation, fmean, median
from typing import NamedTuple

from pytest_evalbench.stats.intervals import Estimate, Observation, paired_change, pooled, widened
from pytest_evalbench.stats.student import t_with_tail

Run = Mapping[str, Observation]  # by item

_FALSE_ALARMS = 0.02  # for all the tests of one series together
_FEWEST_CHANGES = 4  # fewer changes between runs say too little of how large one usually is
_SPREAD_PER_MEDIAN = 1.4826  # of a normal distribution, for the median of absolute values
_MOST_SHARED_NOISE = 25.0  # points; without a limit, several outages would hide one another
_FEWEST_RUNS_TO_SPLIT = 4
_CLOSE_FIT = 0.92  # a correlation at which a shape explains 85% of the variance


class Step(NamedTuple):
    run: int  # the index of the first run at the new level
    change: Estimate  # its interval allows for the number of runs


def steps(runs: Sequence[Run], pass_fail: bool = False) -> list[Step]:
    """Returns the steps, in order.

    A sudden one shows between two neighbouring runs. A small one shows only between all the runs
    before it and all those after, and is sought between the sudden ones.
    """
    if len(runs) < 2:
        return []
    finder = _StepFinder(runs, pass_fail)
    sudden = [finder.step_between(index - 1, index, index + 1) for index in range(1, len(runs))]
    found = [step for step in sudden if step]

    bounds = [0, *(step.run for step in found), len(runs)]
    for start, end in itertools.pairwise(bounds):
        index = finder.likeliest_split(start, end)
        step = finder.step_between(start, index, end) if index else None
        if step:
            found.append(step)
    return sorted(found)


def without_step(levels: Sequence[float], step: Step) -> list[float]:
    """Takes a step out of the runs' levels, if it alone explains them, and better than a line.

    A step gives the levels a slope too, and would be taken for a drift.
    """
    is_after = [run >= step.run for run in range(len(levels))]
    if len(set(levels)) == 1:
        return list(levels)
    if _fit(is_after, levels) < max(_fit(range(len(levels)), levels), _CLOSE_FIT):
        return list(levels)
    return [
        level - after * step.change.value for level, after in zip(levels, is_after, strict=True)
    ]


def _fit(shape: Sequence[float], levels: Sequence[float]) -> float:
    return abs(correlation(shape, levels))


class _StepFinder:
    def __init__(self, runs: Sequence[Run], pass_fail: bool) -> None:
        self._runs = runs
        self._pass_fail = pass_fail
        # Each place between runs can be tested twice, and on two sides.
        self._tail = _FALSE_ALARMS / (4 * (len(runs) - 1))
        self._changes = []  # from each run to the next
        for before, after in itertools.pairwise(runs):
            change, _ = self._paired_change([before], [after])
            self._changes.append(change.value if change else 0.0)

    def step_between(self, start: int, index: int, end: int) -> Step | None:
        """Compares the runs from `start` with those from `index` up to `end`."""
        change, count = self._paired_change(self._runs[start:index], self._runs[index:end])
        if change is None:
            return None
        margin = widened(change, count, self._tail).high - change.value
        share_of_variance = (1 / (index - start) + 1 / (end - index)) / 2
        margin = max(margin, self._margin_of_whole_runs(index) * math.sqrt(share_of_variance))
        if abs(change.value) <= margin:
            return None
        return Step(index, Estimate(change.value, change.value - margin, change.value + margin))

    def likeliest_split(self, start: int, end: int) -> int | None:
        """Returns where one step best explains these runs, unless a straight line does better."""
        levels = [0.0, *itertools.accumulate(self._changes[start : end - 1])]
        count = len(levels)
        if count < _FEWEST_RUNS_TO_SPLIT or len(set(levels)) == 1:
            return None

        fits = {
            split: _fit([0] * split + [1] * (count - split), levels) for split in range(1, count)
        }
        best = max(fits, key=lambda split: fits[split])
        return start + best if fits[best] > _fit(range(count), levels) else None

    def _margin_of_whole_runs(self, index: int) -> float:
        """Returns the margin that the series' other changes call for.

        They show noise that a whole run shares, such as a judge that is harsher for a day.
        """
        others = self._changes[: index - 1] + self._changes[index:]
        if len(others) < _FEWEST_CHANGES:
            return 0
        spread = _SPREAD_PER_MEDIAN * median(abs(change) for change in others)
        margin = spread * t_with_tail(self._tail, len(others) + _FEWEST_CHANGES)
        return min(margin, _MOST_SHARED_NOISE)

    def _paired_change(
        self, before: Sequence[Run], after: Sequence[Run]
    ) -> tuple[Estimate | None, int]:
        """Returns the change on the items that both groups of runs have, and their number."""
        old, new = _item_means(before), _item_means(after)
        shared = [item for item in old if item in new]
        if not shared:
            return None, 0
        pairs = ([old[item] for item in shared], [new[item] for item in shared])
        return paired_change(*pairs, self._pass_fail), len(shared)


def _item_means(runs: Sequence[Run]) -> Run:
    if len(runs) == 1:
        return runs[0]
    by_item: dict[str, list[Observation]] = {}
    for run in runs:
        for item, observation in run.items():
            by_item.setdefault(item, []).append(observation)
    return {
        item: Observation(pooled(seen), fmean(weight for _, weight in seen))
        for item, seen in by_item.items()
    }
