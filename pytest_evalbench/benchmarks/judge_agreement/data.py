"""Reads pairs of answers with the winner that people chose: LLMBar's, or the user's own."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pytest_evalbench.benchmarks.base import Item
from pytest_evalbench.benchmarks.conversations import Labels
from pytest_evalbench.datasets import Row, read_rows
from pytest_evalbench.datasets.cells import cell_text
from pytest_evalbench.datasets.sheet_text import unguarded
from pytest_evalbench.datasets.user_file import UserFile
from pytest_evalbench.text import well_formed

Winner = Literal["A", "B", "tie"]

NEEDED_COLUMNS = (["prompt"], ["answer_a"], ["answer_b"], ["winner"])
COLUMNS = ("id", "topic", "prompt", "answer_a", "answer_b", "winner")

_WINNERS: dict[str, Winner] = {
    **dict.fromkeys(("a", "answer a", "answer_a"), "A"),
    **dict.fromkeys(("b", "answer b", "answer_b"), "B"),
    **dict.fromkeys(("tie", "draw", "equal", "same"), "tie"),
}


@dataclass(frozen=True, kw_only=True)
class LabelledPair(Item):
    """Two answers to one prompt. `reference` repeats the rest, so that an edit is noticed."""

    answer_a: str
    answer_b: str
    winner: Winner


def read_llmbar(path: Path, topic: str | None) -> list[LabelledPair]:
    pairs = []
    for row in read_rows(path, ["input"], ["output_1"], ["output_2"], ["label"]):
        if row.get("label") not in (1, 2):
            raise row.error("its label is neither 1 nor 2")
        pair_id = f"{topic}-{row.number}" if topic else str(row.number)
        texts = [_text(row.cells.get(name)) for name in ("input", "output_1", "output_2")]
        pairs.append(_pair(pair_id, topic, texts, "A" if row.get("label") == 1 else "B"))
    return pairs


def read_labelled_pairs(file: UserFile) -> tuple[list[LabelledPair], int]:
    """Returns the pairs that have a winner, and the number of those that have none yet."""
    labels = Labels()
    pairs = []
    for row in file.rows:
        for column, cell in row.cells.items():
            if isinstance(cell, str):
                row.cells[column] = unguarded(cell)
        prompt = row.text("prompt", _text(row.take("prompt")))
        texts = [prompt, _text(row.take("answer_a")), _text(row.take("answer_b"))]
        pair_id, topic = labels.take_id(row, texts), labels.take_topic(row)
        winner = _take_winner(row)
        if winner:
            pairs.append(_pair(pair_id, topic, texts, winner))
    return pairs, len(file.rows) - len(pairs)


def _pair(pair_id: str, topic: str | None, texts: list[str], winner: Winner) -> LabelledPair:
    prompt, answer_a, answer_b = texts
    reference = [answer_a, answer_b, winner]
    return LabelledPair(
        pair_id, prompt, reference, topic, answer_a=answer_a, answer_b=answer_b, winner=winner
    )


def _text(cell: Any) -> str:
    """Returns a cell's text with its spaces, which in code are a part of the answer."""
    if isinstance(cell, str):
        return well_formed(cell).replace("\r\n", "\n")
    return "" if cell is None else cell_text(cell)


def _take_winner(row: Row) -> Winner | None:
    cell = row.take("winner")
    if cell is None:
        return None
    word = cell_text(cell).lower().removesuffix(".")
    if word not in _WINNERS:
        raise row.error(f"the winner is {cell!r}; write A, B or tie, or leave it empty")
    return _WINNERS[word]
