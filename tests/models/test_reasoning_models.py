"""Our own cap is not the model's fault, and a model's reasoning goes back as it came."""

import json
import sqlite3

import pytest

from pytest_evalbench import UsageError
from pytest_evalbench.models.endpoint.wire import error_inside, read_completion
from pytest_evalbench.models.history import without_reasoning
from tests.models.test_responses import CALL, SEALED, STREAMS, response, said, streamed
from tests.support import data
from tests.support.endpoint import Response, completion, error, events

THOUGHTS = " ".join(f"step {n}" for n in range(500))
LOOP = "Wait, let me check that again. " * 200


def needs(tokens, answer="An answer.", thoughts=THOUGHTS):
    def behave(call):
        cap = call.body["max_tokens"]
        if cap < tokens:
            return completion("", "length", (100, cap), reasoning=thoughts)
        return completion(answer, usage=(100, tokens), reasoning=thoughts)

    return behave


def caps(endpoint):
    return [call.body["max_tokens"] for call in endpoint.calls]


@pytest.fixture
def cases(evaluate, here):
    def call(count=3, columns=None, **options):
        return evaluate(cases=data.cases(here, count, **columns or {}), concurrency=1, **options)

    return call


def test_the_cap_rises_once_for_the_whole_run(cases, endpoint):
    endpoint.behave = needs(12_000)
    assert cases().passed
    assert caps(endpoint) == [4096, 32768, 32768, 32768]


def test_it_rises_as_far_as_the_context_allows(cases, endpoint):
    too_long = error(400, "This model's maximum context length is 16384 tokens.")
    endpoint.behave = lambda call: (
        too_long if call.body["max_tokens"] > 16_350 else needs(12_000)(call)
    )
    assert cases().passed


def test_a_long_answer_to_a_case_gets_room_without_any_reasoning(cases, endpoint):
    endpoint.behave = lambda call: (
        completion(THOUGHTS, "length") if call.body["max_tokens"] == 4096 else None
    )
    assert cases().passed


@pytest.mark.parametrize("where", ["content", "reasoning"])
def test_a_loop_is_not_asked_again(cases, endpoint, where):
    looping = completion(LOOP, "length") if where == "content" else None
    endpoint.behave = lambda call: looping or completion("", "length", reasoning=LOOP)
    assert not cases().passed
    assert caps(endpoint) == [4096] * 3


def test_what_is_cut_off_passes_no_check(cases, evaluate, endpoint):
    endpoint.behave = lambda call: completion("An answer is 168 - 23 = 145", "length", (9, 32768))
    options = {"baseline": "b.json", "update_baseline": True, "json": "r.json"}
    (item,) = cases(1, **options).benchmarks["support"].items
    assert item.failure == "not_cut_off: the reply was cut off at max_tokens 32768"
    assert not cases(1, model="r.json").passed
    assert evaluate("gsm8k").benchmarks["gsm8k"].score == 0


def test_under_the_users_cap_a_reply_is_graded_as_it_is(cases, endpoint):
    endpoint.behave = lambda call: completion("An answer", "length", reasoning=THOUGHTS)
    assert cases(generation_config={"max_tokens": 50}).passed
    assert caps(endpoint) == [50] * 3


@pytest.mark.parametrize("gate", [{}, {"min": {"support": 90}}, {"baseline": "b.json"}])
def test_the_headline_blames_the_cap_only_if_the_gate_would_hold_without(cases, endpoint, gate):
    cases(baseline="b.json", update_baseline=True)
    endpoint.behave = lambda call: needs(99_000)(call) if call.number == 1 else None
    result = cases(**gate)
    assert result.outcome == "failed"
    assert "only because replies were cut off" in result.headline
    assert "max_tokens" in result.headline and "temperature 0" in result.headline
    assert "temperature" not in cases(**gate, generation_config={"temperature": 0.6}).headline
    endpoint.behave = lambda call: needs(99_000)(call) if call.number == 1 else "Wrong."
    assert cases(**gate).headline.startswith(("Do not ship", "my-model failed, with"))


def test_a_run_that_is_invalid_for_the_cap_names_it(evaluate, endpoint):
    endpoint.behave = needs(99_000)
    result = evaluate("eq_bench", limit=3)
    assert result.outcome == "no verdict" and "max_tokens 32768" in result.headline


def test_a_judge_gets_the_same_room_and_the_same_excuse(cases, endpoint):
    def judge_needs(tokens):
        endpoint.behave = lambda call: (
            needs(tokens, "[[FAIL]]" if "Bananas" in call.prompt else "[[PASS]]")(call)
            if call.kind == "ruling"
            else None
        )
        return cases(1, {"rubric": lambda n: "Is kind."}, judge="my-judge", cache="off")

    assert judge_needs(12_000).passed
    assert "max_tokens" in judge_needs(99_000).headline


def test_only_the_whole_answers_of_an_earlier_release_are_reused(cases, endpoint, here):
    endpoint.behave = lambda call: needs(99_000)(call) if call.number == 1 else None
    cases(cache="cache", cache_tag="v1")
    endpoint.behave, endpoint.calls = needs(12_000), []
    assert not cases(cache="cache", cache_tag="v1").passed and not endpoint.calls
    (file,) = (here / "cache").glob("*.sqlite")
    with sqlite3.connect(file) as database:  # release 0.4 had no such key
        database.execute("UPDATE replies SET reply = json_remove(reply, '$.cut_off_at')")
    database.close()
    assert cases(cache="cache", cache_tag="v1").passed
    assert {call.number for call in endpoint.calls} == {1}


