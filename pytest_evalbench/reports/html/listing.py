"""A benchmark's list of items: its rows, their order, and what they can be filtered by."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from pytest_evalbench.decision.sameness.replies import pair_of
from pytest_evalbench.records import FLAWS, TIE_SCORE, BenchmarkResult, ItemResult
from pytest_evalbench.reports import games, items

_STATUSES = ("error", "unreadable", "scored", "skipped")
_STATUS_GROUPS = {"error": 0, "unreadable": 1, "scored": 1, "skipped": 2}
_MOVES = (
    *("failed", "broken", "flaky", "passed", "disagreed", "fell", "rose", "lost", "tied", "won"),
    *("parted", "identical"),
    *FLAWS,
)
MOST_ROWS = 2000  # more would make the page slow to open
_MOST_FALLEN_ROWS = 300  # at one step of a history
_PREVIEW_LENGTH = 150


class Row(NamedTuple):
    item: ItemResult
    preview: str
    change: float | None  # from the baseline
    played: games.Games | None
    moves: list[str]  # the filters that it fits, as words of `_MOVES`


def rows(benchmark: BenchmarkResult) -> list[Row]:
    """Returns the rows: errors first, then the largest falls or else the lowest scores."""
    preamble = items.preamble(benchmark)
    unsorted = [_row(benchmark, item, preamble) for item in benchmark.items]
    if benchmark.compares_replies:
        places = {item.id: place for place, item in enumerate(items.parted_most_first(benchmark))}
        unsorted.sort(key=lambda row: places.get(row.item.id, len(places)))
    return sorted(unsorted, key=_sort_key)[:MOST_ROWS]


def fallen_rows(benchmark: BenchmarkResult) -> list[Row]:
    preamble = items.preamble(benchmark)
    fallen = items.largest_falls_first(benchmark)[:_MOST_FALLEN_ROWS]
    return [_row(benchmark, item, preamble) for item in fallen]


def leaves_items_out(benchmark: BenchmarkResult) -> bool:
    return len(benchmark.items) > MOST_ROWS


def has_baseline(benchmark: BenchmarkResult) -> bool:
    return benchmark.change is not None and not (
        benchmark.head_to_head or benchmark.compares_replies
    )


def moves(listed: Iterable[Row]) -> dict[str, int]:
    """Returns how many rows fell, rose, lost, tied and won, without the counts of zero."""
    counts: Counter[str] = Counter()
    for row in listed:
        counts.update(row.moves)
    return {move: counts[move] for move in _MOVES if move in counts}


def statuses(benchmark: BenchmarkResult) -> dict[str, int]:
    """Returns how many items have each status, without the counts of zero."""
    counts: Counter[str] = Counter(item.status for item in benchmark.items)
    return {status: counts[status] for status in _STATUSES if status in counts}


def topics(benchmark: BenchmarkResult) -> dict[str, int]:
    """Returns how many items each topic has, in order of name."""
    counts = Counter(item.topic for item in benchmark.items if item.topic)
    return dict(sorted(counts.items()))


def _sort_key(row: Row) -> tuple[float, ...]:
    item = row.item
    return (
        _STATUS_GROUPS[item.status],
        not (item.critical and item.failed_checks),
        not item.broken,
        row.change or 0,
        _STATUSES.index(item.status),
        item.score or 0,
        -item.weight,
    )


def _row(benchmark: BenchmarkResult, item: ItemResult, preamble: str) -> Row:
    change = items.change(benchmark, item) if has_baseline(benchmark) else None
    played = games.played(item)
    item_moves: list[str] = list(item.flaws)
    pair = pair_of(item) if benchmark.compares_replies else None
    if pair:
        item_moves.append("identical" if pair.is_identical else "parted")
    elif item.checks:
        item_moves.append("failed" if item.failed_checks else "passed")
    elif benchmark.pass_fail and item.score is not None and not benchmark.compares_replies:
        item_moves.append("passed" if item.always_passed else "failed")
    elif benchmark.measures_a_judge and item.score is not None and item.reason:
        item_moves.append("disagreed")
    if item.broken:
        item_moves.append("broken")
    if item.is_flaky:
        item_moves.append("flaky")
    if change:
        item_moves.append("fell" if change < 0 else "rose")
    has_opponent = played is not None or benchmark.head_to_head
    if has_opponent and item.score is not None:
        item_moves.append(_against_opponent(item.score))
    preview = items.preview(item, preamble, _PREVIEW_LENGTH)
    return Row(item, preview, change, played, item_moves)


def _against_opponent(win_rate: float) -> str:
    if win_rate < TIE_SCORE:
        return "lost"
    if win_rate > TIE_SCORE:
        return "won"
    return "tied"
