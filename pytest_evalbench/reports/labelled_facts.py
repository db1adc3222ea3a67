"""The labelled facts that every report lists about a benchmark and about the whole run."""

from collections.abc import Iterator
from typing import NamedTuple

from pytest_evalbench.decision.sameness.gate import describe
from pytest_evalbench.models.setup import TITLES
from pytest_evalbench.records import FLAWS, LEAST_TOPIC, BenchmarkResult, Change, Metric
from pytest_evalbench.records.change import WHOLE_SCALE, Sensitivity
from pytest_evalbench.records.observed import EarlyStop, Resumed
from pytest_evalbench.reports import figures, games
from pytest_evalbench.reports.items import fell, movement
from pytest_evalbench.reports.levels import fallen_topics
from pytest_evalbench.results import Result
from pytest_evalbench.text import counted, listed

_UNOFFICIAL_DATA = {
    "starter": "the model-labelled starter set, not the official benchmark",
    "custom": "your own data, not the official benchmark",
}
_EARLY_STOP_MEANINGS = {
    "threshold": "the score's interval is the anytime-valid one, for what all would score",
    "drop": "its figures are of those alone, and stopping makes intervals approximate",
}
_DETAILED_METRICS = ("elo", "style_controlled")
_SHORT_RUN_ID = 8  # characters


class Fact(NamedTuple):
    label: str
    text: str
    caution: bool = False  # it changes what the score means
    detail: bool = False  # few readers need it


def benchmark_facts(benchmark: BenchmarkResult) -> list[Fact]:
    """Returns all that the score table leaves out about a benchmark."""
    if benchmark.not_run:
        return [Fact("not run", benchmark.not_run, caution=True)]
    if not benchmark.selected:
        return []
    facts = list(_scope_facts(benchmark))
    if benchmark.scored:
        facts += [_metric_fact(name, metric) for name, metric in benchmark.metrics.items()]
    facts += _repeat_facts(benchmark)
    flaws = [f"{getattr(benchmark, flaw)} {flaw}" for flaw in FLAWS if getattr(benchmark, flaw)]
    if flaws:
        facts.append(Fact("flawed replies", ", ".join(flaws).replace("_", " ")))
    facts += _comparison_facts(benchmark)
    if benchmark.no_longer_passing:
        text = f"these passed in the old baseline: {listed(benchmark.no_longer_passing, 50)}"
        facts.append(Fact("now failing", text, caution=True))
    facts += _model_and_judge_facts(benchmark)
    if benchmark.latency_p50 is not None:
        p50 = figures.number(benchmark.latency_p50)
        p95 = figures.number(benchmark.latency_p95)
        facts.append(Fact("latency", f"p50 {p50} s, p95 {p95} s", detail=True))
    facts += [Fact("note", note) for note in benchmark.notes]
    facts += [Fact("deviation", deviation, caution=True) for deviation in benchmark.deviations]
    facts += [Fact("warning", warning, caution=True) for warning in benchmark.warnings]
    return facts


def run_facts(result: Result) -> list[Fact]:
    """Returns what each role spent, and the run's warnings."""
    titles = {str(role): title for role, title in TITLES.items()}
    facts = []
    file, day = result.setup.get("baseline_file"), result.setup.get("baseline_date")
    if file:
        facts.append(Fact("compared with", f"{file}, from {day or 'an unknown date'}"))
    for role, usage in result.usage.items():
        facts.append(Fact(titles.get(role, role), figures.spending(usage)))
    if len(result.usage) > 1:
        facts.append(Fact("total cost", figures.total_cost(result.usage.values())))
    facts += [Fact("warning", warning, caution=True) for warning in result.warnings]
    return facts


def _scope_facts(benchmark: BenchmarkResult) -> Iterator[Fact]:
    """Yields the facts on which data, items and answers the score is based on."""
    if benchmark.data and benchmark.data.source in _UNOFFICIAL_DATA and not benchmark.has_own_items:
        yield Fact("data", _UNOFFICIAL_DATA[benchmark.data.source], caution=True)
    share = f"{benchmark.selected} of {counted(benchmark.available, 'item')}"
    if benchmark.partial:
        text = f"{share}, chosen by -k, --deselect, --lf, an id or a path"
        if benchmark.is_ungated_part:
            text += "; they ran as ordinary tests, and no gate was applied"
        yield Fact("selection", text, caution=True)
    elif benchmark.sample:
        text = share
        if benchmark.sensitivity and not benchmark.change:  # a change has a figure of its own
            text += f"; {_describe_sensitivity(benchmark.sensitivity, benchmark.available)}"
        yield Fact("sample", text, caution=True)
    if benchmark.is_run_by_pytest and benchmark.skipped:
        yield Fact("skipped", f"{counted(benchmark.skipped, 'test')}, left out", caution=True)
    outside = sum(item.outside_sample for item in benchmark.items)
    if outside:
        cases = counted(outside, "case")
        yield Fact("also run", f"{cases} that must always run; the figures leave them out")
    if benchmark.excluded:
        yield Fact("excluded", ", ".join(benchmark.excluded), caution=True)
    if benchmark.early_stop:
        yield _early_stop_fact(benchmark.early_stop, benchmark.selected)
    if benchmark.resumed:
        yield _resumed_fact(benchmark.resumed)


def _repeat_facts(benchmark: BenchmarkResult) -> Iterator[Fact]:
    repeats = max((len(item.samples) for item in benchmark.items), default=0)
    if repeats:
        yield Fact("repeats", f"up to {repeats} samples of an item, which scores their mean")
    if benchmark.flaky:
        items = counted(len(benchmark.flaky), "item")
        yield Fact(
            "flaky",
            f"{items} scored differently from one time to the next: {listed(benchmark.flaky, 10)}",
        )


