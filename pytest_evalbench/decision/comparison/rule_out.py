"""Decides `--eval-rule-out`, by weighing a run's items in their planned order."""

from collections.abc import Container, Sequence
from dataclasses import replace
from typing import NamedTuple

from pytest_evalbench.decision.comparison.scale import Scale
from pytest_evalbench.decision.observations import with_interval
from pytest_evalbench.decision.significance import unreadable_rose
from pytest_evalbench.decision.usable import MOST_EXCLUDED, why_unusable
from pytest_evalbench.records import Assessment, BenchmarkResult, ItemResult, OtherRun
from pytest_evalbench.stats.drop import FEWEST_ITEMS, Decision, DropTest
from pytest_evalbench.stats.intervals import Estimate, Observation, merged, merged_by_name

_FEW_COPIES = 0.02  # MMLU-Pro has 1.3%


class DropDecision(NamedTuple):
    """What the drop test found."""

    assessment: Decision
    change: Estimate
    ruled_out: float  # the smallest drop that the items do rule out
    items_needed: int  # in all, for a decision
    not_cleared_because: str | None  # where the interval alone would have cleared it


class DropEvidence:
    """Feeds compared items to the drop test.

    An item that became unreadable scores 0, so avoiding hard items clears nothing. If another item
    became readable, its score is used instead, so two equally untidy models are still equal.
    """

    def __init__(
        self,
        drop: float,
        items: Sequence[ItemResult],
        known: Sequence[ItemResult] = (),
        score_range: tuple[float, float] | None = None,
        head_to_head: bool = False,
        after_many_exclusions: Container[str] = (),
    ) -> None:
        """Starts from `items`. A run that ends at one of `after_many_exclusions` is not cleared.

        `known` has the other run's results for all the items that could be drawn, if it is stored.
        """
        earlier = known or [item.baseline for item in items if item.baseline]
        self._scale = Scale.fitting(earlier, score_range, head_to_head)
        self._drop = drop
        self._test = DropTest(drop, _known_scores(known, self._scale))
        self._after_many_exclusions = after_many_exclusions
        self._last_id = ""
        self._pair_count = 0
        self._in_test: dict[str, tuple[Observation, Observation]] = {}  # by original id
        self._became_unreadable: list[tuple[str, Observation]] = []  # with their old scores
        self._became_readable: list[Observation] = []  # their scores in this run
        self.add(items)

    def add(self, items: Sequence[ItemResult]) -> None:
        for original_id, old, new in self._scale.pairs(items):
            if old and new:
                self._add_pair(original_id, old, new)
            elif old:
                self._add_unreadable(original_id, old)
            elif new:
                self._add_readable(new)
        for item in items:
            if item.evaluated and not item.outside_sample:
                self._last_id = item.id

    def assessment(self, last: bool) -> Decision:
        """Returns the assessment. `last` says that no further item could follow."""
        assessment = self._test.decision(last)
        if assessment == "cleared" and self._last_id in self._after_many_exclusions:
            return "undecided"
        return assessment

    def decide(self, last: bool) -> DropDecision | None:
        """Returns the decision with its figures, or `None` if no item could be compared."""
        test = self._test
        if not test.count:
            return None
        items_needed = test.items_needed() + self._pair_count - test.count
        change = self._scale.within_bounds(test.estimate())
        return DropDecision(
            self.assessment(last), change, test.ruled_out(), items_needed, self._obstacle()
        )

    def _obstacle(self) -> str | None:
        """Returns what keeps a run from being cleared although its interval would allow that."""
        if self._test.ruled_out() >= self._drop:
            return None
        if self._test.count < FEWEST_ITEMS:
            return f"it takes {FEWEST_ITEMS} different items, and there are {self._test.count}"
        if self._last_id in self._after_many_exclusions:
            return f"--eval-exclude left out over {MOST_EXCLUDED:.0%} of the items that it reached"
        return None

    def _add_pair(self, original_id: str, old: Observation, new: Observation) -> None:
        """Adds a pair. A copy of an earlier row joins that row's pair, and is no new evidence."""
        self._pair_count += 1
        if original_id in self._in_test:
            earlier_old, earlier_new = self._in_test[original_id]
            old, new = merged([earlier_old, old]), merged([earlier_new, new])
        self._put(original_id, old, new)

    def _put(self, original_id: str, old: Observation, new: Observation) -> None:
        if original_id in self._in_test:
            self._test.add(*self._in_test[original_id], times=-1)
        self._in_test[original_id] = (old, new)
        self._test.add(old, new)

    def _add_unreadable(self, original_id: str, old: Observation) -> None:
        if self._became_readable:
            self._add_pair(original_id, old, self._became_readable.pop())
        else:
            self._became_unreadable.append((original_id, old))
            self._add_pair(original_id, old, _as_zero(old))

    def _add_readable(self, new: Observation) -> None:
        if not self._became_unreadable:
            self._became_readable.append(new)
            return
        original_id, old = self._became_unreadable.pop()
        zero = _as_zero(old)
        all_old, all_new = self._in_test[original_id]
        # Merging in a negative weight takes back the zero that stood for the unreadable reply.
        without_zero = Observation(zero.score, -zero.weight)
        self._put(original_id, all_old, merged([all_new, without_zero, new]))


