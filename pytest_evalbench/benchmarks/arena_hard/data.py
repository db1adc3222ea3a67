"""Reads Arena-Hard's prompts with their baseline answers, in each of its layouts."""

from pathlib import Path
from typing import Any

from pytest_evalbench.benchmarks.arena_hard.judge_prompt import CONFIG_NAME, read_config
from pytest_evalbench.benchmarks.base import Dataset, Item
from pytest_evalbench.datasets import Row, only_file, read_rows, unique
from pytest_evalbench.errors import UsageError
from pytest_evalbench.models.reasoning import split_reasoning
from pytest_evalbench.text import counted, one_line

_IDS = ("uid", "question_id", "id")
FAILED_REQUEST = "$ERROR$"  # as the authors' tool writes it


def locate(path: Path, baseline_name: str) -> tuple[Path, Path | None]:
    """The user's file of prompts and, unless it holds them too, that of the baseline's answers."""
    questions = path / "question.jsonl" if (path / "question.jsonl").is_file() else only_file(path)
    folder = questions.parent / "model_answer"
    config = questions.with_name(CONFIG_NAME)
    named = read_config(config).get("baseline_model") if config.is_file() else None
    for name in (f"{named}.jsonl", baseline_name):
        if (folder / name).is_file():
            return questions, folder / name
    return questions, folder if folder.is_dir() else None


def read_prompts(
    questions: Path, answers: Path | None, category: str | None, needs_answers: bool = True
) -> Dataset[Item]:
    """`answers` is a file, or a folder with one. With a `category`, other ones are left out."""
    rows = unique(read_rows(questions, ["prompt", "turns", "question"]), *_IDS)
    if any("prediction" in row.cells for row in rows.values()):
        answer_rows, files = rows, [questions]
    elif not (answers or needs_answers):
        answer_rows, files = {}, [questions]
    elif answers:
        files = [questions, only_file(answers)]
        answer_rows = unique(read_rows(files[1], ["messages", "choices"], _IDS), *_IDS)
    else:
        raise UsageError(
            f"{questions}: no baseline answers: it has no prediction column, "
            "no model_answer folder lies beside it, and there is no --eval-against"
        )
    items = []
    for name, row in rows.items():
        if category and row.get("category") not in (None, category):
            continue
        if isinstance(row.get("turns"), list) and len(row.get("turns")) > 1:
            raise row.error("it has several turns, and Arena-Hard has one")
        prompt = row.text("prompt", row.get("prompt", "question") or _first_turn(row.get("turns")))
        if answer_rows and name not in answer_rows:
            raise row.error(f"the prompt {name!r} has no baseline answer in {files[-1]}")
        topic = row.get("cluster", "subcategory", "capability")
        answer = _answer(answer_rows[name]) if answer_rows else None
        items.append(Item(name, prompt, answer, topic and one_line(str(topic))))
    if not items:
        raise UsageError(f"{questions}: no rows of the category {category}")
    notes = []
    if others := len(rows) - len(items):
        notes.append(f"left out: {counted(others, 'prompt')} outside the category {category}")
    if spare := len(answer_rows.keys() - rows.keys()):
        notes.append(f"left out: {counted(spare, 'baseline answer')} without a prompt")
    opponent = files[1].stem if len(files) > 1 else "the file's answers"
    return Dataset(items, files, notes=notes, opponent=opponent)


def stored_answer(row: Row, what: str, value: Any) -> str:
    """An answer from a file, under the checks that a live one gets."""
    answer, _ = split_reasoning(row.text(what, value))
    if answer.strip() == FAILED_REQUEST:
        raise row.error(f"the {what} is {FAILED_REQUEST}, the mark of a failed request")
    if not answer.strip():
        raise row.error(f"the {what} is all reasoning")
    return answer


def _answer(row: Row) -> str:
    last_message = _dig(row.get("messages"), -1)
    content = None if _dig(last_message, "role") == "user" else _dig(last_message, "content")
    answer = (
        row.get("prediction")
        or _first_turn(_dig(row.get("choices"), 0, "turns"))
        or (content.get("answer") if isinstance(content, dict) else content)
    )
    return stored_answer(row, "baseline answer", answer)


def _first_turn(turns: Any) -> Any:
    turn = turns[0] if isinstance(turns, list) and turns else None
    return turn.get("content") if isinstance(turn, dict) else turn


def _dig(value: Any, *steps: str | int) -> Any:
    try:
        for step in steps:
            value = value[step]
    except (KeyError, IndexError, TypeError):
        return None
    return value
