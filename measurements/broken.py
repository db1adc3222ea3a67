"""How often the gate on broken cases turns a run red, by the functions that decide real runs."""

import json
import random
from collections.abc import Callable
from statistics import fmean, variance

from measurements.fixtures import FOLDER
from pytest_evalbench.decision.guard import (
    is_worth_trying_more,
    needs_another_try,
    with_further_try,
    with_guard,
)
from pytest_evalbench.decision.rules import BenchmarkRules
from pytest_evalbench.records import Check, ItemResult

TRIALS = 2000
RULES = BenchmarkRules(guards_cases=True, has_gate_on_broken_cases=True, allowed_broken=0)
PASSED = ItemResult("", "scored", 100, checks=(Check("", True),))
FAILED = ItemResult("", "scored", 0, checks=(Check("", False),))
NEWLY_FAILED = ItemResult("", "scored", 0, checks=FAILED.checks, baseline=PASSED)

Suite = Callable[[], list[float]]  # draws each case's chance of passing

chance = random.Random(0)


def fitted(name: str, size: int) -> Suite:
    """Returns suites whose chances follow the beta distribution that fits these real repeats."""
    repeats = json.loads((FOLDER / "recorded/scores/repeats.json").read_text())[name]
    count = len(repeats[0])
    shares = [marks.count("1") / count for marks in repeats]
    mean = fmean(shares)
    # The correlation between two repeats of one case, by the method of moments.
    correlation = (count * variance(shares) / (mean * (1 - mean)) - 1) / (count - 1)
    weight = 1 / correlation - 1
    return lambda: [chance.betavariate(mean * weight, (1 - mean) * weight) for _ in range(size)]


def compare(guarded: list[float]) -> tuple[bool, int]:
    """Returns whether a run of cases with these chances is red, and its further requests."""
    broken = requests = 0
    for passing in guarded:
        if chance.random() < passing or not is_worth_trying_more(broken, RULES):
            continue
        item = with_guard(NEWLY_FAILED, RULES)
        while needs_another_try(item):
            item = with_further_try(item, PASSED if chance.random() < passing else FAILED, RULES)
            requests += 1
        broken += item.broken
    return broken > 0, requests


def passing_in_baseline(chances: list[float], repeats: int) -> list[float]:
    return [passing for passing in chances if chance.random() < passing**repeats]


def unchanged_table() -> None:
    suites: dict[str, Suite] = {
        "200 cases, of which 20 pass 50 to 95% of the time": lambda: (
            [1.0] * 180 + [chance.uniform(0.5, 0.95) for _ in range(20)]
        ),
        "40 cases, of which 8 pass anywhere from never to always": lambda: (
            [1.0] * 32 + [chance.random() for _ in range(8)]
        ),
        "40 sampled maths problems": fitted("maths, Qwen", 40),
        "50 tasks of a very unsteady agent": fitted("tau-bench airline, gpt-4o", 50),
    }
    print("\nThe gate on broken cases, for an application that has not changed\n")
    print("| Suite | Needless reds | With a baseline of three repeats | Further requests |")
    print("|---|--:|--:|--:|")
    for name, suite in suites.items():
        reds, steadier_reds, further = [], [], []
        for _ in range(TRIALS):
            chances = suite()
            is_red, requests = compare(passing_in_baseline(chances, 1))
            reds.append(is_red)
            further.append(requests / len(chances))
            steadier_reds.append(compare(passing_in_baseline(chances, 3))[0])
        print(f"| {name} | {fmean(reds):.1%} | {fmean(steadier_reds):.1%} | {fmean(further):.0%} |")


def damaged_table() -> None:
    print("\nOne guarded case is damaged\n")
    print("| It now passes | Caught among 5 cases | Among 1,000 |\n|--:|--:|--:|")
    for passing in (0, 0.05, 0.2, 0.5):
        cells = []
        for size in (5, 1000):
            reds = [compare([1.0] * (size - 1) + [passing])[0] for _ in range(TRIALS)]
            cells.append(f"{fmean(reds):.1%}")
        print(f"| {passing:.0%} | {' | '.join(cells)} |")


if __name__ == "__main__":
    unchanged_table()
    damaged_table()
