"""What a failed case does to its test and to the run."""

import pytest

from pytest_evalbench import Result, UsageError
from pytest_evalbench.cli import main
from tests.support import data
from tests.support.endpoint import JUDGE


def wrong_on(*numbers):
    return lambda call: "Wrong." if call.number in numbers else None


def order_of(result):
    return [int(item.id[1:]) for item in result.benchmarks["support"].items]


def critical(*numbers):
    return lambda n: "yes" if n in numbers else ""


@pytest.mark.parametrize("workers", ["-n0", "-n2"])
@pytest.mark.parametrize(
    ("options", "is_critical", "outcome", "code"),
    [
        ([], False, "failed", 1),
        (["--eval-min=support=80"], False, "xfailed", 0),
        (["--eval-min=support=80"], True, "failed", 1),
        (["--eval-max=support.latency_p95=99"], False, "failed", 1),
        (["--eval-baseline=b.json", "--eval-update-baseline"], False, "xfailed", 0),
        (["--eval-against=other"], False, "xfailed", 0),
    ],
)
def test_a_failed_cases_test(
    run_pytest, endpoint, here, workers, options, is_critical, outcome, code
):
    endpoint.behave = wrong_on(3)
    cases = data.cases(here, 10, critical=critical(3) if is_critical else critical())
    run = run_pytest(f"--eval-cases={cases}", *options, workers, "-rA")
    word = "FAILED" if outcome == "failed" else "XFAIL"
    assert any(line.startswith(f"{word} evalbench::support[p3]") for line in run.outlines)
    assert (run.ret, run.json["passed"]) == (code, code == 0)
    assert list(run.json["benchmarks"]) == ["support"]


def test_every_report_says_what_was_expected_and_what_came(run_pytest, endpoint, here, capsys):
    endpoint.behave = wrong_on(3)
    files = ["--eval-markdown=r.md", "--html=r.html", "--junitxml=r.xml"]
    run = run_pytest(f"--eval-cases={data.cases(here, 10)}", "--eval-min=support=95", *files)
    assert main(["report", "result.json", "-o", "r.csv"]) == 0
    capsys.readouterr()
    assert main(["show", "result.json", "support[p3]"]) == 0
    texts = [
        (here / f"r.{kind}").read_text(encoding="utf-8") for kind in ("md", "html", "xml", "csv")
    ]
    for text in (*texts, run.stdout.str(), capsys.readouterr().out):
        for part in ("p3", "contains", "expected it to contain", "Wrong."):
            assert part in text


def test_twenty_of_twenty_is_not_certainty(evaluate, here):
    found = evaluate(cases=data.cases(here, 20)).benchmarks["support"]
    assert (found.score, found.ci_low, found.ci_high) == (100, pytest.approx(83.157, abs=1e-3), 100)


def test_a_critical_case_runs_beyond_the_limit_and_does_not_bias_it(evaluate, endpoint, here):
    last = order_of(evaluate(cases=data.cases(here, 40)))[-1]
    endpoint.behave = wrong_on(last)
    cases = data.cases(here, 40, critical=critical(last))
    result = evaluate(cases=cases, limit=10, baseline="b.json", update_baseline=True)
    found = result.benchmarks["support"]
    assert (found.score, found.scored, found.sample, result.passed) == (100, 11, True, False)
    assert not (here / "b.json").exists()
    with pytest.raises(UsageError, match="is critical"):
        evaluate(cases=cases, exclude=f"support[p{last}]")


