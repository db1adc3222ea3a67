"""What worked in the baseline must be seen to work again.

A case is guarded if it passed most of its tries in the baseline. When it fails a try, it is asked
again until it is known to be broken or only flaky.
"""

from collections.abc import Sequence
from typing import NamedTuple

from pytest_evalbench.decision.rules import BenchmarkRules
from pytest_evalbench.records import BenchmarkResult, ItemResult
from pytest_evalbench.stats.intervals import fisher_test

MOST_TRIES = 10  # docs/statistics.md says why
ENOUGH_BROKEN = 5  # once so many have lost the gate, asking about more would be waste
_LOWEST_PASS_RATE = 0.1
_FALSE_ALARMS = 0.01  # for each case


class Tally(NamedTuple):
    passes: int
    tries: int


def mostly_passed(old: ItemResult) -> bool:
    passes, tries = _tally([old], least_score=0)
    return 2 * passes > tries


def tally(item: ItemResult) -> Tally:
    """Counts a case's tries. A guarded one also fails a try by giving under half its old score."""
    old_score = item.baseline.score if item.guarded and item.baseline else None
    return _tally([item, *item.further_tries], least_score=(old_score or 0) / 2)


def has_failed_a_try(item: ItemResult) -> bool:
    passes, tries = tally(item)
    return passes < tries


def with_guard(item: ItemResult, rules: BenchmarkRules) -> ItemResult:
    """Takes an item that is paired. It is called broken only once it has had all its tries."""
    if not (rules.guards_cases and item.baseline and mostly_passed(item.baseline)):
        return item
    item = item.with_fields(guarded=True)
    return _judged(item) if tally(item).tries >= MOST_TRIES else item


def with_guards(items: Sequence[ItemResult], rules: BenchmarkRules) -> list[ItemResult]:
    """Decides on all the paired items of a run that is over.

    A case with too few tries is judged on those that it has, unless the gate was lost without it.
    """
    items = [with_guard(item, rules) for item in items]
    if not is_worth_trying_more(sum(item.broken for item in items), rules):
        return items
    return [_judged(item) if needs_another_try(item) else item for item in items]


def needs_another_try(item: ItemResult) -> bool:
    """Says whether a case has failed a try, and would be broken if it failed all that are left."""
    if not _is_in_question(item):
        return False
    passes, tries = tally(item)
    return passes < tries < MOST_TRIES and _is_broken(item, Tally(passes, MOST_TRIES))


def is_worth_trying_more(broken: int, rules: BenchmarkRules) -> bool:
    """Says whether one more case should be tried again, when so many are broken already."""
    return broken < ENOUGH_BROKEN or broken <= rules.allowed_broken


def lost_cases(result: BenchmarkResult, rules: BenchmarkRules) -> list[str]:
    """Returns the ids of the guarded cases that are gone, unless as many new ones have run."""
    if not rules.guard_decides or result.sample or result.partial:
        return []
    lost = [old.id for old in result.gone if mostly_passed(old)]
    new = sum(item.evaluated and item.baseline is None for item in result.items)
    return lost if len(lost) > new else []


def _tally(results: Sequence[ItemResult], least_score: float) -> Tally:
    passes = []
    for result in results:
        scores = result.samples or [result.score]
        for score, passed in zip(scores, result.samples_passed or [result.passed], strict=False):
            if score is not None:
                passes.append(bool(passed) and score >= least_score)
    return Tally(sum(passes), len(passes))


def _is_in_question(item: ItemResult) -> bool:
    """A critical case's first failure decides, and a fault or a skip leaves no verdict."""
    is_settled = (item.critical and item.failed) or item.status != "scored" or item.skipped_in_part
    return item.guarded and not is_settled


def _is_broken(item: ItemResult, now: Tally) -> bool:
    assert item.baseline
    before = _tally([item.baseline], least_score=0)
    return now.passes / now.tries < _LOWEST_PASS_RATE or fisher_test(*before, *now) <= _FALSE_ALARMS


def _judged(item: ItemResult) -> ItemResult:
    return item.with_fields(broken=_is_in_question(item) and _is_broken(item, tally(item)))
