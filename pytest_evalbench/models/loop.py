"""An event loop on a thread of its own, so that requests go on while the caller does not await."""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, TypeVar

T = TypeVar("T")
_SHUTDOWN_SECONDS = 20


class BackgroundLoop:
    """Runs coroutines and callbacks for other threads."""

    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def submit(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        return asyncio.run_coroutine_threadsafe(work, self._loop)

    def call(self, function: Callable[..., object], *arguments: Any) -> None:
        """Schedules a call on the loop's thread. Does nothing once the loop is closed."""
        if not self._loop.is_closed():
            self._loop.call_soon_threadsafe(function, *arguments)

    def close(self, clean_up: Callable[[], Awaitable[None]]) -> None:
        """Cancels the remaining tasks, awaits `clean_up`, and stops the loop.

        If the user's app blocks the loop, this stops waiting and leaves the thread running.
        """
        self.submit(self._shut_down(clean_up))
        self._thread.join(_SHUTDOWN_SECONDS)
        if not self._thread.is_alive():
            self._loop.close()

    def _run(self) -> None:
        while True:
            # sys.exit() in a task of the user's app reaches whoever awaits it, and here too.
            with suppress(SystemExit, KeyboardInterrupt):
                return self._loop.run_forever()

    async def _shut_down(self, clean_up: Callable[[], Awaitable[None]]) -> None:
        try:
            other_tasks = asyncio.all_tasks() - {asyncio.current_task()}
            for task in other_tasks:
                task.cancel()
            await asyncio.gather(*other_tasks, return_exceptions=True)
            await clean_up()
            await self._loop.shutdown_asyncgens()
        finally:
            self._loop.stop()


async def in_thread(function: Callable[..., T], *arguments: Any) -> T:
    """Calls a function on a new thread, and returns its result.

    Unlike with `asyncio.to_thread`, a call that hangs does not keep the process alive.
    """
    outcome: Future[T] = Future()

    def call() -> None:
        if not outcome.set_running_or_notify_cancel():
            return
        try:
            outcome.set_result(function(*arguments))
        except StopIteration as error:  # a future cannot carry one
            outcome.set_exception(RuntimeError(repr(error)))
        except Exception as error:
            outcome.set_exception(error)
        except BaseException as error:  # sys.exit() would end the event loop
            outcome.set_exception(RuntimeError(repr(error)))

    threading.Thread(target=call, daemon=True).start()
    return await asyncio.wrap_future(outcome)
