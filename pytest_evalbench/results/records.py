"""What a run finds out, from one reply up to one benchmark."""

from dataclasses import dataclass, field
from typing import Any, Literal

Status = Literal["scored", "unreadable", "error", "skipped"]
Key = tuple[str, str]  # a benchmark's name and an item's id
Role = Literal["model", "judge"]
Verdict = Literal["regressed", "improved", "no detectable change"]


@dataclass(frozen=True)
class Reply:
    text: str
    reasoning: str | None = None
    finish_reason: str | None = None
    served: str | None = None  # the model that the endpoint says it ran
    input_tokens: int | None = None
    output_tokens: int | None = None
    reasoning_tokens: int | None = None
    deviations: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    role: Role = "model"
    label: str = ""

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> "Reply":
        tuples: dict[str, Any] = {k: tuple(v) for k, v in content.items() if isinstance(v, list)}
        return cls(**content | tuples)


@dataclass(frozen=True)
class ItemResult:
    id: str
    status: Status
    score: float | None = None
    weight: float = 1.0  # its share in the pooled score: for Arena-Hard, its battles
    reason: str | None = None
    properties: dict[str, Any] = field(default_factory=dict)  # small; also the test's properties
    baseline_score: float | None = None
    prompt: str | None = None
    reference: str | None = None
    ratings: dict[str, dict[str, float]] = field(default_factory=dict)  # series -> label -> 0..10
    replies: tuple[Reply, ...] = ()

    @property
    def change(self) -> float | None:
        if self.score is None or self.baseline_score is None:
            return None
        return self.score - self.baseline_score

    @property
    def became_unreadable(self) -> bool:
        return self.status == "unreadable" and self.baseline_score is not None


@dataclass(frozen=True)
class Metric:
    """A figure beside the score. `reason` says why it is missing or not finite."""

    label: str
    value: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    reason: str | None = None
    note: str | None = None


@dataclass(frozen=True)
class Change:
    """The difference from a baseline, on the items that both runs scored."""

    mean: float | None
    ci_low: float | None
    ci_high: float | None
    paired: int
    verdict: Verdict | None = None
    baseline_model: str = ""
    baseline_score: float | None = None
    detectable_drop: float | None = None
    became_unreadable: int = 0
    became_readable: int = 0


@dataclass(frozen=True)
class Sensitivity:
    """What a comparison of two runs of this size would catch, four times in five."""

    detectable_drop: float
    items_for_5_points: int


@dataclass(frozen=True)
class EarlyStop:
    threshold: float
    holds: bool
    after: int


@dataclass(frozen=True)
class Data:
    source: Literal["official", "starter", "custom"]
    sha256: str  # of the items as they were read, so every layout of the same data agrees
    files: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Judge:
    name: str
    parameters: dict[str, Any] = field(default_factory=dict)
    served: tuple[str, ...] = ()


@dataclass(frozen=True)
class BenchmarkResult:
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
    items: tuple[ItemResult, ...] = ()

    @property
    def complete(self) -> bool:
        """Whether every selected item was evaluated, or was not needed."""
        needed = self.early_stop.after if self.early_stop else self.selected
        evaluated = sum(item.status in ("scored", "unreadable") for item in self.items)
        return not self.errors and 0 < needed == evaluated

    def numbers(self) -> dict[str, float | None]:
        """The figures by name: what a threshold can be set on."""
        found = {name: getattr(self, name) for name in OWN_NUMBERS}
        for name, metric in self.metrics.items():
            figures = (metric.value, metric.ci_low, metric.ci_high)
            found.update(zip(metric_fields(name), figures, strict=True))
        return found


OWN_NUMBERS = ("score", "ci_low", "ci_high", "selected", "scored", "unreadable", "errors")


def metric_fields(name: str) -> tuple[str, str, str]:
    return name, f"{name}_ci_low", f"{name}_ci_high"


@dataclass(frozen=True)
class Gate:
    name: str
    passed: bool
    message: str
    benchmark: str | None = None
    field: str | None = None
    minimum: float | None = None


@dataclass(frozen=True)
class Usage:
    """What one role spent in this run. Replies from the cache cost nothing."""

    requests: int = 0
    cached: int = 0
    retries: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    estimated: bool = False  # some replies came without a count of tokens
    cost: float | None = None


@dataclass(frozen=True)
class Progress:
    done: int
    total: int
    in_flight: int
    retries: int
    seconds: float


def item_node_id(benchmark: str, item_id: str) -> str:
    """As pytest spells it, which is in ASCII."""
    return f"evalbench::{benchmark}[{item_id.encode('unicode_escape').decode()}]"
