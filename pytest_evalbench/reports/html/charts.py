"""Where the marks of each chart go, in percent of its width. The templates draw them."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from pytest_evalbench.results import LEVEL, BenchmarkResult, Gate, ItemResult, Result, metric_fields

_TICKS = 5
_BINS = 20


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    step: float

    @classmethod
    def around(cls, values: Iterable[float | None]) -> "Axis":
        """0 to 100, as far as the values allow; for a scale such as Elo, their own range."""
        low, high = _range(values)
        low, high = (min(low, 0), max(high, 100)) if low <= 100 else (low - 25, high + 25)
        return cls._rounded(low, high)

    @classmethod
    def close_to(cls, values: Iterable[float | None]) -> "Axis":
        low, high = _range(values)
        return cls._rounded(low, high) if high - low >= 1 else cls._rounded(low - 1, high + 1)

    @classmethod
    def _rounded(cls, low: float, high: float) -> "Axis":
        rough = (high - low) / _TICKS
        magnitude = 10 ** math.floor(math.log10(rough))
        step = next(n * magnitude for n in (1, 2, 5, 10) if n * magnitude >= rough * 0.7)
        return cls(math.floor(low / step) * step, math.ceil(high / step) * step, step)

    def at(self, value: float) -> float:
        inside = min(max(value, self.low), self.high)
        return round(100 * (inside - self.low) / (self.high - self.low), 2)

    def ticks(self) -> list[float]:
        count = round((self.high - self.low) / self.step)
        return [round(self.low + index * self.step, 6) for index in range(count + 1)]


class Mark(NamedTuple):
    """What a figure is held against."""

    kind: Literal["passed", "failed", "baseline", "level"]
    label: str
    value: float


class Gauge(NamedTuple):
    label: str
    axis: Axis
    value: float
    low: float | None
    high: float | None
    marks: list[Mark]
    form: str = ".1f"


@dataclass(frozen=True)
class Bar:
    label: str
    count: int
    start: float
    width: float
    height: float = 100


def gauges(result: Result, name: str) -> Iterator[Gauge]:
    """The score, its change, and any other figure that has a threshold."""
    benchmark = result.benchmarks[name]
    gates = [gate for gate in result.gates if gate.benchmark == name]
    if (score := benchmark.score) is not None and math.isfinite(score):
        marks = [*_counterpart(benchmark), *_thresholds(gates, ("score", "ci_low", "ci_high"))]
        yield _gauge("Score", score, benchmark.ci_low, benchmark.ci_high, marks)
    if (change := benchmark.change) and change.mean is not None:
        marks = [Mark("level", "level" if benchmark.head_to_head else "no change", 0)]
        marks += _thresholds(gates, ("change.mean", "change.ci_low", "change.ci_high"))
        if drop := change.rule_out:
            label = f"drop of {drop:g} to rule out"
            marks.append(Mark("passed" if change.verdict == "cleared" else "failed", label, -drop))
        figures = (change.mean, change.ci_low, change.ci_high)
        axis = Axis.close_to([*figures, *(mark.value for mark in marks), -1, 1])
        label = "Lead" if benchmark.head_to_head else "Change"
        yield Gauge(label, axis, *figures, marks, "+.1f")
    for key, metric in benchmark.metrics.items():
        marks = list(_thresholds(gates, metric_fields(key)))
        if marks and metric.value is not None and math.isfinite(metric.value):
            yield _gauge(metric.label, metric.value, metric.ci_low, metric.ci_high, marks)


def topic_gauges(benchmark: BenchmarkResult) -> dict[str, Gauge]:
    """On one axis: each topic's change where there is a comparison, or else its score."""
    figures = {
        name: (each.change.mean, each.change.ci_low, each.change.ci_high)
        if each.change
        else (each.score, each.ci_low, each.ci_high)
        for name, each in benchmark.topics.items()
    }
    level = 0 if benchmark.change else benchmark.score or 0
    axis = Axis.close_to([level, *(value for each in figures.values() for value in each)])
    return {
        name: Gauge(name, axis, value, low, high, [Mark("level", "", level)])
        for name, (value, low, high) in figures.items()
        if value is not None
    }


def histogram(items: Iterable[ItemResult]) -> tuple[Axis, list[Bar]]:
    scores = [item.score for item in items if item.score is not None]
    axis = Axis.around(scores)
    span, width = (axis.high - axis.low) / _BINS, 100 / _BINS
    counts = Counter(min(int((score - axis.low) / span), _BINS - 1) for score in scores)
    bars = [
        Bar(
            label=f"{axis.low + index * span:g} to {axis.low + (index + 1) * span:g}",
            count=count,
            start=index * width,
            width=width,
            height=round(100 * count / max(counts.values()), 1),
        )
        for index, count in sorted(counts.items())
    ]
    return axis, bars


def shares(counts: dict[str, int]) -> Iterator[Bar]:
    """Side by side, as one bar."""
    start, total = 0.0, sum(counts.values()) or 1
    for label, count in counts.items():
        yield Bar(label, count, round(start, 2), round(100 * count / total, 2))
        start += 100 * count / total


def _range(values: Iterable[float | None]) -> tuple[float, float]:
    finite = [each for each in values if each is not None and math.isfinite(each)] or [0]
    return min(finite), max(finite)


def _gauge(
    label: str, value: float, low: float | None, high: float | None, marks: list[Mark]
) -> Gauge:
    axis = Axis.around([value, low, high, *(mark.value for mark in marks)])
    return Gauge(label, axis, value, low, high, marks)


def _counterpart(benchmark: BenchmarkResult) -> Iterator[Mark]:
    change = benchmark.change
    if benchmark.head_to_head:
        yield Mark("level", f"level with {benchmark.opponent}", LEVEL)
    elif change and (score := change.baseline_score) is not None:
        yield Mark("baseline", f"baseline, {change.baseline_model}: {score:.1f}", score)


def _thresholds(gates: Iterable[Gate], fields: tuple[str, str, str]) -> Iterator[Mark]:
    parts = dict(zip(fields, ("", "lower end's ", "upper end's "), strict=True))
    for gate in gates:
        for bound, value in (("minimum", gate.minimum), ("maximum", gate.maximum)):
            if gate.field in parts and value is not None:
                label = f"{parts[gate.field]}{bound} {value:g}"
                yield Mark("passed" if gate.passed else "failed", label, value)
