"""Decides which failed cases fail the run by themselves, and makes the gates for those."""

from collections.abc import Sequence

from pytest_evalbench.gates.thresholds import thresholds_of
from pytest_evalbench.results import BenchmarkResult, Gate, ItemResult
from pytest_evalbench.results.item import XFAILED
from pytest_evalbench.settings import Settings
from pytest_evalbench.text import counted, listed


def may_fail(name: str, item: ItemResult, settings: Settings) -> bool:
    """Says whether this case may fail its checks, because a gate on the whole benchmark decides."""
    if item.critical:
        return False
    is_paired = item.baseline_score is not None
    return is_paired or XFAILED in item.properties or any_case_may_fail(name, settings)


def any_case_may_fail(name: str, settings: Settings) -> bool:
    """Says whether the benchmark has a minimum score, or is only being stored as a baseline."""
    if settings.update_baseline:
        return True
    for threshold in thresholds_of(settings, name):
        if not threshold.upper and threshold.field in ("score", "ci_low"):
            return True
    return False


def case_gates(name: str, result: BenchmarkResult, settings: Settings) -> list[Gate]:
    """Returns a gate for the critical cases, and one for the others that no other gate covers."""
    critical = []
    uncovered = []
    for item in result.items:
        if item.critical:
            critical.append(item)
        elif item.checks and not may_fail(name, item, settings):
            uncovered.append(item)

    gates = []
    if critical:
        gates.append(_all_pass(f"{name} passes its critical cases", name, critical))
    if uncovered and result.change:
        gates.append(_all_pass(f"{name} passes its new cases", name, uncovered))
    elif uncovered:
        gates.append(_all_pass(f"{name} passes its cases", name, uncovered))
    return gates


def failed_critical_cases(result: BenchmarkResult) -> list[ItemResult]:
    return [item for item in result.items if item.critical and item.failed_checks]


def _all_pass(title: str, name: str, items: Sequence[ItemResult]) -> Gate:
    failed = [item.id for item in items if item.failed_checks]
    unchecked = [item.id for item in items if item.status != "scored"]
    if failed:
        message = f"{len(failed)} of {counted(len(items), 'case')} failed: {listed(failed)}"
    elif unchecked:
        message = f"not checked: {listed(unchecked)} got no result"
    else:
        message = f"{counted(len(items), 'case')} passed"
    passed, undecided = not failed and not unchecked, bool(unchecked) and not failed
    return Gate(title, passed, message, name, kind="cases", undecided=undecided)
