"""Converts records to JSON and back, in today's format."""

import json
import math
import re
from dataclasses import is_dataclass
from pathlib import Path
from types import NoneType
from typing import Any

from pytest_evalbench.errors import MergeConflict, UsageError
from pytest_evalbench.json_values import finite_number
from pytest_evalbench.records import Check, Output, ToolCall
from pytest_evalbench.records.benchmark import BenchmarkResult
from pytest_evalbench.records.item import ItemResult
from pytest_evalbench.records.observed import Topic
from pytest_evalbench.results.migration import FORMAT, ITEM_KEYS, upgrade
from pytest_evalbench.text import well_formed

_IF_A_LOG = "; if it is another tool's log, make a result of it with evalbench import"
_BLANKS: tuple[Any, ...] = ((), [], {})
_ALWAYS_WRITTEN = {"id", "status", "score", "text"}
_WRITTEN_EVEN_IF_FALSE = {*_ALWAYS_WRITTEN, "passed"}
_SET_EVEN_IF_ZERO = {int, float, str}
_PLAIN = {str, int, bool, NoneType}


def to_json(value: Any) -> Any:
    """Converts a record, with all that it holds, to values that strict JSON allows."""
    if type(value) in _PLAIN:
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, dict):
        return {k: v if type(v) in _PLAIN else to_json(v) for k, v in value.items()}
    if isinstance(value, list | tuple):
        return [to_json(member) for member in value]
    if isinstance(value, ItemResult):
        return to_json(_item_content(value))
    if isinstance(value, BenchmarkResult):
        return to_json({**value.numbers(), **_without_missing_change(value)})
    if isinstance(value, ToolCall):
        return to_json(value.content)
    if isinstance(value, Output):
        return to_json({"tool_calls": (), **without_blanks(vars(value))})
    if isinstance(value, Check):
        return without_blanks(vars(value))
    if isinstance(value, Topic):
        return to_json(_without_missing_change(value))
    if is_dataclass(value):
        return to_json(vars(value))
    return value


def without_blanks(content: dict[str, Any]) -> dict[str, Any]:
    """Leaves out the keys that have no value, apart from the few that are always written."""
    return {
        key: value
        for key, value in content.items()
        if value or key in _ALWAYS_WRITTEN or (value is not None and value not in _BLANKS)
    }


def read_result(path: str | Path) -> dict[str, Any]:
    """Returns the content of a result file of any format, in the shape of today's records."""
    try:
        text = Path(path).read_text(encoding="utf-8-sig")
        refuse_conflict_markers(path, text)
        content = parse_json(text)
    except UsageError:
        raise
    except OSError as error:
        advice = _IF_A_LOG if isinstance(error, IsADirectoryError) else ""
        raise UsageError(f"{path}: {error.strerror}{advice}") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path}: not valid JSON in UTF-8: {error}{_IF_A_LOG}") from None
    if not isinstance(content, dict) or "format" not in content or "benchmarks" not in content:
        raise UsageError(f"{path}: not a result file: it has no format or no benchmarks{_IF_A_LOG}")
    version = content["format"]
    if version not in range(1, FORMAT + 1):
        raise UsageError(f"{path}: has format {version!r}, and this release reads 1 to {FORMAT}")
    try:
        upgrade(content, version)
    except (AttributeError, KeyError, TypeError):
        raise UsageError(f"{path}: not a result file: a benchmark lacks its items") from None
    return content


def refuse_conflict_markers(path: str | Path, text: str) -> None:
    start = f"\n{text}".find("\n<<<<<<<")
    if start >= 0:
        line = text.count("\n", 0, start) + 1
        raise MergeConflict(
            f"{path}, line {line}: it has git's conflict markers. Keep one line for each item, or "
            "take either side and run evalbench accept again"
        )


def parse_json(text: str) -> Any:
    """Parses JSON, refuses numbers that are not finite, and mends broken Unicode."""
    decoder = _MENDING_DECODER if _SURROGATE.search(text) else _DECODER
    return decoder.decode(text)


def _without_missing_change(record: BenchmarkResult | Topic) -> dict[str, Any]:
    content = dict(vars(record))
    if record.change is None:
        del content["change"]
    return content


def _item_content(item: ItemResult) -> dict[str, Any]:
    # Most items have no use for most fields, so those are written only if they are set.
    own_keys = ITEM_KEYS[FORMAT]
    content = {
        key: value
        for key, value in vars(item).items()
        if (value or type(value) in _SET_EVEN_IF_ZERO or key in _WRITTEN_EVEN_IF_FALSE)
        and key in own_keys
    }
    content["replies"] = [without_blanks(vars(reply)) for reply in item.replies]
    answers = item.replies_of("model")
    if answers and answers[-1].output == item.output:
        content.pop("output", None)
    content["properties"] = {k: v for k, v in item.properties.items() if k in own_keys}
    other_properties = {k: v for k, v in item.properties.items() if k not in own_keys}
    return without_blanks(content) | other_properties


def _well_formed(content: dict[str, Any]) -> dict[str, Any]:
    for key, value in content.items():
        if isinstance(value, str):
            content[key] = well_formed(value)
    return content


_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_DECODER = json.JSONDecoder(parse_constant=finite_number, parse_float=finite_number)
_MENDING_DECODER = json.JSONDecoder(
    parse_constant=finite_number, parse_float=finite_number, object_hook=_well_formed
)
