"""What a benchmark provides, and what it is given."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Generic, NamedTuple, Protocol, TypeVar

from pytest_evalbench.datasets import DataStore
from pytest_evalbench.models.messages import Messages
from pytest_evalbench.results import ItemResult, Metric, Reply, Role
from pytest_evalbench.settings import Settings
from pytest_evalbench.stats.intervals import Estimate, Observation, mean_interval
from pytest_evalbench.text import digest

T = TypeVar("T")
fingerprint = digest  # its released name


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


@dataclass(frozen=True)
class Findings:
    """What a benchmark reports beside its score. `metrics` has a key for each of `metric_names`."""

    metrics: dict[str, Metric] = field(default_factory=dict)
    battles: dict[str, int] = field(default_factory=dict)
    judge_health: dict[str, float | None] = field(default_factory=dict)
    warnings: Sequence[str] = ()
    notes: Sequence[str] = ()


class Doubt(NamedTuple):
    """Why the judge may not be judging. Verdicts under a `strong` doubt are never reused."""

    reason: str
    strong: bool = False


class Ask(Protocol):
    """An item's way to the model and the judge. Retries, the cache and the budget lie behind it.

    A request that fails for good raises, and fails the item even if the benchmark catches that.
    """

    @property
    def parameters(self) -> Mapping[str, Any]:
        """The model's request parameters: the benchmark's, under the user's."""

    async def model(
        self, prompt: str | Messages, *, attempt: int = 1, warmer: float = 0, **parameters: Any
    ) -> Reply:
        """Sends one user message, or a conversation as a list of `role` and `content`.

        `parameters` lie over the benchmark's own, and under the user's. `attempt` numbers a
        question that is asked again, and `warmer` is then added to whatever the temperature is.
        """

    async def judge(
        self,
        messages: str | Messages,
        *,
        label: str = "",
        is_final: Callable[[str], object] | None = None,
        choices: Sequence[str] = (),
    ) -> Reply:
        """Asks the judge. `label` heads the reply in reports.

        A reply whose text `is_final` is reused by later runs. An `hf:` judge picks from `choices`.
        """


class Benchmark(ABC, Generic[ItemT]):
    """A subclass needs `title`, `load` and `evaluate`. Its score is then the items' mean.

    One instance serves a run. `evaluate` is called for many items at once, on one event loop, so
    it must not block. Under `--eval-against` it is called for each of the two models.
    """

    title: ClassVar[str]
    official_files: ClassVar[Sequence[str]] = ()  # names in the data manifest
    # True has the judge found before any request. None takes the judge if one was named.
    needs_judge: ClassVar[bool | None] = None
    official_judge: ClassVar[str | None] = None  # the default judge; it implies `needs_judge`
    metric_names: ClassVar[Sequence[str]] = ()  # the keys of `Findings.metrics`
    # Comparisons clip item scores to this, so that no wild item drowns the rest. Without it they
    # take -100 to 100, widened to hold the bulk of the baseline's scores.
    score_range: ClassVar[tuple[float, float] | None] = None
    max_weight: ClassVar[float | None] = None  # with scores within 0-100, this allows early stop
    usual_spread: ClassVar[float] = 40  # of item scores, for advice on the size of a sample
    # Whether items come and go between runs, so that a baseline pairs those that are unchanged.
    pairs_by_content: ClassVar[bool] = False

    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    @abstractmethod
    def load(self, path: Path | None, store: DataStore) -> Dataset[ItemT]:
        """Reads the user's `path` or, without one, the benchmark's own data."""

    @abstractmethod
    async def evaluate(self, item: ItemT, ask: Ask) -> ItemResult:
        """Scores one item, with 100 for the best. An exception fails the item, and the run."""

    def parameters(self, role: Role) -> dict[str, Any]:
        """The request parameters of the protocol, for the "model" or the "judge"."""
        return {"temperature": 0}

    def forecast(self, item: ItemT) -> list[tuple[Role, float, float]]:
        """The requests that an item usually takes, each with its tokens in and out."""
        return [("model", len(item.prompt) / 4, 100)]

    def settle(self, results: Sequence[ItemResult]) -> Sequence[ItemResult]:
        """Restates items whose score depends on the whole run."""
        return results

    def estimate(self, sample: Sequence[Observation]) -> Estimate:
        """The score of these items, with its interval."""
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
        """Further figures and remarks. `score` is `None` where nothing was scored."""
        return Findings()

    def doubt_judge(self, evaluated: Sequence[ItemResult]) -> Doubt | None:
        """Under a doubt, a gated benchmark is invalid unless its judge passes `check_judge`."""
        return None

    async def check_judge(self, evaluated: Sequence[ItemResult], ask: Ask) -> bool:
        """Whether the judge gets a case right that no working judge could miss."""
        return False


class PairwiseBenchmark(Benchmark[ItemT]):
    """Scores an answer against an opponent's, with 50 for level.

    The opponent's answer is the item's `reference` or, under `--eval-against`, the other model's.
    """

    needs_judge = True
    score_range = (0, 100)

    async def pairwise_answer(self, item: ItemT, ask: Ask) -> str:
        """Gets one model's answer."""
        return (await ask.model(item.prompt)).text

    def pairwise_can_oppose(self, answer: str) -> bool:
        """Whether the other model's answer is a real one. To beat a failure would prove nothing."""
        return bool(answer.strip())

    @abstractmethod
    async def pairwise_score(self, item: ItemT, answer: str, opposing: str, ask: Ask) -> ItemResult:
        """Scores the model's `answer`."""

    async def evaluate(self, item: ItemT, ask: Ask) -> ItemResult:
        return await self.pairwise_score(
            item, await self.pairwise_answer(item, ask), item.reference, ask
        )


async def gather_all(*work: Awaitable[T]) -> list[T]:
    """Like `asyncio.gather`, but a failure waits for the rest: it is paid for, and gets cached."""
    outcomes = await asyncio.gather(*work, return_exceptions=True)
    for outcome in outcomes:
        if isinstance(outcome, BaseException):
            raise outcome
    return [outcome for outcome in outcomes if not isinstance(outcome, BaseException)]


def observations(results: Iterable[ItemResult]) -> list[Observation]:
    return [Observation(each.score, each.weight) for each in results if each.score is not None]
