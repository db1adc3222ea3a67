"""Has a benchmark sum up its items: its score, its topics' scores and its findings."""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from statistics import fmean
from typing import Any, TypeVar

from pytest_evalbench.benchmarks.scoring import Scoring, settled, why_invalid
from pytest_evalbench.decision.comparison.change import head_to_head_score
from pytest_evalbench.decision.observations import observations, score_with_interval
from pytest_evalbench.decision.repeats import each_repeat
from pytest_evalbench.records import FLAWS, LEAST_TOPIC, ItemResult, ObservedBenchmark, Topic
from pytest_evalbench.records.item import evaluated_only
from pytest_evalbench.records.observed import TOKEN_COUNTS
from pytest_evalbench.results.formats import to_json
from pytest_evalbench.stats.intervals import Estimate
from pytest_evalbench.text import counted, one_line

_Benchmark = TypeVar("_Benchmark", bound=ObservedBenchmark)


def summed_up(
    result: ObservedBenchmark, scoring: Scoring, has_second_model: bool = False
) -> ObservedBenchmark:
    """Returns `result`, which so far has only its items and the facts of its run, with its scores.

    With `has_second_model`, each item's `baseline` is from this run too, and is settled alike.
    """
    items = result.items
    if scoring.compares_replies:
        items = tuple(map(_without_expected_flaws, items))
    result = replace(
        with_flaw_counts(_with_items(result, items)),
        title=scoring.title,
        compares_replies=scoring.compares_replies,
        score_range=scoring.score_range,
        usual_spread=scoring.usual_spread,
    )
    try:
        result = _with_scores(result, scoring, has_second_model)
        result = _with_findings(result, scoring)
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # a bug in a benchmark must not lose what was paid for
        result = with_bug(result, error)
    return _with_token_counts(result)


def _without_expected_flaws(item: ItemResult) -> ItemResult:
    """Only the start of each reply was asked for, and that can be all reasoning."""
    return item.with_fields(
        flaws=tuple(flaw for flaw in item.flaws if flaw == "malformed"),
        baseline=item.baseline and _without_expected_flaws(item.baseline),
    )


def with_bug(result: ObservedBenchmark, error: BaseException) -> ObservedBenchmark:
    cause = f"the benchmark raised {type(error).__name__} in summing up: {error}"
    return replace(result, invalid=one_line(cause))


def with_flaw_counts(result: _Benchmark) -> _Benchmark:
    counts = {flaw: sum(flaw in item.flaws for item in result.items) for flaw in FLAWS}
    return replace(
        result, malformed=counts["malformed"], cut_off=counts["cut_off"], empty=counts["empty"]
    )


def _with_token_counts(result: ObservedBenchmark) -> ObservedBenchmark:
    items = []
    for item in result.items:
        input_tokens, output_tokens = (item.token_count(name) for name in TOKEN_COUNTS)
        items.append(item.with_fields(input_tokens=input_tokens, output_tokens=output_tokens))

    def mean(name: str) -> float | None:
        counts = [getattr(item, name) for item in items if not item.outside_sample]
        known = [count for count in counts if count is not None]
        return fmean(known) if known else None

    input_tokens, output_tokens = (mean(name) for name in TOKEN_COUNTS)
    evaluated = evaluated_only(items)
    uncounted = sum(item.input_tokens is None and item.output_tokens is None for item in evaluated)
    if result.is_run_by_pytest and 0 < uncounted < len(evaluated):
        warning = (
            f"the mean of tokens leaves out {counted(uncounted, 'test')} that recorded no usage"
        )
        result = replace(result, warnings=(*result.warnings, warning))
    return replace(
        result, items=tuple(items), input_tokens=input_tokens, output_tokens=output_tokens
    )


def _with_items(result: ObservedBenchmark, items: Sequence[ItemResult]) -> ObservedBenchmark:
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
    result: ObservedBenchmark, scoring: Scoring, has_second_model: bool
) -> ObservedBenchmark:
    items = settled(scoring, result.items, has_second_model)
    for item in items:
        item.validate()
    result = _with_items(result, items)

    sample = observations(items)
    if sample:
        score, low, high = _estimate(items, scoring, result.head_to_head)
        if result.early_stop and result.early_stop.interval:
            # After an early stop only the sequential test's own interval is valid.
            low = min(result.early_stop.interval[0], score)
            high = max(result.early_stop.interval[1], score)
        pass_fail = scoring.is_pass_fail(sample)
        result = replace(result, score=score, ci_low=low, ci_high=high, pass_fail=pass_fail)
    return replace(
        result,
        invalid=why_invalid(scoring, items, has_second_model),
        topics=_topics(items, scoring, result.head_to_head),
    )


def _estimate(items: Sequence[ItemResult], scoring: Scoring, head_to_head: bool) -> Estimate:
    estimate = head_to_head_score if head_to_head else scoring.estimate
    value, low, high = score_with_interval(items, estimate)
    if not math.isfinite(value):
        raise ValueError(f"the score {value}")
    return Estimate(float(value), _as_float(low), _as_float(high))


def _as_float(number: Any) -> Any:
    """A benchmark may give numpy's numbers, and no interval."""
    return None if number is None else float(number)


def _topics(items: Sequence[ItemResult], scoring: Scoring, head_to_head: bool) -> dict[str, Topic]:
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
                topics[name] = Topic(*_estimate(topic_items, scoring, head_to_head), len(sample))
    return topics


def _with_findings(result: ObservedBenchmark, scoring: Scoring) -> ObservedBenchmark:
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
