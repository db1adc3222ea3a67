"""The Responses API, as a translation at the edge."""

import json

import pytest

from pytest_evalbench import run
from tests.support import data, published
from tests.support.endpoint import Response, error

TOOL = {"type": "function", "function": {"name": "refund", "parameters": {"type": "object"}}}
SEALED = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"}
CALL = {"type": "function_call", "id": "fc_1", "call_id": "c1", "name": "refund", "arguments": "{}"}
USE_IT = (
    "Function tools with reasoning_effort are not supported for gpt-5.6 in /v1/chat/completions. "
    "Please use /v1/responses instead."
)
STREAMS = pytest.mark.parametrize("stream", [False, True])


def said(text):
    return {
        "type": "message",
        "role": "assistant",
        "content": [{"type": "output_text", "text": text}],
    }


def response(body, *output, status="completed", **more):
    usage = {
        "input_tokens": 1000,
        "output_tokens": 10,
        "output_tokens_details": {"reasoning_tokens": 4},
    }
    whole = {
        "model": "served",
        "status": status,
        "output": output,
        "usage": usage,
        "error": None,
        **more,
    }
    if not body["stream"]:
        return Response(whole)
    return streamed({"type": "response.created"}, {"type": f"response.{status}", "response": whole})


def streamed(*events):
    return Response("".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in events))


@pytest.fixture
def through(evaluate, endpoint, here):
    def call(columns=None, **options):
        cases = data.cases(here, 1, **columns or {})
        result = evaluate(cases=cases, api_url=f"{endpoint.url}/responses", **options)
        return result, result.benchmarks["support"].items[0]

    return call


@STREAMS
def test_a_url_chooses_it_and_the_config_keeps_its_names(through, endpoint, stream):
    endpoint.respond = lambda body: response(body, SEALED, said("An answer."))
    config = {
        "max_tokens": 50,
        "reasoning_effort": "low",
        "response_format": {"type": "json_schema", "json_schema": {"name": "a", "schema": {}}},
        "tool_choice": {"type": "function", "function": {"name": "refund"}},
        "top_p": 0.5,
    }
    columns = {"tools": lambda n: [TOOL], "system": lambda n: "Be kind."}
    result, item = through(
        columns, generation_config=config, stream=stream, price={"my-model": (1, 100)}
    )
    assert endpoint.responses_calls[0].body == {
        "model": "my-model",
        "input": [
            {"type": "message", "role": "system", "content": "Be kind."},
            {"type": "message", "role": "user", "content": "Prompt 1"},
        ],
        "stream": stream,
        "store": False,
        "temperature": 0,
        "top_p": 0.5,
        "max_output_tokens": 50,
        "reasoning": {"effort": "low"},
        "text": {"format": {"type": "json_schema", "name": "a", "schema": {}}},
        "tool_choice": {"type": "function", "name": "refund"},
        "tools": [
            {
                "type": "function",
                "name": "refund",
                "parameters": {"type": "object"},
                "strict": False,
            }
        ],
    }
    assert (item.score, item.replies[0].reasoning_tokens, result.usage["model"].cost) == (
        100,
        4,
        0.002,
    )
    assert "sealed" not in json.dumps(result.to_dict())


def test_the_endpoints_error_chooses_it_and_adaptations_go_on(evaluate, endpoint, here):
    endpoint.behave = lambda call: error(400, USE_IT, param="reasoning_effort")
    refusal = error(400, "Unsupported parameter: 'temperature'.", param="temperature")
    endpoint.respond = lambda body: (
        refusal if "temperature" in body else response(body, said("An answer."))
    )
    result = evaluate(cases=data.cases(here, 9), concurrency=1)
    assert (result.passed, len(endpoint.calls), len(endpoint.responses_calls)) == (True, 1, 10)
    assert "Responses API" in " ".join(result.benchmarks["support"].deviations)


def test_a_server_without_it_stops_the_run(through):
    assert "no such model or path" in through()[0].stopped


@STREAMS
@pytest.mark.parametrize(
    ("ending", "status", "requests"),
    [
        ({"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}, "cut", 1),
        ({"usage": {"input_tokens": 9, "output_tokens": 50}}, "cut", 1),
        ({"status": "incomplete", "incomplete_details": {"reason": "content_filter"}}, "error", 1),
        ({"status": "incomplete", "incomplete_details": {"reason": "other"}}, "error", 2),
        ({"status": "failed", "error": {"code": "server_error", "message": "Oops."}}, "error", 2),
        ({"status": "failed"}, "error", 2),
        ({"status": "in_progress"}, "error", 2),
    ],
)
def test_how_a_response_ends(through, endpoint, stream, ending, status, requests):
    endpoint.respond = lambda body: response(body, said("An answer"), **ending)
    _, item = through(stream=stream, retries=1, generation_config={"max_tokens": 50})
    assert ("cut" if "cut_off" in item.flaws else item.status) == status
    assert len(endpoint.responses_calls) == requests


def test_an_error_event_is_a_fault_without_the_key(through, endpoint):
    endpoint.respond = lambda body: streamed({"type": "error", "message": "Bad sk-secret-123456."})
    result, item = through(stream=True, retries=0, api_key="sk-secret-123456")
    assert (item.status, "sk-secret" in json.dumps(result.to_dict())) == ("error", False)
    assert endpoint.responses_calls[0].headers["authorization"] == "Bearer sk-secret-123456"


def test_a_later_turn_returns_the_reasoning_and_the_call(pytester, endpoint):
    endpoint.respond = lambda body: (
        response(body, said("Done.")) if len(body["input"]) > 1 else response(body, SEALED, CALL)
    )
    pytester.makepyfile(f"""
        import pytest
        @pytest.mark.evalbench("shop")
        def test_it(evalbench):
            messages = [{{"role": "user", "content": "Hi"}}]
            reply = evalbench.ask(messages, tools=[{TOOL}])
            result = {{"role": "tool", "tool_call_id": reply.tool_calls[0].id, "content": "OK"}}
            assert evalbench.ask([*messages, reply.message, result]).text == "Done."
    """)
    assert pytester.runpytest("--model=m", f"--eval-api-url={endpoint.url}/responses", ".").ret == 0
    assert endpoint.responses_calls[1].body["input"][1:] == [
        SEALED,
        {"type": "function_call", "call_id": "c1", "name": "refund", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "c1", "output": "OK"},
    ]


def test_each_role_has_its_own_api_and_the_key_of_their_address(evaluate, endpoint):
    endpoint.respond = lambda body: response(body, said("An answer."))
    urls = {"api_url": f"{endpoint.url}/responses", "judge_api_url": endpoint.url}
    evaluate("arena_hard", limit=1, api_key="sk-secret-123456", **urls)
    assert (len(endpoint.responses_calls), len(endpoint.of("judge"))) == (1, 2)
    assert endpoint.calls[0].headers["authorization"] == "Bearer sk-secret-123456"


@published.needed
@STREAMS
def test_the_main_job_gives_its_published_scores(here, stream):
    with published.replay() as url:
        options = {"data": published.OFFICIAL, "stream": stream, "cache": "off"}
        result = run("gpt-4-0613", api_url=f"{url}/responses", **options)
    scores = [round(benchmark.score, 2) for benchmark in result.benchmarks.values()]
    assert scores == [84.79, 37.90]
