"""The record of one benchmark's result: what was observed, and what the decision made of it."""

from dataclasses import dataclass, field

from pytest_evalbench.records.change import Change, Edits, FlawChange, Sensitivity
from pytest_evalbench.records.item import ItemResult
from pytest_evalbench.records.observed import ObservedBenchmark

_ROUNDING = 0.1  # points


@dataclass(frozen=True, kw_only=True)
class BenchmarkResult(ObservedBenchmark):
    """One benchmark's part of a result. The fields here depend on the baseline and the rules."""

    complete: bool = False
    """Whether every selected item was evaluated, or was not needed."""
    change: Change | None = None
    """It is there only in a comparison."""
    edits: Edits | None = None
    gone: tuple[ItemResult, ...] = ()
    """The baseline's cases that this benchmark no longer has."""
    flaw_changes: dict[str, FlawChange] = field(default_factory=dict)
    """In a comparison, the change in each flaw."""
    sensitivity: Sensitivity | None = None
    """It is there only for a sample."""
    flaky: tuple[str, ...] = ()
    """The ids of the items that passed only some of the time."""
    no_longer_passing: tuple[str, ...] = ()
    """The ids of the cases that fail, and passed in the baseline that this run is to replace."""
    invalid_by_rules: bool = False
    """Whether it is `invalid` only because of what was asked of it."""
    gate_warnings: tuple[str, ...] = ()
    """Those of its `warnings` that come from the baseline and the rules."""

    @property
    def is_ungated_part(self) -> bool:
        """Whether these are marked tests that did not all run, so that no gate applies."""
        return self.is_run_by_pytest and (self.partial or self.not_run is not None)

    @property
    def plain_change(self) -> float | None:
        """The difference of the two scores that the reports show."""
        if self.score is None or self.change is None or self.change.baseline_score is None:
            return None
        return self.score - self.change.baseline_score

    @property
    def is_change_adjusted(self) -> bool:
        """Whether the change that the gates go by is another figure than `plain_change`."""
        if self.plain_change is None or self.change is None or self.change.mean is None:
            return False
        return abs(self.change.mean - self.plain_change) >= _ROUNDING
