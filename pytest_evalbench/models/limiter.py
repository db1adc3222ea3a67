"""Limits the number of requests in flight at one endpoint to what it accepts."""

import asyncio
import heapq
import itertools
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

# Five replies win back the place that one 429 took. So the limit falls only while more than one
# request in six is turned away, and stray 429s cost no speed.
_RECOVERY_PER_REPLY = 0.2
_SPARE_FILES = 32  # for pytest, the cache and the reports


def max_connections() -> int:
    """Returns how many connections this process can afford to open.

    Each takes a file descriptor, and if none is left then pytest itself fails.
    """
    if sys.platform == "win32":
        return sys.maxsize
    import resource

    limit, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    if limit == resource.RLIM_INFINITY:
        return sys.maxsize
    return max(limit - _SPARE_FILES, 1)


class Limiter:
    """Admits requests up to a limit, which falls with rate limits and recovers with replies."""

    def __init__(self, ceiling: int) -> None:
        self.holders: set[object] = set()  # a token for each request in flight
        self.replies = 0
        self._ceiling = ceiling
        self._limit = float(ceiling)
        # A heap of (rank, order of arrival, the future that is set when the request is admitted).
        self._waiting: list[tuple[int, int, asyncio.Future[None]]] = []
        self._arrivals = itertools.count()

    @property
    def in_flight(self) -> int:
        return len(self.holders)

    @asynccontextmanager
    async def slot(self, rank: int) -> AsyncIterator[None]:
        """Waits for a place, and holds it during the block. The lowest rank goes first."""
        turn: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        heapq.heappush(self._waiting, (rank, next(self._arrivals), turn))
        self._admit_waiting()
        try:
            await turn
            yield
        finally:
            self.holders.discard(turn)
            self._admit_waiting()

    def note_reply(self) -> None:
        self.replies += 1
        self._limit = min(self._limit + _RECOVERY_PER_REPLY, self._ceiling)

    def note_rate_limit(self) -> None:
        self._limit = max(self._limit - 1, 1)

    def _admit_waiting(self) -> None:
        while self._waiting and self.in_flight < int(self._limit):
            _rank, _arrival, turn = heapq.heappop(self._waiting)
            if not turn.cancelled():
                self.holders.add(turn)
                turn.set_result(None)
