"""One benchmark's items on their way through a run: waiting, finished, and handed to the tests."""

from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future
from typing import TYPE_CHECKING

from pytest_evalbench.benchmarks.base import Item
from pytest_evalbench.engine.plan import Task
from pytest_evalbench.results import EarlyStop, ItemResult
from pytest_evalbench.stats.intervals import Observation

if TYPE_CHECKING:
    from pytest_evalbench.stats.sequential import ConfidenceSequence

# Under early stop, work that runs ahead of the test is wasted once the test decides. So it stays
# within this many items, or half of those seen: a long undecided run gains speed as it goes.
_MIN_LEAD = 20


class Lane:
    def __init__(self, task: Task, items: Sequence[Item], in_order: bool) -> None:
        """With `in_order`, no result is handed out that an early stop could still set aside."""
        self.task = task
        self.items = {item.id: item for item in items}
        self.partial = self.items.keys() != {item.id for item in task.sample}
        self.outcomes: dict[str, Future[ItemResult]] = {name: Future() for name in self.items}
        self.results: dict[str, ItemResult] = {}
        self.waiting = deque(items)
        self.early_stop: EarlyStop | None = None
        self.sequence: ConfidenceSequence | None = None
        self._order = list(self.items)
        self._seen: list[ItemResult] = []  # by the sequence, which takes them in the planned order
        self._in_order = in_order
        threshold, max_weight = task.early_stop_at, task.benchmark.max_weight
        if threshold is not None and max_weight and not self.partial:
            from pytest_evalbench.stats import sequential

            self.sequence = sequential.ConfidenceSequence(threshold, len(items), max_weight)

    @property
    def ready(self) -> bool:
        """Whether another item may start."""
        lead = len(self.items) - len(self.waiting) - len(self._seen)
        held = self.sequence is not None and lead >= max(_MIN_LEAD, len(self._seen) // 2)
        return bool(self.waiting) and not held

    def record(self, result: ItemResult) -> None:
        if self.early_stop:
            return
        self.results[result.id] = result
        if not (self.sequence and self._in_order):
            self._hand_out(result)
        if self.sequence:
            self._advance(self.sequence)

    def skip_rest(self, reason: str) -> None:
        self.waiting.clear()
        for name in self.items:
            skipped = ItemResult(name, "skipped", reason=reason)
            self._hand_out(self.results.setdefault(name, skipped))

    def _advance(self, sequence: "ConfidenceSequence") -> None:
        while len(self._seen) < len(self._order):
            result = self.results.get(self._order[len(self._seen)])
            if result is None or result.status == "skipped":
                return
            self._seen.append(result)
            self._hand_out(result)
            scored = result.score is not None
            sequence.add(Observation(result.score or 0, result.weight if scored else 0))
            if sequence.holds is not None and self._may_stop(sequence.holds):
                self._stop(sequence.holds)
                return

    def _may_stop(self, holds: bool) -> bool:
        """A pass must be the whole run's, which could be invalid; a miss is a miss either way."""
        benchmark = self.task.benchmark
        evaluated = [result for result in self._seen if result.status != "error"]
        sound = benchmark.stays_valid(evaluated) if holds else not benchmark.invalid(evaluated)
        return sound and len(self._seen) < len(self._order)

    def _stop(self, holds: bool) -> None:
        after = len(self._seen)
        self.early_stop = EarlyStop(self.task.early_stop_at or 0, holds, after)
        self.results = {name: self.results[name] for name in self._order[:after]}
        self.skip_rest(f"early stop: the threshold was decided after {after} items")

    def _hand_out(self, result: ItemResult) -> None:
        if not self.outcomes[result.id].done():
            self.outcomes[result.id].set_result(result)
