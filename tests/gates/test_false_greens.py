"""Ways in which a worse model once passed, and their relatives."""

import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_evalbench import UsageError
from pytest_evalbench.decision.comparison.change import compare
from pytest_evalbench.records import BenchmarkResult, ItemResult
from tests.support import data
from tests.support.endpoint import error

STORE = {"baseline": "b.json", "update_baseline": True}
BROKEN = ["[[A>B]]", "[[B>>A]]", "[[A=B]]"]
searched = settings(derandomize=True, max_examples=60, deadline=None, database=None)


def run_of(scores, score_range=None):
    items = tuple(ItemResult(str(n), "scored", each) for n, each in enumerate(scores))
    return BenchmarkResult(
        score=0, selected=len(items), score_range=score_range, items=items, complete=True
    )


@searched
@given(
    st.floats(-1e9, 1e9), st.booleans(), st.sampled_from([None, (-100, 100)]), st.integers(0, 99)
)
def test_no_wild_item_hides_a_drop_of_ten(wild, in_baseline, score_range, seed):
    chance = random.Random(seed)
    old = [chance.uniform(30, 100) for _ in range(171)]
    noise = [chance.uniform(-20, 20) for _ in old]
    new = [each - 10 + off - sum(noise) / 171 for each, off in zip(old, noise, strict=True)]
    (old if in_baseline else new)[0] = wild
    assert (
        compare(run_of(old, score_range), run_of(new, score_range), "").change.verdict
        == "regressed"
    )


@searched
@given(st.floats(-5000, 5000), st.sampled_from([None, (-100, 100)]))
def test_clipping_hides_no_drop_on_a_scale_of_its_own(centre, inherited):
    old = [centre + n % 7 for n in range(100)]
    assert (
        compare(run_of(old), run_of([each - 10 for each in old], inherited), "").change.verdict
        == "regressed"
    )


def test_a_wild_rating_keeps_the_official_score_and_is_warned_of(evaluate, endpoint, here):
    evaluate(data.questions(here, 60), **STORE)
    endpoint.behave = lambda call: data.ratings(Joy=888 if call.number == 1 else 5)
    result = evaluate(data.questions(here, 60), baseline="b.json")
    found = result.benchmarks["eq_bench"]
    assert (result.passed, found.score < 0, "off the scale" in found.warnings[0]) == (
        False,
        True,
        True,
    )


def judged_by(reply):
    return lambda call: reply if call.kind == "judge" else "LOSE, for I cannot say."


@pytest.mark.parametrize("reply", BROKEN)
@pytest.mark.parametrize(
    "gate", [{"min": "arena_hard=40"}, STORE, {"min": "arena_hard=40", "limit": 1}], ids=str
)
def test_a_judge_that_does_not_judge_makes_a_gated_run_invalid(
    evaluate, endpoint, here, reply, gate
):
    endpoint.behave = judged_by(reply)
    result = evaluate(data.prompts(here, 10), **gate)
    assert (result.passed, "own answer" in result.benchmarks["arena_hard"].invalid) == (False, True)
    assert not (here / "b.json").exists()


@pytest.mark.parametrize("reply", BROKEN)
@pytest.mark.parametrize("first", [{}, {"min": "arena_hard=40"}], ids=["ungated", "gated"])
@pytest.mark.parametrize("reuse", [{}, {"cache_tag": "v1"}], ids=str)
def test_its_verdicts_do_not_outlive_its_repair(evaluate, endpoint, here, reply, first, reuse):
    endpoint.behave = judged_by(reply)
    result = evaluate(data.prompts(here, 10), **first, **reuse)
    assert (result.passed, bool(result.benchmarks["arena_hard"].warnings)) == (not first, True)
    endpoint.behave = judged_by(None)
    assert (
        evaluate(data.prompts(here, 10), min="arena_hard=40", **reuse)
        .benchmarks["arena_hard"]
        .score
        == 0
    )


@pytest.mark.parametrize(("answer", "checks"), [("Much the same.", 16), ("WIN, I say.", 0)])
def test_honest_ties_pass_and_only_a_doubt_costs_a_check(evaluate, endpoint, here, answer, checks):
    endpoint.behave = lambda call: answer if call.kind == "arena" else None
    assert evaluate(data.prompts(here, 10), min="arena_hard=40").passed
    assert len(endpoint.of("judge")) == 20 + checks
    assert evaluate(data.prompts(here, 10), min="arena_hard=40").usage["judge"].requests == checks


def test_a_judge_that_lists_the_labels_is_asked_to_finish(evaluate, endpoint, here):
    listing = "I cannot pick between [[A>B]], [[A=B]] and [[B>>A]]."
    endpoint.behave = lambda c: judged_by(listing if len(c.body["messages"]) == 2 else None)(c)
    assert evaluate(data.prompts(here, 2)).benchmarks["arena_hard"].score == 0
    endpoint.behave = judged_by(listing)
    assert evaluate(data.prompts(here, 2), cache="off").benchmarks["arena_hard"].unreadable == 2


