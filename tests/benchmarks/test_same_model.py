"""`same_model`, against an endpoint whose log-probabilities a test chooses."""

import math
import random

import pytest

from pytest_evalbench import Result, UsageError, cli
from pytest_evalbench.decision.sameness.replies import Pair
from pytest_evalbench.models.endpoint.logprobs import read_logprobs
from pytest_evalbench.records import Reply
from tests.models.test_responses import response, said
from tests.support.endpoint import completion, error, events


def tokens_of(prompt, attempt, shift, noise):
    """Eight tokens. Each is the likelier of two, after the weights' shift and the noise."""
    tokens = []
    for place in range(8):
        lead = random.Random(f"{prompt} {place}").uniform(0, 4)
        lead += random.Random(f"{prompt} {place} shifted").gauss(0, shift)
        lead += random.Random(f"{prompt} {place} {attempt}").gauss(0, noise)
        share = 0.9 / (1 + math.exp(-lead))
        top = [
            {"token": " a", "logprob": math.log(share)},
            {"token": " b", "logprob": math.log(0.9 - share)},
        ]
        tokens.append({"token": " a" if lead > 0 else " b", "top_logprobs": top})
    return tokens


def server(
    shift=0, noise=0.02, template=0, suffix=lambda call: "", logprobs=lambda t: {"content": t}
):
    def behave(call):
        tokens = tokens_of(call.prompt, call.attempt, shift, noise)
        text = "".join(token["token"] for token in tokens) + suffix(call)
        reply = completion(text, "length", (len(call.prompt) + template, 32))
        reply.body["choices"][0]["logprobs"] = logprobs(tokens)
        return reply

    return behave


@pytest.fixture
def compared(evaluate, endpoint):
    def call(now, before=None, **options):
        endpoint.behave = before or server()
        stored = evaluate("same_model", baseline="b.json", update_baseline=True)
        assert stored.passed
        endpoint.behave, endpoint.calls = now, []
        result = evaluate("same_model", baseline="b.json", json="r.json", **options)
        return result, result.benchmarks["same_model"].change

    return call


def test_a_sound_server_passes_after_48_short_requests(compared, endpoint, here):
    result, change = compared(server())
    assert (result.outcome, change.verdict) == ("passed", "unchanged")
    assert 0.5 < change.divergence / change.noise < 2
    assert [call.body["max_tokens"] for call in endpoint.calls] == [32] * 48
    assert not result.benchmarks["same_model"].warnings
    assert (here / "b.json").stat().st_size < 250_000  # for a quarter of the tokens


@pytest.mark.parametrize(
    ("now", "place"),
    [
        (server(shift=0.3), "the weights"),
        (server(template=3), "the chat template"),
        (server(suffix=lambda call: " more"), "sampling settings"),
    ],
)
def test_a_change_fails_and_says_where_to_look(compared, here, capfd, now, place):
    result, change = compared(now, html="r.html")
    assert (result.outcome, change.verdict) == ("failed", "changed")
    assert place in result.headline and "gsm8k" in result.headline
    assert "Where they part" in (here / "r.html").read_text()
    (here / "b.answers.jsonl").unlink()
    assert cli.main(["gate", "r.json", "--baseline=b.json", "--json=g.json"]) == 1
    assert Result.load("g.json").benchmarks["same_model"].change == change


def test_a_limit_allows_other_weights_but_no_other_template(compared):
    limit = {"same_model.change.divergence": 0.05}
    result, _ = compared(server(shift=0.3, suffix=lambda call: " more"), max=limit)
    assert result.passed and "has changed" in result.headline
    assert compared(server(shift=3), max=limit)[0].outcome == "failed"
    assert compared(server(template=1), max=limit)[0].outcome == "failed"


def refusing(behave):
    refusal = error(400, "`logprobs` is not supported with this model")
    return lambda call: refusal if "logprobs" in call.body else behave(call)