@pytest.mark.parametrize("workers", ["-n0", "-n2"])
@pytest.mark.parametrize("fails", [False, True])
def test_critical_and_new_cases_outlast_a_stop(
    evaluate, run_pytest, endpoint, here, workers, fails
):
    order = order_of(evaluate(cases=data.cases(here, 200), baseline="b.json", update_baseline=True))
    vital, edited = order[-2:]
    endpoint.behave = wrong_on(vital, edited) if fails else wrong_on()
    cases = data.cases(
        here, 200, critical=critical(vital), contains=lambda n: "an " if n == edited else "answer"
    )
    options = [f"--eval-cases={cases}", "--eval-baseline=b.json", "--eval-rule-out=20"]
    run = run_pytest(*options, workers)
    found = run.json["benchmarks"]["support"]
    assert (found["score"], found["change"]["verdict"]) == (100, "cleared")
    assert found["scored"] == found["early_stop"]["after"] + 2 < 100
    missed = [gate["name"] for gate in run.json["gates"] if not gate["passed"]]
    expected = ["support passes its critical cases", "support passes its new cases"]
    assert (missed, run.ret) == ((expected, 1) if fails else ([], 0))


def test_cases_that_passed_before_are_counted_and_can_be_forbidden(evaluate, endpoint, here):
    cases = data.cases(here, 40)
    endpoint.behave = wrong_on(1)
    evaluate(cases=cases, baseline="b.json", update_baseline=True)
    endpoint.behave = wrong_on(2)
    result = evaluate(cases=cases, baseline="b.json", max_drop=1)
    change = result.benchmarks["support"].change
    assert (result.passed, change.mean, change.newly_failing) == (True, 0, 1)
    assert not evaluate(cases=cases, baseline="b.json", max="support.change.newly_failing=0").passed


def test_no_change_in_a_few_cases_does_not_show_that_there_is_none(evaluate, here):
    change = evaluate(cases=data.cases(here, 40), against="other").benchmarks["support"].change
    assert change.ci_low == pytest.approx(-6.9, abs=0.1)


def judged(here, count=4):
    return data.cases(here, count, rubric=lambda n: "It is polite.")


def answers(call):
    if call.kind == "arena":
        return {1: "A rude answer.", 2: "Nothing."}.get(call.number, "A GOOD answer.")
    return None


def test_a_judge_rules_only_where_it_matters_and_only_once(evaluate, endpoint, here):
    endpoint.behave = answers
    result = evaluate(cases=judged(here), judge=JUDGE, order="file", json="r.json")
    items = result.benchmarks["support"].items
    assert [item.score for item in items] == [0, 0, 100, 100]
    assert "the judge: It is wrong." in items[0].failure
    assert len(endpoint.of("ruling")) == 3 + 1  # and the test of the judge
    assert Result.load("r.json") == result
    assert evaluate(cases=judged(here), judge=JUDGE).usage["judge"].requests == 1


def test_a_judge_that_passes_everything_is_invalid_and_is_not_paid_further(
    evaluate, endpoint, here
):
    endpoint.behave = lambda call: "[[PASS]]" if call.kind == "ruling" else None
    result = evaluate(cases=judged(here), judge=JUDGE, min="support=0")
    assert "did not fail a plainly wrong answer" in result.benchmarks["support"].invalid
    assert (result.passed, len(endpoint.of("ruling"))) == (False, 1)


def test_no_ruling_is_an_error_that_resuming_asks_again(evaluate, endpoint, here):
    def mute(call):
        return "Hmm." if call.kind == "ruling" and "Prompt 3" in call.prompt else answers(call)

    endpoint.behave = mute
    found = evaluate(cases=judged(here), judge=JUDGE, min="support=0").benchmarks["support"]
    assert (found.errors, len([c for c in endpoint.of("ruling") if "Prompt 3" in c.prompt])) == (
        1,
        2,
    )
    endpoint.behave = answers
    assert evaluate(cases=judged(here), judge=JUDGE, min="support=50", resume=True).passed


def test_the_first_judged_case_leaves_a_baseline_usable(evaluate, endpoint, here):
    evaluate(cases=data.cases(here, 6), baseline="b.json", update_baseline=True)
    endpoint.behave = lambda call: "A GOOD answer." if call.kind == "arena" else None
    cases = data.cases(here, 6, rubric=lambda n: "Polite." if n == 1 else None)
    result = evaluate(cases=cases, baseline="b.json", judge=JUDGE)
    assert (result.passed, result.benchmarks["support"].change.paired) == (True, 5)
