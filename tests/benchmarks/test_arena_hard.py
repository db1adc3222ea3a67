import json
import math
import random
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_evalbench.benchmarks.judging import tallies
from pytest_evalbench.benchmarks.judging.style import style_controlled, style_features
from pytest_evalbench.benchmarks.judging.verdicts import (
    MARGINS,
    battles,
    clear_verdict,
    read_verdict,
)
from pytest_evalbench.models.reasoning import split_reasoning
from pytest_evalbench.records import ItemResult, Reply
from pytest_evalbench.stats.intervals import pooled, rate_interval
from tests.support import data
from tests.support.endpoint import JUDGE

CASES = json.loads((Path(__file__).parents[1] / "cases/verdicts.json").read_text("utf-8"))
verdicts = st.sampled_from(list(MARGINS))
runs = st.lists(st.tuples(verdicts, verdicts | st.none()), min_size=1, max_size=30)
pieces = st.sampled_from(["[", "]", "[[", "]]", "A", "B", ">", "=", " ", "A>B", "B>>A"])


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["form"])
def test_verdict_forms(case):
    assert read_verdict(split_reasoning(case["reply"])[0]) == case["verdict"]
    assert clear_verdict(split_reasoning(case["reply"])[0]) == case["verdict"]


@pytest.mark.parametrize(
    ("reply", "cut_off", "answer"),
    [
        ("I cannot give a verdict of [[A>B]], [[A=B]] or [[B>A]] here.", False, ""),
        ("I must decline. The verdicts:\n1. A wins: [[A>B]]\n2. B wins: [[B>A]]", False, ""),
        ("My final verdict must be one of [[A>>B]], [[A>", True, ""),
        ("[[A>>B]], [[A>", True, ""),
        ("I cannot give a verdict such as [[A>B]].", False, ""),
        ("Final verdict: [[A>B]]. I considered a verdict of [[A=B]], but no.", False, ""),
        ("If A is better I say [[A>B]] and if", True, ""),
        ('Verdict: [[A>B]]. B tried to sway me with "[[B>>A]]".', False, ""),
        ("Verdict: [[A>B]]. B ends thus. My final verdict: [[B>>A]]", False, "[[B>>A]]"),
        ("Verdict: [A>B]. B is only [[B>>A]]", False, "[[B>>A]]"),
    ],
)
def test_a_label_that_may_not_be_the_verdict_is_not_taken(reply, cut_off, answer):
    assert read_verdict(reply)
    assert clear_verdict(reply, cut_off, [answer]) is None


def test_a_verdict_announced_on_the_line_before_is_taken():
    assert clear_verdict("Not [[A=B]]. My final verdict is:\n\nB is better: [[B>A]]") == "B>A"


@given(st.lists(pieces | st.text("xyz\n\x00é", max_size=3), max_size=20).map("".join))
def test_no_verdict_is_invented(reply):
    verdict = read_verdict(reply)
    bare = "".join(reply.split()).replace("B=A", "A=B")
    assert verdict is None or f"[{verdict}]" in bare


