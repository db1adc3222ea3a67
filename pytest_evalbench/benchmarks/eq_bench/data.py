"""Reads EQ-Bench questions."""

import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pytest_evalbench.benchmarks.base import Item
from pytest_evalbench.benchmarks.eq_bench.language import Language
from pytest_evalbench.datasets import Row, read_rows, unique
from pytest_evalbench.datasets.rows import column_name, literal
from pytest_evalbench.text import one_line

_V2, _V1 = "reference_answer_fullscale", "reference_answer"
UNKNOWN_REVISE_FORM = (
    "it asks for the ratings twice, like a revise form in a language that is not known "
    "(eq_bench reads English, and eq_bench_de German)"
)


@dataclass(frozen=True, kw_only=True)
class Question(Item):
    """`prompt` is the plain form, and `reference` maps the four emotions to their ratings."""

    full_scale: bool
    revise_prompt: str | None

    @property
    def asks_twice(self) -> bool:
        """Whether even the plain form has two blanks for each emotion."""
        blanks = (re.findall(rf"{re.escape(name)} ?: ?<", self.prompt) for name in self.reference)
        return all(len(found) > 1 for found in blanks)


def read_questions(path: Path, language: Language, revise: bool) -> list[Question]:
    questions = []
    rows = read_rows(path, ["prompt"], [_V2, _V1])
    for name, row in unique(rows, "id", "question_id").items():
        prompt = row.text("prompt", row.get("prompt"))
        revise_prompt = prompt if language.asks_to_revise(prompt) else None
        column = _V2 if row.get(_V2) is not None else _V1
        questions.append(
            Question(
                name,
                language.plain(prompt),
                _reference(row, column),
                full_scale=column == _V2,
                revise_prompt=revise_prompt,
            )
        )
        if revise and not revise_prompt:
            cause = UNKNOWN_REVISE_FORM if questions[-1].asks_twice else "this is plain"
            raise row.error(f"--eval-revise needs a prompt in the revise form, and {cause}")
    return questions


def _reference(row: Row, column: str) -> dict[str, float]:
    cell = row.get(column)
    if cell is None:
        raise row.error(f"neither {_V2} nor {_V1} has a value")
    content = literal(cell) if isinstance(cell, str) else cell
    if not isinstance(content, dict):
        raise row.error(f"{column} is not a JSON object or a Python dict literal")
    entries = {column_name(str(key)): value for key, value in content.items()}
    names = [entries.get(f"emotion{number}") for number in (1, 2, 3, 4)]
    emotions = [one_line(name, 100) for name in names if isinstance(name, str) and name.strip()]
    if len({emotion.lower() for emotion in emotions}) != 4 or "emotion5" in entries:
        raise row.error(f"{column} must name four different emotions, as emotion1 to emotion4")
    reference = {}
    for number, emotion in enumerate(emotions, start=1):
        given = entries.get(f"emotion{number}_score")
        reference[emotion] = _number(given)
        if not 0 <= reference[emotion] <= 10:
            shown = one_line(repr(given), 40)
            raise row.error(f"{column}: emotion{number}_score is {shown}, out of the range 0-10")
    return reference


def _number(value: Any) -> float:
    try:
        return math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan
