"""What may replace a baseline, and the runs that must not pass for want of a comparison."""

import json

import pytest

from pytest_evalbench import Result, UsageError
from pytest_evalbench.cli import main
from tests.support import data
from tests.support.endpoint import JUDGE

STORE = {"baseline": "b.json", "update_baseline": True}


def test_a_worse_run_is_stored_and_says_what_it_lost(evaluate, endpoint, here):
    cases = data.cases(here, 21)
    evaluate(cases=cases, **STORE)
    endpoint.behave = lambda call: "Wrong." if call.number > 3 else None
    result = evaluate(cases=cases, **STORE, markdown="r.md")
    assert "18 cases passed in the old baseline, and now fail" in result.headline
    assert "now failing" in (here / "r.md").read_text(encoding="utf-8")
    assert Result.load("b.json").benchmarks["support"].score == pytest.approx(300 / 21)


@pytest.mark.parametrize("reply", ["Wrong.", "", "An answer.<|im_end|>"])
def test_what_does_not_work_never_replaces_what_does(evaluate, endpoint, here, reply):
    cases = data.cases(here, 9)
    evaluate(cases=cases, **STORE)
    stored = (here / "b.json").read_text()
    endpoint.behave = lambda call: reply if call.number > 1 or reply == "Wrong." else None
    assert not evaluate(cases=cases, **STORE).passed
    assert (here / "b.json").read_text() == stored
    (here / "b.json").unlink()
    assert evaluate(cases=cases, **STORE).passed


@pytest.mark.parametrize("more", [{}, {"rule_out": 10}])
def test_nothing_that_works_in_either_run_is_no_verdict(evaluate, endpoint, here, more):
    endpoint.behave = lambda call: "Wrong."
    cases = data.cases(here, 100)
    evaluate(cases=cases, **STORE)
    result = evaluate(cases=cases, baseline="b.json", **more)
    assert (result.outcome, "nothing works in either run" in result.headline) == (
        "no verdict",
        True,
    )


def test_moving_a_baseline_to_a_new_judge_keeps_its_repeats(evaluate, endpoint, here):
    cases = data.suite(here, 4, rubric=lambda n: "It is good.")
    endpoint.behave = lambda call: (
        None
        if call.kind == "ruling"
        else f"{'Bad' if call.attempt == 5 else 'GOOD'} {call.attempt}"
    )
    evaluate(cases=cases, judge=JUDGE, repeats=5, **STORE)
    answers = (here / "b.answers.jsonl").read_text()
    result = evaluate(model="b.json", cases=cases, judge="new-judge", **STORE)
    assert (result.benchmarks["support"].score, (here / "b.answers.jsonl").read_text()) == (
        80,
        answers,
    )


@pytest.mark.parametrize("field", ["support", "support.ci_low"])
def test_a_fraction_as_a_minimum_pass_rate_is_refused(evaluate, here, field):
    with pytest.raises(UsageError, match="write 95"):
        evaluate(cases=data.cases(here, 5), min=f"{field}=0.95")
    assert evaluate("eq_bench", limit=2, min="eq_bench=0.95").gates


@pytest.mark.parametrize(
    ("options", "passed"),
    [
        ({}, True),
        ({"min": "eq_bench=70"}, False),
        ({"min": "eq_bench=70", "max": "eq_bench.malformed=9"}, True),
    ],
)
def test_mostly_malformed_replies_fail_a_gated_run(evaluate, endpoint, here, options, passed):
    endpoint.behave = lambda call: data.ratings() + "<|im_end|>" * (call.number > 4)
    assert evaluate(data.questions(here, 9), **options).passed == passed


def test_code_that_raised_is_not_to_be_resumed(evaluate, here):
    def chat(messages):
        return {"Prompt 1": "An answer."}[messages[0]["content"]]

    result = evaluate(model=chat, cases=data.cases(here, 2), retries=0)
    assert (result.outcome, "--eval-resume" in result.headline) == ("no verdict", False)


def test_the_headline_has_the_score_that_repeats_gave(evaluate, endpoint, here):
    endpoint.behave = lambda call: "Wrong." if call.attempt == 1 else None
    result = evaluate(cases=data.cases(here, 10), repeats=10, min="support=80")
    assert "scored 90.0" in result.headline


def test_a_deselected_critical_case_is_named(run_pytest, here):
    cases = data.cases(here, 5, critical=lambda n: n == 2)
    run = run_pytest(f"--eval-cases={cases}", "--deselect=evalbench::support[p2]")
    assert "left out 1 critical case (p2)" in run.json["headline"]


@pytest.mark.parametrize("header", ["winner,note\n1,Q,a,b,A,", "winner,Sam\n1,Q,a,b,,B"])
@pytest.mark.parametrize("command", ["label", "report"])
def test_a_sheet_with_labels_is_never_replaced(evaluate, here, header, command):
    evaluate("arena_hard", limit=2, json="r.json")
    sheet = here / "sheet.csv"
    sheet.write_text(f"id,prompt,answer_a,answer_b,{header}\n")
    assert main([command, "r.json", "-o", "sheet.csv"]) == 4
    assert header in sheet.read_text()
    sheet.unlink()
    assert [main([command, "r.json", "-o", "sheet.csv"]) for _ in range(2)] == [0, 0]


def test_a_baseline_shows_whether_each_case_passed(evaluate, endpoint, here):
    endpoint.behave = lambda call: "Wrong." if call.number == 2 else None
    evaluate(cases=data.cases(here, 2), **STORE)
    items = json.loads((here / "b.json").read_text())["benchmarks"]["support"]["items"]
    assert [item["passed"] for item in items] == [True, False]
