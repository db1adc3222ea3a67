"""The error for what the user must change before anything can run."""

from collections.abc import Iterable

from pytest_evalbench.text import one_line


class UsageError(ValueError):
    """A bad option, data file or baseline. Its message is one line that names the cause."""

    def __init__(self, message: str) -> None:
        super().__init__(one_line(message, limit=2000))


def suggest(name: str, known: Iterable[str], most: int = 30) -> str:
    """What to tell someone who typed `name` where one of `known` belongs."""
    import difflib

    choices = sorted(known)
    nearest = difflib.get_close_matches(name, choices, n=1)
    listed = ", ".join([*choices[:most], *["..."] * (len(choices) > most)])
    return f"did you mean {nearest[0]}?" if nearest else f"choose from {listed}"
