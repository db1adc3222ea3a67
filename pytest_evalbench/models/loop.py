"""An event loop on a thread of its own, so that requests go on while the caller does not await."""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, TypeVar

T = TypeVar("T")
_PATIENCE_SECONDS = 20


class BackgroundLoop:
    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def submit(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        return asyncio.run_coroutine_threadsafe(work, self._loop)

    def call(self, function: Callable[..., object], *arguments: Any) -> None:
        if not self._loop.is_closed():
            self._loop.call_soon_threadsafe(function, *arguments)

    def close(self, clean_up: Callable[[], Awaitable[None]]) -> None:
        """Cancels what is left, and cleans up. An app that blocks the loop is left behind."""
        self.submit(self._wind_down(clean_up))
        self._thread.join(_PATIENCE_SECONDS)
        if not self._thread.is_alive():
            self._loop.close()

    def _run(self) -> None:
        while True:
            # sys.exit() in a task of the user's app reaches whoever awaits it, and here too.
            with suppress(SystemExit, KeyboardInterrupt):
                return self._loop.run_forever()

    async def _wind_down(self, clean_up: Callable[[], Awaitable[None]]) -> None:
        try:
            left = asyncio.all_tasks() - {asyncio.current_task()}
            for task in left:
                task.cancel()
            await asyncio.gather(*left, return_exceptions=True)
            await clean_up()
            await self._loop.shutdown_asyncgens()
        finally:
            self._loop.stop()


async def in_thread(function: Callable[..., T], *arguments: Any) -> T:
    """Like `asyncio.to_thread`, but a call that hangs does not keep the process alive."""
    outcome: Future[T] = Future()

    def call() -> None:
        if outcome.set_running_or_notify_cancel():
            try:
                outcome.set_result(function(*arguments))
            except Exception as error:
                stray = isinstance(error, StopIteration)  # a future cannot carry one
                outcome.set_exception(RuntimeError(repr(error)) if stray else error)
            except BaseException as error:  # sys.exit() would end the event loop
                outcome.set_exception(RuntimeError(repr(error)))

    threading.Thread(target=call, daemon=True).start()
    return await asyncio.wrap_future(outcome)
