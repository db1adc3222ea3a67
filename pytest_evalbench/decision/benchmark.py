"""Decides on one benchmark: pairs it with the other run, applies the guard, and measures it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from pytest_evalbench.decision.comparison.change import with_broken_counts, with_change
from pytest_evalbench.decision.comparison.flaws import flaw_changes
from pytest_evalbench.decision.comparison.pairing import (
    all_items,
    no_longer_passing,
    pair_items,
    too_few_paired,
    with_baseline,
)
from pytest_evalbench.decision.comparison.rule_out import with_drop_decision
from pytest_evalbench.decision.guard import with_guards
from pytest_evalbench.decision.observations import distinct_observations
from pytest_evalbench.decision.refusals import gives_only_passes, problem_with_fraction
from pytest_evalbench.decision.rules import BenchmarkRules, Rules, rules_for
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


def decide_benchmark(
    name: str, observed: ObservedBenchmark, earlier: Earlier | None, rules: Rules, has_model: bool
) -> tuple[BenchmarkResult, BenchmarkRules]:
    """Returns a benchmark's result, and the rules by which its gates are to be evaluated.

    `earlier` is what the baseline has of it, which the run is compared with or is to replace.
    """
    result = BenchmarkResult(**fields_of(observed, ObservedBenchmark))
    if earlier and rules.stores_at and result.has_cases:
        lost = no_longer_passing(earlier.benchmark.items, result.items)
        result = replace(result, no_longer_passing=tuple(lost))

    other = result.model_to_beat if rules.against else None
    known: list[ItemResult] = []
    if earlier and not rules.stores_at and not result.head_to_head:
        before = earlier.benchmark
        other = OtherRun(earlier.label, before.recorded_flaws, before.excluded)
        result, known = _paired(result, before)

    def own_rules(is_part: bool) -> BenchmarkRules:
        return rules_for(
            name,
            rules,
            has_cases=result.has_cases,
            compared=other is not None,
            is_part=is_part,
        )

    guard_rules = own_rules(result.is_ungated_part)
    items = tuple(with_guards(result.items, guard_rules))
    result = replace(result, items=items, flaky=tuple(item.id for item in items if item.is_flaky))
    if result.is_run_by_pytest:  # they also turn out to be a part if all of them skip themselves
        result = replace(result, not_run=why_no_test_ran(items, has_model))
    complete = is_complete(result) and not (result.early_stop and rules.needs_whole_run)
    result = replace(result, complete=complete, sensitivity=_sensitivity(result))
    is_sound = result.complete and not result.invalid
    if result.judge_doubt and is_sound and rules.rely_on_score(name, result.has_cases, bool(other)):
        result = replace(result, invalid=result.judge_doubt, invalid_by_rules=True, blamed="judge")

    if other and any(item.evaluated for item in items):
        result = _measured(result, other, known, guard_rules)
    fraction = problem_with_fraction(rules.thresholds_on(name))
    shows_only_now = result.is_run_by_pytest and not result.is_ungated_part
    if fraction and shows_only_now and gives_only_passes(result) and not result.invalid:
        result = replace(result, invalid=fraction, invalid_by_rules=True)
    return result, own_rules(result.is_ungated_part)


def _paired(
    result: BenchmarkResult, before: ObservedBenchmark
) -> tuple[BenchmarkResult, list[ItemResult]]:
    """Returns the result with its items paired, and the earlier item of each that it could take."""
    everything = all_items(result)
    pairing = pair_items(before.items, everything)
    items = tuple(
        with_baseline(item, pairing.unchanged.get(item.id)) if item.was_started else item
        for item in result.items
    )
    result = replace(result, items=items)
    if not result.has_own_items:
        return result, [old for old in before.items if old.id not in result.excluded]

    if not before.sample and len(everything) >= result.available:
        new = len(everything) - len(pairing.unchanged) - len(pairing.edited)
        result = replace(result, edits=Edits(new, len(pairing.edited), len(pairing.gone)))
    paired = sum(item.baseline is not None for item in items)
    if (
        result.is_run_by_pytest
        and pairing.edited
        and too_few_paired(paired, len(before.items), len(items))
    ):
        problem = (
            f"{len(pairing.edited)} tests have another prompt than in the baseline, so too few "
            "can be compared; store the baseline again with --eval-update-baseline"
        )
        result = replace(result, invalid=problem, invalid_by_rules=True)
    return result, [old for id_, old in pairing.unchanged.items() if id_ not in result.excluded]


def _sensitivity(result: BenchmarkResult) -> Sensitivity | None:
    if result.score is None or not result.sample or result.early_stop or result.partial:
        return None
    sample = distinct_observations(result.items)
    return Sensitivity(*power_of(sample, _NOTABLE_DROP, result.usual_spread))


def _measured(
    result: BenchmarkResult, other: OtherRun, known: Sequence[ItemResult], rules: BenchmarkRules
) -> BenchmarkResult:
    result = with_change(result, other.name, rules.max_drop)
    flaws = flaw_changes(result.items, other.known_flaws, result.head_to_head)
    result = replace(result, flaw_changes=flaws)
    if rules.guards_cases:
        result = with_broken_counts(result)
    if rules.rule_out:
        result = with_drop_decision(result, rules.rule_out, other, known)
    return result
