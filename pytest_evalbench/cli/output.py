"""Prints what the commands have to say."""

import sys

from pytest_evalbench.text import without_ci_commands


def print_text(text: str) -> None:
    """Prints what people read, perhaps in the log of a CI job."""
    print_data(without_ci_commands(text))


def print_data(text: str) -> None:
    """Prints as UTF-8 whatever the locale, since the output is often redirected to a file."""
    sys.stdout.buffer.write(text.encode())
