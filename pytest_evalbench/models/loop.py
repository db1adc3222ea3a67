"""An event loop on a thread of its own, so that requests go on while the caller does not await."""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import Any, TypeVar

T = TypeVar("T")
_SHUTDOWN_SECONDS = 20

_RunningLoop = tuple[asyncio.AbstractEventLoop, threading.Thread]
# A loop outlives its run, because an app's own async client stays bound to the loop that it met.
_idle_loops: list[_RunningLoop] = []


class BackgroundLoop:
    """Runs coroutines and callbacks for other threads, for the length of one run."""

    def __init__(self) -> None:
        self._loop, self._thread = _take_loop()
        self._is_closed = False

    def submit(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        return asyncio.run_coroutine_threadsafe(work, self._loop)

    def call(self, function: Callable[..., object], *arguments: Any) -> None:
        """Schedules a call on the loop's thread. Does nothing once this is closed."""
        if not self._is_closed:
            self._loop.call_soon_threadsafe(function, *arguments)

    def close(self, clean_up: Callable[[], Awaitable[None]]) -> None:
        """Cancels the remaining tasks, awaits `clean_up`, and leaves the loop to the next run.

        If the user's app blocks the loop, this stops waiting and abandons it.
        """
        if self._is_closed:
            return
        self._is_closed = True
        ended, _ = wait([self.submit(_shut_down(clean_up))], _SHUTDOWN_SECONDS)
        if ended:
            _idle_loops.append((self._loop, self._thread))


def _take_loop() -> _RunningLoop:
    with suppress(IndexError):
        loop, thread = _idle_loops.pop()
        if thread.is_alive():  # which it is not in a forked process
            return loop, thread
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=_run_forever, args=[loop], daemon=True)
    thread.start()
    return loop, thread


def _run_forever(loop: asyncio.AbstractEventLoop) -> None:
    while True:
        # sys.exit() in a task of the user's app reaches whoever awaits it, and here too.
        with suppress(SystemExit, KeyboardInterrupt):
            return loop.run_forever()


async def _shut_down(clean_up: Callable[[], Awaitable[None]]) -> None:
    other_tasks = asyncio.all_tasks() - {asyncio.current_task()}
    for task in other_tasks:
        task.cancel()
    await asyncio.gather(*other_tasks, return_exceptions=True)
    await clean_up()


async def in_thread(function: Callable[..., T], *arguments: Any) -> T:
    """Calls a function on a new thread, and returns its result.

    Unlike with `asyncio.to_thread`, a call that hangs does not keep the process alive.
    """
    future: Future[T] = Future()

    def call() -> None:
        if not future.set_running_or_notify_cancel():
            return
        try:
            future.set_result(function(*arguments))
        except StopIteration as error:  # a future cannot carry one
            future.set_exception(RuntimeError(repr(error)))
        except Exception as error:
            future.set_exception(error)
        except BaseException as error:  # sys.exit() would end the event loop
            future.set_exception(RuntimeError(repr(error)))

    threading.Thread(target=call, daemon=True).start()
    return await asyncio.wrap_future(future)