def test_a_baseline_of_another_sample_is_refused(evaluate, endpoint, here):
    evaluate(data.questions(here, 171), limit=25, seed=1, **STORE)
    endpoint.calls.clear()
    with pytest.raises(
        UsageError, match="half of the smaller run's items must be in both; use its --eval-seed"
    ):
        evaluate(data.questions(here, 171), baseline="b.json", limit=25)
    assert not endpoint.calls


@pytest.mark.parametrize("smaller", [{"limit": 2}, {"datasets": "eq_bench"}], ids=str)
def test_a_smaller_run_does_not_replace_a_baseline(evaluate, endpoint, here, smaller):
    evaluate(data.questions(here, 30), **STORE)
    endpoint.calls.clear()
    with pytest.raises(UsageError, match=r"would replace the baseline's 30; .* delete the file"):
        evaluate(**{"datasets": data.questions(here, 30)} | smaller, **STORE)
    assert not endpoint.calls


def test_gates_that_are_not_applied_are_warned_of(evaluate, endpoint, here):
    evaluate([data.questions(here, 12), data.prompts(here, 1)], **STORE)
    endpoint.behave = lambda call: "No." if call.number <= 2 else None
    result = evaluate(
        data.questions(here, 12), baseline="b.json", min=["eq_bench=90", "eq_bench=80"]
    )
    assert result.warnings == (
        "--eval-baseline has arena_hard, which this run lacks, so that is not gated",
    )
    (warning,) = (each for each in result.benchmarks["eq_bench"].warnings if "only because" in each)
    assert warning.startswith("score reaches 90") and warning.endswith("83.3")


def test_an_inconclusive_comparison_is_no_plain_pass(run_pytest, here):
    run_pytest("--eval-baseline=b.json", "--eval-update-baseline")
    run = run_pytest("--eval-baseline=b.json", "--eval-limit=5", "--eval-markdown=r.md")
    assert run.ret == 0
    run.stdout.fnmatch_lines(
        ["eq_bench * inconclusive, no detectable change", "gate passed, but inconclusive*"]
    )
    run.stdout.no_fnmatch_line("*could detect*")
    assert (here / "r.md").read_text(encoding="utf-8").split("\n")[0].endswith(": inconclusive")
    found = run.json["benchmarks"]["eq_bench"]
    assert found["sensitivity"]["detectable_drop"] == found["change"]["detectable_drop"]


def test_what_a_filter_blocks_can_be_excluded_as_the_failure_suggests(run_pytest, endpoint, here):
    endpoint.behave = lambda call: error(400, code="content_filter") if call.number == 7 else None
    options = [f"--eval-datasets={data.questions(here, 40)}", "--eval-min=eq_bench=90"]
    run_pytest(*options).stdout.fnmatch_lines(["gate FAILED * add --eval-exclude='eq_bench[[]7]'"])
    run = run_pytest(*options, "--eval-exclude=eq_bench[7]", "--eval-max=eq_bench.unreadable=0")
    assert (run.ret, run.json["benchmarks"]["eq_bench"]["excluded"]) == (0, ["7"])
    run.stdout.fnmatch_lines(["  excluded * 7", "gate passed  eq_bench.unreadable <= 0: *"])


@pytest.mark.parametrize(
    "first", [{}, {"min": "arena_hard=40", "max_cost": 30}], ids=["ungated", "cut short"]
)
def test_a_repaired_judge_does_not_vouch_for_what_it_said_before(evaluate, endpoint, here, first):
    usual = {"datasets": data.prompts(here, 40), "price": "my-model=0,100000", "concurrency": 1}
    endpoint.behave = judged_by("[[A=B]]")
    evaluate(**usual, **first)
    endpoint.behave = judged_by(None)
    resumed, again = (evaluate(**usual, min="arena_hard=30", resume=True) for _ in range(2))
    assert (resumed.passed, "were dropped" in resumed.benchmarks["arena_hard"].invalid) == (
        False,
        True,
    )
    assert (again.benchmarks["arena_hard"].score, again.usage["model"].requests) == (0, 0)


def test_a_judge_that_fails_on_long_texts_is_not_saved_by_a_short_one(evaluate, endpoint, here):
    endpoint.behave = lambda call: "[[A>B]]" if len(call.prompt) > 600 else None
    suite = data.suite(here, 10, reference=lambda n: f"Answer {n}. " * (50 + n))
    assert evaluate(suite=suite, judge="j", min="support=40").benchmarks["support"].invalid


def test_trading_unreadable_items_for_bad_ones_clears_nothing(evaluate, endpoint, here):
    endpoint.behave = lambda call: "No." if call.number <= 24 else None
    evaluate(data.questions(here, 171), **STORE)
    bad = data.ratings(Joy=0, Anger=10)
    endpoint.behave = lambda call: (
        bad if call.number <= 24 else "No." if call.number <= 48 else None
    )
    assert not evaluate(data.questions(here, 171), baseline="b.json", rule_out=10).passed


def test_a_threshold_on_the_change_does_not_stop_an_update(evaluate):
    assert evaluate("eq_bench", min="eq_bench.change.ci_low=-5", **STORE).passed
