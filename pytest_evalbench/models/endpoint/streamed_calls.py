"""Puts tool calls, and what must be returned with them, together from the pieces of a stream."""

import json
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from pytest_evalbench.models.tool_calls import extras_of_call


@dataclass
class _Call:
    id: object
    name: str = ""
    arguments: list[str] = field(default_factory=list)
    extras: dict[str, Any] = field(default_factory=dict)


class StreamedCalls:
    def __init__(self) -> None:
        self.characters = 0
        self._calls: list[_Call] = []
        self._latest_by_index: dict[str, _Call] = {}

    def add(self, piece: dict[str, Any]) -> None:
        function = piece.get("function") or piece.get("custom") or piece
        if not isinstance(function, dict):
            return
        name = str(function.get("name") or "")
        arguments = function.get("arguments", function.get("input"))
        if arguments is None:
            arguments = ""
        elif not isinstance(arguments, str):  # some servers send them whole, and parsed
            arguments = json.dumps(arguments)

        index = str(piece.get("index"))
        call = self._latest_by_index.get(index)
        if call is None or _starts_another_call(call, piece, name, arguments):
            call = _Call(piece.get("id"))
            self._calls.append(call)
            self._latest_by_index[index] = call
        call.id = call.id or piece.get("id")
        call.extras |= extras_of_call(piece) or {}
        if name != call.name:  # some servers repeat the name in every piece, and some split it
            call.name += name
        if arguments:
            call.arguments.append(arguments)
        self.characters += len(name) + len(arguments) + 1

    def whole(self) -> list[dict[str, Any]]:
        calls = []
        for call in self._calls:
            function = {"name": call.name, "arguments": "".join(call.arguments)}
            calls.append(
                {"id": call.id, call.extras.get("type", "function"): function, **call.extras}
            )
        return calls


class StreamedExtras:
    """Joins the reasoning that a provider needs to get back."""

    def __init__(self) -> None:
        self._texts: dict[str, list[str]] = defaultdict(list)
        self._others: dict[str, Any] = {}

    def add(self, extras: dict[str, Any] | None) -> None:
        for key, value in (extras or {}).items():
            if isinstance(value, str):
                self._texts[key].append(value)
            elif isinstance(value, list):
                for block in value:
                    _add_block(self._others.setdefault(key, []), block)
            else:
                self._others[key] = value

    def whole(self) -> dict[str, Any] | None:
        return {key: "".join(pieces) for key, pieces in self._texts.items()} | self._others or None


def _add_block(blocks: list[Any], piece: Any) -> None:
    """A block's text comes in pieces, and its signature is valid only for the whole."""
    last = blocks[-1] if blocks else None
    continues = (
        isinstance(piece, dict)
        and isinstance(last, dict)
        and all(last.get(key) == piece.get(key) for key in ("type", "index"))
        and not (last.get("signature") or last.get("data"))
    )
    if not continues or last is None:
        blocks.append(piece)
        return
    for key, value in piece.items():
        if key in ("text", "summary", "thinking") and isinstance(value, str):
            last[key] = f"{last.get(key) or ''}{value}"
        elif key == "thinking" and isinstance(value, list):  # Mistral's holds further blocks
            for block in value:
                _add_block(last.setdefault(key, []), block)
        elif value:
            last[key] = value


def _starts_another_call(call: _Call, piece: dict[str, Any], name: str, arguments: str) -> bool:
    """Tells calls apart where a server gives them all one index, or none, as Gemini does."""
    if not name or not call.name:
        return False
    if piece.get("id") and call.id and piece["id"] != call.id:
        return True
    if piece.get("index") is None and not piece.get("id"):
        return True
    return arguments.startswith("{") and _is_whole_json("".join(call.arguments))


def _is_whole_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True
