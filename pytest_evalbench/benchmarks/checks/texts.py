"""The checks on an answer's text.

Each is made from a cell, and raises `ValueError` for a bad one.
"""

import re
import unicodedata
from decimal import Decimal
from typing import Any, Protocol

from pytest_evalbench.datasets.cells import cell_text
from pytest_evalbench.json_values import parse_strict_json, same_json
from pytest_evalbench.records import Output
from pytest_evalbench.text import one_line, well_formed

_LONGEST_QUOTE = 200
_NUMBER = re.compile(
    r"""
    (?P<minus>(?<![\w)%])[-−][$€£]?)?      # a sign, but not the dash in "5-10" or "A-1"
    (?P<digits>
        (?:\d{1,3}(?:,\d{3})+(?!\d) | \d+)  # "1,250" or "1250"
        (?:\.\d+)? (?:[eE][-+]?\d{1,3}\b)?
      | (?<![\w.])\.\d+                     # ".5"
    )
    """,
    re.VERBOSE,
)
_DECIMAL_COMMA = re.compile(r"\D*\d[\d. ]*,(?:\d{1,2}|\d{4,})\D*")  # "3,5" or "1.250,00 €"
_SPACED_THOUSANDS = re.compile(r"\D*\d{1,3}(?:[\s'’]\d{3})+(?:[.,]\d+)?\D*")  # "1 250" or "1'250"
_NO_BREAK_SPACES = str.maketrans("\xa0\u202f", "  ")


class PlainCheck(Protocol):
    """A check that needs no judge."""

    expectation: Any  # as JSON. A case whose expectation has changed counts as edited.

    def problem_with(self, output: Output) -> str | None:
        """Returns what was expected and what came instead, or `None` if the check holds."""


class Equals:
    def __init__(self, cell: Any) -> None:
        self.expectation = cell_text(cell)
        self._structure = _object_or_list(self.expectation)

    def problem_with(self, output: Output) -> str | None:
        structure = None if self._structure is None else _object_or_list(output.text)
        if structure is not None:
            holds = same_json(structure, self._structure)
        else:
            holds = _bare(output.text) == _bare(self.expectation)
        return None if holds else f"expected {quoted(self.expectation)}, {got(output)}"


class Contains:
    def __init__(self, cell: Any) -> None:
        self.expectation = _texts(cell)

    def problem_with(self, output: Output) -> str | None:
        answer = _folded(output.text)
        missing = [quoted(text) for text in self.expectation if _folded(text) not in answer]
        if not missing:
            return None
        return f"expected it to contain {' and '.join(missing)}, {got(output)}"


class NotContains:
    def __init__(self, cell: Any) -> None:
        self.expectation = _texts(cell)

    def problem_with(self, output: Output) -> str | None:
        answer = _folded(output.text)
        present = [quoted(text) for text in self.expectation if _folded(text) in answer]
        if not present:
            return None
        return f"expected it not to contain {' or '.join(present)}, {got(output)}"


class Regex:
    def __init__(self, cell: Any) -> None:
        if isinstance(cell, list | dict):
            raise ValueError("it must be one pattern; in YAML, put quotes around it")
        self.expectation = cell_text(cell)
        try:
            self._pattern = re.compile(self.expectation)
        except (re.error, OverflowError, RecursionError) as error:
            raise ValueError(
                f"{quoted(self.expectation)} is not a valid pattern: {error}"
            ) from None

    def problem_with(self, output: Output) -> str | None:
        if self._pattern.search(output.text):
            return None
        return f"expected a match for {quoted(self.expectation)}, {got(output)}"


class Number:
    def __init__(self, cell: Any) -> None:
        text = cell_text(cell)
        if _DECIMAL_COMMA.fullmatch(text):
            raise ValueError(f"{quoted(text)} seems to have a decimal comma; write it with a point")
        if _SPACED_THOUSANDS.fullmatch(text):
            raise ValueError(f"{quoted(text)} could be one number or several; write only digits")
        number = last_number(text)
        if number is None:
            raise ValueError(f"{quoted(text)} has no number")
        self._number = number
        self.expectation = f"{number.normalize():f}"

    def problem_with(self, output: Output) -> str | None:
        number = last_number(output.text)
        if number == self._number:
            return None
        found = "no number" if number is None else one_line(str(number), 40)
        return f"expected {self.expectation}, got {found} in {quoted(output.as_text())}"


def last_number(text: str) -> Decimal | None:
    matches = list(_NUMBER.finditer(text))
    if not matches:
        return None
    sign = "-" if matches[-1]["minus"] else ""
    return Decimal(sign + matches[-1]["digits"].replace(",", ""))


def quoted(text: str) -> str:
    """Returns a text in quotes on one line. A long one keeps its start and its end."""
    if len(text) > _LONGEST_QUOTE:
        half = _LONGEST_QUOTE // 2
        text = f"{text[:half]} ... {text[-half:]}"
    return f'"{one_line(text)}"'


def got(output: Output) -> str:
    return f"got {quoted(output.as_text())}"


def _texts(cell: Any) -> list[str]:
    """Returns the texts of a list, or else the whole cell as one text."""
    members = cell
    if isinstance(cell, str):
        members = _object_or_list(cell)
        if not isinstance(members, list) or not all(isinstance(each, str) for each in members):
            members = [cell.strip()]
    elif not isinstance(cell, list):
        members = [cell]
    # Space inside a list's quotes is meant, as in [" no "].
    texts = [each if isinstance(each, str) else cell_text(each) for each in members]
    if "" in texts:
        raise ValueError("its list holds an empty text, which every answer contains")
    return [well_formed(text) for text in texts]


def _object_or_list(text: str) -> Any:
    if not text.lstrip().startswith(("{", "[")):
        return None
    try:
        return parse_strict_json(text)
    except ValueError:
        return None


def _folded(text: str) -> str:
    """Returns a text without the differences of letter case, and those that nobody can see."""
    text = text.replace("\r\n", "\n").translate(_NO_BREAK_SPACES)
    return unicodedata.normalize("NFC", text.casefold())


def _bare(text: str) -> str:
    return _folded(text).strip().removesuffix(".").rstrip()
