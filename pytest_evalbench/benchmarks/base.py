"""The classes that a benchmark implements, and the objects that it is given."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, TypeVar

from pytest_evalbench.benchmarks.asking import Ask as Ask
from pytest_evalbench.benchmarks.scoring import Doubt as Doubt
from pytest_evalbench.benchmarks.scoring import Findings as Findings
from pytest_evalbench.benchmarks.scoring import Scoring
from pytest_evalbench.datasets import DataStore
from pytest_evalbench.decision.observations import observations as observations
from pytest_evalbench.models.base import Fault
from pytest_evalbench.records import BenchmarkKind, ItemResult, Role
from pytest_evalbench.text import CHARACTERS_PER_TOKEN

T = TypeVar("T")


@dataclass(frozen=True)
class Item:
    """One question, which becomes one test. Subclass it to carry more.

    The `id` is unique in its dataset, and pairs the item with a baseline's. A baseline is refused
    once an id, a `prompt` or a `reference`, which is any JSON value, has changed.
    """

    id: str
    prompt: str
    reference: Any = None
    topic: str | None = None


ItemT = TypeVar("ItemT", bound=Item)


@dataclass(frozen=True)
class Dataset(Generic[ItemT]):
    """What `load` returns: the items, and what the reports should say of them."""

    items: Sequence[ItemT]
    files: Sequence[Path] = ()  # those that were read
    protocol: Mapping[str, Any] = field(default_factory=dict)  # a baseline's must be the same
    deviations: Sequence[str] = ()  # from the official protocol
    notes: Sequence[str] = ()
    warnings: Sequence[str] = field(default=(), kw_only=True)
    # Texts that are sent in place of the prompts. A baseline's must be the same.
    wording: Sequence[str] = field(default=(), kw_only=True)
    opponent: str | None = field(default=None, kw_only=True)  # whose answers the references are
    # Whether these items need a judge, where that depends on them. It overrides the benchmark's.
    needs_judge: bool | None = field(default=None, kw_only=True)
    # Ids that always run, and must pass.
    critical: Collection[str] = field(default=(), kw_only=True)
    kind: BenchmarkKind | None = field(default=None, kw_only=True)  # for our own kinds of item
    # By topic: what to look at if an item fails its checks, or its request is refused.
    advice: Mapping[str, str] = field(default_factory=dict, kw_only=True)
    # If so, a deployment that takes no tools fails those items, and does not stop the run.
    tests_the_server: bool = field(default=False, kw_only=True)
    # By id: the reference by which a baseline of format 3 knows an item, where that differs.
    former_references: Mapping[str, Any] = field(default_factory=dict, kw_only=True)


class Benchmark(Scoring, ABC, Generic[ItemT]):
    """Loads a set of items, and evaluates a model on each of them.

    A subclass needs `title`, `load` and `evaluate`. Its score is then the items' mean; `Scoring`
    has the methods that change that.

    One instance serves a run. `evaluate` is called for many items at once, on one event loop, so
    it must not block. Under `--eval-against` it is called for each of the two models.
    """

    @abstractmethod
    def load(self, path: Path | None, store: DataStore) -> Dataset[ItemT]:
        """Reads the user's `path` or, without one, the benchmark's own data."""

    @abstractmethod
    async def evaluate(self, item: ItemT, ask: Ask) -> ItemResult:
        """Scores one item, with 100 for the best. An exception fails the item, and the run."""

    def result_of_fault(self, item: ItemT, fault: Fault) -> ItemResult | None:
        """For a benchmark that tests the server: the result, if a fault is what it looks for."""
        return None

    def forecast(self, item: ItemT) -> list[tuple[Role, float, float]]:
        """The requests that an item usually takes, each with its tokens in and out."""
        return [("model", len(item.prompt) / CHARACTERS_PER_TOKEN, 100)]


class PairwiseBenchmark(Benchmark[ItemT]):
    """Scores an answer against an opponent's, with 50 for level.

    The opponent's answer is the item's `reference` or, under `--eval-against`, the other model's.
    """

    needs_judge = True
    score_range = (0, 100)

    async def pairwise_answer(self, item: ItemT, ask: Ask) -> str:
        """Returns one model's answer, with any tool calls written out after its text."""
        reply = await ask.model(item.prompt)
        return reply.output.as_text()

    def pairwise_can_oppose(self, answer: str) -> bool:
        """Whether the other model's answer is a real one. To beat a failure would prove nothing."""
        return bool(answer.strip())

    @abstractmethod
    async def pairwise_score(self, item: ItemT, answer: str, opposing: str, ask: Ask) -> ItemResult:
        """Scores the model's `answer`."""

    async def evaluate(self, item: ItemT, ask: Ask) -> ItemResult:
        answer = await self.pairwise_answer(item, ask)
        return await self.pairwise_score(item, answer, item.reference, ask)


async def gather_all(*work: Awaitable[T]) -> list[T]:
    """Awaits all of `work` at once, and raises the first failure only when all of it has ended.

    `asyncio.gather` would raise at once, and lose replies that are paid for and belong in the
    cache.
    """
    endings = await asyncio.gather(*work, return_exceptions=True)
    values = []
    for ending in endings:
        if isinstance(ending, BaseException):
            raise ending
        values.append(ending)
    return values
