"""Published scores, reproduced from the replies that earned them."""

import asyncio
import functools
import runpy

import pytest

import pytest_evalbench
from pytest_evalbench.benchmarks.eq_bench.data import read_questions
from pytest_evalbench.benchmarks.eq_bench.language import ENGLISH
from tests.support import data, published
from tests.support.endpoint import Response

pytestmark = published.needed
FAULTS = ("429", "500", "drop", "hang", "html", "error-in-200", "null-content", "no-choices")


@pytest.fixture(scope="module")
def replay():
    with published.replay() as url:
        yield url


@functools.cache
def recordings():
    return runpy.run_path(str(published.FOLDER / "tools/replay_server.py"))["Recordings"]()


def replayed(name, benchmark, **options):
    """Runs a recording in process, which is far quicker than over HTTP."""

    async def reply(messages):
        await asyncio.sleep(0)
        return recordings().reply(
            name, next(m for m in messages if m["role"] == "user")["content"]
        )[1]

    usual = {"datasets": benchmark, "data": published.OFFICIAL, "cache": "off"}
    return pytest_evalbench.run(reply, judge=reply, **usual | options)


@pytest.mark.parametrize("name", published.runs("eq-bench"))
def test_eq_bench(name):
    run = published.run("eq-bench", name)
    found = replayed(name, "eq_bench", revise=run["revise"]).benchmarks["eq_bench"]
    assert found.score == pytest.approx(run["published_score"], abs=0.05)


@pytest.mark.parametrize("name", published.runs("arena-hard"))
def test_arena_hard(name):
    found = replayed(name, "arena_hard").benchmarks["arena_hard"]
    assert found.score == pytest.approx(published.run("arena-hard", name)["win_rate"], abs=0.01)


@pytest.mark.parametrize("workers", ["-n0", "-n2"])
def test_gpt_4_through_pytest(run_pytest, replay, workers):
    before = published.counts(replay)["requests"]
    options = [
        f"--eval-api-url={replay}",
        f"--eval-data={published.OFFICIAL}",
        "--html=report.html",
    ]
    run = run_pytest("--model=gpt-4-0613", *options, workers, subprocess=True)
    run.assert_outcomes(passed=171 + 500 + 2)
    run.stdout.fnmatch_lines(["  Elo * 914.2 *", "eq_bench * 84.79 *", "arena_hard * 37.90 *"])
    assert published.counts(replay)["requests"] - before == 1671
    assert [each["deviations"] for each in run.json["benchmarks"].values()] == [[], []]
    assert {each["data"]["source"] for each in run.json["benchmarks"].values()} == {"official"}


def test_the_csv_holds_the_same_questions_as_the_json():
    official = published.OFFICIAL / "eq-bench/eq_bench_v2_questions_171.json"
    table = published.FOLDER / "cases/datasets/main_validation.csv"
    first, second = (
        [(each.id, each.prompt, each.reference) for each in read_questions(path, ENGLISH, False)]
        for path in (official, table)
    )
    assert first == second


@pytest.mark.parametrize(
    ("before", "after", "change", "verdict"),
    [
        ("w-llama3_1_70b", "w-llama3_1_70b_fp8", (-10.0, -13.7, -6.2), "regressed"),
        ("w-llama3_1_70b_fp8_1", "w-llama3_1_70b_fp8_2", (-0.5, -3.8, 2.8), "no detectable change"),
    ],
)
def test_a_real_drop_is_told_from_noise(here, before, after, change, verdict):
    replayed(before, "arena_hard", baseline="baseline.json", update_baseline=True)
    result = replayed(after, "arena_hard", baseline="baseline.json")
    found = result.benchmarks["arena_hard"].change
    # The published figures leave out the few games without a verdict, which count as losses here.
    assert (found.mean, found.ci_low, found.ci_high) == pytest.approx(change, abs=0.2)
    assert (found.verdict, result.passed) == (verdict, verdict != "regressed")


def test_every_kind_of_fault_leaves_the_score_as_it_was(evaluate):
    clean = replayed("gpt-4-0613", "eq_bench").benchmarks["eq_bench"].score
    with published.replay(*(f"--fault={kind}:0.1" for kind in FAULTS)) as url:
        options = {"api_url": url, "data": published.OFFICIAL, "timeout": 2, "concurrency": 64}
        result = evaluate("eq_bench", model="gpt-4-0613", **options)
    assert result.usage["model"].retries > 80
    assert (result.passed, result.benchmarks["eq_bench"].score) == (True, clean)


