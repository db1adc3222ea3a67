"""A baseline: a result cut down for a diff, with the model's answers in a file beside it."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from pytest_evalbench.errors import UsageError
from pytest_evalbench.results.item import ItemResult
from pytest_evalbench.results.result import Result
from pytest_evalbench.results.stored import FORMAT, parse_json, to_json, without_blanks

_BENCHMARK_KEYS = (
    *("title", "score", "ci_low", "ci_high", "available", "selected", "scored", "unreadable"),
    *("errors", "sample", "protocol", "parameters", "served", "judge", "deviations", "excluded"),
    *("opponent", "head_to_head", "score_range", "tokens"),
)
_BULKY = (
    "reason",
    "baseline_score",
    "prompt",
    "reference",
    "ratings",
    "replies",
    "baseline",
    "counted",
)
_KEPT = ("prompt", "replies", "ratings", "counted")


def answers_path(baseline: Path) -> Path:
    return baseline.with_suffix(".answers.jsonl")


def render_baseline(result: Result) -> str:
    """Without times, costs or transcripts, so that the same replies give the same file."""
    content = result.to_dict()
    kept = {name: content[name] for name in ("format", "model", "label", "passed")}
    kept["benchmarks"] = {
        name: _slim(benchmark)
        for name, benchmark in sorted(content["benchmarks"].items())
        if benchmark["scored"]
    }
    return _lines(kept, levels=4) + "\n"


def render_answers(result: Result) -> str:
    lines = (
        {
            **_identity(result, name, item),
            "prompt": item.prompt,
            "replies": [
                without_blanks({"text": reply.text, "label": reply.label or None})
                for reply in item.replies
                if reply.role == "model"
            ],
            "ratings": item.ratings,
            "counted": item.counted,
        }
        for name, benchmark in sorted(result.benchmarks.items())
        for item in sorted(benchmark.items, key=lambda item: (len(item.id), item.id))
        if item.evaluated
    )
    return "".join(f"{json.dumps({'format': FORMAT, **to_json(line)})}\n" for line in lines)


def with_answers(result: Result, baseline: Path) -> Result:
    """Puts back the answers that were kept beside a baseline, if their file is there."""
    import pydantic

    path = answers_path(baseline)
    if not path.is_file():
        return result
    check = pydantic.TypeAdapter(ItemResult)
    kept = {}
    try:
        for text in filter(str.strip, path.read_text(encoding="utf-8-sig").split("\n")):
            line = parse_json(text)
            key = line["model"], line["benchmark"], line["id"], line["score"]
            kept[key] = check.validate_python({**line, "status": "skipped"})
    except (OSError, ValueError, LookupError, TypeError, RecursionError) as error:
        cause = getattr(error, "strerror", None) or "it is not as --eval-update-baseline wrote it"
        raise UsageError(f"{path}: {cause}") from None

    def restored(name: str, item: ItemResult) -> ItemResult:
        found = kept.get(tuple(_identity(result, name, item).values()))
        if item.replies or not found:
            return item
        return replace(item, **{name: getattr(found, name) for name in _KEPT})

    benchmarks = {
        name: replace(each, items=tuple(restored(name, item) for item in each.items))
        for name, each in result.benchmarks.items()
    }
    return replace(result, benchmarks=benchmarks)


def _identity(result: Result, benchmark: str, item: ItemResult) -> dict[str, Any]:
    """With the model and the score, so that another run's answers are not taken for these."""
    return {"model": result.model, "benchmark": benchmark, "id": item.id, "score": item.score}


def _slim(benchmark: dict[str, Any]) -> dict[str, Any]:
    items = sorted(benchmark["items"], key=lambda item: (len(item["id"]), item["id"]))
    return {
        **{name: benchmark[name] for name in _BENCHMARK_KEYS},
        "data": {name: value for name, value in benchmark["data"].items() if name != "files"},
        "items": [{k: v for k, v in item.items() if k not in _BULKY} for item in items],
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
