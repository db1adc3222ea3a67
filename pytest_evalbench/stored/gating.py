"""Gives a stored run the verdict that a live run with the same answers would have got."""

import math
from collections.abc import Iterable
from dataclasses import replace

from pytest_evalbench.conclusion import conclude
from pytest_evalbench.decision import refusals
from pytest_evalbench.decision.comparison.pairing import Conditions, too_few_shared
from pytest_evalbench.decision.observations import observations
from pytest_evalbench.decision.rules import Rules
from pytest_evalbench.decision.scope import is_addition
from pytest_evalbench.decision.usable import why_unusable_as_baseline
from pytest_evalbench.errors import UsageError, suggest
from pytest_evalbench.records import ObservedBenchmark, ObservedRun
from pytest_evalbench.results import Result
from pytest_evalbench.results.stored_run import StoredRun
from pytest_evalbench.settings import Settings
from pytest_evalbench.settings.command import short_path
from pytest_evalbench.settings.thresholds import Threshold
from pytest_evalbench.settings.values import normal_name
from pytest_evalbench.stats.intervals import pooled
from pytest_evalbench.stored.observations import observations_of


def gate(result: Result, baseline: StoredRun | None, settings: Settings) -> Result:
    """Returns the result under the gates in `settings`, in place of those that it was made with.

    Raises `UsageError` for whatever a live run would have refused.
    """
    limits_a_change = not settings.typed.isdisjoint(("max_drop", "rule_out")) or any(
        threshold.figure.of_change for threshold in settings.thresholds
    )
    if not (baseline or settings.thresholds or limits_a_change):
        raise UsageError(
            "there is no gate to apply; give --eval-baseline, --eval-min or --eval-max"
        )
    has_model_to_beat = any(each.model_to_beat for each in result.benchmarks.values())
    against = limits_a_change and has_model_to_beat and baseline is None
    if "max_drop" in settings.typed and not (baseline or against):
        raise UsageError("--eval-max-drop: it needs --eval-baseline to compare with")

    settings = _with_own_spelling(settings, result)
    rules = replace(Rules.of(settings), against=against, needs_whole_run=True)
    observed = observations_of(result, keeps_model_to_beat=against)
    _validate_rules(observed, rules, baseline)
    if baseline:
        _validate_baseline(observed, baseline)
    return conclude(observed, baseline, rules)


def _with_own_spelling(settings: Settings, result: Result) -> Settings:
    """Options spell a benchmark's name in one way, and a stored result need not."""
    names = {normal_name(name): name for name in result.benchmarks}

    def respelt(thresholds: Iterable[Threshold]) -> tuple[Threshold, ...]:
        return tuple(
            each._replace(benchmark=names.get(each.benchmark, each.benchmark))
            for each in thresholds
        )

    return settings.with_changes(min=respelt(settings.min), max=respelt(settings.max))


def _validate_rules(run: ObservedRun, rules: Rules, baseline: StoredRun | None) -> None:
    ran = {name: each for name, each in run.benchmarks.items() if _has_run(each)}
    if not ran and not baseline:
        raise UsageError("the result has no benchmark that ran")
    for threshold in rules.thresholds:
        if threshold.benchmark not in ran:
            hint = suggest(threshold.benchmark, ran)
            raise UsageError(f"{threshold.option}: the result lacks {threshold.benchmark}; {hint}")
    # The order of the items matters only if it chose some of them.
    is_fair = run.setup.get("order") != "file" or not any(each.sample for each in ran.values())
    refusals.validate_rule_out(rules, bool(baseline) or rules.against, is_fair)

    if rules.rule_out and ran and all(each.compares_replies for each in ran.values()):
        raise refusals.no_score_error()

    for name, benchmark in ran.items():
        thresholds = rules.thresholds_on(name)
        refusals.validate_thresholds(
            thresholds,
            metric_names=benchmark.metrics,
            item_topics=[item.topic for item in benchmark.items],
            has_cases=benchmark.has_cases,
            compared=bool(baseline or (rules.against and benchmark.model_to_beat)),
            compares_replies=benchmark.compares_replies,
        )
        fraction = refusals.problem_with_fraction(thresholds)
        if fraction and refusals.gives_only_passes(benchmark):
            raise UsageError(fraction)
        if rules.rule_out and not _is_on_the_scale_of_its_items(benchmark):
            raise refusals.other_scale_error(name)


def _validate_baseline(run: ObservedRun, baseline: StoredRun) -> None:
    for name, benchmark in run.benchmarks.items():
        before = baseline.scored_benchmarks.get(name)
        if not _has_run(benchmark):
            problem = before and f"the result lacks it: {benchmark.not_run}"
        elif before is None:
            is_new = is_addition(
                name, benchmark.has_cases, run.benchmarks, baseline.scored_benchmarks
            )
            problem = None if is_new else "it is missing"
        elif benchmark.head_to_head:
            problem = f"the result was judged head to head against {benchmark.opponent}"
        else:
            problem = why_unusable_as_baseline(before)
            problem = problem or Conditions.of(benchmark).difference_from(Conditions.of(before))
            if not (benchmark.partial or benchmark.has_cases):
                problem = problem or too_few_shared(before, benchmark)
        if problem:
            file = short_path(baseline.path)
            raise UsageError(f"--eval-baseline: {file} cannot be used for {name}: {problem}")


def _has_run(benchmark: ObservedBenchmark) -> bool:
    """A public benchmark that found no judge has not. Marked tests that all skipped have."""
    return benchmark.is_run_by_pytest or not benchmark.not_run


def _is_on_the_scale_of_its_items(benchmark: ObservedBenchmark) -> bool:
    sample = observations(benchmark.items)
    if benchmark.score is None or not sample:
        return True
    return math.isclose(benchmark.score, pooled(sample), abs_tol=1e-6)
