"""Compares two runs' malformed, cut-off and empty replies."""

from collections.abc import Sequence

from pytest_evalbench.decision.significance import FALSE_ALARMS
from pytest_evalbench.records import Flaw, FlawChange, ItemResult
from pytest_evalbench.records.item import evaluated_only, flaws_of
from pytest_evalbench.stats.intervals import sign_test

_SUSPICIOUS = 0.15  # the chance of three changes for the worse, and none for the better, is 0.125


def flaw_changes(
    items: Sequence[ItemResult], known_flaws: Sequence[Flaw], head_to_head: bool
) -> dict[str, FlawChange]:
    """Counts the items that gained or lost each flaw that the other run has a record of."""
    pairs: dict[str, tuple[Sequence[Flaw], Sequence[Flaw]]] = {}
    for item in evaluated_only(items):
        if head_to_head:
            pairs.setdefault(item.original_id, (item.opponent_flaws, item.flaws))
        elif item.baseline and item.baseline.evaluated and not item.edited:
            # More repeats alone would give more flaws.
            has_more_repeats = len(item.samples) > len(item.baseline.samples)
            after = _flaws_of_first_repeat(item) if has_more_repeats else item.flaws
            pairs.setdefault(item.original_id, (item.baseline.flaws, after))

    changes = {}
    for flaw in known_flaws:
        gained = sum(flaw in after and flaw not in before for before, after in pairs.values())
        lost = sum(flaw in before and flaw not in after for before, after in pairs.values())
        changes[str(flaw)] = FlawChange(gained, lost)
    return changes


def may_have_risen(change: FlawChange) -> bool:
    """Says whether a flaw looks more common, though it would take more items to show that."""
    return FALSE_ALARMS < sign_test(change.gained, change.lost) <= _SUSPICIOUS


def _flaws_of_first_repeat(item: ItemResult) -> list[Flaw]:
    first = [reply for reply in item.replies if reply.repeat == item.replies[0].repeat]
    return [flaw for flaw in flaws_of(first) if flaw in item.flaws]
