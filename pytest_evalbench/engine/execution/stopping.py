"""The rules that say when a benchmark has seen enough items."""

import math
from collections.abc import Container, Sequence

from pytest_evalbench.benchmarks.scoring import Scoring, settled, why_invalid
from pytest_evalbench.decision.comparison.flaws import flaw_changes, may_have_risen
from pytest_evalbench.decision.comparison.rule_out import (
    DropEvidence,
    ids_after_many_exclusions,
)
from pytest_evalbench.decision.repeats import each_repeat
from pytest_evalbench.engine.planning.comparisons import Comparison
from pytest_evalbench.engine.planning.task import Task
from pytest_evalbench.records import EarlyStop, ItemResult
from pytest_evalbench.records.item import evaluated_only
from pytest_evalbench.stats.drop import FEWEST_ITEMS, next_look
from pytest_evalbench.stats.intervals import Observation


class StoppingRule:
    """Watches a benchmark's results, and may end it early. This base class never does.

    A rule sees the results in the planned order, so timing cannot change what it decides. It is
    not shown the last one, after which there is nothing left to stop.
    """

    def observe(self, result: ItemResult) -> EarlyStop | None:
        """Takes the next result, and returns the decision if no further item is needed."""
        return None

    def allowance(self, seen: int) -> float:
        """Returns how many items may have been started. Those ahead of a stop are wasted."""
        return math.inf


class ThresholdRule(StoppingRule):
    """For `--eval-early-stop`: stops once it is clear whether the whole run would reach a score."""

    def __init__(self, scoring: Scoring, minimum: float, total: int, max_weight: float) -> None:
        from pytest_evalbench.stats.sequential import ConfidenceSequence  # numpy is slow to import

        self._scoring = scoring
        self._minimum = minimum
        self._sequence = ConfidenceSequence(minimum, total, max_weight)
        self._seen: list[ItemResult] = []

    def observe(self, result: ItemResult) -> EarlyStop | None:
        self._seen.append(result)
        if result.score is None:
            self._sequence.add(Observation(0, weight=0))
        else:
            self._sequence.add(Observation(result.score, result.weight))
        holds = self._sequence.holds
        if holds is None:
            return None

        evaluated = evaluated_only(each_repeat(self._seen))
        if holds and not self._scoring.stays_valid(evaluated):
            return None  # a pass must be the whole run's, and that could still turn out invalid
        if not holds and self._scoring.invalid(evaluated):
            return None
        interval = self._sequence.interval
        return EarlyStop(self._minimum, holds, len(self._seen), "threshold", interval)

    def allowance(self, seen: int) -> float:
        return seen + max(20, seen // 2)  # a long undecided run gains speed as it goes


class DropRule(StoppingRule):
    """Stops once the drop of `--eval-rule-out` is ruled out, or the model is clearly worse."""

    def __init__(
        self,
        scoring: Scoring,
        comparison: Comparison,
        drop: float,
        after_many_exclusions: Container[str] = (),
    ) -> None:
        self._scoring = scoring
        self._comparison = comparison
        self._drop = drop
        self._after_many_exclusions = after_many_exclusions
        self._seen: list[ItemResult] = []
        self._next_look = FEWEST_ITEMS
        self._evidence: DropEvidence | None = None
        self._weighed: Sequence[ItemResult] = []  # the items that the evidence holds

    def observe(self, result: ItemResult) -> EarlyStop | None:
        self._seen.append(result)
        count = len(self._seen)
        if count < self._next_look:
            return None
        self._next_look = next_look(count)

        items = settled(self._scoring, self._seen, self._comparison.has_second_model)
        evidence = self._weigh(items)
        assessment = evidence.assessment(last=False)
        if assessment == "undecided" or (assessment == "cleared" and self._must_see_more(items)):
            return None
        return EarlyStop(self._drop, assessment == "cleared", len(items), "drop")

    def allowance(self, seen: int) -> float:
        return max(FEWEST_ITEMS, seen + max(16, seen // 5))

    def _must_see_more(self, items: Sequence[ItemResult]) -> bool:
        """Says whether these items look invalid or malformed, which may be only by chance."""
        comparison = self._comparison
        if why_invalid(self._scoring, items, comparison.has_second_model):
            return True
        flaws = flaw_changes(items, comparison.known_flaws, comparison.head_to_head)
        malformed = flaws.get("malformed")
        return malformed is not None and may_have_risen(malformed)

    def _weigh(self, items: Sequence[ItemResult]) -> DropEvidence:
        """Returns the evidence of all these items.

        It starts over if earlier scores have changed.
        """
        weighed = len(self._weighed)
        if self._evidence and items[:weighed] == self._weighed:
            self._evidence.add(items[weighed:])
        else:
            self._evidence = DropEvidence(
                self._drop,
                items,
                list(self._comparison.counterparts.values()),
                self._scoring.score_range,
                self._comparison.head_to_head,
                self._after_many_exclusions,
            )
        self._weighed = items
        return self._evidence


def rule_for(task: Task) -> StoppingRule:
    benchmark = task.benchmark
    if task.partial:
        return StoppingRule()
    if task.stops_at_drop:
        excluded = {*task.excluded, *task.comparison.excluded}
        exclusions = ids_after_many_exclusions(task.all_ids, excluded)
        return DropRule(benchmark, task.comparison, task.stops_at_drop, exclusions)
    if task.settings.early_stop and task.thresholds and benchmark.max_weight:
        minimum = task.thresholds[0].bound  # planning has checked that it is the only one
        total = len(task.sample) - len(task.outside_sample)
        return ThresholdRule(benchmark, minimum, total, benchmark.max_weight)
    return StoppingRule()
