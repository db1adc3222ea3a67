"""Arranges what an open item shows, so that the baseline's evidence stands beside the model's."""

import re
from collections import defaultdict
from difflib import SequenceMatcher
from typing import NamedTuple, get_args

from pytest_evalbench.decision.sameness.replies import pair_of, written
from pytest_evalbench.records import BenchmarkResult, ItemResult, Reply
from pytest_evalbench.reports import item_evidence
from pytest_evalbench.reports.item_evidence import REFERENCE, Passage, Side
from pytest_evalbench.results import Result
from pytest_evalbench.text import common_start

_TOP_RATING = 10
_LONG_TEXT = 600  # characters
_MANY_LINES = 12
_WORDS = re.compile(r"\w+|\s+|.")
_LINES = re.compile(r".*\n|.+")
_LONGEST_FOR_WORDS = 2000  # characters; comparing takes quadratic time


class Piece(NamedTuple):
    text: str
    differs: bool


class Column(NamedTuple):
    """One series of ratings."""

    side: str  # "model", "baseline" or "opponent", which decides its colour
    title: str
    counted: bool  # it is the one of several that the score is based on
    values: dict[str, float]
    misses: dict[str, float]  # how far each is from the reference


class Ratings(NamedTuple):
    """A table of ratings, with a row for each label."""

    labels: list[str]
    columns: list[Column]
    top: float  # the rating that fills a bar


def panels(
    result: Result, benchmark: BenchmarkResult, item: ItemResult
) -> dict[str, list[Passage]]:
    """Returns an item's passages, by the side of the page that they stand on."""
    by_side: dict[str, list[Passage]] = {side: [] for side in get_args(Side)}
    for passage in item_evidence.passages(result, benchmark, item):
        by_side[passage.side].append(passage)
    return by_side


def differences(expected: str, got: str) -> tuple[list[Piece], list[Piece]]:
    """Cuts two texts into the pieces that they share and those that differ."""
    unit = _WORDS if len(expected) + len(got) <= _LONGEST_FOR_WORDS else _LINES
    old, new = unit.findall(expected), unit.findall(got)
    old_pieces, new_pieces = [], []
    for change, old_start, old_end, new_start, new_end in SequenceMatcher(
        None, old, new
    ).get_opcodes():
        old_pieces.append(Piece("".join(old[old_start:old_end]), change != "equal"))
        new_pieces.append(Piece("".join(new[new_start:new_end]), change != "equal"))
    return old_pieces, new_pieces


def parted_texts(item: ItemResult) -> tuple[list[Piece], list[Piece]] | None:
    """Cuts the reference's reply and the item's at the place where they part."""
    pair = pair_of(item)
    if pair is None:
        return None
    old, new = written(pair.reference), written(pair.reply)
    shared = common_start(old, new)
    old_rest, new_rest = old[len(shared) :], new[len(shared) :]
    return [Piece(shared, False), Piece(old_rest, True)], [
        Piece(shared, False),
        Piece(new_rest, True),
    ]


def is_long(text: str) -> bool:
    return len(text) > _LONG_TEXT or text.count("\n") > _MANY_LINES


def judges_games(judge_panels: list[Passage]) -> list[list[Passage]]:
    """Groups the judge's panels by their game. Its error, which has no reply, stands alone."""
    by_label = defaultdict(list)
    for panel in judge_panels:
        by_label[panel.reply.label if panel.reply else None].append(panel)
    return list(by_label.values())


def baseline_item(item: ItemResult) -> ItemResult | None:
    """Returns the same item in the baseline, if any. Of that, format 1 kept only the score."""
    if item.baseline:
        return item.baseline
    if item.baseline_score is None:
        return None
    return ItemResult(item.id, "scored", item.baseline_score)


def ratings(item: ItemResult) -> Ratings | None:
    """Returns the table of an item's and its baseline's ratings, or `None` if there are none."""
    columns = _rating_columns(item)
    labels = []
    top: float = _TOP_RATING
    for column in columns:
        for label, value in column.values.items():
            if label not in labels:
                labels.append(label)
            top = max(top, value)
    if not labels:
        return None
    return Ratings(labels, columns, top)


def tokens_and_latency(reply: Reply) -> str:
    parts = []
    if reply.output_tokens:
        parts.append(f"{reply.output_tokens:,} tokens")
    if reply.latency is not None:
        parts.append(f"{reply.latency:.2f} s")
    return " · ".join(parts)


def _rating_columns(item: ItemResult) -> list[Column]:
    """Returns a column for the reference, then the model's columns, then the baseline's."""
    baseline = item.baseline or ItemResult(item.id, "skipped")  # which has no ratings
    columns = []
    reference = item.ratings.get(REFERENCE) or baseline.ratings.get(REFERENCE)
    if reference:
        columns.append(Column("opponent", REFERENCE, False, reference, {}))
    for name in item.ratings:
        if name != REFERENCE:
            columns.append(_column("model", name, item, name))
    for name in baseline.ratings:
        if name != REFERENCE:
            title = "Baseline" if name == "Model" else f"Baseline, {name.lower()}"
            columns.append(_column("baseline", title, baseline, name))
    return columns


def _column(side: str, title: str, item: ItemResult, series: str) -> Column:
    counted = series == item.counted and len(item.ratings) > 2
    return Column(
        side, title, counted, item.ratings[series], item_evidence.rating_misses(item, series)
    )
