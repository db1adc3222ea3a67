"""A fault never becomes a score."""

import socket

import pytest

from pytest_evalbench import UsageError
from pytest_evalbench.models.base import Fault
from pytest_evalbench.models.endpoint import wire
from pytest_evalbench.models.limiter import Limiter
from pytest_evalbench.models.retry import Retries
from tests.support import data
from tests.support.endpoint import DROP, JUDGE, Response, completion, error

PASSING = {
    **{str(status): error(status) for status in (408, 409, 429, 500, 503)},
    "dropped": DROP,
    "html": Response("<html>Bad gateway</html>"),
    "cut-off json": Response('{"choices": [{"mess'),
    "error in 200": Response({"error": {"code": 502, "message": "Provider error"}}),
    "no choices": Response({"choices": []}),
    "null content": completion(None),
    "broken off": completion(data.ratings(Joy=0), finish="error"),
    "not an object": Response("[1]"),
    "trickle": Response(completion(data.ratings(Joy=0)).body, pause=0.1),
}
LASTING = {
    "key": (error(401), "Check --eval-api-key"),
    "forbidden": (error(403), "Check --eval-api-key"),
    "model": (error(404), "Check --model and --eval-api-url"),
    "payment": (error(402), "out of credit"),
    "quota": (error(429, code="insufficient_quota"), "out of credit"),
    "spend limit": (error(429, type="org_spend_limit_exceeded"), "out of credit"),
    "in a list": (Response([error(401, "Bad key.").body], 401), "Bad key."),
    "redirect": (Response("", 307, {"location": "http://127.0.0.1:1/"}), "redirect"),
}


@pytest.mark.parametrize("fault", PASSING)
def test_a_passing_fault_is_retried_for_the_model_and_the_judge(evaluate, endpoint, here, fault):
    endpoint.behave = lambda call: PASSING[fault] if call.attempt == 1 else None
    timeout = 1 if fault == "trickle" else 60
    result = evaluate([data.questions(here, 2), data.prompts(here, 1)], timeout=timeout)
    assert [each.score for each in result.benchmarks.values()] == [100, 50]
    assert result.passed
    assert result.usage["model"].retries >= 3
    assert result.usage["judge"].retries >= 2


@pytest.mark.parametrize("fault", sorted(PASSING.keys() - {"trickle"}))
def test_a_fault_that_never_passes_fails_its_item_and_the_run(evaluate, endpoint, here, fault):
    endpoint.behave = lambda call: PASSING[fault] if call.number == 2 else None
    result = evaluate(data.questions(here, 3), retries=2, min="eq_bench=1", order="file")
    found = result.benchmarks["eq_bench"]
    assert [(item.status, item.score) for item in found.items] == [
        ("scored", 100),
        ("error", None),
        ("scored", 100),
    ]
    assert [gate.passed for gate in result.gates] == [False, False]
    assert "1 of 3 items failed" in result.gates[0].message


def test_retries_are_bounded(evaluate, endpoint, here):
    endpoint.behave = lambda call: error(500)
    evaluate(data.questions(here, 1), retries=3)
    assert len(endpoint.calls) == 4


def test_a_hanging_request_ends_at_the_timeout(evaluate, endpoint, here):
    endpoint.behave = lambda call: endpoint.hang()
    (item,) = evaluate(data.questions(here, 1), timeout=0.2, retries=0).benchmarks["eq_bench"].items
    assert item.reason == "model: no reply within --eval-timeout, 0.2 s"


@pytest.mark.parametrize("fault", LASTING)
def test_a_permanent_fault_stops_the_run_within_one_round(evaluate, endpoint, here, fault):
    response, advice = LASTING[fault]
    endpoint.behave = lambda call: response
    result = evaluate(data.questions(here, 100), concurrency=4)
    (gate,) = result.gates
    assert not gate.passed
    assert advice in gate.message
    assert len(endpoint.calls) <= 4


def test_a_wrong_judge_shows_before_much_is_spent(evaluate, endpoint, here):
    endpoint.behave = lambda call: error(404) if call.body["model"] == "typo" else None
    datasets = [data.questions(here, 100), data.prompts(here, 100)]
    result = evaluate(datasets, judge="typo", concurrency=4)
    assert "Check --eval-judge" in result.stopped
    assert len(endpoint.calls) <= 3 * 4


def test_a_url_without_v1_is_named(evaluate, endpoint, here):
    result = evaluate(data.questions(here, 30), api_url=endpoint.url.removesuffix("/v1"))
    assert "usually ends in /v1" in result.stopped


def test_a_refused_connection_is_not_retried(evaluate, here):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}/v1"
        result = evaluate(data.questions(here, 30), api_url=url)
    assert "cannot connect" in result.stopped
    assert (result.passed, result.usage["model"].retries) == (False, 0)


