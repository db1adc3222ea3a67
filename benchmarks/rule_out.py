"""How often `--eval-rule-out=10` is right, and what it spends, on the published runs."""

import asyncio
import itertools
import random
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from benchmarks.fixtures import OFFICIAL
from benchmarks.simulation import (
    Run,
    chance,
    null_pairs,
    percent,
    quietly,
    recordings,
    replayed,
    score,
    trials,
)
from pytest_evalbench.benchmarks import ItemResult, Settings, registry
from pytest_evalbench.benchmarks.arena_hard.verdicts import MARGINS, battles
from pytest_evalbench.benchmarks.base import observations
from pytest_evalbench.engine.execution.stopping import DropRule, evidence
from pytest_evalbench.engine.planning.sampling import load_task
from pytest_evalbench.engine.planning.task import Task

DROP = 10
TRIALS = 4000
REAL_RUNS = 100
REQUESTS = {"eq_bench": 171, "arena_hard": 1500}
STRONG = 66  # on EQ-Bench, two runs below this differ far more than two checkpoints of one model

Pairs = list[tuple[ItemResult, ItemResult]]


class Trial(NamedTuple):
    cleared: bool
    items: int
    covers_change: bool
    covers_score: bool


def as_good(runs: tuple[Run, Run]) -> Pairs:
    return null_pairs(runs, len(runs[0]))


def identical(runs: tuple[Run, Run]) -> Pairs:
    return [(old, old) for old, _ in as_good(runs)]


def ruined(pairs: Pairs, runs: tuple[Run, Run], drop: float) -> Pairs:
    """Sets items to 0, each with the chance that costs `drop` points."""
    share = drop / fmean(map(score, runs))
    return [
        (old, replace(new, score=0) if new.score is not None and chance.random() < share else new)
        for old, new in pairs
    ]


def a_tenth_lost(runs: tuple[Run, Run]) -> Pairs:
    """The worst case: on top of the noise, each item has one chance in ten to lose 100 points."""
    return [
        (
            old,
            replace(new, score=new.score - 100)
            if new.score is not None and chance.random() < 0.1
            else new,
        )
        for old, new in as_good(runs)
    ]


CANDIDATES: dict[str, tuple[float, Callable[[tuple[Run, Run]], Pairs]]] = {
    "identical": (0, identical),
    "as good": (0, as_good),
    "as good, less 10 points": (10, lambda runs: ruined(as_good(runs), runs, 10)),
    "identical, less 10 points": (10, lambda runs: ruined(identical(runs), runs, 10)),
    "as good, less 20 points": (20, lambda runs: ruined(as_good(runs), runs, 20)),
}


def attempt(task: Task, pairs: Pairs, change: float, true_score: float) -> Trial:
    """Feeds the engine's own rule."""
    if not task.head_to_head:
        task = replace(task, counterparts={old.id: old for old, _ in pairs})
    rule, seen, stop = DropRule(task, DROP), [], None
    for old, new in pairs:
        seen.append(new if task.head_to_head else replace(new, baseline=old))
        if len(seen) < len(pairs) and (stop := rule.observe(seen[-1])):
            break
    test = evidence(task, DROP, seen).test
    _, low, high = test.estimate()
    _, least, most = task.benchmark.estimate(observations(seen))
    cleared = test.decision(last=not stop) == "cleared"
    return Trial(cleared, len(seen), low <= change <= high, least <= true_score <= most)


def task_of(name: str, **settings: object) -> Task:
    given = Settings(model="candidate", data=OFFICIAL, **settings)
    return load_task(name, registry.BUILT_IN[name](given), None)


def row(title: str, found: Sequence[Trial]) -> None:
    cleared, items, change, level = zip(*found, strict=True)
    cells = (title, percent(cleared), f"{fmean(items):.0f}", percent(change), percent(level))
    print(f"| {' | '.join(cells)} |", flush=True)


def heading(title: str) -> None:
    print(
        f"\n{title}\n\n| The candidate is | Cleared | Mean items | Change covered | Score covered |"
    )
    print("|---|--:|--:|--:|--:|")


