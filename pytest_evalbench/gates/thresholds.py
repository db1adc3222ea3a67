"""`--eval-min`."""

import math

from pytest_evalbench.gates.validity import unfit
from pytest_evalbench.results import BenchmarkResult, Gate, metric_fields
from pytest_evalbench.settings.values import Threshold


def threshold_gate(threshold: Threshold, result: BenchmarkResult) -> Gate:
    name = f"{threshold.benchmark}.{threshold.field} >= {threshold.minimum:.10g}"
    passed, message = _verdict(threshold, result)
    return Gate(name, passed, message, *threshold)


def _verdict(threshold: Threshold, result: BenchmarkResult) -> tuple[bool, str]:
    _, field, minimum = threshold
    if why := unfit(result):
        return False, f"not checked: {why}"
    if stop := result.early_stop:
        side = "reach" if stop.holds else "end below"
        decided = f"decided after {stop.after} of {result.selected} items"
        return stop.holds, f"the whole run would {side} {minimum:.10g}, {decided}"
    value = result.numbers().get(field)
    reasons = (m.reason for name, m in result.metrics.items() if field in metric_fields(name))
    reason = next(reasons, None)
    if value is None:
        return False, f"not checked: {field} has no value: {reason}"
    holds = value >= minimum
    if not math.isfinite(value):
        return holds, f"{field} is not finite: {reason}"
    # More digits where two would put the figure on the wrong side.
    shown = f"{value:.2f}" if (round(value, 2) >= minimum) == holds else repr(value)
    return holds, f"{shown} {'reaches' if holds else 'is below'} {minimum:.10g}"
