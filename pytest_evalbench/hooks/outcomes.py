"""Decides how an item's result shows as the outcome of its test."""

from typing import Literal

from pytest_evalbench.gates.cases import may_fail
from pytest_evalbench.hooks.link import ItemOutcome
from pytest_evalbench.results import ItemResult
from pytest_evalbench.settings import Settings


def outcome_of(benchmark: str, result: ItemResult, settings: Settings) -> ItemOutcome:
    kind: Literal["pass", "fail", "xfail", "skip"] = "pass"
    if result.status == "error":
        kind = "fail"
    elif result.status == "unreadable":
        kind = "xfail"
    elif result.status == "skipped":
        kind = "skip"
    elif result.failed_checks:
        kind = "xfail" if may_fail(benchmark, result, settings) else "fail"

    own = {"benchmark": benchmark, "item_id": result.id, "status": result.status}
    properties = result.with_properties({**own, "score": result.score})
    properties = {name: value for name, value in properties.items() if value is not None}
    message = result.reason or result.failure
    if result.advice:
        message += f"\n{result.advice}"
    return ItemOutcome(kind, message, result.traceback, properties)
