"""One benchmark's part in a run: its items, who is asked, and what they are compared with."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

from pytest_evalbench.benchmarks.base import Dataset, Item
from pytest_evalbench.benchmarks.marked_tests import MarkedTests
from pytest_evalbench.benchmarks.scoring import Scoring
from pytest_evalbench.decision.comparison.pairing import ItemIdentity
from pytest_evalbench.decision.rules import BenchmarkRules, Rules, rules_for
from pytest_evalbench.engine.planning.comparisons import Comparison
from pytest_evalbench.engine.planning.stored_answers import StoredAnswers
from pytest_evalbench.models.base import merge_parameters
from pytest_evalbench.models.setup import Setup
from pytest_evalbench.records import BenchmarkKind, Data, ItemResult, Judge, Key
from pytest_evalbench.records.marked_runs import MarkedTest
from pytest_evalbench.records.observed import KINDS_WITH_CASES
from pytest_evalbench.settings import Settings
from pytest_evalbench.settings.thresholds import Threshold
from pytest_evalbench.text import digest


@dataclass(frozen=True, repr=False)
class Task:
    """The plan for one benchmark. Planning fills it in step by step; later phases only read it."""

    name: str
    benchmark: Scoring  # a `Benchmark`, unless pytest runs its items
    dataset: Dataset[Any]
    data: Data
    all_ids: Sequence[str]  # in the order of work, with the excluded ones in their places
    copies: Mapping[str, str]  # for each identical row after the first, the id of the first
    excluded: Sequence[str]  # the ids that --eval-exclude leaves out
    ordered: Sequence[Item]  # all the other items, in the order of work
    sample: Sequence[Item]  # those of them that the options take
    model: Setup
    outside_sample: Collection[str] = ()  # ids that `sample` has only because they are critical
    required: Collection[str] = ()  # ids that must run even if the benchmark stops early
    stored_answers: StoredAnswers | None = None  # under --model=FILE
    comparison: Comparison = field(default_factory=Comparison)
    # These are known only once pytest has collected, and the endpoint has listed its models.
    selection: Sequence[Item] | None = None
    judge: Setup | None = None
    not_run: str | None = None  # why the benchmark cannot run
    may_lack_items: bool = False  # pytest did not look into files that could hold more of its tests

    @property
    def settings(self) -> Settings:
        return self.benchmark.settings

    @property
    def kind(self) -> BenchmarkKind:
        if self.dataset.kind:
            return self.dataset.kind
        return "suite" if self.benchmark.pairs_by_content else "benchmark"

    @property
    def is_marked(self) -> bool:
        """Whether its items are the user's own tests, which pytest runs."""
        return self.kind == "tests"

    @property
    def items(self) -> Sequence[Item]:
        """The items that this run takes."""
        return self.sample if self.selection is None else self.selection

    @property
    def partial(self) -> bool:
        """Whether -k, --lf or an id chose the items. Such a run is looked at, and not gated."""
        return self.may_lack_items or self.items != self.sample

    @property
    def setups(self) -> list[Setup]:
        """The set-up of each model that this task asks. Marked tests may have no model."""
        setups = (self.model, self.comparison.against, self.judge)
        return [setup for setup in setups if setup and setup.spec and not setup.is_stored]

    @property
    def judge_use(self) -> Literal["needed", "if named", "never"]:
        """Its items have the last word on this, and then its benchmark."""
        declared = self.dataset.needs_judge
        if declared is None:
            declared = True if self.benchmark.official_judge else self.benchmark.needs_judge
        if declared is None:
            return "if named"
        return "needed" if declared else "never"

    @property
    def can_ask_again(self) -> bool:
        """Whether a failing case can get further tries. A stored answer cannot."""
        return not self.settings.has_stored_answers

    @property
    def has_cases(self) -> bool:
        return self.kind in KINDS_WITH_CASES

    @cached_property
    def rules(self) -> BenchmarkRules:
        """The gates that it gets, as far as that is known before it runs."""
        return rules_for(
            self.name,
            Rules.of(self.settings),
            has_cases=self.has_cases,
            has_other_run=bool(self.comparison.name),
            partial=self.partial,
            compares_replies=self.benchmark.compares_replies,
        )

    @cached_property
    def thresholds(self) -> tuple[Threshold, ...]:
        """The thresholds on the whole of it."""
        return Rules.of(self.settings).thresholds_on(self.name)

    @property
    def gated(self) -> bool:
        """Whether its score decides anything, now or as a later run's baseline."""
        compared = bool(self.comparison.name)
        return Rules.of(self.settings).rely_on_score(self.name, self.has_cases, compared)

    @property
    def stops_at_drop(self) -> float | None:
        """The drop whose test may end this benchmark early.

        One with a threshold runs every item, and so does one that is to be stored.
        """
        if self.settings.update_baseline:
            return None
        if self.thresholds or self.is_marked:  # tests run in pytest's order, which is no sample
            return None
        return self.rules.rule_out

    @property
    def is_sample(self) -> bool:
        """Whether the figures will rest on only some of the items."""
        return len(self.sample) - len(self.outside_sample) < len(self.ordered)

    def sampled_from(self, candidates: Sequence[Item]) -> "Task":
        """Returns this task with the first `--eval-limit` candidates, and every critical item."""
        drawn = {item.id for item in candidates[: self.settings.limit]}
        critical = set(self.dataset.critical)
        taken = drawn | critical
        sample = [item for item in self.ordered if item.id in taken]
        return replace(self, sample=sample, outside_sample=critical - drawn, required=critical)

    @property
    def tests(self) -> Sequence[MarkedTest]:
        """What the markers say of its items, if they are marked tests."""
        return self.benchmark.tests if isinstance(self.benchmark, MarkedTests) else ()

    def repeats_of(self, test_id: str) -> int:
        """Returns how often a marked test is to run, apart from any further tries."""
        return self._repeats_by_marker.get(test_id, self.settings.repeats)

    @cached_property
    def _repeats_by_marker(self) -> dict[str, int]:
        return {test.id: test.repeats for test in self.tests if test.repeats}

    def select(self, keys: Collection[Key]) -> "Task":
        """Returns this task with only those of its items that pytest selected."""
        chosen = {item_id for name, item_id in keys if name == self.name}
        # Nobody deselected a test that pytest could not collect.
        chosen |= {test.id for test in self.tests if test.missing} & {i.id for i in self.sample}
        return replace(self, selection=[item for item in self.ordered if item.id in chosen])

    def parameters(self, setup: Setup) -> dict[str, Any]:
        """Returns the request parameters that a result records for one of the models."""
        if setup.is_stored and self.stored_answers:
            return self.stored_answers.before.parameters
        if not setup.takes_parameters or not setup.spec:
            return {}
        return merge_parameters(self.benchmark.parameters(setup.protocol_role), setup.config)

    def judge_record(self, was_asked: bool) -> Judge | None:
        """Returns the judge as a result records it, or `None` if it has no part in the score."""
        if self.judge and (was_asked or self.judge_use == "needed" or self.comparison.was_judged):
            return Judge(self.judge.name, self.parameters(self.judge))
        return None

    def identify(self, item: Item) -> ItemIdentity:
        """Returns what pairs an item with itself in another run."""
        if not self.benchmark.pairs_by_content:
            return ItemIdentity(item.id, None)
        content_hash = digest([item.prompt, item.reference])[:16]
        former = self.dataset.former_references.get(item.id)
        former_hashes = () if former is None else (digest([item.prompt, former])[:16],)
        return ItemIdentity(item.id, content_hash, former_hashes)

    def blank(self, item: Item) -> ItemResult:
        """Returns the result of an item that has not run."""
        return self.with_plan(item, ItemResult(item.id, "skipped"))

    def with_plan(self, item: Item, result: ItemResult) -> ItemResult:
        """Returns an item's result with what the plan knows of that item."""
        identity = self.identify(item)
        return replace(
            result,
            content_hash=identity.content_hash or result.content_hash,
            former_hashes=identity.former_hashes or result.former_hashes,
            copy_of=self.copies.get(item.id),
            critical=item.id in self.dataset.critical,
            outside_sample=item.id in self.outside_sample,
        )
