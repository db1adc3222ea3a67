"""What a run has shown and what it has not, in the words that every report leads with."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from pytest_evalbench.results import BenchmarkResult, Gate, Result
from pytest_evalbench.text import counted

Level = Literal["passed", "inconclusive", "ungated", "failed"]
WORST_FIRST: tuple[Level, ...] = ("failed", "inconclusive", "passed", "ungated")
_TITLES: dict[Level, str] = {
    "passed": "Passed",
    "inconclusive": "Inconclusive",
    "ungated": "Measured, not gated",
    "failed": "Failed",
}


class Banner(NamedTuple):
    level: Level
    title: str
    shown: list[str]
    not_shown: list[str]


def banner(result: Result) -> Banner:
    level = _worst(result.gates, result)
    if level == "ungated" and not result.passed:
        level = "failed"
    shown, not_shown = [], []
    for name, benchmark in result.benchmarks.items():
        gates = [gate for gate in result.gates if gate.benchmark == name and _is_of_quality(gate)]
        shown += [f"{gate.name}." for gate in gates if gate.passed and gate.field]
        if change := benchmark.change:
            other = change.baseline_model
            if change.verdict == "cleared":
                shown.append(f"{name} is not {change.rule_out:g} points worse than {other}.")
            elif change.verdict in ("regressed", "worse", "improved"):
                way = "better" if change.verdict == "improved" else "worse"
                shown.append(f"{name} is {way} than {other}.")
            if change.inconclusive:
                missed = f"a drop of under about {change.detectable_drop:.1f} points"
                not_shown.append(
                    f"{name} is not shown to be safe: {missed} could have been missed."
                )
            elif change.verdict == "undecided":
                not_shown.append(f"On {name}, a drop of {change.rule_out:g} is not ruled out.")
        if benchmark.not_run:
            not_shown.append(f"{name} did not run.")
        elif benchmark.selected and not gates and result.gates:
            not_shown.append(f"{name} has no threshold or baseline, so any score would pass.")
        if (
            benchmark.selected
            and (benchmark.sample or benchmark.partial)
            and not benchmark.early_stop
        ):
            not_shown.append(
                f"{name} took {benchmark.selected} of {counted(benchmark.available, 'item')}."
            )
        shown += [f"On {name}, the topic {topic} fell." for topic in fallen_topics(benchmark)]
    return Banner(level, _TITLES[level], shown, not_shown)


def level_of(gate: Gate, result: Result) -> Level:
    """A gate that passes is "ungated" if it says nothing of how good the model is."""
    if not gate.passed:
        return "failed"
    change = result.benchmarks.get(gate.benchmark or "", BenchmarkResult()).change
    if gate.kind == "regression" and change and change.inconclusive:
        return "inconclusive"
    return "passed" if _is_of_quality(gate) else "ungated"


def benchmark_level(result: Result, name: str) -> Level:
    return _worst((gate for gate in result.gates if gate.benchmark == name), result)


def verdict(result: Result, name: str) -> str:
    """A word or two on one benchmark's gates."""
    benchmark = result.benchmarks[name]
    found = benchmark.change.verdict if benchmark.change else None
    if benchmark.not_run or not benchmark.selected:
        return "not run"
    if not benchmark.complete:
        return "incomplete"
    if benchmark.invalid:
        return "invalid"
    if found in ("regressed", "undecided"):
        return str(found)
    level = benchmark_level(result, name)
    word = "not gated" if level == "ungated" else level
    return ", ".join(filter(None, (word, found)))


def fallen_topics(benchmark: BenchmarkResult) -> list[str]:
    changes = {name: topic.change for name, topic in benchmark.topics.items()}
    return [name for name, change in changes.items() if change and change.verdict == "regressed"]


def _worst(gates: Iterable[Gate], result: Result) -> Level:
    levels = {level_of(gate, result) for gate in gates}
    return next((each for each in WORST_FIRST if each in levels), "ungated")


def _is_of_quality(gate: Gate) -> bool:
    return gate.kind in ("regression", "threshold")
