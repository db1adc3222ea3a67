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

from pytest_evalbench.models.base import Fault, timeout_fault
from pytest_evalbench.models.local.generation import Generation
from pytest_evalbench.models.local.hardware import is_out_of_memory
from pytest_evalbench.models.local.network import Network
from pytest_evalbench.models.loop import in_thread
from pytest_evalbench.records import Reply

_MAX_PLACES = 64
# Each finished reply grows a shrunken batch, so that one huge prompt does not slow the whole run.
_PLACES_REGAINED_PER_REPLY = 0.125


@dataclass(eq=False)
class _Job:
    """One request, from when it is queued until it has ended."""

    begin: Callable[[], Reply | Generation]
    timeout: float
    future: Future[Reply] = field(default_factory=Future)
    generation: Generation | None = None  # set once `begin` has returned one
    model_seconds: float = 0  # its share of the model's time, which is what can time out
    latency: float = 0  # all of the time for which it has had a place

    def end(self, answer: Reply | Exception) -> None:
        with suppress(InvalidStateError):  # cancelled meanwhile
            if isinstance(answer, Reply):
                self.future.set_result(replace(answer, latency=self.latency))
            else:
                self.future.set_exception(_as_fault(answer))


@dataclass(eq=False)
class _Row:
    """A job that has a place in the batch."""

    job: _Job
    generation: Generation
    cache: Any


