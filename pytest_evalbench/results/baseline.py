"""Writes and reads a baseline: a result without its bulk, and a file of answers beside it."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from pytest_evalbench.errors import UsageError
from pytest_evalbench.records.benchmark import BenchmarkResult
from pytest_evalbench.records.item import FLAWS, ItemResult
from pytest_evalbench.records.observed import TOKEN_COUNTS
from pytest_evalbench.results.formats import parse_json, to_json, without_blanks
from pytest_evalbench.results.migration import FORMAT, read_fields_from_words
from pytest_evalbench.results.result import Result

_RUN_KEYS = ("model", "label", "passed")
_BENCHMARK_KEYS = (
    *("title", "score", "ci_low", "ci_high", "available", "selected", "scored", "unreadable"),
    *("errors", "sample", "protocol", "parameters", "served", "judge", "deviations", "excluded"),
    *("opponent", "head_to_head", "score_range", "tokens", "kind", "pass_fail"),
    *FLAWS,
    *TOKEN_COUNTS,
)
_BULKY_ITEM_FIELDS: dict[str, Any] = {  # each with the value that leaves it out
    **dict.fromkeys(("reason", "prompt", "reference", "counted", "output", "traceback")),
    **dict.fromkeys(("baseline", "baseline_score")),
    **dict.fromkeys(("tries", "latency", "advice")),
    **dict.fromkeys(("guarded", "broken", "edited"), False),
    "further_tries": (),
    **dict.fromkeys(("pair", "former_hashes", "opponent_flaws"), ()),
    "ratings": {},
    "replies": (),
    "checks": (),
}
_INDENTED_LEVELS = 4  # down to the list of items, so that each item is one line of a diff


class _AnswerKey(NamedTuple):
    """Identifies a stored answer. The model and the score keep another run's answers out."""

    model: str
    benchmark: str
    id: str
    score: float | None


def answers_path(baseline: Path) -> Path:
    return baseline.with_suffix(".answers.jsonl")


def render_baseline(result: Result) -> str:
    """Returns the baseline's text. It has no times or costs, so equal replies give equal files."""
    baseline = {"format": FORMAT, **{name: getattr(result, name) for name in _RUN_KEYS}}
    baseline["benchmarks"] = {}
    for name, benchmark in sorted(result.benchmarks.items()):
        if benchmark.scored:
            baseline["benchmarks"][name] = _without_bulk(benchmark)
    return _indented_json(baseline, _INDENTED_LEVELS) + "\n"


def render_answers(result: Result) -> str:
    """Returns the text of the file of answers, which has a line of JSON for each item."""
    lines = []
    for name, benchmark in sorted(result.benchmarks.items()):
        for item in sorted(benchmark.items, key=lambda item: _natural_order(item.id)):
            if item.evaluated:
                key = _AnswerKey(result.model, name, item.id, item.score)
                lines.append(json.dumps(to_json(_answer_line(key, item))) + "\n")
    return "".join(lines)


def with_answers(result: Result, baseline: Path) -> Result:
    """Returns a loaded baseline with the answers from the file beside it, if that file exists."""
    path = answers_path(baseline)
    if not path.is_file():
        return result
    answers = _read_answers(path)
    benchmarks = {}
    for name, benchmark in result.benchmarks.items():
        items = []
        for item in benchmark.items:
            stored = answers.get(_AnswerKey(result.model, name, item.id, item.score))
            if stored and not item.replies:
                item = _with_answer(item, stored)
            items.append(item)
        benchmarks[name] = replace(benchmark, items=tuple(items))
    return replace(result, benchmarks=benchmarks)


def _answer_line(key: _AnswerKey, item: ItemResult) -> dict[str, Any]:
    replies = []
    for reply in item.replies_of("model"):
        content: dict[str, Any] = {
            "text": reply.text,
            "label": reply.label or None,
            "tool_calls": reply.tool_calls,
        }
        content |= {"repeat": reply.repeat, "asked": reply.asked}
        content |= {"prompt": reply.prompt, "invalid_call": reply.invalid_call}
        content |= {"unknown_calls": reply.unknown_calls, "redacted": reply.redacted}
        if reply.cut_off:
            content["finish_reason"] = reply.finish_reason
        replies.append(without_blanks(content))
    line = {
        "format": FORMAT,
        **key._asdict(),
        "prompt": item.prompt,
        "replies": replies,
        "ratings": item.ratings,
        "counted": item.counted,
    }
    if item.failed_checks:
        line["checks"] = item.failed_checks
    if replies and item.output != item.replies_of("model")[-1].output:
        line["output"] = item.output
    return line


def _read_answers(path: Path) -> dict[_AnswerKey, ItemResult]:
    import pydantic

    validator = pydantic.TypeAdapter(ItemResult)
    answers = {}
    try:
        for text in path.read_text(encoding="utf-8-sig").split("\n"):
            if text.strip():
                line = parse_json(text)
                if line.get("format", 1) < 4:
                    read_fields_from_words(line)
                key = _AnswerKey(line["model"], line["benchmark"], line["id"], line["score"])
                answers[key] = validator.validate_python({**line, "status": "skipped"})
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from None
    except (ValueError, AttributeError, LookupError, TypeError, RecursionError):
        raise UsageError(f"{path}: it is not as --eval-update-baseline wrote it") from None
    return answers


def _with_answer(item: ItemResult, stored: ItemResult) -> ItemResult:
    return item.with_fields(
        prompt=stored.prompt,
        replies=stored.replies,
        output=stored.output,
        ratings=stored.ratings,
        counted=stored.counted,
        checks=item.checks or stored.checks,
    )


def _without_bulk(benchmark: BenchmarkResult) -> dict[str, Any]:
    kept = {name: to_json(getattr(benchmark, name)) for name in _BENCHMARK_KEYS}
    kept["data"] = to_json(benchmark.data)
    del kept["data"]["files"]
    kept["items"] = []
    for item in sorted(benchmark.items, key=lambda item: _natural_order(item.id)):
        kept["items"].append(to_json(item.with_fields(**_BULKY_ITEM_FIELDS)))
    return kept


def _natural_order(item_id: str) -> tuple[int, str]:
    """Sorts shorter ids first, so that 9 comes before 10."""
    return len(item_id), item_id


def _indented_json(value: Any, levels: int) -> str:
    """Returns JSON whose outer `levels` levels have one member on each line."""
    if levels == 0 or not value or not isinstance(value, dict | list):
        return json.dumps(value, allow_nan=False)
    members = []
    if isinstance(value, dict):
        opening, closing = "{", "}"
        for key, member in value.items():
            members.append(f"{json.dumps(key)}: {_indented_json(member, levels - 1)}")
    else:
        opening, closing = "[", "]"
        for member in value:
            members.append(_indented_json(member, levels - 1))
    indented = ",\n".join(members).replace("\n", "\n  ")
    return f"{opening}\n  {indented}\n{closing}"
