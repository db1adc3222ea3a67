"""Finds the item that a user means by the id of its test."""

import re
from collections import defaultdict
from typing import Generic, TypeVar

from pytest_evalbench.errors import UsageError, suggest
from pytest_evalbench.records import Key, ObservedBenchmark
from pytest_evalbench.text import listed, without_ci_commands

T = TypeVar("T")

# What pytest prints before an id: "evalbench::" for a generated test, and "../" from a subfolder.
_PREFIX = re.compile(r"^(?:\.\.?/)*(?:evalbench::)?")
_MOST_IDS_TO_SEARCH = 2000  # finding the nearest of more than this would be slow


class TestIds(Generic[T]):
    """Knows an item by its test's node id or, where that is unambiguous, by the end of that."""

    def __init__(self) -> None:
        self._values: dict[Key, T] = {}
        self._by_node_id: dict[str, Key] = {}
        self._by_other_name: dict[str, set[Key]] = defaultdict(set)

    def add(self, name: str, benchmark: ObservedBenchmark, item_id: str, value: T) -> None:
        key = (name, item_id)
        node_id = benchmark.node_id(name, item_id).removeprefix("evalbench::")
        self._values[key] = value
        self._by_node_id[node_id] = key
        other_names = [f"{name}[{item_id}]", item_id, without_ci_commands(node_id)]
        if benchmark.is_run_by_pytest:
            other_names += [item_id.partition("::")[2], re.sub(r"^[^\[]*::", "", item_id)]
        for other_name in other_names:
            self._by_other_name[other_name].add(key)

    def find(self, typed: str, where: str) -> T:
        """Raises `UsageError` if no item has that id, or several have. `where` names the run."""
        name = _PREFIX.sub("", typed.strip())
        keys = (
            {self._by_node_id[name]} if name in self._by_node_id else self._by_other_name.get(name)
        )
        if not keys:
            hint = "copy its id from the summary"
            if 0 < len(self._by_node_id) <= _MOST_IDS_TO_SEARCH:
                hint = suggest(name, self._by_node_id, most=5)
            raise UsageError(f"{where} has no test {typed}; {hint}")
        if len(keys) > 1:
            candidates = sorted(node_id for node_id, key in self._by_node_id.items() if key in keys)
            raise UsageError(f"{typed} could be {listed(candidates)}; give the whole id")
        return self._values[next(iter(keys))]

    @staticmethod
    def benchmark_named_in(typed: str) -> str:
        """Returns the "eq_bench" of "evalbench::eq_bench[7]"."""
        return _PREFIX.sub("", typed.strip()).partition("[")[0]
