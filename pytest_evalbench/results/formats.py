"""Converts records to JSON and back. This is the only module that knows how the formats differ."""

import json
import math
import re
from collections.abc import Iterable
from dataclasses import is_dataclass
from pathlib import Path
from typing import Any

from pytest_evalbench.errors import UsageError
from pytest_evalbench.json_values import finite_number
from pytest_evalbench.records import Check, ToolCall
from pytest_evalbench.records.benchmark import BenchmarkResult
from pytest_evalbench.records.item import FLAWS, ItemResult
from pytest_evalbench.records.observed import TOKEN_COUNTS, Topic
from pytest_evalbench.text import well_formed

FORMAT = 4

# The keys of an item that are its own fields, by format. Any other key is one of its properties.
# A property whose name is taken by a field is stored under "properties".
_ITEM_KEYS = {
    1: {"id", "status", "score", "weight", "reason", "baseline_score"}
    | {"prompt", "reference", "ratings", "replies"}
}
_ITEM_KEYS[2] = _ITEM_KEYS[1] | {"properties", "baseline", "content_hash", "traceback", "counted"}
_ITEM_KEYS[3] = _ITEM_KEYS[2] | {
    *("output", "checks", "critical", "outside_sample", "samples", "sample_results"),
    *("blamed", "advice", "flaws", "copy_of"),
}
_ITEM_KEYS[4] = _ITEM_KEYS[3] | {
    *("cause", "passed", "guarded", "broken", "tries", "further_tries", "latency"),
    *TOKEN_COUNTS,
}

# Formats 3 and 4 added these fields. An added benchmark may have used one of their names for a
# property or a metric. That value then keeps its key, and ours is stored under `_DISPLACED`.
_NEW_ITEM_KEYS = _ITEM_KEYS[FORMAT] - _ITEM_KEYS[2]
_NEW_BENCHMARK_KEYS = {
    *("kind", "pass_fail", "flaky", "flaw_changes", *FLAWS),
    *("blamed", "critical_left_out", "no_longer_passing", *TOKEN_COUNTS),
}
_NOT_IN_FORMAT_4 = (
    *("usual_spread", "left_out", "passed_over", "judge_doubt", "model_to_beat"),
    *("complete", "gate_warnings"),
)
_DISPLACED = "evalbench_fields"
_ALWAYS_WRITTEN = ("id", "status", "score", "text")


def to_json(value: Any) -> Any:
    """Converts a record, with all that it holds, to values that strict JSON allows."""
    if isinstance(value, float) and not math.isfinite(value):
        return None
    if isinstance(value, dict):
        return {key: to_json(member) for key, member in value.items()}
    if isinstance(value, list | tuple):
        return [to_json(member) for member in value]
    if isinstance(value, ItemResult):
        return to_json(_item_content(value))
    if isinstance(value, BenchmarkResult):
        return to_json(_benchmark_content(value))
    if isinstance(value, ToolCall):
        return to_json(value.content)
    if isinstance(value, Check):
        return without_blanks(vars(value))
    if isinstance(value, Topic):
        return to_json(_without_missing_change(value))
    if is_dataclass(value):
        return to_json(vars(value))
    return value


def without_blanks(content: dict[str, Any]) -> dict[str, Any]:
    """Leaves out the keys that have no value, apart from the few that are always written."""
    kept = {}
    for key, value in content.items():
        if key in _ALWAYS_WRITTEN or value not in (None, (), [], {}):
            kept[key] = value
    return kept


def read_result(path: str | Path) -> dict[str, Any]:
    """Returns the content of a result file of any format, in the shape of today's records."""
    try:
        content = parse_json(Path(path).read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path}: not valid JSON in UTF-8: {error}") from None
    if not isinstance(content, dict) or "format" not in content or "benchmarks" not in content:
        raise UsageError(f"{path}: not a result file: it has no format or no benchmarks")
    version = content["format"]
    if version not in range(1, FORMAT + 1):
        raise UsageError(f"{path}: has format {version!r}, and this release reads 1 to {FORMAT}")
    try:
        _upgrade(content, version)
    except (AttributeError, KeyError, TypeError):
        raise UsageError(f"{path}: not a result file: a benchmark lacks its items") from None
    return content


def parse_json(text: str) -> Any:
    """Parses JSON, refuses numbers that are not finite, and mends broken Unicode."""
    return json.loads(
        text, parse_constant=finite_number, parse_float=finite_number, object_hook=_well_formed
    )


def _without_missing_change(record: BenchmarkResult | Topic) -> dict[str, Any]:
    content = dict(vars(record))
    if record.change is None:
        del content["change"]
    return content


def _benchmark_content(benchmark: BenchmarkResult) -> dict[str, Any]:
    content = {**benchmark.numbers(), **_without_missing_change(benchmark)}
    for name in _NOT_IN_FORMAT_4:
        del content[name]
    for name in _NEW_BENCHMARK_KEYS & benchmark.metrics.keys():
        _displace(content, name, benchmark.metrics[name].value)
    return content


