"""Shows how far a run has come: live on a terminal, and as an occasional line in a log."""

import os
import shutil
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Self, TextIO

from pytest_evalbench.results import Progress
from pytest_evalbench.text import dollars

_TICK_SECONDS = 0.25
_FIRST_LOG_SECONDS, _LONGEST_LOG_GAP = 5, 60
# The live line stands below the cursor, so that pytest's own line of dots can go on above it.
_DRAW = "\x1bD\x1bM\x1b7\x1bD\r\x1b[K{}\x1b8"
_ERASE = "\x1b[J"


class Ticker:
    """Reports from a thread of its own, so that one slow item does not make the run look hung."""

    def __init__(self, source: Callable[[], Progress | None], output: TextIO) -> None:
        self._source, self._output = source, output
        self._live = output.isatty() and os.environ.get("TERM") != "dumb"
        self._history: list[Progress] = []
        self._next_log = float(_FIRST_LOG_SECONDS)
        self._shown = ""  # our last output, while nothing else has followed it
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
        """Makes way for other output. No lock is held meanwhile: Ctrl-C could leave it held."""
        with self._lock:
            shown, self._shown, self._paused = self._shown, "", True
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
            if progress := self._source():
                self._history.append(progress)
                with self._lock:
                    self._show(progress, describe(progress, self._history[len(self._history) // 2]))

    def _show(self, progress: Progress, text: str) -> None:
        if self._paused:
            return
        if self._live:
            self._draw(text[: shutil.get_terminal_size().columns - 1])
        elif progress.seconds >= self._next_log or progress.waiting_for not in self._logged_waits:
            self._logged_waits.add(progress.waiting_for)
            self._next_log = progress.seconds + min(progress.seconds, _LONGEST_LOG_GAP)
            self._write(f"{text}\n" if self._shown else f"\n{text}\n")
            self._shown = text

    def _draw(self, text: str) -> None:
        self._write(_DRAW.format(text))
        self._shown = text

    def _write(self, text: str) -> None:
        with suppress(OSError):  # a closed pipe must not end the run
            self._output.write(text)
            self._output.flush()


def describe(now: Progress, earlier: Progress) -> str:
    """The time left goes by the pace since `earlier`: cached items make a run's start too fast."""
    done, seconds = now.done - earlier.done, now.seconds - earlier.seconds
    left = f"about {_duration((now.total - now.done) * seconds / done)} left" if done else None
    parts = [f"waiting for {now.waiting_for}"] * bool(now.waiting_for)
    parts += [f"{now.done}/{now.total} items done", f"{now.in_flight} in flight"]
    parts.append(f"{now.retries} {'retry' if now.retries == 1 else 'retries'}")
    if now.spent is not None:
        parts.append(f"{dollars(now.spent)} of about {dollars(now.projected or now.spent)}")
    return f"evalbench: {', '.join([*parts, left or 'time left unknown'])}"


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
