"""What a run observed. No baseline, threshold or other rule has a part in these records."""

from dataclasses import dataclass, field, fields
from typing import Any, Literal

from pytest_evalbench.records.change import Change
from pytest_evalbench.records.item import FLAWS, Flaw, ItemResult, item_node_id
from pytest_evalbench.records.reply import Role
from pytest_evalbench.records.spending import Usage

BenchmarkKind = Literal["benchmark", "suite", "cases", "tests"]

KINDS_WITH_CASES = ("cases", "tests")
NO_MODEL = "the application"  # what a result calls whatever marked tests ran without a model
OWN_NUMBERS = ("score", "ci_low", "ci_high", "selected", "scored", "unreadable", "errors")
LATENCIES = ("latency_p50", "latency_p95")
TOKEN_COUNTS = ("input_tokens", "output_tokens")
LEAST_TOPIC = 5  # a topic with fewer items has no score of its own


@dataclass(frozen=True)
class Metric:
    """A figure beside the score, with its 95% interval if it has one."""

    label: str
    value: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    reason: str | None = None
    """Why it is missing or not finite."""
    note: str | None = None
    """What it means, for the reports."""
    unit: str = ""
    """What follows the value, as "%" does."""


@dataclass(frozen=True)
class Topic:
    """The score of the items that have one topic, with its 95% interval."""

    score: float | None
    ci_low: float | None
    ci_high: float | None
    scored: int
    change: Change | None = None
    """The decision adds this in a comparison. "regressed" allows for the number of topics."""


@dataclass(frozen=True)
class Resumed:
    """The earlier run that `--eval-resume` continued."""

    run: str
    started: str | None
    """It is not known for a run from a cache of schema 1."""
    finished: bool
    """If so, nothing was missing, and the weights may have changed since."""
    reused: int = 0
    """The number of its answers that were used, without the judge's replies."""
    past_later_attempt: bool = False
    """Whether another run came in between. Then too the weights may have changed."""


@dataclass(frozen=True)
class EarlyStop:
    """Records that a benchmark stopped before its last item, because its gate was decided."""

    threshold: float
    """The minimum score, or the drop that was to be ruled out."""
    holds: bool
    after: int
    """The number of items that it took."""
    rule: Literal["threshold", "drop"] = "threshold"
    interval: tuple[float, float] | None = None
    """An anytime-valid interval for the score."""


@dataclass(frozen=True)
class Data:
    """Identifies the data that a benchmark ran on."""

    source: Literal["official", "starter", "custom"]
    sha256: str = ""
    """The hash of the items as they were read, so every layout of the same data agrees."""
    files: dict[str, str] = field(default_factory=dict)
    """The hash of each file, by its name."""
    wording_sha256: str | None = None
    """The hash of what is sent in place of the items' prompts."""


@dataclass(frozen=True)
class Judge:
    """The judge, with its request parameters and the models that its endpoint said it ran."""

    name: str
    parameters: dict[str, Any] = field(default_factory=dict)
    served: tuple[str, ...] = ()


@dataclass(frozen=True)
class OtherRun:
    """What a comparison needs to know of its other side, apart from that side's items."""

    name: str
    known_flaws: tuple[Flaw, ...] = FLAWS
    """The flaws of which it has a record."""
    excluded: tuple[str, ...] = ()
    """The ids that `--eval-exclude` left out of it."""


