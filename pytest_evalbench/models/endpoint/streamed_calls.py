"""Puts tool calls together from the pieces in which a stream sends them."""

import json
from dataclasses import dataclass, field
from typing import Any


@dataclass
class _Call:
    id: object
    name: str = ""
    arguments: list[str] = field(default_factory=list)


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
        if name != call.name:  # some servers repeat the name in every piece, and some split it
            call.name += name
        if arguments:
            call.arguments.append(arguments)
        self.characters += len(name) + len(arguments) + 1

    def whole(self) -> list[dict[str, str]]:
        return [{"name": call.name, "arguments": "".join(call.arguments)} for call in self._calls]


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
