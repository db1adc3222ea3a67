"""Arranges what an open item shows, so that the baseline's evidence stands beside the model's."""

import json
from collections import defaultdict
from typing import NamedTuple

from pytest_evalbench.records import BenchmarkResult, ItemResult, Reply
from pytest_evalbench.reports import games, items
from pytest_evalbench.results import Result

_TOP_RATING = 10
_PANEL_KINDS = ("model", "baseline", "opponent", "judge", "prompt", "traceback")


class Panel(NamedTuple):
    """A passage, with the reply that holds its reasoning and notes."""

    title: str
    text: str
    reply: Reply | None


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


def panels(result: Result, benchmark: BenchmarkResult, item: ItemResult) -> dict[str, list[Panel]]:
    """Returns an item's panels, by kind."""
    # The replies of each kind are in the same order as its passages.
    unused_replies = {
        "model": items.replies_of(item, "model"),
        "baseline": items.replies_of(item.baseline, "model"),
        "opponent": items.replies_of(item, "against")[-1:],
        "judge": items.replies_of(item, "judge"),
    }
    panels_by_kind: dict[str, list[Panel]] = {kind: [] for kind in _PANEL_KINDS}
    for passage in items.passages(result, benchmark, item):
        if passage.kind == "notes":
            continue  # the panel of their reply shows them
        replies = unused_replies.get(passage.kind)
        reply = replies.pop(0) if replies else None
        panels_by_kind[passage.kind].append(Panel(passage.title, passage.text, reply))
    return panels_by_kind


def judges_games(judge_panels: list[Panel]) -> list[list[Panel]]:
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


def properties(item: ItemResult) -> dict[str, str]:
    """Returns, as text, the item's properties that the page does not show in another way."""
    shown_elsewhere = {"topic"}
    if games.played(item):
        shown_elsewhere.update((games.PROPERTY, "empty_answer", *games.UNJUDGED))
    texts = {}
    for name, value in item.properties.items():
        if name in shown_elsewhere or value is None:
            continue
        if isinstance(value, str):
            texts[name] = value
        else:
            texts[name] = json.dumps(value, ensure_ascii=False)
    return texts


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
    reference = item.ratings.get(items.REFERENCE) or baseline.ratings.get(items.REFERENCE)
    if reference:
        columns.append(Column("opponent", items.REFERENCE, False, reference, {}))
    for name in item.ratings:
        if name != items.REFERENCE:
            columns.append(_column("model", name, item, name))
    for name in baseline.ratings:
        if name != items.REFERENCE:
            title = "Baseline" if name == "Model" else f"Baseline, {name.lower()}"
            columns.append(_column("baseline", title, baseline, name))
    return columns


def _column(side: str, title: str, item: ItemResult, series: str) -> Column:
    counted = series == item.counted and len(item.ratings) > 2
    return Column(side, title, counted, item.ratings[series], items.rating_misses(item, series))
