import pytest

from pytest_evalbench import UsageError
from tests.support import data
from tests.support.endpoint import completion

A_DOLLAR_A_REQUEST = "my-model=0,100000"


def test_the_model_and_the_judge_are_counted_apart(evaluate, endpoint, here):
    endpoint.behave = lambda call: completion("[[A=B]]", usage=(1000, 100))
    usage = evaluate(data.prompts(here, 2), price="my-model=1,2").usage
    assert (usage["model"].input_tokens, usage["judge"].output_tokens) == (2000, 400)
    assert usage["model"].cost == pytest.approx(0.0024)
    assert usage["judge"].cost == pytest.approx(0.052)  # the list price is $10 in and $30 out


def test_an_unknown_price_is_not_zero(run_pytest):
    run = run_pytest("--eval-limit=1")
    assert run.json["usage"]["model"]["cost"] is None
    run.stdout.fnmatch_lines(["  model *, cost unknown"])


def test_missing_usage_is_estimated_and_marked(evaluate, endpoint, here):
    endpoint.behave = lambda call: completion(data.ratings(), usage=None)
    usage = evaluate(data.questions(here, 1)).usage["model"]
    assert usage.estimated
    assert usage.input_tokens > 0


def test_the_budget_stops_a_run_that_can_be_resumed(evaluate, endpoint, here):
    options = {"datasets": data.questions(here, 30), "price": A_DOLLAR_A_REQUEST, "concurrency": 3}
    result = evaluate(max_cost=10, **options)
    assert (result.passed, result.stopped) == (False, "the run reached --eval-max-cost, $10")
    assert 10 <= result.usage["model"].cost == len(endpoint.calls) < 10 + 3
    assert evaluate(resume=True, **options).passed
    assert len(endpoint.calls) == 30


def test_a_budget_needs_a_price(evaluate, endpoint, here):
    with pytest.raises(UsageError, match="--eval-max-cost: no price is known for my-model or mine"):
        evaluate(data.prompts(here, 1), max_cost=1, judge="mine")
    assert not endpoint.calls
    (warning,) = evaluate(data.prompts(here, 1), max_cost=1).warnings
    assert "counts only a part of the cost: no price is known for my-model" in warning


def test_collect_only_forecasts_the_run(run_pytest, endpoint):
    run = run_pytest("--collect-only", "--model=gpt-4-0613", "-q")
    run.stdout.fnmatch_lines(["evalbench would make 56 requests; estimated cost: about $*"])
    assert (run.ret, endpoint.calls, run.json) == (0, [], None)
