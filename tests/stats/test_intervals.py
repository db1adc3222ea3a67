import random

import pytest

from pytest_evalbench.stats.drift import drift, levels
from pytest_evalbench.stats.drop import DropTest
from pytest_evalbench.stats.intervals import (
    Observation,
    mean_interval,
    paired_change,
    pass_rate_interval,
    pooled,
    power_of,
    rate_interval,
    sign_test,
    significant_by_holm,
)
from pytest_evalbench.stats.sequential import ConfidenceSequence
from pytest_evalbench.stats.student import t_critical

OUTCOMES = [Observation(*each) for each in [(0, 6), (0, 2), (25, 2), (50, 2), (75, 4), (100, 2)]]


@pytest.mark.parametrize(
    ("degrees", "tabled"), [(1, 12.7062), (2, 4.3027), (9, 2.2622), (170, 1.9740), (499, 1.9647)]
)
def test_t_is_as_in_the_tables(degrees, tabled):
    assert t_critical(degrees) == pytest.approx(tabled, abs=1e-4)


def test_the_sign_test_is_the_binomial_tail():
    assert [sign_test(6, 0), sign_test(3, 1), sign_test(0, 0)] == [1 / 64, 5 / 16, 1]


@pytest.mark.parametrize("interval", [mean_interval, rate_interval])
@pytest.mark.parametrize("score", [0, 50, 100])
@pytest.mark.parametrize("count", [1, 10])
def test_equal_scores_still_get_a_width(interval, score, count):
    value, low, high = interval([Observation(score, 2)] * count)
    assert low <= value == score <= high <= 100
    assert high - low > 5


@pytest.mark.parametrize(("count", "least"), [(10, 0.90), (100, 0.93)])
def test_the_win_rates_interval_covers(count, least):
    chance, truth = random.Random(0), pooled(OUTCOMES)
    found = [rate_interval(chance.choices(OUTCOMES, k=count)) for _ in range(1500)]
    assert least <= sum(low <= truth <= high for _, low, high in found) / len(found) <= 0.98


def test_noise_is_seldom_a_regression_and_the_stated_drop_is_caught():
    chance = random.Random(0)

    def run(mean):
        return [Observation(chance.gauss(mean, 20 / 2**0.5)) for _ in range(100)]

    def alarms(drop):
        return sum(paired_change(run(50), run(50 - drop)).high < 0 for _ in range(600)) / 600

    detectable, needed = power_of([Observation(30), Observation(70)] * 50, 5, usual_spread=20)
    assert alarms(0) <= 0.035
    assert 0.74 < alarms(detectable) < 0.88
    assert needed == pytest.approx((2.8 * 20 / 5) ** 2, rel=0.08)


def test_ten_equal_scores_do_not_make_a_small_sample_look_enough():
    assert power_of([Observation(0)] * 10, 5, usual_spread=45)[1] > 300


@pytest.mark.parametrize("offset", [-0.1, 0.1])
def test_the_confidence_sequence_is_seldom_wrong_even_at_the_edge(offset):
    chance, run = random.Random(0), OUTCOMES * 10
    wrong = 0
    for _ in range(100):
        sequence = ConfidenceSequence(pooled(run) + offset, len(run), max_weight=6)
        for observation in chance.sample(run, len(run)):
            sequence.add(observation)
            if sequence.holds is not None:
                wrong += sequence.holds != (offset < 0)
                break
    assert wrong <= 4


@pytest.mark.parametrize(("shared_noise", "count"), [(0, 5), (0, 20), (3, 5), (3, 20)])
def test_steady_runs_seldom_drift(shared_noise, count):
    chance = random.Random(0)

    def run():
        night = chance.gauss(0, shared_noise)
        return {str(n): Observation(n + night + chance.gauss(0, 5)) for n in range(12)}

    alarms = sum(drift(*levels([run() for _ in range(count)])) != "none" for _ in range(1000))
    assert alarms <= 50


def test_many_topics_make_no_more_alarms():
    assert significant_by_holm({"a": 0.02}, 0.025) == {"a"}
    assert significant_by_holm({"a": 0.02, "b": 0.001, "c": 0.5}, 0.025) == {"b"}


@pytest.mark.parametrize(
    ("ruined", "noise", "least", "most"), [(0, 18, 0.95, 1), (0.1, 0, 0, 0.06), (1, 18, 0, 0.06)]
)
def test_how_often_a_drop_of_ten_is_cleared(ruined, noise, least, most):
    chance = random.Random(0)

    def cleared():
        old = [Observation(100 + chance.gauss(0, noise)) for _ in range(171)]
        test = DropTest(10, old)
        hit = chance.sample(range(171), round(171 * ruined))
        for index, each in enumerate(old):
            loss = 10 / ruined if index in hit else 0
            test.add(each, Observation(100 + chance.gauss(0, noise) - loss))
            if (decision := test.decision(last=test.count == len(old))) != "undecided":
                break
        return decision == "cleared"

    assert least <= sum(cleared() for _ in range(400)) / 400 <= most


@pytest.mark.parametrize("loss", [0, 5, 10])
def test_a_decision_agrees_with_the_interval_that_is_shown(loss):
    chance, decided = random.Random(0), 0
    for _ in range(20):
        old = [Observation(chance.gauss(60, 25)) for _ in range(171)]
        test = DropTest(10, old)
        for each in old:
            test.add(each, Observation(chance.gauss(60 - loss, 25)))
            decision, (_, low, high) = test.decision(last=test.count == len(old)), test.estimate()
            assert decision != "cleared" or low > -10
            assert decision != "regressed" or high < 0
            decided += decision != "undecided"
    assert decided


@pytest.mark.parametrize(
    ("count", "drop", "last", "decision"),
    [
        (29, 50, True, "undecided"),
        (30, 50, True, "cleared"),
        (38, 10, True, "undecided"),
        (40, 10, True, "cleared"),
        (66, 10, False, "undecided"),
        (67, 10, False, "cleared"),
    ],
)
def test_how_many_equal_items_rule_out_a_drop(count, drop, last, decision):
    test = DropTest(drop)
    for _ in range(count):
        test.add(Observation(80), Observation(80))
    assert test.decision(last) == decision


def test_at_the_last_item_the_change_is_the_paired_one():
    chance = random.Random(0)
    old, new = (chance.choices(OUTCOMES, k=300) for _ in range(2))
    test = DropTest(10, old)
    for pair in zip(old, new, strict=True):
        test.add(*pair)
    assert test.estimate() == pytest.approx(paired_change(old, new), abs=0.1)


@pytest.mark.parametrize(
    ("passes", "count", "low", "high"),
    [(0, 10, 0, 30.85), (5, 10, 18.71, 81.29), (39, 40, 86.84, 99.94), (990, 1000, 98.17, 99.52)],
)
def test_a_pass_rate_has_the_exact_interval(passes, count, low, high):
    sample = [Observation(100 * (number < passes)) for number in range(count)]
    assert pass_rate_interval(sample)[1:] == pytest.approx((low, high), abs=0.005)


def test_one_nearly_perfect_score_does_not_narrow_a_pass_rate():
    assert pass_rate_interval([Observation(100)] * 19 + [Observation(80)]).low < 84
