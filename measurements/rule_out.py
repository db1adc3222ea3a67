"""How often `--eval-rule-out=10` is right, and what it spends, on the published runs."""

import argparse
import asyncio
import itertools
import random
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from measurements import pass_fail
from measurements.fixtures import OFFICIAL
from measurements.simulation import (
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
from pytest_evalbench.benchmarks.cases import Cases
from pytest_evalbench.benchmarks.judging.verdicts import MARGINS, battles
from pytest_evalbench.decision.comparison.rule_out import DropEvidence
from pytest_evalbench.decision.observations import observations
from pytest_evalbench.engine.execution.stopping import DropRule
from pytest_evalbench.engine.planning.comparisons import Baseline, HeadToHead
from pytest_evalbench.engine.planning.sampling import load_task
from pytest_evalbench.engine.planning.task import Task
from pytest_evalbench.records import BenchmarkResult

DROP = 10
TRIALS = 4000
REAL_RUNS = 100
REQUESTS = {"eq_bench": 171, "arena_hard": 1500}
WEAKEST = 5  # runs of EQ-Bench, which differ far more than two checkpoints of one model
SUITE = 150  # prompts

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


def ruined(pairs: Pairs, drop: float) -> Pairs:
    """Sets items to 0, at random, until that costs as near to `drop` points as whole items can."""
    scored = [new for _, new in pairs if new.score is not None]
    left, hit = drop * sum(each.weight for each in scored), set()
    for each in chance.sample(scored, len(scored)):
        if left <= (cost := (each.score or 0) * each.weight) / 2:
            break
        left -= cost
        hit.add(each.id)
    return [(old, replace(new, score=0) if new.id in hit else new) for old, new in pairs]


def ruined_by_chance(pairs: Pairs, drop: float) -> Pairs:
    """The same cost only on average, so that about half of these candidates have lost less."""
    share = drop / score([new for _, new in pairs])
    return [
        (old, replace(new, score=0) if new.score is not None and chance.random() < share else new)
        for old, new in pairs
    ]


def lowered(pairs: Pairs, drop: float, share: float) -> Pairs:
    """This share of the items bears the whole drop."""
    hit = set(chance.sample(range(len(pairs)), int(share * len(pairs) + chance.random())))
    return [
        (old, replace(new, score=new.score - drop / share))
        if index in hit and new.score is not None
        else (old, new)
        for index, (old, new) in enumerate(pairs)
    ]


Candidates = dict[str, tuple[float, Callable[[tuple[Run, Run]], Pairs]]]
CANDIDATES: Candidates = {
    "identical": (0, identical),
    "as good": (0, as_good),
    "as good, less 10 points": (10, lambda runs: ruined(as_good(runs), 10)),
    "identical, less 10 points": (10, lambda runs: ruined(identical(runs), 10)),
    "as good, less 20 points": (20, lambda runs: ruined(as_good(runs), 20)),
    "as good, less 10 on average": (10, lambda runs: ruined_by_chance(as_good(runs), 10)),
}
BELOW_ZERO: Candidates = {  # as only EQ-Bench's scores can be
    "as good, and all lose 10": (10, lambda runs: lowered(as_good(runs), 10, 1)),
    "identical, and a tenth lose 100": (10, lambda runs: lowered(identical(runs), 10, 0.1)),
    "as good, and a tenth lose 100": (10, lambda runs: lowered(as_good(runs), 10, 0.1)),
}


def attempt(task: Task, pairs: Pairs, change: float, true_score: float) -> Trial:
    """Feeds the engine's own rule."""
    comparison = task.comparison
    if not comparison.head_to_head:
        comparison = Baseline("old", BenchmarkResult(), {old.id: old for old, _ in pairs})
    rule, seen = DropRule(task.benchmark, comparison, DROP), []
    for old, new in pairs:
        seen.append(new if comparison.head_to_head else replace(new, baseline=old))
        if len(seen) < len(pairs) and rule.observe(seen[-1]):
            break
    known = list(comparison.counterparts.values())
    evidence = DropEvidence(DROP, seen, known, task.benchmark.score_range, comparison.head_to_head)
    decision = evidence.decide(last=len(seen) == len(pairs))
    _, low, high = decision.change
    _, least, most = task.benchmark.estimate(observations(seen))
    cleared = decision.assessment == "cleared"
    return Trial(cleared, len(seen), low <= change <= high, least <= true_score <= most)


def task_of(name: str, **settings: object) -> Task:
    given = Settings(model="candidate", data=OFFICIAL, **settings)
    return load_task(name, registry.BUILT_IN[name](given), None)


def row(title: str, found: Sequence[Trial]) -> None:
    cleared, items, change, level = zip(*found, strict=True)
    cells = (title, percent(cleared), f"{fmean(items):.0f}", percent(change), percent(level))
    print(f"| {' | '.join(cells)} |", flush=True)


def start_table(title: str) -> None:
    chance.seed(0)  # so that a table can be made alone
    print(
        f"\n{title}\n\n| The candidate is | Cleared | Mean items | Change covered | Score covered |"
    )
    print("|---|--:|--:|--:|--:|")


def table(name: str, runs: Sequence[Run]) -> None:
    start_table(f"{name}, {len(runs)} runs")
    task, neighbours = task_of(name), list(itertools.pairwise(sorted(runs, key=score)))
    for title, (drop, make) in (CANDIDATES | (BELOW_ZERO if name == "eq_bench" else {})).items():
        levels = [(pair, fmean(map(score, pair))) for pair in neighbours]
        with_room = [(pair, level) for pair, level in levels if level > drop]
        cases = trials(with_room, TRIALS)
        row(title, [attempt(task, make(pair), -drop, level - drop) for pair, level in cases])


def head_to_head(runs: Sequence[Run], size: int) -> None:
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
            for each in chance.sample(games, size)
        ]
        return [(new := item(number, each), new) for number, each in enumerate(drawn)]

    start_table(f"head to head, {size} prompts")
    task = task_of("arena_hard", against="other")
    task = replace(task, ordered=task.ordered[:size], comparison=HeadToHead("other"))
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


