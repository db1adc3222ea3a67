"""Addresses within the page, in the form that address.js reads: `#PLACE?BENCHMARK.KEY=VALUE`."""

from urllib.parse import quote, urlencode

from pytest_evalbench.results import Result
from pytest_evalbench.text import printable


def anchor(benchmark: str, item_id: str) -> str:
    return quote(f"item-{benchmark}-{item_id}", safe="")


def place(result: Result, name: str, part: str) -> str:
    """The id of a benchmark's "benchmark" or "items" section."""
    return f"{part}-{list(result.benchmarks).index(name) + 1}"


def filtered(result: Result, name: str, **filters: str) -> str:
    query = urlencode({printable(f"{name}.{k}"): printable(v) for k, v in filters.items()})
    return f"#{place(result, name, 'items')}?{query}"
