"""Decides whether two runs can be compared, and which of their items belong together."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from pytest_evalbench.records import BenchmarkKind, Data, ItemResult, Judge, ObservedBenchmark
from pytest_evalbench.records.observed import KINDS_WITH_CASES
from pytest_evalbench.settings.model_spec import ModelKind, kind_of


class ItemIdentity(NamedTuple):
    """What pairing needs to know of an item that has no result yet."""

    id: str
    content_hash: str | None
    former_hashes: tuple[str, ...] = ()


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
    def of(cls, result: ObservedBenchmark) -> "Conditions":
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
        # Another protocol explains other data, and not the reverse.
        for name in sorted(old | new, key=lambda name: not name.startswith("protocol")):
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


def too_few_shared(before: ObservedBenchmark, after: ObservedBenchmark) -> str | None:
    """Returns a complaint if two finished runs have too few items in common to be compared."""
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


class Pairing(NamedTuple):
    """How a run's items belong to an earlier run's."""

    unchanged: dict[str, ItemResult]  # the earlier item, by the later one's id
    edited: dict[str, ItemResult]  # likewise, for those that ask something else now
    gone: list[ItemResult]  # the earlier items that the later run's data lacks


def pair_items(before: Sequence[ItemResult], after: Sequence[Pairable]) -> Pairing:
    """Finds each later item's counterpart. One whose content is unchanged may have a new id."""
    unpaired = {old.id: old for old in before}
    unchanged = {}
    for item in after:
        if item.id in unpaired and not is_edited(unpaired[item.id], item):
            unchanged[item.id] = unpaired.pop(item.id)

    by_content: dict[str, list[ItemResult]] = defaultdict(list)
    for old in unpaired.values():
        if old.content_hash:
            by_content[old.content_hash].append(old)
    edited = {}
    others = [item for item in after if item.id not in unchanged]
    for item in others:
        for content_hash in (item.content_hash or "", *item.former_hashes):
            alike = by_content[content_hash]
            if alike and item.id not in unchanged and not is_edited(alike[0], item):
                unchanged[item.id] = unpaired.pop(alike.pop(0).id)
    for item in others:
        if item.id not in unchanged and item.id in unpaired:
            edited[item.id] = unpaired.pop(item.id)
    others = [item for item in others if item.id not in unchanged and item.id not in edited]
    for item, old in _moved_tests(list(unpaired.values()), others):
        unchanged[item.id] = unpaired.pop(old.id)
    return Pairing(unchanged, edited, list(unpaired.values()))


def _moved_tests(
    gone: Sequence[ItemResult], new: Sequence[Pairable]
) -> Iterator[tuple[Pairable, ItemResult]]:
    """Yields each test that is in another file now, if no other such test has its name."""
    gone_by_name, new_by_name = defaultdict(list), defaultdict(list)
    for old in gone:
        gone_by_name[_name_of_test(old)].append(old)
    for item in new:
        new_by_name[_name_of_test(item)].append(item)
    for name, items in new_by_name.items():
        if name and len(items) == len(gone_by_name[name]) == 1:
            yield items[0], gone_by_name[name][0]


def _name_of_test(item: Pairable) -> str:
    """Returns a marked test's id without its file, and "" for any other item."""
    return item.id.partition("::")[2]


def is_edited(old: ItemResult, item: Pairable) -> bool:
    """A test is taken to be unchanged if it recorded no prompt, or is in another file now.

    Its hash covers its id, so the hash of one that has moved says nothing.
    """
    if old.content_hash is None or item.content_hash in (None, old.content_hash):
        return False
    if old.id != item.id and _name_of_test(old) and _name_of_test(old) == _name_of_test(item):
        return False
    return not (old.has_former_hash and old.content_hash in item.former_hashes)


def counterparts(before: Sequence[ItemResult], after: Sequence[Pairable]) -> dict[str, ItemResult]:
    """Returns the earlier run's item for each later item that is unchanged, by the later id."""
    return pair_items(before, after).unchanged


def all_items(benchmark: ObservedBenchmark) -> list[Pairable]:
    """Returns the items that a run took, and those of the user's own that it left out."""
    left_out = dict.fromkeys(benchmark.excluded) | benchmark.left_out
    return [*benchmark.items, *(ItemIdentity(*entry) for entry in left_out.items())]


def with_baseline(item: ItemResult, earlier: ItemResult | None) -> ItemResult:
    """Returns the item with the other run's result attached, without what the two share."""
    if earlier is None:
        return item.as_observed()
    edited = is_edited(earlier, item)
    trimmed = earlier.as_observed().with_fields(
        prompt=earlier.prompt if edited else None,
        reference=None,
        former_hashes=(),
        tries=None,
        further_tries=(),
    )
    return item.with_fields(
        baseline=trimmed, baseline_score=None if edited else earlier.score, edited=edited
    )
