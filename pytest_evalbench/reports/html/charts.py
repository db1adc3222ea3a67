"""Where the marks of each chart go, in percent of its width. The templates draw them."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from pytest_evalbench.results import ItemResult, Result, metric_fields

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
        finite = [each for each in values if each is not None and math.isfinite(each)] or [0]
        low, high = min(finite), max(finite)
        low, high = (min(low, 0), max(high, 100)) if low <= 100 else (low - 25, high + 25)
        rough = (high - low) / _TICKS
        magnitude = 10 ** math.floor(math.log10(rough))
        step = next(n * magnitude for n in (1, 2, 5, 10) if n * magnitude >= rough * 0.7)
        return cls(math.floor(low / step) * step, math.ceil(high / step) * step, step)

    def at(self, value: float) -> float:
        inside = min(max(value, self.low), self.high)
        return round(100 * (inside - self.low) / (self.high - self.low), 2)

    def ticks(self) -> list[float]:
        count = round((self.high - self.low) / self.step)
        return [self.low + index * self.step for index in range(count + 1)]


class Threshold(NamedTuple):
    label: str
    value: float
    passed: bool


class Gauge(NamedTuple):
    """A figure with all that it is held against."""

    label: str
    axis: Axis
    value: float
    low: float | None
    high: float | None
    thresholds: list[Threshold]
    baseline: float | None


@dataclass(frozen=True)
class Bar:
    label: str
    count: int
    start: float
    width: float
    height: float = 100


def gauges(result: Result, name: str) -> Iterator[Gauge]:
    benchmark = result.benchmarks[name]
    numbers = benchmark.numbers()
    drawn = {("score", "ci_low", "ci_high"): "score"}
    drawn |= {metric_fields(key): metric.label for key, metric in benchmark.metrics.items()}
    for fields, label in drawn.items():
        value, low, high = (numbers[field] for field in fields)
        if value is None or not math.isfinite(value):
            continue
        kinds = dict(
            zip(fields, ("minimum", "lower end at least", "upper end at least"), strict=True)
        )
        thresholds = [
            Threshold(kinds[gate.field], gate.minimum, gate.passed)
            for gate in result.gates
            if gate.benchmark == name and gate.field in kinds and gate.minimum is not None
        ]
        change = benchmark.change if fields[0] == "score" else None
        baseline = change.baseline_score if change else None
        axis = Axis.around([value, low, high, baseline, *(each.value for each in thresholds)])
        yield Gauge(label, axis, value, low, high, thresholds, baseline)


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
