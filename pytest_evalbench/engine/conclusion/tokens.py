"""Counts the model's tokens for an item, and warns when they have risen since the other run."""

from collections.abc import Iterator
from dataclasses import replace
from statistics import fmean

from pytest_evalbench.records import BenchmarkResult, ItemResult
from pytest_evalbench.records.benchmark import TOKEN_COUNTS
from pytest_evalbench.stats.intervals import sign_test

_NOTABLE_RATIO = 1.5
_CLEAR_ENOUGH = 0.15  # the chance of three items that rise, and none that falls, is 0.125


def with_token_counts(result: BenchmarkResult) -> BenchmarkResult:
    items = []
    for item in result.items:
        input_tokens, output_tokens = (_tokens_of(item, name) for name in TOKEN_COUNTS)
        items.append(replace(item, input_tokens=input_tokens, output_tokens=output_tokens))

    def mean(name: str) -> float | None:
        counts = [getattr(item, name) for item in items if not item.outside_sample]
        known = [count for count in counts if count is not None]
        return fmean(known) if known else None

    input_tokens, output_tokens = (mean(name) for name in TOKEN_COUNTS)
    return replace(
        result, items=tuple(items), input_tokens=input_tokens, output_tokens=output_tokens
    )


def token_warnings(name: str, result: BenchmarkResult) -> Iterator[str]:
    for field in TOKEN_COUNTS:
        pairs = []
        for item in result.items:
            old = _tokens_of(item.baseline, field) if item.baseline else None
            new = getattr(item, field)
            if old and new is not None:
                pairs.append((old, new))
        if not pairs:
            continue
        before, after = fmean(old for old, _ in pairs), fmean(new for _, new in pairs)
        rises, falls = sum(new > old for old, new in pairs), sum(new < old for old, new in pairs)
        if after >= _NOTABLE_RATIO * before and sign_test(rises, falls) <= _CLEAR_ENOUGH:
            yield (
                f"an item takes {after:,.0f} {field.replace('_', ' ')}, against {before:,.0f} in "
                f"the other run; to limit that, set --eval-max={name}.{field}=N"
            )


def _tokens_of(item: ItemResult, field: str) -> float | None:
    recorded: float | None = getattr(item, field)
    if recorded is not None or not item.evaluated:
        return recorded
    # Some servers send zeros in place of counts.
    counted = [
        reply for reply in item.replies_of("model") if reply.input_tokens or reply.output_tokens
    ]
    counts = [getattr(reply, field) for reply in counted if getattr(reply, field) is not None]
    if not counts:
        return None
    return float(sum(counts) / len({reply.repeat for reply in counted}))
