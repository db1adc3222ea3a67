"""Merges the repeats of an item that was asked several times into one result.

The item stays the unit of every figure and interval. What a benchmark says about single replies,
such as how many were readable, is asked of the repeats.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

from pytest_evalbench.records import FLAWS, Check, ItemResult, Reply
from pytest_evalbench.records.item import SKIPPED_ITSELF, WANTS_MODEL, XFAILED
from pytest_evalbench.records.marked_runs import MarkedRun
from pytest_evalbench.stats.intervals import Observation, pooled


def result_of_run(test_id: str, run: MarkedRun) -> ItemResult:
    """Returns what one run of a marked test counts as."""
    if run.ending == "error":
        return ItemResult(test_id, "error", reason=run.reason, traceback=run.traceback)
    properties = {WANTS_MODEL: True} if run.wants_model else {}
    if run.ending == "skipped":
        return ItemResult(
            test_id, "skipped", reason=run.reason, properties={SKIPPED_ITSELF: True, **properties}
        )
    passed = run.ending == "passed"
    if run.xfailed and not passed:
        properties[XFAILED] = True
    points = 100.0 if run.points is None else run.points
    return ItemResult(
        test_id,
        "scored",
        score=points if passed else 0.0,
        checks=(Check("assert", passed, run.reason, expected=run.source),),
        properties=properties,
        skipped_in_part=run.skipped_subtest,
    )


def merge_repeats(repeats: Sequence[ItemResult]) -> ItemResult:
    """Returns one result with the repeats' mean score. Their order changes only what is shown.

    An error in any repeat is the item's. A test that skipped some is scored on the others.
    """
    ran = [repeat for repeat in repeats if repeat.status != "skipped"]
    if len(repeats) == 1 or not ran:
        return repeats[0]
    errors = [repeat for repeat in ran if repeat.status == "error"]
    scored = [repeat for repeat in ran if repeat.status == "scored"]
    hashes = [repeat.content_hash for repeat in ran if repeat.content_hash]
    # The first repeat stands for the item wherever only one can, as it would without repeats.
    merged = replace(
        (errors or scored or ran)[0],
        replies=_numbered_replies(repeats),
        content_hash=min(hashes, default=None),
        skipped_in_part=next(filter(None, map(_why_skipped, repeats)), None),
    )
    if errors:
        return merged

    merged = replace(
        merged,
        samples=tuple(repeat.score for repeat in ran),
        samples_passed=tuple(bool(repeat.passed) for repeat in ran) if merged.checks else (),
        sample_results=tuple(ran),
        checks=_merged_checks(repeats),
        flaws=tuple(flaw for flaw in FLAWS if any(flaw in repeat.flaws for repeat in ran)),
        properties=_merged_properties(merged, ran),
        advice=next((repeat.advice for repeat in ran if repeat.advice), None),
    )
    if scored:
        # A win rate weighs each repeat by its battles, as it does each item.
        score = pooled([Observation(repeat.score or 0, repeat.weight) for repeat in scored])
        merged = replace(merged, score=score, weight=fmean(repeat.weight for repeat in scored))
    others = [repeat.baseline for repeat in ran if repeat.baseline]
    return replace(merged, baseline=merge_repeats(others)) if others else merged


def with_further_try(item: ItemResult, result: ItemResult) -> ItemResult:
    """Adds the result of one more try. It changes no score, but a fault in it is the item's."""
    evidence = replace(result, prompt=None, reference=None, content_hash=None, former_hashes=())
    item = replace(
        item,
        tries=times_asked(item) + 1,
        further_tries=(*item.further_tries, evidence),
        skipped_in_part=_why_skipped(result),
    )
    if result.status in ("scored", "skipped"):
        return item
    return replace(
        item,
        status=result.status,
        reason=result.reason,
        cause=result.cause,
        traceback=result.traceback,
        blamed=result.blamed,
        advice=result.advice,
        properties=item.properties | result.properties,
        score=None,
        passed=None,
        checks=(),
        samples=(),
        samples_passed=(),
        sample_results=(),
    )


def times_asked(item: ItemResult) -> int:
    return item.tries or len(item.samples) or 1


def each_repeat(results: Iterable[ItemResult]) -> list[ItemResult]:
    """Returns the result of every repeat of these items."""
    repeats: list[ItemResult] = []
    for result in results:
        repeats += result.sample_results or [result]
    return repeats


def without_repeat_results(result: ItemResult) -> ItemResult:
    """Drops the repeats' own results, which only summing up needs."""
    if not result.sample_results:
        return result
    baseline = without_repeat_results(result.baseline) if result.baseline else None
    return replace(result, sample_results=(), baseline=baseline)


def _why_skipped(result: ItemResult) -> str | None:
    return result.reason if result.status == "skipped" else result.skipped_in_part


def _numbered_replies(repeats: Sequence[ItemResult]) -> tuple[Reply, ...]:
    replies = []
    for number, repeat in enumerate(repeats, start=1):
        replies += [reply.in_repeat(number) for reply in repeat.replies]
    return tuple(replies)


def _merged_properties(first: ItemResult, repeats: Sequence[ItemResult]) -> dict[str, Any]:
    """A test is expected to fail only if its own xfail covers every one of its failures."""
    failures = [repeat for repeat in repeats if repeat.failed_checks]
    if not failures:
        return first.properties
    if all(XFAILED in failure.properties for failure in failures):
        return {**first.properties, XFAILED: True}
    return {name: value for name, value in first.properties.items() if name != XFAILED}


def _merged_checks(repeats: Sequence[ItemResult]) -> tuple[Check, ...]:
    """Returns each check that always held, and each failure once, with where it happened."""
    numbers_by_failure: dict[Check, list[str]] = defaultdict(list)
    passes: dict[str, Check] = {}
    for number, repeat in enumerate(repeats, start=1):
        for check in repeat.checks:
            if check.passed:
                passes.setdefault(check.name, check)
            else:
                numbers_by_failure[check].append(str(number))
    failures = []
    for check, numbers in numbers_by_failure.items():
        where = f"sample {numbers[0]} of {len(repeats)}"
        if len(numbers) > 1:
            where = f"{len(numbers)} of {len(repeats)} samples"
        failures.append(replace(check, reason=f"in {where}, {check.reason}"))
    failed_names = {check.name for check in failures}
    return (*failures, *(check for name, check in passes.items() if name not in failed_names))
