"""Tracks one task's items through a run: waiting, recorded, and handed to their tests."""

import math
from collections import deque
from concurrent.futures import Future
from dataclasses import replace

from pytest_evalbench.engine.execution.stopping import StoppingRule
from pytest_evalbench.engine.planning.task import Task
from pytest_evalbench.records import EarlyStop, ItemResult


class Worklist:
    """Holds a task's items and their results. Each test waits on its own future in `futures`."""

    def __init__(self, task: Task, rule: StoppingRule, deliver_in_order: bool) -> None:
        """With `deliver_in_order`, no test gets a result that the rule could still set aside."""
        self.task = task
        self.rule = rule
        self.items = {item.id: item for item in task.items}
        self._required = {item_id for item_id in self.items if item_id in task.required}
        self._required_left = set(self._required)
        # The items that have not been started. Those that must run in any case go first.
        self.waiting = deque(sorted(task.items, key=lambda item: item.id not in self._required))
        self.results: dict[str, ItemResult] = {}
        self.futures: dict[str, Future[ItemResult]] = {item_id: Future() for item_id in self.items}
        self.early_stop: EarlyStop | None = None
        self.closed = not task.items
        self._order = [item_id for item_id in self.items if item_id not in task.outside_sample]
        self._observed = 0  # how many results, from the start of the order, the rule has had
        rule_can_stop = rule.allowance(0) < math.inf
        self._deliver_in_order = deliver_in_order and rule_can_stop
        if task.not_run:
            self.close(task.not_run)

    @property
    def ready(self) -> bool:
        """Whether another item may start."""
        started_by_choice = len(self.items) - len(self.waiting) - len(self._required)
        return bool(self.waiting) and started_by_choice < self.rule.allowance(self._observed)

    @property
    def finished(self) -> bool:
        """Whether no further result is needed."""
        return len(self.results) == len(self.items)

    def in_order(self) -> list[ItemResult]:
        """Returns a result for every item, in the planned order."""
        reached = set(self._order[: self._observed])
        results = []
        for item in self.items.values():
            result = self.results.get(item.id) or self.task.blank(item)
            if self.early_stop and item.id in self._required and item.id not in reached:
                result = replace(result, outside_sample=True)
            results.append(result)
        return results

    def record(self, result: ItemResult) -> None:
        """Takes an item's result, and hands the tests what they may have by now.

        The result that finishes the list is held back until `close`, so that its test keeps
        pytest waiting while the judge is checked.
        """
        if result.id in self.results:
            return
        self.results[result.id] = result
        self._required_left.discard(result.id)
        newly_observed = self._show_rule_the_next_results()
        if self.early_stop and newly_observed:
            self._set_aside_what_came_too_late()
        if self.finished:
            return
        deliverable = newly_observed
        if not self._deliver_in_order or result.id in self._required:
            deliverable = [*newly_observed, result]
        for delivered in deliverable:
            if not self.futures[delivered.id].done():
                self.futures[delivered.id].set_result(delivered)

    def close(self, reason: str = "") -> None:
        """Hands out every result that is left. Items without one are skipped, for `reason`."""
        self.closed = True
        self.waiting.clear()
        for item_id, item in self.items.items():
            if item_id not in self.results:
                self.results[item_id] = replace(self.task.blank(item), reason=reason)
            if not self.futures[item_id].done():
                self.futures[item_id].set_result(self.results[item_id])

    def _set_aside_what_came_too_late(self) -> None:
        """After an early stop, skips the items beyond it, apart from those that must run."""
        assert self.early_stop
        stop = self.early_stop
        reason = f"early stop: the {stop.rule} was decided after {stop.after} items"
        for item_id in self._order[self._observed :]:
            if item_id in self._required:
                continue
            self.results[item_id] = replace(self.task.blank(self.items[item_id]), reason=reason)
            # A test that waited for these would keep a required item's test from its turn.
            if self._required_left and not self.futures[item_id].done():
                self.futures[item_id].set_result(self.results[item_id])
        self.waiting = deque(item for item in self.waiting if item.id in self._required)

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
