"""Says what became of a guarded case that failed a try."""

from pytest_evalbench.decision.guard import has_failed_a_try, tally
from pytest_evalbench.records import ItemResult


def tries_in_words(item: ItemResult) -> str:
    """For any other item it is empty, and so it is for a critical case that failed its checks."""
    if not (item.guarded and has_failed_a_try(item)) or (item.critical and item.failed):
        return ""
    passes, tries = tally(item)
    if item.broken and not passes and not item.failed:
        return f"broken: under half of its old score in {tries} of {tries} tries"
    if item.broken and not passes:
        return "broken: failed its only try" if tries == 1 else f"broken: failed {tries} tries"
    if item.broken:
        return f"broken: passed {passes} of {tries} tries"
    if not passes:
        return "not tried again"
    if passes == 1 and item.further_tries and item.further_tries[-1].passed:
        return f"flaky: passed on try {tries}"
    return f"flaky: passed {passes} of {tries} tries"
