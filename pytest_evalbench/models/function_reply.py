"""Makes a reply from what the user's function returned."""

import json
import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from pytest_evalbench.models.base import Fault
from pytest_evalbench.models.tool_calls import read_tool_calls
from pytest_evalbench.records import Reply


def reply_from(answer: object) -> Reply:
    """Makes a reply from text, or from a mapping of `text`, `tool_calls`, `usage` and `notes`."""
    if isinstance(answer, str):
        return Reply(answer)
    if not isinstance(answer, Mapping):
        raise Fault("rejected", f"the function returned {type(answer).__name__}, not text")
    if answer.get("error"):
        raise Fault("rejected", "the function returned an error", str(answer["error"]))
    try:
        calls = read_tool_calls(answer.get("tool_calls"))
    except ValueError as error:
        raise Fault("rejected", "the function returned a broken tool call", str(error)) from None
    text = answer.get("text", answer.get("content"))  # the second is OpenAI's name for it
    if text is None and calls:
        text = ""
    if not isinstance(text, str):
        raise Fault("rejected", "the function returned a mapping without a string in `text`")
    usage = answer.get("usage") or answer  # the figures may also stand beside the text
    return with_usage(
        Reply(text, notes=notes_as_text(answer.get("notes")), tool_calls=calls), usage
    )


def with_usage(reply: Reply, usage: object) -> Reply:
    """Adds tokens and a cost to those of a reply. Raises a `Fault` for what is no count."""
    input_tokens = _token_count(usage, "input_tokens", "prompt_tokens")
    read = _token_count(usage, "cache_read_input_tokens")
    written = _token_count(usage, "cache_creation_input_tokens")
    if input_tokens is not None and _token_count(usage, "prompt_tokens") is None:
        input_tokens += (read or 0) + (written or 0)  # Anthropic counts cached input apart
    return replace(
        reply,
        input_tokens=_sum(reply.input_tokens, input_tokens),
        cache_read_tokens=_sum(reply.cache_read_tokens, read),
        cache_write_tokens=_sum(reply.cache_write_tokens, written),
        output_tokens=_sum(
            reply.output_tokens, _token_count(usage, "output_tokens", "completion_tokens")
        ),
        cost=_sum(reply.cost, _usage_figure(usage, "cost")),
    )


def _sum(first: Any, second: Any) -> Any:
    return second if first is None else first + (second or 0)


def _token_count(usage: object, *names: str) -> int | None:
    count = _usage_figure(usage, *names)
    return None if count is None else int(count)


def _usage_figure(usage: object, *names: str) -> float | None:
    """Returns the first of these keys or attributes that is set. Raises if it is not a count."""
    for name in names:
        value = usage.get(name) if isinstance(usage, Mapping) else getattr(usage, name, None)
        if value is None:
            continue
        if isinstance(value, int | float) and 0 <= value < math.inf:
            return value
        cause = f"the function returned a usage whose {names[0]} is not a number of 0 or more"
        raise Fault("rejected", cause)
    return None


def notes_as_text(notes: object) -> tuple[str, ...]:
    """Returns one note or a list of them as strings, with anything but a string as JSON."""
    if not notes:
        return ()
    note_list = notes if isinstance(notes, list | tuple) else [notes]
    texts = []
    for note in note_list:
        if isinstance(note, str):
            texts.append(note)
        else:
            texts.append(json.dumps(note, ensure_ascii=False, default=str, skipkeys=True))
    return tuple(texts)
