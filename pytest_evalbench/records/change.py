"""The records of how a benchmark differs from another run's."""

from dataclasses import dataclass
from typing import Literal

Assessment = Literal[
    "regressed",
    "worse",
    "improved",
    "no detectable change",
    "cleared",
    "undecided",
    "changed",
    "unchanged",
]
WHOLE_SCALE = 100  # points


@dataclass(frozen=True)
class Change:
    """The difference from the other run in points, on the items that both runs scored."""

    mean: float | None
    ci_low: float | None
    ci_high: float | None
    paired: int
    """The number of those items."""
    verdict: Assessment | None = None
    baseline_model: str = ""
    """The other run's label."""
    baseline_score: float | None = None
    """The other run's score on those items."""
    detectable_drop: float | None = None
    """The drop that this comparison would catch four times in five."""
    became_unreadable: int = 0
    became_readable: int = 0
    rule_out: float | None = None
    """The drop that was to be ruled out."""
    ruled_out: float | None = None
    """The smallest drop that these items do rule out."""
    items_needed: int | None = None
    """How many items in all it would take to decide, if it is undecided."""
    not_cleared_because: str | None = None
    """What keeps it from being cleared, where the interval alone would have cleared it."""
    newly_failing: int | None = None
    """Where items pass or fail, how many passed in the other run and fail now."""
    newly_passing: int | None = None
    guarded: int | None = None
    """Where cases are guarded, how many are."""
    broken: int | None = None
    """How many of those are broken."""
    input_tokens: float | None = None
    """By how many percent the model's input tokens have risen, over the paired items."""
    output_tokens: float | None = None
    tokens_rose: tuple[str, ...] = ()
    """Which of those two have clearly risen by half or more."""
    served_before: tuple[str, ...] = ()
    """What the endpoint served under the same name for the baseline, if that was another model."""
    too_few_for_average: bool = False
    """Whether these cases are too few for an average, and none fell without a guard."""
    prompt_tokens_differ: int | None = None
    """Where replies are compared, for how many prompts the server counts other tokens."""
    divergence: float | None = None
    """How far the log-probabilities are from the other run's. `None` if there are none."""
    noise: float | None = None
    """How far the other run's are from its own, when it was asked twice."""
    identical: int | None = None
    """How many replies are the other run's, word for word."""
    identical_before: int | None = None
    """How many of the other run's own second replies were."""

    @property
    def missable_drop(self) -> str:
        """In words, the drop that this comparison could have missed."""
        if self.detectable_drop is None or self.detectable_drop >= WHOLE_SCALE:
            return "a drop of any size"
        return f"a drop of under about {self.detectable_drop:.1f} points"

    @property
    def inconclusive(self) -> bool:
        """Whether it passes only for want of evidence."""
        no_case_broke = (bool(self.guarded) and self.broken == 0) or self.too_few_for_average
        return self.verdict in ("no detectable change", "worse") and not no_case_broke


@dataclass(frozen=True)
class FlawChange:
    """How many items have a flaw that they lacked in the other run, and the reverse."""

    gained: int
    lost: int


@dataclass(frozen=True)
class Edits:
    """How a suite differs from its baseline's."""

    new: int
    edited: int
    gone: int


@dataclass(frozen=True)
class Sensitivity:
    """The drop that a comparison of two runs of this size would catch four times in five."""

    detectable_drop: float
    items_for_5_points: int
