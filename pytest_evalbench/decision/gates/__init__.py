"""Evaluates the gates that each benchmark's rules give it. One that cannot be checked is missed."""

from collections.abc import Mapping, Sequence

from pytest_evalbench.decision.gates.baseline import baseline_gate
from pytest_evalbench.decision.gates.cases import case_gates
from pytest_evalbench.decision.gates.form import form_gates
from pytest_evalbench.decision.gates.regression import regression_gates
from pytest_evalbench.decision.gates.thresholds import threshold_gate
from pytest_evalbench.decision.gates.validity import collection_gates, validity_gates
from pytest_evalbench.decision.rules import Rules
from pytest_evalbench.records import BenchmarkResult, Gate
from pytest_evalbench.records.gate import QUALITY_GATES
from pytest_evalbench.settings import Settings


def gates_of(
    benchmarks: Mapping[str, BenchmarkResult],
    rules: Mapping[str, Rules],
    settings: Settings,
    *,
    stopped: str | None,
    collection_errors: Sequence[str],
    replaced: Mapping[str, BenchmarkResult],
) -> list[Gate]:
    """Returns all of a run's gates.

    `stopped` says why the run ended early, if it did. `replaced` has the benchmarks of the baseline
    that the run is to replace.
    """
    gates = validity_gates(benchmarks, rules, stopped, has_model=bool(settings.model))
    gates += collection_gates(collection_errors)
    for threshold in settings.thresholds:
        if threshold in rules[threshold.benchmark].thresholds:
            gates.append(threshold_gate(threshold, benchmarks[threshold.benchmark]))

    # A public benchmark that found no judge is passed over. Planning refuses one that is gated.
    expected = {
        name: each for name, each in benchmarks.items() if each.has_cases or not each.not_run
    }
    for name, result in expected.items():
        gates += case_gates(name, result, rules[name])
        gates += regression_gates(name, result, rules[name])
        is_gated = any(gate.benchmark == name and gate.kind in QUALITY_GATES for gate in gates)
        gates += form_gates(name, result, rules[name], is_gated)
    if settings.baseline and settings.update_baseline:
        gates.append(baseline_gate(expected, replaced, gates, settings.baseline))
    return gates
