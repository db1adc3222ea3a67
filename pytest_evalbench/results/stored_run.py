"""An earlier run as a comparison takes it: its result, and where that came from."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from pytest_evalbench.records import BenchmarkResult
from pytest_evalbench.results.result import Result


@dataclass(frozen=True, repr=False)
class StoredRun:
    """A result or a baseline that was read from a file."""

    result: Result
    path: Path
    day: str | None = None  # on which it was made or committed
    answers_problem: str | None = None  # why its answers could not be read; a gate can do without

    @property
    def scored_benchmarks(self) -> dict[str, BenchmarkResult]:
        return {name: each for name, each in self.result.benchmarks.items() if each.scored}

    def benchmarks_not_in(self, names: Iterable[str]) -> list[str]:
        return sorted(self.scored_benchmarks.keys() - set(names))
