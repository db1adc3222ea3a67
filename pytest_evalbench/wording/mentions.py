"""The sentences that end a headline whatever the outcome, since they change what it means."""

from collections.abc import Iterator, Mapping

from pytest_evalbench.decision.cut_off import unfinished_replies
from pytest_evalbench.records import BenchmarkResult, Role
from pytest_evalbench.text import counted, listed
from pytest_evalbench.wording import sameness

_NEARLY_ZERO = 0.05  # EQ-Bench asks at 0.01


def mentions(benchmarks: Mapping[str, BenchmarkResult]) -> Iterator[str]:
    for benchmark in benchmarks.values():
        if benchmark.compares_replies:
            yield from sameness.advice(benchmark)
    critical = [item_id for each in benchmarks.values() for item_id in each.critical_left_out]
    if critical:
        cases = counted(len(critical), "critical case")
        yield f"The selection left out {cases} ({listed(critical, most=2)})"
    yield from _token_rises(benchmarks)
    yield from _other_served_model(benchmarks)
    resumed = sum(each.resumed.reused for each in benchmarks.values() if each.resumed)
    if resumed:
        yield f"It was resumed, with {counted(resumed, 'answer')} of the earlier run"
    tagged = sum(each.reused_under_tag for each in benchmarks.values())
    if tagged:
        yield f"It reused {counted(tagged, 'answer')} from the cache, under its cache tag"


def advice_on_cap(benchmark: BenchmarkResult, role: Role = "model") -> str | None:
    """Says how many of a role's replies our own cap cut off, and what to set."""
    is_judge = role == "judge"
    replies = []
    for item in benchmark.items:  # of the model's attempts, only the last one counts
        replies += item.replies_of(role) if is_judge else unfinished_replies(item)
    caps = [reply.cut_off_at for reply in replies if reply.cut_off_at]
    if not caps:
        return None
    parameters = (
        benchmark.judge.parameters if is_judge and benchmark.judge else benchmark.parameters
    )
    count = "1 reply was" if len(caps) == 1 else f"{len(caps):,} replies were"
    option = "--eval-judge-config" if is_judge else "--eval-generation-config"
    advice = (
        f"{count} cut off at max_tokens {max(caps)}, or by the server's context; give the {role} a "
        f"higher max_tokens in {option}, or a larger context"
    )
    is_greedy = parameters.get("temperature", 1) < _NEARLY_ZERO
    if is_greedy and any(reply.cut_off_at and reply.has_reasoning for reply in replies):
        advice += (
            ", and its maker's temperature: it reasons, and at temperature 0 such models can loop"
        )
    return advice


def _token_rises(benchmarks: Mapping[str, BenchmarkResult]) -> Iterator[str]:
    rises = []
    for name, benchmark in benchmarks.items():
        for field in benchmark.change.tokens_rose if benchmark.change else ():
            percent = getattr(benchmark.change, field)
            place = f" in {name}" if len(benchmarks) > 1 else ""
            rises.append(f"{percent:,.0f}% more {field.replace('_', ' ')}{place}")
    if rises:
        yield f"It takes {' and '.join(rises)} than the other run"


def _other_served_model(benchmarks: Mapping[str, BenchmarkResult]) -> Iterator[str]:
    for benchmark in benchmarks.values():
        if benchmark.change and benchmark.change.served_before:
            now, before = listed(benchmark.served), listed(benchmark.change.served_before)
            yield f"Under the same name, the endpoint served {now}, and {before} for the baseline"
            return
