"""Asks what a run would have been, had our own cap cut off none of its replies."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import TypeVar

from pytest_evalbench.decision.observations import observations
from pytest_evalbench.records import BenchmarkResult, ItemResult, ObservedBenchmark, Reply, Topic
from pytest_evalbench.stats.intervals import pooled

_Scored = TypeVar("_Scored", ObservedBenchmark, Topic)


def unfinished_replies(item: ItemResult) -> list[Reply]:
    """Returns the model's last reply in each of an item's repeats, where our cap cut that off."""
    last = {reply.repeat: reply for reply in item.replies if reply.role == "model"}
    return [reply for reply in last.values() if reply.cut_off_at]


def as_if_finished(observed: ObservedBenchmark, decided: BenchmarkResult) -> ObservedBenchmark:
    """Gives each such reply what its item scored in the other run, or else full marks."""
    if not observed.cut_off:
        return observed
    pairs = [
        (item, _as_if_finished(item, paired.baseline_score))
        for item, paired in zip(observed.items, decided.items, strict=True)
    ]
    topics = {
        name: _shifted(topic, [pair for pair in pairs if pair[0].topic == name])
        for name, topic in observed.topics.items()
    }
    return replace(_shifted(observed, pairs), items=tuple(new for _, new in pairs), topics=topics)


def _as_if_finished(item: ItemResult, old_score: float | None) -> ItemResult:
    repeats = {reply.repeat or 1 for reply in unfinished_replies(item)}
    if not repeats or not item.evaluated:
        return item
    scores = list(item.samples or [item.score])
    passes = list(item.samples_passed or [bool(item.passed)] * len(scores))
    for place in range(len(scores)):
        if place + 1 in repeats:
            scores[place], passes[place] = 100 if old_score is None else old_score, True
    return item.with_fields(
        status="scored",
        score=fmean(score for score in scores if score is not None),
        samples=tuple(scores) if item.samples else (),
        samples_passed=tuple(passes) if item.samples_passed else (),
        passed=None if item.passed is None else all(passes),
        checks=() if all(passes) else item.checks,
    )


def _shifted(figures: _Scored, pairs: Sequence[tuple[ItemResult, ItemResult]]) -> _Scored:
    """Moves a score and its interval as far as the mean of its items has moved."""
    before = observations([old for old, _ in pairs])
    if not before or figures.score is None:
        return figures
    gain = pooled(observations([new for _, new in pairs])) - pooled(before)
    low, high = (None if end is None else end + gain for end in (figures.ci_low, figures.ci_high))
    return replace(figures, score=figures.score + gain, ci_low=low, ci_high=high)
