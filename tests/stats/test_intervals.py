import random

import pytest

from pytest_evalbench.stats.intervals import (
    Observation,
    mean_interval,
    paired_change,
    pooled,
    power_of,
    rate_interval,
    sign_test,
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
