"""What all checks share: their interface, and how they read lists and quote texts."""

import re
from abc import ABC, abstractmethod
from typing import Any

from pytest_evalbench.datasets.cells import cell_text, structured
from pytest_evalbench.json_values import parse_strict_json
from pytest_evalbench.records import Check, Output
from pytest_evalbench.text import one_line, well_formed

_LONGEST_QUOTE = 200
_FENCED = re.compile(r"```(?:[\w-]*[ \t\r]*\n|json\b)?(.*)```", re.DOTALL | re.IGNORECASE)
# Such as ['a'], [a, b], ["a", "b] or "a", "b". But [INST] is a text.
_MEANT_AS_A_LIST = re.compile(r"""\[\s*["'“‘]|\[[^\]]*[,;][^\]]*\]?\Z|["“][^"”]*["”]\s*,\s*["“]""")


class PlainCheck(ABC):
    """A check that needs no judge. Making one from a bad cell raises `ValueError`."""

    expectation: Any  # as JSON. A case whose expectation has changed counts as edited.

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.expectation!r})"  # identical rows are told by this

    @property
    def expected(self) -> str:
        """What has to hold, as the reports show it."""
        return cell_text(self.expectation)

    @abstractmethod
    def problem_with(self, output: Output) -> str | None:
        """Returns what was expected and what came instead, or `None` if the check holds."""

    def comparable(self, output: Output) -> str | None:
        """Returns the answer in the form of `expected`, if the two can be held side by side."""
        return None

    def apply(self, name: str, output: Output) -> Check:
        problem = self.problem_with(output)
        if problem is None:
            return Check(name, True, expected=self.expected)
        return Check(name, False, problem, self.expected, self.comparable(output))


def quoted(text: str) -> str:
    """Returns a text in quotes on one line. A long one keeps its start and its end."""
    if len(text) > _LONGEST_QUOTE:
        half = _LONGEST_QUOTE // 2
        text = f"{text[:half]} ... {text[-half:]}"
    return f'"{one_line(text)}"'


def got(output: Output) -> str:
    return f"got {quoted(output.as_text())}"


def without_fence(text: str) -> str:
    fenced = _FENCED.fullmatch(text.strip())
    return fenced[1] if fenced else text


def object_or_list(text: str) -> Any:
    if not text.lstrip().startswith(("{", "[")):
        return None
    try:
        return parse_strict_json(text)
    except ValueError:
        return None


def texts_or_whole_cell(cell: Any) -> list[str]:
    """Returns the texts of a list, or else the whole cell as one text."""
    members = cell
    if isinstance(cell, str):
        members = object_or_list(cell)
        if not isinstance(members, list) or not all(isinstance(each, str) for each in members):
            members = [cell.strip()]
    elif not isinstance(cell, list):
        members = [cell]
    if None in members:
        raise ValueError("its list has a member without a value; put quotes around each text")
    # Space inside a list's quotes is meant, as in [" no "].
    texts = [each if isinstance(each, str) else cell_text(each) for each in members]
    if "" in texts:
        raise ValueError("its list holds an empty text, which every answer contains")
    return [well_formed(text) for text in texts]


def list_of_texts(cell: Any) -> list[str]:
    """Also takes a list of numbers, or one as Python prints it. It refuses a broken list."""
    if isinstance(cell, str) and isinstance(structured(cell), list):
        return texts_or_whole_cell(structured(cell))
    refuse_broken_list(cell)
    return texts_or_whole_cell(cell)


def refuse_broken_list(cell: Any) -> None:
    if is_broken_list(cell):
        raise ValueError(
            f"{quoted(cell)} looks like a list, but is no JSON list of texts; write "
            '["one", "two"], or put it into such a list if it is meant as one text'
        )


def is_broken_list(cell: Any) -> bool:
    if not isinstance(cell, str) or not _MEANT_AS_A_LIST.match(cell.strip()):
        return False
    return texts_or_whole_cell(cell) == [well_formed(cell.strip())]
