"""Measures how a run's score differs from the other run's, as a whole and for each topic."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from pytest_evalbench.decision.comparison.pairing import counterparts, with_baseline
from pytest_evalbench.decision.comparison.scale import Scale, is_paired, is_readable
from pytest_evalbench.decision.comparison.tokens import token_change
from pytest_evalbench.decision.observations import observations
from pytest_evalbench.decision.significance import (
    FALSE_ALARMS,
    score_fell,
    score_rose,
    unreadable_rose,
)
from pytest_evalbench.decision.usable import why_unusable
from pytest_evalbench.records import (
    TIE_SCORE,
    Assessment,
    BenchmarkResult,
    Change,
    ItemResult,
    Topic,
)
from pytest_evalbench.records.observed import TOKEN_COUNTS
from pytest_evalbench.stats import intervals
from pytest_evalbench.stats.drop import FEWEST_ITEMS
from pytest_evalbench.stats.intervals import Estimate, Observation


def compare(before: BenchmarkResult, after: BenchmarkResult, name: str) -> BenchmarkResult:
    """Pairs two finished runs, and returns `after` with its change from `before`, called `name`."""
    earlier = counterparts(before.items, after.items)
    items = tuple(with_baseline(item, earlier.get(item.id)) for item in after.items)
    # Even runs that were head to head are compared with each other here, and not with a tie.
    measured = with_change(replace(after, items=items, head_to_head=False), name)
    return replace(measured, head_to_head=after.head_to_head)


def with_change(result: BenchmarkResult, other_name: str, max_drop: float = 0) -> BenchmarkResult:
    """Returns the result with its change and each topic's. Its items must be paired already."""
    scale = Scale.of(result, (item.baseline for item in result.items))
    change = _measure(result.items, scale, other_name, result.pass_fail)
    sensitivity = result.sensitivity
    if change.detectable_drop is not None:
        detectable_drop = change.detectable_drop + max_drop
        assessment = None if why_unusable(result) else _assess(change, max_drop)
        change = replace(change, verdict=assessment, detectable_drop=detectable_drop)
        if sensitivity:  # it was a guess, and the reports should give one figure
            sensitivity = replace(sensitivity, detectable_drop=detectable_drop)
    if result.has_cases and change.paired < FEWEST_ITEMS:
        has_fall = any((item.change or 0) < 0 and not item.guarded for item in result.items)
        change = replace(change, too_few_for_average=not has_fall)
    topics = _topics_with_changes(result, scale, other_name)
    return replace(result, change=change, topics=topics, sensitivity=sensitivity)


def with_broken_counts(result: BenchmarkResult) -> BenchmarkResult:
    """Returns a measured result whose change, and each topic's, counts the broken cases."""

    def counting(change: Change | None, items: Sequence[ItemResult]) -> Change:
        assert change
        guarded = sum(item.guarded for item in items)
        return replace(change, guarded=guarded, broken=sum(item.broken for item in items))

    topics = {}
    for name, topic in result.topics.items():
        items = [item for item in result.items if item.topic == name]
        topics[name] = replace(topic, change=counting(topic.change, items))
    return replace(result, change=counting(result.change, result.items), topics=topics)


def chance_of_fall(change: Change) -> float:
    """Returns how often noise alone gives a change as low as this one."""
    if change.mean is None or change.ci_low is None or change.ci_high is None:
        return 1.0
    return intervals.chance_of_fall(unbounded(change), change.paired)


def head_to_head_score(sample: Sequence[Observation]) -> Estimate:
    """Returns the score with the interval of its change from a tie, so the two cannot disagree."""
    ties = [Observation(TIE_SCORE, observation.weight) for observation in sample]
    change, low, high = intervals.paired_change(ties, sample)
    return Estimate(TIE_SCORE + change, max(TIE_SCORE + low, 0.0), min(TIE_SCORE + high, 100.0))


def unbounded(change: Change) -> Estimate:
    """Returns a measured change with the interval that it had before one end met a bound."""
    assert change.mean is not None and change.ci_low is not None and change.ci_high is not None
    margin = max(change.mean - change.ci_low, change.ci_high - change.mean)
    return Estimate(change.mean, change.mean - margin, change.mean + margin)


def _topics_with_changes(
    result: BenchmarkResult, scale: Scale, other_name: str
) -> dict[str, Topic]:
    items_by_topic = defaultdict(list)
    for item in result.items:
        items_by_topic[item.topic].append(item)
    changes = {}
    for name in result.topics:
        changes[name] = _measure(items_by_topic[name], scale, other_name, result.pass_fail)

    chances = {name: chance_of_fall(change) for name, change in changes.items()}
    for name in intervals.significant_by_holm(chances, FALSE_ALARMS):
        changes[name] = replace(changes[name], verdict="regressed")
    return {name: replace(topic, change=changes[name]) for name, topic in result.topics.items()}


def _measure(items: Sequence[ItemResult], scale: Scale, other_name: str, pass_fail: bool) -> Change:
    items = [item for item in items if not item.edited]
    old_scores, new_scores = [], []
    for original_id, old, new in scale.pairs(items):
        if old and new:
            old_scores.append((original_id, old))
            new_scores.append((original_id, new))
    became_unreadable = became_readable = 0
    for item in items:
        if item.baseline and is_paired(item):
            if is_readable(item.baseline) and not is_readable(item):
                became_unreadable += 1
            elif is_readable(item) and not is_readable(item.baseline):
                became_readable += 1

    change = Change(
        mean=None,
        ci_low=None,
        ci_high=None,
        paired=len(old_scores),
        baseline_model=other_name,
        became_unreadable=became_unreadable,
        became_readable=became_readable,
    )
    change = with_tokens(change, items)
    if pass_fail:
        newly_failing = sum(item.newly_failing for item in items)
        newly_passing = sum(item.newly_passing for item in items)
        change = replace(change, newly_failing=newly_failing, newly_passing=newly_passing)
    if not old_scores:
        return change
    before, after = intervals.merged_by_name(old_scores), intervals.merged_by_name(new_scores)
    estimate = intervals.paired_change(before, after, pass_fail)
    _, low, high = scale.within_bounds(estimate)
    return replace(
        change,
        mean=estimate.value,
        ci_low=low,
        ci_high=high,
        baseline_score=TIE_SCORE if scale.head_to_head else _baseline_score(items),
        detectable_drop=intervals.detectable_drop(estimate, len(before)),
    )


def with_tokens(change: Change, items: Sequence[ItemResult]) -> Change:
    found = {name: token_change(items, name) for name in TOKEN_COUNTS}
    input_tokens, output_tokens = (each.percent if each else None for each in found.values())
    rose = tuple(name for name, each in found.items() if each and each.is_clear_rise)
    return replace(change, input_tokens=input_tokens, output_tokens=output_tokens, tokens_rose=rose)


def _baseline_score(items: Sequence[ItemResult]) -> float | None:
    """Returns the other run's score, without clipping, on the items that both runs scored."""
    scored = [item for item in items if item.score is not None and not item.outside_sample]
    sample = observations(item.baseline for item in scored if item.baseline)
    return intervals.pooled(sample) if sample else None


def _assess(change: Change, max_drop: float) -> Assessment:
    if score_fell(change, max_drop) or unreadable_rose(change):
        return "regressed"
    if score_fell(change, 0):
        return "worse"
    if score_rose(change):
        return "improved"
    return "no detectable change"
