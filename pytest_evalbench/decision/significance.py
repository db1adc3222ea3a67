"""Says whether a change from the other run is more than noise."""

from pytest_evalbench.records import Change, FlawChange
from pytest_evalbench.stats.intervals import sign_test

FALSE_ALARMS = 0.025  # as for the lower side of a 95% interval


def score_fell(change: Change, max_drop: float) -> bool:
    """Says whether the score is shown to have fallen by more than `max_drop`."""
    return change.ci_high is not None and change.ci_high < -max_drop


def score_rose(change: Change) -> bool:
    return change.ci_low is not None and change.ci_low > 0


def unreadable_rose(change: Change) -> bool:
    """Says whether more replies became unreadable than chance explains, by McNemar's exact test.

    Unreadable replies are left out of the score, so a model could otherwise pass by giving them
    for its hard questions.
    """
    return sign_test(change.became_unreadable, change.became_readable) <= FALSE_ALARMS


def flaw_rose(change: FlawChange) -> bool:
    """Says whether a flaw became more common than chance explains, by McNemar's exact test."""
    return sign_test(change.gained, change.lost) <= FALSE_ALARMS
