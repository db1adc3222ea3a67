"""The user's own application as a model: a function from chat messages to text."""

import asyncio
import copy
import inspect
import pkgutil
import re
import sys
import sysconfig
import time
import traceback
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from pytest_evalbench.models.base import Fault, Request, timeout_fault
from pytest_evalbench.models.blocking import watched
from pytest_evalbench.models.function_reply import reply_from
from pytest_evalbench.models.loop import in_thread
from pytest_evalbench.models.messages import Messages
from pytest_evalbench.records import Reply
from pytest_evalbench.settings.model_spec import model_name

_PACKAGE_FOLDER = str(Path(__file__).parents[1])
_LIBRARY_PREFIXES = (
    sysconfig.get_path("stdlib"),
    sysconfig.get_path("purelib"),
    sysconfig.get_path("platlib"),
    "<frozen",
)
_SHORTEST_WAIT_FOR_PLACE = 10.0  # in seconds
_MAX_ERROR_CHARACTERS = 300
_MAX_TRACEBACK_CHARACTERS = 20_000
_TOOLS_NOT_GIVEN = "the function has no parameter named tools, so it was not given them"

# How SQLite, asyncio, signal and greenlet complain of being used from another thread.
_NEEDS_ITS_OWN_THREAD = re.compile(r"(?:same|main|different|event loop in) thread")
_THREAD_ADVICE = (
    "The function is called on several threads at once, and never on the main one. Create what it "
    "needs within the call, or write marked tests, which run on pytest's own thread"
)


class FunctionModel:
    """Answers requests by calling the user's function, up to `concurrency` calls at a time."""

    def __init__(self, function: Callable[..., Any], concurrency: int) -> None:
        self._function = function
        self._name = model_name(function)
        self._takes_tools = _has_tools_parameter(function)
        self._concurrency = concurrency
        # A thread cannot be stopped, so a call that has timed out keeps its place until it returns.
        self._places = asyncio.Semaphore(concurrency)
        self._abandoned: set[asyncio.Task[Any]] = set()  # those calls

    async def complete(self, request: Request) -> Reply:
        messages = copy.deepcopy(list(request.messages))  # the app may change its copy
        function = self._function
        tools = request.parameters.get("tools")
        if tools and self._takes_tools:
            function = partial(function, tools=copy.deepcopy(tools))
        await self._wait_for_place(max(request.timeout, _SHORTEST_WAIT_FOR_PLACE))
        started = time.perf_counter()
        try:
            async with asyncio.timeout(request.timeout):
                answer = await self._call(function, messages)
        except TimeoutError:
            raise timeout_fault(request.timeout) from None
        deviations = (_TOOLS_NOT_GIVEN,) if tools and not self._takes_tools else ()
        latency = time.perf_counter() - started
        return replace(reply_from(answer), latency=latency, deviations=deviations)

    async def close(self) -> None:
        """Lets go of the application, so that Python closes its open files at exit."""
        vars(self).pop("_function", None)  # one that has two roles is closed twice

    async def _wait_for_place(self, check_interval: float) -> None:
        """Takes a place. Raises a permanent fault if calls that timed out hold all the places."""
        while True:
            try:
                async with asyncio.timeout(check_interval):
                    await self._places.acquire()
                    return
            except TimeoutError:
                if len(self._abandoned) >= self._concurrency:
                    detail = "calls that timed out hold every place of --eval-concurrency"
                    raise Fault("permanent", "the function does not return", detail) from None

    async def _call(self, function: Callable[..., Any], messages: Messages) -> Any:
        """Calls the function, and frees the place that was taken once the call has ended."""
        thread = None
        try:
            if inspect.iscoroutinefunction(function):
                answer, error = _call_and_catch(function, messages)
            else:
                thread = asyncio.create_task(in_thread(_call_and_catch, function, messages))
                answer, error = await asyncio.shield(thread)
            if inspect.isawaitable(answer):
                answer = await watched(answer, self._name)
        except BaseException as raised:
            task = asyncio.current_task()
            if task and task.cancelling():
                raise  # we cancelled the call, so this is not the app's error
            error = raised
        finally:
            if thread and not thread.done():
                self._abandoned.add(thread)
                thread.add_done_callback(self._release_abandoned)
            else:
                self._places.release()
        if error:
            raise _fault_from(error)
        return answer

    def _release_abandoned(self, thread: asyncio.Task[Any]) -> None:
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


def _call_and_catch(
    function: Callable[..., Any], messages: Any
) -> tuple[Any, BaseException | None]:
    """Returns the function's result and `None`, or `None` and the error that it raised.

    The error is returned because a future would replace some kinds, and lose their traceback.
    """
    try:
        return function(messages), None
    except BaseException as error:
        return None, error


def _fault_from(error: BaseException) -> Fault:
    """Describes an error of the user's function, without this package's frames."""
    all_frames = traceback.extract_tb(error.__traceback__)
    frames = [frame for frame in all_frames if not frame.filename.startswith(_PACKAGE_FOLDER)]
    if not frames and error.__cause__:  # Python wraps a coroutine's StopIteration
        return _fault_from(error.__cause__)
    report = traceback.TracebackException.from_exception(error)
    report.stack[:] = frames
    traceback_text = "".join(report.format())
    return Fault(
        "rejected",
        f"the function raised {type(error).__name__}",
        str(error)[:_MAX_ERROR_CHARACTERS] + _location(frames),
        _THREAD_ADVICE if _NEEDS_ITS_OWN_THREAD.search(str(error)) else "",
        traceback=traceback_text[-_MAX_TRACEBACK_CHARACTERS:],
    )


def _location(frames: list[traceback.FrameSummary]) -> str:
    """Returns " (app.py, line 3)" for the innermost frame, preferring the user's own code."""
    if not frames:
        return ""
    user_frames = [frame for frame in frames if not frame.filename.startswith(_LIBRARY_PREFIXES)]
    innermost = user_frames[-1] if user_frames else frames[-1]
    return f" ({Path(innermost.filename).name}, line {innermost.lineno})"


def _has_tools_parameter(function: Callable[..., Any]) -> bool:
    try:
        return "tools" in inspect.signature(function).parameters
    except (TypeError, ValueError):  # some built-in callables have no signature
        return False
