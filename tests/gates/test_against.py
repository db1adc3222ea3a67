import pytest

from pytest_evalbench import UsageError
from tests.support import data
from tests.support.endpoint import completion, error


def answers(**by_model):
    def behave(call):
        reply = by_model.get(call.model.replace("my-model", "ours"))
        return reply(call.number) if callable(reply) else reply

    return behave


@pytest.fixture
def against(evaluate, endpoint, here):
    def call(behave, count=30, **options):
        endpoint.behave = behave
        result = evaluate(
            suite=data.suite(here, count), judge="judge", **{"against": "old"} | options
        )
        return result, result.benchmarks["support"]

    return call


@pytest.mark.parametrize(
    ("ours", "score", "verdict"),
    [
        ("WIN", 100, "improved"),
        ("LOSE", 0, "regressed"),
        (lambda n: "WIN" if n % 2 else "LOSE", 50, "no detectable change"),
    ],
)
def test_the_judge_compares_the_two_directly(against, ours, score, verdict):
    result, found = against(answers(ours=ours, old="Old."))
    assert (found.score, found.change.mean, found.change.verdict) == (score, score - 50, verdict)
    assert result.passed == (verdict != "regressed")
    assert [result.usage[role].requests for role in ("model", "against", "judge")] == [30, 30, 60]


def test_equal_answers_tie_for_nothing_and_clear(against, endpoint):
    result, found = against(answers(), count=90, rule_out=10)
    assert (result.passed, found.score, found.scored, endpoint.of("judge")) == (True, 50, 67, [])


def test_a_win_rate_of_40_is_not_cleared(against):
    result, _ = against(
        answers(ours=lambda n: "LOSE" if n % 5 == 0 else None), count=200, rule_out=10
    )
    assert not result.passed


@pytest.mark.parametrize(
    "fault", [error(400), completion(""), completion("<think>Hm.</think>")], ids=range(3)
)
def test_its_faults_are_no_wins_and_are_asked_again(against, endpoint, fault):
    result, found = against(answers(ours="LOSE", old=lambda n: fault if n == 2 else None), count=3)
    assert (result.passed, found.errors, found.score) == (False, 1, 0)
    assert "model to beat" in result.gates[0].message
    endpoint.calls.clear()
    against(answers(), count=3, resume=True)
    assert sorted(call.model for call in endpoint.calls) == ["judge", "judge", "old"]


def test_a_wrong_name_stops_the_run_and_names_its_option(against):
    assert "Check --eval-against and" in against(answers(old=error(404)))[0].stopped


def test_it_is_budgeted_and_not_under_the_candidates_tag(against, endpoint):
    result, _ = against(answers(), price="old=0,100000", max_cost=5, concurrency=1)
    assert result.usage["against"].cost == 5
    for _ in range(2):
        usage = against(answers(), cache_tag="v1")[0].usage
    assert (usage["model"].requests, usage["against"].requests) == (0, 30)


@pytest.mark.parametrize(("theirs", "sent"), [("Old.", ["Old."]), ("", []), (None, ["New."])])
def test_one_name_with_two_system_prompts(against, endpoint, theirs, sent):
    def behave(call):
        return (
            None
            if call.kind == "judge"
            else "WIN" * (call.body["messages"][0]["content"] == "New.") + "."
        )

    options = {"against": "my-model", "system_prompt": "New.", "against_system_prompt": theirs}
    for resume in (False, True):
        result, found = against(behave, count=1, resume=resume, **options)
        assert found.score == (50 if theirs is None else 100)
    systems = sorted([m["content"] for m in c.body["messages"][:-1]] for c in endpoint.of("arena"))
    assert systems == sorted([["New."], sent])
    assert any("compared with itself" in each for each in result.warnings) == (theirs is None)


@pytest.mark.parametrize("source", ["b.json", "r.json"])
def test_stored_answers_stand_in_for_a_model_that_is_gone(against, endpoint, source):
    against(answers(old="WIN"), model="old", baseline="b.json", update_baseline=True, json="r.json")
    result, found = against(answers(old=error(404)), count=32, against=source)
    assert (found.score, found.scored, found.opponent, "against" in result.usage) == (
        0,
        30,
        "old",
        False,
    )
    assert "left out: 2 items with no answer" in found.warnings[0]
    with pytest.raises(UsageError, match="cannot be used with --eval-baseline"):
        against(answers(), baseline="b.json")


def test_a_baseline_gates_without_its_answers_but_cannot_be_beaten(evaluate, here):
    evaluate(limit=2, baseline="b.json", update_baseline=True)
    (here / "b.answers.jsonl").unlink()
    assert evaluate(limit=2, baseline="b.json").passed
    with pytest.raises(UsageError, match=r"b\.answers\.jsonl"):
        evaluate(limit=2, against="b.json")


def test_on_eq_bench_it_is_run_too_and_is_the_baseline(evaluate, endpoint, here):
    endpoint.behave = answers(ours=data.ratings(Joy=4))
    result = evaluate(data.questions(here, 60), against="old", rule_out=10)
    found = result.benchmarks["eq_bench"]
    assert (found.change.verdict, found.change.baseline_score) == ("regressed", 100)
    assert found.items[0].baseline.answer == data.ratings()
    endpoint.behave = answers(old=lambda n: "No." if n % 2 else None)
    assert (
        "for the model to beat"
        in evaluate(data.questions(here, 12), against="old").gates[0].message
    )


def test_no_report_takes_it_for_the_official_score(run_pytest, evaluate, here):
    reports = ["--html=r.html", "--eval-markdown=r.md", "--junitxml=r.xml"]
    run = run_pytest("--eval-datasets=arena_hard", "--eval-against=old", *reports)
    files = [
        (here / name).read_text(encoding="utf-8")
        for name in ("r.html", "r.md", "r.xml", "result.json")
    ]
    assert all(
        "against old, so this is not the official score" in each
        for each in (run.stdout.str(), *files)
    )
    with pytest.raises(UsageError, match="the model to beat differs"):
        evaluate("arena_hard", baseline="result.json")
