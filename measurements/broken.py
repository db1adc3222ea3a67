"""How often the gate on broken cases turns a run red, by the functions that decide real runs."""

import json
import random
from collections.abc import Callable
from functools import cache
from statistics import fmean, variance

from measurements.fixtures import FOLDER
from pytest_evalbench.decision.guard import is_worth_trying_more, needs_another_try, with_guard
from pytest_evalbench.decision.repeats import merge_repeats, with_further_try
from pytest_evalbench.decision.rules import Rules, rules_for
from pytest_evalbench.records import Check, ItemResult

TRIALS = 2000
REPEATS = (1, 3, 5, 10)  # in the baseline
RULES = rules_for("", Rules(), has_cases=True, has_other_run=True, partial=False)
PASSED = ItemResult("", "scored", 100, checks=(Check("", True),))
FAILED = ItemResult("", "scored", 0, checks=(Check("", False),))

Suite = Callable[[], list[float]]  # draws each case's chance of passing

chance = random.Random(0)


def fit(name: str) -> tuple[float, float]:
    """Returns the mean and the weight of the beta distribution that fits these real repeats."""
    repeats = json.loads((FOLDER / "recorded/scores/repeats.json").read_text())[name]
    count = len(repeats[0])
    shares = [marks.count("1") / count for marks in repeats]
    mean = fmean(shares)
    # The correlation between two repeats of one case, by the method of moments.
    correlation = (count * variance(shares) / (mean * (1 - mean)) - 1) / (count - 1)
    return mean, 1 / correlation - 1


def fitted(name: str, size: int) -> Suite:
    mean, weight = fit(name)
    return lambda: [chance.betavariate(mean * weight, (1 - mean) * weight) for _ in range(size)]


@cache
def stored(passes: int, repeats: int) -> ItemResult:
    return merge_repeats([PASSED] * passes + [FAILED] * (repeats - passes))


def compare(before: list[float], now: list[float], repeats: int) -> tuple[bool, int]:
    """Returns whether a run is red, and its further requests, given each case's two chances."""
    broken = requests = 0
    for old_chance, new_chance in zip(before, now, strict=True):
        if chance.random() < new_chance or not is_worth_trying_more(broken, RULES):
            continue
        passes = sum(chance.random() < old_chance for _ in range(repeats))
        item = with_guard(FAILED.with_fields(baseline=stored(passes, repeats)), RULES)
        while needs_another_try(item):
            result = PASSED if chance.random() < new_chance else FAILED
            item = with_guard(with_further_try(item, result), RULES)
            requests += 1
        broken += item.broken
    return broken > 0, requests


def start_table(title: str, first_column: str) -> None:
    print(f"\n{title}, by the repeats in the baseline\n")
    print(f"| {first_column} | {' | '.join(map(str, REPEATS))} |\n|---|{'--:|' * len(REPEATS)}")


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
    start_table("Needless reds (and further requests) where nothing has changed", "Suite")
    for name, suite in suites.items():
        cells = []
        for repeats in REPEATS:
            drawn = [suite() for _ in range(TRIALS)]
            runs = [compare(chances, chances, repeats) for chances in drawn]
            further = fmean(requests for _, requests in runs) / len(drawn[0])
            cells.append(f"{fmean(is_red for is_red, _ in runs):.1%} ({further:.0%})")
        print(f"| {name} | {' | '.join(cells)} |")


def damaged_table() -> None:
    start_table("How often one damaged case is caught", "Its pass rate")
    for before, now in ((1, 0), (0.9, 0), (1, 0.2), (1, 0.5)):
        cells = []
        for repeats in REPEATS:
            cells.append(
                f"{fmean(compare([before], [now], repeats)[0] for _ in range(TRIALS)):.0%}"
            )
        print(f"| from {before:.0%} to {now:.0%} | {' | '.join(cells)} |")


if __name__ == "__main__":
    unchanged_table()
    damaged_table()