@pytest.mark.parametrize("revise", [False, True])
def test_every_german_question_can_score_100(revise):
    def evaluate(reply):
        options = {"data": published.OFFICIAL, "cache": "off", "revise": revise}
        return pytest_evalbench.run(reply, datasets="eq_bench_de", **options).benchmarks[
            "eq_bench_de"
        ]

    known = {item.prompt: item.ratings["Reference"] for item in evaluate(lambda _: "").items}

    def perfect(messages):
        lines = "\n".join(f"{k}: {v:g}" for k, v in known[messages[0]["content"]].items())
        return f"Erste Bewertung:\n{lines}\nÜberarbeitete Bewertung:\n{lines}" if revise else lines

    found = evaluate(perfect)
    assert (found.scored, found.score, found.data.source) == (171, 100, "official")
    assert {"Kritik: <" in prompt for prompt in known} == {revise}


def test_version_2_scores_coding_and_math_apart(evaluate, endpoint):
    endpoint.listing = Response({"data": [{"id": "gpt-4.1"}]})
    endpoint.behave = lambda call: "[[A=B]]" if call.body["model"] == "gpt-4.1" else "Hm."
    result = evaluate("arena_hard_v2", data=published.OFFICIAL, limit=12)
    found = result.benchmarks["arena_hard_v2"]
    assert (found.available, found.judge.name, result.passed) == (500, "gpt-4.1", True)
    assert (found.metrics["coding"].value, found.metrics["math"].value) == (50, 50)
    assert {call.body["max_tokens"] for call in endpoint.calls} == {16000}


def test_a_users_copy_of_the_official_data_is_known_as_official(here):
    table = published.FOLDER / "cases/datasets/main_validation.csv"
    copy = replayed("gpt-4-0613", {"eq_bench": table}).benchmarks["eq_bench"]
    own = pytest_evalbench.run(lambda _: data.ratings(), datasets=data.questions(here, 1))
    assert (copy.data.source, own.benchmarks["eq_bench"].data.source) == ("official", "custom")


def test_edited_revise_prompts_are_not_official(here):
    official = published.OFFICIAL / "eq-bench/eq_bench_v2_questions_171.json"
    text = official.read_text(encoding="utf-8").replace(
        "your critique here>", "your critique here> Be harsh."
    )
    (here / "edited.json").write_text(text, encoding="utf-8")

    def source(path, revise):
        result = replayed("gpt-4-0613", {"eq_bench": path}, revise=revise, limit=1)
        return result.benchmarks["eq_bench"].data.source

    assert [source(official, True), source("edited.json", False)] == ["official"] * 2
    assert source("edited.json", True) == "custom"


@pytest.mark.parametrize(
    ("before", "after", "verdict"),
    [
        ("w-llama3_1_70b", "w-llama3_1_70b_fp8", "regressed"),
        ("w-llama3_1_70b_fp8_1", "w-llama3_1_70b_fp8_2", "cleared"),
    ],
)
def test_a_real_drop_is_not_cleared_and_noise_is(here, before, after, verdict):
    replayed(before, "arena_hard", baseline="baseline.json", update_baseline=True)
    result = replayed(after, "arena_hard", baseline="baseline.json", rule_out=10)
    assert result.benchmarks["arena_hard"].change.verdict == verdict
    assert result.passed == (verdict == "cleared")
    assert sum(usage.requests for usage in result.usage.values()) < 1500 / 2


def test_streams_give_the_published_score(evaluate, replay):
    options = {"api_url": replay, "data": published.OFFICIAL, "stream": True}
    found = evaluate("eq_bench", model="gpt-4-0613", **options).benchmarks["eq_bench"]
    assert (round(found.score, 2), found.deviations) == (84.79, ())


@pytest.mark.parametrize("name", published.runs("llmbar"))
def test_judge_agreement(name):
    found = replayed(name, "judge_agreement").benchmarks["judge_agreement"]
    assert (found.scored, found.data.source) == (419, "official")
    for subset, topic in found.topics.items():
        published_accuracy = published.run("llmbar", name)[subset]["published_accuracy"]
        assert topic.score == pytest.approx(published_accuracy, abs=0.01)
    assert len(found.topics) == 5


@pytest.mark.parametrize("name", published.runs("arena-hard"))
@pytest.mark.parametrize("limit", [3, 60])
def test_a_recorded_judge_stays_valid_in_a_gated_run(name, limit):
    assert replayed(name, "arena_hard", min="arena_hard=0", limit=limit).passed


def test_a_published_run_that_leaks_its_end_token_is_malformed():
    name = "DiscoResearch__DiscoLM-120b"
    result = replayed(name, "eq_bench", revise=published.run("eq-bench", name)["revise"])
    assert result.benchmarks["eq_bench"].malformed == 171
