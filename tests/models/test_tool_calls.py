"""A tool call is never dropped."""

import pytest

from pytest_evalbench import Result
from pytest_evalbench.records import ToolCall
from tests.support import data
from tests.support.endpoint import JUDGE, calling, completion, events

TOOLS = [{"type": "function", "function": {"name": "refund"}}]
BOTH = (ToolCall("refund", {"order": 5}), ToolCall("refund", {"order": 6}))


def piece(name=None, arguments="", **more):
    call = {"function": {"name": name, "arguments": arguments}, **more}
    return {"choices": [{"delta": {"tool_calls": [call]}}]}


def item_of(result):
    return result.benchmarks["support"].items[0]


@pytest.fixture
def cases(here):
    return data.suite(
        here, 1, tools=lambda n: TOOLS, tool_calls=lambda n: [c.content for c in BOTH]
    )


@pytest.mark.parametrize(
    "response",
    [
        calling(("refund", {"order": 5}), ("refund", {"order": 6})),
        completion(None, "stop", tool_calls=[{"function": call.content} for call in BOTH]),
        events(
            *(piece("refund", index=0, id="a"), piece("refund", '{"order"', index=1, id="b")),
            *(piece(None, '{"order": 5}', index=0), piece(None, ": 6}", index=1)),
            finish="tool_calls",
        ),
        events(piece("refund", '{"order": 5}'), piece("refund", '{"order": 6}')),
        events(piece("refund", {"order": 5}, index=0), piece("refund", {"order": 6}, index=0)),
    ],
    ids=["plain", "parsed", "interleaved", "no index", "one index"],
)
def test_calls_are_kept_from_the_wire_to_the_cache_and_the_file(
    evaluate, endpoint, cases, response
):
    endpoint.behave = lambda call: response
    assert evaluate(cases=cases, json="r.json").passed
    assert endpoint.calls[0].body["tools"] == TOOLS
    assert item_of(Result.load("r.json")).output.tool_calls == BOTH
    assert item_of(evaluate(cases=cases, resume=True)).output.tool_calls == BOTH
    assert len(endpoint.calls) == 1


def test_arguments_that_are_not_json_stay_text_and_keys_are_redacted(evaluate, endpoint, cases):
    broken = [{"function": {"name": "refund", "arguments": '{"key": "sk-123456789'}}]
    endpoint.behave = lambda call: completion(None, "tool_calls", tool_calls=broken)
    item = item_of(evaluate(cases=cases, api_key="sk-123456789"))
    assert (item.score, item.output.tool_calls[0].arguments) == (0, '{"key": "[redacted]')


@pytest.mark.parametrize("calls", [[], [{"function": {"arguments": "{}"}}]])
def test_a_call_that_was_lost_on_the_way_is_a_fault(evaluate, endpoint, cases, calls):
    endpoint.behave = lambda call: completion("", "tool_calls", tool_calls=calls)
    assert item_of(evaluate(cases=cases)).status == "error"


@pytest.mark.parametrize("workers", ["-n0", "-n2"])
def test_a_function_gets_the_tools_and_gives_calls(pytester, run_pytest, cases, workers):
    pytester.makepyfile(
        tool_app="""
        def chat(messages, tools):
            name = tools[0]["function"]["name"]
            theirs = {"id": "1", "function": {"name": name, "arguments": '{"order": 6}'}}
            return {"tool_calls": [{"name": name, "arguments": {"order": 5}}, theirs]}
        """
    )
    run = run_pytest("--model=py:tool_app:chat", f"--eval-cases={cases}", workers)
    (reply,) = run.json["benchmarks"]["support"]["items"][0]["replies"]
    assert (run.ret, reply["tool_calls"]) == (0, [call.content for call in BOTH])


def test_a_function_that_takes_no_tools_is_reported(evaluate, cases):
    found = evaluate(model=lambda messages: "No.", cases=cases).benchmarks["support"]
    assert "no parameter named tools" in found.deviations[0]


@pytest.mark.parametrize("stored", [False, True])
@pytest.mark.parametrize(("order", "judged"), [(5, False), (6, True)])
def test_answers_are_equal_only_if_their_calls_are(evaluate, endpoint, here, stored, order, judged):
    def behave(call):
        if call.kind != "judge":
            return calling(("refund", {"order": order if call.model == "new" else 5}))
        return None

    endpoint.behave = behave
    options = {"suite": data.suite(here, 2, tools=lambda n: TOOLS), "judge": JUDGE}
    evaluate(against="old", baseline="b.json", update_baseline=True, **options)
    found = evaluate(model="new", against="b.json" if stored else "old", **options)
    assert found.benchmarks["support"].scored == 2
    shown = [call.prompt for call in endpoint.of("judge") if "Prompt" in call.prompt]
    assert bool(shown) == judged
    assert not judged or ('refund({"order": 5})' in shown[0] and '{"order": 6}' in shown[0])
