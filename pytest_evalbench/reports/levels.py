"""Says what a run has shown and what it has not, in the words that every report leads with."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from pytest_evalbench.records import BenchmarkResult, Gate
from pytest_evalbench.records.gate import QUALITY_GATES
from pytest_evalbench.results import Result

Level = Literal["passed", "inconclusive", "ungated", "undecided", "failed"]
WORST_FIRST: tuple[Level, ...] = ("failed", "undecided", "inconclusive", "passed", "ungated")
_ALWAYS_THERE = ("validity", "readability", "form")
_TITLES: dict[Level, str] = {
    "passed": "Passed",
    "inconclusive": "Inconclusive",
    "ungated": "Measured, not gated",
    "undecided": "No verdict",
    "failed": "Failed",
}


class Banner(NamedTuple):
    """The outcome of a whole run."""

    level: Level
    title: str
    not_shown: list[str]  # what the headline leaves unsaid


def banner(result: Result) -> Banner:
    level = _worst_level(result.gates, result)
    if level == "ungated" and not result.passed:
        level = "failed"
    return Banner(level, _TITLES[level], list(_not_shown(result)))


def notable_gates(result: Result) -> list[Gate]:
    """Returns the gates that failed, and those that the user asked for."""
    return [gate for gate in result.gates if not gate.passed or gate.kind not in _ALWAYS_THERE]


def level_of(gate: Gate, result: Result) -> Level:
    """Returns a gate's level. One that passes but says nothing of quality is "ungated"."""
    if not gate.passed:
        return "undecided" if gate.undecided else "failed"
    if gate.kind == "regression":
        benchmark = result.benchmarks.get(gate.benchmark or "")
        if benchmark and benchmark.change and benchmark.change.inconclusive:
            return "inconclusive"
    return "passed" if _is_about_quality(gate) else "ungated"


def benchmark_level(result: Result, name: str) -> Level:
    """Returns the worst level among a benchmark's gates."""
    gates = [gate for gate in result.gates if gate.benchmark == name]
    return _worst_level(gates, result)


def standing(result: Result, name: str) -> str:
    """Returns a word or two on how a benchmark fared at its gates."""
    benchmark = result.benchmarks[name]
    if benchmark.not_run or not benchmark.selected:
        return "not run"
    if benchmark.is_ungated_part:
        return "no gate applied"
    if not benchmark.complete:
        return "incomplete"
    if benchmark.invalid:
        return "invalid"
    assessment = benchmark.change.verdict if benchmark.change else None
    if assessment in ("regressed", "undecided"):
        return str(assessment)
    level = benchmark_level(result, name)
    word = {"ungated": "not gated", "undecided": "no verdict"}.get(level, level)
    if assessment == "changed" or (assessment and level not in ("failed", "undecided")):
        return f"{word}, {assessment}"
    return word


def fallen_topics(benchmark: BenchmarkResult) -> list[str]:
    """Returns the names of the topics whose scores fell beyond noise."""
    names = []
    for name, topic in benchmark.topics.items():
        if topic.change and topic.change.verdict == "regressed":
            names.append(name)
    return names


def _not_shown(result: Result) -> Iterator[str]:
    """Yields a sentence for each benchmark of which a reader might wrongly think that it passed."""
    has_gates = any(_is_about_quality(gate) for gate in result.gates)
    for name, benchmark in result.benchmarks.items():
        if benchmark.not_run:
            yield f"{name} did not run."
        elif benchmark.selected and has_gates and not _quality_gates(result, name):
            yield f"{name} has no threshold or baseline, so any score would pass."


def _worst_level(gates: Iterable[Gate], result: Result) -> Level:
    levels = {level_of(gate, result) for gate in gates}
    for level in WORST_FIRST:
        if level in levels:
            return level
    return "ungated"


def _quality_gates(result: Result, name: str) -> list[Gate]:
    return [gate for gate in result.gates if gate.benchmark == name and _is_about_quality(gate)]


def _is_about_quality(gate: Gate) -> bool:
    """Returns whether the gate is about how good the model is, not whether the run is sound."""
    return gate.kind in QUALITY_GATES
