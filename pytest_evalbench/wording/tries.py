"""Says what became of a guarded case that failed."""

from pytest_evalbench.decision.guard import times_asked
from pytest_evalbench.records import ItemResult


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
