"""False greens that came from how a gate is run, and not from a score."""

import time

import pytest

from tests.support import data
from tests.support.endpoint import completion, error

STORE = {"baseline": "b.json", "update_baseline": True}


def failing(is_bad):
    return lambda call: "No." if call.model == "my-model" and is_bad(call.number) else None


@pytest.mark.parametrize("gate", [{}, {"rule_out": 10}], ids=str)
def test_a_run_that_fails_its_comparison_replaces_no_baseline(evaluate, endpoint, here, gate):
    options = {"suite": data.suite(here, 80), "judge": "j", **STORE, **gate}
    stored = evaluate(against="old", **options)
    found = stored.benchmarks["support"]
    assert (stored.passed, found.scored, found.change.rule_out) == (True, 80, gate.get("rule_out"))
    before = (here / "b.json").read_text()
    endpoint.behave = lambda call: "LOSE, I fear." if call.kind == "arena" else None
    result = evaluate(against="b.json", **options)
    assert "it failed its comparison" in result.gates[-1].message
    assert (here / "b.json").read_text() == before


@pytest.mark.parametrize("limit", [None, 100])
def test_excluding_the_first_losses_clears_nothing(evaluate, endpoint, here, limit):
    options = {"cases": data.cases(here, 400), "against": "old", "rule_out": 10, "limit": limit}
    order = [int(item.id[1:]) for item in evaluate(**options).benchmarks["support"].items]
    first_losses = order[:80:4]
    endpoint.behave = failing(lambda n: n in first_losses or (n not in order[:100] and n % 3 == 0))
    result = evaluate(exclude=[f"support[p{n}]" for n in first_losses], **options)
    assert not result.passed


def test_exclusions_are_named_where_they_are_why_a_run_is_not_cleared(evaluate, here):
    options = {"cases": data.cases(here, 400), "against": "old", "rule_out": 10, "limit": 50}
    first = [f"support[{item.id}]" for item in evaluate(**options).benchmarks["support"].items[:4]]
    assert "--eval-exclude left out over 5%" in evaluate(exclude=first, **options).gates[1].message
    assert evaluate(exclude=first[:2], **options).passed


def test_resuming_keeps_the_latencies(evaluate, endpoint, here):
    options = {"datasets": data.questions(here, 10), "max": "eq_bench.latency_p50=0.04"}
    endpoint.behave = lambda call: error(400) if call.number == 1 else time.sleep(0.05)
    evaluate(**options)
    endpoint.behave = lambda call: None
    result = evaluate(**options, resume=True)
    assert (result.passed, result.benchmarks["eq_bench"].latency_p50 >= 0.05) == (False, True)


def test_a_functions_error_fails_its_item_whatever_its_text(evaluate, here):
    def app(messages):
        return {"text": "An answer.", "error": "the index is down" if "1" in str(messages) else ""}

    found = evaluate(model=app, cases=data.cases(here, 2)).benchmarks["support"]
    assert (found.errors, found.scored) == (1, 1)
    assert "the index is down" in "".join(item.reason or "" for item in found.items)


def test_copies_of_a_row_count_in_the_score_and_once_as_evidence(evaluate, endpoint, here):
    copies = data.cases(here, 200, prompt=lambda n: f"Prompt {n % 5}")
    result = evaluate(cases=copies, against="old", rule_out=10)
    found = result.benchmarks["support"]
    assert (found.scored, found.change.verdict, round(found.ci_low)) == (200, "undecided", 48)

    mostly_one = data.cases(here, 200, prompt=lambda n: f"Prompt {max(n, 100)}")
    endpoint.behave = failing(lambda n: n == 100)
    result = evaluate(cases=mostly_one, against="old", rule_out=10)
    assert (result.passed, result.benchmarks["support"].score) == (False, 50)


def test_two_names_for_one_served_model_are_warned_of(evaluate, endpoint, here):
    def warnings():
        return evaluate(cases=data.cases(here, 2), against="old").benchmarks["support"].warnings

    assert warnings() == ()
    endpoint.behave = lambda call: completion("An answer.", model="the-only-one")
    assert "the same model, the-only-one" in warnings()[0]


def test_a_drop_beyond_the_whole_score_is_warned_of(evaluate, endpoint, here):
    endpoint.behave = lambda call: "No." if call.number > 3 else None
    result = evaluate(cases=data.cases(here, 50), against="old", rule_out=10)
    assert "larger than the baseline's whole score, 6.0" in result.benchmarks["support"].warnings[0]


def test_a_topic_that_fell_in_a_passing_run_is_warned_of(evaluate, endpoint, here):
    cases = data.cases(here, 200, topic=lambda n: "legal" if n <= 8 else "other")
    endpoint.behave = failing(lambda n: n <= 8)
    result = evaluate(cases=cases, against="old", max_drop=10)
    assert (result.passed, "the topic legal fell" in result.warnings[0]) == (True, True)


@pytest.mark.parametrize("limit", [None, 3])
def test_a_run_that_bought_nothing_hides_no_unfinished_one(evaluate, endpoint, here, limit):
    questions = data.questions(here, 10)
    endpoint.behave = lambda call: error(400) if call.number == 1 else None
    evaluate(questions)
    endpoint.behave = lambda call: error(401)
    for _ in range(2):
        evaluate(questions, limit=limit)
    endpoint.behave = lambda call: None
    found = evaluate(questions, resume=True).benchmarks["eq_bench"]
    assert (found.resumed.reused, "if the weights have changed" in found.warnings[0]) == (9, True)


def test_a_look_at_one_item_keeps_the_answers_of_a_run_with_an_invalid_judge(run_pytest, endpoint):
    options = ["--eval-datasets=arena_hard", "--eval-min=arena_hard=40"]
    endpoint.behave = lambda call: "[[A>B]]" if call.kind == "judge" else None
    first_id = run_pytest(*options).json["benchmarks"]["arena_hard"]["items"][0]["id"]
    run_pytest(f"evalbench::arena_hard[{first_id}]")
    endpoint.behave = lambda call: None
    run = run_pytest(*options, "--eval-resume")
    assert (run.ret, run.json["usage"]["model"]["requests"]) == (0, 0)
