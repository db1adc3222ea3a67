"""How often the statistics are right, by seeded resampling of published runs: `make simulate`."""

import contextlib
import io
import itertools
import random
import runpy
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

import pytest_evalbench
from measurements.fixtures import FOLDER, OFFICIAL, replay
from pytest_evalbench.benchmarks.arena_hard import ArenaHard
from pytest_evalbench.decision.comparison.change import compare
from pytest_evalbench.decision.observations import observations
from pytest_evalbench.decision.significance import unreadable_rose
from pytest_evalbench.records import BenchmarkResult, Change, ItemResult
from pytest_evalbench.settings import Settings
from pytest_evalbench.stats.drift import drift, levels
from pytest_evalbench.stats.intervals import mean_interval, pooled, rate_interval
from pytest_evalbench.stats.sequential import ConfidenceSequence
from pytest_evalbench.stats.steps import steps

Run = Sequence[ItemResult]
SIZES = {"eq_bench": (10, 25, 50, 100, 171), "arena_hard": (10, 25, 50, 100, 250, 500)}
INTERVALS = {"eq_bench": mean_interval, "arena_hard": rate_interval}
ARENA = ArenaHard(Settings())
DROPS = (2, 5, 10)
TRIALS = 4000  # for each figure, spread evenly over the runs

chance = random.Random(0)
recordings = runpy.run_path(str(FOLDER / "tools/replay_server.py"))["Recordings"]()


def quietly(model: Any, **options: Any) -> pytest_evalbench.Result:
    with contextlib.redirect_stderr(io.StringIO()):
        return pytest_evalbench.run(model, data=OFFICIAL, cache="off", **options)


def replayed(name: str, benchmark: str) -> Run:
    """A published run's items, scored in the mode that it was published in."""

    async def reply(messages: list[dict[str, str]]) -> str:
        return str(
            recordings.reply(name, next(m for m in messages if m["role"] == "user")["content"])[1]
        )

    revise = benchmark == "eq_bench" and recordings.eq[name]["revise"]
    result = quietly(reply, judge=reply, datasets=benchmark, order="file", revise=revise)
    return result.benchmarks[benchmark].items


def score(run: Run) -> float:
    return pooled(observations(run))


def trials(cases: Sequence[Any], count: int = TRIALS) -> Iterator[Any]:
    return itertools.islice(itertools.cycle(cases), count)


def percent(outcomes: Iterable[bool]) -> str:
    return f"{100 * fmean(outcomes):.1f}%"


def covers(run: Run, size: int, interval: Callable[..., tuple[float, ...]]) -> bool:
    """Draws with replacement: the run stands for all items of its kind, and its score is true."""
    population = observations(run)
    _, low, high = interval(chance.choices(population, k=size))
    return low <= pooled(population) <= high


def change(pairs: Sequence[tuple[ItemResult, ItemResult]]) -> Change:
    before, after = (BenchmarkResult(items=side) for side in zip(*pairs, strict=True))
    found = compare(before, after, "").change
    assert found
    return found


def null_pairs(runs: tuple[Run, Run], size: int) -> list[tuple[ItemResult, ItemResult]]:
    """Two runs swapped at random, item by item: neither side is the better one."""
    pairs = chance.sample(list(zip(*runs, strict=True)), size)
    return [pair if chance.random() < 0.5 else pair[::-1] for pair in pairs]


def with_drop(runs: tuple[Run, Run], size: int, drop: float) -> Change:
    """A null pair in which a share of the later items score 0, which costs `drop` points."""
    share = drop / fmean(map(score, runs))
    return change(
        [
            (old, replace(new, score=0) if new.score and chance.random() < share else new)
            for old, new in null_pairs(runs, size)
        ]
    )


def fell(found: Change) -> bool:
    return found.ci_high is not None and found.ci_high < 0


