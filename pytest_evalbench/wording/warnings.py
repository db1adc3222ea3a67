"""The warnings that come from holding a run against its baseline and its rules."""

from collections.abc import Iterable, Iterator, Mapping

from pytest_evalbench.decision.comparison.tokens import token_change
from pytest_evalbench.decision.gates.form import describe_malformed
from pytest_evalbench.decision.gates.thresholds import value_of
from pytest_evalbench.decision.significance import flaw_rose
from pytest_evalbench.decision.usable import why_unusable
from pytest_evalbench.records import BenchmarkResult, ObservedBenchmark
from pytest_evalbench.records.observed import TOKEN_COUNTS
from pytest_evalbench.settings.thresholds import Threshold
from pytest_evalbench.settings.values import normal_name

_STEADY_REPEATS = 3


def gate_warnings(
    name: str,
    result: BenchmarkResult,
    before: ObservedBenchmark | None,
    thresholds: Iterable[Threshold],
) -> Iterator[str]:
    """Yields one benchmark's warnings. `before` is the baseline that it was compared with."""
    yield from _oversized_drop_warnings(result)
    if before and not result.head_to_head:
        yield from _baseline_warnings(result, before)
    yield from _unreadable_warnings(thresholds, result)
    yield from _flaw_warnings(result)
    yield from _flaky_warnings(result)
    yield from _token_warnings(name, result)


def fallen_topic_warnings(benchmarks: Mapping[str, BenchmarkResult]) -> Iterator[str]:
    """Warns of the topics that fell, for a run that passes all the same."""
    for name, result in benchmarks.items():
        for topic, figures in result.topics.items():
            if figures.change and figures.change.verdict == "regressed":
                yield (
                    f"the run passes, but in {name} the topic {topic} fell beyond noise; to gate "
                    f"it, set --eval-min={name}.topics.{normal_name(topic)}=VALUE"
                )


def _oversized_drop_warnings(result: BenchmarkResult) -> Iterator[str]:
    change = result.change
    if not change or change.rule_out is None or change.baseline_score is None:
        return
    if change.rule_out > change.baseline_score:
        yield (
            f"--eval-rule-out={change.rule_out:g} is larger than the baseline's whole score, "
            f"{change.baseline_score:.1f}, so even a model that scores 0 could be cleared"
        )


def _baseline_warnings(result: BenchmarkResult, before: ObservedBenchmark) -> Iterator[str]:
    shared = sum(item.baseline is not None or not item.was_started for item in result.items)
    if shared < len(result.items) and not (result.edits or result.partial):
        yield (
            f"the baseline has only {shared} of this run's {len(result.items)} items, "
            "so the others are not compared"
        )
    if before.judge and result.judge:
        then, now = before.judge.served, result.judge.served
        if then and now and then != now:
            yield f"the judge was served as {', '.join(then)} for the baseline, and is another now"


def _unreadable_warnings(thresholds: Iterable[Threshold], result: BenchmarkResult) -> Iterator[str]:
    """Warns of each minimum score that is reached only because unreadable replies are left out."""
    if not result.unreadable or why_unusable(result):
        return
    for threshold in thresholds:
        topic, of_change, statistic = threshold.figure
        if threshold.upper or of_change or statistic not in ("score", "ci_low"):
            continue
        items = [item for item in result.items if item.evaluated]
        if topic is not None:
            items = [item for item in items if normal_name(item.topic or "") == topic]
        value = value_of(threshold, result)
        if value is None or not items:
            continue
        readable = sum(item.status == "scored" for item in items)
        with_zeros = value * readable / len(items)
        if threshold.holds_for(value) and not threshold.holds_for(with_zeros):
            yield (
                f"{threshold.field} reaches {threshold.bound:g} only because unreadable replies "
                f"are left out ({len(items) - readable}); with those as 0 it would be "
                f"{with_zeros:.1f}"
            )


def _flaw_warnings(result: BenchmarkResult) -> Iterator[str]:
    """Warns of malformed replies that no gate looks at, and of a rise in the other flaws."""
    if result.malformed and "malformed" not in result.flaw_changes:
        yield describe_malformed(result)
    for flaw, words in (("cut_off", "cut off"), ("empty", "empty")):
        change = result.flaw_changes.get(flaw)
        if change and flaw_rose(change):
            yield (
                f"more replies are {words} than in the other run: {change.gained} became so, and "
                f"{change.lost} no longer are"
            )


def _flaky_warnings(result: BenchmarkResult) -> Iterator[str]:
    """Advises a steadier baseline, where a case that it guards proved flaky."""
    for item in result.items:
        proved_flaky = item.guarded and item.failed_checks and item.is_flaky
        if proved_flaky and item.baseline and len(item.baseline.samples) < _STEADY_REPEATS:
            yield (
                "a flaky case that passed by luck in the baseline can look broken later; store "
                f"the baseline with --eval-repeats={_STEADY_REPEATS}. Later runs need no repeats"
            )
            return


def _token_warnings(name: str, result: BenchmarkResult) -> Iterator[str]:
    for field in TOKEN_COUNTS:
        change = token_change(result.items, field)
        if change and change.is_clear_rise:
            yield (
                f"an item takes {change.after:,.0f} {field.replace('_', ' ')}, against "
                f"{change.before:,.0f} in the other run; to limit that, set "
                f"--eval-max={name}.change.{field}=PERCENT"
            )
