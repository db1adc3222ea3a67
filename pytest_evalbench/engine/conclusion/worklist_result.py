"""Makes one benchmark's result from its finished worklist."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import quantiles
from typing import Any

from pytest_evalbench.decision.repeats import each_repeat
from pytest_evalbench.engine.conclusion import caveats
from pytest_evalbench.engine.conclusion.summing_up import summarize
from pytest_evalbench.engine.execution.judge_trust import JudgeTrust
from pytest_evalbench.engine.execution.worklist import Worklist
from pytest_evalbench.engine.planning.task import Task
from pytest_evalbench.models.accounts import token_counts
from pytest_evalbench.records import BenchmarkResult, ItemResult, Reply
from pytest_evalbench.records.item import SKIPPED_ITSELF
from pytest_evalbench.settings.command import short_path


def benchmark_result(
    worklist: Worklist, judge: JudgeTrust, first_parameters: Sequence[Mapping[str, Any]]
) -> BenchmarkResult:
    """Returns the summed-up result. `first_parameters` are those of each item's first request."""
    task = worklist.task
    result = _facts_of_the_run(task, worklist.in_order())
    result = replace(
        result,
        early_stop=worklist.early_stop,
        parameters=_recorded_parameters(task, first_parameters),
    )
    result = summarize(task, result, judge, worklist.rule.drop_decision)
    return replace(
        result,
        warnings=(*caveats.warnings(task, result), *result.warnings),
        deviations=tuple(caveats.deviations(task, result)),
    )


def _facts_of_the_run(task: Task, items: Sequence[ItemResult]) -> BenchmarkResult:
    """Returns a result that has the items and says how they were run, but has no score yet."""
    replies: list[Reply] = []
    for item in items:
        replies += item.replies
    answers = [reply for reply in replies if reply.role == "model"]
    verdicts = [reply for reply in replies if reply.role == "judge"]
    judge = task.judge_record(was_asked=bool(verdicts))
    latency_p50, latency_p95 = _latencies([*answers, *each_repeat(items)])
    if task.settings.resume and not task.is_marked and any(r.latency is None for r in answers):
        # An older cache kept no latencies, and the replies that it lacks may be the slow ones.
        latency_p50 = latency_p95 = None
    served, notes = _served_models(answers), tuple(task.dataset.notes)
    if task.stored_answers:
        served = served or task.stored_answers.before.served
        file = short_path(task.stored_answers.path)
        notes += (f"the answers are stored ones from {file}; {task.model.name} was not asked",)
    return BenchmarkResult(
        kind=task.kind,
        available=len(task.dataset.items),
        sample=task.is_sample,
        partial=task.partial,
        not_run=task.not_run or _why_no_test_ran(task, items),
        data=task.data,
        protocol=dict(task.dataset.protocol),
        served=served,
        judge=replace(judge, served=_served_models(verdicts)) if judge else None,
        notes=notes,
        excluded=tuple(task.excluded),
        latency_p50=latency_p50,
        latency_p95=latency_p95,
        opponent=task.dataset.opponent,
        tokens=token_counts(replies),
        items=tuple(items),
        critical_left_out=tuple(sorted(set(task.dataset.critical) - {item.id for item in items})),
    )


def _why_no_test_ran(task: Task, items: Sequence[ItemResult]) -> str | None:
    if not task.is_marked or not all(SKIPPED_ITSELF in item.properties for item in items):
        return None
    if task.settings.model and any(item.critical or item.guarded for item in items):
        return None  # only a plain pytest run may skip these
    if not items:
        return "all of its tests were deselected, so no gate was applied"
    return f"all of its tests were skipped, so no gate was applied ({items[0].reason})"


def _recorded_parameters(task: Task, sent: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Returns the parameters that were sent if every item sent the same, and else the planned."""
    if sent and task.model.takes_parameters and all(each == sent[0] for each in sent):
        return dict(sent[0])
    return task.parameters(task.model)


def _latencies(timed: Sequence[Reply | ItemResult]) -> tuple[float | None, float | None]:
    """Returns the median and the 95th percentile, in seconds."""
    seconds = [each.latency for each in timed if each.latency is not None]
    if not seconds:
        return None, None
    if len(seconds) == 1:
        return seconds[0], seconds[0]
    twentieths = quantiles(seconds, n=20, method="inclusive")
    return twentieths[9], twentieths[18]


def _served_models(replies: Sequence[Reply]) -> tuple[str, ...]:
    return tuple(sorted({reply.served for reply in replies if reply.served}))
