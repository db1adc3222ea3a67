"""Computes one benchmark's score, its topics' scores, its findings and its change."""

import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from pytest_evalbench.benchmarks.scoring import (
    Scoring,
    distinct_observations,
    evaluated_only,
    observations,
)
from pytest_evalbench.comparisons import Comparison
from pytest_evalbench.comparisons.change import with_broken_counts, with_change
from pytest_evalbench.comparisons.flaw_changes import flaw_changes, with_flaw_counts
from pytest_evalbench.comparisons.rule_out import DropDecision, DropEvidence, with_drop_decision
from pytest_evalbench.decision.gates.cases import flaky_warnings
from pytest_evalbench.decision.gates.form import flaw_warnings
from pytest_evalbench.decision.gates.thresholds import unreadable_warnings
from pytest_evalbench.decision.repeats import each_repeat, without_repeat_results
from pytest_evalbench.engine.conclusion.tokens import token_warnings, with_token_counts
from pytest_evalbench.engine.execution.judge_trust import JudgeTrust
from pytest_evalbench.engine.planning.task import Task
from pytest_evalbench.records import LEAST_TOPIC, BenchmarkResult, ItemResult, Sensitivity, Topic
from pytest_evalbench.results.formats import to_json
from pytest_evalbench.stats.intervals import Estimate, power_of
from pytest_evalbench.text import one_line

_NOTABLE_DROP = 5  # a sample's result says how many items it takes to detect this many points


def summarize(
    task: Task, result: BenchmarkResult, judge: JudgeTrust, drop_decision: DropDecision | None
) -> BenchmarkResult:
    """Returns `result`, which so far has only its items and the facts of its run, with all figures.

    A run that stopped itself passes its `drop_decision`. For any other, the drop is decided here.
    """
    scoring, comparison = task.benchmark, task.comparison
    result = _with_items(comparison.describe(result), result.items)
    result = with_flaw_counts(result)
    result = replace(result, title=scoring.title, score_range=scoring.score_range)
    try:
        result = _with_scores(result, scoring, comparison)
        result = _with_findings(result, scoring)
        result = _with_trust_in_judge(result, judge)
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # a bug in a benchmark must not lose what was paid for
        cause = f"the benchmark raised {type(error).__name__} in summing up: {error}"
        result = replace(result, invalid=one_line(cause))

    result = with_token_counts(result)
    if comparison.name and evaluated_only(result.items):
        result = _with_comparison(task, result, drop_decision)
    warnings = (
        *unreadable_warnings(task.thresholds, result),
        *flaw_warnings(result),
        *flaky_warnings(result),
        *token_warnings(task.name, result),
    )
    items = tuple(without_repeat_results(item) for item in result.items)
    return replace(result, items=items, warnings=(*result.warnings, *warnings))


def _with_items(result: BenchmarkResult, items: Sequence[ItemResult]) -> BenchmarkResult:
    statuses = Counter(item.status for item in items)
    return replace(
        result,
        items=tuple(items),
        selected=len(items),
        scored=statuses["scored"],
        unreadable=statuses["unreadable"],
        errors=statuses["error"],
        skipped=statuses["skipped"],
    )


def _with_scores(
    result: BenchmarkResult, scoring: Scoring, comparison: Comparison
) -> BenchmarkResult:
    items = comparison.settle(scoring, result.items)
    for item in items:
        item.validate()
    result = _with_items(result, items)

    sample = observations(items)
    if sample:
        score, low, high = _estimate(items, scoring, comparison)
        if result.early_stop and result.early_stop.interval:
            # After an early stop only the sequential test's own interval is valid.
            low = min(result.early_stop.interval[0], score)
            high = max(result.early_stop.interval[1], score)
        pass_fail = scoring.is_pass_fail(sample)
        result = replace(result, score=score, ci_low=low, ci_high=high, pass_fail=pass_fail)
    if sample and result.sample and not result.early_stop and not result.partial:
        distinct = distinct_observations(items)
        detectable_drop, items_needed = power_of(distinct, _NOTABLE_DROP, scoring.usual_spread)
        result = replace(result, sensitivity=Sensitivity(detectable_drop, items_needed))
    return replace(
        result,
        invalid=comparison.why_invalid(scoring, items),
        topics=_topics(items, scoring, comparison),
        flaky=tuple(item.id for item in items if item.is_flaky),
    )


