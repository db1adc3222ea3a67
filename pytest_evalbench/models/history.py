"""Gives a conversation that holds tool calls the form that providers need.

This happens only when it is sent, so that hashes and cache keys stay as they were released.
"""

import re
from collections.abc import Callable, Mapping
from typing import Any

from pytest_evalbench.models.messages import REASONING_KEYS, UNHASHED, Messages, text_of
from pytest_evalbench.text import digest

_INVENTED_ID = re.compile(r"call_\d+_\d+")  # by the reader of files, for a call that had none
_SHORT_ID = re.compile(r"[A-Za-z0-9]{9}")
# Gemini's documented signature for a call that it did not make itself.
_NO_SIGNATURE = {"google": {"thought_signature": "skip_thought_signature_validator"}}


def as_sent(messages: Messages) -> Messages:
    """Gives each call an id, each result its call's id, and each turn its reasoning."""
    sent = []
    unanswered: list[dict[str, Any]] = []
    for number, original in enumerate(messages):
        message = dict(original)
        message.update(message.pop(UNHASHED, {}))
        if _calls_of(message):
            calls = [dict(call) for call in _calls_of(message)]
            for position, call in enumerate(calls):
                call["id"] = call.get("id") or f"call_{number}_{position}"
            message["tool_calls"], unanswered = calls, list(calls)
        elif message["role"] == "tool" and unanswered:
            answered = _call_answered_by(message, unanswered)
            unanswered.remove(answered)
            message["tool_call_id"] = answered["id"]
        sent.append(message)
    return _with_ids_replaced(sent, _INVENTED_ID.fullmatch)


def short_id(content: object) -> str:
    """Returns an id that every provider takes. Mistral wants nine letters or digits."""
    return digest(content)[:9]


def with_short_ids(messages: Messages) -> Messages:
    return _with_ids_replaced(messages, lambda call_id: not _SHORT_ID.fullmatch(call_id))


def with_signatures(messages: Messages) -> Messages:
    """Gemini signs only the first of the calls that it makes together, so a signed turn stays."""
    signed = []
    for message in messages:
        calls = _calls_of(message)
        if calls and not any("extra_content" in call for call in calls):
            calls = [{**call, "extra_content": _NO_SIGNATURE} for call in calls]
            message = {**message, "tool_calls": calls}
        signed.append(message)
    return signed


def with_empty_reasoning(messages: Messages) -> Messages:
    filled = []
    for message in messages:
        if message["role"] == "assistant":
            message = {"reasoning_content": "", **message}
        filled.append(message)
    return filled


def without_reasoning(messages: Messages) -> Messages:
    stripped = []
    for message in messages:
        kept = {key: value for key, value in message.items() if key not in REASONING_KEYS}
        if message["role"] == "assistant" and isinstance(kept.get("content"), list):
            kept["content"] = text_of(message) or None
        stripped.append(kept)
    return stripped


def _calls_of(message: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    calls = message.get("tool_calls")
    is_readable = isinstance(calls, list) and all(isinstance(call, Mapping) for call in calls)
    return list(calls or ()) if is_readable else []


def _call_answered_by(result: Mapping[str, Any], calls: list[dict[str, Any]]) -> dict[str, Any]:
    """Goes by the result's id, then by its name, and then by the order."""
    by_id = [call for call in calls if call["id"] == result.get("tool_call_id")]
    name = result.get("name")
    by_name = [call for call in calls if name and call.get("function", {}).get("name") == name]
    return (by_id or by_name or calls)[0]


def _with_ids_replaced(messages: Messages, must_change: Callable[[str], object]) -> Messages:
    def replaced(call_id: object) -> object:
        return short_id(call_id) if must_change(str(call_id)) else call_id

    changed = []
    for message in messages:
        if _calls_of(message):
            calls = [{**call, "id": replaced(call["id"])} for call in _calls_of(message)]
            message = {**message, "tool_calls": calls}
        if "tool_call_id" in message:
            message = {**message, "tool_call_id": replaced(message["tool_call_id"])}
        changed.append(message)
    return changed
