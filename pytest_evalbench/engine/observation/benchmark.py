"""Records what was observed of one benchmark, from its finished worklist."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import quantiles
from typing import Any

from pytest_evalbench.benchmarks.summing_up import summed_up, with_bug
from pytest_evalbench.decision.repeats import each_repeat, without_repeat_results
from pytest_evalbench.engine.execution.judge_trust import JudgeTrust
from pytest_evalbench.engine.execution.worklist import Worklist
from pytest_evalbench.engine.observation import caveats
from pytest_evalbench.engine.planning.task import Task
from pytest_evalbench.models.accounts import token_counts
from pytest_evalbench.records import ItemResult, ObservedBenchmark, OtherRun, Reply
from pytest_evalbench.settings.command import short_path


def observed_benchmark(
    worklist: Worklist, judge: JudgeTrust, first_parameters: Sequence[Mapping[str, Any]]
) -> ObservedBenchmark:
    """Returns what was observed. `first_parameters` are those of each item's first request."""
    task, comparison = worklist.task, worklist.task.comparison
    is_against = bool(task.settings.against and comparison.name)
    items = [item.as_observed(keeps_baseline=is_against) for item in worklist.in_order()]
    result = replace(
        _facts_of_the_run(task, items),
        early_stop=worklist.early_stop,
        parameters=_recorded_parameters(task, first_parameters),
    )
    if is_against:
        other = OtherRun(comparison.name, comparison.known_flaws, comparison.excluded)
        result = replace(result, model_to_beat=other)
    if comparison.head_to_head:
        result = replace(result, opponent=comparison.name, head_to_head=True)
    result = summed_up(result, task.benchmark, comparison.has_second_model)
    try:
        result = _with_trust_in_judge(result, judge)
    except Exception as error:
        result = with_bug(result, error)
    return replace(
        result,
        warnings=(*caveats.warnings(task, result), *result.warnings),
        deviations=tuple(caveats.deviations(task, result)),
        items=tuple(without_repeat_results(item) for item in result.items),
    )


def _with_trust_in_judge(result: ObservedBenchmark, judge: JudgeTrust) -> ObservedBenchmark:
    result = replace(result, notes=(*result.notes, *judge.notes(result.items)))
    problem = judge.why_broken(result.items)
    if problem:
        return replace(result, invalid=problem, blamed="judge" if judge.can_be_tested else None)
    if not result.invalid:
        return replace(result, judge_doubt=judge.open_doubt(result.items))
    if result.judge_health.get("missing"):  # too many games have no verdict
        return replace(result, blamed="judge")
    return result


def _facts_of_the_run(task: Task, items: Sequence[ItemResult]) -> ObservedBenchmark:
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
    return ObservedBenchmark(
        kind=task.kind,
        available=len(task.dataset.items),
        sample=task.is_sample,
        partial=task.partial,
        not_run=task.not_run,
        data=task.data,
        protocol=dict(task.dataset.protocol),
        served=served,
        judge=replace(judge, served=_served_models(verdicts)) if judge else None,
        notes=notes,
        excluded=tuple(task.excluded),
        left_out=_left_out(task),
        passed_over=_passed_over(task),
        latency_p50=latency_p50,
        latency_p95=latency_p95,
        opponent=task.dataset.opponent,
        tokens=token_counts(replies),
        items=tuple(items),
        critical_left_out=tuple(sorted(set(task.dataset.critical) - {item.id for item in items})),
    )


def _left_out(task: Task) -> dict[str, str | None]:
    if task.kind == "benchmark":  # its baseline has the same data, and so knows them
        return {}
    taken = {item.id for item in task.items}
    others = [item for item in task.dataset.items if item.id not in taken]
    return {item.id: task.identify(item).content_hash for item in others}


def _passed_over(task: Task) -> dict[str, int]:
    drawn = [item.id for item in task.items if item.id not in task.outside_sample]
    if task.partial or not drawn:  # the order matters only where a drop can be ruled out
        return {}
    taken = {item.id for item in task.items}
    reached = task.all_ids[: task.all_ids.index(drawn[-1])]
    return {item_id: place for place, item_id in enumerate(reached) if item_id not in taken}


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
