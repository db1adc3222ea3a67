"""Invalid calls, conversations that hold calls, and errors that are about tools."""

import re

import pytest

from pytest_evalbench.models.prices import _list_price
from tests.support import data
from tests.support.endpoint import calling, completion, error, events

SCHEMA = {"type": "object", "properties": {"order": {"type": "integer"}}}
TOOL = {"type": "function", "function": {"name": "refund", "parameters": SCHEMA}}
TALK = [
    {"role": "user", "content": "Prompt 1"},
    {"role": "assistant", "tool_calls": [{"name": "look", "arguments": {}}, {"name": "refund"}]},
    {"role": "tool", "name": "refund", "content": "Refunded."},
    {"role": "tool", "content": "Found."},
]


@pytest.fixture
def ask(evaluate, here):
    def call(count=1, options=None, **cells):
        row = {"prompt": "Prompt 1", "tools": [TOOL], "not_contains": "x"} | cells
        if "messages" in cells:
            del row["prompt"]
        result = evaluate(
            cases={"c": data.write_lines(here / "c.jsonl", [row] * count)}, **options or {}
        )
        return result, result.benchmarks["c"].items[0]

    return call


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (
            error(
                400, "Failed to call a function.", code="tool_use_failed", failed_generation="<f>"
            ),
            "<f>",
        ),
        (error(500, "error parsing tool call: raw='out of credit', err=EOF"), "err=EOF"),
        (error(500, "The model produced output that does not match the expected format"), "format"),
        (completion(None, "function_call_filter: MALFORMED_FUNCTION_CALL"), "MALFORMED"),
        (
            events({"error": {"message": "Tool call validation failed", "status_code": 400}}),
            "validation",
        ),
    ],
)
def test_an_invalid_call_is_the_models_answer(ask, endpoint, reply, words):
    endpoint.behave = lambda call: reply if call.attempt == 1 else calling(("refund", {}))
    _, item = ask()
    assert (item.score, "malformed" in item.flaws, len(endpoint.calls)) == (0, True, 1)
    assert words in item.failure


def test_without_tools_such_an_error_is_the_servers(ask, endpoint):
    endpoint.behave = lambda call: (
        error(500, "Failed to parse input at pos 0") if call.attempt == 1 else None
    )
    assert ask(tools=None)[1].score == 100


def test_invented_ids_suit_mistral_and_reach_their_results(ask, endpoint):
    ask(messages=TALK)
    _, asked, first, second = endpoint.calls[0].body["messages"]
    ids = [call["id"] for call in asked["tool_calls"]]
    assert [second["tool_call_id"], first["tool_call_id"]] == ids
    assert len(set(ids)) == 2 and all(re.fullmatch("[a-z0-9]{9}", each) for each in ids)


@pytest.mark.parametrize(
    ("is_right", "refusal"),
    [
        (
            lambda turn: len(turn["tool_calls"][0]["id"]) == 9,
            "Tool call id was x but must be a-z, A-Z, 0-9, with a length of 9.",
        ),
        (
            lambda turn: "extra_content" in turn["tool_calls"][0],
            "Function call is missing a thought_signature in functionCall parts.",
        ),
        (
            lambda turn: "reasoning_content" in turn,
            "The reasoning_content in the thinking mode must be passed back to the API.",
        ),
        (
            lambda turn: "reasoning_details" not in turn,
            "'messages.1' : property 'reasoning_details' is unsupported",
        ),
    ],
)
def test_a_conversation_is_adapted_to_its_provider(ask, endpoint, is_right, refusal):
    endpoint.behave = lambda call: (
        None if is_right(call.body["messages"][1]) else error(400, refusal)
    )
    turn = {"role": "assistant", "tool_calls": [{"id": "toolu_0123456789", "name": "refund"}]}
    result, item = ask(messages=[TALK[0], turn | {"reasoning_details": [{"data": "x"}]}, TALK[2]])
    _, asked, answered = endpoint.calls[-1].body["messages"]
    assert (item.score, len(endpoint.calls), len(result.benchmarks["c"].deviations)) == (100, 2, 1)
    assert answered["tool_call_id"] == asked["tool_calls"][0]["id"]


