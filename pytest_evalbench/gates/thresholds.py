"""`--eval-min` and `--eval-max`."""

import math
from collections.abc import Iterable, Iterator

from pytest_evalbench.gates.validity import unusable
from pytest_evalbench.results import BenchmarkResult, Change, Gate, metric_fields
from pytest_evalbench.settings.thresholds import Threshold
from pytest_evalbench.settings.values import normal_name

_OF_A_CHANGE = ("mean", "ci_low", "ci_high", "paired", "became_unreadable", "became_readable")
_OF_A_TOPIC = ("score", "ci_low", "ci_high", "scored")


def figures(result: BenchmarkResult) -> dict[str, float | None]:
    """All that a threshold can be set on, by its path."""
    found = result.numbers() | dict(_of_change("change", result.change))
    for name, topic in result.topics.items():
        path = f"topics.{normal_name(name)}"
        found |= {path: topic.score, **dict(_of_change(f"{path}.change", topic.change))}
        found |= {f"{path}.{field}": getattr(topic, field) for field in _OF_A_TOPIC}
    return found


def threshold_gate(threshold: Threshold, result: BenchmarkResult) -> Gate:
    benchmark, field, bound, upper = threshold
    name = f"{benchmark}.{field} {'<=' if upper else '>='} {bound:.10g}"
    passed, message = _verdict(threshold, result)
    minimum, maximum = (None, bound) if upper else (bound, None)
    return Gate(name, passed, message, benchmark, field, minimum, maximum, "threshold")


def unreadable_warnings(thresholds: Iterable[Threshold], result: BenchmarkResult) -> Iterator[str]:
    """Warns of each threshold that holds only because unreadable replies are left out."""
    if not result.unreadable or unusable(result):
        return
    values = figures(result)
    for each in thresholds:
        topic, _, field = each.field.removeprefix("topics.").rpartition(".")
        if each.field.startswith("topics.") and field not in _OF_A_TOPIC:
            topic, field = each.field.removeprefix("topics."), "score"
        value = values.get(each.field)
        items = [
            i for i in result.items if i.evaluated and topic in ("", normal_name(i.topic or ""))
        ]
        if each.upper or field not in ("score", "ci_low") or value is None or not items:
            continue
        readable = sum(item.status == "scored" for item in items)
        if not each.holds_for(strict := value * readable / len(items)) and each.holds_for(value):
            yield (
                f"{each.field} reaches {each.bound:g} only because unreadable replies are left out "
                f"({len(items) - readable}); with those as 0 it would be {strict:.1f}"
            )


def _of_change(path: str, change: Change | None) -> Iterator[tuple[str, float | None]]:
    if change:
        yield path, change.mean
        yield from ((f"{path}.{field}", getattr(change, field)) for field in _OF_A_CHANGE)


def _verdict(threshold: Threshold, result: BenchmarkResult) -> tuple[bool, str]:
    _, field, bound, upper = threshold
    if why := unusable(result):
        return False, f"not checked: {why}"
    if stop := result.early_stop:
        side = "reach" if stop.holds else "end below"
        decided = f"decided after {stop.after} of {result.selected} items"
        return stop.holds, f"the whole run would {side} {bound:.10g}, {decided}"
    value = figures(result).get(field)
    reasons = (m.reason for name, m in result.metrics.items() if field in metric_fields(name))
    reason = next(reasons, "every reply came from the cache" if "latency" in field else None)
    if value is None:
        return False, f"not checked: {field} has no value{f': {reason}' if reason else ''}"
    holds = threshold.holds_for(value)
    if not math.isfinite(value):
        return holds, f"{field} is not finite: {reason}"
    # More digits where two would put the figure on the wrong side.
    shown = f"{value:.2f}" if threshold.holds_for(round(value, 2)) == holds else repr(value)
    words = ("is above", "stays within") if upper else ("is below", "reaches")
    return holds, f"{shown} {words[holds]} {bound:.10g}"
