"""The one retry policy: what to do after each fault of one request."""

import random
from dataclasses import replace

from pytest_evalbench.models.base import Fault
from pytest_evalbench.models.limiter import Limiter

_FIRST_PAUSE = 0.5
_FIRST_RATE_LIMIT_PAUSE = 3.0  # five doublings outlast a limit that is counted by the minute
_LONGEST_PAUSE = 60.0
LONGEST_RETRY_AFTER = 300.0
_LOADING_SECONDS, _LONGEST_LOADING_PAUSE = 900.0, 5.0


class Retries:
    def __init__(self, allowed: int, limiter: Limiter) -> None:
        self._allowed, self._limiter = allowed, limiter
        self._used = 0
        self._waited_for_loading = 0.0
        self._replies_seen = limiter.replies
        self._holders_seen: set[object] | None = None

    def pause_after(self, fault: Fault) -> float:
        """Seconds until the next attempt. Raises the fault where there will be none."""
        limiter = self._limiter
        others_succeed = limiter.replies > self._replies_seen
        self._replies_seen = limiter.replies
        # A request that has outlasted our whole pause was accepted, and is only slow.
        earlier = limiter.holders if self._holders_seen is None else self._holders_seen
        others_accepted = bool(limiter.holders & earlier)
        self._holders_seen = set(limiter.holders)
        if fault.kind in ("rejected", "filtered", "lasting"):
            raise fault
        if fault.kind == "loading":
            if self._waited_for_loading >= _LOADING_SECONDS:
                raise replace(fault, kind="lasting")
            pause = min(max(self._waited_for_loading / 4, _FIRST_PAUSE), _LONGEST_LOADING_PAUSE)
            self._waited_for_loading += pause
            return pause
        spent = self._used >= self._allowed
        if fault.kind == "unreachable" and (not limiter.replies or (spent and not others_succeed)):
            raise replace(fault, kind="lasting")
        limited = fault.kind == "rate_limit"
        pause = (_FIRST_RATE_LIMIT_PAUSE if limited else _FIRST_PAUSE) * 2 ** min(self._used, 10)
        if limited and (others_succeed or others_accepted):
            pause = _FIRST_PAUSE  # the endpoint is only busy, and the limiter has slowed the run
        elif spent:
            raise fault
        else:
            self._used += 1
        if fault.retry_after is not None:
            return min(fault.retry_after, LONGEST_RETRY_AFTER) * random.uniform(1, 1.1)
        return min(pause, _LONGEST_PAUSE) * random.uniform(0.7, 1)
