"""Keeps the report under 10 MB by shortening its longest texts.

The room for texts is divided into equal shares. A text gets one share, or several if its item is
among the first of its list. What a short text does not need goes to the others.
"""

import html
import json
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from markupsafe import Markup

from pytest_evalbench.records import ItemResult
from pytest_evalbench.results import Result
from pytest_evalbench.text import printable

MOST_PASSES_IN_TABLE = 1000  # of the generated tests, in pytest-html's table
_PAGE_BYTES = 9_600_000
_PYTEST_BYTES_PER_TEST = 1_100
_SMALLEST_SHARE_BYTES = 160
_FIRST_ROWS = 20
_FIRST_ROWS_SHARES = 12  # they hold the cause of a failed gate, so their texts get more room
_GAP = "<i>[{:,} characters left out here; the result file has them]</i>"

# Takes the index of an item's row, and returns the function that escapes and shortens its texts.
Clipper = Callable[[int], Callable[[str], Markup]]


class _Text(NamedTuple):
    size: int  # in bytes, once escaped
    shares: int


def render_to_fit(render_page: Callable[[Clipper], str], result: Result) -> str:
    """Returns the page, with its texts shortened as far as is needed.

    The page is first rendered without its texts, so that everything else on it is counted.
    """
    texts = []

    def measure(row: int, text: str) -> Markup:
        texts.append(_Text(_size(_escape(text)), _shares(row)))
        return Markup()

    page_without_texts = render_page(lambda row: partial(measure, row))
    room = _PAGE_BYTES - _size(page_without_texts)
    for benchmark in result.benchmarks.values():
        sizes = sorted(map(_size_in_pytest_table, benchmark.items), reverse=True)
        failures = sum(bool(item.failed_checks) or item.score is None for item in benchmark.items)
        room -= sum(sizes[: failures + MOST_PASSES_IN_TABLE])
    share_bytes = _bytes_per_share(texts, room)
    return render_page(lambda row: partial(clip, limit=share_bytes * _shares(row)))


def clip(text: str, limit: int) -> Markup:
    """Escapes the text, and shortens it to `limit` bytes.

    It keeps the start and also the end, where a judge gives its verdict.
    """
    markup = _escape(text)
    size = _size(markup)
    kept = len(text)  # in characters
    while kept and size > limit:
        kept = min(kept - 1, kept * limit // size)
        half = kept // 2
        head = text[:half]
        tail = text[len(text) - half :]
        gap = _GAP.format(len(text) - 2 * half)
        markup = _escape(head) + gap + _escape(tail)
        size = _size(markup)
    return Markup(markup)


def _shares(row: int) -> int:
    return _FIRST_ROWS_SHARES if row < _FIRST_ROWS else 1


def _bytes_per_share(texts: list[_Text], room: int) -> int:
    """Returns the size of a share at which the texts fit into `room` bytes."""
    shares_left = sum(text.shares for text in texts)
    for text in sorted(texts, key=lambda text: text.size / text.shares):
        share_bytes = room // shares_left
        if text.size > text.shares * share_bytes:
            return max(share_bytes, _SMALLEST_SHARE_BYTES)
        # This text fits whole, and leaves the rest of its room to the longer ones.
        room -= text.size
        shares_left -= text.shares
    return _PAGE_BYTES


def _size_in_pytest_table(item: ItemResult) -> int:
    """Estimates the bytes that an item takes in pytest-html's table, which escapes a log twice."""
    log = f"{item.id * 4}{item.reason}{item.traceback}{item.properties}"
    as_json = json.dumps(html.escape(log))
    return _PYTEST_BYTES_PER_TEST + len(html.escape(as_json))


def _size(text: str) -> int:
    return len(text.encode())


def _escape(text: str) -> str:
    """Escapes text for an element's content only. Quotes stay, since code is full of them."""
    return html.escape(printable(text), quote=False)
