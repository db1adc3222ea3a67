"""A case that passed in the baseline is asked again, until it proves broken or flaky."""

import json
import shutil
from collections import Counter
from pathlib import Path

import pytest

from pytest_evalbench import Result, UsageError
from pytest_evalbench.cli import main
from tests.support import data
from tests.support.endpoint import JUDGE, completion, error

GATE = "support breaks no case"


@pytest.fixture
def gated(evaluate, endpoint, here):
    """Stores a baseline, and compares a run in which case n is wrong `wrong[n]` times."""

    def call(wrong, count=21, wrong_before=(), columns=None, **options):
        cases = data.cases(here, count, **columns or {})
        endpoint.behave = lambda call: "Wrong." if call.number in wrong_before else None
        evaluate(cases=cases, baseline="b.json", update_baseline=True)
        endpoint.calls.clear()
        asked = Counter()

        def behave(call):
            asked[call.number] += 1
            return "Wrong." if asked[call.number] <= wrong.get(call.number, 0) else None

        endpoint.behave = behave
        return evaluate(cases=cases, **{"baseline": "b.json"} | options)

    return call


def missed(result):
    return [gate.name for gate in result.gates if not gate.passed]


def item_of(result, item_id):
    return next(item for item in result.benchmarks["support"].items if item.id == item_id)


@pytest.mark.parametrize("count", [2, 21, 300])
def test_one_broken_case_is_red_in_a_suite_of_any_size(gated, endpoint, count):
    result = gated({2: 99}, count)
    assert (missed(result), result.outcome) == ([GATE], "failed")
    assert (item_of(result, "p2").broken, item_of(result, "p2").tries) == (True, 10)
    assert (result.benchmarks["support"].change.broken, len(endpoint.calls)) == (1, count + 9)
    assert "broke 1 case that passed before (p2)" in result.headline


def test_a_flaky_case_is_reported_and_its_tries_count_only_in_the_cost(gated):
    result = gated({2: 9})
    found, item = result.benchmarks["support"], item_of(result, "p2")
    assert (result.passed, found.flaky, item.tries, item.score) == (True, ("p2",), 10, 0)
    assert (found.change.newly_failing, found.change.broken, len(item.replies)) == (1, 0, 1)
    assert (found.score, result.usage["model"].requests) == (pytest.approx(2000 / 21), 30)
    assert "The 21 guarded cases still pass, though 1 is flaky (p2)." in result.headline
    assert "--eval-repeats=3" in found.warnings[0]


def test_a_pass_says_what_is_not_guarded_and_is_not_inconclusive(gated):
    result = gated({3: 99}, wrong_before={3})
    assert result.headline == (
        "my-model passed. The 20 guarded cases still pass. "
        "1 case is not guarded, of which 1 failed."
    )
    assert item_of(result, "p3").tries is None
    assert "the sample left out 6 cases" in gated({}, limit=15).headline.lower()


def test_no_more_are_tried_once_five_are_broken(gated, endpoint):
    result = gated(dict.fromkeys(range(1, 16), 99))
    assert (result.benchmarks["support"].change.broken, len(endpoint.calls)) == (5, 21 + 5 * 9)
    assert "at least 5 cases" in result.headline
    assert "--eval-rule-out" in gated(dict.fromkeys(range(1, 16), 99), model="another").headline


def test_many_flaky_cases_are_red_by_the_statistical_gate(gated):
    assert missed(gated(dict.fromkeys(range(1, 16), 1))) == ["support does not regress"]


@pytest.mark.parametrize(
    "allowance",
    [
        {"max_drop": 1},
        {"min": "support.change=-50"},
        {"min": "support.change.ci_low=-50"},
        {"max": "support.change.newly_failing=1"},
        {"baseline": None, "against": "b.json"},
    ],
)
def test_whoever_allows_failures_gets_no_such_gate(gated, endpoint, allowance):
    result = gated({2: 99}, **allowance)
    assert (result.passed, len(endpoint.calls)) == (True, 21)
    assert "--eval-max=support.change.broken=0" in result.headline


@pytest.mark.parametrize(
    "other", [{"max": "support.errors=0"}, {"max_drop": 0}, {"min": "support=50"}]
)
def test_other_thresholds_keep_it(gated, other):
    assert missed(gated({2: 99}, **other)) == [GATE]


