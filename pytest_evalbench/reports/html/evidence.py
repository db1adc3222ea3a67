"""What an open item shows, arranged so that old stands beside new."""

import json
from collections import defaultdict
from typing import NamedTuple

from pytest_evalbench.reports import games, items
from pytest_evalbench.results import BenchmarkResult, ItemResult, Reply, Result, Role

_TOP_RATING = 10
_REFERENCE = "Reference"


class Panel(NamedTuple):
    title: str
    text: str
    reply: Reply | None


class Column(NamedTuple):
    side: str
    title: str
    counted: bool
    values: dict[str, float]


class Ratings(NamedTuple):
    labels: list[str]
    columns: list[Column]
    top: float  # a full bar


def panels(result: Result, benchmark: BenchmarkResult, item: ItemResult) -> dict[str, list[Panel]]:
    """The passages by kind, each with the reply that holds its reasoning and notes."""
    replies = {
        "model": _replies(item, "model"),
        "baseline": _replies(item.baseline, "model"),
        "opponent": _replies(item, "against")[-1:],
        "judge": _replies(item, "judge"),
    }
    found: dict[str, list[Panel]] = defaultdict(list)
    for kind, title, text in items.passages(result, benchmark, item):
        found[kind].append(Panel(title, text, replies[kind].pop(0) if replies.get(kind) else None))
    return {kind: found[kind] for kind in (*replies, "prompt", "traceback")}


def earlier(item: ItemResult) -> ItemResult | None:
    """The baseline's item, of which format 1 kept only the score."""
    if item.baseline or item.baseline_score is None:
        return item.baseline
    return ItemResult(item.id, "scored", item.baseline_score)


def ratings(item: ItemResult) -> Ratings | None:
    old = item.baseline or ItemResult(item.id, "skipped")
    reference = item.ratings.get(_REFERENCE) or old.ratings.get(_REFERENCE)
    columns = [Column("opponent", _REFERENCE, False, reference)] if reference else []
    for side, each in (("model", item), ("baseline", old)):
        for name, values in each.ratings.items():
            as_old = "Baseline" if name == "Model" else f"Baseline, {name.lower()}"
            if name != _REFERENCE:
                title = name if each is item else as_old
                columns.append(Column(side, title, name == each.counted, values))
    labels = list(dict.fromkeys(label for column in columns for label in column.values))
    top = max([_TOP_RATING, *(value for column in columns for value in column.values.values())])
    return Ratings(labels, columns, top) if labels else None


def properties(item: ItemResult) -> dict[str, str]:
    """Those that are not shown in another way."""
    shown = {"topic", *[games.PROPERTY] * bool(games.played(item))}
    return {
        name: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        for name, value in item.properties.items()
        if name not in shown and value is not None
    }


def effort(reply: Reply) -> str:
    tokens = [f"{reply.output_tokens:,} tokens"] if reply.output_tokens else []
    return " · ".join(tokens + ([] if reply.latency is None else [f"{reply.latency:.2f} s"]))


def _replies(item: ItemResult | None, role: Role) -> list[Reply]:
    return [reply for reply in item.replies if reply.role == role] if item else []
