"""The user's own application as a model: a function from chat messages to text."""

import asyncio
import inspect
import json
import math
import pkgutil
import sys
import sysconfig
import time
import traceback
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from pytest_evalbench.models.base import Fault, Request, too_slow
from pytest_evalbench.models.loop import in_thread
from pytest_evalbench.results import Reply

_OURS = str(Path(__file__).parents[1])
_LIBRARIES = (*(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")), "<frozen")
_LEAST_PATIENCE = 10.0


class FunctionModel:
    def __init__(self, function: Callable[..., Any], concurrency: int) -> None:
        self._function, self._concurrency = function, concurrency
        # A thread cannot be stopped, so a call that has timed out keeps its place until it returns.
        self._places = asyncio.Semaphore(concurrency)
        self._abandoned: set[asyncio.Task[Any]] = set()

    async def complete(self, request: Request) -> Reply:
        messages = [dict(message) for message in request.messages]  # the app may change its copy
        await self._wait_for_place(max(request.timeout, _LEAST_PATIENCE))
        started = time.perf_counter()
        try:
            async with asyncio.timeout(request.timeout):
                answer = await self._call(messages)
        except TimeoutError:
            raise too_slow(request.timeout) from None
        return replace(_reply(answer), latency=time.perf_counter() - started)

    async def close(self) -> None:
        """The function holds nothing of ours."""

    async def _wait_for_place(self, patience: float) -> None:
        while True:
            try:
                async with asyncio.timeout(patience):
                    await self._places.acquire()
                    return
            except TimeoutError:
                if len(self._abandoned) >= self._concurrency:
                    detail = "calls that timed out hold every place of --eval-concurrency"
                    raise Fault("lasting", "the function does not return", detail) from None

    async def _call(self, messages: list[dict[str, str]]) -> Any:
        thread = None
        try:
            if inspect.iscoroutinefunction(self._function):
                answer, error = _outcome(self._function, messages)
            else:
                thread = asyncio.create_task(in_thread(_outcome, self._function, messages))
                answer, error = await asyncio.shield(thread)
            if inspect.isawaitable(answer):
                answer = await answer
        except BaseException as raised:
            if (task := asyncio.current_task()) and task.cancelling():
                raise  # by us, and not by the app
            error = raised
        finally:
            if thread and not thread.done():
                self._abandoned.add(thread)
                thread.add_done_callback(self._release)
            else:
                self._places.release()
        if error:
            raise _fault(error)
        return answer

    def _release(self, thread: asyncio.Task[Any]) -> None:
        self._abandoned.discard(thread)
        self._places.release()


def find_function(target: str, folder: Path) -> Callable[..., Any]:
    """Imports MODULE:FUNCTION, looking in `folder` first."""
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
    function: object = pkgutil.resolve_name(target)
    if not callable(function):
        raise TypeError("it is not a function")
    return function


def _outcome(function: Callable[..., Any], messages: Any) -> tuple[Any, BaseException | None]:
    """An error as a value, since a future would replace some kinds, and lose their traceback."""
    try:
        return function(messages), None
    except BaseException as error:
        return None, error


def _fault(error: BaseException) -> Fault:
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [frame for frame in frames if not frame.filename.startswith(_OURS)]
    if not theirs and error.__cause__:  # Python wraps a coroutine's StopIteration
        return _fault(error.__cause__)
    own = [frame for frame in theirs if not frame.filename.startswith(_LIBRARIES)] or theirs
    place = f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""
    shown = traceback.TracebackException.from_exception(error)
    shown.stack[:] = theirs
    return Fault(
        "rejected",
        f"the function raised {type(error).__name__}",
        f"{str(error)[:300]}{place}",
        traceback="".join(shown.format())[-20_000:],
    )


def _reply(answer: object) -> Reply:
    """From text, or from a mapping of `text` and, if it likes, `usage` and `notes`."""
    given = answer if isinstance(answer, Mapping) else {"text": answer}
    if not isinstance(text := given.get("text"), str):
        kind = "a mapping without a text" if given is answer else type(answer).__name__
        raise Fault("rejected", f"the function returned {kind}, not text")
    usage, notes = given.get("usage") or given, given.get("notes") or ()

    def figure(*names: str) -> Any:
        values = (
            usage.get(n) if isinstance(usage, Mapping) else getattr(usage, n, None) for n in names
        )
        value = next((each for each in values if each is not None), None)
        if value is not None and not (isinstance(value, int | float) and 0 <= value < math.inf):
            raise Fault("rejected", f"the function returned a usage whose {names[0]} is no count")
        return value

    read, written = (
        figure("input_tokens", "prompt_tokens"),
        figure("output_tokens", "completion_tokens"),
    )
    listed = notes if isinstance(notes, list | tuple) else [notes]
    return Reply(
        text,
        input_tokens=read and int(read),
        output_tokens=written and int(written),
        cost=figure("cost"),
        notes=tuple(
            each
            if isinstance(each, str)
            else json.dumps(each, ensure_ascii=False, default=str, skipkeys=True)
            for each in listed
        ),
    )
