"""Tells a broken case from a flaky one.

A case is guarded if it passed in the other run. When it fails, it is asked again until it passes,
which makes it flaky, or has failed `Rules.most_tries` times in all, which makes it broken.
"""

from collections.abc import Sequence
from dataclasses import replace

from pytest_evalbench.decision.repeats import each_repeat
from pytest_evalbench.decision.rules import Rules
from pytest_evalbench.records import ItemResult

ENOUGH_BROKEN = 5  # once so many have lost the gate, asking about more would be waste


def with_guard(
    item: ItemResult, repeats: Sequence[ItemResult], rules: Rules, has_own_xfail: bool = False
) -> ItemResult:
    """Takes an item whose `repeats` are merged and which is paired, and says if it is guarded."""
    passed_before = item.baseline is not None and item.baseline.always_passed
    if rules.guards_cases and passed_before and not has_own_xfail:
        item = replace(item, guarded=True)

    # What must pass must be checked each time. A critical failure stands all the same.
    skips = [repeat for repeat in repeats if repeat.status == "skipped"]
    is_decided = item.status != "scored" or (item.critical and item.failed_checks)
    if skips and (item.guarded or item.critical) and not is_decided:
        return _without_score(item, skips[0])
    return _marked_if_broken(item, rules)


def needs_another_try(item: ItemResult) -> bool:
    return _has_only_failed(item) and not item.broken


def with_further_try(item: ItemResult, result: ItemResult, rules: Rules) -> ItemResult:
    """Adds the result of one more try. It changes no score, but a fault in it is the item's."""
    evidence = replace(result, prompt=None, reference=None, content_hash=None)
    item = replace(item, tries=times_asked(item) + 1, further_tries=(*item.further_tries, evidence))
    if result.status != "scored":
        return _without_score(item, result)
    return _marked_if_broken(item, rules)


def times_asked(item: ItemResult) -> int:
    return item.tries or len(item.samples) or 1


def tries_in_words(item: ItemResult) -> str:
    """Says what became of a guarded case that failed. For any other item it is empty."""
    if not (item.guarded and item.failed_checks) or item.critical:
        return ""
    asked = times_asked(item)
    if item.broken:
        return "broken: its stored answer fails" if asked == 1 else f"broken: failed {asked} tries"
    if item.tries:
        return f"flaky: passed on try {asked}"
    return "flaky: passed some of its repeats" if item.is_flaky else "not tried again"


def is_worth_trying_more(broken: int, rules: Rules) -> bool:
    """Says whether one more case should be tried again, when so many are broken already."""
    return broken < ENOUGH_BROKEN or broken <= rules.allowed_broken


def _has_only_failed(item: ItemResult) -> bool:
    """A critical case is left out here, since its first failure decides."""
    if not item.guarded or item.critical or item.status != "scored":
        return False
    return not any(each.passed for each in (*each_repeat([item]), *item.further_tries))


def _marked_if_broken(item: ItemResult, rules: Rules) -> ItemResult:
    if _has_only_failed(item) and times_asked(item) >= rules.most_tries:
        return replace(item, broken=True)
    return item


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
        sample_results=(),
    )
