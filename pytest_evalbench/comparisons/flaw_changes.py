"""Compares two runs' malformed, cut-off and empty replies."""

from collections.abc import Sequence
from dataclasses import replace

from pytest_evalbench.comparisons.forms import Comparison
from pytest_evalbench.decision.significance import FALSE_ALARMS
from pytest_evalbench.models.flaws import flaws_of, why_malformed
from pytest_evalbench.records import FLAWS, BenchmarkResult, Flaw, FlawChange, ItemResult
from pytest_evalbench.stats.intervals import sign_test

_SUSPICIOUS = 0.15  # the chance of three changes for the worse, and none for the better, is 0.125


def flaw_changes(items: Sequence[ItemResult], comparison: Comparison) -> dict[str, FlawChange]:
    """Counts the items that gained or lost each flaw that the other run has a record of."""
    pairs: dict[str, tuple[Sequence[Flaw], Sequence[Flaw]]] = {}
    for item in items:
        before = comparison.other_flaws(item) if item.evaluated else None
        if before is None:
            continue
        after = item.flaws
        if item.baseline and len(item.samples) > len(item.baseline.samples):
            after = item.sample_results[0].flaws  # more repeats alone would give more flaws
        pairs.setdefault(item.original_id, (before, after))

    changes = {}
    for flaw in comparison.known_flaws:
        gained = sum(flaw in after and flaw not in before for before, after in pairs.values())
        lost = sum(flaw in before and flaw not in after for before, after in pairs.values())
        changes[str(flaw)] = FlawChange(gained, lost)
    return changes


def may_have_risen(change: FlawChange) -> bool:
    """Says whether a flaw looks more common, though it would take more items to show that."""
    return FALSE_ALARMS < sign_test(change.gained, change.lost) <= _SUSPICIOUS


def with_flaw_counts(result: BenchmarkResult) -> BenchmarkResult:
    counts = {flaw: sum(flaw in item.flaws for item in result.items) for flaw in FLAWS}
    return replace(
        result, malformed=counts["malformed"], cut_off=counts["cut_off"], empty=counts["empty"]
    )


def with_flaws_from_answers(stored: BenchmarkResult) -> BenchmarkResult:
    """Finds the flaws of a run that was stored before they were recorded, if it has its answers."""
    evaluated = [item for item in stored.items if item.evaluated]
    if stored.malformed is not None or not all(item.replies for item in evaluated):
        return stored
    has_tools = bool(stored.parameters.get("tools"))
    items = []
    endings_are_known = False
    for item in stored.items:
        replies = []
        for reply in item.replies_of("model"):
            malformed = why_malformed(reply, item.prompt or "", has_tools)
            replies.append(replace(reply, malformed=malformed))
            endings_are_known = endings_are_known or reply.finish_reason is not None
        items.append(replace(item, flaws=flaws_of(replies)))
    counted = with_flaw_counts(replace(stored, items=tuple(items)))
    return counted if endings_are_known else replace(counted, cut_off=None)
