"""Prints what the commands have to say."""

import sys
from collections.abc import Iterable
from pathlib import Path

from pytest_evalbench.errors import UsageError
from pytest_evalbench.files import write_atomically
from pytest_evalbench.reports import label_sheet
from pytest_evalbench.text import without_ci_commands


def print_text(text: str) -> None:
    """Prints what people read, perhaps in the log of a CI job."""
    print_data(without_ci_commands(text))


def print_data(text: str) -> None:
    """Prints as UTF-8 whatever the locale, since the output is often redirected to a file."""
    sys.stdout.buffer.write(text.encode())


def write_output(output: Path, text: str, inputs: Iterable[Path]) -> None:
    """Writes the text to `output`. Raises `UsageError` if that fails or is one of the inputs."""
    if output.resolve() in [path.resolve() for path in inputs]:
        raise UsageError(
            f"--output: {output} is one of the files that are read; choose another path"
        )
    if label_sheet.has_labels(output):
        raise UsageError(f"--output: {output} has labels, which would be lost; choose another path")
    try:
        write_atomically(output, text)
    except OSError as error:
        raise UsageError(f"--output: cannot write {output}: {error.strerror}") from None
