"""How often the statistics of cases that pass or fail are right. It needs no recorded run."""

import random
from statistics import fmean

from pytest_evalbench.stats.intervals import Observation, paired_change, pass_rate_interval

SIZES = (40, 200, 1000)
RATES = (50, 80, 95, 99)
TRIALS = 2000
UNSTEADY = 0.3  # the share of failures that come and go from one run to the next
DROP = 5

chance = random.Random(0)


def chances_of_passing(size: int, rate: float) -> list[float]:
    """Draws cases that always pass, always fail or pass half the time, at this mean pass rate."""
    failing = 1 - rate / 100
    weights = [(1 - UNSTEADY) * failing, 2 * UNSTEADY * failing, 1 - (1 + UNSTEADY) * failing]
    return chance.choices([0.0, 0.5, 1.0], weights, k=size)


def one_run(chances: list[float], share_kept: float = 1, repeats: int = 1) -> list[Observation]:
    """Returns each case's mean score. Only `share_kept` of the cases are as good as they were."""
    scores = []
    for passing in chances:
        if chance.random() >= share_kept:
            passing = 0
        scores.append(Observation(fmean(100 * (chance.random() < passing) for _ in range(repeats))))
    return scores


def percent(outcomes: list[bool]) -> str:
    return f"{100 * fmean(outcomes):.1f}%"


def interval_table() -> None:
    print("\nCases that pass or fail\n")
    print(f"| Cases | Pass rate | Coverage | False alarms | A drop of {DROP}: covered | caught |")
    print("|--:|--:|--:|--:|--:|--:|")
    for size in SIZES:
        for rate in RATES:
            covered, alarms, drop_covered, caught = [], [], [], []
            for _ in range(TRIALS):
                chances = chances_of_passing(size, rate)
                before = one_run(chances)
                _, low, high = pass_rate_interval(before)
                covered.append(low <= rate <= high)
                alarms.append(paired_change(before, one_run(chances), pass_fail=True).high < 0)
                worse = one_run(chances, share_kept=1 - DROP / rate)
                _, low, high = paired_change(before, worse, pass_fail=True)
                drop_covered.append(low <= -DROP <= high)
                caught.append(high < 0)
            cells = " | ".join(map(percent, (covered, alarms, drop_covered, caught)))
            print(f"| {size} | {rate}% | {cells} |", flush=True)


def repeats_table() -> None:
    """Every case here passes four times in five, as a sampled application's might."""
    print("\nRepeats, on 40 cases whose answers vary\n")
    print("| Repeats | Margin of the change | False alarms | A drop of 15: caught |")
    print("|--:|--:|--:|--:|")
    chances = [0.8] * 40
    worse = [0.65] * 40
    for repeats in (1, 3, 5, 10):
        margins, alarms, caught = [], [], []
        for _ in range(TRIALS):
            before = one_run(chances, repeats=repeats)
            change = paired_change(before, one_run(chances, repeats=repeats), pass_fail=True)
            margins.append(change.high - change.value)
            alarms.append(change.high < 0)
            fall = paired_change(before, one_run(worse, repeats=repeats), pass_fail=True)
            caught.append(fall.high < 0)
        print(f"| {repeats} | {fmean(margins):.1f} | {percent(alarms)} | {percent(caught)} |")


if __name__ == "__main__":
    interval_table()
    repeats_table()
