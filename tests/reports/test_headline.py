"""The verdict in plain words, and figures that agree with each other."""

import json
import re

import pytest

from pytest_evalbench import Result, cli
from tests.support import data
from tests.support.endpoint import error

JARGON = r"interval|significan|noise|confiden|\bElo\b|paired|\["
STORE = {"baseline": "b.json", "update_baseline": True}


@pytest.fixture(autouse=True)
def _each_headline_is_plain(monkeypatch):
    plain = Result.headline.fget

    def checked(result):
        headline = plain(result)
        assert len(re.findall(r"\.(?: |$)", headline)) in (2, 3), headline
        assert not re.search(JARGON, headline), headline
        return headline

    monkeypatch.setattr(Result, "headline", property(checked))


@pytest.fixture
def contest(evaluate, endpoint, here):
    def call(losses, count=60, judge=lambda call: None, **options):
        def behave(call):
            if call.kind == "judge":
                return judge(call)
            return "LOSE, I fear." if call.model == "my-model" and call.number <= losses else None

        endpoint.behave = behave
        suite = data.suite(here, count, topic=lambda n: "legal" if n <= 10 else "other")
        return evaluate(suite=suite, against="production", judge="j", **options)

    return call


def test_a_loss_head_to_head(contest):
    result = contest(10)
    assert (result.outcome, result.headline) == (
        "failed",
        "Do not ship my-model. It lost to production on 10 of 60 prompts, all in legal, and tied "
        "on the rest.",
    )
    assert result.benchmarks["support"].topics["legal"].change.ci_low == -50


def test_a_pass_says_what_it_did_not_show(contest):
    result = contest(0, rule_out=10)
    assert result.headline == (
        "my-model passed. It tied with production on all 60 prompts. A drop of 10 points is ruled "
        "out, but a smaller one is not."
    )
    found = result.benchmarks["support"]
    assert (result.warnings, found.ci_low) == ((), pytest.approx(50 + found.change.ci_low))
    assert "is not shown to be safe" in contest(1).headline


def test_a_crashed_judge_is_no_verdict(contest, here):
    result = contest(10, judge=lambda call: error(400, "Down. Sorry."), html="r.html", rule_out=10)
    assert result.outcome == "no verdict"
    assert "judge had an error on 10 of 60 prompts in support: HTTP 400: Down" in result.headline
    assert result.headline.endswith("and then run it again with --eval-resume.")
    assert result.benchmarks["support"].topics["legal"].scored == 0
    page = (here / "r.html").read_text(encoding="utf-8")
    assert all(part in page for part in ("No verdict", "partial score", "The judge, j; it failed"))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"losses": 0, "count": 35, "rule_out": 10}, "too few prompts to rule out a drop of 10"),
        ({"losses": 0, "count": 3, "rule_out": 300}, "it takes 30 different items"),
        ({"losses": 10, "judge": lambda call: "[[A>B]]"}, "Repair or replace the judge"),
        ({"losses": 10, "judge": lambda call: error(401)}, "ended early"),
    ],
)
def test_other_runs_without_a_verdict(contest, options, cause):
    result = contest(**options)
    assert (result.outcome, cause in result.headline) == ("no verdict", True)


def test_cases_count_what_newly_fails_and_a_critical_one_decides(evaluate, endpoint, here):
    cases = data.cases(here, 20, critical=lambda n: n == 1)
    assert "was stored as the baseline" in evaluate(cases=cases, **STORE).headline
    endpoint.behave = lambda call: "No." if call.number in (2, 3) else None
    assert "newly failed 2 of 20" in evaluate(cases=cases, baseline="b.json", max_drop=1).headline
    endpoint.behave = lambda call: {1: "No.", 2: error(400)}.get(call.number)
    result = evaluate(cases=cases, baseline="b.json")
    assert (result.outcome, "failed 1 critical case (p1)" in result.headline) == ("failed", True)


@pytest.mark.parametrize(
    ("gate", "words"),
    [
        ({"min": "eq_bench=101"}, "It scored 100.0 on eq_bench, below the minimum of 101."),
        (
            {"max": "eq_bench.scored=2"},
            "It had 3 for scored items on eq_bench, above the maximum of 2.",
        ),
        ({"min": "eq_bench=50"}, "it could still be worse than before."),
        ({}, "Any score would have passed; to add a gate, use --eval-min or --eval-baseline."),
    ],
)
def test_thresholds(evaluate, here, gate, words):
    assert evaluate(data.questions(here, 3), **gate).headline.endswith(words)


def test_every_report_has_the_same_headline(run_pytest, here):
    run = run_pytest("--eval-min=eq_bench=99", "--eval-markdown=r.md", "--html=r.html")
    headline = run.json["headline"]
    assert (run.json["outcome"], run.outlines[-2]) == ("failed", headline)
    assert (here / "r.md").read_text(encoding="utf-8").split("\n")[2] == headline
    assert headline in (here / "r.html").read_text(encoding="utf-8")
    assert Result.load("result.json").headline == headline


def test_a_line_says_why_the_change_is_not_the_difference(evaluate, endpoint, here):
    evaluate(data.questions(here, 30), **STORE)
    endpoint.behave = lambda call: data.ratings(Joy=99 if call.number == 1 else 2)
    evaluate(data.questions(here, 30), baseline="b.json", markdown="r.md")
    report = (here / "r.md").read_text(encoding="utf-8")
    assert "as it clips item scores to -100 to 100" in report
    assert re.search(r"compared with\*\*: b\.json, from \d{4}-\d\d-\d\d", report)


def test_history_names_the_night_and_compare_takes_the_folder(evaluate, endpoint, here, capsys):
    for night, off in enumerate([0, 0, 0, 0, 4]):
        endpoint.behave = lambda call, off=off: data.ratings(Joy=8 - off - call.number % 3)
        evaluate(data.questions(here, 30), label=f"night-{night}", json=f"runs/{night}.json")
    capsys.readouterr()
    cli.main(["history", "runs", "--format=json", "-o", "h.html"])
    (step,) = json.loads(capsys.readouterr().out)["eq_bench"]["steps"]
    assert (step["label"], step["ci_low"] < step["mean"] < step["ci_high"] < 0) == ("night-4", True)
    assert re.search(r"night-4 \(fell [\d.]+, worst\)", (here / "h.html").read_text("utf-8"))
    assert cli.main(["compare", "runs"]) == 0
    for high, verdict in re.findall(r", ([-+][\d.]+)\]  (.*)", capsys.readouterr().out):
        assert (float(high) < 0) == (verdict == "behind")
