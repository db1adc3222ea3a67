"""Reads a reply's body as it comes, whether that is one JSON object or server-sent events."""

import io
import json
from collections.abc import AsyncIterator
from dataclasses import replace
from typing import Any

from pytest_evalbench.models.base import MAX_REPLY_BYTES, Fault, reply_too_long
from pytest_evalbench.models.endpoint import wire
from pytest_evalbench.results import Reply

# The answer and the reasoning, with room for JSON's escapes.
MAX_BODY_BYTES = 8 * MAX_REPLY_BYTES
_FIELDS = (b"data:", b"event:", b"error:", b"id:", b"retry:", b":")


async def read_reply(chunks: AsyncIterator[bytes]) -> Reply:
    """Goes by the first bytes: servers stream unasked, and mislabel what they send."""
    unread, stream = bytearray(), None
    async for chunk in chunks:
        unread += chunk
        if not stream and unread[:4096].lstrip().startswith(_FIELDS):
            stream = _Stream()
        if stream and b"\n" in chunk:
            *lines, unread = unread.split(b"\n")
            if any(map(stream.read, lines)):
                return stream.reply()
        if len(unread) > MAX_BODY_BYTES:
            raise reply_too_long()
    if not stream:
        return wire.read_completion(bytes(unread))
    stream.read(unread)
    return stream.reply()


class _Stream:
    def __init__(self) -> None:
        self._text, self._reasoning = io.StringIO(), io.StringIO()
        self._has_content = False
        self._finish: object = None
        self._about: dict[str, Any] = {}

    def read(self, line: bytearray) -> bool:
        """Takes one line, and says whether the stream has ended."""
        name, _, data = line.decode(errors="replace").strip().partition(":")
        if name not in ("data", "error") or not (data := data.strip()):
            return False
        if data == "[DONE]":
            return True
        try:
            event = json.loads(data)
        except (ValueError, RecursionError):  # to skip it would leave a hole in the answer
            raise self._broken("an event is not valid JSON") from None
        event = {"error": event} if name == "error" else wire.first(event)
        if fault := wire.error_inside(event, "an error inside the stream"):
            unexplained = fault.cause == "an error inside the stream" and fault.kind == "rejected"
            kind = "passing" if unexplained else fault.kind
            raise replace(fault, kind=kind, paid_for=self._so_far())
        self._about |= {key: event[key] for key in ("model", "usage") if event.get(key)}
        choice = wire.first(event.get("choices"))
        self._finish = choice.get("finish_reason") or self._finish
        whole = None if self._text.tell() else choice.get("message")
        parts = wire.texts_of(wire.first(choice.get("delta") or whole))
        self._has_content |= parts[0] is not None
        for written, part in zip((self._text, self._reasoning), parts, strict=True):
            written.write(part or "")
            if written.tell() > MAX_REPLY_BYTES:
                raise replace(reply_too_long(), paid_for=self._so_far())
        return False

    def reply(self) -> Reply:
        if not self._finish:
            raise self._broken("it ended with no finish reason")
        reasoning = self._reasoning.getvalue() or None
        text = self._text.getvalue() if self._has_content else None
        return wire.make_reply(text, reasoning, self._finish, self._about)

    def _broken(self, detail: str) -> Fault:
        advice = "Check what stands between here and the server, and its time limits"
        return Fault("passing", "the stream broke", detail, advice, paid_for=self._so_far())

    def _so_far(self) -> Reply | None:
        text, reasoning = self._text.getvalue(), self._reasoning.getvalue()
        return Reply(text, reasoning) if text or reasoning else None