@pytest.mark.parametrize(("allowed", "broken", "passed"), [(7, 7, True), (6, 7, False)])
def test_a_threshold_allows_so_many(gated, allowed, broken, passed):
    wrong = dict.fromkeys(range(1, 8), 99)
    result = gated(wrong, 300, max=f"support.change.broken={allowed}", max_drop=50)
    assert (result.passed, result.benchmarks["support"].change.broken) == (passed, broken)


def test_that_threshold_tries_only_our_model_again_against_another(evaluate, endpoint, here):
    endpoint.behave = lambda call: "No." if (call.model, call.number) == ("my-model", 2) else None
    result = evaluate(cases=data.cases(here, 5), against="old", max="support.change.broken=0")
    assert missed(result) == ["support.change.broken <= 0"]
    assert Counter(call.model for call in endpoint.calls) == {"my-model": 14, "old": 5}


def test_only_cases_can_be_broken(evaluate):
    with pytest.raises(UsageError, match="only cases and marked tests"):
        evaluate("eq_bench", against="old", max="eq_bench.change.broken=0")


def test_an_old_baseline_guards_what_it_shows_to_have_passed(evaluate, endpoint, here):
    for file in Path(__file__).parents[1].glob("formats/cases-3.*"):
        shutil.copy(file, here)
    endpoint.behave = lambda call: "Wrong." if call.number in (1, 2) else None
    options = {"cases": data.cases(here, 5), "baseline": "cases-3.json"}
    result = evaluate(**options)
    assert missed(result) == [GATE]
    assert [item.id for item in result.benchmarks["support"].items if item.broken] == ["p2"]


@pytest.mark.parametrize(
    ("wrong", "tries", "broken"), [(2, None, False), (3, 4, False), (99, 10, True)]
)
def test_repeats_count_among_the_tries(gated, wrong, tries, broken):
    result = gated({2: wrong}, repeats=3)
    item = item_of(result, "p2")
    assert (item.tries, item.broken, result.passed) == (tries, broken, not broken)


def test_a_critical_case_gets_no_further_try(gated, endpoint):
    result = gated({2: 1}, columns={"critical": lambda n: n == 2})
    assert missed(result) == ["support passes its critical cases"]
    assert (len(endpoint.calls), result.benchmarks["support"].change.broken) == (21, 0)


def test_a_stored_answer_is_broken_as_it_stands(gated, evaluate, here):
    gated({2: 1}, json="flaky.json")
    result = evaluate(model="flaky.json", cases=data.cases(here, 21), baseline="b.json")
    assert (missed(result), item_of(result, "p2").tries, result.usage) == ([GATE], None, {})


def test_a_fault_in_a_try_is_a_fault_and_resuming_asks_only_the_rest(
    gated, evaluate, endpoint, here
):
    gated({})
    endpoint.calls.clear()
    options = {"cases": data.cases(here, 21), "baseline": "b.json"}

    def behave(call):
        if call.number != 2:
            return None
        return error(400) if call.attempt == 2 + 4 else "Wrong."

    endpoint.behave = behave
    result = evaluate(**options)
    assert (result.outcome, item_of(result, "p2").score) == ("no verdict", None)
    resumed = evaluate(**options, resume=True)
    assert (missed(resumed), resumed.usage["model"].requests) == ([GATE], 7)
    assert "23 answers of the earlier run" in resumed.headline


def test_the_tries_are_budgeted(gated, endpoint):
    result = gated({2: 99}, 3, price={"my-model": (0, 10000)}, max_cost=0.55, concurrency=1)
    assert (result.outcome, len(endpoint.calls)) == ("no verdict", 6)


@pytest.mark.parametrize("cache", [None, "off"])
def test_an_equal_answer_keeps_its_ruling(evaluate, endpoint, here, cache):
    cases = data.suite(here, 3, rubric=lambda n: "It is good.")
    options = {"cases": cases, "baseline": "b.json", "judge": JUDGE, "cache": cache}
    endpoint.behave = lambda call: "GOOD" if call.kind == "arena" else None
    evaluate(**options, update_baseline=True)

    def erring(call):
        if call.kind == "arena":
            return "Bad." if call.number == 2 else "GOOD"
        return "[[PASS]]" if "Bad." in call.prompt and call.attempt > 1 else None

    endpoint.behave = erring
    assert missed(evaluate(**options)) == [GATE]


