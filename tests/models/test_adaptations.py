"""Each adaptation gives the right score, costs about one round, and is listed."""

import pytest

from tests.support import data
from tests.support.endpoint import Response, completion, error, events

RIGHT, DRAFT = data.ratings(), data.ratings(Joy=0, Fear=10, Anger=10, Hope=0)
ITEMS, ROUND = 24, 4
WINDOWS = {
    "old vLLM": "This model's maximum context length is {window} tokens. However, you requested "
    "{total} tokens ({prompt} in the messages, {cap} in the completion).",
    "vLLM": "'max_tokens' or 'max_completion_tokens' is too large: {cap}. This model's maximum "
    "context length is {window} tokens and your request has {prompt} input tokens.",
    "new vLLM": "This model's maximum context length is {window} tokens. However, you requested "
    "{cap} output tokens and your prompt contains at least {least} input tokens.",
    "Moonshot": "Your request exceeded model token limit: {window} (requested: {total})",
    "Anthropic": "input length and `max_tokens` exceed context limit: {prompt} + {cap} > {window}",
    "TGI": "`inputs` tokens + `max_new_tokens` must be <= {window}. Given: {prompt} `inputs` "
    "tokens and {cap} `max_new_tokens`",
}


def within(window, wording, then=lambda call: None):
    def behave(call):
        prompt, cap = len(call.prompt) // 4, call.body["max_tokens"]
        figures = {"total": prompt + cap, "least": max(window - cap + 1, 1), "window": window}
        refusal = error(400, WINDOWS[wording].format(prompt=prompt, cap=cap, **figures))
        return refusal if prompt + cap > window else then(call)

    return behave


def needs_room(starved, fed=RIGHT):
    return lambda call: starved if call.body["max_tokens"] < 1000 else fed


def hidden_thinking():
    response = completion("Joy", "length", usage=(100, 2))
    response.body["usage"]["total_tokens"] = 160
    return response


def refuses(name, status, message):
    return lambda call: error(status, message) if call.body.get(name) else None


def streams_only(refusal):
    return lambda call: events(RIGHT[:9], RIGHT[9:]) if call.body["stream"] else refusal


def no_system(call):
    if call.body["messages"][0]["role"] == "system":
        return error(400, "System role not supported")
    return None if call.prompt.startswith("Be kind.\n\nQuestion") else "No."


RAISED = "raised from 60 to 32768"
CASES = {
    "a template opens the reasoning": (
        needs_room(completion(DRAFT, "length"), f"{DRAFT}\n</think>\n{RIGHT}"),
        RAISED,
    ),
    "thinking shows only in the total": (needs_room(hidden_thinking()), RAISED),
    "a 400 for want of room": (needs_room(error(400, "Try again with higher max_tokens.")), RAISED),
    "temperature": (refuses("temperature", 422, "temperature must be 1"), "left out"),
    "the system role": (no_system, "leads the first message"),
    "only streams": (streams_only(error(400, "Only streaming is supported.")), "streamed"),
    "a gateway drops plain replies": (streams_only(error(524)), "streamed"),
}


@pytest.fixture
def adapted(evaluate, endpoint, here):
    def call(behave, **options):
        endpoint.behave = behave
        result = evaluate(data.questions(here, ITEMS), concurrency=ROUND, **options)
        return result.benchmarks["eq_bench"]

    return call


@pytest.mark.parametrize("case", CASES)
def test_an_adaptation(adapted, endpoint, case):
    behave, deviation = CASES[case]
    found = adapted(behave, system_prompt="Be kind.", retries=0)
    assert (found.score, found.scored) == (100, ITEMS)
    assert any(deviation in each for each in found.deviations)
    assert len(endpoint.calls) <= ITEMS + ROUND


@pytest.mark.parametrize("wording", WINDOWS)
def test_our_own_raise_is_lowered_to_the_window(adapted, endpoint, wording):
    found = adapted(within(4096, wording, needs_room(completion("<think>Hm", "length"))))
    assert (found.score, found.scored) == (100, ITEMS)
    assert "model: max_tokens was too large, so it was lowered to what fits" in found.deviations[0]
    assert len(endpoint.calls) <= ITEMS + 2 * ROUND


