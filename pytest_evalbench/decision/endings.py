"""Decides how an item's test ends, whether it is generated or marked."""

from typing import Literal

from pytest_evalbench.decision.rules import Rules
from pytest_evalbench.records import ItemResult
from pytest_evalbench.records.item import XFAILED

Ending = Literal["pass", "fail", "xfail", "skip"]


def ending_of(item: ItemResult, rules: Rules) -> Ending:
    if item.status == "error":
        return "fail"
    if item.status == "unreadable":
        return "xfail"
    if item.status == "skipped":
        return "skip"
    if not item.failed_checks:
        return "pass"
    return "fail" if must_pass(item, rules) else "xfail"


def must_pass(item: ItemResult, rules: Rules) -> bool:
    """Says whether this case's failure would fail the run by itself."""
    if item.critical:
        return True
    if XFAILED in item.properties:
        return False
    if rules.is_part:
        return True
    is_compared = item.baseline_score is not None
    return not (is_compared or rules.any_case_may_fail)
