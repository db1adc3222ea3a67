"""The gates that say whether a run's figures can be trusted at all."""

import shlex
from collections import defaultdict
from collections.abc import Mapping, Sequence

from pytest_evalbench.decision.usable import MOST_EXCLUDED, MOST_SKIPPED, was_wrongly_skipped
from pytest_evalbench.records import BenchmarkResult, Gate
from pytest_evalbench.records.item import FILTERED, MISSING, SKIPPED_ITSELF
from pytest_evalbench.text import counted, listed

_MOST_REASONS_SHOWN = 3


def validity_gates(
    benchmarks: Mapping[str, BenchmarkResult],
    stopped: str | None,
    has_model: bool,
) -> list[Gate]:
    """Returns the gates on whether the run finished, and each benchmark is complete and valid."""
    ran = {name: each for name, each in benchmarks.items() if each.selected and not each.not_run}
    # A plain pytest run may skip all of its marked tests. Whoever names a model expects a result.
    if not ran and has_model:
        message = "no benchmark item was evaluated"
        return [Gate("the run is not empty", False, message, kind="validity", undecided=True)]

    gates = []
    if stopped:
        gates.append(Gate("the run finishes", False, stopped, kind="validity", undecided=True))
    for name, result in ran.items():
        # One cause gets one gate, so a benchmark that was only cut short adds none.
        only_cut_short = stopped and not result.complete and not result.errors
        if not only_cut_short and not result.is_ungated_part:
            gates.append(_benchmark_gate(name, result))
    return gates


def collection_gates(errors: Sequence[str]) -> list[Gate]:
    """Returns a missed gate if pytest could not collect a file, which may hold marked tests."""
    if not errors:
        return []
    message = listed(errors, most=_MOST_REASONS_SHOWN)
    return [Gate("the tests are collected", False, message, kind="validity", undecided=True)]


def whole_run_gates(benchmarks: Mapping[str, BenchmarkResult]) -> list[Gate]:
    """Returns a missed gate for each benchmark that is a part, or that stopped itself."""
    gates = []
    for name, result in benchmarks.items():
        if result.early_stop:
            cause = (
                f"{name} stopped itself after {result.early_stop.after} of {result.selected} items"
            )
        elif result.partial:
            cause = f"-k, --deselect, --lf, a path or an id chose the items of {name}"
        else:
            continue
        gates.append(Gate.not_checked(f"{name} ran in full", name, "validity", cause))
    return gates


def _benchmark_gate(name: str, result: BenchmarkResult) -> Gate:
    if not result.complete:
        message = f"incomplete: {_what_is_missing(result)}{_advice_on_filters(name, result)}"
    elif result.invalid:
        message = f"invalid: {result.invalid}"
    else:
        message = f"{result.scored} of {result.selected} items scored"
        if result.early_stop:
            message = f"all {result.early_stop.after} items that it took to decide were evaluated"
    passed = result.complete and not result.invalid
    title = f"{name} is complete and valid"
    return Gate(title, passed, message, name, kind="validity", undecided=not passed)


def _what_is_missing(result: BenchmarkResult) -> str:
    """Names the items that failed, under the most common reasons."""
    ids_by_reason = defaultdict(list)
    for item in result.items:
        if item.status == "error":
            ids_by_reason[item.reason].append(item.id)
    skips = [item for item in result.items if SKIPPED_ITSELF in item.properties]
    missing = [item for item in result.items if MISSING in item.properties]
    had_to_run = [item for item in result.items if was_wrongly_skipped(item)]
    if had_to_run and not (ids_by_reason or missing):
        first = had_to_run[0]
        return (
            f"{counted(len(had_to_run), 'critical or guarded test')} skipped all or a part of the "
            f"work, such as {first.id} ({first.skipped_in_part or first.reason})"
        )
    if skips and not (ids_by_reason or missing):
        return (
            f"{len(skips)} of {result.selected} tests were skipped, such as {skips[0].id} "
            f"({skips[0].reason}); at most {MOST_SKIPPED:.0%} may be"
        )
    if not ids_by_reason:
        not_run = f"{counted(result.skipped, 'item')} did not run"
        return f"{not_run}: {missing[0].reason}" if missing else not_run

    most_common = sorted(ids_by_reason.items(), key=lambda entry: len(entry[1]), reverse=True)
    reasons = []
    for reason, ids in most_common[:_MOST_REASONS_SHOWN]:
        reasons.append(f"{reason} ({listed(ids)})")
    return f"{result.errors} of {result.selected} items failed: {'; '.join(reasons)}"


def _advice_on_filters(name: str, result: BenchmarkResult) -> str:
    """Suggests excluding the prompts that a content filter blocked, since no retry gets past it."""
    options = []
    for item in result.items:
        if item.status == "error" and FILTERED in item.properties:
            options.append("--eval-exclude=" + shlex.quote(f"{name}[{item.id}]"))
    still_allowed = MOST_EXCLUDED * result.available - len(result.excluded)
    if not options or len(options) > still_allowed:
        return ""
    return f". To leave out what the filter blocks, add {' '.join(options)}"
