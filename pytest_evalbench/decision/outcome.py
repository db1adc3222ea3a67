"""Decides a run's outcome from its gates."""

from collections.abc import Sequence
from typing import Literal

from pytest_evalbench.records import Gate

Outcome = Literal["passed", "failed", "no verdict"]


def all_hold(gates: Sequence[Gate]) -> bool:
    return all(gate.passed for gate in gates)


def outcome_of(passed: bool, gates: Sequence[Gate]) -> Outcome:
    """A run has no verdict if every gate that it missed was missed for want of a result.

    `passed` is given apart from the gates, because a baseline records only that.
    """
    if passed:
        return "passed"
    missed = [gate for gate in gates if not gate.passed]
    return "no verdict" if missed and all(gate.undecided for gate in missed) else "failed"
