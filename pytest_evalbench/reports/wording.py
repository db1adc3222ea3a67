"""What every report says about a result. Each format only lays it out, and escapes it."""

import math
from collections.abc import Collection, Iterator
from typing import NamedTuple

from pytest_evalbench.models.setup import TITLES
from pytest_evalbench.reports import games
from pytest_evalbench.reports.items import movement
from pytest_evalbench.reports.outcome import fallen_topics, verdict
from pytest_evalbench.results import BenchmarkResult, Metric, Result, Topic, Usage
from pytest_evalbench.text import counted, dollars

_UNOFFICIAL = {
    "starter": "the model-labelled starter set, not the official benchmark",
    "custom": "your own data, not the official benchmark",
}


class Fact(NamedTuple):
    label: str
    text: str
    caution: bool = False  # it changes what the score means


def number(value: float | None, form: str = ".2f") -> str:
    return "-" if value is None or not math.isfinite(value) else format(value, form)


def interval(low: float | None, high: float | None, form: str = ".1f") -> str:
    ends = number(low, form), number(high, form)
    if ends == ("-", "-"):
        return "-"
    return f"[{'-inf' if ends[0] == '-' else ends[0]}, {'inf' if ends[1] == '-' else ends[1]}]"


def change_of(scored: BenchmarkResult | Topic) -> str:
    if not (change := scored.change) or change.mean is None:
        return "-"
    return f"{change.mean:+.1f} {interval(change.ci_low, change.ci_high, '+.1f')}"


def score_table(result: Result) -> list[list[str]]:
    """The header, and a row for each benchmark."""
    compared = any(each.change for each in result.benchmarks.values())
    header = ["benchmark", "score", "95% interval", *["change, 95% interval"] * compared]
    rows = [[*header, "scored", "unreadable", "errors", "verdict"]]
    for name, each in result.benchmarks.items():
        figures = [number(each.score), interval(each.ci_low, each.ci_high)]
        counts = [f"{each.scored}/{each.selected}", str(each.unreadable), str(each.errors)]
        change = [change_of(each)] * compared
        rows.append([labelled(name, each), *figures, *change, *counts, verdict(result, name)])
    return rows


def labelled(name: str, benchmark: BenchmarkResult) -> str:
    source = benchmark.data.source if benchmark.data else "official"
    marks = [source] * (source != "official" and not benchmark.is_suite) + [
        "sample"
    ] * benchmark.sample
    marks += [f"against {benchmark.opponent}"] * benchmark.head_to_head
    marks += ["stopped itself"] * bool(benchmark.early_stop)
    return f"{name} ({', '.join(marks)})" if marks else name


def facts(benchmark: BenchmarkResult) -> list[Fact]:
    """All that the score table leaves out."""
    if benchmark.not_run:
        return [Fact("not run", benchmark.not_run, caution=True)]
    if not benchmark.selected:
        return []
    return [
        *_scope(benchmark),
        *(
            Fact(each.label, _metric(each))
            for each in benchmark.metrics.values()
            if benchmark.scored
        ),
        *_baseline(benchmark),
        *_judging(benchmark),
        *_pace(benchmark),
        *(Fact("note", each) for each in benchmark.notes),
        *(Fact("deviation", each, caution=True) for each in benchmark.deviations),
        *(Fact("warning", each, caution=True) for each in benchmark.warnings),
    ]


def run_facts(result: Result) -> list[Fact]:
    names = {str(role): title for role, title in TITLES.items()}
    spent = [Fact(names.get(role, role), spending(usage)) for role, usage in result.usage.items()]
    if len(spent) > 1:
        spent.append(Fact("total cost", total_cost(result.usage.values())))
    return [*spent, *(Fact("warning", each, caution=True) for each in result.warnings)]


def total_cost(usages: Collection[Usage]) -> str:
    costs = [usage.cost for usage in usages]
    known = dollars(sum(filter(None, costs)))
    if None in costs:
        return f"more than {known}" if any(costs) else "unknown"
    return f"about {known}" if any(usage.estimated and usage.cost for usage in usages) else known


def topic_table(benchmark: BenchmarkResult) -> list[list[str]]:
    """The header, and a row for each topic; nothing where there are none."""
    compared = benchmark.change is not None
    header = ["topic", "score", "95% interval", *["change, 95% interval"] * compared, "scored", ""]
    rows = [
        [
            *(name, number(each.score, ".1f"), interval(each.ci_low, each.ci_high)),
            *[change_of(each)] * compared,
            *(str(each.scored), "fell beyond noise" * (name in fallen_topics(benchmark))),
        ]
        for name, each in benchmark.topics.items()
    ]
    return [header, *rows] if rows else []


