"""Decides whether two runs can be compared, and which of their items belong together."""

from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from pytest_evalbench.records import BenchmarkKind, BenchmarkResult, Data, Edits, ItemResult, Judge
from pytest_evalbench.records.benchmark import KINDS_WITH_CASES
from pytest_evalbench.settings.model_spec import ModelKind, kind_of


class ItemIdentity(NamedTuple):
    """What pairing needs to know of an item that has no result yet."""

    id: str
    content_hash: str | None


Pairable = ItemIdentity | ItemResult
_OWN_DATA = {"suite": "a suite", "cases": "a file of cases", "tests": "marked tests"}


@dataclass(frozen=True)
class Conditions:
    """What two runs must have in common for their scores to be comparable.

    The model, its system prompt and its parameters may differ: they are what is being compared.
    """

    kind: BenchmarkKind
    data: Data | None
    protocol: Mapping[str, Any]
    judge: Judge | None
    model_to_beat: str | None = None

    @classmethod
    def of(cls, result: BenchmarkResult) -> "Conditions":
        model_to_beat = result.opponent if result.head_to_head else None
        return cls(result.kind, result.data, result.protocol, result.judge, model_to_beat)

    def difference_from(self, earlier: "Conditions") -> str | None:
        """Describes the first condition that differs from the earlier run's, if any does."""
        old, new = earlier._by_name(), self._by_name()
        if (
            self.kind == earlier.kind
            and self.kind in KINDS_WITH_CASES
            and not (self.judge and earlier.judge)
        ):
            return None  # one run has no judged check, so no case that pairs has a ruling
        for name in old | new:
            if old.get(name) != new.get(name):
                return f"the {name} differs: {old.get(name)}, against {new.get(name)}"
        # Format 1 did not record the wording.
        if earlier._wording and self._wording and earlier._wording != self._wording:
            return "the wording of the prompts differs"
        return None

    @property
    def _wording(self) -> str | None:
        return self.data.wording_sha256 if self.data else None

    def _by_name(self) -> dict[str, object]:
        """Returns each condition under the name that a message gives it."""
        conditions: dict[str, object] = {"model to beat": self.model_to_beat}
        if self.kind != "benchmark":
            conditions["data"] = _OWN_DATA[self.kind]  # it may change; what has not is paired
        elif self.data:
            conditions["data"] = f"{self.data.source} data {self.data.sha256[:12]}"
        else:
            conditions["data"] = None
        conditions["judge"] = self.judge.name if self.judge else None
        # A function gets no parameters, though format 1 recorded some.
        if self.judge and kind_of(self.judge.name) is not ModelKind.FUNCTION:
            for name, value in self.judge.parameters.items():
                conditions[f"judge's {name}"] = value
        for name, value in self.protocol.items():
            conditions[f"protocol ({name})"] = value
        return conditions


def mismatch(before: BenchmarkResult, after: BenchmarkResult) -> str | None:
    """Returns why two finished runs' scores cannot be compared, or `None` if they can."""
    difference = Conditions.of(after).difference_from(Conditions.of(before))
    if difference:
        return difference
    paired = counterparts(before.items, after.items)
    return too_few_paired(len(paired), len(before.items), len(after.items))


def too_few_paired(paired: int, earlier_count: int, later_count: int) -> str | None:
    """Returns a complaint unless at least half of the smaller run's items are in both runs."""
    if paired and 2 * paired >= min(earlier_count, later_count):
        return None
    shared = "no item"
    if paired:
        shared = f"only {paired} of their {earlier_count} and {later_count} items"
    return (
        f"the runs share {shared}, and at least half of the smaller run's items must be in both; "
        "use its --eval-seed and --eval-order, or no --eval-limit, or store the earlier run again"
    )


def counterparts(before: Sequence[ItemResult], after: Sequence[Pairable]) -> dict[str, ItemResult]:
    """Returns the earlier run's item for each later item that has one, by the later item's id.

    An item whose content is unchanged is paired even if its id has changed.
    """
    unpaired = {(old.id, old.content_hash): old for old in before}
    paired = {}
    for item in after:
        old = unpaired.pop((item.id, item.content_hash), None)
        if old:
            paired[item.id] = old

    unpaired_by_content: dict[str | None, deque[ItemResult]] = defaultdict(deque)
    for old in unpaired.values():
        unpaired_by_content[old.content_hash].append(old)
    for item in after:
        same_content = unpaired_by_content[item.content_hash]
        if item.id not in paired and item.content_hash and same_content:
            paired[item.id] = same_content.popleft()
    return paired


def count_edits(before: Sequence[ItemResult], after: Sequence[Pairable]) -> Edits:
    """Counts the items that are new, edited or gone since the earlier run."""
    paired = counterparts(before, after)
    only_before = {old.id for old in before} - {old.id for old in paired.values()}
    only_after = {item.id for item in after} - paired.keys()
    return Edits(
        new=len(only_after - only_before),
        edited=len(only_after & only_before),
        gone=len(only_before - only_after),
    )


def no_longer_passing(before: Sequence[ItemResult], after: Sequence[ItemResult]) -> list[str]:
    """Returns the ids of the later cases that fail, and passed under that content or that id."""
    earlier = {old.id: old for old in before} | counterparts(before, after)
    failing = [item.id for item in after if item.failed_checks]
    return [id_ for id_ in failing if id_ in earlier and earlier[id_].always_passed]


def with_baseline(item: ItemResult, earlier: ItemResult | None) -> ItemResult:
    """Returns the item with the other run's result attached, without what the two share."""
    if earlier is None:
        if item.baseline is None and item.baseline_score is None:
            return item
        return replace(item, baseline=None, baseline_score=None)
    trimmed = replace(
        earlier,
        prompt=None,
        reference=None,
        content_hash=None,
        # These are from a comparison of its own.
        baseline=None,
        baseline_score=None,
        guarded=False,
        broken=False,
        tries=None,
        further_tries=(),
    )
    return replace(item, baseline=trimmed, baseline_score=trimmed.score)
