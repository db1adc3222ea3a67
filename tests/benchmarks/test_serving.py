"""`serving`, against a sound server and against ones that lack something."""

import json

import pytest

from pytest_evalbench.datasets.store import BUNDLED
from tests.support.endpoint import calling, completion, error, events

CASES = [
    json.loads(line)
    for line in (BUNDLED / "serving/cases.jsonl").read_text(encoding="utf-8").splitlines()
]
ANSWERS = {
    "stops-after-a-sum": "5",
    "writes-an-object": '{"city": "Oslo", "days": 3}',
    "writes-a-list": '{"numbers": [1, 2, 3]}',
}


def sound(call):
    body = call.body
    said = [message["content"] for message in body["messages"] if message["role"] != "system"]
    (case,) = [
        each
        for each in CASES
        if said == [m["content"] for m in each.get("messages", [{"content": each.get("prompt")}])]
    ]
    if "response_format" in body:
        return '{"country": "Norway"}'
    if "stop" in body:
        return "apple birch cedar"
    if "tool_choice" in body:
        return calling(("get_weather", {"city": "Oslo"}))
    if body["stream"]:
        piece = {"index": 0, "function": {"name": "get_weather", "arguments": '{"city": "Rome"}'}}
        return events({"choices": [{"delta": {"tool_calls": [piece]}}]}, finish="tool_calls")
    if case.get("tool_calls"):
        return calling(*((each["name"], each["arguments"]) for each in case["tool_calls"]))
    return ANSWERS.get(case["id"]) or str(case.get("contains", "Hello."))


def test_a_sound_server_passes_every_case(evaluate, endpoint):
    endpoint.behave = sound
    result = evaluate("serving")
    assert result.passed and result.benchmarks["serving"].scored == 22


@pytest.mark.parametrize(
    "reply", ["Hello.", error(400, "That is not implemented.")], ids=["ignores", "refuses"]
)
@pytest.mark.parametrize(
    ("is_asked_for", "feature"),
    [
        (lambda call: "Make both calls" in call.prompt, "parallel tool calls"),
        (lambda call: "response_format" in call.body, "response_format"),
        (lambda call: "tool_choice" in call.body, "tool_choice"),
        (lambda call: "stop" in call.body, "stop"),
        (lambda call: call.body["stream"], "streamed tool calls"),
    ],
)
def test_a_missing_feature_is_named_and_the_rest_is_sound(
    evaluate, endpoint, is_asked_for, feature, reply
):
    endpoint.behave = lambda call: reply if is_asked_for(call) else sound(call)
    result = evaluate("serving")
    (failed,) = [item for item in result.benchmarks["serving"].items if not item.passed]
    assert feature in failed.failure and feature in result.headline
    assert "The rest is sound: it passed the other 21 cases" in result.headline


@pytest.mark.parametrize(
    "text",
    [
        "Hm.\n</think>\nParis",
        "<think>\n\n</think>\nParis",
        "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>final<|message|>Paris",
    ],
)
def test_reasoning_left_in_the_reply_names_the_parser(evaluate, endpoint, text):
    endpoint.behave = lambda call: text if "France" in call.prompt else sound(call)
    result = evaluate("serving")
    assert not result.passed and "reasoning parser" in result.headline


def test_a_stop_string_may_end_a_reply_within_its_reasoning(evaluate, endpoint):
    stopped = completion("", reasoning_content="I am to write apple birch cedar ")
    endpoint.behave = lambda call: stopped if "stop" in call.body else sound(call)
    assert evaluate("serving").passed
