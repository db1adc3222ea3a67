"""Prints what the commands have to say."""

import sys


def print_text(text: str) -> None:
    """Prints as UTF-8 whatever the locale, since the output is often redirected to a file."""
    sys.stdout.buffer.write(text.encode())
