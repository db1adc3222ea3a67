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
    """Raises one `KeyboardInterrupt` for a burst of signals. Someone else's handler is kept."""
    last_interrupt = -math.inf

    def interrupt(*_: object) -> None:
        nonlocal last_interrupt
        if time.monotonic() - last_interrupt > _GRACE_SECONDS:
            last_interrupt = time.monotonic()
            raise KeyboardInterrupt

    handled = []
    if threading.current_thread() is threading.main_thread():  # no other thread may set a handler
        handled = [
            number for number, usual in _DEFAULTS.items() if signal.getsignal(number) == usual
        ]
    for number in handled:
        signal.signal(number, interrupt)
    try:
        yield
    finally:
        for number in handled:
            signal.signal(number, _DEFAULTS[number])
