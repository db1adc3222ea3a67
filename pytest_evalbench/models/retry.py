"""The one retry policy: what to do after each fault of one request."""

import random
from dataclasses import replace

from pytest_evalbench.models.base import NEVER_RETRIED, Fault
from pytest_evalbench.models.limiter import Limiter

# All of these times are in seconds.
_FIRST_PAUSE = 0.5
_FIRST_RATE_LIMIT_PAUSE = 3.0  # five doublings outlast a limit that is counted by the minute
_LONGEST_PAUSE = 60.0
LONGEST_RETRY_AFTER = 300.0
_LONGEST_LOADING_PAUSE = 5.0
_LONGEST_WAIT_FOR_LOADING = 900.0

_MOST_DOUBLINGS = 10


class Retries:
    """Decides whether to retry one request, and after how long a pause."""

    def __init__(self, allowed: int, limiter: Limiter) -> None:
        self._allowed = allowed
        self._limiter = limiter
        self._used = 0
        self._waited_for_loading = 0.0
        # The limiter's state at the previous fault, which shows how other requests have fared.
        self._replies_seen = limiter.replies
        self._holders_seen: set[object] | None = None

    def pause_after(self, fault: Fault) -> float:
        """Returns the seconds until the next attempt. Raises the fault if there will be none."""
        others_answered = self._were_others_answered()
        others_accepted = self._were_others_accepted()
        self._replies_seen = self._limiter.replies
        self._holders_seen = set(self._limiter.holders)

        if fault.kind in NEVER_RETRIED:
            raise fault
        if fault.kind == "loading":
            return self._pause_for_loading(fault)
        out_of_retries = self._used >= self._allowed
        if fault.kind == "unreachable":
            never_answered = self._limiter.replies == 0
            if never_answered or (out_of_retries and not others_answered):
                raise replace(fault, kind="permanent")

        if fault.kind == "rate_limit" and (others_answered or others_accepted):
            # The endpoint is only busy, and the limiter has slowed the run. No retry is used up.
            pause = _FIRST_PAUSE
        elif out_of_retries:
            raise fault
        else:
            pause = self._backoff(fault)
            self._used += 1

        if fault.retry_after is not None:
            return min(fault.retry_after, LONGEST_RETRY_AFTER) * random.uniform(1, 1.1)
        return min(pause, _LONGEST_PAUSE) * random.uniform(0.7, 1)

    def _were_others_answered(self) -> bool:
        return self._limiter.replies > self._replies_seen

    def _were_others_accepted(self) -> bool:
        """Returns whether the endpoint seems to be working on other requests.

        A request that has outlasted our whole pause was accepted, and is only slow. Before the
        first pause, any request in flight counts.
        """
        if self._holders_seen is None:
            return bool(self._limiter.holders)
        return bool(self._limiter.holders & self._holders_seen)

    def _backoff(self, fault: Fault) -> float:
        """Returns a pause that doubles with each retry."""
        first_pause = _FIRST_RATE_LIMIT_PAUSE if fault.kind == "rate_limit" else _FIRST_PAUSE
        doublings = min(self._used, _MOST_DOUBLINGS)
        return first_pause * 2.0**doublings

    def _pause_for_loading(self, fault: Fault) -> float:
        """Returns a pause that grows with the wait.

        Raises a permanent fault if that is too long.
        """
        if self._waited_for_loading >= _LONGEST_WAIT_FOR_LOADING:
            raise replace(fault, kind="permanent")
        pause = max(self._waited_for_loading / 4, _FIRST_PAUSE)
        pause = min(pause, _LONGEST_LOADING_PAUSE)
        self._waited_for_loading += pause
        return pause
