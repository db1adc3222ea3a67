"""Parses and compares JSON that users and models wrote."""

import json
import math
from typing import Any

from pytest_evalbench.text import well_formed

MAX_DEPTH = 50


def parse_strict_json(text: str) -> Any:
    """Parses JSON that can be stored again. Raises `ValueError` for NaN, or for deep nesting."""
    try:
        value = json.loads(text, parse_constant=finite_number, parse_float=finite_number)
    except RecursionError:
        raise ValueError(f"nested more than {MAX_DEPTH} levels deep") from None
    validate_depth(value)
    # An escape such as \ud800 gives a lone surrogate, which no file can hold.
    return json.loads(well_formed(json.dumps(value, ensure_ascii=False)))


def finite_number(spelling: str) -> float:
    number = float(spelling)
    if not math.isfinite(number):
        raise ValueError(f"it holds {spelling}, which is not a finite number")
    return number


def same_json(first: Any, second: Any) -> bool:
    """Says whether two values are equal as JSON, in which `true` is not the number 1."""
    if isinstance(first, dict) and isinstance(second, dict):
        return first.keys() == second.keys() and all(same_json(first[k], second[k]) for k in first)
    if isinstance(first, list) and isinstance(second, list):
        return len(first) == len(second) and all(map(same_json, first, second))
    return isinstance(first, bool) == isinstance(second, bool) and bool(first == second)


def validate_depth(value: object) -> None:
    """Raises `ValueError` for JSON that is nested further than any real data."""
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        containers = [node for node in level if isinstance(node, dict | list)]
        if not containers:
            return
        level = []
        for container in containers:
            if isinstance(container, dict):
                level.extend(container.values())
            else:
                level.extend(container)
    raise ValueError(f"nested more than {MAX_DEPTH} levels deep")