def test_ten_first_items_that_fail_alike_stop_the_run(evaluate, endpoint, here):
    endpoint.behave = lambda call: error(400, "Server is pinned to another model")
    result = evaluate(data.questions(here, 200), concurrency=4)
    assert "the first 10 items of eq_bench all failed" in result.stopped
    assert len(endpoint.calls) < 40


@pytest.mark.parametrize(
    ("response", "cause"),
    [
        (error(400, code="context_length_exceeded"), "context window"),
        (error(500, "the request exceeds the available context size"), "context window"),
        (error(400, code="content_filter"), "content filter"),
        (completion("Joy:", finish="content_filter"), "content filter"),
        (completion("x" * (2**20 + 1)), "limit of 1 MB"),
        (completion("x" * 2**24), "limit of 1 MB"),
    ],
    ids=["context", "llama.cpp", "azure", "filtered reply", "long reply", "huge body"],
)
def test_a_hopeless_request_fails_only_its_item(evaluate, endpoint, here, response, cause):
    endpoint.behave = lambda call: response if call.number == 1 else None
    found = evaluate(data.questions(here, 3), order="file").benchmarks["eq_bench"]
    assert cause in found.items[0].reason
    assert (found.errors, found.scored, len(endpoint.calls)) == (1, 2, 3)


def test_the_model_and_the_judge_share_the_limit(evaluate, endpoint, here):
    endpoint.behave = lambda call: endpoint.fill(3)
    evaluate([data.questions(here, 10), data.prompts(here, 10)], concurrency=3, judge=JUDGE)
    assert endpoint.peak == 3


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry-after": "7"}, 7),
        ({"retry-after": "7", "retry-after-ms": "250"}, 0.25),
        ({"retry-after": "Wed, 21 Oct 2015 07:28:00 GMT"}, 0),
        ({"retry-after": "86400"}, 300),
    ],
)
def test_retry_after_is_honoured(headers, seconds):
    pause = Retries(1, Limiter(1)).pause_after(wire.read_error(429, None, headers))
    assert seconds <= pause <= 1.1 * seconds


def test_a_429_uses_no_retry_while_others_succeed():
    limiter, fault = Limiter(4), Fault("rate_limit", "HTTP 429")
    retries = Retries(0, limiter)
    limiter.note_reply()
    assert retries.pause_after(fault) > 0
    with pytest.raises(Fault):
        retries.pause_after(fault)


def test_429s_for_all_stop_the_run_and_name_the_cure(evaluate, endpoint, here):
    endpoint.behave = lambda call: error(429)
    result = evaluate(data.questions(here, 100), retries=1, concurrency=1)
    assert "all failed (model: HTTP 429)" in result.stopped
    assert "lower --eval-concurrency" in result.stopped


def test_a_model_that_loads_is_waited_for_with_no_retry_used(evaluate, endpoint, here):
    endpoint.behave = lambda call: error(503, "Loading model") if call.attempt < 9 else None
    assert evaluate(data.questions(here, 2), retries=0).passed


@pytest.mark.parametrize(
    ("variable", "value", "scheme", "advice"),
    [
        ("ALL_PROXY", "socks5://127.0.0.1:1", "http", "SOCKS"),
        ("SSL_CERT_FILE", "nowhere.pem", "https", "SSL_CERT_FILE: cannot read nowhere.pem"),
    ],
)
def test_an_environment_that_cannot_work_is_named(
    evaluate, monkeypatch, variable, value, scheme, advice
):
    monkeypatch.setenv(variable, value)
    with pytest.raises(UsageError, match=advice):
        evaluate("eq_bench", api_url=f"{scheme}://127.0.0.1:1/v1")


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_proxy_that_wants_a_login_is_named(evaluate, endpoint, monkeypatch, scheme):
    monkeypatch.setenv(f"{scheme}_proxy", endpoint.url.removesuffix("/v1"))
    assert "wants a login" in evaluate("eq_bench", api_url=f"{scheme}://127.0.0.1:1/v1").stopped


def test_no_proxy_is_honoured(evaluate, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", "socks5://127.0.0.1:1")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    assert evaluate("eq_bench", limit=1).passed


def test_requests_in_flight_leave_pytest_some_open_files(evaluate, endpoint, here, monkeypatch):
    monkeypatch.setattr("resource.getrlimit", lambda _: (36, 36))
    endpoint.behave = lambda call: endpoint.fill(4)
    (warning,) = evaluate(data.questions(here, 20)).warnings
    assert (endpoint.peak, "ulimit -n" in warning) == (4, True)
