"""Reads a suite's rows: prompts or conversations, with any answers to beat."""

from dataclasses import replace

from pytest_evalbench.benchmarks.chat_cells import as_text
from pytest_evalbench.benchmarks.conversations import (
    COMMON_COLUMNS,
    Conversation,
    read_conversations,
)
from pytest_evalbench.benchmarks.judging.answer_files import stored_answer
from pytest_evalbench.datasets.user_file import UserFile
from pytest_evalbench.errors import UsageError

_REFERENCE_COLUMNS = ("reference", "prediction")
COLUMNS = (*COMMON_COLUMNS, *_REFERENCE_COLUMNS)
_HOW_TO_GIVE_ANSWERS = (
    "give a reference column, or --eval-against=MODEL, or --eval-against=FILE.json with the "
    "answers of an earlier run"
)


def read_suite(file: UserFile, needs_references: bool) -> list[Conversation]:
    """Returns the suite's items. Their answers to beat are read only if `needs_references`."""
    rows = list(read_conversations(file))
    if not needs_references:
        return [conversation for _, conversation, _ in rows]
    if not any(last_turn or row.get(*_REFERENCE_COLUMNS) is not None for row, _, last_turn in rows):
        raise UsageError(
            f"{file.path}: the suite has no answers to beat; {_HOW_TO_GIVE_ANSWERS}"
            f"{file.advice_on_unread('reference')}"
        )

    items = []
    for row, conversation, last_turn in rows:
        cell = row.take(*_REFERENCE_COLUMNS)
        if cell is None and last_turn:
            cell = last_turn.as_text()
        if cell is None:
            raise row.error(f"no answer to beat; {_HOW_TO_GIVE_ANSWERS}")
        reference = stored_answer(row, "reference", as_text(cell))
        items.append(replace(conversation, reference=reference))
    return items