def pass_or_fail(size: int, rate: float) -> None:
    """Cases as in pass_fail.py. The damage makes passing cases fail, by chance."""

    def pairs(identical: bool, drop: float) -> Pairs:
        chances = pass_fail.chances_of_passing(size, rate)
        before = pass_fail.one_run(chances)
        if identical:
            chances = [score / 100 for score, _ in before]
        after = pass_fail.one_run(chances, share_kept=1 - drop / rate)
        return [
            (ItemResult(str(n), "scored", old.score), ItemResult(str(n), "scored", new.score))
            for n, (old, new) in enumerate(zip(before, after, strict=True))
        ]

    start_table(f"{size} cases, of which {rate}% pass")
    task = replace(task_of("eq_bench"), benchmark=Cases(Settings(), "cases"))
    cases = {
        "identical": (True, 0),
        "as good": (False, 0),
        "as good, less 10 on average": (False, 10),
        "identical, less 10 on average": (True, 10),
    }
    for title, (identical, drop) in cases.items():
        found = (
            attempt(task, pairs(identical, drop), -drop, rate - drop) for _ in range(TRIALS // 2)
        )
        row(title, list(found))


def half_of(runs: dict[str, Run], tuning: bool) -> dict[str, Run]:
    """Every other run by score. The rule's constants were chosen on the tuning half alone."""
    ranked = sorted(runs, key=lambda name: score(runs[name]))
    return {name: runs[name] for name in ranked[0 if tuning else 1 :: 2]}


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
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tuning", action="store_true", help="use the other half of the runs")
    tuning = parser.parse_args().tuning
    arena = half_of({name: replayed(name, "arena_hard") for name in recordings.arena}, tuning)
    every = half_of({name: replayed(name, "eq_bench") for name in recordings.eq}, tuning)
    table("eq_bench", list(every.values()))
    table("eq_bench", list(every.values())[:WEAKEST])
    table("arena_hard", list(arena.values()))
    for size in (500, SUITE):
        head_to_head(list(arena.values()), size)
    for size in pass_fail.SIZES:
        for rate in (80, 95, 99):
            pass_or_fail(size, rate)
    spending("arena_hard", arena)
    spending("eq_bench", every)


if __name__ == "__main__":
    main()
