"""Starts items ahead of their tests, and ends the run when going on would be waste.

Everything here runs on the event loop's thread.
"""

import asyncio
import functools
import itertools
from collections.abc import Mapping
from dataclasses import replace

from pytest_evalbench.benchmarks.base import Item
from pytest_evalbench.engine.execution.ask import Ranks
from pytest_evalbench.engine.execution.evaluator import Evaluator
from pytest_evalbench.engine.execution.worklist import Worklist
from pytest_evalbench.models.accounts import OverBudget
from pytest_evalbench.models.base import Fault
from pytest_evalbench.models.participants import WorkerModels
from pytest_evalbench.records import Key

# So many items are in progress for each place in flight, so that retries leave no place empty.
_ITEMS_PER_PLACE = 4
# So many rounds of answers at the end of a run are asked for before any of them is judged.
_LAST_ROUNDS = 2
# If this many of a benchmark's first items fail for one cause, the rest would too.
_FAILURES_TO_GIVE_UP = 10


class Scheduler:
    def __init__(
        self,
        worklists: Mapping[str, Worklist],
        evaluators: Mapping[str, Evaluator],
        concurrency: int,
    ) -> None:
        self.worklists = worklists
        self.stopped: str | None = None  # why the run ended before its items did
        self._evaluators = evaluators
        self._concurrency = concurrency
        self._running: dict[Key, asyncio.Task[None]] = {}
        self._causes_of_failure: dict[Key, str] = {}
        self._started = 0
        self._working_ahead = False
        self._out_of_money: str | None = None
        self._most_running = concurrency  # only one round, until an item has succeeded

    def work_ahead(self) -> None:
        """From now on, starts items whenever there is room, without waiting for their tests."""
        self._working_ahead = True
        self._start_more()

    def start(self, key: Key, workers: WorkerModels) -> None:
        """Starts one item now, with the models of the xdist worker that has its test."""
        name, item_id = key
        worklist = self.worklists[name]
        if key in self._running or item_id in worklist.results or worklist.finished:
            return
        self._start(worklist, worklist.items[item_id], workers)

    def fail(self, key: Key, reason: str) -> None:
        """Gives an item up as an error, whether it is waiting or running."""
        name, item_id = key
        worklist = self.worklists[name]
        item = worklist.items[item_id]
        if key in self._running:
            self._running[key].cancel()
        if item in worklist.waiting:
            worklist.waiting.remove(item)
        worklist.record(replace(worklist.task.blank(item), status="error", reason=reason))
        if worklist.finished:
            worklist.close()

    def stop(self, reason: str) -> None:
        """Cancels what is in flight, and skips every item that has no result."""
        if not all(worklist.closed for worklist in self.worklists.values()):
            self.stopped = self.stopped or reason
        for running in self._running.values():
            running.cancel()
        for worklist in self.worklists.values():
            worklist.close("the run stopped")

    def _start_more(self) -> None:
        if not self._working_ahead or self._out_of_money:
            return
        while len(self._running) < self._most_running:
            ready = [worklist for worklist in self.worklists.values() if worklist.ready]
            if not ready:
                return
            if self._started < self._concurrency:
                # The first round tries the judge, so that a wrong one shows before much is spent.
                ready.sort(key=lambda worklist: worklist.task.judge_use != "needed")
            self._start(ready[0], ready[0].waiting.popleft(), {})

    def _start(self, worklist: Worklist, item: Item, workers: WorkerModels) -> None:
        ranks = self._next_ranks()
        self._started += 1
        key = (worklist.task.name, item.id)
        running = asyncio.create_task(self._work(worklist, item, ranks, workers))
        running.add_done_callback(functools.partial(self._on_ended, key))
        self._running[key] = running

    def _next_ranks(self) -> Ranks:
        """Ranks the requests of the item that starts next.

        Earlier items go first, so an answer is judged before new ones are asked for. The last
        rounds of answers share one rank, which puts them ahead of their verdicts, or the run would
        end on a few slow chains of requests. No answer overtakes another: tests end in order.
        """
        waiting = sum(len(worklist.waiting) for worklist in self.worklists.values())
        item_count = self._started + 1 + waiting
        answer_rank = min(self._started, item_count - _LAST_ROUNDS * self._concurrency)
        return {"model": answer_rank, "against": answer_rank, "judge": self._started}

    async def _work(
        self, worklist: Worklist, item: Item, ranks: Ranks, workers: WorkerModels
    ) -> None:
        evaluator = self._evaluators[worklist.task.name]
        result, fault = await evaluator.evaluate(item, ranks, workers)
        if worklist.finished:
            return
        if fault and fault.kind == "permanent":
            raise fault
        worklist.record(result)
        if fault:
            self._note_failure(worklist, item, fault)
        else:
            self._most_running = _ITEMS_PER_PLACE * self._concurrency
        if worklist.finished and not worklist.closed:
            self._cancel_other_items(worklist, item)
            await evaluator.test_judge_if_in_doubt(worklist.in_order(), workers)
            worklist.close()

    def _cancel_other_items(self, worklist: Worklist, item: Item) -> None:
        for (name, item_id), running in self._running.items():
            if name == worklist.task.name and item_id != item.id:
                running.cancel()

    def _note_failure(self, worklist: Worklist, item: Item, fault: Fault) -> None:
        """Stops the run if the benchmark's first items have now all failed for this cause."""
        name = worklist.task.name
        self._causes_of_failure[name, item.id] = fault.summary
        first_ids = itertools.islice(worklist.items, _FAILURES_TO_GIVE_UP)
        causes = [self._causes_of_failure.get((name, item_id)) for item_id in first_ids]
        if causes.count(fault.summary) == _FAILURES_TO_GIVE_UP:
            failed = (
                f"the first {_FAILURES_TO_GIVE_UP} items of {name} all failed ({fault.summary})"
            )
            self.stop(f"{failed}. {fault.advice}".strip())

    def _on_ended(self, key: Key, running: asyncio.Task[None]) -> None:
        name, _ = key
        del self._running[key]
        error = None if running.cancelled() else running.exception()
        if isinstance(error, OverBudget):
            self._out_of_money = str(error)
        elif isinstance(error, Fault):
            self.stop(f"{error}. {error.advice}".strip())
        elif error:
            self.stop(f"{name} raised {error!r}")
        elif running.cancelled() and not self.worklists[name].finished:
            self.fail(key, "broken off: cancelled")  # by the benchmark itself, and not by us
        if self._out_of_money and not self._running:  # all that was paid for has now arrived
            self.stop(self._out_of_money)
        self._start_more()
