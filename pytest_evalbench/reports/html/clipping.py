"""Keeps the report under 10 MB by shortening only the longest texts, and those equally."""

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
_GAP = "<i>[{:,} characters left out here; the result file has them]</i>"


def fitted(page: Callable[[Callable[[str], Markup]], str], result: Result) -> str:
    """`page(clip)`. It is first drawn without its texts, so that nothing goes uncounted."""
    sizes = []

    def measure(text: str) -> Markup:
        sizes.append(len(_escaped(text).encode()))
        return Markup()

    frame = len(page(measure).encode())
    tests = sum(_as_a_test(item) for each in result.benchmarks.values() for item in each.items)
    return page(partial(clip, limit=_limit(sizes, _PAGE_BYTES - frame - tests)))


def clip(text: str, limit: int) -> Markup:
    """Escapes it, and keeps the start and the end, where a judge gives its verdict."""
    shown, kept = _escaped(text), len(text)
    while kept and (size := len(shown.encode())) > limit:
        kept = min(kept - 1, kept * limit // size)
        head, tail = text[: kept // 2], text[len(text) - kept // 2 :]
        shown = _escaped(head) + _GAP.format(len(text) - len(head) - len(tail)) + _escaped(tail)
    return Markup(shown)


def _limit(sizes: list[int], room: int) -> int:
    """The most bytes that one text may take."""
    for index, size in enumerate(sorted(sizes)):
        if size > (share := room // (len(sizes) - index)):
            return max(share, _SHORTEST_LIMIT)
        room -= size
    return _PAGE_BYTES


def _as_a_test(item: ItemResult) -> int:
    """About what pytest-html's table takes, which escapes a log twice."""
    log = f"{item.id * 4}{item.reason}{item.traceback}{item.properties}"
    return _PYTEST_BYTES_PER_TEST + len(html.escape(json.dumps(html.escape(log))))


def _escaped(text: str) -> str:
    """For an element's content only: quotes stay, as code is full of them."""
    return html.escape(printable(text), quote=False)
