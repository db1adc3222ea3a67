"""`--model=FILE`: stored answers stand in for the model."""

import json
import shlex
import shutil
from pathlib import Path

import pytest

from pytest_evalbench import Result, UsageError
from tests.support import data
from tests.support.endpoint import Response, calling, error

STORE = {"baseline": "b.json", "update_baseline": True}


def scores(result):
    return {name: each.score for name, each in result.benchmarks.items()}


@pytest.mark.parametrize("workers", ["-n0", "-n2"])
@pytest.mark.parametrize("sample", [[], ["--eval-limit=5"]], ids=["whole", "sample"])
def test_the_refusals_command_moves_a_baseline(pytester, run_pytest, endpoint, sample, workers):
    endpoint.behave = lambda call: "WIN" if call.kind == "arena" else None
    first = run_pytest("--eval-baseline=b.json", "--eval-update-baseline", *sample)
    gate = ["--eval-baseline=b.json", "--eval-judge=new-judge", *sample]
    refusal = run_pytest(*gate).stderr.str()
    command = shlex.split(refusal.partition(" run: ")[2].strip())
    assert command[:3] == ["pytest", "--model=b.json", "--eval-judge=new-judge"]

    endpoint.calls.clear()
    moved = pytester.runpytest(*command[1:], workers)
    assert (moved.ret, {call.model for call in endpoint.calls}) == (0, {"new-judge"})
    moved.stdout.fnmatch_lines(["*the answers are stored ones from b.json*"])
    baseline = Result.load("b.json")
    assert (baseline.model, baseline.benchmarks["arena_hard"].score) == ("my-model", 100)
    assert baseline.benchmarks["eq_bench"].score == first.json["benchmarks"]["eq_bench"]["score"]
    assert run_pytest(*gate).ret == 0


@pytest.mark.parametrize("name", ["result-1.json", "result-2.json", "baseline-2.json"])
def test_released_files_give_their_scores_again(evaluate, here, name):
    for file in Path(__file__).parents[1].glob("formats/*-[12].*json*"):
        shutil.copy(file, here)
    result = evaluate(model=name, judge="judge")
    assert (scores(result), list(result.usage)) == (scores(Result.load(name)), ["judge"])


@pytest.mark.parametrize("options", [{"repeats": 2}, {"revise": True}], ids=str)
def test_repeats_and_further_attempts_are_replayed(evaluate, endpoint, options):
    endpoint.behave = lambda call: "No." if call.attempt == 1 else None
    first = evaluate("eq_bench", json="r.json", **options)
    endpoint.calls.clear()
    assert (scores(evaluate(model="r.json", **options)), endpoint.calls) == (scores(first), [])


def test_a_judges_own_replies_are_replayed(evaluate, endpoint):
    endpoint.behave = lambda call: "Hm." if len(call.body["messages"]) == 2 else None
    first = evaluate("judge_agreement", **STORE)
    assert scores(evaluate(model="b.json")) == scores(first)


def test_answers_under_another_protocol_are_refused(evaluate):
    evaluate("eq_bench", **STORE)
    with pytest.raises(UsageError, match="another protocol"):
        evaluate(model="b.json", revise=True)


def test_new_checks_are_tried_on_old_answers_and_calls(evaluate, endpoint, here):
    endpoint.behave = lambda call: calling(("refund", {"order": call.number}), content="An answer.")
    evaluate(cases=data.cases(here, 4), **STORE)
    endpoint.calls.clear()
    cases = data.cases(here, 4, tool_calls=lambda n: [{"name": "refund", "args": {"order": 2}}])
    assert (scores(evaluate(model="b.json", cases=cases)), endpoint.calls) == ({"support": 25}, [])
    with pytest.raises(UsageError, match="--eval-cases=support=PATH"):
        evaluate(model="b.json")


@pytest.mark.parametrize("edited", [False, True])
def test_a_missing_answer_is_an_error_and_leaves_the_baseline(evaluate, here, edited):
    evaluate(cases=data.cases(here, 4), **STORE)
    before = [file.read_text() for file in sorted(here.glob("b.*"))]
    cases = data.cases(here, 5)
    if edited:
        cases = data.cases(here, 4, prompt=lambda n: f"Prompt {n if n < 4 else 9}")
    result = evaluate(model="b.json", cases=cases, **STORE)
    assert (result.passed, result.benchmarks["support"].errors) == (False, 1)
    assert [file.read_text() for file in sorted(here.glob("b.*"))] == before


@pytest.mark.parametrize("layout", [2024, 2025])
def test_answers_that_were_made_offline_are_judged(evaluate, here, layout):
    rows = []
    for number, answer in enumerate(["<think>LOSE</think>WIN", "WIN", "$ERROR$"], start=1):
        if layout == 2024:
            choices = [{"turns": [{"content": answer}]}]
            rows.append({"question_id": f"p{number}", "model_id": "offline", "choices": choices})
        else:
            asked = {"role": "user", "content": f"Prompt {number}"}
            messages = [asked, {"role": "assistant", "content": {"answer": answer}}]
            rows.append({"uid": f"p{number}", "model": "offline", "messages": messages})
    result = evaluate(data.prompts(here, 3), model=data.write_lines(here / "a.jsonl", rows))
    found = result.benchmarks["arena_hard"]
    assert (result.model, found.score, found.errors, result.passed) == ("offline", 100, 1, False)


def test_a_baseline_without_its_answers_is_refused(evaluate, here):
    evaluate("eq_bench", **STORE)
    (here / "b.answers.jsonl").unlink()
    with pytest.raises(UsageError, match=r"belong in b\.answers\.jsonl"):
        evaluate(model="b.json")


def test_the_file_is_not_replaced_by_the_runs_own_result(evaluate, here):
    evaluate("eq_bench", json="r.json")
    with pytest.raises(UsageError, match="also the path of --eval-model"):
        evaluate(model="r.json", json="r.json")
    assert json.loads((here / "r.json").read_text())["model"] == "my-model"


def test_a_retired_judge_gets_the_way_forward(evaluate, endpoint):
    retired = error(404, "The model `old` has been deprecated.", code="model_not_found")
    endpoint.behave = lambda call: retired if call.kind == "judge" else None
    stopped = evaluate("arena_hard", judge="old").stopped
    assert "has been retired" in stopped
    assert "--model=BASELINE.json --eval-judge=NEW_JUDGE" in stopped


def test_only_listed_judges_that_are_not_shut_down_are_offered(evaluate, endpoint):
    gone = {"id": "gpt-4-1106-preview", "shutdown_date": "2001-01-01"}
    endpoint.listing = Response({"data": [gone, {"id": "one"}, {"id": "two"}]})
    with pytest.raises(UsageError, match=r"may be retired.*\(it lists one, two\)"):
        evaluate("arena_hard")
