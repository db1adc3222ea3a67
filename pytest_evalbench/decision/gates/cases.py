"""The gates on the cases that must each pass."""

from collections.abc import Sequence
from dataclasses import replace

from pytest_evalbench.decision.endings import must_pass
from pytest_evalbench.decision.rules import Rules
from pytest_evalbench.records import BenchmarkResult, Gate, ItemResult
from pytest_evalbench.text import counted, listed


def case_gates(name: str, result: BenchmarkResult, rules: Rules) -> list[Gate]:
    """Returns a gate for the critical cases, and one for the others that no other gate covers."""
    if rules.is_part:
        return []
    critical = []
    uncovered = []
    for item in result.items:
        if item.critical:
            critical.append(item)
        elif item.checks and must_pass(item, rules):
            uncovered.append(item)

    gates = []
    if critical:
        gate = _all_pass(f"{name} passes its critical cases", name, critical)
        gates.append(replace(gate, cases="critical"))
    if uncovered:
        title = f"{name} passes its new cases" if result.change else f"{name} passes its cases"
        gates.append(replace(_all_pass(title, name, uncovered), cases="uncovered"))
    return gates


def _all_pass(title: str, name: str, items: Sequence[ItemResult]) -> Gate:
    failed = [item.id for item in items if item.failed_checks]
    if failed:
        message = f"{len(failed)} of {counted(len(items), 'case')} failed: {listed(failed)}"
        return Gate(title, False, message, name, kind="cases")
    unchecked = [item.id for item in items if item.status != "scored"]
    if unchecked:
        return Gate.not_checked(title, name, "cases", f"{listed(unchecked)} got no result")
    return Gate(title, True, f"{counted(len(items), 'case')} passed", name, kind="cases")
