"""How often `--eval-rule-out` is right at small drops, on GSM8K, MMLU-Pro and AIME."""

import itertools
import json
import random
from collections.abc import Callable, Sequence
from statistics import fmean

from measurements.broken import fit
from measurements.fixtures import FOLDER
from pytest_evalbench.benchmarks import Benchmark, Settings
from pytest_evalbench.benchmarks.graded import GSM8K, MMLUPro
from pytest_evalbench.stats.drop import FEWEST_ITEMS, DropTest, next_look, usual_items
from pytest_evalbench.stats.intervals import Observation

DROPS = (2, 3, 5)
TRIALS = 2000
AIME_DROPS = (5, 10, 15, 20)
AIME_RATE = 0.75

Marks = list[int]  # 1 for each right answer

chance = random.Random(0)


def recorded(name: str) -> dict[str, Marks]:
    runs = json.loads((FOLDER / f"recorded/scores/{name}.json").read_text())
    by_score = sorted(runs.items(), key=lambda run: run[1].count("1"))
    return {model: [int(mark) for mark in marks] for model, marks in by_score}


def equally_good(first: Marks, second: Marks) -> tuple[Marks, Marks]:
    """Swaps two runs' marks at random, item by item."""
    pairs = [
        pair if chance.random() < 0.5 else pair[::-1] for pair in zip(first, second, strict=True)
    ]
    return [old for old, _ in pairs], [new for _, new in pairs]


def exactly_worse(marks: Marks, drop: float) -> Marks:
    right = [place for place, mark in enumerate(marks) if mark]
    spoilt = set(chance.sample(right, round(drop * len(marks) / 100)))
    return [0 if place in spoilt else mark for place, mark in enumerate(marks)]


def worse_on_average(marks: Marks, drop: float) -> Marks:
    share = drop / (100 * fmean(marks))
    return [0 if chance.random() < share else mark for mark in marks]


def attempt(old: Sequence[float], new: Sequence[float], drop: float) -> tuple[bool, int]:
    """Returns whether the model is cleared, and after how many items, with the engine's looks."""
    test = DropTest(drop, [Observation(100 * mark) for mark in old])
    look = FEWEST_ITEMS
    for count, place in enumerate(chance.sample(range(len(old)), len(old)), start=1):
        test.add(Observation(100 * old[place]), Observation(100 * new[place]))
        if count == look < len(old):
            look = next_look(count)
            decision = test.decision(last=False)
            if decision != "undecided":
                return decision == "cleared", count
    return test.decision(last=True) == "cleared", len(old)


def trials(
    pairs: Sequence[tuple[Marks, Marks]],
    drop: float,
    damage: Callable[[Marks, float], Marks] | None,
) -> tuple[float, float]:
    """Returns the share of candidates that are cleared, and the mean number of items."""
    found = []
    for pair in itertools.islice(itertools.cycle(pairs), TRIALS):
        old, new = equally_good(*pair)
        found.append(attempt(old, damage(new, drop) if damage else new, drop))
    return fmean(cleared for cleared, _ in found), fmean(count for _, count in found)


def rows(title: str, benchmark: Benchmark, runs: Sequence[Marks]) -> None:
    pairs = list(itertools.pairwise(runs))
    for drop in DROPS:
        cleared, items = trials(pairs, drop, None)
        slipped = [trials(pairs, drop, damage)[0] for damage in (exactly_worse, worse_on_average)]
        spreads = [benchmark.spread_of_changes(100 * fmean(old)) for old, _ in pairs]
        forecast = fmean(min(usual_items(drop, spread), len(runs[0])) for spread in spreads)
        cells = (
            f"{cleared:.1%} | {items:.0f} | {forecast:.0f} | {slipped[0]:.1%} | {slipped[1]:.1%}"
        )
        print(f"| {title} | {drop} | {cells} |", flush=True)


def aime_rows() -> None:
    """No run of AIME is recorded, so each problem's chance is drawn from a fit to other maths."""
    _, weight = fit("maths, Qwen")
    for tries in (1, 8):
        for drop in AIME_DROPS:
            found: dict[bool, list[tuple[bool, int]]] = {False: [], True: []}
            for is_worse in (False, True) * TRIALS:
                chances = [
                    chance.betavariate(AIME_RATE * weight, (1 - AIME_RATE) * weight)
                    for _ in range(60)
                ]
                kept = 1 - is_worse * drop / (100 * AIME_RATE)
                old = [_mean_mark(each, tries) for each in chances]
                new = [_mean_mark(each * kept, tries) for each in chances]
                found[is_worse].append(attempt(old, new, drop))
            cleared, slipped = (fmean(each for each, _ in found[side]) for side in (False, True))
            requests = tries * fmean(count for _, count in found[False])
            cells = f"{cleared:.1%} | {requests:.0f} | | | {slipped:.1%}"
            print(f"| AIME, tries: {tries} | {drop} | {cells} |", flush=True)


def _mean_mark(chance_of_pass: float, tries: int) -> float:
    return fmean(chance.random() < chance_of_pass for _ in range(tries))


def main() -> None:
    print("\nSmall drops\n")
    print("| Runs | Drop | Equal: cleared | Items | Forecast | Worse: cleared | On average |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    runs, gsm8k = recorded("gsm8k"), GSM8K(Settings())
    rows("GSM8K, one model at two hosts", gsm8k, [m for name, m in runs.items() if "405B" in name])
    others = [marks for name, marks in runs.items() if "405B" not in name]
    rows("GSM8K, different models above 90", gsm8k, [m for m in others if fmean(m) > 0.9])
    rows(
        "GSM8K, different models from 75 to 90", gsm8k, [m for m in others if 0.7 < fmean(m) < 0.9]
    )
    rows("MMLU-Pro, different models", MMLUPro(Settings()), list(recorded("mmlu-pro").values()))
    aime_rows()


if __name__ == "__main__":
    main()
