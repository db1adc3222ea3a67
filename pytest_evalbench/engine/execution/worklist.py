"""Tracks one task's items through a run: waiting, recorded, and handed to their tests."""

import math
from collections import deque
from concurrent.futures import Future
from dataclasses import replace

from pytest_evalbench.engine.execution.stopping import StoppingRule
from pytest_evalbench.engine.planning.task import Task
from pytest_evalbench.results import EarlyStop, ItemResult
from pytest_evalbench.summary import JudgeCheck


class Worklist:
    """Holds a task's items and their results. Each test waits on its own future in `outcomes`."""

    def __init__(self, task: Task, rule: StoppingRule, deliver_in_order: bool) -> None:
        """With `deliver_in_order`, no test gets a result that the rule could still set aside."""
        self.task = task
        self.rule = rule
        self.items = {item.id: item for item in task.items}
        self.waiting = deque(task.items)  # those that have not been started
        self.results: dict[str, ItemResult] = {}
        self.outcomes: dict[str, Future[ItemResult]] = {item_id: Future() for item_id in self.items}
        self.early_stop: EarlyStop | None = None
        self.judge_check: JudgeCheck | None = None
        self.closed = not task.items
        self._order = list(self.items)
        self._observed = 0  # how many results, from the start of the order, the rule has had
        rule_can_stop = rule.allowance(0) < math.inf
        self._deliver_in_order = deliver_in_order and rule_can_stop
        if task.not_run:
            self.close(task.not_run)

    @property
    def ready(self) -> bool:
        """Whether another item may start."""
        started = len(self.items) - len(self.waiting)
        return bool(self.waiting) and started < self.rule.allowance(self._observed)

    @property
    def finished(self) -> bool:
        """Whether no further result is needed."""
        return self.early_stop is not None or len(self.results) == len(self.items)

    def in_order(self) -> list[ItemResult]:
        """Returns a result for every item, in the planned order."""
        return [self.results.get(item.id) or self.task.blank(item) for item in self.items.values()]

    def record(self, result: ItemResult) -> None:
        """Takes an item's result, and hands the tests what they may have by now.

        The result that finishes the list is held back until `close`, so that its test keeps
        pytest waiting while the judge is checked.
        """
        if self.finished or result.id in self.results:
            return
        self.results[result.id] = result
        newly_observed = self._show_rule_the_next_results()
        if self.early_stop:
            needed = self._order[: self._observed]
            self.results = {item_id: self.results[item_id] for item_id in needed}
            self.waiting.clear()
        if self.finished:
            return
        deliverable = newly_observed if self._deliver_in_order else [result]
        for delivered in deliverable:
            self.outcomes[delivered.id].set_result(delivered)

    def close(self, reason: str = "") -> None:
        """Hands out every result that is left. Items without one are skipped, for `reason`."""
        stop = self.early_stop
        if stop:
            reason = f"early stop: the {stop.rule} was decided after {stop.after} items"
        self.closed = True
        self.waiting.clear()
        for item_id, item in self.items.items():
            if item_id not in self.results:
                self.results[item_id] = replace(self.task.blank(item), reason=reason)
            if not self.outcomes[item_id].done():
                self.outcomes[item_id].set_result(self.results[item_id])

    def _show_rule_the_next_results(self) -> list[ItemResult]:
        """Follows the planned order up to the first gap or a stop, and returns what it passed."""
        shown = []
        while not self.early_stop and self._observed < len(self._order) - 1:
            result = self.results.get(self._order[self._observed])
            if result is None:
                break
            shown.append(result)
            self._observed += 1
            self.early_stop = self.rule.observe(result)
        return shown
