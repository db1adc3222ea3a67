"""Decides how an item's test ends, whether it is generated or marked."""

from typing import Literal

from pytest_evalbench.decision.guard import needs_another_try
from pytest_evalbench.decision.rules import BenchmarkRules
from pytest_evalbench.records import ItemResult
from pytest_evalbench.records.item import XFAILED

Ending = Literal["pass", "fail", "xfail", "skip"]


def ending_of(item: ItemResult, rules: BenchmarkRules, runs_again: bool = False) -> Ending:
    """With `runs_again`, a marked test has more runs to come, and its ending may yet change."""
    if item.status == "error":
        return "fail"
    if item.status == "unreadable":
        return "xfail"
    if item.status == "skipped":
        return "skip"
    if not item.failed_checks:
        return "pass"
    if runs_again and item.guarded and not item.critical:  # it may yet prove flaky
        return "xfail"
    if must_pass(item, rules):
        return "fail"
    if item.broken and rules.allowed_broken < 1:
        return "fail"
    if needs_another_try(item):  # it got none, because other cases have lost the gate
        return "fail"
    return "xfail"


def must_pass(item: ItemResult, rules: BenchmarkRules) -> bool:
    """Says whether one failure of this case would fail the run."""
    if item.critical:
        return True
    if XFAILED in item.properties:  # the test has an xfail of its own
        return False
    if rules.is_part:
        return True
    if item.baseline_score is not None:  # the gates of the comparison decide
        return False
    return not rules.any_case_may_fail
