"""Reads EQ-Bench questions."""

import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pytest_evalbench.benchmarks.base import Item
from pytest_evalbench.benchmarks.eq_bench.formulas import MAX_RATING
from pytest_evalbench.benchmarks.eq_bench.language import Language
from pytest_evalbench.datasets import Row, read_rows, rows_by_id
from pytest_evalbench.datasets.cells import column_name, literal
from pytest_evalbench.text import one_line

_V2_COLUMN = "reference_answer_fullscale"
_V1_COLUMN = "reference_answer"
_EMOTION_COUNT = 4
UNKNOWN_REVISE_FORM = (
    "it asks for the ratings twice, like a revise form in a language that is not known "
    "(eq_bench reads English, and eq_bench_de German)"
)


@dataclass(frozen=True, kw_only=True)
class Question(Item):
    """One dialogue. `prompt` is its plain form, and `reference` maps four emotions to ratings."""

    full_scale: bool  # whether the reference is that of version 2
    revise_prompt: str | None

    @property
    def asks_twice(self) -> bool:
        """Whether even the plain form has two blanks for each emotion."""
        for emotion in self.reference:
            blanks = re.findall(rf"{re.escape(emotion)} ?: ?<", self.prompt)  # "Anger: <score>"
            if len(blanks) < 2:
                return False
        return True


def read_questions(path: Path, language: Language, revise: bool) -> list[Question]:
    """Returns the file's questions. With `revise`, raises if one is not in the revise form."""
    rows = read_rows(path, ["prompt"], [_V2_COLUMN, _V1_COLUMN])
    questions = []
    for question_id, row in rows_by_id(rows, "id", "question_id").items():
        question = _read_question(question_id, row, language)
        if revise and not question.revise_prompt:
            cause = UNKNOWN_REVISE_FORM if question.asks_twice else "this is plain"
            raise row.error(f"--eval-revise needs a prompt in the revise form, and {cause}")
        questions.append(question)
    return questions


def _read_question(question_id: str, row: Row, language: Language) -> Question:
    prompt = row.text("prompt", row.get("prompt"))
    full_scale = row.get(_V2_COLUMN) is not None
    column = _V2_COLUMN if full_scale else _V1_COLUMN
    return Question(
        question_id,
        language.plain(prompt),
        _read_reference(row, column),
        full_scale=full_scale,
        revise_prompt=prompt if language.asks_to_revise(prompt) else None,
    )


def _read_reference(row: Row, column: str) -> dict[str, float]:
    """Returns each emotion's rating, from a cell like {"emotion1": "Joy", "emotion1_score": 7}."""
    cell = row.get(column)
    if cell is None:
        raise row.error(f"neither {_V2_COLUMN} nor {_V1_COLUMN} has a value")
    if isinstance(cell, str):
        cell = literal(cell)
    if not isinstance(cell, dict):
        raise row.error(f"{column} is not a JSON object or a Python dict literal")
    entries = {column_name(str(key)): value for key, value in cell.items()}

    emotions = _emotion_names(entries)
    distinct = {emotion.lower() for emotion in emotions}
    if len(distinct) != _EMOTION_COUNT or "emotion5" in entries:
        raise row.error(f"{column} must name four different emotions, as emotion1 to emotion4")

    reference = {}
    for number, emotion in enumerate(emotions, start=1):
        value = entries.get(f"emotion{number}_score")
        rating = _number_or_nan(value)
        if not 0 <= rating <= MAX_RATING:
            shown = one_line(repr(value), 40)
            raise row.error(f"{column}: emotion{number}_score is {shown}, out of the range 0-10")
        reference[emotion] = rating
    return reference


def _emotion_names(entries: dict[str, Any]) -> list[str]:
    """Returns the names under emotion1 to emotion4, without any that is blank or not text."""
    names = []
    for number in range(1, _EMOTION_COUNT + 1):
        name = entries.get(f"emotion{number}")
        if isinstance(name, str) and name.strip():
            names.append(one_line(name, 100))
    return names


def _number_or_nan(value: Any) -> float:
    if isinstance(value, bool):
        return math.nan
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan
