"""The gates on the cases that must each pass."""

from collections.abc import Sequence
from dataclasses import replace

from pytest_evalbench.decision.endings import must_pass
from pytest_evalbench.decision.rules import BenchmarkRules
from pytest_evalbench.decision.usable import why_unusable
from pytest_evalbench.records import BenchmarkResult, Gate, ItemResult
from pytest_evalbench.text import counted, listed


def case_gates(name: str, result: BenchmarkResult, rules: BenchmarkRules) -> list[Gate]:
    """Returns the gates on the critical cases, the guarded ones, and those that no gate covers."""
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
    if rules.is_part:  # its other tests pass or fail as ordinary ones
        return [gate for gate in gates if gate.failed_ids]
    if rules.has_gate_on_broken_cases:
        gates.append(replace(_breaks_no_case(name, result), cases="guarded"))
    if uncovered:
        title = f"{name} passes its new cases" if result.change else f"{name} passes its cases"
        gates.append(replace(_all_pass(title, name, uncovered), cases="uncovered"))
    return gates


def _all_pass(title: str, name: str, items: Sequence[ItemResult]) -> Gate:
    failed = [item.id for item in items if item.failed_checks]
    if failed:
        message = f"{counted(len(failed), 'case')} failed: {listed(failed)}"
        return Gate(title, False, message, name, kind="cases", failed_ids=tuple(failed))
    unchecked = [item.id for item in items if item.status != "scored"]
    if unchecked:
        return Gate.not_checked(title, name, "cases", f"{listed(unchecked)} got no result")
    return Gate(title, True, f"{counted(len(items), 'case')} passed", name, kind="cases")


def _breaks_no_case(name: str, result: BenchmarkResult) -> Gate:
    title = f"{name} breaks no case"
    guarded = [item for item in result.items if item.guarded and not item.critical]
    broken = [item.id for item in guarded if item.broken]
    flaky = [item.id for item in guarded if item.failed_checks and item.is_flaky]
    if broken:
        message = f"{counted(len(broken), 'case')} failed every try: {listed(broken)}"
        untried = sum(bool(item.failed_checks) for item in guarded) - len(broken) - len(flaky)
        if untried:
            message += f"; {untried} more failed, and were not tried again"
        return Gate(title, False, message, name, kind="cases", failed_ids=tuple(broken))

    problem = why_unusable(result)
    if problem:
        return Gate.not_checked(title, name, "cases", problem)
    message = f"{counted(len(guarded), 'guarded case')}, and none is broken"
    if flaky:
        message += f"; flaky: {listed(flaky)}"
    return Gate(title, True, message, name, kind="cases")
