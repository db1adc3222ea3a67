import pytest

from pytest_evalbench import UsageError
from pytest_evalbench.engine.planning.plan import make_plan
from pytest_evalbench.engine.run import Run
from pytest_evalbench.reports.progress import describe
from pytest_evalbench.settings.parsing import Given, parse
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


def first_line(run):
    return next(line for line in run.outlines if line.startswith("evalbench w"))


def test_the_cost_comes_before_the_tests_and_their_ids(run_pytest):
    for more in (["-v"], ["--collect-only", "-q"]):
        run = run_pytest("--eval-limit=2", "--model=gpt-4-0613", *more)
        run.stdout.fnmatch_lines(
            ["evalbench w* make 8 requests; *about $*", "evalbench::eq_bench*"]
        )


def test_the_forecast_learns_from_earlier_runs_and_from_the_baseline(run_pytest, endpoint, here):
    endpoint.behave = lambda call: completion(data.ratings(), usage=(100, 10_000))
    options = [f"--eval-datasets={data.questions(here, 10)}", "--eval-price=my-model=0,10"]
    cold = first_line(run_pytest(*options, "--eval-baseline=b.json", "--eval-update-baseline"))
    assert cold.endswith("about $0.0025; reasoning is not counted")
    assert first_line(run_pytest(*options)).endswith("$1.00, by the token counts of earlier runs")
    elsewhere = run_pytest(*options, "--eval-cache=off", "--eval-baseline=b.json")
    assert first_line(elsewhere).endswith("$1.00, by the token counts of the baseline")
    short = run_pytest(*options, "--eval-max-cost=0.5", "--eval-concurrency=1")
    short.stdout.fnmatch_lines(
        ["evalbench warning: * forecast at $1.00, * probably end incomplete"]
    )
    assert short.json["benchmarks"]["eq_bench"]["scored"] == 5


@pytest.mark.parametrize("reuse", ["--eval-resume", "--eval-cache-tag=v1"])
@pytest.mark.parametrize("more", [[], ["--collect-only"]])
def test_what_the_cache_holds_is_not_forecast(run_pytest, reuse, more):
    run_pytest(reuse, "--eval-limit=3")
    line = first_line(run_pytest(reuse, "--eval-limit=3", *more))
    assert line.endswith("make 0 requests (12 more are in the cache); estimated cost: $0.00")
    assert "make 4 requests (12 more" in first_line(run_pytest(reuse, "--eval-limit=4", *more))


def test_progress_shows_the_money_and_projects_it(endpoint, here):
    endpoint.behave = lambda call: endpoint.hang() if call.number > 3 else None
    given = {"model": "my-model", "api_url": endpoint.url, "datasets": data.questions(here, 12)}
    given |= {"price": A_DOLLAR_A_REQUEST, "order": "file"}
    run = Run(make_plan(parse({k: Given(v, k, here) for k, v in given.items()}), here, None))
    run.prepare()
    for key in run.keys[:3]:
        run.request_result(key).result()
    progress = run.progress()
    run.close()
    assert "$3.00 of about $12.00" in describe(progress, progress)
