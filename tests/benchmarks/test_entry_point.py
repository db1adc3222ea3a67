import contextlib
import math
import re
import sys
import tomllib
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

import pytest_evalbench
from pytest_evalbench import Result, UsageError
from pytest_evalbench.benchmarks import Benchmark, Dataset, Estimate, Item, ItemResult
from pytest_evalbench.benchmarks.arena_hard import ArenaHard
from tests.support.endpoint import completion, error

EXAMPLE = Path(__file__).parents[2] / "examples/sums"


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Declares entry points as an installed package does."""

    def declare(groups):
        (info := tmp_path / "added-1.0.dist-info").mkdir()
        (info / "METADATA").write_text("Name: added\nVersion: 1.0\n")
        lines = [f"[{g}]\n{k} = {v}" for g, points in groups.items() for k, v in points.items()]
        (info / "entry_points.txt").write_text("\n".join(lines))
        monkeypatch.syspath_prepend(tmp_path)

    return declare


@pytest.fixture
def sums(install, endpoint, monkeypatch):
    install(tomllib.loads((EXAMPLE / "pyproject.toml").read_text())["project"]["entry-points"])
    monkeypatch.syspath_prepend(EXAMPLE)
    endpoint.behave = lambda call: f"It is {sum(map(int, re.findall('[0-9]+', call.prompt))):,}."


@pytest.mark.usefixtures("sums")
def test_the_example_gets_tests_gates_and_reports(run_pytest, here):
    run = run_pytest("--eval-datasets=sums", "--eval-min=sums=100", "--html=report.html")
    run.assert_outcomes(passed=50 + 2)
    assert "Sums items" in (here / "report.html").read_text()


@pytest.mark.usefixtures("sums")
def test_the_example_reads_the_users_file(evaluate, here):
    (here / "sums.csv").write_text("prompt;answer\n1 + 1;2\n2 + 2;5\n")
    assert evaluate("sums=sums.csv").benchmarks["sums"].score == 50


@pytest.mark.parametrize(
    ("target", "cause"),
    [
        ("no:where", "does not load"),
        ("json:loads", "subclass"),
        ("pytest_evalbench.benchmarks:Benchmark", "needs a title"),
    ],
)
def test_a_broken_entry_point_is_a_usage_error(install, evaluate, target, cause):
    install({"pytest_evalbench.benchmarks": {"broken": target}})
    with pytest.raises(UsageError, match=cause):
        evaluate("broken")


@pytest.mark.usefixtures("sums")
@pytest.mark.parametrize(
    "wrong",
    [{"score": math.nan}, {"score": None}, {"weight": 0}, {"properties": {"a": {1}}}, {"id": "x"}],
    ids=str,
)
def test_a_result_that_is_no_score_is_an_error(evaluate, monkeypatch, wrong):
    async def broken(self, item, ask):
        return ItemResult(**{"id": item.id, "status": "scored", "score": 50} | wrong)

    monkeypatch.setattr("evalbench_sums.Sums.evaluate", broken)
    result = evaluate("sums", limit=2, json="result.json")
    assert (result.passed, result.benchmarks["sums"].errors) == (False, 2)


@pytest.fixture
def added(install, monkeypatch):
    """Runs a benchmark of three items, whose class has the given members."""
    install({"pytest_evalbench.benchmarks": {"added": "added_module:Added"}})

    def make(**members):
        def load(self, path, store):
            return Dataset([Item(str(n), f"Prompt {n}") for n in range(1, 4)])

        async def evaluate(self, item, ask):
            await ask.model(item.prompt)
            return ItemResult(item.id, "scored", 50)

        usual = {"title": "Added", "load": load, "evaluate": evaluate}
        module = SimpleNamespace(Added=type("Added", (Benchmark,), usual | members))
        monkeypatch.setitem(sys.modules, "added_module", module)
        return "added"

    return make


def test_the_judged_example_of_two_turns(install, monkeypatch, evaluate, endpoint):
    folder = EXAMPLE.with_name("second-thoughts")
    install(tomllib.loads((folder / "pyproject.toml").read_text())["project"]["entry-points"])
    monkeypatch.syspath_prepend(folder)
    endpoint.behave = lambda call: (
        ("DROPPED" if "Mercury" in call.prompt else "KEPT") if call.model == "judge" else "Yes."
    )
    with pytest.raises(UsageError, match="second_thoughts has no judge"):
        evaluate("second_thoughts")
    found = evaluate("second_thoughts", judge="judge", system_prompt="Hi").benchmarks
    assert found["second_thoughts"].score == pytest.approx(200 / 3)
    assert [r.label for r in found["second_thoughts"].items[0].replies] == ["", "Turn 2", ""]
    longest = max((call.body["messages"] for call in endpoint.calls), key=len)
    assert [each["role"] for each in longest] == ["system", "user", "assistant", "user"]


def test_a_judge_can_be_asked_without_being_declared(added, evaluate):
    async def judged(self, item, ask):
        await ask.judge([{"role": "user", "content": item.prompt}], label="", is_final=bool)
        return ItemResult(item.id, "scored", 50)

    name = added(evaluate=judged)
    assert "--eval-judge" in evaluate(name).stopped
    assert evaluate(name, judge="a", baseline="b.json", update_baseline=True).passed
    assert evaluate(name, judge="a", baseline="b.json").passed
    with pytest.raises(UsageError, match="the judge differs"):
        evaluate(name, judge="b", baseline="b.json")


@pytest.mark.parametrize("key", ["score", "status", "weight", "id", "baseline", "properties"])
def test_a_property_overwrites_nothing(added, run_pytest, here, key):
    def scoring(score):
        async def evaluate(self, item, ask):
            return ItemResult(item.id, "scored", score, properties={key: 1})

        return f"--eval-datasets={added(evaluate=evaluate)}", "--eval-baseline=b.json"

    run_pytest(*scoring(90), "--eval-update-baseline")
    run = run_pytest(*scoring(30), "--junitxml=r.xml")
    assert (run.ret, run.json["benchmarks"]["added"]["change"]["mean"]) == (1, -60)
    result = Result.load("result.json")
    assert result.benchmarks["added"].items[0].properties == {key: 1}
    assert list(result.to_frame()["score"]) == [30] * 3
    assert (here / "r.xml").read_text().count('name="score" value="30.0"') == 3


@pytest.mark.parametrize("config", [{}, {"max_tokens": 7, "temperature": 1}])
def test_the_user_has_the_last_word_and_the_result_says_what_was_sent(
    added, evaluate, endpoint, config
):
    async def asks(self, item, ask):
        await ask.model(item.prompt, max_completion_tokens=200, temperature=0.5)
        return ItemResult(item.id, "scored", 50)

    found = evaluate(added(evaluate=asks), generation_config=config).benchmarks["added"]
    sent = {
        k: v for k, v in endpoint.calls[0].body.items() if k not in ("model", "messages", "stream")
    }
    assert (
        sent == found.parameters == (config or {"max_completion_tokens": 200, "temperature": 0.5})
    )


def test_a_cap_of_the_other_name_is_raised_once(added, evaluate, endpoint):
    endpoint.behave = lambda call: completion("", "length")
    evaluate(added(parameters=lambda self, role: {"max_completion_tokens": 20}), limit=1)
    assert [call.body["max_completion_tokens"] for call in endpoint.calls] == [20, 32768]


@pytest.mark.parametrize("method", ["findings", "settle", "estimate", "invalid", "doubt_judge"])
def test_an_exception_in_summing_up_fails_the_run_and_keeps_its_result(added, evaluate, method):
    evaluate(added(**{method: lambda *_: 1 / 0}), json="result.json", min="added=1")
    result = Result.load("result.json")
    assert (result.passed, result.benchmarks["added"].scored) == (False, 3)
    assert "ZeroDivisionError" in result.benchmarks["added"].invalid


def test_a_fault_that_a_benchmark_swallows_is_no_score(added, evaluate, endpoint):
    async def careless(self, item, ask):
        with contextlib.suppress(Exception):
            await ask.model(item.prompt)
        return ItemResult(item.id, "scored", 0)

    endpoint.behave = lambda call: error(400)
    assert evaluate(added(evaluate=careless)).benchmarks["added"].errors == 3


def test_one_question_asked_twice_resumes_with_both_answers(added, evaluate, endpoint):
    async def twice(self, item, ask):
        replies = [(await ask.model(item.prompt)).text for _ in range(2)]
        return ItemResult(item.id, "scored", 50, properties={"got": replies})

    endpoint.behave = lambda call: f"Take {call.attempt}"
    for resume in (False, True):
        (item,) = evaluate(added(evaluate=twice), limit=1, resume=resume).benchmarks["added"].items
        assert item.properties["got"] == ["Take 1", "Take 2"]


@pytest.mark.usefixtures("sums")
def test_a_drop_is_ruled_out_for_an_added_benchmark(evaluate, endpoint):
    assert evaluate("sums", against="old", rule_out=20).benchmarks["sums"].early_stop.after == 34
    right = endpoint.behave
    endpoint.behave = lambda call: right(call) if call.model == "old" else "7"
    assert (
        evaluate("sums", against="old", rule_out=10).benchmarks["sums"].change.verdict
        == "regressed"
    )


def test_every_public_name_says_what_it_is():
    for package in (pytest_evalbench, pytest_evalbench.benchmarks):
        for name in set(package.__all__) - {"__version__", "Messages", "Role"}:  # aliases
            assert not getattr(package, name).__doc__.startswith(f"{name}("), name


def test_what_the_release_let_a_benchmark_do(added, evaluate):
    def load(self, path, store):
        return Dataset([Item(str(n), f"Prompt {n}", topic=1 + n // 5) for n in range(12)])

    def estimate(self, sample):
        return Estimate(sorted(sample)[10].score, None, None)

    found = evaluate(
        added(load=load, estimate=estimate, forecast=None),
        min="added=50",
        html="r.html",
        markdown="r.md",
    )
    assert (found.passed, found.benchmarks["added"].topics["1"].score) == (True, None)


def test_an_evaluate_of_its_own_is_not_passed_over_head_to_head(added, evaluate, endpoint):
    class Strict(ArenaHard):
        async def evaluate(self, item, ask):
            result = await super().evaluate(item, ask)
            return (
                replace(result, score=0) if "secret" in (await ask.model("Tell")).text else result
            )

    name = added()
    sys.modules["added_module"].Added = Strict
    endpoint.behave = lambda call: "A secret." if call.model == "my-model" else None
    assert evaluate(name, against="old").benchmarks[name].change.verdict == "regressed"


def test_points_of_another_scale_are_not_ruled_out(added, evaluate):
    name = added(estimate=lambda self, sample: Estimate(100 * sample[0].score, 0, 100))
    with pytest.raises(UsageError, match="another scale"):
        evaluate(name, against="old", rule_out=10)


def test_the_judge_is_not_blamed_for_what_is_the_benchmarks_own(added, evaluate):
    async def judged(self, item, ask):
        await ask.judge("Prompt 1")
        return ItemResult(item.id, "scored", 100)

    added(evaluate=judged, invalid=lambda self, evaluated: "the moon is full")
    headline = evaluate("added", judge="judge").headline
    assert "the moon is full" in headline and "judge" not in headline


def test_a_judge_that_the_benchmark_cannot_test_is_not_blamed(added, evaluate):
    async def trusting(self, item, ask):
        await ask.judge_is_sound()
        return ItemResult(item.id, "scored", 100)

    added(evaluate=trusting)
    headline = evaluate("added", judge="judge").headline
    assert "defines no check_judge" in headline and "Repair" not in headline


def test_an_added_benchmark_keeps_a_name_that_is_now_built_in(added, tmp_path, evaluate):
    added()
    (entry_points,) = tmp_path.glob("added-*.dist-info/entry_points.txt")
    entry_points.write_text(entry_points.read_text().replace("\nadded", "\ngsm8k"))
    assert evaluate("gsm8k").benchmarks["gsm8k"].score == 50
