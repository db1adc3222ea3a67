"""Records as JSON, and back: the one place that knows how the formats differ."""

import json
import math
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

from pytest_evalbench.errors import UsageError
from pytest_evalbench.results.item import ItemResult
from pytest_evalbench.results.records import BenchmarkResult, Topic
from pytest_evalbench.text import well_formed

FORMAT = 2
# An item's other keys are its properties. Format 2 puts under "properties" any whose name is taken.
_ITEM_KEYS = {2: {each.name for each in fields(ItemResult)}}
_ITEM_KEYS[1] = _ITEM_KEYS[2] - {"properties", "baseline", "content_hash", "traceback", "counted"}
_ALWAYS_WRITTEN = ("id", "status", "score", "text")


def to_json(value: Any) -> Any:
    """Records as strict JSON values."""
    if isinstance(value, float) and not math.isfinite(value):
        return None
    if isinstance(value, dict):
        return {key: to_json(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [to_json(each) for each in value]
    if not is_dataclass(value):
        return value
    content = dict(vars(value))
    if isinstance(value, BenchmarkResult | Topic) and value.change is None:
        del content["change"]
    if isinstance(value, BenchmarkResult):
        content = {**value.numbers(), **content}
    elif isinstance(value, ItemResult):
        own = _ITEM_KEYS[FORMAT]
        content["replies"] = [without_blanks(vars(reply)) for reply in value.replies]
        content["properties"] = {k: v for k, v in value.properties.items() if k in own}
        free = {k: v for k, v in value.properties.items() if k not in own}
        content = without_blanks(content) | free
    return to_json(content)


def without_blanks(content: dict[str, Any]) -> dict[str, Any]:
    return {
        key: value
        for key, value in content.items()
        if key in _ALWAYS_WRITTEN or value not in (None, (), [], {})
    }


def read_result(path: str | Path) -> dict[str, Any]:
    """A file of any format, with the fields of today's records."""
    try:
        content = parse_json(Path(path).read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path}: not valid JSON in UTF-8: {error}") from None
    if not isinstance(content, dict) or not {"format", "benchmarks"} <= content.keys():
        raise UsageError(f"{path}: not a result file: it has no format or no benchmarks")
    if (version := content["format"]) not in list(_ITEM_KEYS):
        raise UsageError(f"{path}: has format {version!r}, and this release reads 1 to {FORMAT}")
    try:
        for benchmark in content["benchmarks"].values():
            benchmark["items"] = [_item(each, _ITEM_KEYS[version]) for each in benchmark["items"]]
        for gate in content.get("gates", ()) if version == 1 else ():
            gate["kind"] = _kind_of(gate)
    except (AttributeError, KeyError, TypeError):
        raise UsageError(f"{path}: not a result file: a benchmark lacks its items") from None
    return content


def parse_json(text: str) -> Any:
    return json.loads(text, parse_constant=_finite, parse_float=_finite, object_hook=_well_formed)


def _item(stored: dict[str, Any], own: set[str]) -> dict[str, Any]:
    item = {key: value for key, value in stored.items() if key in own}
    free = {key: value for key, value in stored.items() if key not in own}
    item["properties"] = free | item.get("properties", {})
    if item.get("baseline"):
        item["baseline"] = _item(item["baseline"], own)
    return item


def _kind_of(gate: dict[str, Any]) -> str | None:
    """Format 1 told gates apart by their names."""
    compares = gate["name"].endswith("does not regress")
    return "threshold" if gate.get("field") else "regression" if compares else None


def _well_formed(content: dict[str, Any]) -> dict[str, Any]:
    return {k: well_formed(v) if isinstance(v, str) else v for k, v in content.items()}


def _finite(spelling: str) -> float:
    if not math.isfinite(number := float(spelling)):
        raise ValueError(f"it holds {spelling}, which is not a finite number")
    return number
