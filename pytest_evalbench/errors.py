"""The error for what the user must change before anything can run."""

from collections.abc import Iterable

from pytest_evalbench.text import one_line, without_ci_commands


class UsageError(ValueError):
    """A bad option, data file or baseline. Its message is one line that names the cause."""

    def __init__(self, message: str) -> None:
        super().__init__(without_ci_commands(one_line(message, limit=2000)))


class MergeConflict(UsageError):
    """A file that still has git's conflict markers."""


def suggest(name: str, known: Iterable[str], most: int = 30) -> str:
    """Returns a hint for someone who typed `name` where one of `known` belongs.

    The hint is the nearest match or, if none is near, a list of up to `most` choices.
    """
    import difflib

    choices = sorted(known)
    nearest = difflib.get_close_matches(name, choices, n=1)
    if nearest:
        return f"did you mean {nearest[0]}?"
    listed = choices[:most]
    if len(choices) > most:
        listed.append("...")
    return f"choose from {', '.join(listed)}"
