"""GSM8K, MMLU-Pro and the check of a server."""

import json
import re
import zipfile

import pandas
import pytest

from pytest_evalbench import run
from pytest_evalbench.benchmarks.checks.choice import Choice
from tests.support import data, published
from tests.support.endpoint import error


def test_a_wrong_answer_is_a_score_and_its_test_passes(run_pytest, endpoint):
    endpoint.behave = lambda call: r"\boxed{145}. The answer is (D)."
    result = run_pytest("--eval-datasets=gsm8k,mmlu_pro")
    result.assert_outcomes(passed=18)
    scores = {name: each["score"] for name, each in result.json["benchmarks"].items()}
    assert scores == {"gsm8k": 12.5, "mmlu_pro": 25}


def test_a_reply_without_a_number_scores_0(evaluate):
    found = evaluate("gsm8k").benchmarks["gsm8k"]
    assert (found.score, found.unreadable, found.data.source) == (0, 0, "starter")


def test_a_newer_copy_of_mmlu_pro_can_be_parquet(evaluate, endpoint, here):
    row = {"question_id": 70, "question": "Which?", "options": ["No", "Yes"], "answer": "B"}
    pandas.DataFrame([row | {"category": "law"}]).to_parquet(here / "test.parquet")
    endpoint.behave = lambda call: "The answer is (B)."
    (item,) = evaluate("mmlu_pro=test.parquet").benchmarks["mmlu_pro"].items
    assert (item.id, item.score, item.topic) == ("70", 100, "law")


@pytest.mark.parametrize("name", ["eq_bench", "arena_hard", "gsm8k", "serving"])
def test_the_users_own_cases_and_tests_keep_such_a_name(evaluate, run_pytest, pytester, here, name):
    data.cases(here, 3)
    found = evaluate(name, cases={name: "suite.jsonl"}, min={name: 50}).benchmarks[name]
    assert (found.title, found.scored) == ("Your cases", 3)
    pytester.makepyfile(f"import pytest\n@pytest.mark.evalbench('{name}')\ndef test_it(): pass")
    result = run_pytest(".", f"--eval-datasets={name}", f"--eval-min={name}=50")
    assert (result.ret, result.json["benchmarks"][name]["kind"]) == (0, "tests")


def test_each_failure_of_the_server_says_what_to_look_at(evaluate, endpoint):
    endpoint.behave = lambda call: "Hello."
    result = evaluate("serving", baseline="b.json", update_baseline=True)
    items = result.benchmarks["serving"].items
    assert (len(items), sum(item.passed for item in items)) == (22, 1)
    assert all(item.advice.startswith("Look at") for item in items if not item.passed)
    assert "Look at the chat template" in evaluate("serving").headline
    assert evaluate(model="b.json").benchmarks["serving"].scored == 22


def test_a_context_that_is_too_small_is_named(evaluate, endpoint):
    too_long = error(400, "The request exceeds the available context size.")
    endpoint.behave = lambda call: too_long if len(json.dumps(call.body)) > 5000 else None
    items = evaluate("serving").benchmarks["serving"].items
    failed = [item for item in items if item.status == "error"]
    assert [(item.topic, "context size" in item.advice) for item in failed] == [
        ("long context", True)
    ] * 3


@published.needed
@pytest.mark.parametrize("name", published.runs("gsm8k"))
def test_gsm8k_gives_the_published_count(here, name):
    with published.replay() as url:
        result = run(name, api_url=url, data=published.OFFICIAL, datasets="gsm8k", cache="off")
    found = result.benchmarks["gsm8k"]
    assert (found.data.source, {item.id for item in found.items}) == (
        "official",
        {str(n) for n in range(1, 1320)},
    )
    assert (
        sum(item.score == 100 for item in found.items)
        == published.run("gsm8k", name)["published_correct"]
    )


@published.needed
def test_mmlu_pro_runs_on_its_official_questions(here):
    with published.replay() as url:
        options = {"api_url": url, "data": published.OFFICIAL, "limit": 300, "cache": "off"}
        found = run("jamba-1.5-large", datasets="mmlu_pro", **options).benchmarks["mmlu_pro"]
    assert (found.data.source, found.available, len(found.topics)) == ("official", 12032, 14)
    assert found.ci_low < 49.46 < found.ci_high


@published.needed
@pytest.mark.parametrize("folder", ["official", "recorded"])
def test_a_choice_gets_the_mark_that_the_authors_pattern_gives(folder):
    (path,) = (published.FOLDER / folder / "mmlu-pro").glob("*.zip")
    with zipfile.ZipFile(path) as archive:
        rows = json.loads(archive.read(archive.namelist()[0]))
    same = []
    for row in rows:
        reply = row.get("model_outputs") or row.get("generated_text") or ""
        theirs = re.search(r"answer is \(?([A-J])\)?", reply)
        if theirs:
            ours = Choice(row["answer"], row["options"]).chosen_in(reply)
            same.append((theirs[1] == row["answer"]) == (ours == row["answer"]))
    assert len(same) > 11_000 and sum(same) / len(same) >= 0.995


def test_aime_is_asked_with_room_and_no_temperature(evaluate, endpoint):
    endpoint.behave = lambda call: r"\boxed{377}"
    once = evaluate("aime").benchmarks["aime"]
    assert once.score == pytest.approx(100 / 6) and "--eval-repeats=8" in once.warnings[0]
    assert endpoint.calls[0].body["max_tokens"] == 32768
    assert "temperature" not in endpoint.calls[0].body
    repeated = evaluate("aime", repeats=8).benchmarks["aime"]
    assert (repeated.scored, repeated.ci_low) == (6, pytest.approx(once.ci_low))


@published.needed
def test_aime_runs_on_its_official_problems(evaluate, endpoint):
    endpoint.behave = lambda call: r"\boxed{204}"
    found = evaluate("aime", data=published.OFFICIAL).benchmarks["aime"]
    assert (found.data.source, found.scored) == ("official", 60)
    assert {year: topic.score for year, topic in found.topics.items()} == pytest.approx(
        {"2024": 100 / 30, "2025": 100 / 30}
    )
