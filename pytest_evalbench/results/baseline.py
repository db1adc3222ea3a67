"""Writes and reads a baseline: a result without its bulk, and a file of answers beside it."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from pytest_evalbench.errors import UsageError
from pytest_evalbench.records.benchmark import BenchmarkResult
from pytest_evalbench.records.item import FLAWS, ItemResult, Key, evaluated_only
from pytest_evalbench.records.observed import TOKEN_COUNTS
from pytest_evalbench.results.formats import (
    parse_json,
    refuse_conflict_markers,
    to_json,
    without_blanks,
)
from pytest_evalbench.results.migration import FORMAT, read_fields_from_words
from pytest_evalbench.results.result import Result

# What a baseline keeps of a benchmark. None of these changes when one of its items does.
_CONDITIONS = (
    *("title", "kind", "pass_fail", "score_range", "sample", "excluded"),
    *("protocol", "parameters", "served", "judge"),
)
# A baseline of cases is merged by git, so it lacks these.
_TOTALS = (
    *("score", "ci_low", "ci_high", "available", "selected", "scored", "unreadable", "errors"),
    *("deviations", "opponent", "head_to_head", "tokens", *FLAWS, *TOKEN_COUNTS),
)
_BULKY_ITEM_FIELDS: dict[str, Any] = {  # each with the value that leaves it out
    **dict.fromkeys(("reason", "prompt", "reference", "counted", "output", "traceback")),
    **dict.fromkeys(("baseline", "baseline_score")),
    **dict.fromkeys(("tries", "latency", "advice", "skipped_in_part")),
    **dict.fromkeys(("guarded", "broken", "edited"), False),
    "further_tries": (),
    **dict.fromkeys(("pair", "former_hashes", "opponent_flaws"), ()),
    "ratings": {},
    "replies": (),
    "checks": (),
}
_REPLY_KEYS = (
    *("text", "label", "tool_calls", "repeat", "asked", "prompt"),
    *("invalid_call", "unknown_calls", "redacted", "reasoning_in_text"),
)
_INDENTED_LEVELS = 4  # down to the list of items, so that each item is one line of a diff


# The lines of a file of answers, by benchmark and id.
AnswerLines = dict[Key, dict[str, Any]]


def answers_path(baseline: Path) -> Path:
    name = baseline.stem if baseline.suffix.lower() == ".json" else baseline.name
    return baseline.with_name(f"{name}.answers.jsonl")


def render_baseline(result: Result) -> str:
    """Returns the baseline's text. It has no times or costs, so equal replies give equal files."""
    baseline: dict[str, Any] = {"format": FORMAT, "model": result.model, "label": result.label}
    if not any(benchmark.has_cases for benchmark in result.benchmarks.values()):
        baseline["passed"] = result.passed
    baseline["benchmarks"] = {}
    for name, benchmark in sorted(result.benchmarks.items()):
        if any(item.status == "scored" for item in benchmark.items):
            baseline["benchmarks"][name] = _without_bulk(benchmark)
    return _indented_json(baseline, _INDENTED_LEVELS) + "\n"


def answer_line(benchmark: str, item: ItemResult) -> dict[str, Any]:
    """Returns an item's line in the file of answers, but for the model's name."""
    replies = []
    for reply in item.replies_of("model"):
        content = {name: getattr(reply, name) for name in _REPLY_KEYS}
        content["label"] = reply.label or None
        if reply.cut_off:
            content |= {"finish_reason": reply.finish_reason, "cut_off_at": reply.cut_off_at}
        replies.append(without_blanks(content))
    line = {
        "format": FORMAT,
        "model": "",
        "benchmark": benchmark,
        "id": item.id,
        "score": item.score,
        "prompt": item.prompt,
        "replies": replies,
        "ratings": item.ratings,
        "counted": item.counted,
    }
    if item.failed_checks:
        line["checks"] = item.failed_checks
    if replies and item.output != item.replies_of("model")[-1].output:
        line["output"] = item.output
    converted: dict[str, Any] = to_json(line)
    return converted


def render_answers(model: str, lines: AnswerLines) -> str:
    return "".join(json.dumps(lines[key] | {"model": model}) + "\n" for key in sorted(lines))


def read_answer_lines(baseline: Path, model: str) -> AnswerLines:
    """Returns that model's lines from the file beside a baseline, or none if it is not there."""
    path = answers_path(baseline)
    if not path.is_file():  # up to format 4, any suffix gave way
        path = baseline.with_suffix(".answers.jsonl")
    if not path.is_file():
        return {}
    try:
        text = path.read_text(encoding="utf-8-sig")
        refuse_conflict_markers(path, text)
        lines = [parse_json(line) for line in text.split("\n") if line.strip()]
        return {(each["benchmark"], each["id"]): each for each in lines if each["model"] == model}
    except UsageError:
        raise
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from None
    except (ValueError, LookupError, TypeError, RecursionError):
        raise _damaged(path) from None


def with_answers(result: Result, baseline: Path) -> Result:
    """Returns a loaded baseline with the answers from the file beside it, if that file exists."""
    import pydantic

    lines = read_answer_lines(baseline, result.model)
    if not lines:
        return result
    validator = pydantic.TypeAdapter(ItemResult)

    def answered(name: str, item: ItemResult) -> ItemResult:
        line = lines.get((name, item.id))
        if line is None or line["score"] != item.score or item.replies:  # it is another run's
            return item
        if line.get("format", 1) < 4:
            read_fields_from_words(line)
        return _with_answer(item, validator.validate_python({**line, "status": "skipped"}))

    benchmarks = {}
    try:
        for name, benchmark in result.benchmarks.items():
            items = tuple(answered(name, item) for item in benchmark.items)
            benchmarks[name] = replace(benchmark, items=items)
    except (ValueError, AttributeError, LookupError, TypeError):
        raise _damaged(answers_path(baseline)) from None
    return replace(result, benchmarks=benchmarks)


def _damaged(path: Path) -> UsageError:
    return UsageError(f"{path}: it is not as --eval-update-baseline wrote it")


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
    keys = _CONDITIONS if benchmark.has_cases else (*_CONDITIONS, *_TOTALS)
    kept = {name: to_json(getattr(benchmark, name)) for name in keys}
    # Numbers are written as they are read back, so that accepting one item changes no other line.
    kept["score_range"] = benchmark.score_range and [float(end) for end in benchmark.score_range]
    kept["data"] = to_json(benchmark.data)
    if benchmark.data and benchmark.has_cases:
        kept["data"] = {"source": benchmark.data.source}
    elif benchmark.data:
        del kept["data"]["files"]
    items = sorted(evaluated_only(benchmark.items), key=lambda item: item.id)
    if benchmark.compares_replies:
        kept["compares_replies"] = True
    kept["items"] = [to_json(_line_of(item, benchmark.compares_replies)) for item in items]
    return kept


def _line_of(item: ItemResult, keeps_replies: bool) -> ItemResult:
    line = item.with_fields(weight=float(item.weight), **_BULKY_ITEM_FIELDS)
    if not keeps_replies:
        return line
    replies = tuple(replace(reply, latency=None, cost=None) for reply in item.replies_of("model"))
    return line.with_fields(replies=replies, output=item.output)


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
