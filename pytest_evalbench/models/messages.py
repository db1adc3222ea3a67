"""The messages of a conversation, in OpenAI's chat format.

They are plain dictionaries, because benchmarks write them as such, and because a request's cache
key is a hash of exactly what is sent.
"""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any, NotRequired, TypedDict

from pytest_evalbench.models.tool_calls import read_tool_calls
from pytest_evalbench.records import Output
from pytest_evalbench.text import well_formed

# The keys under which providers give reasoning that a later turn must return.
REASONING_KEYS = (
    "reasoning",
    "reasoning_content",
    "reasoning_details",
    "thinking_blocks",
    "extra_content",
)
REASONING_PARTS = ("thinking", "reasoning")  # the types of such parts of a message's content
# Holds those keys of a message from a file. They are sent, but are in no hash or cache key.
UNHASHED = "evalbench_unhashed"
TOOL_RESULT = "[Tool result]"
_SPEAKER = re.compile(r"(?:\A|\n\n)(System|Developer|User|Assistant|Tool)(?: \([^)\n]*\))?: ")


class Message(TypedDict):
    """One turn of a conversation."""

    role: str
    content: str | None  # None in an assistant's turn that only calls tools
    name: NotRequired[str]
    tool_calls: NotRequired[list[dict[str, Any]]]  # the calls that an assistant's turn made
    tool_call_id: NotRequired[str]  # the call whose result a tool's turn holds


# A conversation as callers may pass it: any mappings with the keys of `Message`.
Messages = Sequence[Mapping[str, Any]]


def text_of(message: Mapping[str, Any]) -> str:
    """Returns a message's text, which is empty if the message only calls tools."""
    content = message.get("content") or ""
    if isinstance(content, str):
        return content
    return "".join(part.get("text", "") for part in content if not is_reasoning(part))


def is_reasoning(part: Mapping[str, Any]) -> bool:
    return part.get("type") in REASONING_PARTS


def total_length(messages: Messages) -> int:
    """Returns the number of characters of text in a conversation."""
    return sum(len(text_of(message)) for message in messages)


def as_messages(prompt: str | Messages) -> list[dict[str, Any]]:
    """Returns a copy of a conversation, or one user message, with text that can be sent."""
    if isinstance(prompt, str):
        return [{"role": "user", "content": well_formed(prompt)}]
    messages = []
    for message in prompt:
        copy = dict(message)
        if isinstance(copy.get("content"), str):
            copy["content"] = well_formed(copy["content"])
        messages.append(copy)
    return messages


def with_system_prompt(messages: Messages, system_prompt: str) -> list[dict[str, Any]]:
    """Puts a system prompt first.

    Many chat templates take only one, so it joins an existing one.
    """
    rest = [dict(message) for message in messages]
    if rest[0]["role"] == "system":
        system_prompt += "\n\n" + text_of(rest.pop(0))
    return [{"role": "system", "content": system_prompt}, *rest]


def transcript(messages: Messages, tools: Sequence[Any] | None = None) -> str:
    """Returns a whole request as one text. A change to it makes stored items count as edited."""
    if len(messages) == 1 and not tools:
        return text_of(messages[0])
    turns = []
    if tools:
        turns.append(f"Tools: {json.dumps(tools, ensure_ascii=False, sort_keys=True, default=str)}")
    for message in messages:
        speaker = message["role"].title()
        if message.get("name"):
            speaker += f" ({message['name']})"
        turns.append(f"{speaker}: {output_of(message).as_text()}")
    return "\n\n".join(turns)


def split_off_tools(text: str) -> tuple[str, str]:
    """Returns the JSON of a transcript's tools, which may be empty, and its conversation."""
    found = re.match(r"Tools: (\[.*\])\n\n", text)
    return (found[1], text[found.end() :]) if found else ("", text)


def last_user_turn(text: str) -> str:
    """Returns what the user last said in a transcript. Any other text is returned whole."""
    before, *parts = _SPEAKER.split(split_off_tools(text)[1])
    said = [turn for role, turn in zip(parts[::2], parts[1::2], strict=True) if role == "User"]
    return said[-1] if said and not before else text


def output_of(message: Any) -> Output:
    return Output(text_of(message), read_tool_calls(message.get("tool_calls")))


def since_last_answer(messages: Messages) -> str:
    """Returns what was said after the model's last turn: a user's message, or tools' results."""
    said: list[str] = []
    for message in messages:
        if message["role"] == "assistant":
            said = []
        elif message["role"] == "tool":
            said.append(f"{TOOL_RESULT} {text_of(message)}")
        elif message["role"] == "user":
            said.append(text_of(message))
    return "\n\n".join(said)
