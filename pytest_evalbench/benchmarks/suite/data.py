"""Reads a suite's rows: prompts or conversations, with any ids, topics and answers to beat."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pytest_evalbench.benchmarks.arena_hard.data import stored_answer
from pytest_evalbench.benchmarks.base import Item
from pytest_evalbench.datasets import Row, read_rows
from pytest_evalbench.datasets.cells import literal
from pytest_evalbench.errors import UsageError
from pytest_evalbench.models.messages import Messages
from pytest_evalbench.settings.values import normal_name
from pytest_evalbench.text import digest, one_line

_ROLES = ("system", "developer", "user", "assistant")
_CONTENT_ID_LENGTH = 8
_REFERENCE_COLUMNS = ("reference", "prediction")
_HOW_TO_GIVE_ANSWERS = (
    "give a reference column, or --eval-against=MODEL, or --eval-against=FILE.json with the "
    "answers of an earlier run"
)


@dataclass(frozen=True, kw_only=True)
class Conversation(Item):
    """One item of a suite. `prompt` is all the `messages` as one text, for judge and reports."""

    messages: Messages


def read_suite(path: Path, needs_references: bool) -> list[Conversation]:
    """Returns the suite's items. Their answers to beat are read only if `needs_references`."""
    rows = read_rows(path, ["prompt", "question", "messages"])
    if needs_references and all(row.get(*_REFERENCE_COLUMNS) is None for row in rows):
        raise UsageError(f"{path}: the suite has no answers to beat; {_HOW_TO_GIVE_ANSWERS}")
    items = []
    hash_counts: Counter[str] = Counter()
    rows_by_id: dict[str, Row] = {}
    topic_spellings: dict[str, str] = {}
    for row in rows:
        messages = _read_messages(row)
        has_id = row.get("id") is not None
        item_id = row.id("id") if has_id else _id_from_content(messages, hash_counts)
        if item_id in rows_by_id:
            raise row.error(f"duplicate id {item_id!r}, first used in {rows_by_id[item_id].place}")
        rows_by_id[item_id] = row
        topic = _read_topic(row, topic_spellings)
        reference = _read_reference(row) if needs_references else None
        prompt = _transcript(messages)
        items.append(Conversation(item_id, prompt, reference, topic, messages=messages))
    return items


def _id_from_content(messages: Messages, hash_counts: Counter[str]) -> str:
    """Returns a hash of the messages, and counts it. Repeats of one get "-2", "-3" and so on."""
    content_hash = digest(messages)[:_CONTENT_ID_LENGTH]
    hash_counts[content_hash] += 1
    count = hash_counts[content_hash]
    if count == 1:
        return content_hash
    return f"{content_hash}-{count}"


def _read_topic(row: Row, spellings: dict[str, str]) -> str | None:
    """Returns the row's topic as the suite first spelt it, which `spellings` keeps track of."""
    cell = row.get("topic")
    if cell is None:
        return None
    topic = one_line(str(cell))
    if not topic:
        return topic
    return spellings.setdefault(normal_name(topic), topic)


def _read_messages(row: Row) -> Messages:
    """Returns the row's conversation. A plain prompt becomes one message from the user."""
    prompt = row.get("prompt", "question")
    entries = row.get("messages")
    if entries is None:
        return [{"role": "user", "content": row.text("prompt", _as_text(prompt))}]
    if prompt is not None:
        raise row.error("it has both a prompt and messages; keep one")
    if isinstance(entries, str):
        entries = literal(entries)
    if not entries or not _is_list_of_dicts(entries):
        raise row.error('messages is not a JSON list such as [{"role": "user", "content": "Hi"}]')
    messages = []
    for number, entry in enumerate(entries, start=1):
        messages.append(_read_message(row, number, entry))
    if messages[-1]["role"] != "user":
        raise row.error("the last of its messages is not the user's")
    return messages


def _read_message(row: Row, number: int, entry: dict[str, Any]) -> dict[str, str]:
    role = str(entry.get("role")).strip().lower()
    if role not in _ROLES:
        raise row.error(f"message {number} has the role {role!r}, not system, user or assistant")
    content = _as_text(entry.get("content"))
    return {"role": role, "content": row.text(f"content of message {number}", content)}


def _read_reference(row: Row) -> str:
    cell = row.get(*_REFERENCE_COLUMNS)
    if cell is None:
        raise row.error(f"no answer to beat; {_HOW_TO_GIVE_ANSWERS}")
    return stored_answer(row, "reference", _as_text(cell))


def _as_text(cell: Any) -> Any:
    """Returns the same text from a spreadsheet, from JSON and from a chat log's list of parts.

    A cell that is neither text nor a number is returned as it is, for `Row.text` to refuse.
    """
    if _is_list_of_dicts(cell) and all("text" in part for part in cell):
        cell = "".join(str(part["text"]) for part in cell)
    if isinstance(cell, str):
        return cell.replace("\r\n", "\n").strip()
    if type(cell) in (int, float):  # `isinstance` would let a boolean through
        return str(cell)
    return cell


def _is_list_of_dicts(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(entry, dict) for entry in value)


def _transcript(messages: Messages) -> str:
    if len(messages) == 1:
        content: str = messages[0]["content"]
        return content
    turns = [f"{message['role'].title()}: {message['content']}" for message in messages]
    return "\n\n".join(turns)
