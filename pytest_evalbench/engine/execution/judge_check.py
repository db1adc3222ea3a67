"""Whether a benchmark's verdicts can be trusted, when they look like a broken judge's."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Literal

from pytest_evalbench.benchmarks.base import Ask, PairwiseBenchmark
from pytest_evalbench.engine.execution.reuse import Trust
from pytest_evalbench.engine.planning.task import Task
from pytest_evalbench.results import ItemResult

Check = Literal["passed", "failed", "stale"]  # stale: the judge works, but did not when it judged
_REJUDGED = 4


async def check(
    task: Task, results: Sequence[ItemResult], inherited: Collection[str], ask: Ask
) -> Check | None:
    """`None` where nothing is in doubt. `inherited` items have an earlier, unchecked verdict."""
    benchmark, evaluated = task.benchmark, [each for each in results if each.evaluated]
    if not task.gated:
        return None
    doubted = benchmark.doubt_judge(evaluated)
    old = [each for each in evaluated if each.id in inherited]
    if (doubted or len(old) > _REJUDGED) and await _are_stale(task, old, ask):
        return "stale"
    if not doubted:
        return None
    return "passed" if await benchmark.check_judge(evaluated, ask) else "failed"


def invalidity(task: Task, evaluated: Sequence[ItemResult], found: Check | None) -> str | None:
    if found == "stale":
        return (
            "verdicts from the cache came from a judge that did not judge as this one does; "
            "they were dropped, so run again with --eval-resume"
        )
    if found == "passed" or not (doubt := task.gated and task.benchmark.doubt_judge(evaluated)):
        return None
    outcome = "did not prefer a full answer to a useless one" if found else "was not checked"
    return f"{doubt.reason}, and {outcome}; check --eval-judge"


def trust(task: Task, results: Sequence[ItemResult], found: Check | None) -> Trust:
    if found:
        return "sound" if found == "passed" else "broken"
    with suppress(Exception):  # the summary has reported it
        if evaluated := [each for each in results if each.evaluated]:
            doubt = task.benchmark.doubt_judge(evaluated)
            return "sound" if not doubt else "broken" if doubt.strong else "doubted"
    return "doubted"


async def _are_stale(task: Task, old: Sequence[ItemResult], ask: Ask) -> bool:
    """A check of today's judge says nothing of yesterday's, so some items are judged anew."""
    benchmark = task.benchmark
    if not (isinstance(benchmark, PairwiseBenchmark) and old and benchmark.doubt_judge(old)):
        return False
    items = {item.id: item for item in task.ordered}
    doubted = [each for each in old if benchmark.doubt_judge([each])][:_REJUDGED]
    changed = 0
    for each in doubted:
        answers = each.answer or "", each.reference or ""
        anew = await benchmark.pairwise_score(items[each.id], *answers, ask)
        changed += anew.status == "scored" and not benchmark.doubt_judge([anew])
    return 0 < len(doubted) <= 2 * changed
