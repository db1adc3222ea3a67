"""What every report says about a result. Each format only lays it out, and escapes it."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from pytest_evalbench.results import BenchmarkResult, ItemResult, Metric, Result, Usage
from pytest_evalbench.text import counted

_UNOFFICIAL = {
    "starter": "the model-labelled starter set, not the official benchmark",
    "custom": "your own data, not the official benchmark",
}
_HEALTH = {
    "agreement": "the two games agree on {:.0f}%",
    "position_a": "position A wins {:.0f}%",
    "ties": "ties {:.0f}%",
    "missing": "missing verdicts {:.0f}%",
}
_FALLS_LISTED = 5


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


def dollars(cost: float) -> str:
    if 0 < cost < 0.0001:
        return "under $0.0001"
    return f"${cost:.4f}" if 0 < cost < 0.1 else f"${cost:,.2f}"


def change_of(benchmark: BenchmarkResult) -> str:
    if not (change := benchmark.change) or change.mean is None:
        return "-"
    return f"{change.mean:+.1f} {interval(change.ci_low, change.ci_high, '+.1f')}"


def verdict(result: Result, name: str) -> str:
    """A word or two on one benchmark's gates."""
    benchmark = result.benchmarks[name]
    missed = any(gate.benchmark == name and not gate.passed for gate in result.gates)
    if benchmark.not_run or not benchmark.selected:
        return "not run"
    if not benchmark.complete:
        return "incomplete"
    if benchmark.invalid:
        return "invalid"
    found = benchmark.change.verdict if benchmark.change else None
    if found == "regressed":
        return found
    return ", ".join(filter(None, ("failed" if missed else "passed", found)))


def score_table(result: Result) -> list[list[str]]:
    """The header, and a row for each benchmark."""
    compared = any(each.change for each in result.benchmarks.values())
    header = ["benchmark", "score", "95% interval", *["change"] * compared]
    rows = [[*header, "scored", "unreadable", "errors", "verdict"]]
    for name, each in result.benchmarks.items():
        figures = [number(each.score), interval(each.ci_low, each.ci_high)]
        counts = [f"{each.scored}/{each.selected}", str(each.unreadable), str(each.errors)]
        change = [change_of(each)] * compared
        rows.append([labelled(name, each), *figures, *change, *counts, verdict(result, name)])
    return rows


def labelled(name: str, benchmark: BenchmarkResult) -> str:
    source = benchmark.data.source if benchmark.data else "official"
    marks = [source] * (source != "official") + ["sample"] * benchmark.sample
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
        *(Fact("note", each) for each in benchmark.notes),
        *(Fact("deviation", each, caution=True) for each in benchmark.deviations),
        *(Fact("warning", each, caution=True) for each in benchmark.warnings),
    ]


def run_facts(result: Result) -> list[Fact]:
    spent = [Fact(role, spending(usage)) for role, usage in result.usage.items()]
    return [*spent, *(Fact("warning", each, caution=True) for each in result.warnings)]


def spending(usage: Usage) -> str:
    extras = [f"{usage.cached:,} more from the cache"] * bool(usage.cached)
    extras += [f"{usage.retries:,} retried"] * bool(usage.retries)
    requests = counted(usage.requests, "request") + (f" ({', '.join(extras)})" if extras else "")
    about = "about " if usage.estimated else ""
    tokens = f"{about}{usage.input_tokens:,} tokens in and {usage.output_tokens:,} out"
    cost = "cost unknown" if usage.cost is None else about + dollars(usage.cost)
    return f"{requests}, {tokens}, {cost}"


def fell_most(benchmark: BenchmarkResult) -> list[ItemResult]:
    fallen = [item for item in benchmark.items if (item.change or 0) < 0]
    fallen.sort(key=lambda item: (item.change, -item.weight, item.id))
    lost = [item for item in benchmark.items if item.became_unreadable]
    return fallen[:_FALLS_LISTED] + lost[:_FALLS_LISTED]


def fall(item: ItemResult) -> str:
    now = item.status if item.score is None else number(item.score, ".1f")
    return f"{number(item.baseline_score, '.1f')} to {now}"


def resume_hint(result: Result) -> str | None:
    if not (result.stopped or any(each.errors for each in result.benchmarks.values())):
        return None
    if not result.resumable:
        return "This run left nothing in a cache, so --eval-resume cannot continue it."
    return "To resume, run the same command with --eval-resume: it asks only for what is missing."


def _scope(benchmark: BenchmarkResult) -> Iterator[Fact]:
    if benchmark.data and benchmark.data.source in _UNOFFICIAL:
        yield Fact("data", _UNOFFICIAL[benchmark.data.source], caution=True)
    share = f"{benchmark.selected} of {counted(benchmark.available, 'item')}"
    if benchmark.partial:
        yield Fact("selection", f"{share}, chosen by -k, --deselect, --lf or an id", caution=True)
    elif benchmark.sample:
        if power := benchmark.sensitivity:
            needed = power.items_for_5_points
            beyond = ", more than there are" if needed > benchmark.available else ""
            drop = power.detectable_drop
            reach = f"a drop of about {drop:.0f} points" if drop < 100 else "hardly any drop"
            share += (
                f"; it could detect {reach}, and a 5-point drop needs about {needed} items{beyond}"
            )
        yield Fact("sample", share, caution=True)
    if stop := benchmark.early_stop:
        decided = f"decided after {stop.after} of {benchmark.selected} items"
        meaning = "the score's interval is the anytime-valid one, for what all of them would score"
        yield Fact("early stop", f"{decided}; {meaning}")


def _metric(metric: Metric) -> str:
    value, ends = number(metric.value, ".1f"), interval(metric.ci_low, metric.ci_high)
    figure = f"none: {metric.reason}" if value == "-" else value
    return (
        figure + (f" {ends}" if ends != "-" else "") + (f"; {metric.note}" if metric.note else "")
    )


def _baseline(benchmark: BenchmarkResult) -> Iterator[Fact]:
    if (change := benchmark.change) and change.paired:
        paired = f"on the {counted(change.paired, 'item')} that both runs scored"
        yield Fact("baseline", f"{change.baseline_model}, {number(change.baseline_score)} {paired}")


def _judging(benchmark: BenchmarkResult) -> Iterator[Fact]:
    if benchmark.served:
        yield Fact("served model", ", ".join(benchmark.served))
    if judge := benchmark.judge:
        served = f", served as {', '.join(judge.served)}" if judge.served else ""
        yield Fact("judge", judge.name + served)
    health = benchmark.judge_health
    if parts := [
        form.format(health[k]) for k, form in _HEALTH.items() if health.get(k) is not None
    ]:
        yield Fact("judge's health", ", ".join(parts))
