"""What every format shares: how columns are named, and what a cell holds."""

import ast
import json
import math
import re
import warnings
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from pytest_evalbench.errors import UsageError
from pytest_evalbench.json_values import parse_strict_json
from pytest_evalbench.text import listed, one_line, well_formed

_MAX_PYTHON_LITERAL = 100_000  # characters; Python's parser is not made for more


class MissingColumn(UsageError):
    """Raised for a file that has none of the columns `wanted`."""

    def __init__(self, path: Path, wanted: Sequence[str], found: Sequence[str]) -> None:
        self.wanted = wanted
        names = listed([one_line(name, 60) for name in found], most=30)
        super().__init__(f"{path}: no {' or '.join(wanted)} column; its columns are {names}")


class Doubtful(str):
    """A cell's text, which may not be what the user sees or typed. `doubt` says why."""

    doubt: str

    @classmethod
    def of(cls, text: str, doubt: str) -> "Doubtful":
        cell = cls(text)
        cell.doubt = doubt
        return cell


class Unquoted(str):
    """A member of a list in YAML that was typed as a number or a truth value is."""

    @property
    def value(self) -> Any:
        return json.loads(self.lower())


@lru_cache(maxsize=1024)  # every row of a large file has the same few
def column_name(typed: str) -> str:
    """Returns a column's normalised name: "Question ID" and "question-id" give "question_id"."""
    return re.sub(r"[\s_-]+", "_", typed.strip().lower())


def is_blank(cell: Any) -> bool:
    if isinstance(cell, str):
        return not cell.strip()
    if isinstance(cell, float):
        return math.isnan(cell)  # how pandas writes a missing value to JSON
    return cell is None


def literal(text: str) -> Any:
    """Parses a cell that holds JSON, or a Python literal as pandas saves one.

    Returns `None` for any other text.
    """
    parsers: list[Callable[[str], Any]] = [json.loads]
    if len(text) <= _MAX_PYTHON_LITERAL:
        parsers.append(ast.literal_eval)
    for parse in parsers:
        try:
            with warnings.catch_warnings(action="ignore"):
                return parse(text.strip())
        except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            continue
    return None


def structured(cell: Any) -> Any:
    """Returns the list or object in a cell, whether it is there as a value or as text.

    Returns `None` if the cell holds anything that JSON could not.
    """
    value = literal(cell) if isinstance(cell, str) else cell
    try:
        return parse_strict_json(json.dumps(value))
    except (TypeError, ValueError, RecursionError):
        return None


def cell_text(cell: Any) -> str:
    """Returns a cell as text, whether it came from a spreadsheet or as a value in JSON."""
    if not isinstance(cell, str):
        cell = json.dumps(cell, ensure_ascii=False)
    return well_formed(cell).replace("\r\n", "\n").strip()
