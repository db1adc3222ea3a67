"""Tells a broken case from a flaky one.

A case is guarded if it passed in the other run. When it fails, it is asked again until it passes,
which makes it flaky, or has failed `MOST_TRIES` times in all, which makes it broken.
"""

from collections.abc import Sequence
from dataclasses import replace

from pytest_evalbench.decision.rules import MOST_TRIES, BenchmarkRules
from pytest_evalbench.records import ItemResult

ENOUGH_BROKEN = 5  # once so many have lost the gate, asking about more would be waste


def with_guard(item: ItemResult, rules: BenchmarkRules) -> ItemResult:
    """Takes an item that is paired, and says whether it is guarded, and whether it is broken."""
    passed_before = item.baseline is not None and item.baseline.always_passed
    if not (rules.guards_cases and passed_before) or item.has_own_xfail:
        return item
    item = item.with_fields(guarded=True)
    return (
        replace(item, broken=True) if _has_only_failed(item) and _has_had_all_tries(item) else item
    )


def with_guards(items: Sequence[ItemResult], rules: BenchmarkRules) -> list[ItemResult]:
    """Decides on all the paired items of a run that is over.

    A case with too few tries is judged on those that it has, unless the gate was lost without it.
    """
    items = [with_guard(item, rules) for item in items]
    if not is_worth_trying_more(sum(item.broken for item in items), rules):
        return items
    return [replace(item, broken=True) if needs_another_try(item) else item for item in items]


def with_skips(item: ItemResult, repeats: Sequence[ItemResult]) -> ItemResult:
    """What must pass must be checked each time. A critical failure stands all the same."""
    skips = [repeat for repeat in repeats if repeat.status == "skipped"]
    is_decided = item.status != "scored" or (item.critical and item.failed_checks)
    if skips and (item.guarded or item.critical) and not is_decided:
        return replace(_without_score(item, skips[0]), broken=False)
    return item


def needs_another_try(item: ItemResult) -> bool:
    return _has_only_failed(item) and not item.broken


def with_further_try(item: ItemResult, result: ItemResult, rules: BenchmarkRules) -> ItemResult:
    """Adds the result of one more try. It changes no score, but a fault in it is the item's."""
    evidence = replace(result, prompt=None, reference=None, content_hash=None)
    item = replace(item, tries=times_asked(item) + 1, further_tries=(*item.further_tries, evidence))
    if result.status != "scored":
        return _without_score(item, result)
    return with_guard(item, rules)


def times_asked(item: ItemResult) -> int:
    return item.tries or len(item.samples) or 1


def is_worth_trying_more(broken: int, rules: BenchmarkRules) -> bool:
    """Says whether one more case should be tried again, when so many are broken already."""
    return broken < ENOUGH_BROKEN or broken <= rules.allowed_broken


def _has_only_failed(item: ItemResult) -> bool:
    """A critical case is left out here, since its first failure decides."""
    if not item.guarded or item.critical or item.status != "scored":
        return False
    further_passes = [each.passed for each in item.further_tries]
    return not any([item.passed, *item.samples_passed, *further_passes])


def _has_had_all_tries(item: ItemResult) -> bool:
    return times_asked(item) >= MOST_TRIES


def _without_score(item: ItemResult, cause: ItemResult) -> ItemResult:
    """Returns the item with the status of one of its tries, which has no score."""
    return replace(
        item,
        status=cause.status,
        reason=cause.reason,
        cause=cause.cause,
        traceback=cause.traceback,
        blamed=cause.blamed,
        advice=cause.advice,
        properties=item.properties | cause.properties,
        score=None,
        passed=None,
        checks=(),
        samples=(),
        samples_passed=(),
        sample_results=(),
    )
