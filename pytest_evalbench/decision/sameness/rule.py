"""Measures a whole run against its reference, and says which signs of a change it shows."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import Literal

from pytest_evalbench.decision.comparison.change import with_tokens
from pytest_evalbench.decision.sameness.replies import Pair, own_pair_of, pair_of, written
from pytest_evalbench.decision.usable import why_unusable
from pytest_evalbench.records import Assessment, BenchmarkResult, Change
from pytest_evalbench.stats.intervals import fisher_test

NOISE_FACTOR = 3
LEAST_DIVERGENCE = 0.001
_FALSE_ALARMS = 0.001

Sign = Literal["prompt", "weights", "sampling"]


def with_sameness(result: BenchmarkResult, other_name: str) -> BenchmarkResult:
    """Returns the result with its change. Its items must be paired already."""
    paired = [(pair, item.baseline) for item in result.items if (pair := pair_of(item))]
    pairs = [pair for pair, _ in paired]
    own_pairs = [own for _, old in paired if old and (own := own_pair_of(old))]
    was_asked_twice = len(own_pairs) == len(pairs)
    noise = _mean_divergence(own_pairs)
    change = Change(
        mean=None,
        ci_low=None,
        ci_high=None,
        paired=len(pairs),
        baseline_model=other_name,
        prompt_tokens_differ=sum(pair.prompt_tokens_differ for pair in pairs),
        divergence=None if noise is None else _mean_divergence(pairs),
        noise=noise,
        identical=_count_identical(pairs),
        identical_before=_count_identical(own_pairs) if was_asked_twice else None,
    )
    verdict: Assessment = "changed" if signs_of_change(change) else "unchanged"
    if why_unusable(result) or (verdict == "unchanged" and why_undecided(change)):
        verdict = "undecided"
    return replace(result, change=replace(with_tokens(change, result.items), verdict=verdict))


def signs_of_change(change: Change) -> list[Sign]:
    """Returns those that show, the most telling first."""
    signs: list[Sign] = []
    if change.prompt_tokens_differ:
        signs.append("prompt")
    if (change.divergence or 0) > max(NOISE_FACTOR * (change.noise or 0), LEAST_DIVERGENCE):
        signs.append("weights")
    if _are_too_few(change.identical or 0, change):
        signs.append("sampling")
    return signs


def why_undecided(change: Change) -> str | None:
    """Says why a run without a sign of change could not have shown one."""
    if change.identical_before is None or not change.paired:
        return "the other run was not asked twice; store it with --eval-update-baseline"
    if change.divergence is None and not _are_too_few(0, change):
        return (
            "there are no usable log-probabilities, and the reference gave the same words twice "
            f"for only {change.identical_before} of {change.paired} prompts, too few to compare by"
        )
    return None


def _are_too_few(identical: int, change: Change) -> bool:
    if change.identical_before is None:
        return False
    chance = fisher_test(change.identical_before, change.paired, identical, change.paired)
    return chance <= _FALSE_ALARMS


def _count_identical(pairs: Sequence[Pair]) -> int:
    """Two empty replies show nothing: a model may have spent its tokens on hidden reasoning."""
    return sum(pair.is_identical and bool(written(pair.reply)) for pair in pairs)


def _mean_divergence(pairs: Sequence[Pair]) -> float | None:
    """Returns `None` unless most of the pairs have log-probabilities."""
    known = [divergence for pair in pairs if (divergence := pair.divergence) is not None]
    return fmean(known) if 2 * len(known) > len(pairs) else None
