"""Decides how an item's test ends, whether it is generated or marked."""

from typing import Literal

from pytest_evalbench.decision.guard import mostly_passed, needs_another_try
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
    if item.failed and must_pass(item, rules):
        return "fail"
    # One that still needs a try, and will get none, is judged on those that it has had.
    is_broken = item.broken or (needs_another_try(item) and not runs_again)
    if is_broken and rules.allowed_broken < 1:
        return "fail"
    return "xfail" if item.failed else "pass"


def must_pass(item: ItemResult, rules: BenchmarkRules) -> bool:
    """Says whether one failure of this case would fail the run, since no other gate covers it."""
    if item.critical:
        return True
    if rules.compared or rules.guards_cases:
        old = item.baseline
        if old is None or old.score is None:  # it is new
            return True
        return item.edited and mostly_passed(old) and not item.guarded
    if XFAILED in item.properties:  # the test has an xfail of its own
        return False
    return rules.is_part or not rules.any_case_may_fail
