"""Works out where the marks of each chart go, in percent of its width. The templates draw them."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from pytest_evalbench.records import TIE_SCORE, BenchmarkResult, Gate, ItemResult, metric_fields
from pytest_evalbench.reports import levels
from pytest_evalbench.reports.html.axis import Axis
from pytest_evalbench.results import Result

_BINS = 20
_SCORE_FIELDS = ("score", "ci_low", "ci_high")
_CHANGE_FIELDS = ("change.mean", "change.ci_low", "change.ci_high")


class Mark(NamedTuple):
    """A value that a figure is compared with, such as a threshold or the baseline's score."""

    kind: Literal["passed", "failed", "baseline", "level"]
    label: str
    value: float


class Gauge(NamedTuple):
    """A figure and its interval on an axis, beside the marks that it is compared with."""

    label: str
    axis: Axis
    value: float
    low: float | None
    high: float | None
    marks: list[Mark]
    form: str = ".1f"  # the format of its numbers
    is_detail: bool = False


@dataclass(frozen=True)
class Bar:
    label: str
    count: int
    start: float
    width: float
    height: float = 100


def gauges(result: Result, name: str) -> Iterator[Gauge]:
    """Yields gauges for a benchmark's score, its change, and each metric that has a threshold."""
    benchmark = result.benchmarks[name]
    if levels.benchmark_level(result, name) == "undecided":
        return  # a gauge could make it look safe
    if benchmark.compares_replies:
        return
    gates = [gate for gate in result.gates if gate.benchmark == name]
    if benchmark.score is not None and math.isfinite(benchmark.score):
        marks = _comparison_marks(benchmark) + _threshold_marks(gates, _SCORE_FIELDS)
        yield _gauge("Score", benchmark.score, benchmark.ci_low, benchmark.ci_high, marks)
    change_gauge = _change_gauge(benchmark, gates)
    if change_gauge and not (benchmark.change and benchmark.change.too_few_for_average):
        yield change_gauge
    for key, metric in benchmark.metrics.items():
        marks = _threshold_marks(gates, metric_fields(key))
        if marks and metric.value is not None and math.isfinite(metric.value):
            yield _gauge(metric.label, metric.value, metric.ci_low, metric.ci_high, marks)


def topic_gauges(benchmark: BenchmarkResult) -> dict[str, Gauge]:
    """Returns gauges on one axis, of each topic's change if it has one, or else of its score."""
    level: float = 0
    if benchmark.score and not benchmark.change:
        level = benchmark.score

    figures = {}
    all_values: list[float | None] = [level]
    for name, topic in benchmark.topics.items():
        if topic.change:
            figures[name] = (topic.change.mean, topic.change.ci_low, topic.change.ci_high)
        else:
            figures[name] = (topic.score, topic.ci_low, topic.ci_high)
        all_values += figures[name]
    axis = Axis.close_to(all_values)

    gauge_by_topic = {}
    for name, (value, low, high) in figures.items():
        if value is not None:
            gauge_by_topic[name] = Gauge(name, axis, value, low, high, [Mark("level", "", level)])
    return gauge_by_topic


def histogram(items: Iterable[ItemResult]) -> tuple[Axis, list[Bar]]:
    """Returns the axis of the items' scores, and a bar for each bin that has any."""
    scores = [item.score for item in items if item.score is not None]
    axis = Axis.around(scores)
    points_per_bin = (axis.high - axis.low) / _BINS
    counts: Counter[int] = Counter()
    for score in scores:
        index = int((score - axis.low) / points_per_bin)
        counts[min(index, _BINS - 1)] += 1  # the axis's upper end belongs to the last bin

    width = 100 / _BINS
    bars = []
    for index, count in sorted(counts.items()):
        low = axis.low + index * points_per_bin
        high = axis.low + (index + 1) * points_per_bin
        height = round(100 * count / max(counts.values()), 1)
        bars.append(Bar(f"{low:g} to {high:g}", count, index * width, width, height))
    return axis, bars


def shares(counts: dict[str, int]) -> Iterator[Bar]:
    """Yields a bar for each count. Side by side, they fill the chart's width."""
    total = sum(counts.values()) or 1
    start = 0.0
    for label, count in counts.items():
        width = 100 * count / total
        yield Bar(label, count, round(start, 2), round(width, 2))
        start += width


def _gauge(
    label: str, value: float, low: float | None, high: float | None, marks: list[Mark]
) -> Gauge:
    mark_values = [mark.value for mark in marks]
    axis = Axis.around([value, low, high, *mark_values])
    return Gauge(label, axis, value, low, high, marks)


def _change_gauge(benchmark: BenchmarkResult, gates: list[Gate]) -> Gauge | None:
    change = benchmark.change
    if not change or change.mean is None:
        return None
    if benchmark.head_to_head and not _threshold_marks(gates, _CHANGE_FIELDS):
        return None  # the score's own gauge shows the lead
    marks = [Mark("level", "no change", 0)]
    marks += _threshold_marks(gates, _CHANGE_FIELDS)
    if change.rule_out:
        kind = _pass_or_fail(change.verdict == "cleared")
        marks.append(Mark(kind, f"drop of {change.rule_out:g} to rule out", -change.rule_out))
    mark_values = [mark.value for mark in marks]
    axis = Axis.close_to([change.mean, change.ci_low, change.ci_high, *mark_values, -1, 1])
    is_adjusted = benchmark.is_change_adjusted
    label = "Adjusted change" if is_adjusted else "Change"
    return Gauge(
        label, axis, change.mean, change.ci_low, change.ci_high, marks, "+.1f", is_adjusted
    )


def _comparison_marks(benchmark: BenchmarkResult) -> list[Mark]:
    """Returns the mark of a tie with the opponent, or of the baseline's score, if there is one."""
    change = benchmark.change
    if benchmark.head_to_head:
        marks = [Mark("level", f"level with {benchmark.opponent}", TIE_SCORE)]
        if change and change.rule_out:
            kind = _pass_or_fail(change.verdict == "cleared")
            label = f"drop of {change.rule_out:g} to rule out"
            marks.append(Mark(kind, label, TIE_SCORE - change.rule_out))
        return marks
    if change and change.baseline_score is not None:
        return [Mark("baseline", "baseline", change.baseline_score)]
    return []


def _threshold_marks(gates: Iterable[Gate], fields: tuple[str, str, str]) -> list[Mark]:
    """Returns a mark for each threshold on `fields`: a figure and the two ends of its interval."""
    value_field, low_field, high_field = fields
    prefixes = {value_field: "", low_field: "lower end's ", high_field: "upper end's "}
    marks = []
    for gate in gates:
        if gate.field not in prefixes:
            continue
        prefix = prefixes[gate.field]
        kind = _pass_or_fail(gate.passed)
        if gate.minimum is not None:
            marks.append(Mark(kind, f"{prefix}minimum {gate.minimum:g}", gate.minimum))
        if gate.maximum is not None:
            marks.append(Mark(kind, f"{prefix}maximum {gate.maximum:g}", gate.maximum))
    return marks


def _pass_or_fail(passed: bool) -> Literal["passed", "failed"]:
    return "passed" if passed else "failed"
