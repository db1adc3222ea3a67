"""Merges the samples of an item that was asked several times into one result.

The item stays the unit of every figure and interval. What a benchmark says about single replies,
such as how many were readable, is asked of the samples.
"""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import replace
from statistics import fmean

from pytest_evalbench.benchmarks.scoring import Scoring, observations
from pytest_evalbench.results import FLAWS, Check, ItemResult, Reply
from pytest_evalbench.stats.intervals import pooled


def merge_samples(samples: Sequence[ItemResult]) -> ItemResult:
    """Returns one result with the samples' mean score.

    If any sample failed, the item has failed.
    """
    if len(samples) == 1:
        return samples[0]
    failed = [sample for sample in samples if sample.status == "error"]
    scored = [sample for sample in samples if sample.status == "scored"]
    # The first sample stands for the item wherever only one can, as it would without repeats.
    merged = replace((failed or scored or samples)[0], replies=_labelled_replies(samples))
    if failed or not merged.evaluated:
        return merged

    merged = replace(
        merged,
        samples=tuple(sample.score for sample in samples),
        sample_results=tuple(samples),
        checks=_merged_checks(samples),
        flaws=tuple(flaw for flaw in FLAWS if any(flaw in sample.flaws for sample in samples)),
    )
    if scored:
        # A win rate weighs each sample by its battles, as it does each item.
        score = pooled(observations(replace(each, outside_sample=False) for each in scored))
        merged = replace(merged, score=score, weight=fmean(sample.weight for sample in scored))
    others = [sample.baseline for sample in samples if sample.baseline]
    return replace(merged, baseline=merge_samples(others)) if others else merged


def each_sample(results: Iterable[ItemResult]) -> list[ItemResult]:
    """Returns the result of every sample of these items."""
    samples: list[ItemResult] = []
    for result in results:
        samples += result.sample_results or [result]
    return samples


def settled(scoring: Scoring, results: Sequence[ItemResult]) -> list[ItemResult]:
    """Has the benchmark give every sample its final score, and merges the samples again."""
    samples = iter(scoring.settle(each_sample(results)))
    items = []
    for result in results:
        if not result.sample_results:
            items.append(next(samples))
            continue
        own = tuple(itertools.islice(samples, len(result.sample_results)))
        if own != result.sample_results:
            result = replace(
                merge_samples(own),
                baseline=result.baseline,
                baseline_score=result.baseline_score,
                outside_sample=result.outside_sample,
            )
        items.append(result)
    return items


def without_sample_results(result: ItemResult) -> ItemResult:
    """Drops the samples' own results, which only summing up needs."""
    if not result.sample_results:
        return result
    baseline = without_sample_results(result.baseline) if result.baseline else None
    return replace(result, sample_results=(), baseline=baseline)


def _labelled_replies(samples: Sequence[ItemResult]) -> tuple[Reply, ...]:
    replies = []
    for number, sample in enumerate(samples, start=1):
        for reply in sample.replies:
            label = f"Sample {number}, {reply.label}" if reply.label else f"Sample {number}"
            replies.append(replace(reply, label=label))
    return tuple(replies)


def _merged_checks(samples: Sequence[ItemResult]) -> tuple[Check, ...]:
    """Returns each check that always held, and each failure with its sample's number."""
    failures = []
    passes: dict[str, Check] = {}
    for number, sample in enumerate(samples, start=1):
        for check in sample.checks:
            if check.passed:
                passes.setdefault(check.name, check)
            else:
                reason = f"in sample {number} of {len(samples)}, {check.reason}"
                failures.append(replace(check, reason=reason))
    failed_names = {check.name for check in failures}
    return (*failures, *(check for name, check in passes.items() if name not in failed_names))