def table(name: str, runs: Sequence[Run]) -> None:
    heading(f"{name}, {len(runs)} runs")
    task, neighbours = task_of(name), list(itertools.pairwise(sorted(runs, key=score)))
    worst = {"as good, and a tenth lose 100": (10, a_tenth_lost)} if name == "eq_bench" else {}
    for title, (drop, make) in (CANDIDATES | worst).items():
        levels = [(pair, fmean(map(score, pair))) for pair in neighbours]
        with_room = [(pair, level) for pair, level in levels if level > drop]
        row(
            title,
            [attempt(task, make(p), -drop, level - drop) for p, level in trials(with_room, TRIALS)],
        )


def head_to_head(runs: Sequence[Run]) -> None:
    """A run's battles, mirrored at random to be level, and then made worse by heavy losses."""

    def item(number: int, verdicts: list[str | None], **more: bool) -> ItemResult:
        outcome, properties = battles(verdicts), {"verdicts": verdicts, **more}
        status = "scored" if outcome else "unreadable"
        return ItemResult(str(number), status, *outcome or (), properties=properties)

    def pairs(run: Run, tied: bool, drop: float) -> Pairs:
        games = [["A=B", "A=B"] if tied else each.properties["verdicts"] for each in run]
        weight = fmean(sum(abs(MARGINS[v]) or 1 for v in each if v) for each in games)
        # The share of heavy losses, of six battles each, that brings 50 down by `drop`.
        share = drop * weight / (drop * weight + (50 - drop) * 6)
        drawn = [
            ["A>>B", "B>>A"] if chance.random() < share else chance.choice([each, each[::-1]])
            for each in chance.sample(games, len(games))
        ]
        return [(new := item(number, each), new) for number, each in enumerate(drawn)]

    heading("head to head")
    task = task_of("arena_hard", against="other")
    cases = {
        "as good": (False, 0),
        "as good, less 10 points": (False, 10),
        "identical, less 10 points": (True, 10),
    }
    for title, (tied, drop) in cases.items():
        found = (
            attempt(task, pairs(run, tied, drop), -drop, 50 - drop)
            for run in trials(runs, TRIALS // 2)
        )
        row(title, list(found))


def spending(name: str, runs: dict[str, Run]) -> None:
    """Whole runs of an equally good model, 16 in flight, so that the work in flight is counted."""
    ranked, shares = sorted(runs, key=lambda each: score(runs[each])), []
    for seed, pair in enumerate(trials(list(itertools.pairwise(ranked)), REAL_RUNS)):
        with tempfile.TemporaryDirectory() as folder:
            options = {"datasets": name, "baseline": Path(folder, "baseline.json"), "seed": seed}
            old, new = (swapping(pair, seed, side) for side in (0, 1))
            quietly(old, judge=old, update_baseline=True, **options)
            usage = quietly(new, judge=new, rule_out=DROP, **options).usage
        shares.append(sum(each.requests for each in usage.values()) / REQUESTS[name])
    print(
        f"\n{name}: {len(shares)} runs sent {fmean(shares):.1%} of a full run's requests",
        flush=True,
    )


def swapping(pair: tuple[str, str], seed: int, side: int) -> Callable[..., object]:
    async def reply(messages: list[dict[str, str]]) -> str:
        prompt = next(each["content"] for each in messages if each["role"] == "user")
        await asyncio.sleep(side * 0.02 * random.Random(prompt).lognormvariate(-0.125, 0.5))
        pick = random.Random(f"{seed} {prompt}").randrange(2)
        return str(recordings.reply(pair[pick ^ side], prompt)[1])

    return reply


def main() -> None:
    arena = {name: replayed(name, "arena_hard") for name in sorted(recordings.arena)}
    every = {name: replayed(name, "eq_bench") for name in sorted(recordings.eq)}
    strong = {name: run for name, run in every.items() if score(run) >= STRONG}
    table("arena_hard", list(arena.values()))
    table("eq_bench", list(strong.values()))
    table("eq_bench", list(every.values()))
    head_to_head(list(arena.values()))
    spending("arena_hard", arena)
    spending("eq_bench", strong)


if __name__ == "__main__":
    main()
