"""One task's items on their way through a run: waiting, recorded, and handed to the tests."""

import math
from collections import deque
from concurrent.futures import Future
from dataclasses import replace

from pytest_evalbench.engine.execution.judge_check import Check
from pytest_evalbench.engine.execution.stopping import StoppingRule
from pytest_evalbench.engine.planning.task import Task
from pytest_evalbench.results import EarlyStop, ItemResult


class Worklist:
    def __init__(self, task: Task, rule: StoppingRule, patient: bool) -> None:
        """If tests are `patient`, none gets a result that the rule could still set aside."""
        self.task = task
        self.items = {item.id: item for item in task.items}
        self.waiting = deque(task.items)
        self.results: dict[str, ItemResult] = {}
        self.outcomes: dict[str, Future[ItemResult]] = {name: Future() for name in self.items}
        self.early_stop: EarlyStop | None = None
        self.judge_check: Check | None = None
        self.closed = not task.items
        self._rule, self._order = rule, list(self.items)
        self._in_order = patient and rule.allowance(0) < math.inf
        self._seen = 0
        if task.not_run:
            self.close(task.not_run)

    @property
    def ready(self) -> bool:
        """Whether another item may start."""
        started = len(self.items) - len(self.waiting)
        return bool(self.waiting) and started < self._rule.allowance(self._seen)

    @property
    def finished(self) -> bool:
        return bool(self.early_stop) or len(self.results) == len(self.items)

    def in_order(self) -> list[ItemResult]:
        return [
            self.results.get(name) or self.task.blank(item) for name, item in self.items.items()
        ]

    def record(self, result: ItemResult) -> None:
        """The result that finishes the list is held until `close`, so that its test still waits."""
        if self.finished or result.id in self.results:
            return
        self.results[result.id] = result
        observed = []
        while not self.early_stop and (following := self._following()):
            observed.append(following)
            self._seen += 1
            stop = self._rule.observe(following)
            self.early_stop = stop if self._seen < len(self._order) else None
        if self.early_stop:
            self.results = {name: self.results[name] for name in self._order[: self._seen]}
            self.waiting.clear()
        if not self.finished:
            for each in observed if self._in_order else [result]:
                self.outcomes[each.id].set_result(each)

    def close(self, reason: str = "") -> None:
        """Hands out all that is left, and skips for `reason` what has no result."""
        if stop := self.early_stop:
            reason = f"early stop: the {stop.rule} was decided after {stop.after} items"
        self.closed = True
        self.waiting.clear()
        for name, item in self.items.items():
            if name not in self.results:
                self.results[name] = replace(self.task.blank(item), reason=reason)
            if not self.outcomes[name].done():
                self.outcomes[name].set_result(self.results[name])

    def _following(self) -> ItemResult | None:
        return self.results.get(self._order[self._seen]) if self._seen < len(self._order) else None