@STREAMS
def test_commentary_is_shown_and_not_graded(cases, endpoint, here, stream):
    remark = said("Is it an answer?") | {"phase": "commentary"}
    final = said("No.") | {"phase": "final_answer"}
    endpoint.respond = lambda body: response(body, remark, final)
    result = cases(1, api_url=f"{endpoint.url}/responses", stream=stream, html="r.html")
    assert (result.passed, result.benchmarks["support"].items[0].answer) == (False, "No.")
    assert "Is it an answer?" in (here / "r.html").read_text()


def test_a_later_turn_returns_each_message_with_its_phase(run_pytest, pytester, endpoint):
    remark = said("Let me see.") | {"phase": "commentary"}
    turns = [[SEALED, remark, CALL], [said("Done.") | {"phase": "final_answer"}], [said("Bye.")]]
    endpoint.respond = lambda body: response(body, *turns.pop(0))
    pytester.makepyfile("""
        import pytest
        @pytest.mark.evalbench("shop")
        def test_it(evalbench):
            messages = [{"role": "user", "content": "Hi"}]
            for answer in ({"role": "tool", "tool_call_id": "c1"}, {"role": "user"}, {}):
                messages += [evalbench.ask(messages).message, {**answer, "content": "Yes."}]
    """)
    assert run_pytest(".", f"--eval-api-url={endpoint.url}/responses").ret == 0
    sent = endpoint.responses_calls[-1].body["input"]
    assert [each.get("phase", each["type"]) for each in sent[1:-1]] == [
        "reasoning",
        "commentary",
        "function_call",
        "function_call_output",
        "final_answer",
    ]


@pytest.mark.parametrize("form", ["chat", "chat stream", "response", "event"])
@pytest.mark.parametrize(
    ("code", "requests", "outcome"),
    [("rate_limit_exceeded", 2, "passed"), ("invalid_prompt", 1, "no verdict")],
)
def test_a_word_for_a_code_means_its_status(cases, endpoint, form, code, requests, outcome):
    problem = {"code": code, "message": "No."}
    first = {
        "chat": Response({"error": problem}),
        "chat stream": events({"error": problem}),
        "response": Response({"status": "failed", "error": problem}),
        "event": streamed({"type": "error", **problem}),
    }
    replies = [first[form]]
    endpoint.behave = lambda call: replies.pop() if replies else None
    endpoint.respond = lambda body: replies.pop() if replies else response(body, said("An answer."))
    result = cases(1, api_url=endpoint.url + "/responses" * (not form.startswith("chat")))
    assert (result.usage["model"].requests, result.outcome) == (requests, outcome)


def test_a_rate_limit_in_a_200_is_one():
    assert error_inside({"error": {"code": "rate_limit_exceeded"}}, "").kind == "rate_limit"


@pytest.mark.parametrize(
    ("written", "text", "more", "is_cut_off"),
    [
        (1948, "An answer that", {}, True),
        (1947, "An answer that", {}, False),
        (1948, "An answer.", {}, True),
        (412, "An answer.", {}, False),
        (412, "An answer that", {}, True),
        (1948, "An answer that", {"incomplete_details": None}, False),
    ],
)
def test_a_full_context_shows_in_the_usage(cases, endpoint, written, text, more, is_cut_off):
    usage = {"input_tokens": 100, "output_tokens": written}
    endpoint.respond = lambda body: response(body, said(text), usage=usage, **more)
    result = cases(1, api_url=f"{endpoint.url}/responses")
    assert result.benchmarks["support"].cut_off == is_cut_off


def test_parameters_that_responses_lacks_are_translated_or_refused(cases, endpoint):
    url = f"{endpoint.url}/responses"
    endpoint.respond = lambda body: response(body, said("An answer."))
    with pytest.raises(UsageError, match="has no seed and no stop"):
        cases(api_url=url, generation_config={"seed": 0, "stop": ["."]})
    cases(1, api_url=url, generation_config={"logprobs": True, "top_logprobs": 2})
    (call,) = endpoint.responses_calls
    assert "logprobs" not in call.body and call.body["include"] == ["message.output_text.logprobs"]


def test_a_dated_azure_address_stops_the_run_and_names_the_right_one(cases, endpoint):
    endpoint.behave = lambda call: error(400, "Please use /v1/responses instead.")
    host = endpoint.url.removesuffix("/v1")
    result = cases(api_url=f"{host}/openai/deployments/d?api-version=2024-10-21")
    assert f"{host}/openai/v1" in result.stopped and not endpoint.responses_calls


THINKING = {"type": "thinking", "thinking": [{"type": "text", "text": "Hm, so."}]}


@pytest.mark.parametrize(
    "message",
    [
        {"content": "Yes.", "reasoning": "Hm, so."},
        {"content": [THINKING, {"type": "text", "text": "Yes."}]},
    ],
)
def test_reasoning_goes_back_as_it_came_unless_that_is_refused(message):
    reply = read_completion({"choices": [{"message": message, "finish_reason": "stop"}]})
    assert (reply.text, reply.message) == ("Yes.", {"role": "assistant", **message})
    assert without_reasoning([reply.message]) == [{"role": "assistant", "content": "Yes."}]


def test_streamed_thinking_chunks_are_joined(run_pytest, pytester, endpoint):
    def chunk(text):
        part = {"type": "thinking", "thinking": [{"type": "text", "text": text}]}
        return {"choices": [{"delta": {"content": [part]}}]}

    endpoint.behave = lambda call: events(chunk("Hm, "), chunk("so."), "Yes.")
    pytester.makepyfile(f"""
        import pytest
        @pytest.mark.evalbench("shop")
        def test_it(evalbench):
            assert evalbench.ask("Hi").message["content"][0] == {json.dumps(THINKING)}
    """)
    assert run_pytest(".").ret == 0
