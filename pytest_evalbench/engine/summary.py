"""Sums up one benchmark's item results."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from pytest_evalbench.benchmarks.base import observations
from pytest_evalbench.engine.lane import Lane
from pytest_evalbench.engine.plan import Task
from pytest_evalbench.results import BenchmarkResult, ItemResult, Judge, Reply, Role, Sensitivity
from pytest_evalbench.settings.command import model_name
from pytest_evalbench.stats.intervals import Estimate, power_of
from pytest_evalbench.text import counted

_NOTABLE_DROP = 5


def outline(lane: Lane, judge: str | None) -> BenchmarkResult:
    """What is known of a benchmark's result before any request."""
    task = lane.task
    return BenchmarkResult(
        title=task.benchmark.title,
        available=len(task.ordered),
        selected=len(lane.items),
        sample=len(task.sample) < len(task.ordered),
        partial=lane.partial,
        data=task.data,
        protocol=dict(task.dataset.protocol),
        parameters=task.parameters["model"],
        judge=Judge(judge, task.parameters["judge"]) if judge else None,
        items=tuple(lane.results.get(name) or ItemResult(name, "skipped") for name in lane.items),
    )


def summarize(lane: Lane, judge: str | None, not_run: str | None) -> BenchmarkResult:
    start, benchmark = outline(lane, judge), lane.task.benchmark
    items = tuple(benchmark.settle(start.items))
    evaluated = [item for item in items if item.status in ("scored", "unreadable")]
    sample = observations(evaluated)
    score = benchmark.estimate(sample) if sample else None
    if score and lane.early_stop and lane.sequence:
        low, high = lane.sequence.interval
        score = Estimate(score.value, min(low, score.value), max(high, score.value))
    findings = benchmark.findings(evaluated, score)
    statuses = Counter(item.status for item in items)
    replies = [reply for item in items for reply in item.replies]
    gauged = sample and start.sample and not (lane.early_stop or lane.partial)
    power = power_of(sample, _NOTABLE_DROP, benchmark.usual_spread) if gauged else None
    result = replace(
        start,
        score=score.value if score else None,
        ci_low=score.low if score else None,
        ci_high=score.high if score else None,
        scored=statuses["scored"],
        unreadable=statuses["unreadable"],
        errors=statuses["error"],
        skipped=statuses["skipped"],
        invalid=benchmark.invalid(evaluated),
        not_run=not_run,
        early_stop=lane.early_stop,
        sensitivity=Sensitivity(*power) if power else None,
        metrics=findings.metrics,
        battles=findings.battles,
        judge_health=findings.judge_health,
        served=_served(replies, "model"),
        judge=start.judge and replace(start.judge, served=_served(replies, "judge")),
        deviations=tuple(_deviations(lane.task, judge, replies)),
        notes=(*lane.task.dataset.notes, *findings.notes),
        items=items,
    )
    return replace(result, warnings=(*findings.warnings, *_warnings(lane.task, result, replies)))


def _served(replies: Sequence[Reply], role: Role) -> tuple[str, ...]:
    return tuple(sorted({each.served for each in replies if each.role == role and each.served}))


def _deviations(task: Task, judge: str | None, replies: Sequence[Reply]) -> Iterator[str]:
    yield from task.dataset.deviations
    if judge and judge != task.benchmark.official_judge:
        yield f"the judge is {judge}, not the official {task.benchmark.official_judge}"
    if task.benchmark.settings.system_prompt:
        yield "the model has a system prompt"
    for role, used in task.parameters.items():
        official = task.benchmark.parameters(role)
        changed = [name for name in {**official, **used} if used.get(name) != official.get(name)]
        if changed and (judge or role == "model"):
            settings = ", ".join(f"{name}={used.get(name, 'unset')}" for name in changed)
            yield f"{role}: parameters other than the protocol's: {settings}"
    yield from sorted({f"{each.role}: {what}" for each in replies for what in each.deviations})


def _warnings(task: Task, result: BenchmarkResult, replies: Sequence[Reply]) -> Iterator[str]:
    seen = Counter((reply.role, what) for reply in replies for what in reply.warnings)
    for (role, what), times in sorted(seen.items()):
        yield f"for {counted(times, 'request')}, the {role}'s endpoint {what}"
    names = {model_name(task.benchmark.settings.model), *result.served}
    if result.judge and names & {result.judge.name, *result.judge.served}:
        yield "the judge is the model under test, and judges favour their own answers"
