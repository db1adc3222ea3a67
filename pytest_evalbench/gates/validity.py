"""Whether a run's figures can be trusted at all."""

import shlex
from collections import defaultdict
from collections.abc import Mapping

from pytest_evalbench.results import BenchmarkResult, Gate
from pytest_evalbench.text import counted

_SHOWN = 5
FILTERED = "filtered"  # the property of an item that a content filter failed
MOST_EXCLUDED = 0.05  # of a benchmark's items


def unusable(result: BenchmarkResult) -> str | None:
    """Why a result cannot be held against a threshold or another run, if it cannot."""
    if result.partial:
        return "-k, --deselect, --lf or an id chose the items"
    if result.score is None:
        return "nothing was scored"
    if not result.complete:
        return "the run is incomplete"
    return "the run is invalid" if result.invalid else None


def unusable_as_baseline(result: BenchmarkResult) -> str | None:
    return "the run stopped itself early" if result.early_stop else unusable(result)


def run_gates(benchmarks: Mapping[str, BenchmarkResult], stopped: str | None) -> list[Gate]:
    run = {name: each for name, each in benchmarks.items() if each.selected and not each.not_run}
    if not run:
        return [
            Gate("the run is not empty", False, "no benchmark item was evaluated", kind="validity")
        ]
    # One cause gets one gate: a benchmark that was only cut short has nothing to add.
    gates = [Gate("the run finishes", False, stopped, kind="validity")] if stopped else []
    for name, result in run.items():
        if not stopped or result.complete or result.errors:
            gates.append(_validity_gate(name, result))
    return gates


def _validity_gate(name: str, result: BenchmarkResult) -> Gate:
    if not result.complete:
        problem = f"incomplete: {_failures(result)}{_way_out(name, result)}"
    else:
        problem = f"invalid: {result.invalid}" if result.invalid else ""
    message = problem or f"{result.scored} of {result.selected} items scored"
    return Gate(f"{name} is complete and valid", not problem, message, name, kind="validity")


def _failures(result: BenchmarkResult) -> str:
    by_reason = defaultdict(list)
    for item in result.items:
        if item.status == "error":
            by_reason[item.reason].append(item.id)
    named = [
        f"{reason} ({', '.join(ids[:_SHOWN])}{', ...' if len(ids) > _SHOWN else ''})"
        for reason, ids in sorted(by_reason.items(), key=lambda entry: -len(entry[1]))[:3]
    ]
    if not named:
        return f"{counted(result.skipped, 'item')} did not run"
    return f"{result.errors} of {result.selected} items failed: {'; '.join(named)}"


def _way_out(name: str, result: BenchmarkResult) -> str:
    """No retry gets a prompt past a content filter."""
    blocked = [
        item.id for item in result.items if item.status == "error" and FILTERED in item.properties
    ]
    if not 0 < len(blocked) <= MOST_EXCLUDED * result.available - len(result.excluded):
        return ""
    options = " ".join(f"--eval-exclude={shlex.quote(f'{name}[{each}]')}" for each in blocked)
    return f". To leave out what the filter blocks, add {options}"