def _describe_sensitivity(sensitivity: Sensitivity, available: int) -> str:
    if sensitivity.detectable_drop < WHOLE_SCALE:
        drop = f"a drop of about {sensitivity.detectable_drop:.0f} points"
    else:
        drop = "hardly any drop"
    needed = sensitivity.items_for_5_points
    text = f"it could detect {drop}, and a 5-point drop needs about {needed} items"
    if needed > available:
        text += ", more than there are"
    return text


def _early_stop_fact(stop: EarlyStop, selected: int) -> Fact:
    meaning = _EARLY_STOP_MEANINGS[stop.rule]
    text = f"the run stopped itself after {stop.after} of {selected} items; {meaning}"
    return Fact("early stop", text, caution=stop.rule == "drop")


def _resumed_fact(resumed: Resumed) -> Fact:
    run_id = resumed.run[:_SHORT_RUN_ID]
    origin = resumed.started or "an earlier release's cache"
    answers = counted(resumed.reused, "answer")
    text = f"continued the run {run_id} from {origin}, and reused {answers}"
    if resumed.finished:
        text += "; that run had finished, so these are the answers of the weights of that time"
    return Fact("resumed", text, caution=resumed.finished)


def _metric_fact(name: str, metric: Metric) -> Fact:
    text = figures.number(metric.value, ".1f")
    if text == figures.MISSING:
        text = f"none: {metric.reason}"
    else:
        text += metric.unit
    interval = figures.interval(metric.ci_low, metric.ci_high)
    if interval != figures.MISSING:
        text += f" {interval}"
    if metric.note:
        text += f"; {metric.note}"
    return Fact(metric.label, text, detail=name in _DETAILED_METRICS)


def _comparison_facts(benchmark: BenchmarkResult) -> Iterator[Fact]:
    """Yields the facts on the opponent, the baseline and what changed."""
    if benchmark.opponent:
        meaning = f"the score is the win rate against it, and 50 is level; {games.WEIGHTS}"
        yield Fact("opponent", f"{benchmark.opponent}; {meaning}")
    change = benchmark.change
    if change and benchmark.compares_replies:
        yield Fact("reference", change.baseline_model)
        yield Fact("changes", describe(change))
        return
    if change and change.paired and not benchmark.head_to_head:
        score = figures.number(change.baseline_score)
        paired = f"on the {counted(change.paired, 'item')} that both runs scored"
        yield Fact("baseline", f"{change.baseline_model}, {score} {paired}")
    edits = benchmark.edits
    if edits and (edits.new or edits.edited or edits.gone):
        counts = f"{edits.new} new, {edits.edited} edited, {edits.gone} gone"
        yield Fact(
            "suite's items" if benchmark.kind == "suite" else "cases",
            f"{counts}; the change in the score is of the others",
            caution=True,
        )
    if change and benchmark.complete and not benchmark.invalid:  # or else few falls say nothing
        weights = f"; {games.WEIGHTS}" if benchmark.head_to_head and benchmark.battles else ""
        yield Fact("changes", movement(benchmark) + weights)
        yield from _mismatch_facts(benchmark, change)
        yield from _small_topic_facts(benchmark)
    for name in fallen_topics(benchmark):
        topics = counted(len(benchmark.topics), "topic")
        fall = figures.change_of(benchmark.topics[name])
        text = f"{name} fell beyond noise, allowing for {topics}: {fall}"
        yield Fact("topic", text, caution=True)


def _mismatch_facts(benchmark: BenchmarkResult, change: Change) -> Iterator[Fact]:
    """Says why the change is not simply the difference of the two scores, where it is not."""
    if not benchmark.is_change_adjusted:
        return
    both_runs = [*benchmark.items, *(item.baseline for item in benchmark.items if item.baseline)]
    low, high = benchmark.score_range or (-100, 100)
    reasons = []
    if any(item.score is not None and not low <= item.score <= high for item in both_runs):
        reasons.append(f"clips item scores to {low:g} to {high:g}")
    if any(games.lacks_a_verdict(item) for item in both_runs):
        reasons.append("counts a game without a verdict as a heavy loss")
    elif change.rule_out and change.became_unreadable:
        reasons.append("counts a reply that became unreadable as 0")
    if change.paired < benchmark.scored:
        reasons.append("takes only the items that both runs scored")
    if change.rule_out and not benchmark.head_to_head and change.paired < benchmark.available:
        reasons.append("allows for these items having been easier or harder than the others")
    text = (
        f"the scores differ by {benchmark.plain_change:+.1f}, and the change is {change.mean:+.1f}"
    )
    why = " and ".join(reasons or ["pairs the items"])
    yield Fact("the difference", f"{text}, as it {why}", detail=True)


def _small_topic_facts(benchmark: BenchmarkResult) -> Iterator[Fact]:
    topics = {item.topic for item in benchmark.items if item.topic and item.evaluated}
    fallen = [item for item in benchmark.items if item.topic and fell(benchmark, item)]
    if benchmark.topics or len(topics) < 2 or not fallen:
        return
    spread = len({item.topic for item in fallen})
    yield Fact(
        "topics",
        f"each has under {LEAST_TOPIC} items, too few to rank; the falls are spread over {spread} "
        f"of the {len(topics)}",
    )


def _model_and_judge_facts(benchmark: BenchmarkResult) -> Iterator[Fact]:
    if benchmark.served:
        yield Fact("served model", ", ".join(benchmark.served))
    if benchmark.judge:
        text = benchmark.judge.name
        if benchmark.judge.served:
            text += f", served as {', '.join(benchmark.judge.served)}"
        yield Fact("judge", text)
    health = games.judges_health(benchmark.judge_health)
    if health:
        yield Fact("judge's health", health, detail=True)
