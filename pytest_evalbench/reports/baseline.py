"""A result cut down to what a comparison needs, laid out for a diff."""

import json
from typing import Any

from pytest_evalbench.results import Result

_BENCHMARK_KEYS = (
    *("title", "score", "ci_low", "ci_high", "available", "selected", "scored", "unreadable"),
    *("errors", "sample", "protocol", "parameters", "served", "judge", "deviations"),
)
_ITEM_KEYS = ("id", "status", "score", "weight", "verdicts")


def render(result: Result) -> str:
    """Without times, costs or transcripts, so that the same scores give the same file."""
    content = result.to_dict()
    kept = {name: content[name] for name in ("format", "model", "passed")}
    kept["benchmarks"] = {
        name: _slim(benchmark)
        for name, benchmark in sorted(content["benchmarks"].items())
        if benchmark["scored"]
    }
    return _lines(kept, levels=4) + "\n"


def _slim(benchmark: dict[str, Any]) -> dict[str, Any]:
    items = sorted(benchmark["items"], key=lambda item: (len(item["id"]), item["id"]))
    return {
        **{name: benchmark[name] for name in _BENCHMARK_KEYS},
        "data": {name: benchmark["data"][name] for name in ("source", "sha256")},
        "items": [{name: item[name] for name in _ITEM_KEYS if name in item} for item in items],
    }


def _lines(value: Any, levels: int) -> str:
    """JSON that is indented for `levels` levels, which gives each item one line."""
    if not (levels and value and isinstance(value, dict | list)):
        return json.dumps(value, allow_nan=False)
    if isinstance(value, dict):
        parts = [f"{json.dumps(key)}: {_lines(each, levels - 1)}" for key, each in value.items()]
    else:
        parts = [_lines(each, levels - 1) for each in value]
    opening, closing = "{}" if isinstance(value, dict) else "[]"
    inner = ",\n".join(parts).replace("\n", "\n  ")
    return f"{opening}\n  {inner}\n{closing}"
