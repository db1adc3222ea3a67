"""Measures a run against its counterpart: a baseline's items or, head to head, a level score."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from pytest_evalbench.gates.pairing import beside, counterparts
from pytest_evalbench.gates.validity import unusable
from pytest_evalbench.results import LEVEL, BenchmarkResult, Change, ItemResult, Verdict
from pytest_evalbench.stats import intervals
from pytest_evalbench.stats.intervals import Estimate, Observation

FALSE_ALARMS = 0.025  # as for the lower side of a 95% interval

Pair = tuple[Observation | None, Observation | None]  # before and after; None is unreadable


@dataclass(frozen=True)
class Scale:
    """Turns items into pairs of bounded scores, so that no wild one drowns the others."""

    low: float
    high: float
    head_to_head: bool = False

    @classmethod
    def of(cls, result: BenchmarkResult, earlier: Iterable[ItemResult | None]) -> "Scale":
        scores = sorted(item.score for item in earlier if item and item.score is not None)
        # A subclass can rescale its scores, and inherit a range that would flatten them.
        declared, middle = result.score_range, scores[len(scores) // 2 :][:1]
        if declared and all(declared[0] <= each <= declared[1] for each in middle):
            return cls(*declared, result.head_to_head)
        outliers = max(len(scores) // 20, 1) if len(scores) > 2 else 0
        bulk = scores[outliers : len(scores) - outliers] or [0]
        low, high = (
            bulk[0] - 100 if bulk[0] < -100 else -100,
            2 * bulk[-1] if bulk[-1] > 100 else 100,
        )
        return cls(low, high, result.head_to_head)

    def observe(self, item: ItemResult) -> Observation | None:
        if item.score is None:
            return None
        return Observation(min(max(item.score, self.low), self.high), item.weight)

    def pairs(self, items: Iterable[ItemResult]) -> Iterator[Pair]:
        for item in items:
            if item.evaluated and self.head_to_head:
                yield Observation(LEVEL, item.weight), self.observe(item)
            elif item.evaluated and item.baseline and item.baseline.evaluated:
                yield self.observe(item.baseline), self.observe(item)


def compare(before: BenchmarkResult, after: BenchmarkResult, name: str) -> BenchmarkResult:
    """`after`, with its change from the run `name`, on the whole and for each item."""
    earlier = counterparts(before.items, after.items)
    items = tuple(beside(item, earlier.get(item.id)) for item in after.items)
    paired = replace(after, items=items, head_to_head=False)
    return replace(measured(paired, name), head_to_head=after.head_to_head)


def measured(result: BenchmarkResult, name: str, max_drop: float = 0) -> BenchmarkResult:
    """Adds the change, and each topic's, to a result whose items have their counterparts."""
    scale = Scale.of(result, (item.baseline for item in result.items))
    change = _change(result.items, scale, name)
    if change.detectable_drop is not None:
        verdict = None if unusable(result) else _verdict(change, max_drop)
        change = replace(change, verdict=verdict, detectable_drop=change.detectable_drop + max_drop)
    by_topic: dict[str | None, list[ItemResult]] = {topic: [] for topic in result.topics}
    for item in result.items:
        by_topic.get(item.topic, []).append(item)
    changes = {topic: _change(by_topic[topic], scale, name) for topic in result.topics}
    chances = {topic: chance_of_fall(each) for topic, each in changes.items()}
    for topic in intervals.beyond_noise(chances, FALSE_ALARMS):
        changes[topic] = replace(changes[topic], verdict="regressed")
    topics = {key: replace(each, change=changes[key]) for key, each in result.topics.items()}
    # One figure for what could have been missed: the measured one, where there is one.
    guess, figure = result.sensitivity, change.detectable_drop
    sensitivity = guess and replace(guess, detectable_drop=figure or guess.detectable_drop)
    return replace(result, change=change, topics=topics, sensitivity=sensitivity)


def chance_of_fall(change: Change) -> float:
    if change.mean is None or change.ci_low is None or change.ci_high is None:
        return 1.0
    estimate = Estimate(change.mean, change.ci_low, change.ci_high)
    return intervals.chance_of_fall(estimate, change.paired)


def score_fell(change: Change, max_drop: float) -> bool:
    return change.ci_high is not None and change.ci_high < -max_drop


def unreadable_rose(change: Change) -> bool:
    """McNemar's exact test. Without it, a model could pass by dodging its hard questions."""
    return intervals.sign_test(change.became_unreadable, change.became_readable) <= FALSE_ALARMS


def _change(items: Sequence[ItemResult], scale: Scale, name: str) -> Change:
    pairs = list(scale.pairs(items))
    scored = [(old, new) for old, new in pairs if old and new]
    # Head to head, a missing verdict is the judge's, and the benchmark's own limit covers it.
    turns = [] if scale.head_to_head else [(bool(old), bool(new)) for old, new in pairs]
    lost, gained = turns.count((True, False)), turns.count((False, True))
    change = Change(None, None, None, len(scored), None, name, None, None, lost, gained)
    if not scored:
        return change
    estimate = intervals.paired_change(*zip(*scored, strict=True))
    as_scored = [
        Observation(item.baseline.score, item.baseline.weight)
        for item in items
        if item.score is not None and item.baseline and item.baseline.score is not None
    ]
    return replace(
        change,
        mean=estimate.value,
        ci_low=estimate.low,
        ci_high=estimate.high,
        baseline_score=LEVEL if scale.head_to_head else intervals.pooled(as_scored),
        detectable_drop=intervals.detectable_drop(estimate, len(scored)),
    )


def _verdict(change: Change, max_drop: float) -> Verdict:
    if score_fell(change, max_drop) or unreadable_rose(change):
        return "regressed"
    if score_fell(change, 0):
        return "worse"
    return "improved" if (change.ci_low or 0) > 0 else "no detectable change"