@pytest.mark.parametrize("wording", WINDOWS)
def test_only_a_prompt_over_the_window_fails(evaluate, endpoint, here, wording):
    endpoint.behave = within(3000, wording)
    suite = data.suite(
        here,
        20,
        prompt=lambda n: f"Prompt {n} " + "word " * (9000 if n == 7 else 40 * n),
        reference=lambda n: "LOSE",
    )
    found = evaluate(suite=suite, judge="judge", concurrency=2).benchmarks["support"]
    (failed,) = (item for item in found.items if item.status == "error")
    assert (failed.id, found.scored, "over the context window" in failed.reason) == ("p7", 19, True)
    assert len(endpoint.calls) <= 3 * 20 + 8


def test_a_cap_is_lowered_into_the_servers_range(evaluate, endpoint, here):
    refusal = error(400, "Invalid max_tokens value, the valid range of max_tokens is [1, 2048]")
    endpoint.behave = lambda call: refusal if call.body["max_tokens"] > 2048 else None
    assert evaluate(data.prompts(here, 2)).passed
    assert {call.body["max_tokens"] for call in endpoint.calls} == {4096, 2048}


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"temperature": 0.5}, "temperature is deprecated"),
        ({"max_tokens": 9000}, "Range of max_tokens should be [1, 8192]"),
        ({"max_tokens": 9}, "Try again with higher max_tokens."),
    ],
)
def test_the_users_own_parameter_stops_the_run(evaluate, endpoint, here, config, message):
    endpoint.behave = lambda call: error(400, message)
    result = evaluate(data.questions(here, ITEMS), concurrency=ROUND, generation_config=config)
    assert "--eval-generation-config" in result.stopped
    assert len(endpoint.calls) <= ROUND


@pytest.mark.parametrize("message", ["max_tokens is unknown", "max_tokens is too large", "stream!"])
def test_no_refusal_is_adapted_to_without_end(evaluate, endpoint, here, message):
    endpoint.behave = lambda call: error(400, message)
    assert not evaluate(data.prompts(here, 1)).passed
    assert len(endpoint.calls) <= 6


def test_a_chatty_model_keeps_the_official_cap_after_one_probe(adapted, endpoint):
    found = adapted(needs_room(completion(f"{RIGHT}\nBecause", "length"), f"{RIGHT}\n{DRAFT}"))
    assert (found.score, found.deviations, len(endpoint.calls)) == (100, (), ITEMS + 1)


@pytest.mark.parametrize(
    "refusal", [error(400), error(500), error(402, "You can only afford 3000"), error(413, "Big")]
)
@pytest.mark.parametrize(
    ("cut", "whole"),
    [(RIGHT, DRAFT), (DRAFT, f"{DRAFT}</think>{RIGHT}")],
    ids=["chatty", "reasoning"],
)
def test_a_probe_that_is_refused_is_tried_with_less_room(adapted, endpoint, refusal, cut, whole):
    answer = needs_room(completion(cut, "length"), whole)
    found = adapted(lambda call: refusal if call.body["max_tokens"] > 3000 else answer(call))
    assert (found.score, found.scored) == (100, ITEMS)
    assert len(endpoint.calls) <= ITEMS + 3 * ROUND  # 32768 and 8192 are both refused


def test_a_cut_off_reply_that_no_probe_can_explain_is_no_score(adapted, endpoint):
    found = adapted(
        lambda call: error(400) if call.body["max_tokens"] > 60 else completion(DRAFT, "length")
    )
    assert (found.score, len(endpoint.calls) <= ITEMS + 3) == (None, True)


def test_a_reply_that_is_all_reasoning_is_a_fault_that_names_the_parser(adapted):
    found = adapted(lambda call: completion(None, reasoning_content=RIGHT))
    assert found.score is None
    assert "reasoning parser" in next(item.reason for item in found.items if item.status == "error")


def test_many_unreadable_replies_are_explained(adapted):
    cut = adapted(
        lambda call: completion("<think>Hm", "length"), generation_config={"max_tokens": 9}
    )
    assert (
        "cut off at max_tokens by its reasoning; raise max_tokens in --eval-gen" in cut.warnings[0]
    )
    assert (
        'such as "I would rather not."' in adapted(lambda call: "I would rather not.").warnings[0]
    )


def test_reasoning_that_only_the_total_counts_is_paid_for(evaluate, endpoint, here):
    response = completion(RIGHT, usage=(100, 10))
    endpoint.behave = lambda call: Response(
        response.body
        | {"usage": {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 1100}}
    )
    result = evaluate(data.questions(here, 9), price="my-model=0,1000", max_cost=2, concurrency=1)
    assert (len(endpoint.calls), result.usage["model"].cost) == (2, 2)
