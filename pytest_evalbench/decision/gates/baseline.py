"""The gate that says whether a run may be stored as the baseline."""

from collections.abc import Mapping, Sequence

from pytest_evalbench.decision.usable import why_not_working, why_unusable
from pytest_evalbench.records import BenchmarkResult, Gate
from pytest_evalbench.settings.thresholds import parse_figure

_TITLE = "the baseline is updated"


def baseline_gate(
    benchmarks: Mapping[str, BenchmarkResult],
    replaced: Mapping[str, BenchmarkResult],
    gates: Sequence[Gate],
    path: str,
) -> Gate:
    """`replaced` has the old baseline's benchmarks, and `gates` are the run's other gates."""
    problems = []
    for name, result in benchmarks.items():
        missed = [gate for gate in gates if gate.benchmark == name and not gate.passed]
        problem = _why_not_stored(result, replaced.get(name), missed)
        if problem:
            problems.append(f"{name}: {problem}")
    if not benchmarks:
        problems.append("nothing was scored")
    if not problems:  # such as a file of tests that could not be collected
        problems = [gate.message for gate in gates if not gate.benchmark and not gate.passed]
    if problems:
        return baseline_not_stored("; ".join(problems))
    return Gate(_TITLE, True, f"written to {path}", kind="baseline")


def baseline_not_stored(problem: str) -> Gate:
    return Gate(_TITLE, False, f"left as it was: {problem}", kind="baseline", undecided=True)


def _why_not_stored(
    result: BenchmarkResult, old: BenchmarkResult | None, missed: Sequence[Gate]
) -> str | None:
    unusable = why_unusable(result)
    if unusable:
        return unusable
    if any(item.critical and item.failed for item in result.items):
        return "a critical case failed"
    not_working = why_not_working(result)
    if not_working and old and not why_not_working(old):
        return f"{not_working}; to replace a working baseline with it, delete the file"
    if result.change and any(_is_comparison(gate) for gate in missed):
        return "it failed its comparison"
    return None


def _is_comparison(gate: Gate) -> bool:
    if gate.field:
        return parse_figure(gate.field).of_change
    return gate.kind in ("regression", "readability", "form")
