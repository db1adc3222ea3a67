"""Says how a run's cases differ from a baseline's, and which of that may be accepted."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from pytest_evalbench.decision.comparison.pairing import all_items, is_edited, pair_items
from pytest_evalbench.decision.guard import mostly_passed, needs_another_try
from pytest_evalbench.records import BenchmarkResult, Gate, ItemResult
from pytest_evalbench.records.observed import TOKEN_COUNTS
from pytest_evalbench.settings.thresholds import parse_figure

Kind = Literal["new", "gone", "moved", "edited", "changed", "same"]


class Difference(NamedTuple):
    """One case as a run has it and as a baseline has it. One of the two may lack it."""

    benchmark: str
    now: ItemResult | None
    old: ItemResult | None
    keeps_marks: bool = False  # only its new id is to be taken

    @property
    def id(self) -> str:
        item = self.now or self.old
        assert item
        return item.id

    @property
    def kind(self) -> Kind:
        if self.now is None:
            return "gone"
        if self.old is None or self.old.score is None:
            return "new"
        if self.old.id != self.now.id:
            return "moved"
        if is_edited(self.old, self.now):
            return "edited"
        return "same" if have_same_marks(self.old, self.now) else "changed"

    @property
    def is_news(self) -> bool:
        """Whether it differs by more than chance. To store chance would only weaken the guard."""
        if self.kind != "changed" or not (self.now and self.old):
            return self.kind != "same"
        now, old = self.now, self.old
        if now.critical != old.critical or len(now.samples) > len(old.samples):
            return True
        if now.guarded and now.is_flaky:
            return False
        has_own_score = not set(now.samples or [now.score]) <= {0, 100}
        has_fewer_tries = len(now.samples) < len(old.samples)
        return has_own_score or not (
            has_fewer_tries and now.passed and mostly_passed(old) and now.score
        )

    @property
    def is_gain(self) -> bool:
        """Whether taking it can hide no regression, and is more than chance on a guarded case."""
        now, old = self.now, self.old
        if now is None or not now.passed or self.obstacle:
            return False
        if old is None or old.score is None:
            return True
        is_progress = self.kind in ("moved", "edited") or not mostly_passed(old)
        return is_progress and (now.score or 0) >= old.score

    @property
    def obstacle(self) -> str | None:
        """Why it cannot be accepted, if it cannot."""
        if self.now is None:
            return None
        if self.now.score is None:
            return f"it has no score ({self.now.reason or 'it did not run'})"
        if self.now.critical and self.now.failed:
            return "it is critical, and a critical failure cannot be accepted"
        if self.now.skipped_in_part:
            return f"a part of it was skipped ({self.now.skipped_in_part})"
        return None


def differences(
    name: str, run: BenchmarkResult, before: Sequence[ItemResult]
) -> Iterator[Difference]:
    """Yields one for each case of the run, and for each of the baseline's that is gone."""
    everything = all_items(run)
    unchanged, edited, gone = pair_items(before, everything)
    # A part of marked tests does not know what the files have that pytest passed over.
    knows_its_data = len(everything) >= run.available and not (run.is_run_by_pytest and run.partial)
    for item in run.items:
        old = unchanged.get(item.id) or edited.get(item.id)
        yield Difference(name, item, old if old and (knows_its_data or old.id == item.id) else None)
    if knows_its_data:
        yield from (Difference(name, None, old) for old in gone)


def have_same_marks(first: ItemResult, second: ItemResult) -> bool:
    """The order of the repeats, the tokens and the answer's words make no difference."""
    if (first.score, first.passed, first.critical) != (
        second.score,
        second.passed,
        second.critical,
    ):
        return False
    return sorted(first.samples_passed) == sorted(second.samples_passed)


def ids_to_accept(result: BenchmarkResult, missed: Sequence[Gate]) -> list[str]:
    """Returns the cases that keep a compared benchmark red, given the gates that it missed."""
    failing = [item for item in result.items if not (item.critical and item.failed)]
    fell = any(is_on_a_fall(gate) for gate in missed)
    if not (fell or result.is_ungated_part or any(gate.kind == "cases" for gate in missed)):
        return []
    ids = []
    for item in failing:
        is_new = item.failed and (item.baseline is None or item.baseline.score is None)
        is_uncovered = item.failed and item.edited and not item.guarded and item.newly_failing
        has_fallen = fell and (item.change or 0) < 0
        if item.broken or needs_another_try(item) or is_new or is_uncovered or has_fallen:
            ids.append(item.id)
    # Once new cases are accepted, they no longer make up for the lost ones.
    is_whole = not (result.partial or result.sample)
    if is_whole and (ids or any(gate.cases == "lost" for gate in missed)):
        ids += [old.id for old in result.gone if mostly_passed(old)]
    return ids


def misses_limit_on_tokens(missed: Sequence[Gate]) -> bool:
    figures = [parse_figure(gate.field) for gate in missed if gate.field and not gate.undecided]
    return any(figure.of_change and figure.statistic in TOKEN_COUNTS for figure in figures)


def is_on_a_fall(gate: Gate) -> bool:
    if gate.undecided or misses_limit_on_tokens([gate]):
        return False
    return gate.kind == "regression" or parse_figure(gate.field or "score").of_change
