"""The user's own app as a model: a function from chat messages to text."""

import asyncio
import inspect
import pkgutil
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pytest_evalbench.models.base import Fault, Request
from pytest_evalbench.models.loop import in_thread
from pytest_evalbench.results import Reply


class FunctionModel:
    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    @classmethod
    def named(cls, target: str, folder: Path) -> "FunctionModel":
        """Imports MODULE:FUNCTION, looking in `folder` first."""
        if str(folder) not in sys.path:
            sys.path.insert(0, str(folder))
        function = pkgutil.resolve_name(target)
        if not callable(function):
            raise TypeError("it is not a function")
        return cls(function)

    async def complete(self, request: Request) -> Reply:
        messages = [dict(message) for message in request.messages]  # the app may change its copy
        try:
            if inspect.iscoroutinefunction(self._function):
                answer = self._function(messages)
            else:
                answer = await in_thread(self._function, messages)
            if inspect.isawaitable(answer):
                answer = await answer
        except BaseException as error:
            if (task := asyncio.current_task()) and task.cancelling():
                raise  # by us, and not by the app
            frame = traceback.extract_tb(error.__traceback__)[-1]
            detail = f"{error} ({Path(frame.filename).name}, line {frame.lineno})"
            raise Fault("rejected", f"the function raised {type(error).__name__}", detail) from None
        if not isinstance(answer, str):
            raise Fault("rejected", f"the function returned {type(answer).__name__}, not text")
        return Reply(answer)

    async def close(self) -> None:
        """The function holds nothing of ours."""
