"""Turns Ctrl-C and SIGTERM into one interrupt, after which the result can still be written."""

import math
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_DEFAULTS: dict[int, Any] = {
    signal.SIGINT: signal.default_int_handler,
    signal.SIGTERM: signal.SIG_DFL,
}
_GRACE_SECONDS = 5  # CI systems and `timeout` signal the process, and then its group


@contextmanager
def orderly_interrupts() -> Iterator[None]:
    """Leaves alone a signal that someone else handles."""
    last = -math.inf

    def interrupt(*_: object) -> None:
        nonlocal last
        if time.monotonic() - last > _GRACE_SECONDS:
            last = time.monotonic()
            raise KeyboardInterrupt

    in_main = threading.current_thread() is threading.main_thread()
    ours = [each for each in _DEFAULTS if in_main and signal.getsignal(each) == _DEFAULTS[each]]
    for each in ours:
        signal.signal(each, interrupt)
    try:
        yield
    finally:
        for each in ours:
            signal.signal(each, _DEFAULTS[each])
