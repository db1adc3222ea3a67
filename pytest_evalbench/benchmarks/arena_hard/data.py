"""Reads Arena-Hard's prompts with their baseline answers, in each of its layouts."""

from pathlib import Path
from typing import Any

from pytest_evalbench.benchmarks.arena_hard.judge_prompt import CONFIG_NAME, read_config
from pytest_evalbench.benchmarks.base import Dataset, Item
from pytest_evalbench.datasets import Row, only_file, read_rows, rows_by_id
from pytest_evalbench.errors import UsageError
from pytest_evalbench.models.reasoning import split_reasoning
from pytest_evalbench.results import ItemResult, Reply
from pytest_evalbench.text import counted, listed, one_line, well_formed

_ID_COLUMNS = ("uid", "question_id", "id")
FAILED_REQUEST = "$ERROR$"  # as the authors' tool writes it


def find_data_files(path: Path, baseline_name: str) -> tuple[Path, Path | None]:
    """Returns the user's file of prompts, and where the baseline's answers lie beside it.

    The answers are the file that the judge config names, or else the file `baseline_name`, or else
    the whole `model_answer` folder. Without that folder they are `None`.
    """
    questions = path / "question.jsonl"
    if not questions.is_file():
        questions = only_file(path)
    config = questions.with_name(CONFIG_NAME)
    file_names = [baseline_name]
    if config.is_file() and read_config(config).get("baseline_model"):
        file_names.insert(0, f"{read_config(config)['baseline_model']}.jsonl")
    folder = questions.parent / "model_answer"
    for name in file_names:
        if (folder / name).is_file():
            return questions, folder / name
    if folder.is_dir():
        return questions, folder
    return questions, None


def read_prompts(
    questions: Path, answers: Path | None, category: str | None, needs_answers: bool = True
) -> Dataset[Item]:
    """Returns the prompts, each with its baseline answer as the reference.

    The answers come from a `prediction` column if the prompts have one, and else from `answers`,
    which is a file or a folder with one. Without either, it raises if `needs_answers`.
    With a `category`, other categories are left out.
    """
    rows = read_rows(questions, ["prompt", "turns", "question"])
    prompt_rows = rows_by_id(rows, *_ID_COLUMNS)
    files = [questions]
    opponent = "the file's answers"  # what the reports call whoever wrote the baseline answers
    if any("prediction" in row.cells for row in rows):
        answer_rows = prompt_rows
    elif answers:
        answers_file = only_file(answers)
        answer_rows = _read_answer_rows(answers_file)
        files.append(answers_file)
        opponent = answers_file.stem
    elif needs_answers:
        raise UsageError(
            f"{questions}: no baseline answers: it has no prediction column, "
            "no model_answer folder lies beside it, and there is no --eval-against"
        )
    else:
        answer_rows = {}

    items = []
    for item_id, row in prompt_rows.items():
        if category and row.get("category") not in (None, category):
            continue
        prompt = _read_prompt(row)
        answer = None
        if answer_rows:
            if item_id not in answer_rows:
                raise row.error(f"the prompt {item_id!r} has no baseline answer in {files[-1]}")
            answer = _read_answer(answer_rows[item_id])
        items.append(Item(item_id, prompt, answer, _read_topic(row)))
    if not items:
        raise UsageError(f"{questions}: no rows of the category {category}")

    notes = []
    other_prompts = len(prompt_rows) - len(items)
    if other_prompts:
        prompts = counted(other_prompts, "prompt")
        notes.append(f"left out: {prompts} outside the category {category}")
    spare_answers = len(answer_rows.keys() - prompt_rows.keys())
    if spare_answers:
        notes.append(f"left out: {counted(spare_answers, 'baseline answer')} without a prompt")
    return Dataset(items, files, notes=notes, opponent=opponent)


def read_model_answers(path: Path) -> tuple[str, list[ItemResult]]:
    """Returns the model's name and its answers, from a file in a `model_answer` folder.

    The answers that mark a failed request are left out.
    """
    rows = _read_answer_rows(path)
    names = {str(row.get("model", "model_id") or path.stem) for row in rows.values()}
    if len(names) > 1:
        raise UsageError(f"{path}: it has the answers of several models: {listed(sorted(names))}")

    answers = []
    for item_id, row in rows.items():
        answer = _answer_cell(row)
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


def _read_answer_rows(path: Path) -> dict[str, Row]:
    # The file needs one of the two columns of answers, and one of the columns of ids.
    rows = read_rows(path, ["messages", "choices"], _ID_COLUMNS)
    return rows_by_id(rows, *_ID_COLUMNS)


def _read_prompt(row: Row) -> str:
    turns = row.get("turns")
    if isinstance(turns, list) and len(turns) > 1:
        raise row.error("it has several turns, and Arena-Hard has one")
    prompt = row.get("prompt", "question") or _first_turn(turns)
    return row.text("prompt", prompt)


def _read_topic(row: Row) -> Any:
    topic = row.get("cluster", "subcategory", "capability")
    if topic:
        return one_line(str(topic))
    return topic


def _read_answer(row: Row) -> str:
    return stored_answer(row, "baseline answer", _answer_cell(row))


def _answer_cell(row: Row) -> Any:
    """Returns the answer from the first of three layouts that has one.

    EvalScope has it in `prediction`, the authors' files of 2024 in `choices[0].turns[0]`, and
    those of 2025 in the last of the `messages`.
    """
    answer = row.get("prediction")
    if not answer:
        turns = _get_nested(row.get("choices"), 0, "turns")
        answer = _first_turn(turns)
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


def _first_turn(turns: Any) -> Any:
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
