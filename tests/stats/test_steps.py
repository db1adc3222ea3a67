import random

import pytest

from pytest_evalbench.stats.drift import drift, levels
from pytest_evalbench.stats.intervals import Observation, pooled
from pytest_evalbench.stats.steps import steps


def nights(scores, chance, shared_noise=0):
    runs = []
    for score in scores:
        level = score + chance.gauss(0, shared_noise)
        runs.append({str(n): Observation(level + chance.gauss(0, 20)) for n in range(100)})
    return runs


@pytest.mark.parametrize(
    ("scores", "expected"),
    [
        ([70.8, 53, 58.7, 58.6, 59, 62], {1: -17.8}),
        ([60] * 7 + [0], {7: -60}),
        ([60, 30], {1: -30}),
        ([60, 60, 60, 30, 60, 60, 60], {3: -30, 4: 30}),
        ([86, 87, 0, 87, 86, 0], {2: -87, 3: 87, 5: -86}),
        ([60] * 10 + [54] * 10, {10: -6}),
        ([70 - n for n in range(20)], {}),
    ],
    ids=[
        "a fall",
        "a last run of 0",
        "two runs",
        "one bad night",
        "two",
        "a small step",
        "a drift",
    ],
)
def test_the_run_and_the_size_are_named(scores, expected):
    runs = []
    for score, noisy in zip(scores, nights(scores, random.Random(1)), strict=True):
        excess = pooled(list(noisy.values())) - score
        runs.append({item: Observation(seen.score - excess) for item, seen in noisy.items()})
    assert {run: change.value for run, change in steps(runs)} == pytest.approx(expected)


@pytest.mark.parametrize(
    ("count", "shared_noise", "most"), [(2, 0, 0.05), (6, 0, 0.05), (20, 0, 0.05), (10, 3, 0.1)]
)
def test_steady_runs_seldom_raise_either_alarm(count, shared_noise, most):
    chance = random.Random(0)
    series = [nights([60] * count, chance, shared_noise) for _ in range(200)]
    alarms = sum(bool(steps(runs)) or drift(*levels(runs)) != "none" for runs in series)
    assert alarms <= most * len(series)