@pytest.mark.parametrize("workers", ["-n0", "-n2"])
def test_every_report_shows_the_tries(gated, run_pytest, endpoint, here, capsys, workers):
    gated({})
    endpoint.behave = lambda call: (
        "Wrong." if call.number == 1 or (call.number == 2 and call.attempt < 2 + 3) else None
    )
    files = ["--eval-markdown=r.md", "--html=r.html", "--junitxml=r.xml"]
    run = run_pytest("--eval-cases=support=suite.jsonl", "--eval-baseline=b.json", *files, workers)
    run.assert_outcomes(passed=22, failed=2, xfailed=1)
    texts = [(here / f"r.{kind}").read_text(encoding="utf-8") for kind in ("md", "html", "xml")]
    for text in (*texts, run.stdout.str()):
        assert "broken: failed 10 tries" in text and "flaky: passed on try 3" in text
    capsys.readouterr()
    main(["show", "result.json", "support[p2]"])
    assert "Try 3: passed" in capsys.readouterr().out
    assert Result.load("result.json").to_dict() == json.loads((here / "result.json").read_text())


def test_an_edited_case_keeps_its_guard_and_stays_out_of_the_average(gated, evaluate, here):
    gated({})
    cases = data.cases(here, 21, contains=lambda n: "refund" if n == 2 else "answer")
    result = evaluate(cases=cases, baseline="b.json")
    assert (missed(result), item_of(result, "p2").tries) == ([GATE], 10)
    assert (
        result.benchmarks["support"].change.paired,
        result.benchmarks["support"].change.mean,
    ) == (20, 0)


def test_a_file_of_cases_can_be_added_and_cannot_vanish(gated, evaluate, here):
    gated({})
    both = {"support": "suite.jsonl", "sales": "suite.jsonl"}
    assert evaluate(cases=both, baseline="b.json").passed
    evaluate(cases=both, baseline="b.json", update_baseline=True)
    result = evaluate(cases={"support": "suite.jsonl"}, baseline="b.json")
    assert (missed(result), result.outcome) == (["sales loses no case"], "no verdict")


@pytest.mark.parametrize(
    ("number", "code"), [(1, 0), (2, 1), (3, 0)], ids=["passes", "broken", "flaky"]
)
def test_one_case_can_be_run_by_its_id(run_pytest, pytester, endpoint, here, number, code):
    data.cases(here, 5)
    pytester.makeini(
        "[pytest]\neval_baseline = b.json\neval_cases = support=suite.jsonl\n"
        "eval_datasets = eq_bench\neval_min = support=90"
    )
    assert run_pytest("--eval-update-baseline").ret == 0
    endpoint.behave = lambda call: (
        "No." if call.number == 2 or (call.number, call.attempt) == (3, 2) else None
    )
    assert run_pytest(f"evalbench::support[p{number}]").ret == code


def test_a_rise_in_tokens_is_mentioned_and_can_be_limited(gated, evaluate, endpoint, here):
    options = {"cases": data.cases(here, 9), "baseline": "b.json"}
    endpoint.behave = lambda call: completion("An answer.", usage=(100, 10))
    evaluate(**options, update_baseline=True)
    endpoint.behave = lambda call: completion("An answer.", usage=(1000, 11))
    result = evaluate(**options)
    assert (result.passed, "It takes 900% more input tokens than" in result.headline) == (
        True,
        True,
    )
    result = evaluate(
        **options, max="support.change.input_tokens=50,support.change.output_tokens=50"
    )
    assert missed(result) == ["support.change.input_tokens <= 50"]
    assert GATE in [gate.name for gate in result.gates]


def test_another_served_model_and_a_cache_tag_are_mentioned(evaluate, endpoint, here):
    options = {"cases": data.cases(here, 3), "baseline": "b.json"}
    endpoint.behave = lambda call: completion("An answer.", model="fp16")
    evaluate(**options, update_baseline=True, cache_tag="v1")
    endpoint.behave = lambda call: completion("An answer.", model="int4")
    assert "the endpoint served int4, and fp16 for the baseline" in evaluate(**options).headline
    assert "served" not in evaluate(**options, model="another").headline
    assert "It reused 3 answers from the cache" in evaluate(**options, cache_tag="v1").headline
