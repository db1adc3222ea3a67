"""One benchmark's part in a run: its items, who is asked, and what they are compared with."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from pytest_evalbench.benchmarks.base import Benchmark, Dataset, Item, PairwiseBenchmark
from pytest_evalbench.gates.pairing import beside
from pytest_evalbench.models.base import overlay
from pytest_evalbench.models.setup import Setup
from pytest_evalbench.results import BenchmarkResult, Data, Edits, ItemResult, Key
from pytest_evalbench.settings import Settings
from pytest_evalbench.settings.thresholds import Threshold
from pytest_evalbench.text import digest


@dataclass(frozen=True, repr=False)
class Task:
    """Planning fills it in step by step. The later phases only read it."""

    name: str
    benchmark: Benchmark[Any]
    dataset: Dataset[Any]
    data: Data
    excluded: Sequence[str]
    ordered: Sequence[Item]  # all the other items, in the order of work
    sample: Sequence[Item]  # those that the options take
    model: Setup
    against: Setup | None = None  # a model to beat that must be asked
    compared_with: str = ""  # the name of that model, or of a stored run
    # From a stored run: its scores, its items by our ids, or its answers to beat by id.
    before: BenchmarkResult | None = None
    counterparts: Mapping[str, ItemResult] = field(default_factory=dict)
    stored_answers: Mapping[str, str] = field(default_factory=dict)
    edits: Edits | None = None
    warnings: Sequence[str] = ()
    # Known only once pytest has collected, and the endpoint has listed its models.
    selection: Sequence[Item] | None = None
    judge: Setup | None = None
    not_run: str | None = None

    @property
    def settings(self) -> Settings:
        return self.benchmark.settings

    @property
    def items(self) -> Sequence[Item]:
        """Those that this run takes."""
        return self.sample if self.selection is None else self.selection

    @property
    def partial(self) -> bool:
        """Whether -k, --lf or an id chose the items."""
        return self.items != self.sample

    @property
    def setups(self) -> list[Setup]:
        return [each for each in (self.model, self.against, self.judge) if each]

    @property
    def needs_judge(self) -> bool:
        return bool(self.benchmark.needs_judge or self.benchmark.official_judge)

    @property
    def may_judge(self) -> bool:
        return self.needs_judge or self.benchmark.needs_judge is None

    @property
    def head_to_head(self) -> bool:
        """A benchmark with an `evaluate` of its own is run for each of the two models."""
        pairwise = getattr(self.benchmark.evaluate, "__func__", None) is PairwiseBenchmark.evaluate
        return bool(self.settings.against) and pairwise

    @property
    def thresholds(self) -> list[Threshold]:
        return [each for each in self.settings.thresholds if each.benchmark == self.name]

    @property
    def stops_at_drop(self) -> float | None:
        """The drop whose test ends this benchmark. One with a threshold runs all its items."""
        return None if self.thresholds else self.settings.drop_to_rule_out

    @property
    def gated(self) -> bool:
        return bool(self.thresholds or self.settings.compares or self.settings.baseline)

    def select(self, keys: Collection[Key]) -> "Task":
        return replace(self, selection=[i for i in self.ordered if (self.name, i.id) in keys])

    def parameters(self, setup: Setup) -> dict[str, Any]:
        """The benchmark's request parameters under the user's, as a result records them."""
        protocol = self.benchmark.parameters(setup.protocol_role)
        return overlay(protocol, setup.config) if setup.takes_parameters else {}

    def blank(self, item: Item) -> ItemResult:
        """The result of an item that has not run."""
        by_content = self.benchmark.pairs_by_content
        content = digest([item.prompt, item.reference])[:16] if by_content else None
        return ItemResult(item.id, "skipped", content_hash=content)

    def settle(self, results: Sequence[ItemResult]) -> list[ItemResult]:
        """`Benchmark.settle`, for the model and for one that was run beside it."""
        restated = list(self.benchmark.settle(results))
        if not (others := self._run_beside(restated)):
            return restated
        by_id = {other.id: other for other in self.benchmark.settle(others)}
        return [
            each if each.baseline is by_id.get(each.id) else beside(each, by_id[each.id])
            for each in restated
        ]

    def invalid(self, results: Sequence[ItemResult]) -> str | None:
        """`Benchmark.invalid`, likewise."""
        if why := self.benchmark.invalid([each for each in results if each.evaluated]):
            return why
        why = self.benchmark.invalid(others) if (others := self._run_beside(results)) else None
        return why and f"for the model to beat, {why}"

    def _run_beside(self, results: Sequence[ItemResult]) -> list[ItemResult]:
        return [each.baseline for each in results if each.baseline] if self.against else []
