"""The records of one benchmark's result."""

from dataclasses import dataclass, field
from typing import Any, Literal

from pytest_evalbench.records.item import FLAWS, SKIPPED_ITSELF, Flaw, ItemResult, item_node_id
from pytest_evalbench.records.reply import Role

Assessment = Literal[
    "regressed", "worse", "improved", "no detectable change", "cleared", "undecided"
]
# A "benchmark" has fixed items. The other kinds have the user's own, which come and go between
# runs.
BenchmarkKind = Literal["benchmark", "suite", "cases", "tests"]

KINDS_WITH_CASES = ("cases", "tests")

OWN_NUMBERS = ("score", "ci_low", "ci_high", "selected", "scored", "unreadable", "errors")
LATENCIES = ("latency_p50", "latency_p95")
TOKEN_COUNTS = ("input_tokens", "output_tokens")
MOST_SKIPPED = 0.1  # the share of a benchmark's marked tests that may skip themselves
MOST_EXCLUDED = 0.05  # the share of a benchmark's items that --eval-exclude may leave out
WHOLE_SCALE = 100  # points
_ROUNDING = 0.1  # points
LEAST_TOPIC = 5  # a topic with fewer items has no score of its own


@dataclass(frozen=True)
class Metric:
    """A figure beside the score. `reason` says why it is missing or not finite."""

    label: str
    value: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    reason: str | None = None
    note: str | None = None
    unit: str = ""  # follows the value, as "%" does


@dataclass(frozen=True)
class Change:
    """The difference from a baseline, on the items that both runs scored."""

    mean: float | None
    ci_low: float | None
    ci_high: float | None
    paired: int
    verdict: Assessment | None = None
    baseline_model: str = ""
    baseline_score: float | None = None
    detectable_drop: float | None = None
    became_unreadable: int = 0
    became_readable: int = 0
    rule_out: float | None = None  # the drop that was to be ruled out
    ruled_out: float | None = None  # the smallest drop that these items do rule out
    items_needed: int | None = None  # in all, for a comparison that is undecided
    # Where items pass or fail: those that passed in the other run and fail now, and the reverse.
    newly_failing: int | None = None
    newly_passing: int | None = None
    not_cleared_because: str | None = None  # where the interval alone would have cleared it
    # Where failing cases were tried again: how many are guarded, and how many of those are broken.
    guarded: int | None = None
    broken: int | None = None

    @property
    def missable_drop(self) -> str:
        """In words, the drop that this comparison could have missed."""
        if self.detectable_drop is None or self.detectable_drop >= WHOLE_SCALE:
            return "a drop of any size"
        return f"a drop of under about {self.detectable_drop:.1f} points"

    @property
    def inconclusive(self) -> bool:
        """Whether it passes only for want of evidence."""
        no_case_broke = bool(self.guarded) and self.broken == 0
        return self.verdict in ("no detectable change", "worse") and not no_case_broke


@dataclass(frozen=True)
class FlawChange:
    """How many items have a flaw that they lacked in the other run, and the reverse."""

    gained: int
    lost: int


@dataclass(frozen=True)
class Topic:
    score: float | None
    ci_low: float | None
    ci_high: float | None
    scored: int
    change: Change | None = None  # "regressed" allows for the number of topics


@dataclass(frozen=True)
class Edits:
    """How a suite differs from its baseline's."""

    new: int
    edited: int
    gone: int


@dataclass(frozen=True)
class Resumed:
    """The earlier run that `--eval-resume` continued."""

    run: str
    started: str | None  # not known for a run from a cache of schema 1
    finished: bool  # then nothing was missing, and the weights may have changed since
    reused: int = 0  # answers, without the judge's replies
    past_later_attempt: bool = False  # then too the weights may have changed


@dataclass(frozen=True)
class Sensitivity:
    """The drop that a comparison of two runs of this size would catch four times in five."""

    detectable_drop: float
    items_for_5_points: int


@dataclass(frozen=True)
class EarlyStop:
    """Records that a benchmark stopped before its last item, because its gate was decided."""

    threshold: float
    holds: bool
    after: int
    rule: Literal["threshold", "drop"] = "threshold"
    interval: tuple[float, float] | None = None  # an anytime-valid one, for the score


@dataclass(frozen=True)
class Data:
    """Identifies the data that a benchmark ran on."""

    source: Literal["official", "starter", "custom"]
    sha256: str  # of the items as they were read, so every layout of the same data agrees
    files: dict[str, str] = field(default_factory=dict)
    wording_sha256: str | None = None  # of what is sent in place of the items' prompts


@dataclass(frozen=True)
class Judge:
    name: str
    parameters: dict[str, Any] = field(default_factory=dict)
    served: tuple[str, ...] = ()


