"""Addresses within the page, in the form that address.js reads: `#PLACE?BENCHMARK.KEY=VALUE`."""

from urllib.parse import quote, urlencode

from pytest_evalbench.results import Result
from pytest_evalbench.text import printable


def anchor(benchmark: str, item_id: str) -> str:
    """Returns the id of an item's element."""
    return quote(f"item-{benchmark}-{item_id}", safe="")


def section_id(result: Result, name: str, section: str) -> str:
    """Returns the id of a benchmark's "benchmark" or "items" section."""
    position = list(result.benchmarks).index(name) + 1
    return f"{section}-{position}"


def filtered(result: Result, name: str, **filters: str) -> str:
    """Returns the address of a benchmark's list of items, with these filters set."""
    query = {printable(f"{name}.{key}"): printable(value) for key, value in filters.items()}
    return f"#{section_id(result, name, 'items')}?{urlencode(query)}"