def _estimate(items: Sequence[ItemResult], scoring: Scoring, comparison: Comparison) -> Estimate:
    """Returns the score of all the items, with an interval in which identical rows count once."""
    sample, distinct = observations(items), distinct_observations(items)
    estimate = comparison.estimate(scoring, sample)
    if len(distinct) == len(sample):
        return estimate
    _, low, high = comparison.estimate(scoring, distinct)
    return Estimate(estimate.value, min(low, estimate.value), max(high, estimate.value))


def _topics(
    items: Sequence[ItemResult], scoring: Scoring, comparison: Comparison
) -> dict[str, Topic]:
    items_by_topic = defaultdict(list)
    for item in items:
        if item.topic and item.status != "skipped" and not item.outside_sample:
            items_by_topic[item.topic].append(item)

    topics = {}
    for name, topic_items in sorted(items_by_topic.items()):
        if len(topic_items) < LEAST_TOPIC:
            continue
        sample = observations(topic_items)
        topics[name] = Topic(None, None, None, len(sample))
        if sample:
            # A benchmark's estimate may need more items than a topic has.
            with suppress(Exception):
                topics[name] = Topic(*_estimate(topic_items, scoring, comparison), len(sample))
    return topics


def _with_findings(result: BenchmarkResult, scoring: Scoring) -> BenchmarkResult:
    score = None
    if result.score is not None:
        score = Estimate(result.score, result.ci_low or 0.0, result.ci_high or 0.0)
    evaluated = evaluated_only(result.items)
    findings = scoring.findings(evaluated, score)
    repeats = each_repeat(evaluated)
    if len(repeats) > len(evaluated):
        # Counts are of all the repeats. Metrics have intervals, whose unit must be the item.
        findings = replace(scoring.findings(repeats, score), metrics=findings.metrics)
    copies = sum(item.copy_of is not None for item in evaluated)
    if copies:
        note = f"rows that repeat another ({copies}) count in the score, but add no certainty"
        findings = replace(findings, notes=(*findings.notes, note))
    json.dumps(to_json(findings))  # this raises now for what would later cost the result file
    return replace(
        result,
        metrics=findings.metrics,
        battles=findings.battles,
        judge_health=findings.judge_health,
        notes=(*result.notes, *findings.notes),
        warnings=(*result.warnings, *findings.warnings),
    )


def _with_trust_in_judge(result: BenchmarkResult, judge: JudgeTrust) -> BenchmarkResult:
    result = replace(result, notes=(*result.notes, *judge.notes(result.items)))
    problem = judge.why_not_trusted(result.items, result.complete and not result.invalid)
    if problem:
        return replace(result, invalid=problem, blamed="judge" if judge.can_be_tested else None)
    if result.invalid and result.judge_health.get("missing"):  # too many games have no verdict
        return replace(result, blamed="judge")
    return result


def _with_comparison(
    task: Task, result: BenchmarkResult, drop_decision: DropDecision | None
) -> BenchmarkResult:
    scoring, comparison = task.benchmark, task.comparison
    result = with_change(result, comparison.name, scoring.settings.max_drop)
    result = replace(result, flaw_changes=flaw_changes(result.items, comparison))
    if task.rules.guards_cases:
        result = with_broken_counts(result)
    drop = scoring.settings.drop_to_rule_out
    if not drop:
        return result
    if drop_decision is None:
        exclusions = task.ids_after_many_exclusions()
        evidence = DropEvidence(scoring, comparison, drop, result.items, exclusions)
        drop_decision = evidence.decide(last=True)
    return with_drop_decision(result, drop, drop_decision)
