"""Reads a suite's rows: prompts or conversations, with any ids, topics and answers to beat."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pytest_evalbench.benchmarks.arena_hard.data import stored_answer
from pytest_evalbench.benchmarks.base import Item
from pytest_evalbench.datasets import Row, read_rows
from pytest_evalbench.datasets.rows import literal
from pytest_evalbench.errors import UsageError
from pytest_evalbench.models.messages import Messages
from pytest_evalbench.settings.values import normal_name
from pytest_evalbench.text import digest, one_line

_ROLES = ("system", "developer", "user", "assistant")
_REFERENCES = ("reference", "prediction")
_WAYS = (
    "give a reference column, or --eval-against=MODEL, or --eval-against=FILE.json with the "
    "answers of an earlier run"
)


@dataclass(frozen=True, kw_only=True)
class Conversation(Item):
    """`prompt` is all of the `messages` as one text, for the judge and the reports."""

    messages: Messages


def read_suite(path: Path, needs_references: bool) -> list[Conversation]:
    rows = read_rows(path, ["prompt", "question", "messages"])
    if needs_references and all(row.get(*_REFERENCES) is None for row in rows):
        raise UsageError(f"{path}: the suite has no answers to beat; {_WAYS}")
    items, repeats = [], Counter[str]()
    named: dict[str, Row] = {}
    topics: dict[str, str] = {}  # each as it was first spelt
    for row in rows:
        messages = _messages(row)
        if row.get("id") is None:
            repeats[name := digest(messages)[:8]] += 1
            name += f"-{repeats[name]}" * (repeats[name] > 1)
        else:
            name = row.id("id")
        if (first := named.setdefault(name, row)) is not row:
            raise row.error(f"duplicate id {name!r}, first used in {first.place}")
        topic = None if row.get("topic") is None else one_line(str(row.get("topic")))
        topic = topic and topics.setdefault(normal_name(topic), topic)
        reference = _reference(row) if needs_references else None
        items.append(Conversation(name, _transcript(messages), reference, topic, messages=messages))
    return items


def _messages(row: Row) -> Messages:
    prompt, cell = row.get("prompt", "question"), row.get("messages")
    if cell is None:
        return [{"role": "user", "content": row.text("prompt", _as_text(prompt))}]
    if prompt is not None:
        raise row.error("it has both a prompt and messages; keep one")
    listed = literal(cell) if isinstance(cell, str) else cell
    if not (listed and isinstance(listed, list) and all(isinstance(m, dict) for m in listed)):
        raise row.error('messages is not a JSON list such as [{"role": "user", "content": "Hi"}]')
    messages = []
    for number, message in enumerate(listed, start=1):
        if (role := str(message.get("role")).strip().lower()) not in _ROLES:
            raise row.error(
                f"message {number} has the role {role!r}, not system, user or assistant"
            )
        content = row.text(f"content of message {number}", _as_text(message.get("content")))
        messages.append({"role": role, "content": content})
    if messages[-1]["role"] != "user":
        raise row.error("the last of its messages is not the user's")
    return messages


def _reference(row: Row) -> str:
    if (cell := row.get(*_REFERENCES)) is None:
        raise row.error(f"no answer to beat; {_WAYS}")
    return stored_answer(row, "reference", _as_text(cell))


def _as_text(cell: Any) -> Any:
    """The same text from a spreadsheet, from JSON and from a chat log's list of text parts."""
    if isinstance(cell, list) and all(isinstance(p, dict) and "text" in p for p in cell):
        cell = "".join(str(part["text"]) for part in cell)
    if isinstance(cell, str):
        return cell.replace("\r\n", "\n").strip()
    return str(cell) if type(cell) in (int, float) else cell


def _transcript(messages: Messages) -> str:
    if len(messages) == 1:
        return messages[0]["content"]
    return "\n\n".join(f"{each['role'].title()}: {each['content']}" for each in messages)
