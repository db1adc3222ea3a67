"""What pytest's side tells the engine about marked tests. All of it can be sent as JSON."""

from collections.abc import Sequence
from fnmatch import fnmatch
from pathlib import Path
from typing import Any, Literal, NamedTuple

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
    may_score: bool = True  # whether it can get at the fixture, and so call `score`
    missing: str | None = None  # why pytest did not collect it, if only the baseline has it


class Listing(NamedTuple):
    """All the marked tests that pytest found, before any were deselected."""

    tests: list[MarkedTest]
    is_whole: bool = True  # False if --lf skipped files, which could hold more
    problem: str | None = None  # the first marker that is wrong
    paths: tuple[str, ...] = ()  # the arguments that pytest collected them from
    root: str = ""  # the folder from which node ids start
    files: tuple[str, ...] = ()  # the node ids of the files that pytest looked into
    errors: tuple[str, ...] = ()  # a line for each file that could not be collected
    searched: tuple[str, ...] | None = None  # the paths that the user confined pytest to, in full
    ignored: tuple[str, ...] = ()  # the paths and patterns that the user took out of those

    def reaches(self, test_id: str) -> bool:
        """Says whether pytest would have come to this test, for all that the user asked."""
        file = Path(self.root, test_id.partition("::")[0])
        places = [str(place) for place in (file, *file.parents)]
        if any(fnmatch(place, pattern) for place in places for pattern in self.ignored):
            return False
        return self.is_whole and (self.searched is None or any(p in self.searched for p in places))


class MarkedRun(NamedTuple):
    """What happened when a marked test ran once."""

    ending: Literal["passed", "failed", "error", "skipped"]
    reason: str = ""
    traceback: str | None = None
    points: float | None = None  # what the test gave to `score`
    xfailed: bool = False  # the test itself says that it is expected to fail
    source: str | None = None  # the statement that failed
    prompt: str | None = None  # its first
    subjects: tuple[str, ...] = ()  # its prompts, of which the first says which case this is
    turns: tuple[dict[str, Any], ...] = ()  # what it recorded, each as `Reply.to_json` gives it
    seconds: float | None = None  # of its call, without the time that it waited for us
    skipped_subtest: str | None = None  # the reason, if a subtest was skipped
    wants_model: bool = False  # it, or that subtest, was skipped because no model is named


def subject_hashes(test_id: str, subjects: Sequence[str]) -> list[str]:
    """Returns a hash of each of a test's prompts. The first shows whether it has been edited."""
    return [digest([test_id, subject])[:16] for subject in subjects]
