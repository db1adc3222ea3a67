"""Whole runs against the habits of particular providers."""

import json

import pytest

from pytest_evalbench import UsageError
from pytest_evalbench.models.prices import price_of
from pytest_evalbench.models.setup import Setup
from pytest_evalbench.settings.access import Access
from tests.support import data
from tests.support.endpoint import Response, completion, error, events


def gemini_quota(name):
    details = [{"violations": [{"quotaId": f"GenerateRequests{name}PerProjectPerModel"}]}]
    body = {"code": 429, "message": "You exceeded your current quota.", "details": details}
    return Response([{"error": body}], 429)


@pytest.mark.parametrize(
    "fault",
    [
        completion("", reasoning_content="Hm."),
        error(400, code="tool_use_failed"),
        gemini_quota("PerMinute"),
        Response('event: error\ndata: {"message": "Lost."}\n\n' + events("Joy: 1").body),
        Response("event: error\ndata: Lost.\n\n" + events("Joy: 1").body),
    ],
    ids=["only reasoning", "a bad call", "a minute's quota", "an error event", "a bare one"],
)
def test_a_passing_fault_is_retried(evaluate, endpoint, here, fault):
    endpoint.behave = lambda call: fault if call.attempt == 1 else None
    result = evaluate(data.questions(here, 2))
    assert (result.benchmarks["eq_bench"].score, len(endpoint.calls)) == (100, 4)


@pytest.mark.parametrize(
    ("fault", "cause", "most_requests"),
    [
        (gemini_quota("PerDay"), "the quota is used up", 30),
        (error(401, "Access token is missing, invalid, or have expired."), "has expired", 30),
        (error(429, "No."), "requests in a row", 220),
        (error(500), "requests in a row", 220),
        (completion("", reasoning_content="Hm."), "reasoning parser", 220),
    ],
)
def test_a_lasting_fault_stops_a_run_that_resumes(
    evaluate, endpoint, here, fault, cause, most_requests
):
    endpoint.behave = lambda call: fault if len(endpoint.calls) > 20 else None
    assert cause in evaluate(data.questions(here, 171), concurrency=4).stopped
    assert len(endpoint.calls) <= most_requests
    endpoint.behave = lambda call: None
    result = evaluate(data.questions(here, 171), resume=True)
    assert (result.passed, result.benchmarks["eq_bench"].resumed.reused > 10) == (True, True)


def test_a_request_over_the_limit_by_the_minute_is_made_smaller(evaluate, endpoint, here):
    def behave(call):
        asked = call.body["max_tokens"] + 100
        message = f"Request too large on tokens per min (TPM): Limit 3000, Requested {asked}."
        return error(429, message) if asked > 3000 else None

    endpoint.behave = behave
    assert (evaluate(cases=data.cases(here, 1)).passed, len(endpoint.calls)) == (True, 2)


def test_top_p_is_sent_as_1_and_the_temperature_stays(evaluate, endpoint, here):
    refusal = error(400, "top_p must be 1 when using greedy sampling, at this temperature.")
    endpoint.behave = lambda call: None if call.body.get("top_p") == 1 else refusal
    assert evaluate(cases=data.cases(here, 2)).passed
    assert endpoint.calls[-1].body["temperature"] == 0


@pytest.mark.parametrize("config", [{}, {"thinking": {"budget_tokens": 20_000}}], ids=str)
def test_the_cap_is_raised_above_a_thinking_budget(evaluate, endpoint, here, config):
    refusal = error(400, "`max_tokens` must be greater than `thinking.budget_tokens`.")
    endpoint.behave = lambda call: None if call.body["max_tokens"] > 20_000 else refusal
    assert evaluate(data.questions(here, 3), generation_config=config).passed


def test_a_stream_with_a_mark_and_two_choices_gives_the_first(evaluate, endpoint, here):
    parts = [(0, "An "), (1, "No"), (0, "answer."), (1, "pe.")]
    stream = events(*({"choices": [{"index": n, "delta": {"content": t}}]} for n, t in parts))
    endpoint.behave = lambda call: Response("\ufeff" + stream.body.partition("\n\n")[2])
    found = evaluate(cases=data.cases(here, 1)).benchmarks["support"]
    assert found.items[0].answer == "An answer."


def with_usage(**usage):
    reply = completion("An answer.", usage=(1000, 0))
    return Response({**reply.body, "usage": reply.body["usage"] | usage})


@pytest.mark.parametrize(
    ("usage", "cost"),
    [
        ({}, 0.003),
        ({"cost": 0.5}, 0.5),
        ({"cost": 0.1, "is_byok": True, "cost_details": {"upstream_inference_cost": 2}}, 2.1),
        ({"cost": "free"}, 0.003),
        ({"prompt_tokens_details": {"cached_tokens": 900}}, 0.0003 + 0.00027),
        ({"cache_creation_input_tokens": 1000}, 0.00375),
    ],
    ids=json.dumps,
)
def test_what_a_reply_costs(evaluate, endpoint, here, usage, cost):
    endpoint.behave = lambda call: with_usage(**usage)
    result = evaluate(model="claude-sonnet-4-5", cases=data.cases(here, 1))
    assert result.usage["model"].cost == pytest.approx(cost)


def test_a_budget_goes_by_the_stated_cost(evaluate, endpoint, here):
    endpoint.behave = lambda call: with_usage(cost=1)
    options = {"cases": data.cases(here, 20), "max_cost": 3, "concurrency": 1}
    assert evaluate(model="deepseek/deepseek-r1", **options).usage["model"].cost == 3


def test_a_reseller_has_its_own_prices():
    def price(name, url):
        return price_of(Setup("model", name, Access(url, {}, {}), {}, None), {})

    resold = price("deepseek/deepseek-r1", "https://openrouter.ai/api/v1")
    assert resold.output > price("deepseek-reasoner", "https://api.deepseek.com").output
    assert price("deepseek/deepseek-r1", "http://127.0.0.1/v1") == resold
    assert price("meta-llama/llama-3.3-70b-instruct", "https://openrouter.ai/api/v1")
    assert price("meta-llama/llama-3.3-70b-instruct", "http://127.0.0.1/v1") is None


def test_an_empty_url_is_refused_only_where_it_would_be_used(evaluate, here, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "")
    monkeypatch.setenv("OPENAI_API_KEY", "a-private-key")
    monkeypatch.setattr("pytest_evalbench.settings.access._OPENAI_URL", "http://127.0.0.1:1/v1")
    cases = data.cases(here, 1)
    with pytest.raises(UsageError, match="OPENAI_BASE_URL is set but empty"):
        evaluate(cases=cases, api_url=None)
    assert evaluate(cases=cases).passed
    assert evaluate(model=lambda messages: "An answer.", cases=cases, api_url=None).passed