class Batch:
    """Generates many replies at once. A reply joins as soon as there is a place for it."""

    def __init__(self, network: Network) -> None:
        self._network = network

        # The lock guards these three.
        self._lock = threading.Lock()
        self._pending: set[_Job] = set()
        self._thread: threading.Thread | None = None
        self._working = False

        # These belong to the model's thread, except that others append to `_waiting`.
        self._waiting: deque[_Job] = deque()
        self._rows: list[_Row] = []
        self._places = float(_MAX_PLACES)
        self._solo: tuple[_Job, float] | None = None  # a job that has the model alone, since when

        network.before_each_layer(self._validate_solo_job)

    async def run(self, begin: Callable[[], Reply | Generation], timeout: float) -> Reply:
        """Returns the reply to one request, or raises `Fault`.

        `begin` is called on the model's thread. If it returns a generation, the batch finishes it.
        """
        job = _Job(begin, timeout)
        with self._lock:
            self._pending.add(job)
            self._waiting.append(job)
            if not self._working:
                self._thread = threading.Thread(target=self._work, daemon=True)
                self._thread.start()
                self._working = True
        try:
            return await asyncio.wrap_future(job.future)
        finally:
            job.future.cancel()
            with self._lock:
                self._pending.remove(job)

    async def close(self) -> None:
        """Fails the unfinished jobs, and waits for the model's thread to stop."""
        with self._lock:
            thread = self._thread
            for job in self._pending:
                job.end(Fault("rejected", "the model was closed"))
        if thread:  # Python aborts if it exits while a thread is inside torch
            await in_thread(thread.join)

    def _work(self) -> None:
        with torch.inference_mode():
            while self._keep_working():
                if self._waiting and self._may_start(self._waiting[0]):
                    self._start(self._waiting.popleft())
                else:
                    self._step()

    def _drop_ended_jobs(self) -> None:
        self._rows = [row for row in self._rows if not row.job.future.done()]
        while self._waiting and self._waiting[0].future.done():
            self._waiting.popleft()

    def _keep_working(self) -> bool:
        """Returns whether any work is left. If none is, the next request starts a new thread."""
        with self._lock:
            self._drop_ended_jobs()
            self._working = bool(self._rows or self._waiting)
            return self._working

    def _may_start(self, job: _Job) -> bool:
        """Returns whether there is a place for the job, and memory for each reply in full."""
        if not self._rows:
            return True
        if len(self._rows) + 1 > self._places:
            return False
        tokens = sum(row.generation.max_length for row in self._rows)
        if job.generation is not None:
            tokens += job.generation.max_length
        return tokens <= self._network.token_capacity

    def _start(self, job: _Job) -> None:
        """Prepares a job or, once it is prepared, reads its prompt. The other rows wait."""
        started = monotonic()
        self._solo = (job, started)
        try:
            if job.generation:
                self._read_prompt(job, job.generation, started)
            else:
                self._prepare(job, started)
        except Exception as error:  # a chat template can raise anything
            if self._rows and is_out_of_memory(error):
                self._shrink_and_requeue([job])
            else:
                job.end(error)
        finally:
            self._solo = None

    def _prepare(self, job: _Job, started: float) -> None:
        result = job.begin()
        if isinstance(result, Reply):
            self._record_solo_time(job, started)
            job.end(result)
        else:
            # It stays first in line, until there is memory for its length, which is now known.
            job.generation = result
            self._waiting.appendleft(job)

    def _read_prompt(self, job: _Job, generation: Generation, started: float) -> None:
        logits, cache = self._network.read(generation.tokens)
        self._record_solo_time(job, started)
        row = _Row(job, generation, cache)
        self._rows.append(row)
        self._extend(row, logits)

    def _step(self) -> None:
        """Adds one token to every reply in the batch."""
        rows = self._rows
        started = monotonic()
        texts = [row.generation.tokens for row in rows]
        caches = [row.cache for row in rows]
        try:
            logits = self._network.step(texts, caches)
        except Exception as error:
            # Either there are too many rows, or one is at fault. A smaller batch shows which.
            if len(rows) > 1:
                self._shrink_and_requeue([row.job for row in rows])
            else:
                rows[0].job.end(error)
            self._rows = []  # their caches are half updated
            return
        for row, row_logits in zip(rows, logits, strict=True):
            row.job.latency += monotonic() - started
            self._extend(row, row_logits)
        self._share_step_time(monotonic() - started)

    def _share_step_time(self, seconds: float) -> None:
        """Divides a step's time among the rows, and ends those that have run out of time.

        Shares go by length, as the cost of attention does, so none is more than it would be alone.
        """
        total_tokens = sum(len(row.generation) for row in self._rows)
        seconds_per_token = seconds / total_tokens
        for row in self._rows:
            row.job.model_seconds += seconds_per_token * len(row.generation)
            if row.job.model_seconds > row.job.timeout:
                row.job.end(timeout_fault(row.job.timeout))

    def _extend(self, row: _Row, logits: Any) -> None:
        """Adds a token to the row's reply, and ends its job if that token was the last."""
        try:
            reply = row.generation.extend(logits)
            if reply is not None:
                row.job.end(reply)
                self._places = min(self._places + _PLACES_REGAINED_PER_REPLY, _MAX_PLACES)
        except Exception as error:
            row.job.end(error)

    def _shrink_and_requeue(self, jobs: list[_Job]) -> None:
        """Halves the batch, and puts the jobs first in line.

        They keep what they wrote, and get their time back, since they must read it again.
        """
        self._places = max(len(self._rows) // 2, 1)
        for job in reversed(jobs):
            job.model_seconds = 0
            self._waiting.appendleft(job)

    def _record_solo_time(self, job: _Job, started: float) -> None:
        """Records the time for which a job had the model alone. For others, it is only latency."""
        seconds = monotonic() - started
        job.model_seconds += seconds
        job.latency += seconds
        for row in self._rows:
            row.job.latency += seconds

    def _validate_solo_job(self) -> None:
        """Raises if the job that has the model alone has ended or has run out of time."""
        if self._solo is None:
            return
        job, started = self._solo
        if job.future.done():
            raise Fault("rejected", "abandoned")
        if job.model_seconds + monotonic() - started > job.timeout:
            raise timeout_fault(job.timeout)


def _as_fault(error: Exception) -> Fault:
    """Returns the error as a fault with no traceback, which would keep tensors in memory."""
    if isinstance(error, Fault):
        return error.with_traceback(None)
    if is_out_of_memory(error):
        return Fault("rejected", "out of memory, even with no other reply in the batch", str(error))
    return Fault("rejected", f"generation raised {type(error).__name__}", str(error))
