"""Reads a reply's body as it comes, whether that is one JSON object or server-sent events."""

import codecs
import io
import json
from collections.abc import AsyncIterator, Callable
from dataclasses import replace
from typing import Any

from pytest_evalbench.models.base import MAX_REPLY_BYTES, Fault, reply_too_long
from pytest_evalbench.models.endpoint import wire
from pytest_evalbench.models.endpoint.logprobs import read_logprobs
from pytest_evalbench.models.endpoint.streamed_calls import StreamedCalls, StreamedExtras
from pytest_evalbench.records import Reply
from pytest_evalbench.records.reply import TokenLogprobs

# The answer and the reasoning, with room for JSON's escapes.
MAX_BODY_BYTES = 8 * MAX_REPLY_BYTES
# How a line of server-sent events can start, and how far into a body we look for that.
_EVENT_PREFIXES = (b"data:", b"event:", b"error:", b"id:", b"retry:", b":")
_BYTES_TO_INSPECT = 4096
_UNEXPLAINED_ERROR = "an error inside the stream"


async def read_reply(
    chunks: AsyncIterator[bytes],
    new_stream: Callable[[], "Stream"],
    read_whole: Callable[[dict[str, Any]], Reply],
) -> Reply:
    """Returns the reply in a response's body. Raises a `Fault` if it has none.

    The first bytes tell whether it is a stream, since servers stream unasked and mislabel what
    they send.
    """
    unread = bytearray()
    stream = None
    async for chunk in chunks:
        unread += chunk
        if stream is None and _looks_like_events(unread):
            stream = new_stream()
        if stream is not None and b"\n" in chunk:
            *lines, unread = unread.split(b"\n")
            for line in lines:
                stream.read_line(line)
                if stream.is_done:
                    return stream.reply()
        if len(unread) > MAX_BODY_BYTES:
            raise reply_too_long()
    if stream is None:
        return read_whole(wire.read_payload(bytes(unread)))
    stream.read_line(unread)
    return stream.reply()


def _looks_like_events(body: bytearray) -> bool:
    return (
        body[:_BYTES_TO_INSPECT].removeprefix(codecs.BOM_UTF8).lstrip().startswith(_EVENT_PREFIXES)
    )


def _first_choice(event: dict[str, Any]) -> dict[str, Any]:
    """Returns an event's part of the first choice. The parts of several come interleaved."""
    choices = event.get("choices")
    for choice in choices if isinstance(choices, list) else [choices]:
        if not wire.as_object(choice).get("index"):
            return wire.as_object(choice)
    return {}


class Stream:
    """Puts a reply together from the lines of a stream."""

    def __init__(self) -> None:
        self.is_done = False
        self._text = io.StringIO()
        self._reasoning = io.StringIO()
        self._calls = StreamedCalls()
        self._unknown_calls: dict[str, None] = {}
        self._extras = StreamedExtras()
        self._logprobs: list[TokenLogprobs] = []
        self._has_content = False  # tells an empty text from a missing one
        self._announced_error = False  # by a line "event: error", whose data follows
        self._finish_reason: object = None
        self._metadata: dict[str, Any] = {}

    def read_line(self, line: bytearray) -> None:
        """Adds a line's part of the reply. Raises a `Fault` if the line is broken or an error."""
        field, _, data = line.decode("utf-8-sig", errors="replace").strip().partition(":")
        data = data.strip()
        if field == "event" and data == "error":
            self._announced_error = True
        if field not in ("data", "error") or not data:
            return
        if data == "[DONE]":
            self.is_done = True
            return
        is_error = field == "error" or self._announced_error
        try:
            payload = json.loads(data)
        except (ValueError, RecursionError):  # to skip it would leave a hole in the answer
            if not is_error:
                raise self.broken("an event is not valid JSON") from None
            payload = data
        event = wire.as_object(payload)
        if is_error and not event.get("error"):
            event = {"error": payload or "no message"}
        self._raise_if_error(event)
        self.add_event(event)

    def reply(self) -> Reply:
        """Returns the whole reply. Raises a `Fault` if the stream ended too soon."""
        if self._announced_error:
            raise self.broken("it ended on an error")
        if not self._finish_reason:
            raise self.broken("it ended with no finish reason")
        reasoning = self._reasoning.getvalue() or None
        text = self._text.getvalue() if self._has_content else None
        calls = self._calls.whole()
        reply = wire.make_reply(
            text, reasoning, calls, self._finish_reason, self._metadata, list(self._unknown_calls)
        )
        return replace(reply, extras=self._extras.whole(), logprobs=tuple(self._logprobs))

    def _raise_if_error(self, event: dict[str, Any]) -> None:
        fault = wire.error_inside(event, _UNEXPLAINED_ERROR)
        if fault is None:
            return
        if fault.kind == "rejected" and fault.cause == _UNEXPLAINED_ERROR:
            # The server had accepted the request, so another attempt may succeed.
            fault = replace(fault, kind="temporary")
        raise replace(fault, paid_for=self._partial_reply())

    def add_event(self, event: dict[str, Any]) -> None:
        for key in ("model", "usage"):
            if event.get(key):
                self._metadata[key] = event[key]
        choice = _first_choice(event)
        if choice.get("finish_reason"):
            self._finish_reason = choice["finish_reason"]
        self._logprobs += read_logprobs(choice.get("logprobs"))
        part = choice.get("delta")
        # A whole message counts only if nothing has come, since it would repeat what has.
        if not part and self._text.tell() == 0 and self._calls.characters == 0:
            part = choice.get("message")
        text, reasoning = wire.text_and_reasoning(wire.as_object(part))
        if text is not None:
            self._has_content = True
            self._append(self._text, text)
        if reasoning:
            self._append(self._reasoning, reasoning)
        self._extras.add(wire.extras_in(wire.as_object(part)))
        self._unknown_calls |= dict.fromkeys(wire.unknown_calls_in(wire.as_object(part)))
        for piece in wire.calls_in(wire.as_object(part)):
            self._calls.add(wire.as_object(piece))
        if self._calls.characters > MAX_REPLY_BYTES:
            raise replace(reply_too_long(), paid_for=self._partial_reply())

    def _append(self, buffer: io.StringIO, text: str) -> None:
        buffer.write(text)
        if buffer.tell() > MAX_REPLY_BYTES:
            raise replace(reply_too_long(), paid_for=self._partial_reply())

    def broken(self, detail: str) -> Fault:
        advice = "Check any proxy or gateway between here and the server, and its time limits"
        return Fault(
            "temporary", "the stream broke", detail, advice, paid_for=self._partial_reply()
        )

    def _partial_reply(self) -> Reply | None:
        text = self._text.getvalue()
        reasoning = self._reasoning.getvalue()
        if text or reasoning:
            return Reply(text, reasoning)
        return None
