"""Reads a stored run, with what an older format lacks and its answers still show."""

from dataclasses import replace
from datetime import date
from pathlib import Path

from pytest_evalbench import git
from pytest_evalbench.benchmarks.judging.tallies import MIN_VERDICTS
from pytest_evalbench.benchmarks.judging.two_games import doubt_from_games
from pytest_evalbench.benchmarks.summing_up import with_flaw_counts
from pytest_evalbench.errors import MergeConflict, UsageError
from pytest_evalbench.models.flaws import why_malformed
from pytest_evalbench.records import BenchmarkResult
from pytest_evalbench.records.gate import QUALITY_GATES
from pytest_evalbench.records.item import flaws_of
from pytest_evalbench.results import Result
from pytest_evalbench.results.baseline import with_answers
from pytest_evalbench.results.stored_run import StoredRun


def read_run(path: Path, shows_answers: bool = True) -> StoredRun:
    """Reads a result or a baseline. Raises `UsageError` if it cannot.

    Without `shows_answers`, the answers of public benchmarks are read only where gates need them.
    """
    result = Result.load(path)
    day = _day_of(result, path)
    try:
        if (
            shows_answers
            or result.format < 4
            or any(b.has_cases for b in result.benchmarks.values())
        ):
            result = with_answers(result, path)
    except MergeConflict:
        raise
    except UsageError as error:
        return StoredRun(result, path, day, answers_problem=str(error))
    benchmarks = {name: _with_flaws_from_answers(b) for name, b in result.benchmarks.items()}
    if result.format < 5:
        benchmarks |= {name: _with_doubt(benchmarks[name]) for name in _never_gated(result)}
    return StoredRun(replace(result, benchmarks=benchmarks), path, day)


def _day_of(result: Result, path: Path) -> str | None:
    """A baseline records no day, so it goes by its file, whose time a checkout renews."""
    day = result.started[:10] or git.day_committed(path)
    try:
        return day or date.fromtimestamp(path.stat().st_mtime).isoformat()
    except OSError:
        return None


def _with_flaws_from_answers(stored: BenchmarkResult) -> BenchmarkResult:
    """Finds the flaws of a run that was stored before they were recorded, if it has its answers."""
    evaluated = [item for item in stored.items if item.evaluated]
    if stored.malformed is not None or not all(item.replies for item in evaluated):
        return stored
    has_tools = bool(stored.parameters.get("tools"))
    items = []
    endings_are_known = False
    for item in stored.items:
        replies = []
        for reply in item.replies_of("model"):
            malformed = why_malformed(reply, item.prompt or "", has_tools)
            replies.append(replace(reply, malformed=malformed))
            endings_are_known = endings_are_known or reply.finish_reason is not None
        items.append(replace(item, flaws=flaws_of(replies)))
    counted = with_flaw_counts(replace(stored, items=tuple(items)))
    return counted if endings_are_known else replace(counted, cut_off=None)


def _never_gated(result: Result) -> list[str]:
    """Returns the benchmarks whose judge went untested even if it was in doubt."""
    if not result.gates or any(gate.kind == "baseline" for gate in result.gates):
        return []  # it is a baseline, or was stored as one
    gated = {gate.benchmark for gate in result.gates if gate.kind in QUALITY_GATES}
    return [name for name in result.benchmarks if name not in gated]


def _with_doubt(stored: BenchmarkResult) -> BenchmarkResult:
    """Finds what is suspicious in the verdicts of a run from before that was recorded."""
    judged = [item for item in stored.items if item.evaluated and "verdicts" in item.properties]
    if not stored.battles or stored.invalid or 2 * len(judged) < MIN_VERDICTS:
        return stored
    doubt = doubt_from_games(judged)
    return replace(stored, judge_doubt=doubt.unresolved) if doubt else stored
