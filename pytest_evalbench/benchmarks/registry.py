"""Finds a benchmark by name, among ours and those that other packages add."""

import inspect
from collections.abc import Iterable
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from pytest_evalbench.benchmarks.arena_hard import ArenaHard, ArenaHardV2
from pytest_evalbench.benchmarks.base import Benchmark
from pytest_evalbench.benchmarks.eq_bench import EQBench, GermanEQBench
from pytest_evalbench.benchmarks.suite import Suite
from pytest_evalbench.errors import UsageError, suggest
from pytest_evalbench.settings import Settings

ENTRY_POINT_GROUP = "pytest_evalbench.benchmarks"
DEFAULT_BENCHMARKS = ("eq_bench", "arena_hard")
BUILT_IN: dict[str, type[Benchmark[Any]]] = {
    "eq_bench": EQBench,
    "eq_bench_de": GermanEQBench,
    "arena_hard": ArenaHard,
    "arena_hard_v2": ArenaHardV2,
}


def chosen(settings: Settings) -> dict[str, tuple[Benchmark[Any], Path | None]]:
    """The run's benchmarks and suites by name, each with the user's file."""
    named = settings.datasets or dict.fromkeys(() if settings.suite else DEFAULT_BENCHMARKS)
    found = {name: (find(name, "--eval-datasets")(settings), path) for name, path in named.items()}
    for name, path in settings.suite.items():
        if name in (*BUILT_IN, *found, "gate"):
            raise UsageError(f"--eval-suite: the name {name} is taken; choose another")
        found[name] = Suite(settings, settings.criteria.get(name)), path
    for name in settings.criteria.keys() - settings.suite.keys():
        raise UsageError(f"--eval-criteria: {name} is not among --eval-suite")
    return found


def find(name: str, option: str, suites: Iterable[str] = ()) -> type[Benchmark[Any]]:
    """The benchmark that the user named in `option`."""
    if name in BUILT_IN:
        return BUILT_IN[name]
    added = {
        point.name.lower().replace("-", "_"): point
        for point in entry_points(group=ENTRY_POINT_GROUP)
    }
    if name not in added:
        hint = suggest(name, [*BUILT_IN, *added, *suites])
        raise UsageError(f"{option}: there is no benchmark {name!r}; {hint}")
    try:
        found = added[name].load()
    except Exception as error:
        raise UsageError(f"{option}: {added[name].value} does not load: {error!r}") from None
    if not (isinstance(found, type) and issubclass(found, Benchmark)):
        raise UsageError(f"{option}: {added[name].value} is not a subclass of Benchmark")
    if inspect.isabstract(found) or not hasattr(found, "title"):
        raise UsageError(f"{option}: {added[name].value} needs a title, load and evaluate")
    return found
