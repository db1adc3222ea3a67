"""Reads Arena-Hard's prompts with their baseline answers, in each of its layouts."""

from pathlib import Path
from typing import Any

from pytest_evalbench.benchmarks.base import Dataset, Item
from pytest_evalbench.benchmarks.judging.answer_files import (
    ID_COLUMNS,
    answer_cell,
    first_turn,
    read_answer_rows,
    stored_answer,
)
from pytest_evalbench.benchmarks.judging.judge_prompt import CONFIG_NAME, read_config
from pytest_evalbench.datasets import Row, only_file, read_rows, rows_by_id
from pytest_evalbench.errors import UsageError
from pytest_evalbench.text import counted, one_line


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
    prompt_rows = rows_by_id(rows, *ID_COLUMNS)
    files = [questions]
    opponent = "the file's answers"  # what the reports call whoever wrote the baseline answers
    if any("prediction" in row.cells for row in rows):
        answer_rows = prompt_rows
    elif answers:
        answers_file = only_file(answers)
        answer_rows = read_answer_rows(answers_file)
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


def _read_prompt(row: Row) -> str:
    turns = row.get("turns")
    if isinstance(turns, list) and len(turns) > 1:
        raise row.error("it has several turns, and Arena-Hard has one")
    prompt = row.get("prompt", "question") or first_turn(turns)
    return row.text("prompt", prompt)


def _read_topic(row: Row) -> Any:
    topic = row.get("cluster", "subcategory", "capability")
    if topic:
        return one_line(str(topic))
    return topic


def _read_answer(row: Row) -> str:
    return stored_answer(row, "baseline answer", answer_cell(row))
