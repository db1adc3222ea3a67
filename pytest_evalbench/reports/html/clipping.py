"""Keeps the report under 10 MB by shortening only the longest texts, and those equally."""

from collections.abc import Iterator

from markupsafe import escape

from pytest_evalbench.results import Result
from pytest_evalbench.text import printable

_PAGE_BYTES = 9_500_000
_MARKUP_BYTES_PER_ITEM = 3_000  # ours and pytest-html's
_SHORTEST_LIMIT = 400
_GAP = "\n\n[... {:,} characters left out here; the result file has them ...]\n\n"


def limit_for(result: Result) -> int:
    """The most bytes that one text may take on the page."""
    items = sum(len(each.items) for each in result.benchmarks.values())
    room = _PAGE_BYTES - _MARKUP_BYTES_PER_ITEM * items
    sizes = sorted(map(_size, _texts(result)))
    for index, size in enumerate(sizes):
        if size > (share := room // (len(sizes) - index)):
            return max(share, _SHORTEST_LIMIT)
        room -= size
    return _PAGE_BYTES


def clip(text: str, limit: int) -> str:
    """Keeps the start and the end, where a judge gives its verdict."""
    shown, kept = text, len(text)
    while (size := _size(shown)) > limit:
        kept = min(kept - 1, kept * limit // size)
        head, tail = text[: kept // 2], text[len(text) - kept // 2 :]
        shown = head + _GAP.format(len(text) - len(head) - len(tail)) + tail
    return shown


def _size(text: str) -> int:
    return len(escape(printable(text)).encode())


def _texts(result: Result) -> Iterator[str]:
    for benchmark in result.benchmarks.values():
        for item in benchmark.items:
            yield from filter(None, (item.prompt, item.reference))
            for reply in item.replies:
                yield from filter(None, (reply.text, reply.reasoning))
