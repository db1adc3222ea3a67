"""Reads what the rows of suites and of cases have in common: a request, an id and a topic."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from pytest_evalbench.benchmarks.base import Ask, Item
from pytest_evalbench.benchmarks.chat_cells import (
    as_text,
    looks_like_conversation,
    read_messages,
    read_tools,
)
from pytest_evalbench.datasets import Row
from pytest_evalbench.datasets.user_file import UserFile
from pytest_evalbench.models.messages import (
    Messages,
    output_of,
    transcript,
    with_system_prompt,
)
from pytest_evalbench.records import Output, Reply
from pytest_evalbench.settings.values import normal_name
from pytest_evalbench.text import digest, one_line

_FIRST_CHOICE = ("prompt", "question", "messages")
_SECOND_CHOICE = (
    "input",
    "query",
    "user_input",
)  # beside one of the first, these mean something else
PROMPT_COLUMNS = (*_FIRST_CHOICE, *_SECOND_CHOICE)
COMMON_COLUMNS = (*PROMPT_COLUMNS, "system", "tools", "id", "topic")
_CONTENT_ID_LENGTH = 8

Tools = list[dict[str, Any]]


@dataclass(frozen=True, kw_only=True)
class Conversation(Item):
    """An item from the user's file.

    `prompt` is the whole request as text, for judge and reports.
    """

    messages: Messages
    tools: Tools | None = None

    async def send(self, ask: Ask, **options: Any) -> Reply:
        if self.tools:
            options["tools"] = self.tools
        return await ask.model(self.messages, **options)


class ConversationRow(NamedTuple):
    row: Row  # with the cells that are not read yet
    conversation: Conversation  # without a reference
    last_turn: Output | None  # the assistant's answer that the conversation ended with, if any


def read_conversations(file: UserFile) -> Iterator[ConversationRow]:
    prompt_columns: tuple[str, ...] = PROMPT_COLUMNS
    for row in file.rows:
        if row.get(*_FIRST_CHOICE) is not None and row.get(*_SECOND_CHOICE) is not None:
            prompt_columns = _FIRST_CHOICE
    labels = Labels()
    for row in file.rows:
        messages, content_for_id = _read_prompt(row, prompt_columns)
        last_turn = None
        if messages[-1]["role"] == "assistant":
            last_turn = output_of(messages.pop())
        if not messages or messages[-1]["role"] not in ("user", "tool"):
            raise row.error("the last of its messages is not the user's, nor a tool's result")
        system = row.take("system")
        if system is not None:
            messages = with_system_prompt(messages, row.text("system message", as_text(system)))
        tools = read_tools(row, row.take("tools"))
        conversation = Conversation(
            labels.take_id(row, content_for_id),
            transcript(messages, tools),
            topic=labels.take_topic(row),
            messages=messages,
            tools=tools,
        )
        yield ConversationRow(row, conversation, last_turn)


class Labels:
    """Gives each row of one file a distinct id, and one spelling to each topic."""

    def __init__(self) -> None:
        self._copies: Counter[str] = Counter()
        self._places_by_id: dict[str, str] = {}
        self._spellings: dict[str, str] = {}

    def take_id(self, row: Row, content: object) -> str:
        """Returns the row's own id, or else a hash of `content`, which no other row affects."""
        if row.get("id") is not None:
            item_id = row.id("id")
            row.take("id")
        else:
            item_id = digest(content)[:_CONTENT_ID_LENGTH]
            self._copies[item_id] += 1
            if self._copies[item_id] > 1:
                item_id += f"-{self._copies[item_id]}"
        if item_id in self._places_by_id:
            first_place = self._places_by_id[item_id]
            raise row.error(f"duplicate id {item_id!r}, first used in {first_place}")
        self._places_by_id[item_id] = row.place
        return item_id

    def take_topic(self, row: Row) -> str | None:
        cell = row.take("topic")
        if cell is None:
            return None
        topic = one_line(str(cell))
        return self._spellings.setdefault(normal_name(topic), topic)


def _read_prompt(row: Row, columns: tuple[str, ...]) -> tuple[list[dict[str, Any]], object]:
    """Returns the row's messages, and the content that its id is made from if it has none.

    That content is only what release 0.2 read of a row, so that the ids stay what they were.
    """
    in_messages_column = "messages" in columns and row.get("messages") is not None
    if in_messages_column and row.get("prompt", "question") is not None:
        raise row.error("it has both a prompt and messages; keep one")
    cell = row.take(*columns)
    if not in_messages_column and not looks_like_conversation(cell):
        messages = [{"role": "user", "content": row.text("prompt", as_text(cell))}]
        return messages, messages

    messages = read_messages(row, cell)
    if isinstance(cell, str) and not in_messages_column:
        return messages, [{"role": "user", "content": as_text(cell)}]
    return messages, [{"role": each["role"], "content": each["content"]} for each in messages]
