"""The check that an answer matches a pattern, which must not be able to hang the run."""

import re
import warnings
from typing import Any

from pytest_evalbench.benchmarks.checks.common import PlainCheck, got, quoted
from pytest_evalbench.datasets.cells import cell_text
from pytest_evalbench.models.base import Fault
from pytest_evalbench.records import Output

_MOST_SECONDS = 1
# `re` takes "{s}" or "{d}" as text, and the package `regex` as leave to match only roughly.
_ROUGH_MATCH = re.compile(r"(?<!\\)\{(?=[\d<=+,]*[deis][\ddeis<=+,]*[}:])")


class Regex(PlainCheck):
    def __init__(self, cell: Any) -> None:
        if isinstance(cell, list | dict):
            raise ValueError("it must be one pattern; in YAML, put quotes around it")
        self.expectation = cell_text(cell)
        try:
            with warnings.catch_warnings(action="ignore"):
                re.compile(self.expectation)  # the syntax is that of `re`
            search(self.expectation, "")
        except Exception as error:  # each package has its own errors
            raise ValueError(
                f"{quoted(self.expectation)} is not a valid pattern: {error}"
            ) from None

    def problem_with(self, output: Output) -> str | None:
        if search(self.expectation, output.text):
            return None
        return f"expected a match for {quoted(self.expectation)}, {got(output)}"


def search(pattern: str, text: str) -> bool:
    """Says whether the pattern is found. Raises a `Fault` if that takes too long to tell."""
    import regex  # unlike `re`, it can be given a timeout

    try:
        found = regex.search(_ROUGH_MATCH.sub(r"\\{", pattern), text, timeout=_MOST_SECONDS)
    except TimeoutError:
        cause = f"the pattern {quoted(pattern)} took over {_MOST_SECONDS} s on the answer"
        advice = r"Rewrite it without one repetition inside another, as in (\w+\s?)+"
        raise Fault("rejected", cause, advice=advice) from None
    return found is not None
