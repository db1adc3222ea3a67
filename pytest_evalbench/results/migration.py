"""Knows how the formats of results and baselines differ, and brings each to today's records."""

import re
from collections.abc import Iterable
from typing import Any

from pytest_evalbench.records.item import FLAWS
from pytest_evalbench.records.observed import KINDS_WITH_CASES, TOKEN_COUNTS

FORMAT = 5

# The keys of an item that are its own fields, by format. Any other key is one of its properties.
# A property whose name is taken by a field is stored under "properties".
ITEM_KEYS = {
    1: {"id", "status", "score", "weight", "reason", "baseline_score"}
    | {"prompt", "reference", "ratings", "replies"}
}
ITEM_KEYS[2] = ITEM_KEYS[1] | {"properties", "baseline", "content_hash", "traceback", "counted"}
ITEM_KEYS[3] = ITEM_KEYS[2] | {
    *("output", "checks", "critical", "outside_sample", "samples", "sample_results"),
    *("blamed", "advice", "flaws", "copy_of"),
}
ITEM_KEYS[4] = ITEM_KEYS[3] | {
    *("cause", "passed", "guarded", "broken", "tries", "further_tries", "latency"),
    *TOKEN_COUNTS,
}
ITEM_KEYS[5] = ITEM_KEYS[4] | {
    *("pair", "samples_passed", "opponent_flaws", "former_hashes", "has_former_hash"),
    *("skipped_in_part", "edited"),
}

# Later formats took these names. In an earlier file, an added benchmark's property or metric may
# stand under one of them, and formats 3 and 4 then have our own value under `_DISPLACED`.
_LATER_ITEM_KEYS = ITEM_KEYS[4] - ITEM_KEYS[2]
_LATER_BENCHMARK_KEYS = {
    *("kind", "pass_fail", "flaky", "flaw_changes", *FLAWS),
    *("blamed", "critical_left_out", "no_longer_passing", *TOKEN_COUNTS),
    *("usual_spread", "left_out", "passed_over", "judge_doubt", "model_to_beat"),
    *("complete", "gate_warnings", "invalid_by_rules", "gone", "reused_under_tag"),
    "compares_replies",
}
_DISPLACED = "evalbench_fields"

# What formats up to 4 did not record, or did not tell apart.
_USUAL_SPREADS = {"EQ-Bench v2": 27, "EQ-Bench v2, German": 27, "GSM8K": 27, "MMLU-Pro": 47}
_GATE_WARNING = re.compile(
    r"--eval-rule-out=|the baseline has only |the judge was served as |a flaky case that |"
    r"\S+ items? had a malformed reply|more replies are |an item takes |"
    r"\S+ reaches \S+ only because"
)


def upgrade(content: dict[str, Any], version: int) -> None:
    """Changes a file's content, in place, to the shape of today's records."""
    for benchmark in content["benchmarks"].values():
        if version < 5:
            _restore_displaced(
                benchmark, _LATER_BENCHMARK_KEYS & benchmark.get("metrics", {}).keys()
            )
        has_cases = benchmark.get("kind") in KINDS_WITH_CASES
        items = [_read_item(item, version, has_cases) for item in benchmark["items"]]
        benchmark["items"] = items
        benchmark["gone"] = [
            _read_item(item, version, has_cases) for item in benchmark.get("gone", ())
        ]
        if version < 3 and any(item.get("content_hash") for item in items):
            benchmark["kind"] = "suite"
        if version < 4 and benchmark.get("invalid") and benchmark.get("judge"):
            benchmark["blamed"] = "judge"
        if version < 5:
            _tell_observations_apart(benchmark, content.get("setup", {}))
    for gate in content.get("gates", ()):
        if version == 1:
            gate["kind"] = _kind_of_format_1_gate(gate)
        if version < 3:
            gate["undecided"] = not gate["passed"] and _was_undecided(gate)
        if version < 4:
            _read_fields_from_words_of_gate(gate, content["benchmarks"])
        if version < 5 and gate["name"] == "the tests are collected":
            content["collection_errors"] = [gate["message"]]


def _read_item(stored: dict[str, Any], version: int, has_cases: bool) -> dict[str, Any]:
    own_keys = ITEM_KEYS[version]
    if version in (3, 4):
        _restore_displaced(stored, _LATER_ITEM_KEYS & stored.get("properties", {}).keys())
    item = {key: value for key, value in stored.items() if key in own_keys}
    other_properties = {key: value for key, value in stored.items() if key not in own_keys}
    item["properties"] = other_properties | item.get("properties", {})
    if item.get("baseline"):
        item["baseline"] = _read_item(item["baseline"], version, has_cases)
    if item.get("further_tries"):
        item["further_tries"] = [
            _read_item(each, version, has_cases) for each in item["further_tries"]
        ]
    if version < 4:
        read_fields_from_words(item)
        item["has_former_hash"] = bool(item.get("content_hash"))
    if version < 5 and has_cases and item.get("score") is not None:
        # Only the scores are kept, of which a failure's is 0.
        scores = item.get("samples") or [item["score"]]
        item.setdefault("passed", 0 not in scores)
        item["samples_passed"] = [bool(item["passed"] or each) for each in item.get("samples", ())]
    return item


def _restore_displaced(content: dict[str, Any], names: Iterable[str]) -> None:
    """Removes the benchmark's own values under these keys, and puts back any of ours."""
    for name in names:
        content.pop(name, None)
    content.update(content.pop(_DISPLACED, {}))


def _tell_observations_apart(benchmark: dict[str, Any], setup: dict[str, Any]) -> None:
    """Adds what it takes to decide on a benchmark of format 4 or earlier again."""
    if benchmark.get("title") in _USUAL_SPREADS:
        benchmark["usual_spread"] = _USUAL_SPREADS[benchmark["title"]]
    benchmark["gate_warnings"] = list(filter(_GATE_WARNING.match, benchmark.get("warnings", ())))
    if not (setup.get("against") and benchmark.get("change")):
        return
    known_flaws = list(benchmark.get("flaw_changes", ()))
    if benchmark.get("head_to_head"):
        has_its_replies = False
        for item in benchmark["items"]:
            theirs = [each for each in item.get("replies", ()) if each.get("role") == "against"]
            has_its_replies = has_its_replies or bool(theirs)
            if any(reply.get("malformed") for reply in theirs):
                item["opponent_flaws"] = ["malformed"]
        known_flaws = [flaw for flaw in known_flaws if flaw == "malformed" and has_its_replies]
    benchmark["model_to_beat"] = {"name": setup["against"], "known_flaws": known_flaws}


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
