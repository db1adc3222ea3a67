"""Notices an async function that blocks the event loop, which makes other requests time out."""

import time
import types
from collections import defaultdict, deque
from collections.abc import Awaitable, Generator
from typing import Any, NamedTuple

_SHORTEST_BLOCK = 0.01  # seconds
_SHARE_OF_TIMEOUT = 0.5  # blocking that took up this much of a timeout is its cause


class _Block(NamedTuple):
    function: str
    seconds: float
    ended: float


_recent_blocks: deque[_Block] = deque(maxlen=1000)


@types.coroutine
def watched(work: Awaitable[Any], function: str) -> Generator[Any, Any, Any]:
    """Awaits `work`, and records each long stretch in which it lets nothing else run."""
    steps = work.__await__()
    resume: Any = steps.send
    value: Any = None
    while True:
        started = time.monotonic()
        try:
            waiting_for = resume(value)
        except StopIteration as end:
            return end.value
        finally:
            ended = time.monotonic()
            if ended - started > _SHORTEST_BLOCK:
                _recent_blocks.append(_Block(function, ended - started, ended))
        try:
            resume, value = steps.send, (yield waiting_for)
        except BaseException as error:  # such as a cancellation, which is the work's to handle
            resume, value = steps.throw, error


def function_to_blame(timeout: float) -> str | None:
    """Returns the function that blocked the loop for most of the last `timeout` seconds, if any."""
    since = time.monotonic() - timeout
    seconds: dict[str, float] = defaultdict(float)
    for block in list(_recent_blocks):
        if block.ended > since:
            seconds[block.function] += block.seconds
    if sum(seconds.values()) < _SHARE_OF_TIMEOUT * timeout:
        return None
    return max(seconds, key=lambda function: seconds[function])
