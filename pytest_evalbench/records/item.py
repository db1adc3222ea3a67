"""The record of one item's result."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal

from pytest_evalbench.records.reply import Output, Reply, Role

Status = Literal["scored", "unreadable", "error", "skipped"]
Flaw = Literal["malformed", "cut_off", "empty"]
FLAWS: tuple[Flaw, ...] = ("malformed", "cut_off", "empty")
Key = tuple[str, str]  # a benchmark's name and an item's id
TIE_SCORE = 50.0  # the win rate of a model that is as good as its opponent

# Properties of a marked test.
SKIPPED_ITSELF = "skipped_itself"
WANTS_MODEL = "wants_model"  # it skipped itself because no model is named
XFAILED = "xfailed"
MISSING = "not_collected"  # the baseline has it, and its file was skipped or failed to import
FEATURE = "feature"  # the property of a case that tests what not every server has
FILTERED = "filtered"  # the property of an item that a content filter failed
_STRICT_JSON = json.JSONEncoder(allow_nan=False)
_HUGE = 1e15  # squares and sums of anything smaller stay finite


@dataclass(frozen=True)
class Check:
    """One thing that had to hold for an answer. If it failed, `reason` says what came instead."""

    name: str
    passed: bool
    reason: str = ""
    expected: str | None = None
    """What had to hold, in a few words."""
    got: str | None = None
    """If it failed, and is worth holding against `expected` line by line."""


@dataclass(frozen=True)
class ItemResult:
    """What became of one item. A benchmark gives the fields up to `properties`, and any `ratings`.

    A "scored" item has a finite `score`. An "unreadable" one has none, and a `reason`: it is left
    out of the mean. "error" and "skipped" make the run incomplete. `properties` are JSON values.
    Reports draw each series of `ratings` beside the one named "Reference".
    """

    id: str
    status: Status
    score: float | None = None
    weight: float = 1.0
    """Its share in the pooled score."""
    reason: str | None = None
    """Why it has no score or, on a public benchmark, why its answer is wrong."""
    properties: dict[str, Any] = field(default_factory=dict)
    """Small values, which also become its test's properties."""
    _: KW_ONLY

    # What was asked and answered.
    prompt: str | None = None
    reference: str | None = None
    """The right answer, or the opponent's."""
    replies: tuple[Reply, ...] = ()
    output: Output | None = None
    """Its answer. If that is not given, the model's last reply is taken."""
    ratings: dict[str, dict[str, float]] = field(default_factory=dict)
    """Ratings from 0 to 10, by series and then by label."""
    counted: str | None = None
    """The series of `ratings` that the score is of."""
    pair: tuple[str, ...] = ()
    """The two answers that the model compared, where it is the judge."""
    checks: tuple[Check, ...] = ()
    passed: bool | None = None
    """Whether all its checks held, every time. It is `None` if it has none."""
    skipped_in_part: str | None = None
    """Why a repeat, a further try or a subtest of a marked test was skipped, if one was."""
    flaws: tuple[Flaw, ...] = ()
    """The flaws of the model's replies, whatever their score."""
    opponent_flaws: tuple[Flaw, ...] = ()
    """Head to head, the flaws of the answer to beat."""
    latency: float | None = None
    """The seconds that a marked test took, if it calls its own application."""
    input_tokens: float | None = None
    """The model's tokens over all its turns, as the mean of the repeats."""
    output_tokens: float | None = None

    # Its repeats and further tries.
    samples: tuple[float | None, ...] = ()
    """The score of each repeat, with `None` for an unreadable one."""
    samples_passed: tuple[bool, ...] = ()
    """Whether each of those repeats passed its checks."""
    sample_results: "tuple[ItemResult, ...]" = ()
    """The repeats' own results, which are kept only until the benchmark is summed up."""
    further_tries: "tuple[ItemResult, ...]" = ()
    """What a guarded case gave when it was asked again. They count in no figure."""
    tries: int | None = None
    """How often it was asked in all, if it was asked again."""

    # Its fault, if it is an error.
    cause: str | None = None
    """The `reason`, without who is blamed for it."""
    blamed: Role | None = None
    """Whose request failed."""
    advice: str | None = None
    """What the user can do about it."""
    traceback: str | None = None

    # Its place in the data.
    critical: bool = False
    """Whether its failure alone fails the run."""
    outside_sample: bool = False
    """Whether it ran only because it had to, so that the figures leave it out."""
    copy_of: str | None = None
    """The id of the first of several identical rows."""
    content_hash: str | None = None
    """Identifies what it asks, where the items are the user's own."""
    former_hashes: tuple[str, ...] = ()
    """The other hashes that it can have in a file of format 2 or 3."""
    has_former_hash: bool = False
    """Whether its `content_hash` comes from such a file."""

    # What the decision made of it. `as_observed` takes these away.
    baseline: "ItemResult | None" = None
    """The same item in the run that this one is compared with."""
    baseline_score: float | None = None
    """Its score there, unless it has been edited since."""
    edited: bool = False
    """Whether it is a case that asks something else than it did there, and so is in no change."""
    guarded: bool = False
    """Whether it mostly passed in the other run, and must be seen to work again."""
    broken: bool = False
    """Whether it is guarded, and failed too many of its tries to be only flaky."""

    def __post_init__(self) -> None:
        if self.output is None and self.replies:
            model_replies = self.replies_of("model")
            if model_replies:
                object.__setattr__(self, "output", model_replies[-1].output)
        if self.checks:  # a baseline keeps only `passed`
            object.__setattr__(self, "passed", not self.failed_checks)

    @property
    def evaluated(self) -> bool:
        return self.status in ("scored", "unreadable")

    @property
    def was_started(self) -> bool:
        """Whether the run got as far as this item."""
        return self.status != "skipped" or SKIPPED_ITSELF in self.properties

    @property
    def key(self) -> str:
        """What the item is known by from run to run."""
        return self.content_hash or self.id

    @property
    def original_id(self) -> str:
        """The id that identical rows share. Intervals count them once."""
        return self.copy_of or self.id

    @property
    def answer(self) -> str | None:
        """The text of the item's output."""
        return self.output.text if self.output else None

    @property
    def topic(self) -> str | None:
        topic = self.properties.get("topic")
        return str(topic) if topic else None

    @property
    def lead(self) -> float | None:
        """How far a judged item is above a tie. One without any verdict has lost."""
        if not self.evaluated:
            return None
        return (self.score or 0) - TIE_SCORE

    @property
    def change(self) -> float | None:
        if self.score is None or self.baseline_score is None:
            return None
        return self.score - self.baseline_score

    @property
    def became_unreadable(self) -> bool:
        return self.status == "unreadable" and self.baseline_score is not None

    @property
    def compared_with(self) -> "ItemResult | None":
        """The other run's item, if the two ask the same."""
        return None if self.edited else self.baseline

    @property
    def failed(self) -> bool:
        """Whether one of its checks failed, in any repeat."""
        return self.passed is False

    @property
    def failed_checks(self) -> list[Check]:
        return [check for check in self.checks if not check.passed]

    @property
    def failure(self) -> str:
        """Each check that failed, with its reason. It is empty if none did."""
        return "; ".join(
            check.reason if check.name == "assert" else f"{check.name}: {check.reason}"
            for check in self.failed_checks
        )

    @property
    def newly_failing(self) -> bool:
        """Whether a pass-or-fail item passed in the other run, and fails in this one."""
        return self.baseline is not None and _fell(self.baseline, self)

    @property
    def newly_passing(self) -> bool:
        return self.baseline is not None and _fell(self, self.baseline)

    @property
    def is_flaky(self) -> bool:
        """Whether its repeats disagree, or it passed on a further try, and it is not broken."""
        varies = len(set(self.samples)) > 1 or any(each.passed for each in self.further_tries)
        return varies and not self.broken

    @property
    def always_passed(self) -> bool:
        """Whether it passed every time. Without checks, any score but 0 is a pass."""
        if self.passed is not None:
            return self.passed
        return self.score is not None and not _scored_zero(self)

    def with_fields(self, **changes: Any) -> "ItemResult":
        """Does what `dataclasses.replace` does, many times as fast, and derives no field anew."""
        copy = object.__new__(ItemResult)
        copy.__dict__.update(self.__dict__, **changes)
        return copy

    def as_observed(self, keeps_baseline: bool = False) -> "ItemResult":
        """Returns the item without what a comparison made of it."""
        if self.baseline is None and self.baseline_score is None:
            return self
        item = self.with_fields(guarded=False, broken=False) if self.guarded else self
        if keeps_baseline:
            return item
        return item.with_fields(baseline=None, baseline_score=None, edited=False)

    def token_count(self, name: str) -> float | None:
        """Returns its "input_tokens" or "output_tokens", as recorded or else from its replies."""
        recorded: float | None = getattr(self, name)
        if recorded is not None or not self.evaluated:
            return recorded
        # Some servers send zeros in place of counts.
        counted = [
            each for each in self.replies_of("model") if each.input_tokens or each.output_tokens
        ]
        counts = [getattr(reply, name) for reply in counted if getattr(reply, name) is not None]
        if not counts:
            return None
        return float(sum(counts) / len({reply.repeat for reply in counted}))

    def replies_of(self, role: Role) -> list[Reply]:
        return [reply for reply in self.replies if reply.role == role]

    def with_properties(self, own: dict[str, Any]) -> dict[str, Any]:
        """Returns `own` with the item's properties added. One whose name is taken gets a prefix."""
        merged = dict(own)
        for name, value in self.properties.items():
            if name in own:
                name = f"property_{name}"
            merged[name] = value
        return merged

    def validate(self) -> None:
        """Raises `ValueError` if the result would spoil a comparison, or could not be stored."""
        if self.status not in ("scored", "unreadable", "error", "skipped"):
            raise ValueError(f"the item {self.id} has the status {self.status!r}")
        if self.status == "scored":
            score_fits = self.score is not None and abs(self.score) < _HUGE
        else:
            score_fits = self.score is None
        if not score_fits:
            raise ValueError(f"the item {self.id} is {self.status} with the score {self.score}")
        if not 1 / _HUGE < self.weight < _HUGE:
            raise ValueError(f"the item {self.id} has the weight {self.weight}")
        _STRICT_JSON.encode([self.weight, self.properties, self.ratings])