def _item_content(item: ItemResult) -> dict[str, Any]:
    # Most items have no use for most fields, so those are written only if they are set.
    own_keys = _ITEM_KEYS[FORMAT]
    content = {k: v for k, v in vars(item).items() if k in own_keys and v is not False}
    content["passed"] = item.passed
    content["replies"] = [without_blanks(vars(reply)) for reply in item.replies]
    answers = item.replies_of("model")
    if answers and answers[-1].output == item.output:
        del content["output"]
    content["properties"] = {k: v for k, v in item.properties.items() if k in own_keys}
    content = without_blanks(content)
    for name, value in item.properties.items():
        if name in _NEW_ITEM_KEYS:
            _displace(content, name, value)
        elif name not in own_keys:
            content[name] = value
    return content


def _displace(content: dict[str, Any], name: str, benchmarks_value: Any) -> None:
    """Gives a key to the benchmark's own value, and moves ours out of its way."""
    if name in content:
        content.setdefault(_DISPLACED, {})[name] = content[name]
    content[name] = benchmarks_value


def _restore_displaced(content: dict[str, Any], names: Iterable[str]) -> None:
    """Removes the benchmark's own values under these keys, and puts back any of ours."""
    for name in names:
        content.pop(name, None)
    content.update(content.pop(_DISPLACED, {}))


def _upgrade(content: dict[str, Any], version: int) -> None:
    """Changes a file's content, in place, to the shape of today's records."""
    for benchmark in content["benchmarks"].values():
        items = [_read_item(item, version) for item in benchmark["items"]]
        benchmark["items"] = items
        _restore_displaced(benchmark, _NEW_BENCHMARK_KEYS & benchmark.get("metrics", {}).keys())
        if version < 3 and any(item.get("content_hash") for item in items):
            benchmark["kind"] = "suite"
        if version < 4 and benchmark.get("invalid") and benchmark.get("judge"):
            benchmark["blamed"] = "judge"
    if version == 1:
        for gate in content.get("gates", ()):
            gate["kind"] = _kind_of_format_1_gate(gate)
    if version < 3:
        for gate in content.get("gates", ()):
            gate["undecided"] = not gate["passed"] and _was_undecided(gate)
    if version < 4:
        for gate in content.get("gates", ()):
            _read_fields_from_words_of_gate(gate, content["benchmarks"])


def _read_item(stored: dict[str, Any], version: int) -> dict[str, Any]:
    own_keys = _ITEM_KEYS[version]
    if version >= 3:
        _restore_displaced(stored, _NEW_ITEM_KEYS & stored.get("properties", {}).keys())
    item = {key: value for key, value in stored.items() if key in own_keys}
    other_properties = {key: value for key, value in stored.items() if key not in own_keys}
    item["properties"] = other_properties | item.get("properties", {})
    if item.get("baseline"):
        item["baseline"] = _read_item(item["baseline"], version)
    item["further_tries"] = [_read_item(each, version) for each in item.get("further_tries", ())]
    # A result of format 4 has such hashes too if its own baseline was older.
    item["has_former_hash"] = bool(item.get("content_hash")) and (version < 4 or "::" in item["id"])
    if version < 4:
        read_fields_from_words(item)
    return item


def read_fields_from_words(item: dict[str, Any]) -> None:
    """Gives an item the fields that formats up to 3 have only within their texts."""
    if item.get("status") == "error" and item.get("reason"):
        item["cause"] = re.sub(r"^(?:judge|model|model to beat): ", "", item["reason"])
    for reply in item.get("replies", ()):
        repeat = re.match(r"Sample (\d+)(?:, |$)", reply.get("label") or "")
        if repeat:
            reply["repeat"] = int(repeat[1])


def _read_fields_from_words_of_gate(gate: dict[str, Any], benchmarks: dict[str, Any]) -> None:
    if gate["message"].startswith("not checked: "):
        gate["cause"] = gate["message"].removeprefix("not checked: ")
    if gate.get("kind") != "cases":
        return
    is_critical = gate["name"].endswith("critical cases")
    gate["cases"] = "critical" if is_critical else "uncovered"
    gate["failed_ids"] = []
    for item in benchmarks[gate["benchmark"]]["items"]:
        failed = any(not check["passed"] for check in item.get("checks", ()))
        is_covered = not is_critical and item.get("baseline_score") is not None
        if failed and item.get("critical", False) == is_critical and not is_covered:
            gate["failed_ids"].append(item["id"])


def _kind_of_format_1_gate(gate: dict[str, Any]) -> str | None:
    if gate.get("field"):
        return "threshold"
    if gate["name"].endswith("does not regress"):
        return "regression"
    return None


def _was_undecided(gate: dict[str, Any]) -> bool:
    openings = ("not checked", "undecided", "incomplete", "invalid", "left as it was")
    return gate["name"].startswith("the run ") or str(gate["message"]).startswith(openings)


def _well_formed(content: dict[str, Any]) -> dict[str, Any]:
    for key, value in content.items():
        if isinstance(value, str):
            content[key] = well_formed(value)
    return content
