"""`evalbench gate` gives a stored result the verdict of a live run with the same answers."""

import json
from pathlib import Path

import pytest

from pytest_evalbench import Result
from pytest_evalbench.cli import main
from pytest_evalbench.results import FORMAT
from tests.support import data
from tests.support.endpoint import JUDGE, error

SAMPLES = Path(__file__).parents[1] / "formats"
STORE = {"baseline": "b.json", "update_baseline": True}


def gate(*arguments, result="r.json"):
    """Returns the exit code, and the result that the command wrote."""
    code = main(["gate", str(result), *arguments, "--json=gated.json"])
    return code, Result.load("gated.json") if code != 4 else None


def decided(result):
    content = data.timeless(result.to_dict())
    return {key: content[key] for key in ("outcome", "headline", "gates", "benchmarks")}


@pytest.mark.parametrize(
    "rules",
    [
        {"min": "eq_bench=99"},
        {"baseline": "b.json"},
        {"baseline": "b.json", "max_drop": 30, "max": "eq_bench.change.became_unreadable=0"},
        {"baseline": "b.json", "rule_out": 5, "min": "eq_bench=10"},
    ],
)
@pytest.mark.parametrize("first", [{}, {"baseline": "b.json", "rule_out": 9, "min": "eq_bench=1"}])
@pytest.mark.parametrize("limit", [None, 35])
def test_other_rules_give_what_a_live_run_would(evaluate, endpoint, here, rules, first, limit):
    questions = data.questions(here, 40)
    endpoint.behave = lambda call: data.ratings(Joy=call.number % 9)
    evaluate(questions, model="old", **STORE)
    endpoint.behave = lambda call: data.ratings(Joy=call.number % 9, Fear=call.number % 7)
    evaluate(questions, limit=limit, json="r.json", **first)
    live = evaluate(questions, limit=limit, **rules)
    endpoint.calls.clear()
    (here / "eq.jsonl").unlink()
    code, gated = gate(*(f"--{name.replace('_', '-')}={value}" for name, value in rules.items()))
    assert (code, decided(gated), endpoint.calls) == (not live.passed, decided(live), [])


@pytest.mark.parametrize("kind", ["suite", "cases"])
def test_a_change_is_from_the_model_to_beat_if_no_baseline_is_given(evaluate, endpoint, here, kind):
    file = data.cases(here, 20) if kind == "cases" else data.suite(here, 20)
    endpoint.behave = lambda call: "LOSE" if call.model == "my-model" and call.number > 4 else None
    options = {kind: file, "judge": JUDGE, "against": "old"}
    evaluate(**options, json="r.json", rule_out=10)
    assert decided(gate("--max-drop=5")[1]) == decided(evaluate(**options, max_drop=5))
    assert gate("--min=support=5")[0] == 0


def test_a_case_with_too_few_tries_is_judged_on_those_that_it_has(evaluate, endpoint, here):
    cases = data.cases(here, 200)
    evaluate(cases=cases, **STORE)
    endpoint.calls.clear()
    endpoint.behave = lambda call: (
        "No." if call.number < 8 or (call.number, call.attempt) == (9, 2) else None
    )
    evaluate(cases=cases, repeats=2, json="r.json")
    code, gated = gate("--baseline=b.json")
    found = gated.benchmarks["support"]
    assert (code, found.change.broken, found.flaky) == (1, 7, ("p9",))


def test_faults_and_critical_cases_count_and_ordinary_tests_do_not(
    run_pytest, pytester, endpoint, here
):
    cases = f"--eval-cases={data.cases(here, 5, critical=lambda n: n == 1)}"
    pytester.makepyfile(test_plain="def test_it(): assert False")
    outcomes = []
    for behave in (
        lambda c: None,
        lambda c: "No." if c.number == 1 else None,
        lambda c: error(400),
    ):
        endpoint.behave = behave
        assert run_pytest(cases, "test_plain.py").ret == 1
        outcomes.append(gate("--min=support=10", result="result.json")[1].outcome)
    assert outcomes == ["passed", "failed", "no verdict"]


@pytest.mark.parametrize("version", [4, FORMAT])
def test_a_judge_that_was_doubted_and_never_tested_gives_no_verdict(
    evaluate, endpoint, here, version
):
    endpoint.behave = lambda call: "[[A>B]]" if call.kind == "judge" else None
    content = evaluate("arena_hard").to_dict() | {"format": version}
    assert content["passed"]
    if version == 4:
        del content["benchmarks"]["arena_hard"]["judge_doubt"]
    (here / "r.json").write_text(json.dumps(content))
    code, gated = gate("--min=arena_hard=10")
    assert (code, gated.outcome, "picks one position" in gated.headline) == (1, "no verdict", True)


def test_a_run_that_stopped_itself_has_no_verdict(evaluate, here):
    questions = data.questions(here, 150)
    evaluate(questions, **STORE)
    assert evaluate(questions, baseline="b.json", rule_out=10, json="r.json").passed
    code, gated = gate("--baseline=b.json", "--rule-out=10")
    assert (code, gated.outcome, "stopped itself" in gated.headline) == (1, "no verdict", True)


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_every_released_format_is_gated(here, version):
    result = SAMPLES / f"result-{version}.json"
    score = Result.load(result).benchmarks["eq_bench"].score
    for baseline in range(1, FORMAT + 1):
        assert gate(f"--baseline={SAMPLES / f'baseline-{baseline}.json'}", result=result)[0] == 0
    assert gate(f"--min=eq_bench={score - 1}", result=result)[0] == 0
    assert gate(f"--min=eq_bench={score + 1}", result=result)[1].outcome == "failed"


def test_it_prints_the_summary_and_writes_the_reports(evaluate, here, capsys):
    evaluate("eq_bench", limit=3, json="r.json")
    (here / "pytest.ini").write_text("[pytest]\neval_min = eq_bench=101")
    assert main(["gate", "r.json", "--min", "eq_bench=1", "--html=r.html", "--markdown=r.md"]) == 0
    texts = [(here / name).read_text(encoding="utf-8") for name in ("r.html", "r.md")]
    assert all("my-model passed on a sample" in text for text in (*texts, capsys.readouterr().out))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("r.json", "no gate to apply; give --baseline, --min or --max"),
        ("r.json --min=suport=1", "--min: the result lacks suport; did you mean support?"),
        ("r.json --min=support=0.9", "write 90"),
        ("r.json --min=support.elo=1", "has no field 'elo'"),
        ("r.json --rule-out=2", "--rule-out: it needs --baseline to compare with"),
        ("r.json --max-drop=2", "--max-drop: it needs --baseline"),
        ("r.json --baseline=r.json --max-drop=2 --rule-out=2", "cannot be used with --max-drop"),
        ("r.json --baseline=other.json", "cannot be used for support: it is missing"),
        ("r.json --baseline=none.json", "--baseline: "),
        ("r.json --min=support=1 --json=r.json", "--json: r.json is also the path of the result"),
        ("suite.jsonl --min=support=1", "not valid JSON"),
        ("list.json --min=support=1", "not a result file"),
        (". --min=support=1", "Is a directory"),
    ],
)
def test_what_cannot_be_gated_is_refused(evaluate, here, capsys, arguments, message):
    evaluate(cases=data.cases(here, 3), json="r.json")
    evaluate("eq_bench", limit=1, json="other.json")
    (here / "list.json").write_text("[1]")
    stored = (here / "r.json").read_text()
    assert main(["gate", *arguments.split()]) == 4
    assert (message in capsys.readouterr().err, (here / "r.json").read_text()) == (True, stored)
