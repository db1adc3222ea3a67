"""When a benchmark has seen enough: after all its items, or once its gate is decided."""

import math
from collections.abc import Sequence
from typing import Protocol

from pytest_evalbench.engine.planning.task import Task
from pytest_evalbench.gates.change import Scale
from pytest_evalbench.gates.rule_out import Evidence
from pytest_evalbench.results import BenchmarkResult, EarlyStop, ItemResult
from pytest_evalbench.stats.drop import FEWEST_ITEMS, DropTest
from pytest_evalbench.stats.intervals import Observation


class StoppingRule(Protocol):
    """It sees results in the planned order, so no timing can change what it decides."""

    def observe(self, result: ItemResult) -> EarlyStop | None:
        """Takes the next result, and gives the decision if that was the last one needed."""

    def allowance(self, seen: int) -> float:
        """How many items may have been started by now. What runs ahead of a stop is wasted."""


class AllItems:
    def observe(self, result: ItemResult) -> None:
        return None

    def allowance(self, seen: int) -> float:
        return math.inf


class ThresholdRule:
    """`--eval-early-stop`: what would the whole run say of a minimum score?"""

    def __init__(self, task: Task, minimum: float, max_weight: float) -> None:
        from pytest_evalbench.stats.sequential import ConfidenceSequence  # it needs numpy

        self._benchmark, self._minimum = task.benchmark, minimum
        self._sequence = ConfidenceSequence(minimum, len(task.sample), max_weight)
        self._seen: list[ItemResult] = []

    def observe(self, result: ItemResult) -> EarlyStop | None:
        self._seen.append(result)
        self._sequence.add(
            Observation(result.score or 0, 0 if result.score is None else result.weight)
        )
        if (holds := self._sequence.holds) is None:
            return None
        # A pass must be the whole run's, which could be invalid; a miss is a miss either way.
        benchmark, evaluated = self._benchmark, [each for each in self._seen if each.evaluated]
        if not (benchmark.stays_valid(evaluated) if holds else not benchmark.invalid(evaluated)):
            return None
        return EarlyStop(
            self._minimum, holds, len(self._seen), "threshold", self._sequence.interval
        )

    def allowance(self, seen: int) -> float:
        return seen + max(20, seen // 2)  # a long undecided run gains speed as it goes


class DropRule:
    """`--eval-rule-out`: is the model as good as its counterpart, or worse by the drop?"""

    def __init__(self, task: Task, drop: float) -> None:
        self._task, self._drop = task, drop
        self._seen: list[ItemResult] = []
        self._weighed: Sequence[ItemResult] = []
        self._evidence = evidence(task, drop, [])

    def observe(self, result: ItemResult) -> EarlyStop | None:
        self._seen.append(result)
        if len(self._seen) < FEWEST_ITEMS:
            return None
        items = self._task.settle(self._seen)
        if self._weighed and items[: len(self._weighed)] == self._weighed:
            self._evidence.add(items[len(self._weighed) :])
        else:  # the first look, or the benchmark has restated earlier items
            self._evidence = evidence(self._task, self._drop, items)
        self._weighed = items
        decision = self._evidence.test.decision(last=False)
        if decision == "undecided":
            return None
        if decision == "cleared" and self._task.invalid(items):
            return None  # by chance, perhaps: more items will tell
        return EarlyStop(self._drop, decision == "cleared", len(items), "drop")

    def allowance(self, seen: int) -> float:
        return max(FEWEST_ITEMS, seen + max(16, seen // 5))


def rule_for(task: Task) -> StoppingRule:
    settings, max_weight = task.settings, task.benchmark.max_weight
    if task.partial:  # it is looked at, and not gated
        return AllItems()
    if task.stops_at_drop:
        return DropRule(task, task.stops_at_drop)
    if settings.early_stop and task.thresholds and max_weight:
        minimum = next(each.bound for each in settings.min if each.benchmark == task.name)
        return ThresholdRule(task, minimum, max_weight)
    return AllItems()


def evidence(task: Task, drop: float, items: Sequence[ItemResult]) -> Evidence:
    known = task.counterparts.values()
    about = BenchmarkResult(score_range=task.benchmark.score_range, head_to_head=task.head_to_head)
    scale = Scale.of(about, known or [item.baseline for item in items])
    scores = [seen for each in known if (seen := scale.observe(each))]
    found = Evidence(DropTest(drop, task.benchmark.usual_spread, len(task.ordered), scores), scale)
    found.add(items)
    return found
