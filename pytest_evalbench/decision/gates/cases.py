"""The gates on the cases that must each pass."""

from collections.abc import Sequence
from dataclasses import replace

from pytest_evalbench.decision.endings import must_pass
from pytest_evalbench.decision.guard import (
    ENOUGH_BROKEN,
    has_failed_a_try,
    lost_cases,
    needs_another_try,
)
from pytest_evalbench.decision.rules import BenchmarkRules
from pytest_evalbench.decision.usable import was_wrongly_skipped, why_unusable
from pytest_evalbench.records import BenchmarkResult, Gate, ItemResult
from pytest_evalbench.records.item import WANTS_MODEL
from pytest_evalbench.text import counted, listed


def case_gates(name: str, result: BenchmarkResult, rules: BenchmarkRules) -> list[Gate]:
    """Returns the gates on the critical cases, the guarded ones, and those that no gate covers."""
    if result.is_ungated_part:  # its tests fail by themselves, as `ending_of` says
        return [] if result.not_run else _skip_gates(name, result)
    gates = critical_gates(name, result)
    lost = lost_cases(result, rules)
    if lost:
        cause = (
            f"{counted(len(lost), 'case')} passed in the baseline, and did not run: {listed(lost)}"
        )
        gate = Gate.not_checked(f"{name} loses no case", name, "cases", cause)
        gates.append(replace(gate, cases="lost", failed_ids=tuple(lost)))
    if rules.guard_decides and result.items:
        gates.append(replace(_breaks_no_case(name, result), cases="guarded"))
    uncovered = [
        item
        for item in result.items
        if item.passed is not None and not item.critical and must_pass(item, rules)
    ]
    if uncovered:
        title = f"{name} passes its new cases" if result.change else f"{name} passes its cases"
        gates.append(replace(_all_pass(title, name, uncovered), cases="uncovered"))
    return gates


def critical_gates(name: str, result: BenchmarkResult) -> list[Gate]:
    critical = [item for item in result.items if item.critical]
    if not critical:
        return []
    return [
        replace(_all_pass(f"{name} passes its critical cases", name, critical), cases="critical")
    ]


def _skip_gates(name: str, part: BenchmarkResult) -> list[Gate]:
    """A test that must be checked may not skip in a part either, but for want of a model."""
    skipped = [
        item.id
        for item in part.items
        if was_wrongly_skipped(item) and WANTS_MODEL not in item.properties
    ]
    if not skipped:
        return []
    cause = f"a critical or guarded test skipped all or a part of its work: {listed(skipped)}"
    return [Gate.not_checked(f"{name} skips nothing that must run", name, "cases", cause)]


def _all_pass(title: str, name: str, items: Sequence[ItemResult]) -> Gate:
    failed = [item.id for item in items if item.failed]
    if failed:
        message = f"{counted(len(failed), 'case')} failed: {listed(failed)}"
        return Gate(title, False, message, name, kind="cases", failed_ids=tuple(failed))
    unchecked = [
        item.id
        for item in items
        if item.status != "scored" or (item.critical and item.skipped_in_part)
    ]
    if unchecked:
        return Gate.not_checked(title, name, "cases", f"{listed(unchecked)} got no result")
    return Gate(title, True, f"{counted(len(items), 'case')} passed", name, kind="cases")


def _breaks_no_case(name: str, result: BenchmarkResult) -> Gate:
    title = f"{name} breaks no case"
    guarded = [item for item in result.items if item.guarded]
    broken = [item.id for item in guarded if item.broken]
    if broken:
        are = "is" if len(broken) == 1 else "are"
        message = f"{counted(len(broken), 'case')} {are} broken: {listed(broken)}"
        untried = [item.id for item in guarded if not item.broken and needs_another_try(item)]
        if untried and len(broken) >= ENOUGH_BROKEN:
            message += f"; {len(untried)} more failed, and got no further try"
        return Gate(title, False, message, name, kind="cases", failed_ids=tuple(broken))

    problem = why_unusable(replace(result, partial=False))  # a part answers for its own cases
    if problem:
        return Gate.not_checked(title, name, "cases", problem)
    message = (
        f"{counted(sum(item.evaluated for item in guarded), 'guarded case')}, and none is broken"
    )
    flaky = [item.id for item in guarded if item.is_flaky and has_failed_a_try(item)]
    if flaky:
        message += f"; flaky: {listed(flaky)}"
    return Gate(title, True, message, name, kind="cases")