@dataclass(frozen=True)
class BenchmarkResult:
    """One benchmark's part of a result. docs/results.md explains each field."""

    title: str = ""
    score: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    available: int = 0
    selected: int = 0
    scored: int = 0
    unreadable: int = 0
    errors: int = 0
    skipped: int = 0
    sample: bool = False  # --eval-limit left items out
    partial: bool = False  # -k, --lf or an id chose the items
    invalid: str | None = None
    not_run: str | None = None
    early_stop: EarlyStop | None = None
    sensitivity: Sensitivity | None = None
    change: Change | None = None
    metrics: dict[str, Metric] = field(default_factory=dict)
    battles: dict[str, int] = field(default_factory=dict)
    judge_health: dict[str, float | None] = field(default_factory=dict)
    data: Data | None = None
    protocol: dict[str, Any] = field(default_factory=dict)
    parameters: dict[str, Any] = field(default_factory=dict)
    served: tuple[str, ...] = ()
    judge: Judge | None = None
    deviations: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    excluded: tuple[str, ...] = ()
    latency_p50: float | None = None
    latency_p95: float | None = None
    topics: dict[str, Topic] = field(default_factory=dict)
    opponent: str | None = None  # whose answers the judge held the model's against
    head_to_head: bool = False  # the opponent is that of --eval-against, and 50 is level
    score_range: tuple[float, float] | None = None  # item scores are clipped to it when compared
    edits: Edits | None = None
    resumed: Resumed | None = None
    tokens: dict[str, tuple[int, int]] = field(default_factory=dict)  # by role: a reply's in, out
    items: tuple[ItemResult, ...] = ()
    kind: BenchmarkKind = "benchmark"
    pass_fail: bool = False  # its items pass or fail, so its score is a pass rate
    flaky: tuple[str, ...] = ()  # the ids of the items that passed only some of the time
    # How many items have each flaw. It is `None` in a stored run that did not record it.
    malformed: int | None = None
    cut_off: int | None = None
    empty: int | None = None
    flaw_changes: dict[str, FlawChange] = field(default_factory=dict)  # in a comparison, by flaw
    blamed: Role | None = None  # who made it invalid, if that is known
    critical_left_out: tuple[str, ...] = ()  # the ids of critical items that were not selected
    # The ids of the cases that fail, and passed in the baseline that this run is to replace.
    no_longer_passing: tuple[str, ...] = ()
    # The model's mean tokens for one item.
    input_tokens: float | None = None
    output_tokens: float | None = None

    @property
    def complete(self) -> bool:
        """Whether every selected item was evaluated, or was not needed."""
        if self.errors or not self.selected:
            return False
        needed = self.selected
        if self.kind == "tests":
            skips = [item for item in self.items if SKIPPED_ITSELF in item.properties]
            had_to_run = any(item.critical or item.guarded for item in skips)
            if len(skips) <= MOST_SKIPPED * needed and not had_to_run:
                needed -= len(skips)
        if self.early_stop:
            needed = self.early_stop.after + sum(item.outside_sample for item in self.items)
        return sum(item.evaluated for item in self.items) == needed

    @property
    def has_own_items(self) -> bool:
        """Whether its items are the user's own, which come and go between runs."""
        return self.kind != "benchmark"

    is_suite = has_own_items  # its released name

    @property
    def has_cases(self) -> bool:
        """Whether its items are cases or marked tests, each of which is meant to pass."""
        return self.kind in KINDS_WITH_CASES

    @property
    def is_ungated_part(self) -> bool:
        """Whether these are marked tests that did not all run, so that no gate applies."""
        return self.kind == "tests" and (self.partial or self.not_run is not None)

    @property
    def measures_a_judge(self) -> bool:
        """Whether the score is how often the model, as a judge, agrees with people."""
        return {"position_a", "longer_wins"} <= self.metrics.keys()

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

    @property
    def recorded_flaws(self) -> list[Flaw]:
        return [flaw for flaw in FLAWS if getattr(self, flaw) is not None]

    def node_id(self, name: str, item_id: str) -> str:
        """Returns the id of an item's test, given the benchmark's name."""
        return item_id if self.kind == "tests" else item_node_id(name, item_id)

    def numbers(self) -> dict[str, float | None]:
        """Returns the score, the counts and the metrics, by name."""
        numbers = {
            name: getattr(self, name) for name in (*OWN_NUMBERS, *LATENCIES, *TOKEN_COUNTS, *FLAWS)
        }
        for metric_name, metric in self.metrics.items():
            figures = (metric.value, metric.ci_low, metric.ci_high)
            for name, figure in zip(metric_fields(metric_name), figures, strict=True):
                if name not in OWN_NUMBERS:
                    numbers[name] = figure
        return numbers


def metric_fields(name: str) -> tuple[str, str, str]:
    """Returns the names under which a metric and the ends of its interval are reported."""
    return name, f"{name}_ci_low", f"{name}_ci_high"
