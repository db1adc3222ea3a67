"""Each report leads on to the evidence or the next step, and its figures agree."""

import json

import pytest

from pytest_evalbench import cli
from pytest_evalbench.stats.elo import elo_of
from tests.support import data
from tests.support.endpoint import error


def test_history_says_that_the_latest_run_was_not_compared(evaluate, endpoint, here, capfd):
    cases = data.cases(here, 200)
    for name in ("a", "b"):
        evaluate(cases=cases, json=f"runs/{name}.json", label=name)
    endpoint.behave = lambda call: "No."
    latest = evaluate(cases=cases, baseline="runs/a.json", rule_out=10, json="runs/c.json")
    assert latest.benchmarks["support"].early_stop
    capfd.readouterr()
    cli.main(["history", "runs", "-o", "h.html"])
    for text in (capfd.readouterr().out, (here / "h.html").read_text()):
        assert "No fall" not in text
        assert "was not compared: the run stopped itself early. Its own outcome was failed" in text
    cli.main(["history", "runs", "--format=json"])
    assert json.loads(capfd.readouterr().out)["support"]["not_compared"]["outcome"] == "failed"


def test_the_history_page_has_every_case_that_fell_with_both_answers(evaluate, endpoint, here):
    cases = data.cases(here, 40)
    evaluate(cases=cases, json="runs/a.json")
    endpoint.behave = lambda call: f"Refusal {call.number}." if call.number <= 22 else None
    evaluate(cases=cases, json="runs/b.json")
    cli.main(["history", "runs", "-o", "h.html"])
    page = (here / "h.html").read_text()
    assert all(f"<pre>Refusal {number}.</pre>" in page for number in range(1, 23))
    assert page.count("<pre>An answer.</pre>") == 22


@pytest.mark.parametrize("other_gate", [{}, {"critical": lambda n: n == 1}])
def test_a_judge_that_was_down_leads_to_resuming(evaluate, endpoint, here, other_gate):
    endpoint.behave = lambda call: (
        error(503) if call.kind == "ruling" else "No." if other_gate and call.number == 1 else None
    )
    cases = data.cases(here, 3, rubric=lambda n: "Is kind.", **other_gate)
    assert "--eval-resume" in evaluate(cases=cases, judge="my-judge").headline


def test_advice_on_malformed_replies_can_be_pasted(run_pytest, endpoint, here):
    endpoint.behave = lambda call: "An answer.<|im_end|>"
    cases = f"--eval-cases={data.cases(here, 3)}"
    (gate,) = [each for each in run_pytest(cases).json["gates"] if not each["passed"]]
    assert run_pytest(cases, gate["message"].split()[-1]).ret == 0


def test_elos_interval_is_the_image_of_the_win_rates(evaluate, here):
    result = evaluate(suite=data.suite(here, 50), against="old", rule_out=10, judge="my-judge")
    found = result.benchmarks["support"]
    elo = found.metrics["elo"]
    assert (elo.ci_low, elo.ci_high) == (elo_of(found.ci_low), elo_of(found.ci_high))


def test_a_pass_rates_headline_has_both_scores(evaluate, endpoint):
    endpoint.behave = lambda call: r"\boxed{145}"
    evaluate("gsm8k", baseline="b.json", update_baseline=True)
    endpoint.behave = lambda call: "No idea."
    assert "scored 0.0 on gsm8k, against 12.5" in evaluate("gsm8k", baseline="b.json").headline


def test_six_cases_that_still_pass_get_no_word_on_the_average(evaluate, here):
    cases = data.cases(here, 6)
    evaluate(cases=cases, baseline="b.json", update_baseline=True)
    evaluate(cases=cases, baseline="b.json", max_drop=5, markdown="r.md")
    text = (here / "r.md").read_text().lower()
    assert "inconclusive" not in text and "could have been missed" not in text


def test_a_flaky_case_is_named_and_not_called_failing(evaluate, endpoint, here):
    cases = data.cases(here, 6)
    evaluate(cases=cases, baseline="b.json", update_baseline=True)
    endpoint.behave = lambda call: "No." if (call.number, call.attempt) == (2, 2) else None
    result = evaluate(cases=cases, baseline="b.json")
    assert "though 1 is flaky (p2)" in result.headline
    assert result.gates[-2].message.endswith("1 case was flaky")
