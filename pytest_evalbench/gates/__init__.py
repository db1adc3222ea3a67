"""Turns the benchmarks' results into gates.

A check that could not be made fails; it never passes.
"""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from pytest_evalbench.gates.cases import case_gates, failed_critical_cases
from pytest_evalbench.gates.form import form_gates
from pytest_evalbench.gates.regression import regression_gates
from pytest_evalbench.gates.thresholds import threshold_gate
from pytest_evalbench.gates.validity import validity_gates
from pytest_evalbench.results import BenchmarkResult, Gate
from pytest_evalbench.results.usable import why_unusable
from pytest_evalbench.settings import Settings
from pytest_evalbench.settings.command import short_path
from pytest_evalbench.settings.thresholds import parse_figure


def check(
    benchmarks: Mapping[str, BenchmarkResult],
    compared: Collection[str],
    stopped: str | None,
    settings: Settings,
) -> list[Gate]:
    """Returns all of a run's gates.

    `compared` names the benchmarks that have a comparison, and `stopped` says why the run ended
    early, if it did. Marked tests of which only some ran get only the gates that were typed.
    """
    gates = validity_gates(benchmarks, stopped, has_model=bool(settings.model))
    for threshold in settings.thresholds:
        result = benchmarks[threshold.benchmark]
        if not result.is_ungated_part or threshold in settings.typed_thresholds:
            gates.append(threshold_gate(threshold, result))

    comparison_was_typed = not settings.typed.isdisjoint(("baseline", "rule_out"))
    ran = {}
    for name, result in benchmarks.items():
        if result.not_run and not result.is_ungated_part:
            continue
        ran[name] = result
        if not result.is_ungated_part:
            gates += case_gates(name, result, settings)
        if name in compared and (comparison_was_typed or not result.is_ungated_part):
            gates += regression_gates(name, result, settings.max_drop, settings.drop_to_rule_out)
            gates += form_gates(name, result, settings)
    if settings.baseline and settings.update_baseline:
        gates.append(_baseline_gate(ran, gates, settings.baseline))
    return gates


def _baseline_gate(
    benchmarks: Mapping[str, BenchmarkResult], gates: Sequence[Gate], path: Path
) -> Gate:
    """Returns the gate that says whether this run may be stored as the baseline."""
    problems = []
    for name, result in benchmarks.items():
        problem = why_unusable(result)
        if not problem and failed_critical_cases(result):
            problem = "a critical case failed"
        missed = [gate for gate in gates if gate.benchmark == name and not gate.passed]
        if not problem and any(_is_comparison(gate) for gate in missed):
            problem = "it failed its comparison"
        if problem:
            problems.append(f"{name}: {problem}")
    if not benchmarks:
        problems.append("nothing was scored")

    message = f"written to {short_path(path)}"
    if problems:
        message = f"left as it was: {'; '.join(problems)}"
    title = "the baseline is updated"
    return Gate(title, not problems, message, kind="baseline", undecided=bool(problems))


def _is_comparison(gate: Gate) -> bool:
    if gate.field:
        return parse_figure(gate.field).of_change
    return gate.kind in ("regression", "readability", "form")
