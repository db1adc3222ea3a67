"""What a benchmark provides, and what it is given."""

import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Generic, Protocol, TypeVar

from pytest_evalbench.datasets import DataStore
from pytest_evalbench.results import ItemResult, Metric, Reply, Role
from pytest_evalbench.settings import Settings
from pytest_evalbench.stats.intervals import Estimate, Observation, mean_interval


@dataclass(frozen=True)
class Item:
    id: str
    prompt: str
    reference: Any = None  # any JSON value; part of the data's fingerprint
    topic: str | None = None


ItemT = TypeVar("ItemT", bound=Item)


@dataclass(frozen=True)
class Dataset(Generic[ItemT]):
    items: Sequence[ItemT]
    files: Sequence[Path] = ()
    protocol: Mapping[str, Any] = field(default_factory=dict)  # a baseline's must be the same
    deviations: Sequence[str] = ()
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class Findings:
    """What a benchmark reports beside its score."""

    metrics: dict[str, Metric] = field(default_factory=dict)
    battles: dict[str, int] = field(default_factory=dict)
    judge_health: dict[str, float | None] = field(default_factory=dict)
    warnings: Sequence[str] = ()
    notes: Sequence[str] = ()


class Ask(Protocol):
    """An item's way to the model and the judge. Retries, the cache and the budget lie behind it."""

    @property
    def parameters(self) -> Mapping[str, Any]:
        """The model's request parameters: the benchmark's, under the user's."""

    async def model(self, prompt: str, *, attempt: int = 1, **parameters: Any) -> Reply:
        """`attempt` tells a repeated question from the first one, in the cache too."""

    async def judge(
        self,
        messages: Sequence[Mapping[str, str]],
        *,
        label: str,
        is_final: Callable[[str], object],
        choices: Sequence[str] = (),
    ) -> Reply:
        """A reply that `is_final` is reused by later runs. An `hf:` judge picks from `choices`."""


class Benchmark(ABC, Generic[ItemT]):
    """A subclass needs `title`, `load` and `evaluate`. Its score is then the items' mean."""

    title: ClassVar[str]
    official_files: ClassVar[Sequence[str]] = ()  # names in the data manifest
    official_judge: ClassVar[str | None] = None  # None where nothing is judged
    metric_names: ClassVar[Sequence[str]] = ()  # the keys of `Findings.metrics`
    max_weight: ClassVar[float | None] = None  # with scores within 0-100, this allows early stop
    usual_spread: ClassVar[float] = 40  # of item scores, for advice on the size of a sample

    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    @abstractmethod
    def load(self, path: Path | None, store: DataStore) -> Dataset[ItemT]:
        """Reads the user's `path` or, without one, the benchmark's own data."""

    @abstractmethod
    async def evaluate(self, item: ItemT, ask: Ask) -> ItemResult:
        """Scores one item, with 100 for the best. Faults raised by `ask` must pass through."""

    def parameters(self, role: Role) -> dict[str, Any]:
        """The request parameters of the protocol."""
        return {"temperature": 0}

    def forecast(self, item: ItemT) -> list[tuple[Role, float, float]]:
        """The requests that an item usually takes, each with its tokens in and out."""
        return [("model", len(item.prompt) / 4, 100)]

    def settle(self, results: Sequence[ItemResult]) -> Sequence[ItemResult]:
        """Restates items whose score depends on the whole run."""
        return results

    def estimate(self, sample: Sequence[Observation]) -> Estimate:
        return mean_interval(sample)

    def invalid(self, evaluated: Sequence[ItemResult]) -> str | None:
        """Why these scored and unreadable items do not make a score, if they do not."""
        readable = sum(result.status == "scored" for result in evaluated)
        if 6 * readable < 5 * len(evaluated):
            return f"only {readable} of {len(evaluated)} replies are readable; it takes 5 in 6"
        return None

    def stays_valid(self, evaluated: Sequence[ItemResult]) -> bool:
        """Whether these first items show that the whole run would be valid, for an early stop."""
        return not self.invalid(evaluated)

    def findings(self, evaluated: Sequence[ItemResult], score: Estimate | None) -> Findings:
        return Findings()


def observations(results: Iterable[ItemResult]) -> list[Observation]:
    return [Observation(each.score, each.weight) for each in results if each.score is not None]


def fingerprint(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
