"""Replies that show a broken deployment, whatever they score."""

import json
import shutil
from pathlib import Path

import pytest

from pytest_evalbench import Result
from pytest_evalbench.models.flaws import why_malformed
from pytest_evalbench.records import Reply
from tests.support import data
from tests.support.endpoint import completion

CALL = '<tool_call>{"name": "refund"}</tool_call>'


@pytest.mark.parametrize(
    ("text", "prompt", "found"),
    [
        ("Yes.<|im_end|>", "", "<|im_end|>"),
        ("Yes.</s><s>[INST]", "", "</s>"),
        ("Yes.<｜end▁of▁sentence｜>", "", "end▁of"),
        ("Yes.<end_of_turn>", "", "end_of_turn"),
        ("Caf\ufffd", "", "decoded"),
        (CALL, "", "unparsed"),
        ("So. " + "and so on, " * 80, "", "over and over"),
        ("!" * 120, "", "over and over"),
        ("It ends with <|im_end|>.", "What is <|im_end|>?", None),
        ("Write `</s>`, or\n```\n[INST]\n```", "", None),
        ("It was <s>5</s> 4.", "", None),
        ("Caf\ufffd is damaged.", "What is Caf\ufffd?", None),
        ("\n".join(f"| {n} | the same words |" for n in range(200)), "", None),
    ],
)
def test_what_is_malformed(text, prompt, found):
    reason = why_malformed(Reply(text), prompt, has_tools=True)
    assert found in reason if found else reason is None


def test_a_cut_off_reply_and_a_call_without_tools_are_sound():
    for text in ("Caf\ufffd", "```\n<|im_end|>", CALL):
        assert why_malformed(Reply(text, finish_reason="length"), "", has_tools=False) is None


def leaking(every=1):
    def behave(call):
        leaks = call.model == "my-model" and call.number % every == 0
        return data.ratings() + "\n<|im_end|>" * leaks

    return behave


def gate_on_form(result):
    return next(gate for gate in result.gates if gate.name.endswith(" stays well-formed"))


@pytest.mark.parametrize("every", [1, 17])
@pytest.mark.parametrize("other", [{"baseline": "b.json"}, {"against": "old"}], ids=str)
def test_a_leak_fails_even_a_run_that_could_stop_early(evaluate, endpoint, here, other, every):
    questions = data.questions(here, 171)
    evaluate(questions, baseline="b.json", update_baseline=True)
    endpoint.behave = leaking(every)
    result = evaluate(questions, rule_out=10, **other)
    assert [gate for gate in result.gates if not gate.passed] == [gate_on_form(result)]
    assert "<|im_end|>" in gate_on_form(result).message
    assert result.benchmarks["eq_bench"].early_stop


def test_a_leak_that_the_baseline_had_too_passes_and_a_limit_decides(evaluate, endpoint, here):
    questions = data.questions(here, 20)
    endpoint.behave = leaking()
    assert "20 items had a malformed" in evaluate(questions).benchmarks["eq_bench"].warnings[0]
    evaluate(questions, baseline="b.json", update_baseline=True)
    (here / "b.answers.jsonl").unlink()
    assert evaluate(questions, baseline="b.json").passed
    assert evaluate(questions, against="old", max="eq_bench.malformed=20").passed
    assert not evaluate(questions, against="old", max="eq_bench.malformed=19").passed


@pytest.mark.parametrize("against", ["old", "old.json"])
def test_a_leak_fails_head_to_head(evaluate, endpoint, here, against):
    options = {"suite": data.suite(here, 10), "judge": "j"}
    evaluate(model="old", against="older", json="old.json", **options)
    endpoint.behave = lambda call: "Yes.</s>" if call.model == "my-model" else None
    assert not gate_on_form(evaluate(against=against, **options)).passed


def test_a_released_baseline_is_read_for_flaws_if_its_answers_were_kept(evaluate, here):
    for file in Path(__file__).parents[1].glob("formats/baseline-2.*"):
        shutil.copy(file, here)
    options = {"baseline": "baseline-2.json", "limit": 2, "judge": "judge"}
    assert set(evaluate(**options).benchmarks["eq_bench"].flaw_changes) == {"malformed", "empty"}
    (here / "baseline-2.answers.jsonl").unlink()
    result = evaluate(**options)
    assert (result.passed, result.benchmarks["eq_bench"].flaw_changes) == (True, {})


def test_a_rise_in_cut_off_replies_only_warns(evaluate, endpoint, here):
    cut_off = completion(data.ratings(), "length")
    endpoint.behave = lambda call: cut_off if call.model == "my-model" else None
    result = evaluate(data.questions(here, 10), against="old", json="r.json")
    found = json.loads((here / "r.json").read_text())["benchmarks"]["eq_bench"]
    assert (result.passed, found["cut_off"], found["malformed"], found["empty"]) == (True, 10, 0, 0)
    assert any("more replies are cut off" in warning for warning in found["warnings"])
    assert Result.load("r.json") == result
