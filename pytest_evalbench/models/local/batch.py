"""Gives requests their places in the batch, on the one thread that runs the model.

The continuous batching in transformers is slower on a CPU than its `generate`, has one seed for
all requests, and drops options such as `repetition_penalty`.
"""

import asyncio
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field, replace
from time import monotonic
from typing import Any

import torch

from pytest_evalbench.models.base import Fault, too_slow
from pytest_evalbench.models.local.hardware import is_out_of_memory
from pytest_evalbench.models.local.network import Network
from pytest_evalbench.models.local.writing import Writing
from pytest_evalbench.models.loop import in_thread
from pytest_evalbench.results import Reply

_MAX_PLACES = 64
_RECOVERY = 0.125  # places won back by each reply, so that one huge prompt does not slow the run


@dataclass(eq=False)
class _Job:
    begin: Callable[[], Reply | Writing]
    timeout: float
    outcome: Future[Reply] = field(default_factory=Future)
    writing: Writing | None = None
    charged: float = 0  # its share of the model's time, which is what can time out
    latency: float = 0  # all of the time for which it has had a place

    def end(self, outcome: Reply | Exception) -> None:
        with suppress(InvalidStateError):  # cancelled meanwhile
            if isinstance(outcome, Reply):
                self.outcome.set_result(replace(outcome, latency=self.latency))
            else:
                self.outcome.set_exception(_as_fault(outcome))


@dataclass(eq=False)
class _Row:
    job: _Job
    writing: Writing
    cache: Any


class Batch:
    def __init__(self, network: Network) -> None:
        self._network = network
        self._lock = threading.Lock()  # for the next three; the rest belongs to the thread
        self._pending: set[_Job] = set()
        self._thread: threading.Thread | None = None
        self._working = False
        self._waiting: deque[_Job] = deque()  # others only append
        self._rows: list[_Row] = []
        self._places = float(_MAX_PLACES)
        self._alone: tuple[_Job, float] | None = None  # who has the model, and since when
        network.before_each_layer(self._check_alone)

    async def run(self, begin: Callable[[], Reply | Writing], timeout: float) -> Reply:
        """Calls `begin` on the model's thread, and sees through what it began."""
        job = _Job(begin, timeout)
        with self._lock:
            self._pending.add(job)
            self._waiting.append(job)
            if not self._working:
                self._thread = threading.Thread(target=self._work, daemon=True)
                self._thread.start()
                self._working = True
        try:
            return await asyncio.wrap_future(job.outcome)
        finally:
            job.outcome.cancel()
            with self._lock:
                self._pending.remove(job)

    async def close(self) -> None:
        with self._lock:
            thread = self._thread
            for job in self._pending:
                job.end(Fault("rejected", "the model was closed"))
        if thread:  # Python aborts if it exits while a thread is inside torch
            await in_thread(thread.join)

    def _work(self) -> None:
        with torch.inference_mode():
            while self._has_work():
                if self._waiting and self._may_start(self._waiting[0]):
                    self._start(self._waiting.popleft())
                else:
                    self._step()

    def _has_work(self) -> bool:
        self._rows = [row for row in self._rows if not row.job.outcome.done()]
        with self._lock:
            while self._waiting and self._waiting[0].outcome.done():
                self._waiting.popleft()
            self._working = bool(self._rows or self._waiting)
            return self._working

    def _may_start(self, job: _Job) -> bool:
        """Memory is set aside for each reply at its longest."""
        wanted = job.writing.max_length if job.writing else 0
        taken = sum(row.writing.max_length for row in self._rows)
        fits = len(self._rows) + 1 <= self._places and taken + wanted <= self._network.room
        return fits or not self._rows

    def _start(self, job: _Job) -> None:
        """Prepares a job or, once it is prepared, reads its prompt."""
        since = monotonic()
        self._alone = job, since
        try:
            if job.writing:
                logits, cache = self._network.read(job.writing.tokens)
                self._note_alone(job, since)
                self._rows.append(_Row(job, job.writing, cache))
                self._extend(self._rows[-1], logits)
            elif isinstance(begun := job.begin(), Reply):
                self._note_alone(job, since)
                job.end(begun)
            else:
                job.writing = begun
                self._waiting.appendleft(job)
        except Exception as error:  # a chat template can raise anything
            if self._rows and is_out_of_memory(error):
                self._shrink([job])
            else:
                job.end(error)
        finally:
            self._alone = None

    def _step(self) -> None:
        rows, since = self._rows, monotonic()
        try:
            texts, caches = [row.writing.tokens for row in rows], [row.cache for row in rows]
            logits = self._network.step(texts, caches)
        except Exception as error:
            if len(rows) > 1:  # too many, or one is at fault: either way, fewer will tell
                self._shrink([row.job for row in rows])
            else:
                rows[0].job.end(error)
            self._rows = []  # their caches are half updated
            return
        for row, own in zip(rows, logits, strict=True):
            row.job.latency += monotonic() - since
            self._extend(row, own)
        # Shared by length, as attention costs, so that none pays more than it would alone.
        each_token = (monotonic() - since) / sum(len(row.writing) for row in rows)
        for row in rows:
            row.job.charged += each_token * len(row.writing)
            if row.job.charged > row.job.timeout:
                row.job.end(too_slow(row.job.timeout))

    def _extend(self, row: _Row, logits: Any) -> None:
        try:
            if reply := row.writing.extend(logits):
                row.job.end(reply)
                self._places = min(self._places + _RECOVERY, _MAX_PLACES)
        except Exception as error:
            row.job.end(error)

    def _shrink(self, jobs: list[_Job]) -> None:
        """Halves the batch. The jobs keep what they wrote, and get their time back to reread it."""
        self._places = max(len(self._rows) // 2, 1)
        for job in reversed(jobs):
            job.charged = 0
            self._waiting.appendleft(job)

    def _note_alone(self, job: _Job, since: float) -> None:
        seconds = monotonic() - since
        job.charged += seconds
        job.latency += seconds
        for row in self._rows:
            row.job.latency += seconds

    def _check_alone(self) -> None:
        if self._alone:
            job, since = self._alone
            if job.outcome.done():
                raise Fault("rejected", "abandoned")
            if job.charged + monotonic() - since > job.timeout:
                raise too_slow(job.timeout)


def _as_fault(error: Exception) -> Fault:
    """Without a traceback, which would keep the failed pass's tensors in memory."""
    if isinstance(error, Fault):
        return error.with_traceback(None)
    if is_out_of_memory(error):
        return Fault("rejected", "out of memory, even with no other reply in the batch", str(error))
    return Fault("rejected", f"generation raised {type(error).__name__}", str(error))
