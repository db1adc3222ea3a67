"""Sums up one benchmark's item results."""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from statistics import quantiles
from typing import Any

from pytest_evalbench.benchmarks.base import observations
from pytest_evalbench.engine.execution import judge_check, stopping
from pytest_evalbench.engine.execution.worklist import Worklist
from pytest_evalbench.engine.planning.task import Task
from pytest_evalbench.engine.summary import remarks
from pytest_evalbench.gates.change import measured
from pytest_evalbench.gates.rule_out import decided
from pytest_evalbench.gates.thresholds import unreadable_warnings
from pytest_evalbench.models.accounts import token_counts
from pytest_evalbench.results import (
    LEAST_TOPIC,
    LEVEL,
    BenchmarkResult,
    ItemResult,
    Judge,
    Reply,
    Sensitivity,
    Topic,
)
from pytest_evalbench.results.stored import to_json
from pytest_evalbench.stats.intervals import Estimate, Observation, paired_change, power_of
from pytest_evalbench.text import one_line

_NOTABLE_DROP = 5


def outline(task: Task, results: Sequence[ItemResult]) -> BenchmarkResult:
    """All of a benchmark's result that its own code has no part in."""
    items, judge = tuple(results), task.judge
    replies = [reply for item in items for reply in item.replies]
    judged_by = None
    if judge and (task.needs_judge or _of(replies, "judge") or (task.before and task.before.judge)):
        judged_by = Judge(judge.name, task.parameters(judge), _served(replies, "judge"))
    latency_p50, latency_p95 = _latencies(_of(replies, "model"))
    return BenchmarkResult(
        title=task.benchmark.title,
        available=len(task.dataset.items),
        selected=len(items),
        sample=len(task.sample) < len(task.ordered),
        partial=task.partial,
        not_run=task.not_run,
        data=task.data,
        protocol=dict(task.dataset.protocol),
        parameters=task.parameters(task.model),
        served=_served(replies, "model"),
        judge=judged_by,
        notes=tuple(task.dataset.notes),
        excluded=tuple(task.excluded),
        latency_p50=latency_p50,
        latency_p95=latency_p95,
        opponent=task.compared_with if task.head_to_head else task.dataset.opponent,
        head_to_head=task.head_to_head,
        score_range=task.benchmark.score_range,
        edits=task.edits,
        tokens=token_counts(replies),
        items=items,
        **_counts(items),
    )


def summarize(worklist: Worklist, sent: Sequence[Mapping[str, Any]]) -> BenchmarkResult:
    """`sent` has the parameters of each item's first request, which are recorded if all agree."""
    task, settings = worklist.task, worklist.task.settings
    result = replace(outline(task, worklist.in_order()), early_stop=worklist.early_stop)
    if sent and task.model.takes_parameters and all(each == sent[0] for each in sent):
        result = replace(result, parameters=dict(sent[0]))
    try:
        result = _scored(task, result)
        result = _explained(task, result, worklist.judge_check)
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # a bug in a benchmark must not lose what was paid for
        cause = one_line(f"the benchmark raised {type(error).__name__} in summing up: {error}")
        result = replace(result, invalid=cause)
    if settings.compares and result.scored + result.unreadable:
        result = measured(result, task.compared_with, settings.max_drop)
        if drop := settings.drop_to_rule_out:
            result = decided(result, stopping.evidence(task, drop, result.items).test, drop)
    warnings = [*remarks.warnings(task, result), *result.warnings]
    warnings += unreadable_warnings(task.thresholds, result)
    deviations = tuple(remarks.deviations(task, result))
    return replace(result, warnings=tuple(warnings), deviations=deviations)


def _scored(task: Task, result: BenchmarkResult) -> BenchmarkResult:
    items = tuple(task.settle(result.items))
    for item in items:
        item.check()
    sample = observations(items)
    score = _estimate(task, sample)
    if score and result.early_stop and (ends := result.early_stop.interval):
        score = Estimate(score.value, min(ends[0], score.value), max(ends[1], score.value))
    gauged = sample and result.sample and not (result.early_stop or result.partial)
    power = power_of(sample, _NOTABLE_DROP, task.benchmark.usual_spread) if gauged else None
    return replace(
        result,
        score=score.value if score else None,
        ci_low=score.low if score else None,
        ci_high=score.high if score else None,
        invalid=task.invalid(items),
        sensitivity=Sensitivity(*power) if power else None,
        topics=dict(_topics(task, items)),
        items=items,
        **_counts(items),
    )


def _explained(
    task: Task, result: BenchmarkResult, check: judge_check.Check | None
) -> BenchmarkResult:
    evaluated = [item for item in result.items if item.evaluated]
    figures = (result.score, result.ci_low, result.ci_high)
    score = None if result.score is None else Estimate(*(each or 0.0 for each in figures))
    findings = task.benchmark.findings(evaluated, score)
    json.dumps(to_json(findings))  # it raises now what would later cost the result file
    if result.complete and not result.invalid:
        result = replace(result, invalid=judge_check.invalidity(task, evaluated, check))
    checked = ["the judge was in doubt, and passed a check"] * (check == "passed")
    return replace(
        result,
        metrics=findings.metrics,
        battles=findings.battles,
        judge_health=findings.judge_health,
        notes=(*result.notes, *findings.notes, *checked),
        warnings=tuple(findings.warnings),
    )


def _estimate(task: Task, sample: Sequence[Observation]) -> Estimate | None:
    if not sample:
        return None
    if task.head_to_head:  # the gate's own interval, so that the two cannot disagree
        change, low, high = paired_change([Observation(LEVEL, w) for _, w in sample], sample)
        return Estimate(LEVEL + change, max(LEVEL + low, 0.0), min(LEVEL + high, 100.0))
    found = task.benchmark.estimate(sample)
    found = Estimate(*(each and float(each) for each in found))  # not numpy's; an end may be None
    if not math.isfinite(found.value):
        raise ValueError(f"the score {found.value}")
    return found


def _topics(task: Task, items: Sequence[ItemResult]) -> Iterator[tuple[str, Topic]]:
    groups = defaultdict(list)
    for item in items:
        if item.evaluated and item.topic:
            groups[item.topic].append(item)
    for name, group in sorted(groups.items()):
        if len(group) >= LEAST_TOPIC:
            sample = observations(group)
            found = None
            with suppress(Exception):  # a benchmark's estimate may need more items than a topic has
                found = _estimate(task, sample)
            score, low, high = found or (None, None, None)
            yield name, Topic(score, low, high, len(sample))


def _counts(items: Sequence[ItemResult]) -> dict[str, Any]:
    statuses = Counter(item.status for item in items)
    return {
        "scored": statuses["scored"],
        "unreadable": statuses["unreadable"],
        "errors": statuses["error"],
        "skipped": statuses["skipped"],
    }


def _latencies(replies: Sequence[Reply]) -> tuple[float | None, float | None]:
    seconds = [each.latency for each in replies if each.latency is not None]
    if len(seconds) < 2:
        return (seconds[0], seconds[0]) if seconds else (None, None)
    twentieths = quantiles(seconds, n=20, method="inclusive")
    return twentieths[9], twentieths[18]


def _of(replies: Sequence[Reply], role: str) -> list[Reply]:
    return [reply for reply in replies if reply.role == role]


def _served(replies: Sequence[Reply], role: str) -> tuple[str, ...]:
    return tuple(sorted({each.served for each in _of(replies, role) if each.served}))