def test_a_rows_reasoning_is_sent_and_changes_no_hash_or_key(ask, endpoint):
    _, plain = ask(messages=TALK, options={"cache_tag": "t"})
    talk = [TALK[0], TALK[1] | {"reasoning_content": "Hm."}, *TALK[2:]]
    result, item = ask(messages=talk, options={"cache_tag": "t"})
    assert (item.id, item.content_hash, result.usage["model"].cached) == (
        plain.id,
        plain.content_hash,
        1,
    )
    ask(messages=talk)
    assert endpoint.calls[-1].body["messages"][1]["reasoning_content"] == "Hm."


@pytest.mark.parametrize("streams", [False, True])
def test_a_replys_message_has_what_its_provider_needs(pytester, endpoint, streams):
    signed = {"extra_content": {"google": {"thought_signature": "sig"}}}
    call = {
        "id": "c1",
        "type": "function",
        "function": {"name": "refund", "arguments": "{}"},
        **signed,
    }
    block = {"type": "reasoning.text", "index": 0, "text": "Hm.", "signature": "s"}
    whole = {"tool_calls": [call], "reasoning_content": "Hm.", "reasoning_details": [block]}
    pieces = [
        {"reasoning_content": "H", "reasoning_details": [block | {"text": "H", "signature": None}]},
        {"reasoning_content": "m.", "reasoning_details": [block | {"text": "m."}]},
        {"tool_calls": [{"index": 0, **call}]},
    ]
    stream = events(*({"choices": [{"delta": piece}]} for piece in pieces), finish="tool_calls")
    endpoint.behave = lambda _: stream if streams else completion(None, "tool_calls", **whole)
    pytester.makepyfile(f"""
        import pytest
        @pytest.mark.evalbench("shop")
        def test_it(evalbench):
            reply = evalbench.ask("Hi", extra_body={{"top_k": 3}})
            assert reply.message == {{"role": "assistant", "content": None, **{whole}}}
    """)
    assert pytester.runpytest("--model=m", f"--eval-api-url={endpoint.url}", ".").ret == 0
    assert (endpoint.calls[0].body["top_k"], "extra_body" in endpoint.calls[0].body) == (3, False)


@pytest.mark.parametrize(
    "tool",
    [
        {"name": "refund", "input_schema": SCHEMA},
        {"type": "custom", "name": "refund", "input_schema": SCHEMA},
        {"name": "refund", "inputSchema": SCHEMA, "annotations": {}},
        {"type": "function", "name": "refund", "parameters": SCHEMA},
    ],
)
def test_a_tool_in_another_form_is_converted(ask, endpoint, tool):
    ask(tools=[tool])
    assert endpoint.calls[0].body["tools"] == [TOOL]


@pytest.mark.parametrize(
    "refusal",
    [
        error(400, "Invalid schema for function 'get_temperature': 'temperature' is required."),
        error(400, "Invalid schema for function 'list_streams'."),
        error(400, "'stream' is not of type 'object', nor is max_tokens", param="tools"),
    ],
)
def test_a_bad_tool_changes_no_parameter(ask, endpoint, refusal):
    endpoint.behave = lambda call: refusal
    assert (ask()[1].status, len(endpoint.calls)) == ("error", 1)


@pytest.mark.parametrize(
    "refusal",
    [
        error(404, "No endpoints found that support tool use."),
        error(500, "tools param requires --jinja flag"),
        error(400, "gemma3:4b does not support tools"),
    ],
)
def test_a_deployment_without_tools_stops_a_run_but_not_its_own_check(
    ask, evaluate, endpoint, refusal
):
    endpoint.behave = lambda call: refusal if "tools" in call.body else None
    result, _ = ask(9, {"concurrency": 1})
    assert ("takes no tools" in result.stopped, len(endpoint.calls)) == (True, 1)
    items = evaluate("serving").benchmarks["serving"].items
    assert all((item.status == "error") == (item.topic == "tools") for item in items)


def test_a_limit_that_was_reached_raises_the_cap(ask, endpoint):
    refusal = error(400, "The output limit was reached. Please raise max_tokens and try again.")
    endpoint.behave = lambda call: refusal if call.body.get("max_tokens") != 32768 else None
    assert ask()[1].score == 100


def test_a_fee_is_counted_once_for_each_request():
    price = _list_price("sonar-pro", "https://api.perplexity.ai")
    assert (price.input, price.output) == (3, 15)
    assert 0.005 < price.of(0, 0) < 0.02 and price.of(0, 0, requests=10) == pytest.approx(
        10 * price.fee
    )
