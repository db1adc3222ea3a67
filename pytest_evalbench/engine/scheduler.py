"""Starts items ahead of their tests, and ends the run when going on would be waste.

Everything here runs on the event loop's thread.
"""

import asyncio
import functools
import itertools
from collections.abc import Mapping

from pytest_evalbench.benchmarks.base import Item
from pytest_evalbench.engine.cast import Cast, Host
from pytest_evalbench.engine.evaluation import Evaluation
from pytest_evalbench.engine.lane import Lane
from pytest_evalbench.models.ledger import OverBudget
from pytest_evalbench.results import ItemResult, Key, Role

_ROUNDS_AHEAD = 4  # items in progress for each place in flight, so that retries leave none empty
_HOPELESS = 10  # this many first items that fail alike show a lasting fault
_STOPPED = "the run stopped"


class Scheduler:
    def __init__(self, lanes: Mapping[str, Lane], cast: Cast, concurrency: int) -> None:
        self.stopped: str | None = None
        self._lanes, self._cast, self._concurrency = lanes, cast, concurrency
        self._running: dict[Key, asyncio.Task[ItemResult]] = {}
        self._failures: dict[Key, str] = {}
        self._started = 0
        self._working_ahead = False
        self._window = concurrency  # one round, until an item shows that the endpoint works

    def work_ahead(self) -> None:
        self._working_ahead = True
        self._fill()

    def start_on(self, host: Host, key: Key) -> None:
        """Starts one item, whose in-process models are those of `host`."""
        lane = self._lanes[key[0]]
        if key not in self._running and key[1] not in lane.results and not self.stopped:
            self._start(lane, lane.items[key[1]], host)

    def fail(self, key: Key, reason: str) -> None:
        """Gives an item up, whatever has become of it."""
        lane = self._lanes[key[0]]
        if running := self._running.get(key):
            running.cancel()
        if lane.items[key[1]] in lane.waiting:
            lane.waiting.remove(lane.items[key[1]])
        lane.record(ItemResult(key[1], "error", reason=reason))

    def stop(self, reason: str) -> None:
        """Cancels what is in flight, and skips all that has no result."""
        if any(len(lane.results) < len(lane.items) for lane in self._lanes.values()):
            self.stopped = self.stopped or reason
        for running in self._running.values():
            running.cancel()
        for lane in self._lanes.values():
            lane.skip_rest(_STOPPED)

    def _fill(self) -> None:
        while self._working_ahead and not self.stopped and len(self._running) < self._window:
            lanes = [lane for lane in self._lanes.values() if lane.ready]
            if not lanes:
                return
            if self._started < self._concurrency:  # a wrong judge must show before much is spent
                lanes.sort(key=lambda lane: not lane.task.judged)
            self._start(lanes[0], lanes[0].waiting.popleft(), None)

    def _start(self, lane: Lane, item: Item, host: Host | None) -> None:
        # Earlier items go first, so an answer is judged before new ones are asked for. Only the
        # last round of answers jumps ahead, or the run would end on a few slow chains.
        ranks: dict[Role, int] = {"model": self._started, "judge": self._started}
        if sum(len(each.waiting) for each in self._lanes.values()) < self._concurrency:
            ranks["model"] -= self._concurrency
        self._started += 1
        evaluation = Evaluation(lane.task, item, self._cast, host, ranks, self.stop)
        running = self._running[lane.task.name, item.id] = asyncio.create_task(evaluation.run())
        running.add_done_callback(functools.partial(self._finished, lane, evaluation))

    def _finished(self, lane: Lane, done: Evaluation, running: asyncio.Task[ItemResult]) -> None:
        name = done.item.id
        del self._running[lane.task.name, name]
        error = None if running.cancelled() else running.exception()
        if name in lane.results:
            pass  # stopped, given up or set aside while it ran
        elif isinstance(error, OverBudget):
            self.stopped = self.stopped or str(error)
        elif running.cancelled() or error:
            lane.record(ItemResult(name, "error", reason=f"broken off: {error or 'cancelled'!r}"))
        else:
            lane.record(running.result())
            self._review(lane, done)
        if self.stopped and not self._running:  # over budget, and what was paid for has arrived
            self.stop(self.stopped)
        self._fill()

    def _review(self, lane: Lane, done: Evaluation) -> None:
        if lane.early_stop:
            for (benchmark, _), running in self._running.items():
                if benchmark == lane.task.name:
                    running.cancel()
        if not done.failure:
            self._window = _ROUNDS_AHEAD * self._concurrency
            return
        self._failures[lane.task.name, done.item.id] = done.failure
        first = itertools.islice(lane.items, _HOPELESS)
        if sum(self._failures.get((lane.task.name, n)) == done.failure for n in first) == _HOPELESS:
            failed = f"the first {_HOPELESS} items of {lane.task.name} all failed ({done.failure})"
            self.stop(f"{failed}. {done.advice}".strip())
