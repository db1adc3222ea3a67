"""Reads answers that were given earlier, in the layouts of Arena-Hard's files."""

from pathlib import Path
from typing import Any

from pytest_evalbench.datasets import Row, read_rows, rows_by_id
from pytest_evalbench.errors import UsageError
from pytest_evalbench.models.reasoning import split_reasoning
from pytest_evalbench.records import ItemResult, Reply
from pytest_evalbench.text import listed, one_line, well_formed

ID_COLUMNS = ("uid", "question_id", "id")
FAILED_REQUEST = "$ERROR$"  # as the authors' tool writes it


def read_model_answers(path: Path) -> tuple[str, list[ItemResult]]:
    """Returns the model's name and its answers, from a file in a `model_answer` folder.

    The answers that mark a failed request are left out.
    """
    rows = read_answer_rows(path)
    names = {str(row.get("model", "model_id") or path.stem) for row in rows.values()}
    if len(names) > 1:
        raise UsageError(f"{path}: it has the answers of several models: {listed(sorted(names))}")

    answers = []
    for item_id, row in rows.items():
        answer = answer_cell(row)
        if not isinstance(answer, str) or answer.strip() == FAILED_REQUEST:
            continue
        reply = Reply(well_formed(answer))
        answers.append(ItemResult(item_id, "skipped", prompt=_asked_prompt(row), replies=(reply,)))
    return one_line(names.pop()), answers


def _asked_prompt(row: Row) -> str | None:
    """Returns the prompt that an answer was given to. Only the layout of 2025 records it."""
    question = _get_nested(row.get("messages"), -2)
    content = _get_nested(question, "content")
    return content if _get_nested(question, "role") == "user" and isinstance(content, str) else None


def stored_answer(row: Row, what: str, value: Any) -> str:
    """Returns an answer from a file without its reasoning, after the checks that a live one gets.

    `what` names the answer in errors.
    """
    answer, _ = split_reasoning(row.text(what, value))
    if answer.strip() == FAILED_REQUEST:
        raise row.error(f"the {what} is {FAILED_REQUEST}, the mark of a failed request")
    if not answer.strip():
        raise row.error(f"the {what} is all reasoning")
    return answer


def read_answer_rows(path: Path) -> dict[str, Row]:
    # The file needs one of the two columns of answers, and one of the columns of ids.
    rows = read_rows(path, ["messages", "choices"], ID_COLUMNS)
    return rows_by_id(rows, *ID_COLUMNS)


def answer_cell(row: Row) -> Any:
    """Returns the answer from the first of three layouts that has one.

    EvalScope has it in `prediction`, the authors' files of 2024 in `choices[0].turns[0]`, and
    those of 2025 in the last of the `messages`.
    """
    answer = row.get("prediction")
    if not answer:
        turns = _get_nested(row.get("choices"), 0, "turns")
        answer = first_turn(turns)
    if not answer and row.get("messages"):
        answer = _answer_in_messages(row.get("messages"))
    return answer


def _answer_in_messages(messages: Any) -> Any:
    last_message = _get_nested(messages, -1)
    if _get_nested(last_message, "role") == "user":
        return None
    content = _get_nested(last_message, "content")
    if isinstance(content, dict):
        return content.get("answer")
    return content


def first_turn(turns: Any) -> Any:
    if not isinstance(turns, list) or not turns:
        return None
    turn = turns[0]
    if isinstance(turn, dict):
        return turn.get("content")
    return turn


def _get_nested(value: Any, *keys: str | int) -> Any:
    """Returns `value[keys[0]][keys[1]]...`, or `None` if the value has no such part."""
    try:
        for key in keys:
            value = value[key]
    except (KeyError, IndexError, TypeError):
        return None
    return value
