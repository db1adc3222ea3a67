"""Evaluates the gates that each benchmark's rules give it. One that cannot be checked is missed."""

from collections.abc import Mapping

from pytest_evalbench.decision.gates.baseline import baseline_gate
from pytest_evalbench.decision.gates.cases import case_gates, critical_gates
from pytest_evalbench.decision.gates.form import form_gates
from pytest_evalbench.decision.gates.regression import regression_gates
from pytest_evalbench.decision.gates.thresholds import threshold_gate
from pytest_evalbench.decision.gates.validity import (
    collection_gates,
    validity_gates,
    whole_run_gates,
)
from pytest_evalbench.decision.rules import BenchmarkRules, Rules
from pytest_evalbench.decision.sameness.gate import sameness_gates
from pytest_evalbench.records import BenchmarkResult, Gate
from pytest_evalbench.records.gate import QUALITY_GATES
from pytest_evalbench.records.observed import RunFacts


def gates_of(
    run: RunFacts,
    benchmarks: Mapping[str, BenchmarkResult],
    rules: Mapping[str, BenchmarkRules],
    run_rules: Rules,
    baseline: Mapping[str, BenchmarkResult],
) -> list[Gate]:
    """Returns all of a run's gates. `baseline` has the benchmarks of the stored run, if any."""
    not_whole = whole_run_gates(benchmarks) if run_rules.needs_whole_run else []
    if not_whole:  # only a critical failure is sure to stand in the whole run
        critical = [gate for entry in benchmarks.items() for gate in critical_gates(*entry)]
        return not_whole + [gate for gate in critical if gate.failed_ids]

    gates = validity_gates(benchmarks, run.stopped, run.has_model)
    gates += collection_gates(run.collection_errors)
    for threshold in run_rules.thresholds:
        if threshold in rules[threshold.benchmark].thresholds:
            gates.append(threshold_gate(threshold, benchmarks[threshold.benchmark]))

    # A public benchmark that found no judge is passed over. Planning refuses one that is gated.
    expected = {
        name: each for name, each in benchmarks.items() if each.has_cases or not each.not_run
    }
    for name, result in expected.items():
        gates += case_gates(name, result, rules[name])
        comparison_gates = sameness_gates if result.compares_replies else regression_gates
        gates += comparison_gates(name, result, rules[name])
        is_gated = any(gate.benchmark == name and gate.kind in QUALITY_GATES for gate in gates)
        gates += form_gates(name, result, rules[name], is_gated)
    if run_rules.stores_at:
        gates.append(baseline_gate(expected, baseline, gates, run_rules.stores_at))
    return gates
