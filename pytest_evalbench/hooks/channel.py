"""Lets xdist's controller and a worker call each other, with JSON over an execnet channel."""

import itertools
import json
from collections.abc import Callable, Mapping
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from typing import Any

# Takes a call's arguments, and returns its result, or a future of it.
Handler = Callable[..., Any]


class Channel:
    """One end of a channel. Calls can be made from any thread, and several can be open at once."""

    def __init__(self, raw: Any, handlers: Mapping[str, Handler]) -> None:
        self._raw = raw
        self._handlers = handlers
        self._numbers = itertools.count()
        self._our_calls: dict[int, Future[Any]] = {}
        self._their_calls: dict[int, Future[Any]] = {}

    def call(self, name: str, /, **arguments: Any) -> Future[Any]:
        """Calls a handler at the other end. Cancelling the future cancels the work there."""
        number = next(self._numbers)
        pending: Future[Any] = Future()
        self._our_calls[number] = pending
        pending.add_done_callback(lambda _: self._end_our_call(number))
        self._send("call", number, [name, arguments])
        return pending

    def receive(self, message: str | None) -> None:
        """Takes the next message, on execnet's thread. `None` says that the other end is gone."""
        if message is None:
            for pending in list(self._our_calls.values()):
                with suppress(InvalidStateError):
                    pending.set_exception(ConnectionError("the other process is gone"))
            return
        kind, number, content = json.loads(message)
        if kind == "call":
            self._serve(number, *content)
        elif kind == "cancel":
            with suppress(KeyError):  # it has just ended
                self._their_calls[number].cancel()
        else:
            with suppress(KeyError, InvalidStateError):  # it was cancelled in the meantime
                self._our_calls[number].set_result(content)

    def _serve(self, number: int, name: str, arguments: dict[str, Any]) -> None:
        result = self._handlers[name](**arguments)
        if isinstance(result, Future):
            self._their_calls[number] = result
            result.add_done_callback(lambda _: self._end_their_call(number))
        else:
            self._send("result", number, result)

    def _end_our_call(self, number: int) -> None:
        if self._our_calls.pop(number).cancelled():
            self._send("cancel", number, None)

    def _end_their_call(self, number: int) -> None:
        work = self._their_calls.pop(number)
        if not work.cancelled():
            self._send("result", number, work.result())

    def _send(self, kind: str, number: int, content: Any) -> None:
        with suppress(OSError):  # the other side is gone, which xdist reports
            self._raw.send(json.dumps([kind, number, content], default=str))