@dataclass(frozen=True, kw_only=True)
class ObservedBenchmark:
    """One benchmark's items as they ran, and the benchmark's own account of them.

    Its score belongs here because the benchmark's code computes it, and that code need not be at
    hand when a stored run is decided on.
    """

    title: str = ""
    kind: BenchmarkKind = "benchmark"
    """A "benchmark" has fixed items. The others have the user's own, which come and go."""

    score: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    pass_fail: bool = False
    """Whether its items pass or fail, so that its score is a pass rate."""
    compares_replies: bool = False
    """Whether its replies are compared with the other run's. Its score then says nothing."""
    score_range: tuple[float, float] | None = None
    """Item scores are clipped to this when they are compared."""
    usual_spread: float = 40
    """How widely its items' scores usually vary, for advice on the size of a sample."""
    topics: dict[str, Topic] = field(default_factory=dict)
    metrics: dict[str, Metric] = field(default_factory=dict)
    battles: dict[str, int] = field(default_factory=dict)
    """For a win rate, the wins, ties and losses."""
    judge_health: dict[str, float | None] = field(default_factory=dict)
    """For a win rate, percentages that show how the judge behaves."""

    available: int = 0
    """The number of items in its data."""
    selected: int = 0
    """The number of items that the run took. The next four counts add up to it."""
    scored: int = 0
    unreadable: int = 0
    errors: int = 0
    skipped: int = 0
    malformed: int | None = None
    """The number of items with that flaw. It is `None` in a stored run that did not record it."""
    cut_off: int | None = None
    empty: int | None = None
    input_tokens: float | None = None
    """The model's mean tokens for one item."""
    output_tokens: float | None = None
    tokens: dict[str, tuple[int, int]] = field(default_factory=dict)
    """By role, the mean tokens that go into one reply and come out."""
    latency_p50: float | None = None
    latency_p95: float | None = None

    sample: bool = False
    """Whether `--eval-limit` left items out."""
    partial: bool = False
    """Whether `-k`, `--lf`, a path or an id chose the items."""
    excluded: tuple[str, ...] = ()
    """The ids that `--eval-exclude` left out."""
    left_out: dict[str, str | None] = field(default_factory=dict)
    """The content hash, by id, of each of the user's own items that the run did not take."""
    passed_over: dict[str, int] = field(default_factory=dict)
    """The place in the order of work, by id, of each item before the last that was not taken."""
    critical_left_out: tuple[str, ...] = ()
    """The ids of the critical items that were not selected."""
    early_stop: EarlyStop | None = None
    resumed: Resumed | None = None
    reused_under_tag: int = 0
    """How many answers came from the cache because of `--eval-cache-tag`."""

    not_run: str | None = None
    """Why it did not run, if it did not."""
    invalid: str | None = None
    """Why its score cannot be trusted, if it cannot."""
    blamed: Role | None = None
    """Who made it invalid, if that is known."""
    judge_doubt: str | None = None
    """Why no gate may rely on its judge, which looked suspicious and was not tested."""

    data: Data | None = None
    protocol: dict[str, Any] = field(default_factory=dict)
    """What else a baseline must have in common with it."""
    parameters: dict[str, Any] = field(default_factory=dict)
    """The model's request parameters."""
    served: tuple[str, ...] = ()
    """The models that the endpoint said it ran."""
    judge: Judge | None = None
    opponent: str | None = None
    """Whose answers the judge held the model's against."""
    model_to_beat: OtherRun | None = None
    """The other side of `--eval-against`. Each item has that side's result as its `baseline`."""
    head_to_head: bool = False
    """Whether the opponent is the model to beat, so that 50 is level."""
    deviations: tuple[str, ...] = ()
    """How the run departs from the official protocol."""
    warnings: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    items: tuple[ItemResult, ...] = ()
    """In the order of work."""

    @property
    def has_own_items(self) -> bool:
        """Whether its items are the user's own, which come and go between runs."""
        return self.kind != "benchmark"

    @property
    def has_cases(self) -> bool:
        """Whether its items are cases or marked tests, each of which is meant to pass."""
        return self.kind in KINDS_WITH_CASES

    @property
    def is_run_by_pytest(self) -> bool:
        """Whether its items are marked tests, whose ids are node ids."""
        return self.kind == "tests"

    @property
    def measures_a_judge(self) -> bool:
        """Whether the score is how often the model, as a judge, agrees with people."""
        return {"position_a", "longer_wins"} <= self.metrics.keys()

    @property
    def recorded_flaws(self) -> tuple[Flaw, ...]:
        return tuple(flaw for flaw in FLAWS if getattr(self, flaw) is not None)

    def node_id(self, name: str, item_id: str) -> str:
        """Returns the id of an item's test, given the benchmark's name."""
        return item_id if self.is_run_by_pytest else item_node_id(name, item_id)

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


@dataclass(frozen=True, kw_only=True)
class RunFacts:
    """What is known of a run apart from its benchmarks."""

    model: str
    label: str = ""
    """What the reports call the run. By default it is the model's name."""
    stopped: str | None = None
    """Why the run ended before its items did."""
    resumable: bool = False
    """Whether `--eval-resume` can go on with it."""
    collection_errors: tuple[str, ...] = ()
    """A line for each file that pytest could not collect, which may hold marked tests."""
    unselected: tuple[str, ...] = ()
    """The baseline's benchmarks of marked tests that lie outside the paths that were given."""
    warnings: tuple[str, ...] = ()
    usage: dict[str, Usage] = field(default_factory=dict)
    """What each role spent."""
    command: str = ""
    """The command that repeats the run, without its secrets."""
    started: str = ""
    """The time in UTC, in ISO format."""
    seconds: float = 0.0
    versions: dict[str, str] = field(default_factory=dict)
    setup: dict[str, Any] = field(default_factory=dict)
    """The run's main settings, without secrets."""
    commit: str | None = None
    """The git commit of the folder in which the run was started."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "label", self.label or self.model)

    @property
    def has_model(self) -> bool:
        """Whether a model was named. Marked tests can run without one."""
        return self.model != NO_MODEL or bool(self.setup.get("stored_answers"))


@dataclass(frozen=True, kw_only=True)
class ObservedRun(RunFacts):
    """All that `conclude` needs of a run, whether that is live or stored."""

    benchmarks: dict[str, ObservedBenchmark]
    too_few_items: dict[str, str] = field(default_factory=dict)
    """By benchmark, the forecast's warning that a drop will probably stay undecided."""


def fields_of(record: object, base: type) -> dict[str, Any]:
    """Returns the values that a record has for the fields of one of its base classes."""
    return {each.name: getattr(record, each.name) for each in fields(base)}


def metric_fields(name: str) -> tuple[str, str, str]:
    """Returns the names under which a metric and the ends of its interval are reported."""
    return name, f"{name}_ci_low", f"{name}_ci_high"
