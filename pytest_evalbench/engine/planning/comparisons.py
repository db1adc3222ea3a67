"""The forms of a comparison: with a baseline, with a second model, or head to head.

Each form knows whom an item is put to, and which result of the other side belongs to it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Protocol

from pytest_evalbench.benchmarks.base import Ask, Benchmark, Item, PairwiseBenchmark, gather_all
from pytest_evalbench.benchmarks.scoring import Scoring
from pytest_evalbench.decision.comparison.pairing import with_baseline
from pytest_evalbench.decision.repeats import each_repeat
from pytest_evalbench.models.base import Fault
from pytest_evalbench.models.setup import Setup
from pytest_evalbench.records import (
    FLAWS,
    BenchmarkResult,
    Flaw,
    ItemResult,
    Reply,
    Role,
)
from pytest_evalbench.records.item import flaws_of


class RecordingAsk(Ask, Protocol):
    """An `Ask` that remembers what it was answered."""

    @property
    def replies(self) -> list[Reply]: ...

    def discard_replies(self) -> None:
        """Removes the replies from the cache, so that `--eval-resume` asks for them again."""


class Comparison:
    """What a benchmark is compared with. This base class is for one that stands alone."""

    name = ""  # of the other model or run
    against: Setup | None = None  # the model to beat, if it has to be asked
    counterparts: Mapping[str, ItemResult] = {}  # results that are known beforehand, by our ids
    edited: Mapping[str, ItemResult] = {}  # likewise, for the cases that ask something else now
    stored_answers: Mapping[str, str] = {}  # answers to beat that are known beforehand, by id
    head_to_head = False
    has_second_model = False  # whether the model to beat gets a score of its own
    warnings: Sequence[str] = ()
    known_flaws: tuple[Flaw, ...] = FLAWS  # those of which the other side has a record
    excluded: tuple[str, ...] = ()  # the ids that --eval-exclude left out of the other run

    async def score(
        self, benchmark: Benchmark[Any], item: Item, ask: RecordingAsk, other: RecordingAsk | None
    ) -> ItemResult:
        """Evaluates one item. `other` asks the model to beat, if there is one to ask."""
        return _validated(await benchmark.evaluate(item, ask), item)

    def transcript(self, ask: RecordingAsk, other: RecordingAsk | None) -> list[Reply]:
        """Returns the replies that belong in the item's own result."""
        return ask.replies

    def reference(self, item: Item, result: ItemResult) -> str | None:
        """Returns the text that the reports show the model's answer against."""
        return item.reference if isinstance(item.reference, str) else None

    def pair(self, result: ItemResult) -> ItemResult:
        """Returns an item's result with the other side's result attached, if there is one."""
        old = self.counterparts.get(result.id) or self.edited.get(result.id)
        return with_baseline(result, result.baseline or old)

    def other_replies(self, item: ItemResult) -> list[Reply]:
        """Returns the replies that this run got for an item, and that its own result lacks."""
        return []

    @property
    def was_judged(self) -> bool:
        """Whether the other side is an earlier run that had a judge."""
        return False

    def count_comparable(self, items: Sequence[Item]) -> int:
        """Returns how many of these items have something to be compared with."""
        return len(items)


class Baseline(Comparison):
    """Compares each item's score with its score in a stored run."""

    def __init__(
        self,
        name: str,
        before: BenchmarkResult,
        counterparts: Mapping[str, ItemResult],
        edited: Mapping[str, ItemResult] | None = None,
    ) -> None:
        self.name = name
        self.counterparts = counterparts
        self.edited = edited or {}
        self.known_flaws = before.recorded_flaws
        self.excluded = before.excluded
        self._before = before

    @property
    def was_judged(self) -> bool:
        return self._before.judge is not None

    def count_comparable(self, items: Sequence[Item]) -> int:
        return sum(item.id in self.counterparts for item in items)


class SecondModel(Comparison):
    """Runs the benchmark for the model to beat too, and compares the two scores of each item."""

    has_second_model = True

    def __init__(self, name: str, against: Setup) -> None:
        self.name = name
        self.against = against

    async def score(
        self, benchmark: Benchmark[Any], item: Item, ask: RecordingAsk, other: RecordingAsk | None
    ) -> ItemResult:
        assert other
        ours, theirs = await gather_all(
            benchmark.evaluate(item, ask), benchmark.evaluate(item, other)
        )
        ours = _validated(ours, item)
        theirs = _validated(theirs, item)
        if theirs.status == "error":
            raise Fault("rejected", theirs.reason or "", whose="model to beat")
        # Its result is kept as a baseline's would be, in which it has the role of the model.
        replies = [_with_role(reply, "against", "model") for reply in other.replies]
        flaws = flaws_of(replies)
        return replace(ours, baseline=replace(theirs, replies=tuple(replies), flaws=flaws))

    def other_replies(self, item: ItemResult) -> list[Reply]:
        if not item.baseline:
            return []
        return [_with_role(reply, "model", "against") for reply in item.baseline.replies]


