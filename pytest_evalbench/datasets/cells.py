"""What every format shares: how columns are named, and what a cell holds."""

import ast
import json
import re
import warnings
from collections.abc import Callable
from typing import Any

_MAX_PYTHON_LITERAL = 100_000  # characters; Python's parser is not made for more


def column_name(typed: str) -> str:
    """Returns a column's normalised name: "Question ID" and "question-id" give "question_id"."""
    return re.sub(r"[\s_-]+", "_", typed.strip().lower())


def is_blank(cell: Any) -> bool:
    if isinstance(cell, str):
        return not cell.strip()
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
