"""The record of a gate."""

from dataclasses import dataclass
from typing import Literal

GateKind = Literal[
    "validity", "threshold", "regression", "readability", "form", "cases", "baseline", "output"
]
QUALITY_GATES = ("regression", "threshold", "cases")  # the others ask only if the run is sound


@dataclass(frozen=True)
class Gate:
    """One condition that a run must meet, which pytest reports as a test."""

    name: str
    passed: bool
    message: str
    benchmark: str | None = None
    field: str | None = None
    minimum: float | None = None
    maximum: float | None = None
    kind: GateKind | None = None
    value: float | None = None
    """Of a threshold's field."""
    undecided: bool = False
    """It was missed for want of a result, and says nothing of the model."""
    cause: str | None = None
    """Why it could not be checked."""
    cases: Literal["critical", "guarded", "uncovered", "lost"] | None = None
    """Which cases it is about."""
    failed_ids: tuple[str, ...] = ()
    """Those of them that failed it."""
    but_for_cut_off: bool = False
    """Whether it was missed, and would hold but for replies that our own cap cut off."""

    @classmethod
    def not_checked(cls, name: str, benchmark: str, kind: GateKind, cause: str) -> "Gate":
        message = f"not checked: {cause}"
        return cls(name, False, message, benchmark, kind=kind, undecided=True, cause=cause)