class HeadToHead(Comparison):
    """Has the judge compare the two models' answers, so that a score of 50 is level."""

    head_to_head = True

    def __init__(self, name: str, against: Setup | None = None) -> None:
        self.name = name
        self.against = against

    async def score(
        self, benchmark: Benchmark[Any], item: Item, ask: RecordingAsk, other: RecordingAsk | None
    ) -> ItemResult:
        assert isinstance(benchmark, PairwiseBenchmark)
        answer, opposing = await gather_all(
            benchmark.pairwise_answer(item, ask), self._answer_to_beat(benchmark, item, other)
        )
        result = await benchmark.pairwise_score(item, answer, opposing, ask)
        return replace(_validated(result, item), reference=opposing)

    def transcript(self, ask: RecordingAsk, other: RecordingAsk | None) -> list[Reply]:
        replies = ask.replies + (other.replies if other else [])
        return sorted(replies, key=lambda reply: reply.role == "judge")

    def reference(self, item: Item, result: ItemResult) -> str | None:
        return result.reference

    def pair(self, result: ItemResult) -> ItemResult:
        found: set[Flaw] = set()
        for repeat in each_repeat([result]):
            found.update(flaws_of(repeat.replies, "against"))
        return replace(result, opponent_flaws=tuple(flaw for flaw in FLAWS if flaw in found))

    async def _answer_to_beat(
        self, benchmark: PairwiseBenchmark[Any], item: Item, other: RecordingAsk | None
    ) -> str:
        assert other
        answer = await benchmark.pairwise_answer(item, other)
        if not benchmark.pairwise_can_oppose(answer):
            other.discard_replies()
            raise Fault(
                "rejected",
                "an empty or failed answer, which cannot be beaten",
                whose="model to beat",
                advice="Check --eval-against, and the cap in --eval-against-config",
            )
        return answer


class HeadToHeadWithStored(HeadToHead):
    """Takes the answers to beat from a stored run."""

    def __init__(
        self,
        name: str,
        before: BenchmarkResult,
        answers: Mapping[str, str],
        flaws: Mapping[str, Sequence[Flaw]],
        warnings: Sequence[str],
    ) -> None:
        """`answers` and their `flaws` are by the ids of this run's items."""
        super().__init__(name)
        self.stored_answers = answers
        self.known_flaws = before.recorded_flaws
        self.excluded = before.excluded
        self._flaws = flaws
        self.warnings = warnings

    def pair(self, result: ItemResult) -> ItemResult:
        return replace(result, opponent_flaws=tuple(self._flaws.get(result.id, ())))

    def reference(self, item: Item, result: ItemResult) -> str | None:
        return self.stored_answers.get(item.id)

    async def _answer_to_beat(
        self, benchmark: PairwiseBenchmark[Any], item: Item, other: RecordingAsk | None
    ) -> str:
        if item.id not in self.stored_answers:
            raise Fault("rejected", "the file of --eval-against has no answer to this item")
        return self.stored_answers[item.id]


def runs_head_to_head(benchmark: Scoring) -> bool:
    """Says whether `--eval-against` has the judge compare the two models' answers directly.

    A `PairwiseBenchmark` that overrides `evaluate`, even only to log, is run for each model
    instead, since head to head its own `evaluate` would never be called.
    """
    if not isinstance(benchmark, PairwiseBenchmark):
        return False
    return getattr(benchmark.evaluate, "__func__", None) is PairwiseBenchmark.evaluate


def _validated(result: ItemResult, item: Item) -> ItemResult:
    """Checks the result that a benchmark returned, and raises `ValueError` if it is bad.

    A NaN would compare as no regression, and a value that JSON cannot hold would cost the report.
    """
    if result.id != item.id or result.status == "skipped":
        raise ValueError(f"a result with the id {result.id!r} and the status {result.status!r}")
    result = replace(result, score=_as_float(result.score), baseline=None)
    result.validate()
    return result


def _as_float(number: Any) -> Any:
    """Converts a number such as numpy's to Python's own, and lets `None` through."""
    return None if number is None else float(number)


def _with_role(reply: Reply, old_role: Role, new_role: Role) -> Reply:
    return replace(reply, role=new_role) if reply.role == old_role else reply
