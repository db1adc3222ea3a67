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
from pytest_evalbench.results import Key

_ROUNDS_AHEAD = 4  # items in progress for each place in flight, so that retries leave none empty
_HOPELESS = 10  # this many first items that fail alike show a lasting fault


class Scheduler:
    def __init__(
        self, lists: Mapping[str, Worklist], evaluators: Mapping[str, Evaluator], concurrency: int
    ) -> None:
        self.stopped: str | None = None  # why the run ended before its items did
        self._lists, self._evaluators, self._concurrency = lists, evaluators, concurrency
        self._running: dict[Key, asyncio.Task[None]] = {}
        self._failures: dict[Key, str] = {}
        self._started = 0
        self._working_ahead = False
        self._out_of_money: str | None = None
        self._window = concurrency  # one round, until an item shows that the endpoint works

    def work_ahead(self) -> None:
        self._working_ahead = True
        self._fill()

    def start(self, key: Key, workers: WorkerModels) -> None:
        """Starts one item now, for a worker whose models it needs."""
        worklist = self._lists[key[0]]
        if not (key in self._running or key[1] in worklist.results or worklist.finished):
            self._start(worklist, worklist.items[key[1]], workers)

    def fail(self, key: Key, reason: str) -> None:
        """Gives an item up, whatever has become of it."""
        worklist = self._lists[key[0]]
        if running := self._running.get(key):
            running.cancel()
        if (item := worklist.items[key[1]]) in worklist.waiting:
            worklist.waiting.remove(item)
        worklist.record(replace(worklist.task.blank(item), status="error", reason=reason))
        if worklist.finished:
            worklist.close()

    def stop(self, reason: str) -> None:
        """Cancels what is in flight, and skips all that has no result."""
        if not all(worklist.closed for worklist in self._lists.values()):
            self.stopped = self.stopped or reason
        for running in self._running.values():
            running.cancel()
        for worklist in self._lists.values():
            worklist.close("the run stopped")

    def _fill(self) -> None:
        while self._working_ahead and not self._out_of_money and len(self._running) < self._window:
            ready = [worklist for worklist in self._lists.values() if worklist.ready]
            if not ready:
                return
            if self._started < self._concurrency:  # a wrong judge must show before much is spent
                ready.sort(key=lambda worklist: not worklist.task.needs_judge)
            self._start(ready[0], ready[0].waiting.popleft(), {})

    def _start(self, worklist: Worklist, item: Item, workers: WorkerModels) -> None:
        # Earlier items go first, so an answer is judged before new ones are asked for. Only the
        # last round of answers jumps ahead, or the run would end on a few slow chains.
        last_round = sum(len(each.waiting) for each in self._lists.values()) < self._concurrency
        answers = self._started - self._concurrency * last_round
        ranks: Ranks = {"model": answers, "against": answers, "judge": self._started}
        self._started += 1
        key = worklist.task.name, item.id
        running = self._running[key] = asyncio.create_task(
            self._work(worklist, item, ranks, workers)
        )
        running.add_done_callback(functools.partial(self._ended, key))

    async def _work(
        self, worklist: Worklist, item: Item, ranks: Ranks, workers: WorkerModels
    ) -> None:
        evaluator = self._evaluators[worklist.task.name]
        result, fault = await evaluator.evaluate(item, ranks, workers)
        if worklist.finished:
            return
        if fault and fault.kind == "lasting":
            raise fault
        worklist.record(result)
        self._review(worklist, item, fault)
        if worklist.finished and not worklist.closed:
            for (name, other), running in self._running.items():
                if name == worklist.task.name and other != item.id:
                    running.cancel()
            worklist.judge_check = await evaluator.check_judge(worklist.in_order(), workers)
            worklist.close()

    def _review(self, worklist: Worklist, item: Item, fault: Fault | None) -> None:
        if not fault:
            self._window = _ROUNDS_AHEAD * self._concurrency
            return
        name = worklist.task.name
        self._failures[name, item.id] = fault.cause
        first = itertools.islice(worklist.items, _HOPELESS)
        if sum(self._failures.get((name, each)) == fault.cause for each in first) == _HOPELESS:
            failed = f"the first {_HOPELESS} items of {name} all failed ({fault.cause})"
            self.stop(f"{failed}. {fault.advice}".strip())

    def _ended(self, key: Key, running: asyncio.Task[None]) -> None:
        del self._running[key]
        error = None if running.cancelled() else running.exception()
        if isinstance(error, OverBudget):
            self._out_of_money = str(error)
        elif isinstance(error, Fault):
            self.stop(f"{error}. {error.advice}".strip())
        elif error:
            self.stop(f"{key[0]} raised {error!r}")
        elif running.cancelled() and not self._lists[key[0]].finished:  # by the benchmark itself
            self.fail(key, "broken off: cancelled")
        if self._out_of_money and not self._running:  # what was paid for has arrived
            self.stop(self._out_of_money)
        self._fill()
