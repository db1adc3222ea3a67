"""Decides on one benchmark: pairs it with the other run, applies the guard, and measures it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from pytest_evalbench.decision.comparison.change import with_broken_counts, with_change
from pytest_evalbench.decision.comparison.flaws import flaw_changes
from pytest_evalbench.decision.comparison.pairing import (
    all_items,
    pair_items,
    with_baseline,
)
from pytest_evalbench.decision.comparison.rule_out import with_drop_decision
from pytest_evalbench.decision.guard import lost_cases, with_guards
from pytest_evalbench.decision.observations import distinct_observations
from pytest_evalbench.decision.refusals import gives_only_passes, problem_with_fraction
from pytest_evalbench.decision.rules import BenchmarkRules, Rules, rules_for
from pytest_evalbench.decision.sameness.rule import with_sameness
from pytest_evalbench.decision.usable import is_complete, why_no_test_ran
from pytest_evalbench.records import (
    BenchmarkResult,
    Edits,
    ItemResult,
    ObservedBenchmark,
    OtherRun,
    Sensitivity,
)
from pytest_evalbench.records.observed import fields_of
from pytest_evalbench.stats.intervals import power_of

_NOTABLE_DROP = 5  # a sample's result says how many items it takes to detect this many points


class Earlier(NamedTuple):
    """One benchmark's part of a stored run."""

    label: str
    benchmark: ObservedBenchmark
    has_same_model: bool  # by its name


def decide_benchmark(
    name: str, observed: ObservedBenchmark, earlier: Earlier | None, rules: Rules, has_model: bool
) -> tuple[BenchmarkResult, BenchmarkRules]:
    """Returns a benchmark's result, and the rules by which its gates are to be evaluated.

    `earlier` is what the baseline has of it, which the run is compared with or is to replace.
    """
    result = BenchmarkResult(**fields_of(observed, ObservedBenchmark))
    other = result.model_to_beat if rules.against else None
    known: list[ItemResult] = []
    if earlier and rules.stores_at:
        result = _with_newly_failing_cases(result, earlier.benchmark)
    elif earlier and not result.head_to_head:
        other = OtherRun(
            earlier.label, earlier.benchmark.recorded_flaws, earlier.benchmark.excluded
        )
        result, known = _paired(result, earlier.benchmark)

    rules_if = partial(
        rules_for,
        name,
        rules,
        has_cases=result.has_cases,
        has_other_run=bool(other),
        compares_replies=result.compares_replies,
    )
    own_rules = rules_if(partial=result.partial)
    items = tuple(with_guards(result.items, own_rules))
    result = replace(result, items=items, flaky=tuple(item.id for item in items if item.is_flaky))
    if result.is_run_by_pytest:  # they also turn out to be a part if all of them skip themselves
        not_run = None if lost_cases(result, own_rules) else why_no_test_ran(items, has_model)
        result = replace(result, not_run=not_run)
        own_rules = rules_if(partial=result.is_ungated_part)

    complete = is_complete(result) and not (result.early_stop and rules.needs_whole_run)
    result = replace(result, complete=complete, sensitivity=_sensitivity(result))
    if not result.invalid:
        is_relied_on = rules.rely_on_score(name, result.has_cases, compared=bool(other))
        result = _invalid_by_rules(result, own_rules, is_relied_on)
    if other and any(item.evaluated for item in items):
        result = _measured(result, other, known, own_rules)
    if earlier and earlier.has_same_model and not rules.against:
        result = _with_served_before(result, earlier.benchmark.served)
    return result, own_rules


def _paired(
    result: BenchmarkResult, before: ObservedBenchmark
) -> tuple[BenchmarkResult, list[ItemResult]]:
    """Returns the result with its items paired, and the earlier item of each that it could take."""
    everything = all_items(result)
    pairing = pair_items(before.items, everything)
    earlier = pairing.unchanged | pairing.edited if result.has_cases else pairing.unchanged
    items = tuple(
        with_baseline(item, earlier.get(item.id)) if item.was_started else item
        for item in result.items
    )
    result = replace(result, items=items)
    if not result.has_own_items:
        return result, [old for old in before.items if old.id not in result.excluded]

    if len(everything) >= result.available:  # an older format does not say what a sample left out
        new = len(everything) - len(pairing.unchanged) - len(pairing.edited)
        edits = None if before.sample else Edits(new, len(pairing.edited), len(pairing.gone))
        gone = tuple(old.as_observed() for old in pairing.gone if result.has_cases)
        result = replace(result, edits=edits, gone=gone)
    return result, [old for id_, old in pairing.unchanged.items() if id_ not in result.excluded]


def _with_newly_failing_cases(
    result: BenchmarkResult, before: ObservedBenchmark
) -> BenchmarkResult:
    if not result.has_cases:
        return result
    paired, _ = _paired(result, before)
    ids = [
        item.id
        for item in paired.items
        if item.failed and item.baseline and item.baseline.always_passed
    ]
    return replace(result, no_longer_passing=tuple(ids))


def _invalid_by_rules(
    result: BenchmarkResult, rules: BenchmarkRules, is_relied_on: bool
) -> BenchmarkResult:
    if result.judge_doubt and result.complete and is_relied_on:
        return replace(result, invalid=result.judge_doubt, invalid_by_rules=True, blamed="judge")
    # Whether marked tests give scores of their own shows only once they have run.
    fraction = problem_with_fraction(rules.thresholds)
    if fraction and result.is_run_by_pytest and not rules.is_part and gives_only_passes(result):
        return replace(result, invalid=fraction, invalid_by_rules=True)
    return result


def _with_served_before(result: BenchmarkResult, before: tuple[str, ...]) -> BenchmarkResult:
    if result.change and before and not set(result.served) <= set(before):
        return replace(result, change=replace(result.change, served_before=before))
    return result


def _sensitivity(result: BenchmarkResult) -> Sensitivity | None:
    if result.compares_replies:
        return None
    if result.score is None or not result.sample or result.early_stop or result.partial:
        return None
    sample = distinct_observations(result.items)
    return Sensitivity(*power_of(sample, _NOTABLE_DROP, result.usual_spread))


def _measured(
    result: BenchmarkResult, other: OtherRun, known: Sequence[ItemResult], rules: BenchmarkRules
) -> BenchmarkResult:
    if result.compares_replies:
        result = with_sameness(result, other.name)
    else:
        result = with_change(result, other.name, rules.max_drop)
    flaws = flaw_changes(result.items, other.known_flaws, result.head_to_head)
    result = replace(result, flaw_changes=flaws)
    if rules.guards_cases:
        result = with_broken_counts(result)
    if rules.rule_out and rules.compared:
        result = with_drop_decision(result, rules.rule_out, other, known)
    return result
