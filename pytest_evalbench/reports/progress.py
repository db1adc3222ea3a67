"""Shows how far a run has come: live on a terminal, and as an occasional line in a log."""

import os
import shutil
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Self, TextIO

from pytest_evalbench.records import Progress
from pytest_evalbench.text import dollars

_TICK_SECONDS = 0.25
_FIRST_LOG_SECONDS = 5.0
_LONGEST_LOG_GAP_SECONDS = 60
# The live line stands below the cursor, so that pytest's own line of dots can go on above it.
# The codes: down and up (which scrolls if need be), save the cursor, down, clear the line, the
# text, restore the cursor.
_DRAW = "\x1bD\x1bM\x1b7\x1bD\r\x1b[K{}\x1b8"
_ERASE = "\x1b[J"  # everything after the cursor
_MINUTE = 60
_HOUR = 3600


class Ticker:
    """Shows the progress from its own thread, so that a slow item does not look like a hang."""

    def __init__(self, source: Callable[[], Progress | None], output: TextIO) -> None:
        self._source = source
        self._output = output
        self._live = output.isatty() and os.environ.get("TERM") != "dumb"
        self._history: list[Progress] = []
        self._next_log_seconds = _FIRST_LOG_SECONDS
        self._shown = ""  # the ticker's last output, as long as nothing else has followed it
        self._logged_waits: set[str | None] = {None}
        self._paused = False
        self._lock = threading.Lock()
        self._ended = threading.Event()
        self._thread = threading.Thread(target=self._tick, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        self._thread.join()
        if self._live and self._shown:
            self._write(_ERASE)

    @contextmanager
    def hidden(self) -> Iterator[None]:
        """Hides the progress while the caller writes other output.

        No lock is held meanwhile, since Ctrl-C could leave it held.
        """
        with self._lock:
            shown = self._shown
            self._shown = ""
            self._paused = True
            if self._live and shown:
                self._write(_ERASE)
        try:
            yield
        finally:
            with self._lock:
                self._paused = False
                if self._live and shown:
                    self._draw(shown)

    def _tick(self) -> None:
        while not self._ended.wait(_TICK_SECONDS):
            progress = self._source()
            if not progress:
                continue
            self._history.append(progress)
            halfway = self._history[len(self._history) // 2]
            with self._lock:
                self._show(progress, describe(progress, halfway))

    def _show(self, progress: Progress, text: str) -> None:
        if self._paused:
            return
        if self._live:
            width = shutil.get_terminal_size().columns - 1
            self._draw(text[:width])
            return
        is_due = progress.seconds >= self._next_log_seconds
        is_new_wait = progress.waiting_for not in self._logged_waits
        if is_due or is_new_wait:
            self._log(progress, text)

    def _log(self, progress: Progress, text: str) -> None:
        """Writes a line of its own. The gaps between such lines double, up to a limit."""
        self._logged_waits.add(progress.waiting_for)
        gap = min(progress.seconds, _LONGEST_LOG_GAP_SECONDS)
        self._next_log_seconds = progress.seconds + gap
        if self._shown:
            self._write(f"{text}\n")
        else:
            self._write(f"\n{text}\n")  # other output may have left its line open
        self._shown = text

    def _draw(self, text: str) -> None:
        self._write(_DRAW.format(text))
        self._shown = text

    def _write(self, text: str) -> None:
        with suppress(OSError):  # a closed pipe must not end the run
            self._output.write(text)
            self._output.flush()


def describe(now: Progress, earlier: Progress) -> str:
    """Returns the line of progress. `earlier` is the point from which the pace is measured."""
    parts = []
    if now.waiting_for:
        parts.append(f"waiting for {now.waiting_for}")
    parts.append(f"{now.done}/{now.total} items done")
    parts.append(f"{now.in_flight} in flight")
    noun = "retry" if now.retries == 1 else "retries"
    parts.append(f"{now.retries} {noun}")
    if now.spent is not None:
        parts.append(f"{dollars(now.spent)} of about {dollars(now.projected or now.spent)}")
    parts.append(_time_left(now, earlier))
    return f"evalbench: {', '.join(parts)}"


def _time_left(now: Progress, earlier: Progress) -> str:
    """Estimates from the pace since `earlier`, because cached items make a run's start too fast."""
    items_done = now.done - earlier.done
    if not items_done:
        return "time left unknown"
    seconds_taken = now.seconds - earlier.seconds
    items_left = now.total - now.done
    return f"about {_duration(items_left * seconds_taken / items_done)} left"


def _duration(seconds: float) -> str:
    if seconds < 1.5 * _MINUTE:
        return f"{seconds:.0f} s"
    if seconds < 1.5 * _HOUR:
        return f"{seconds / _MINUTE:.0f} min"
    return f"{seconds / _HOUR:.1f} h"
