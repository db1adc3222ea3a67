"""Works out the totals that a baseline of cases leaves out, so that git can merge it."""

from dataclasses import replace
from statistics import fmean

from pytest_evalbench.decision.observations import observations, score_with_interval
from pytest_evalbench.records import FLAWS, BenchmarkResult
from pytest_evalbench.records.observed import TOKEN_COUNTS
from pytest_evalbench.stats.intervals import pass_rate_interval


def with_totals(stored: BenchmarkResult) -> BenchmarkResult:
    items = stored.items
    counts = {flaw: sum(flaw in item.flaws for item in items) for flaw in FLAWS}
    scored = sum(item.status == "scored" for item in items)
    input_tokens, output_tokens = (_mean(stored, name) for name in TOKEN_COUNTS)
    stored = replace(
        stored,
        available=len(items),
        selected=len(items),
        scored=scored,
        unreadable=len(items) - scored,
        malformed=counts["malformed"],
        cut_off=counts["cut_off"],
        empty=counts["empty"],
        input_tokens=input_tokens,
        output_tokens=output_tokens,
    )
    if input_tokens and output_tokens:  # for the forecast
        stored = replace(stored, tokens={"model": (round(input_tokens), round(output_tokens))})
    if not observations(items):
        return stored
    score, low, high = score_with_interval(items, pass_rate_interval)
    return replace(stored, score=score, ci_low=low, ci_high=high)


def _mean(stored: BenchmarkResult, name: str) -> float | None:
    counts = [getattr(item, name) for item in stored.items if not item.outside_sample]
    known = [count for count in counts if count is not None]
    return fmean(known) if known else None
