"""What pytest's side tells the engine about marked tests. All of it can be sent as JSON."""

from typing import Literal, NamedTuple

from pytest_evalbench.text import digest


class MarkedTest(NamedTuple):
    """A collected test, with what its markers say."""

    benchmark: str
    id: str  # its node id
    minimum: float | None = None
    topic: str | None = None
    critical: bool = False
    repeats: int | None = None
    has_positional_id: bool = False  # such as test_refund[case3]


class Listing(NamedTuple):
    """All the marked tests that pytest found, before any were deselected."""

    tests: list[MarkedTest]
    is_whole: bool = True  # False if --lf skipped files, which could hold more
    problem: str | None = None  # the first marker that is wrong
    paths: tuple[str, ...] = ()  # the arguments that pytest collected them from


class MarkedRun(NamedTuple):
    """What happened when a marked test ran once."""

    ending: Literal["passed", "failed", "error", "skipped"]
    reason: str = ""
    traceback: str | None = None
    points: float = 100.0
    xfailed: bool = False  # the test itself says that it is expected to fail
    prompt: str | None = None
    subject: str | None = None  # the part of the prompt that says which case this is
    answer: str | None = None
    notes: tuple[str, ...] = ()


def subject_hash(test_id: str, subject: str | None) -> str | None:
    """Returns what shows whether a test still asks what it asked in the baseline."""
    return None if subject is None else digest([test_id, subject])[:16]


def is_edited(old_hash: str | None, new_hash: str | None) -> bool:
    """A test that ended before it recorded its prompt is taken to be unchanged."""
    return old_hash is not None and new_hash is not None and old_hash != new_hash