def certain(tokens):
    top = [{"token": " a", "logprob": 0}, {"token": " b", "logprob": -9999}]
    return {"content": [{**token, "top_logprobs": top} for token in tokens]}


@pytest.mark.parametrize(
    "make",
    [
        lambda **more: server(logprobs=lambda tokens: None, **more),
        lambda **more: refusing(server(logprobs=lambda tokens: None, **more)),
        lambda **more: server(logprobs=certain, **more),
    ],
    ids=["ignored", "refused", "meaningless"],
)
def test_without_logprobs_the_other_rules_decide(compared, make):
    result, change = compared(make(), make())
    assert (result.outcome, change.divergence) == ("passed", None)
    assert "no usable log-probabilities" in result.headline
    assert compared(make(shift=3), make())[0].outcome == "failed"
    unsteady = make(suffix=lambda call: f" {call.attempt}")
    assert compared(unsteady, unsteady)[0].outcome == "no verdict"


def test_empty_replies_are_no_pass(compared):
    def hidden_reasoning(call):
        return completion("", "length")

    assert compared(hidden_reasoning, hidden_reasoning)[0].outcome == "no verdict"


def test_a_second_model_is_the_reference(evaluate, endpoint):
    endpoint.behave = lambda call: server(shift=call.model == "my-model")(call)
    assert evaluate("same_model", against="old").outcome == "failed"
    assert [sum(call.model == name for call in endpoint.calls) for name in ("my-model", "old")] == [
        48,
        96,
    ]


def test_streams_and_the_responses_api_give_the_same_figures(compared, endpoint):
    def tokens(prompt):
        return tokens_of(prompt, 0, 0, 0)

    def streaming(call):
        deltas = [
            {"delta": {"content": each["token"]}, "logprobs": {"content": [each]}}
            for each in tokens(call.prompt)
        ]
        return events(*({"choices": [delta]} for delta in deltas), usage=(len(call.prompt), 8))

    def respond(body):
        prompt = body["input"][0]["content"]
        message = said("".join(each["token"] for each in tokens(prompt)))
        message["content"][0]["logprobs"] = tokens(prompt)
        return response(body, message, usage={"input_tokens": len(prompt), "output_tokens": 8})

    endpoint.respond = respond
    for options in ({"stream": True}, {"api_url": f"{endpoint.url}/responses"}):
        result, change = compared(streaming, server(noise=0), **options)
        assert (result.passed, change.divergence, change.identical) == (True, 0, 48)


def test_what_would_mean_nothing_is_refused(compared, evaluate, run_pytest):
    with pytest.raises(UsageError, match="needs --eval-baseline or --eval-against"):
        evaluate("same_model")
    with pytest.raises(UsageError, match="has no field 'score'"):
        compared(server(), min={"same_model": 90})
    refused = run_pytest(
        "--eval-datasets=same_model", "--eval-baseline=b.json", "--eval-rule-out=2"
    )
    assert "no score that could drop" in refused.stderr.str()
    compared(server())
    assert evaluate("same_model", baseline="r.json").outcome == "no verdict"  # it was asked once


def test_divergence_ends_at_the_first_token_that_parts():
    def reply(*tokens):
        logprobs = [(token, {"a": math.log(a), "b": math.log(b)}) for token, a, b in tokens]
        return Reply("", logprobs=(("", {}), *logprobs))  # the first was speculated

    before = reply(("a", 0.5, 0.3), ("a", 0.5, 0.4), ("a", 0.9, 0.05))
    now = reply(("a", 0.5, 0.3), ("b", 0.4, 0.5), ("a", 0.1, 0.05))
    assert Pair(before, now).divergence == pytest.approx(0.1 * math.log(1.25) / 2)


def test_togethers_parallel_arrays_are_read():
    given = {"tokens": ["a"], "token_logprobs": [-0.5], "top_logprobs": [{"a": -0.5, "b": -1}]}
    assert read_logprobs(given) == (("a", {"a": -0.5, "b": -1}),)
    assert read_logprobs({"content": [7]}) == ()