def spending(usage: Usage) -> str:
    extras = [f"{usage.cached:,} more from the cache"] * bool(usage.cached)
    extras += [f"{usage.retries:,} retried"] * bool(usage.retries)
    requests = counted(usage.requests, "request") + (f" ({', '.join(extras)})" if extras else "")
    about = "about " if usage.estimated else ""
    tokens = f"{about}{usage.input_tokens:,} tokens in and {usage.output_tokens:,} out"
    cost = "cost unknown" if usage.cost is None else about + dollars(usage.cost)
    return f"{requests}, {tokens}, {cost}"


def resume_hint(result: Result) -> str | None:
    if not (result.stopped or any(each.errors for each in result.benchmarks.values())):
        return None
    if not result.resumable:
        return "This run left nothing in a cache, so --eval-resume cannot continue it."
    return "To resume, run the same command with --eval-resume: it asks only for what is missing."


def _scope(benchmark: BenchmarkResult) -> Iterator[Fact]:
    if benchmark.data and benchmark.data.source in _UNOFFICIAL and not benchmark.is_suite:
        yield Fact("data", _UNOFFICIAL[benchmark.data.source], caution=True)
    share = f"{benchmark.selected} of {counted(benchmark.available, 'item')}"
    if benchmark.partial:
        yield Fact("selection", f"{share}, chosen by -k, --deselect, --lf or an id", caution=True)
    elif benchmark.sample:
        if (power := benchmark.sensitivity) and not benchmark.change:  # which has its own figure
            needed = power.items_for_5_points
            beyond = ", more than there are" if needed > benchmark.available else ""
            drop = power.detectable_drop
            reach = f"a drop of about {drop:.0f} points" if drop < 100 else "hardly any drop"
            share += (
                f"; it could detect {reach}, and a 5-point drop needs about {needed} items{beyond}"
            )
        yield Fact("sample", share, caution=True)
    if benchmark.excluded:
        yield Fact("excluded", ", ".join(benchmark.excluded), caution=True)
    if stop := benchmark.early_stop:
        decided = f"the run stopped itself after {stop.after} of {benchmark.selected} items"
        meaning = {
            "threshold": "the score's interval is the anytime-valid one, for what all would score",
            "drop": "its figures are of those alone, and stopping makes intervals approximate",
        }
        yield Fact("early stop", f"{decided}; {meaning[stop.rule]}", caution=stop.rule == "drop")
    if run := benchmark.resumed:
        when = f"from {run.started}" if run.started else "from an earlier release's cache"
        text = f"continued the run {run.run[:8]} {when}, and reused {counted(run.reused, 'answer')}"
        stale = "; that run had finished, so these are the answers of the weights of that time"
        yield Fact("resumed", text + stale * run.finished, caution=run.finished)


def _metric(metric: Metric) -> str:
    value, ends = number(metric.value, ".1f"), interval(metric.ci_low, metric.ci_high)
    figure = f"none: {metric.reason}" if value == "-" else value
    return (
        figure + (f" {ends}" if ends != "-" else "") + (f"; {metric.note}" if metric.note else "")
    )


def _baseline(benchmark: BenchmarkResult) -> Iterator[Fact]:
    if benchmark.opponent:
        level = "; the score is the win rate against it, and 50 is level"
        yield Fact("opponent", benchmark.opponent + level)
    if (change := benchmark.change) and change.paired and not benchmark.head_to_head:
        paired = f"on the {counted(change.paired, 'item')} that both runs scored"
        yield Fact("baseline", f"{change.baseline_model}, {number(change.baseline_score)} {paired}")
    if (edits := benchmark.edits) and (edits.new or edits.edited or edits.gone):
        counts = f"{edits.new} new, {edits.edited} edited, {edits.gone} gone"
        yield Fact("suite's items", f"{counts}; only the unchanged are compared", caution=True)
    if benchmark.change:
        yield Fact("changes", movement(benchmark))
    for name in fallen_topics(benchmark):
        among = f"allowing for {counted(len(benchmark.topics), 'topic')}"
        text = f"{name} fell beyond noise, {among}: {change_of(benchmark.topics[name])}"
        yield Fact("topic", text, caution=True)


def _pace(benchmark: BenchmarkResult) -> Iterator[Fact]:
    if benchmark.latency_p50 is not None:
        middle, slow = number(benchmark.latency_p50), number(benchmark.latency_p95)
        yield Fact("latency", f"p50 {middle} s, p95 {slow} s")


def _judging(benchmark: BenchmarkResult) -> Iterator[Fact]:
    if benchmark.served:
        yield Fact("served model", ", ".join(benchmark.served))
    if judge := benchmark.judge:
        served = f", served as {', '.join(judge.served)}" if judge.served else ""
        yield Fact("judge", judge.name + served)
    if health := games.judges_health(benchmark.judge_health):
        yield Fact("judge's health", health)