def ids_after_many_exclusions(order: Sequence[str], excluded: Container[str]) -> set[str]:
    """Returns the items by which too many of those reached were excluded, in either run.

    The order is fixed, so leaving out the first items that lost could otherwise clear a run.
    """
    ids = set()
    excluded_so_far = 0
    for reached, item_id in enumerate(order, start=1):
        excluded_so_far += item_id in excluded
        if excluded_so_far > MOST_EXCLUDED * reached:
            ids.add(item_id)
    return ids


def with_drop_decision(
    result: BenchmarkResult, drop: float, other: OtherRun, known: Sequence[ItemResult]
) -> BenchmarkResult:
    """Returns a measured result whose change has the drop test's figures and assessment."""
    assert result.change
    order = [item.id for item in result.items]
    for item_id, place in result.passed_over.items():
        order.insert(place, item_id)
    too_late = ids_after_many_exclusions(order, {*result.excluded, *other.excluded})
    evidence = DropEvidence(
        drop, result.items, known, result.score_range, result.head_to_head, too_late
    )
    decision = evidence.decide(last=not result.early_stop)
    change = replace(result.change, rule_out=drop, verdict="undecided", detectable_drop=None)
    if decision is None:
        return replace(result, change=change)

    assessment: Assessment = decision.assessment
    if result.early_stop:
        assessment = "cleared" if result.early_stop.holds else "regressed"
    if why_unusable(result):
        assessment = "undecided"
    if result.complete and not result.partial and unreadable_rose(change):
        assessment = "regressed"
    change = replace(
        change,
        mean=decision.change.value,
        ci_low=decision.change.low,
        ci_high=decision.change.high,
        verdict=assessment,
        ruled_out=decision.ruled_out,
        items_needed=decision.items_needed if assessment == "undecided" else None,
        not_cleared_because=decision.not_cleared_because,
    )
    if result.head_to_head and result.score is not None:
        # The score and the lead are one quantity, so they get one interval.
        mean, low, high = decision.change
        low, high = max(result.score + low - mean, 0.0), min(result.score + high - mean, 100.0)
        result = with_interval(result, low, high)
    return replace(result, change=change, sensitivity=None)


def _as_zero(old: Observation) -> Observation:
    """Returns what an unreadable item counts as. A negative score must not improve by it."""
    return Observation(min(old.score, 0), old.weight)


def _known_scores(known: Sequence[ItemResult], scale: Scale) -> list[Observation]:
    """Returns the other run's scores, or none if it has so many copies as to skew a regression."""
    copies = max(
        len(known) - len({item.key for item in known}), sum(bool(i.copy_of) for i in known)
    )
    if copies > _FEW_COPIES * len(known):
        return []
    scores = [(item.original_id, scale.observe(item)) for item in known]
    return merged_by_name((original_id, score) for original_id, score in scores if score)