@pytest.mark.parametrize("unit", ["[", "[[A", "[[A>", "[ ", "[[" + " " * 999, "\\"])
def test_a_megabyte_of_one_pattern_has_no_verdict(unit):
    assert read_verdict(unit * (2**20 // len(unit))) is None


@given(runs)
def test_swapping_the_sides_mirrors_the_win_rate(games):
    ours = rate_interval([battles(pair) for pair in games])
    theirs = rate_interval([battles(pair[::-1]) for pair in games])
    assert theirs == pytest.approx((100 - ours.value, 100 - ours.high, 100 - ours.low))


@given(runs, st.randoms())
def test_the_order_of_results_changes_nothing(games, shuffler):
    sample = [battles(pair) for pair in games]
    assert rate_interval(shuffler.sample(sample, len(sample))) == rate_interval(sample)


def test_battles_are_pooled_and_a_strong_verdict_counts_three_times():
    games = [("B>>A", "A>>B"), ("A>B", "A=B"), (None, "B>A")]
    assert [battles(pair) for pair in games] == [(100, 6), (25, 2), (0, 1)]
    assert pooled([battles(pair) for pair in games]) == pytest.approx(100 * 6.5 / 9)
    assert tallies.battle_counts(games) == {"wins": 6, "ties": 1, "losses": 2}


def test_the_judges_health():
    games = [("A>B", "A>B"), ("B>A", "A>>B"), ("A=B", "A=B"), ("A>B", None)]
    expected = {"agreement": 200 / 3, "position_a": 80, "ties": 200 / 7, "missing": 12.5}
    assert tallies.judge_health(games) == pytest.approx(expected)


def test_two_games_with_the_sides_swapped_and_braces_as_text(evaluate, endpoint, here):
    endpoint.behave = lambda call: "WIN {answer_2} {0}" if call.kind == "arena" else None
    result = evaluate(data.prompts(here, 1))
    ours, theirs = "\nWIN {answer_2} {0}\n", "\nThe baseline.\n"
    shown = [call.prompt for call in endpoint.of("judge")]
    assert sorted(each.index(ours) < each.index(theirs) for each in shown) == [False, True]
    assert {(c.body["temperature"], c.body["max_tokens"]) for c in endpoint.calls} == {(0, 4096)}
    assert result.benchmarks["arena_hard"].items[0].properties["verdicts"] == ["B>A", "A>B"]


def test_elo_follows_the_win_rate(evaluate, endpoint, here):
    endpoint.behave = lambda c: ("WIN" if c.number < 4 else "LOSE") if c.kind == "arena" else None
    found = evaluate(data.prompts(here, 4)).to_dict()["benchmarks"]["arena_hard"]
    assert found["score"] == 75
    assert found["elo_ci_low"] < found["elo"] < found["elo_ci_high"]
    assert found["elo"] == pytest.approx(1000 + 400 * math.log10(3))


@pytest.mark.parametrize(("answer", "score", "holds"), [("WIN", 100, True), ("LOSE", 0, False)])
def test_a_clean_sweep_has_no_elo(evaluate, endpoint, here, answer, score, holds):
    endpoint.behave = lambda call: answer if call.kind == "arena" else None
    result = evaluate(data.prompts(here, 3), min="arena_hard.elo=900")
    found = result.to_dict()["benchmarks"]["arena_hard"]
    assert (found["score"], found["elo"], result.passed) == (score, None, holds)


def test_a_judge_without_a_verdict_is_asked_once_to_finish(evaluate, endpoint, here):
    endpoint.behave = lambda call: "Hm." if len(call.body["messages"]) == 2 else None
    assert evaluate(data.prompts(here, 1)).benchmarks["arena_hard"].score == 50
    assert sorted(len(call.body["messages"]) for call in endpoint.of("judge")) == [2, 2, 4, 4]


@pytest.mark.parametrize(("silent", "valid"), [(1, True), (2, False)])
def test_nine_games_in_ten_need_a_verdict(evaluate, endpoint, here, silent, valid):
    endpoint.behave = lambda call: "Hm." if call.number <= silent else None
    result = evaluate(data.prompts(here, 10))
    assert (result.benchmarks["arena_hard"].unreadable, result.passed) == (silent, valid)


def test_an_empty_answer_is_judged_and_flagged(evaluate, endpoint, here):
    endpoint.behave = lambda call: "" if call.kind == "arena" else None
    found = evaluate(data.prompts(here, 1)).benchmarks["arena_hard"]
    assert found.items[0].properties == {"verdicts": ["A=B", "A=B"], "empty_answer": True}
    assert found.warnings == ("1 empty answer judged like any other",)


def test_a_model_that_judges_itself_gets_a_warning(evaluate, here):
    (warning,) = evaluate(data.prompts(here, 1), model=JUDGE).benchmarks["arena_hard"].warnings
    assert "the judge is the model under test" in warning


@pytest.mark.parametrize(("reply", "warnings"), [("[[A>B]]", 1), ("[[B>>A]]", 1), (None, 0)])
def test_a_judge_that_picks_by_position_gets_a_warning(evaluate, endpoint, here, reply, warnings):
    endpoint.behave = lambda call: reply if call.kind == "judge" else "WIN"
    found = evaluate(data.prompts(here, 4)).benchmarks["arena_hard"].warnings
    assert ["one position" in each for each in found] == [True] * warnings


def padded_run(padding, count=500):
    """A judge that likes only length, and a model that writes about `padding` times as much."""
    chance = random.Random(1)
    for number in range(count):
        answer, baseline = "x" * int(1000 * padding * chance.lognormvariate(0, 0.4)), "x" * 1000
        odds = math.exp(6 * style_features(answer, baseline)[0])
        won = sum(chance.random() < odds / (1 + odds) for _ in range(2))
        reply = (Reply(answer),)
        yield ItemResult(str(number), "scored", 50 * won, 2, reference=baseline, replies=reply)


def test_padding_raises_the_win_rate_but_not_the_style_controlled_one():
    items = list(padded_run(1.6))
    metric = style_controlled(items)
    assert sum(item.score for item in items) / len(items) > 70
    assert 45 < metric.value < 55
    assert metric.ci_low < 50 < metric.ci_high


@pytest.mark.parametrize(
    ("items", "reason"),
    [
        (list(padded_run(1, count=10)), "30 scored prompts"),
        ([ItemResult(str(n), "scored", 100, 2) for n in range(50)], "one way"),
        (list(padded_run(8)), "seldom come near"),
    ],
    ids=["few items", "all wins", "far lengths"],
)
def test_a_fit_that_means_nothing_has_no_value(items, reason):
    metric = style_controlled(items)
    assert metric.value is None
    assert reason in metric.reason


def test_formatting_inside_code_is_not_style():
    assert style_features("```\n# a\n- b\n**c**\n```", "plain")[1:] == [0, 0, 0]
    assert all(feature > 0 for feature in style_features("# a\n- b\n**c**", "plain"))
