"""Keeps the report under 10 MB by shortening only the longest texts, and the first rows' least."""

import html
import json
from collections.abc import Callable
from functools import partial

from markupsafe import Markup

from pytest_evalbench.results import ItemResult, Result
from pytest_evalbench.text import printable

_PAGE_BYTES = 9_600_000
_PYTEST_BYTES_PER_TEST = 1_100
_SHORTEST_LIMIT = 160
_FIRST_ROWS = 20
_FIRST_ROWS_SHARE = 12  # they hold the cause of a red gate, so their texts get more room
_GAP = "<i>[{:,} characters left out here; the result file has them]</i>"

Clipper = Callable[[int], Callable[[str], Markup]]  # from an item's place in its list


def fitted(page: Callable[[Clipper], str], result: Result) -> str:
    """The page is first drawn without its texts, so that nothing goes uncounted."""
    sizes = []

    def measure(place: int, text: str) -> Markup:
        sizes.append((len(_escaped(text).encode()), _shares(place)))
        return Markup()

    frame = len(page(lambda place: partial(measure, place)).encode())
    tests = sum(_as_a_test(item) for each in result.benchmarks.values() for item in each.items)
    share = _share(sizes, _PAGE_BYTES - frame - tests)
    return page(lambda place: partial(clip, limit=share * _shares(place)))


def clip(text: str, limit: int) -> Markup:
    """Escapes it, and keeps the start and the end, where a judge gives its verdict."""
    shown, kept = _escaped(text), len(text)
    while kept and (size := len(shown.encode())) > limit:
        kept = min(kept - 1, kept * limit // size)
        head, tail = text[: kept // 2], text[len(text) - kept // 2 :]
        shown = _escaped(head) + _GAP.format(len(text) - len(head) - len(tail)) + _escaped(tail)
    return Markup(shown)


def _shares(place: int) -> int:
    return _FIRST_ROWS_SHARE if place < _FIRST_ROWS else 1


def _share(sizes: list[tuple[int, int]], room: int) -> int:
    """The bytes in one share, where a text that needs less leaves the rest to the others."""
    claims = sum(shares for _, shares in sizes)
    for size, shares in sorted(sizes, key=lambda each: each[0] / each[1]):
        if size > shares * (share := room // claims):
            return max(share, _SHORTEST_LIMIT)
        room, claims = room - size, claims - shares
    return _PAGE_BYTES


def _as_a_test(item: ItemResult) -> int:
    """About what pytest-html's table takes, which escapes a log twice."""
    log = f"{item.id * 4}{item.reason}{item.traceback}{item.properties}"
    return _PYTEST_BYTES_PER_TEST + len(html.escape(json.dumps(html.escape(log))))


def _escaped(text: str) -> str:
    """For an element's content only: quotes stay, as code is full of them."""
    return html.escape(printable(text), quote=False)
