"""The figures, phrases and tables that reports share. A format only lays them out and escapes."""

import math
from collections.abc import Collection

from pytest_evalbench.records import BenchmarkResult, Topic, Usage
from pytest_evalbench.reports.levels import fallen_topics, standing
from pytest_evalbench.results import Result
from pytest_evalbench.text import counted, dollars

LONGEST_LINE = 2000  # in characters, for text that a report puts on one line
MISSING = "-"  # stands for a figure that is unknown or not finite


def number(value: float | None, form: str = ".2f") -> str:
    if value is None or not math.isfinite(value):
        return MISSING
    return format(value, form)


def interval(low: float | None, high: float | None, form: str = ".1f") -> str:
    """Returns an interval such as "[1.5, 2.5]". If one end is missing, it is shown as infinite."""
    low_text = number(low, form)
    high_text = number(high, form)
    if low_text == MISSING and high_text == MISSING:
        return MISSING
    if low_text == MISSING:
        low_text = "-inf"
    if high_text == MISSING:
        high_text = "inf"
    return f"[{low_text}, {high_text}]"


def change_of(scored: BenchmarkResult | Topic) -> str:
    """Returns the change from the baseline with its interval, such as "+1.0 [-0.5, +2.5]"."""
    change = scored.change
    if not change or change.mean is None:
        return MISSING
    return f"{change.mean:+.1f} {interval(change.ci_low, change.ci_high, '+.1f')}"


def is_partial_score(benchmark: BenchmarkResult) -> bool:
    """Says whether the score lacks items that should have counted."""
    return benchmark.score is not None and not benchmark.complete


def with_caveats(name: str, benchmark: BenchmarkResult) -> str:
    """Returns the name with whatever makes the score unusual, such as "eq_bench (sample)"."""
    caveats: list[str] = []
    if benchmark.data and benchmark.data.source != "official" and not benchmark.has_own_items:
        caveats.append(benchmark.data.source)
    if benchmark.sample:
        caveats.append("sample")
    if is_partial_score(benchmark):
        caveats.append("partial")
    if benchmark.head_to_head:
        caveats.append(f"against {benchmark.opponent}")
    if benchmark.early_stop:
        caveats.append("stopped itself")
    if not caveats:
        return name
    return f"{name} ({', '.join(caveats)})"


def score_table(result: Result) -> list[list[str]]:
    """Returns a header, and a row for each benchmark."""
    compared = any(benchmark.change for benchmark in result.benchmarks.values())
    header = ["benchmark", "score", "95% interval"]
    if compared:
        header.append("change, 95% interval")
    header += ["scored", "unreadable", "errors", "verdict"]

    rows = [header]
    for name, benchmark in result.benchmarks.items():
        row = [with_caveats(name, benchmark), MISSING, MISSING]
        if not benchmark.compares_replies:
            row[1:] = [number(benchmark.score), interval(benchmark.ci_low, benchmark.ci_high)]
        if compared:
            row.append(change_of(benchmark))
        row += [
            f"{benchmark.scored}/{benchmark.selected}",
            str(benchmark.unreadable),
            str(benchmark.errors),
            standing(result, name),
        ]
        rows.append(row)
    return rows


def topic_table(benchmark: BenchmarkResult) -> list[list[str]]:
    """Returns a header and a row for each topic, or nothing if there are no topics."""
    if not benchmark.topics or benchmark.compares_replies:
        return []
    compared = benchmark.change is not None
    header = ["topic", "score", "95% interval"]
    if compared:
        header.append("change, 95% interval")
    header += ["scored", ""]

    fallen = fallen_topics(benchmark)
    rows = [header]
    for name, topic in benchmark.topics.items():
        row = [name, number(topic.score, ".1f"), interval(topic.ci_low, topic.ci_high)]
        if compared:
            row.append(change_of(topic))
        row.append(str(topic.scored))
        row.append("fell beyond noise" if name in fallen else "")
        rows.append(row)
    return rows


def total_cost(usages: Collection[Usage]) -> str:
    """Returns the sum of the costs, with a word of warning if one is unknown or estimated."""
    costs = [usage.cost for usage in usages]
    known_total = dollars(sum(cost for cost in costs if cost))
    if None in costs:
        return f"more than {known_total}" if any(costs) else "unknown"
    if any(usage.estimated and usage.cost for usage in usages):
        return f"about {known_total}"
    return known_total


def spending(usage: Usage) -> str:
    """Returns one role's requests, tokens and cost, in words."""
    requests = counted(usage.requests, "request")
    extras = []
    if usage.cached:
        extras.append(f"{usage.cached:,} more from the cache")
    if usage.retries:
        extras.append(f"{usage.retries:,} retried")
    if extras:
        requests += f" ({', '.join(extras)})"
    about = "about " if usage.estimated else ""
    tokens = f"{about}{usage.input_tokens:,} tokens in and {usage.output_tokens:,} out"
    cost = "cost unknown" if usage.cost is None else about + dollars(usage.cost)
    return f"{requests}, {tokens}, {cost}"
