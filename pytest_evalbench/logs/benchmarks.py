"""Makes a benchmark of another tool's task, once its items are seen to give the tool's figure."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from statistics import fmean

from pytest_evalbench.benchmarks.scoring import Scoring
from pytest_evalbench.benchmarks.summing_up import summed_up
from pytest_evalbench.decision.repeats import merge_repeats, without_repeat_results
from pytest_evalbench.errors import UsageError
from pytest_evalbench.logs.secrets import Scrubber
from pytest_evalbench.logs.tasks import Figure, Log, NoMean, Sample, Task
from pytest_evalbench.models.flaws import why_malformed
from pytest_evalbench.records import ItemResult, ObservedBenchmark, Reply
from pytest_evalbench.records.item import flaws_of
from pytest_evalbench.settings import Settings
from pytest_evalbench.text import digest, one_line

_UNLOGGED = "the tool counted an error, and did not log the sample"


class _MeanOfItems(Scoring):
    title = ""


def benchmark_of(task: Task, log: Log, scrubber: Scrubber) -> ObservedBenchmark:
    """Raises `NoMean` for a task that must be left out, and `UsageError` for a broken log."""
    if not task.figures:
        raise NoMean("the tool gave it no score")
    figure = task.figures[0]
    if figure.objection:
        raise NoMean(f"{figure.name} {figure.objection}")

    by_id: dict[str, list[Sample]] = defaultdict(list)
    for sample in task.samples():
        if sample.value is not None and not _is_number(sample.value):
            raise NoMean(f"{figure.name} is not one number for each item")
        by_id[sample.id].append(sample)
    if not by_id:
        raise UsageError(
            f"{log.path}: it has no samples of {task.name}; run the tool again so that it logs them"
        )
    values = [[each.value for each in tries if each.value is not None] for tries in by_id.values()]
    _validate_figure(task, log, figure, [each for each in values if each])

    is_fraction = all(0 <= value <= 1 for each in values for value in each)
    factor = 100 if is_fraction else 1
    items = [_item(tries, factor, scrubber) for tries in by_id.values()]
    items += [_error(f"unlogged-{n}", _UNLOGGED) for n in range(1, task.unlogged_errors + 1)]
    observed = ObservedBenchmark(
        available=max(task.available or 0, len(items)),
        sample=len(items) < (task.available or 0) and not log.unfinished,
        protocol={
            "tool": log.tool,
            "metric": figure.name,
            "examples": task.examples,
            "scale": "percent" if is_fraction else "the metric's own",
        },
        notes=(f"the score is {figure.name} from {log.tool}{task.offer_of_other_metrics}",),
        items=tuple(items),
    )
    observed = summed_up(observed, _MeanOfItems(Settings(repeats=max(map(len, by_id.values())))))
    return replace(
        observed,
        title=one_line(task.name),
        score_range=(0, 100) if is_fraction else None,
        invalid="the tool did not finish its run" if log.unfinished else observed.invalid,
        items=tuple(map(without_repeat_results, observed.items)),
    )


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and abs(value) < 1e15  # NaN is not


def _validate_figure(
    task: Task, log: Log, figure: Figure, values: Sequence[Sequence[float]]
) -> None:
    """`values` has those of each item's repeats."""
    if figure.value is None:
        return
    if not values:
        raise NoMean(f"no item has a value for {figure.name}")
    mean = fmean(map(fmean, values))
    # If some repeats failed, a tool may have weighed each of the others alike.
    means = [mean, fmean(_flat(values))] if task.unlogged_errors else [mean]
    if any(math.isclose(each, figure.value, abs_tol=figure.rounding) for each in means):
        return
    finding = f"the tool reports {figure.value:.6g}, and the mean of its items is {mean:.6g}"
    if not figure.is_mean:
        raise NoMean(f"{figure.name} is not a mean of items: {finding}")
    raise UsageError(
        f"{log.path}: for {figure.name} of {task.name}, {finding}; the samples are incomplete, or "
        "from another run, so run the tool again into an empty folder"
    )


def _flat(values: Iterable[Sequence[float]]) -> list[float]:
    return [value for each in values for value in each]


def _item(tries: Sequence[Sample], factor: int, scrubber: Scrubber) -> ItemResult:
    first = tries[0]
    return merge_repeats([_result(each, factor, scrubber) for each in tries]).with_fields(
        prompt=first.prompt and scrubber.content(first.prompt),
        reference=first.reference and scrubber.content(first.reference),
        properties={"topic": first.topic} if first.topic else {},
        content_hash=digest([first.topic, first.content])[:32],
    )


def _result(sample: Sample, factor: int, scrubber: Scrubber) -> ItemResult:
    if sample.error or sample.value is None:
        return _error(sample.id, scrubber.remark(sample.error or "the tool gave it no score"))
    replies = (_cleaned(sample.reply, sample.prompt or "", scrubber),) if sample.reply else ()
    score = float(sample.value * factor)
    return ItemResult(sample.id, "scored", score, replies=replies, flaws=flaws_of(replies))


def _cleaned(reply: Reply, prompt: str, scrubber: Scrubber) -> Reply:
    text = scrubber.content(reply.text)
    reasoning = reply.reasoning and scrubber.content(reply.reasoning)
    malformed = why_malformed(reply, prompt, has_tools=False)
    if (text, reasoning, malformed) == (reply.text, reply.reasoning, None):
        return reply
    return replace(reply, text=text, reasoning=reasoning, malformed=malformed)


def _error(item_id: str, reason: str) -> ItemResult:
    return ItemResult(item_id, "error", reason=reason, advice="Look at the tool's own log")
