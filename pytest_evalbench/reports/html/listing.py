"""A benchmark's list of items: its rows, their order, and what they can be filtered by."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from pytest_evalbench.reports import games, items
from pytest_evalbench.results import LEVEL, BenchmarkResult, ItemResult

_STATUSES = ("error", "unreadable", "scored", "skipped")
_MOVES = ("fell", "rose", "lost", "tied", "won")
_PREVIEW = 150


class Row(NamedTuple):
    item: ItemResult
    preview: str
    change: float | None  # from the baseline
    played: games.Games | None
    moves: list[str]


def rows(benchmark: BenchmarkResult) -> list[Row]:
    """Errors, then the largest falls; without a baseline, the lowest scores."""

    def rank(row: Row) -> tuple[float, ...]:
        status, item = _STATUSES.index(row.item.status), row.item
        ends = {"error": -1, "skipped": 1}.get(item.status, 0)
        return ends, row.change or 0, status, item.score or 0, -item.weight

    preamble = items.preamble(benchmark)
    return sorted((_row(benchmark, item, preamble) for item in benchmark.items), key=rank)


def has_baseline(benchmark: BenchmarkResult) -> bool:
    return benchmark.change is not None and not benchmark.head_to_head


def moves(listed: Iterable[Row]) -> dict[str, int]:
    counts = Counter(move for row in listed for move in row.moves)
    return {move: counts[move] for move in _MOVES if move in counts}


def statuses(benchmark: BenchmarkResult) -> dict[str, int]:
    counts: Counter[str] = Counter(item.status for item in benchmark.items)
    return {status: counts[status] for status in _STATUSES if status in counts}


def topics(benchmark: BenchmarkResult) -> dict[str, int]:
    return dict(sorted(Counter(item.topic for item in benchmark.items if item.topic).items()))


def _row(benchmark: BenchmarkResult, item: ItemResult, preamble: str) -> Row:
    change = items.change(benchmark, item) if has_baseline(benchmark) else None
    played = games.played(item)
    judged = item.score if played or benchmark.head_to_head else None
    preview = items.preview(item, preamble, _PREVIEW)
    return Row(item, preview, change, played, list(_moves(change, judged)))


def _moves(change: float | None, win_rate: float | None) -> Iterator[str]:
    if change:
        yield "fell" if change < 0 else "rose"
    if win_rate is not None:
        yield "lost" if win_rate < LEVEL else "won" if win_rate > LEVEL else "tied"
