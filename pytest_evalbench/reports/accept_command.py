"""The command that accepts what made a run red, for every report to print."""

import shlex
from collections.abc import Iterable

from pytest_evalbench.decision.acceptance import ids_to_accept, misses_limit_on_tokens
from pytest_evalbench.results import Result

INTRODUCTION = "If that is meant, accept it (add --from RESULT.json for a run from another folder)"
_MOST_IDS = 200  # a shell takes only so long a line


def accept_command(result: Result) -> str | None:
    """Returns `None` if accepting cases into a baseline would not help."""
    if result.passed or not result.setup.get("baseline_file") or result.setup.get("against"):
        return None
    test_ids = []
    for name, benchmark in result.benchmarks.items():
        if not benchmark.has_cases or benchmark.invalid:
            continue
        missed = [gate for gate in result.gates if gate.benchmark == name and not gate.passed]
        if misses_limit_on_tokens(missed):
            return "evalbench accept --all"
        test_ids += [benchmark.node_id(name, each) for each in ids_to_accept(benchmark, missed)]
    return command_for(test_ids) if test_ids else None


def command_for(test_ids: Iterable[str]) -> str:
    words = list(test_ids)
    return shlex.join(["evalbench", "accept", *(words if len(words) <= _MOST_IDS else ["--all"])])