def evaluated_only(results: Iterable[ItemResult]) -> list[ItemResult]:
    """Returns the items that were scored or unreadable, without those that failed or never ran."""
    return [item for item in results if item.evaluated]


def flaws_of(transcript: Sequence[Reply], role: Role = "model") -> tuple[Flaw, ...]:
    """Returns the flaws of one role's replies to an item, of which the last is its answer."""
    replies = [reply for reply in transcript if reply.role == role]
    flaws: list[Flaw] = []
    if any(reply.malformed for reply in replies):
        flaws.append("malformed")
    if replies and replies[-1].cut_off:
        flaws.append("cut_off")
    if replies and replies[-1].output.is_empty:
        flaws.append("empty")
    return tuple(flaws)


def item_node_id(benchmark: str, item_id: str) -> str:
    """Returns the id of an item's test as pytest spells it, which is in ASCII."""
    return f"evalbench::{benchmark}[{item_id.encode('unicode_escape').decode()}]"


def _fell(before: ItemResult, after: ItemResult) -> bool:
    if before.score is None or after.score is None:
        return False
    if (before.score, before.passed, before.samples) == (after.score, after.passed, after.samples):
        return False
    # A marked test can pass with a score of 0, so either can show a fall.
    lost_its_score = _scored_zero(after) and not _scored_zero(before)
    return lost_its_score or (before.always_passed and not after.always_passed)


def _scored_zero(item: ItemResult) -> bool:
    return 0 in (item.samples or [item.score])
