"""The gates of `--eval-min` and `--eval-max`."""

import math
from collections.abc import Iterable
from dataclasses import replace

from pytest_evalbench.decision.usable import why_unusable
from pytest_evalbench.records import FLAWS, BenchmarkResult, Gate, Topic, metric_fields
from pytest_evalbench.records.observed import LATENCIES, OWN_NUMBERS, TOKEN_COUNTS
from pytest_evalbench.settings.thresholds import (
    CHANGE_STATISTICS,
    SAMENESS_STATISTICS,
    TOPIC_STATISTICS,
    Threshold,
)
from pytest_evalbench.settings.values import normal_name

_SMALL = 0.1  # two decimals would say little of a figure below this


def threshold_fields(
    metric_names: Iterable[str],
    topics: Iterable[str],
    compared: bool,
    compares_replies: bool = False,
) -> list[str]:
    """Lists the fields on which a benchmark with these metrics and topics can have a threshold."""
    if compares_replies:  # it has no score that means anything
        changes = [f"change.{name}" for name in (*SAMENESS_STATISTICS, *TOKEN_COUNTS) if compared]
        return [*changes, *LATENCIES, *TOKEN_COUNTS, "malformed"]
    change_fields = []
    if compared:
        change_fields = ["change", *(f"change.{name}" for name in CHANGE_STATISTICS)]
    fields = [*OWN_NUMBERS, *LATENCIES, *TOKEN_COUNTS, *FLAWS, *change_fields]
    for name in metric_names:
        fields += metric_fields(name)
    for topic in topics:
        fields.append(f"topics.{topic}")
        fields += [f"topics.{topic}.{name}" for name in (*TOPIC_STATISTICS, *change_fields)]
    return fields


def threshold_gate(threshold: Threshold, result: BenchmarkResult) -> Gate:
    benchmark, field, bound, upper = threshold
    name = f"{benchmark}.{field} {'<=' if upper else '>='} {bound:.10g}"
    problem = why_unusable(result)
    value = value_of(threshold, result)
    if problem:
        gate = Gate.not_checked(name, benchmark, "threshold", problem)
    elif value is None:
        reason = _why_no_value(field, result)
        cause = f"{field} has no value: {reason}" if reason else f"{field} has no value"
        gate = Gate.not_checked(name, benchmark, "threshold", cause)
    else:
        passed, message = _compare(threshold, value, result)
        finite_value = value if math.isfinite(value) else None
        gate = Gate(name, passed, message, benchmark, kind="threshold", value=finite_value)
    if upper:
        return replace(gate, field=field, maximum=bound)
    return replace(gate, field=field, minimum=bound)


def value_of(threshold: Threshold, result: BenchmarkResult) -> float | None:
    """Returns the figure that the threshold is set on, or `None` if the result lacks it."""
    numbers = result.numbers()
    if threshold.field in numbers:
        return numbers[threshold.field]
    topic, of_change, statistic = threshold.figure
    whole_or_topic: BenchmarkResult | Topic | None = result
    if topic is not None:
        topics = {normal_name(name): figures for name, figures in result.topics.items()}
        whole_or_topic = topics.get(topic)
    elif not of_change:
        return None
    if whole_or_topic is None:
        return None
    record = whole_or_topic.change if of_change else whole_or_topic
    return getattr(record, statistic, None)


def _compare(threshold: Threshold, value: float, result: BenchmarkResult) -> tuple[bool, str]:
    """Returns whether the threshold holds, and the gate's message."""
    field, bound = threshold.field, f"{threshold.bound:.10g}"
    stop = result.early_stop
    if stop:
        word = "reach" if stop.holds else "end below"
        when = f"decided after {stop.after} of {result.selected} items"
        return stop.holds, f"the whole run would {word} {bound}, {when}"

    holds = threshold.holds_for(value)
    if not math.isfinite(value):
        return holds, f"{field} is not finite: {_why_no_value(field, result)}"

    shown = f"{value:.2g}" if 0 < abs(value) < _SMALL else f"{value:.2f}"
    if threshold.holds_for(float(shown)) != holds:
        shown = repr(value)  # two digits would put it on the wrong side of the bound
    if threshold.upper:
        relation = "stays within" if holds else "is above"
    else:
        relation = "reaches" if holds else "is below"
    return holds, f"{shown} {relation} {bound}"


def _why_no_value(field: str, result: BenchmarkResult) -> str | None:
    for name, metric in result.metrics.items():
        if field in metric_fields(name):
            return metric.reason
    if field in ("change.divergence", "change.noise"):
        return "the server gave no usable log-probabilities"
    if field in LATENCIES:
        return "replies came from the cache, without their latency"
    if field.endswith(tuple(f"change.{name}" for name in TOKEN_COUNTS)):
        return "no unchanged item has a count of tokens in both runs"
    if field in TOKEN_COUNTS:
        return "no reply came with a count of tokens; an application gives one as `usage`"
    return None