def sample_table(benchmark: str, runs: Sequence[Run]) -> None:
    ranked = sorted(runs, key=score)
    neighbours = list(itertools.pairwise(ranked))
    with_room = [pair for pair in neighbours if score(pair[0]) > 2 * max(DROPS)]
    print(f"\n{benchmark}, {len(runs)} runs\n")
    powers = " | ".join(f"Catches {drop} points" for drop in DROPS)
    print(f"| Items | Coverage | False alarms: score | False alarms: readable | {powers} |")
    print("|--:" * (4 + len(DROPS)) + "|")
    for size in SIZES[benchmark]:
        nulls = [change(null_pairs(pair, size)) for pair in trials(neighbours)]
        cells = [
            percent(covers(run, size, INTERVALS[benchmark]) for run in trials(runs)),
            percent(map(fell, nulls)),
            percent(map(unreadable_rose, nulls)),
            *(
                percent(fell(with_drop(pair, size, drop)) for pair in trials(with_room, 1000))
                for drop in DROPS
            ),
        ]
        print(f"| {size} | {' | '.join(cells)} |", flush=True)


def stop_early(run: Run, offset: float) -> tuple[int, bool]:
    """The prompts seen, and whether the decision was wrong."""
    sequence = ConfidenceSequence(score(run) + offset, len(run), ArenaHard.max_weight)
    order = chance.sample(run, len(run))
    for seen, item in enumerate(order, start=1):
        sequence.add(*observations([item]) or [(0, 0)])
        decided = sequence.holds is not None and seen < len(run)
        if decided and (not sequence.holds or ARENA.stays_valid(order[:seen])):
            return seen, sequence.holds != (offset < 0)
    return len(run), False


def thresholds(runs: Iterable[Run], distance: float) -> Iterator[tuple[int, float]]:
    """Each run's index with an offset to either side, where that stays between 0 and 100."""
    for (index, run), offset in itertools.product(enumerate(runs), (-distance, distance)):
        if 0 < score(run) + offset < 100:
            yield index, offset


def early_stop_table(runs: Sequence[Run]) -> None:
    print("\n| Threshold's distance | Mean prompts | Wrong |\n|--:|--:|--:|")
    for distance in (20, 10, 5, 2, 0.5):
        cases = trials(list(thresholds(runs, distance)), 720)
        seen, wrong = zip(*(stop_early(runs[i], offset) for i, offset in cases), strict=True)
        print(f"| {distance} | {fmean(seen):.0f} | {percent(wrong)} |", flush=True)


def early_stop_spending(runs: dict[str, Run]) -> None:
    """Real runs over HTTP, so that the work in flight is counted."""
    names, shares = list(runs), []
    with replay("--latency=0.02", "--jitter=0.5") as url:
        for seed, (index, offset) in enumerate(thresholds(runs.values(), 20)):
            minimum = {"arena_hard": score(runs[names[index]]) + offset}
            options = {"datasets": "arena_hard", "min": minimum, "early_stop": True, "seed": seed}
            result = quietly(names[index], api_url=url, **options)
            shares.append(sum(usage.requests for usage in result.usage.values()) / 1500)
    print(f"\nAt 20 points, {len(shares)} runs sent {fmean(shares):.1%} of a full run's requests")


def steady_nights(runs: Sequence[Run], count: int) -> str:
    """How often either alarm is raised by runs that take each item from one of two neighbours."""

    def drifts(pair: tuple[Run, Run]) -> bool:
        nights = [[chance.choice(each) for each in zip(*pair, strict=True)] for _ in range(count)]
        tables = [{i.id: seen for i in night for seen in observations([i])} for night in nights]
        return drift(*levels(tables)) != "none" or bool(steps(tables))

    return percent(map(drifts, trials(list(itertools.pairwise(sorted(runs, key=score))), 1000)))


def time_taken(run: Run, other: Run) -> None:
    start = time.perf_counter()
    ARENA.findings(run, rate_interval(observations(run)))
    change(list(zip(other, run, strict=True)))
    print(f"The statistics of a full run with a baseline: {time.perf_counter() - start:.2f} s")


def main() -> None:
    arena = {name: replayed(name, "arena_hard") for name in sorted(recordings.arena)}
    sample_table("eq_bench", [replayed(name, "eq_bench") for name in sorted(recordings.eq)])
    sample_table("arena_hard", list(arena.values()))
    early_stop_table(list(arena.values()))
    early_stop_spending(arena)
    for count in (2, 5, 20):
        print(f"{count} steady runs raise an alarm: {steady_nights(list(arena.values()), count)}")
    time_taken(arena["gpt-4-0613"], arena["gpt-3.5-turbo-0125"])


if __name__ == "__main__":
    main()
