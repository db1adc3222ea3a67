"""Compares the model's tokens for an item with those in the other run."""

from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from pytest_evalbench.records import ItemResult
from pytest_evalbench.stats.intervals import sign_test

_NOTABLE_RATIO = 1.5
_CLEAR_ENOUGH = 0.15  # the chance of three items that rise, and none that falls, is 0.125


class TokenChange(NamedTuple):
    """The mean tokens of the items for which both runs have a count."""

    before: float
    after: float
    is_clear_rise: bool  # by half or more, and not in one item alone

    @property
    def percent(self) -> float:
        return 100 * (self.after - self.before) / self.before


def token_change(items: Sequence[ItemResult], field: str) -> TokenChange | None:
    """`field` is "input_tokens" or "output_tokens". Returns `None` if no item has both counts."""
    pairs = []
    for item in items:
        old = item.compared_with.token_count(field) if item.compared_with else None
        new = item.token_count(field)
        if old and new is not None:
            pairs.append((old, new))
    if not pairs:
        return None
    before, after = fmean(old for old, _ in pairs), fmean(new for _, new in pairs)
    if after < _NOTABLE_RATIO * before:
        return TokenChange(before, after, is_clear_rise=False)
    rises, falls = sum(new > old for old, new in pairs), sum(new < old for old, new in pairs)
    return TokenChange(before, after, sign_test(rises, falls) <= _CLEAR_ENOUGH)
