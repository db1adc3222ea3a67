"""Options that cannot work together, or would have no effect."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pytest_evalbench.benchmarks import registry
from pytest_evalbench.benchmarks.base import Benchmark
from pytest_evalbench.engine.planning.task import Task
from pytest_evalbench.errors import UsageError, suggest
from pytest_evalbench.gates.thresholds import figures
from pytest_evalbench.results import LEAST_TOPIC, BenchmarkResult, Change, Metric, Topic
from pytest_evalbench.settings import Settings
from pytest_evalbench.settings.values import normal_name
from pytest_evalbench.stats.intervals import Observation


def combinations(settings: Settings, benchmarks: Mapping[str, Benchmark[Any]]) -> None:
    for each in settings.thresholds:
        if each.benchmark not in benchmarks:
            registry.find(each.benchmark, each.option, settings.suite)
            raise UsageError(f"{each.option}: {each.benchmark} is not among --eval-datasets")
    for name in {name for name, _ in settings.exclude} - benchmarks.keys():
        registry.find(name, "--eval-exclude", settings.suite)  # one that is not run is no error
    if settings.update_baseline and not settings.baseline:
        raise UsageError("--eval-update-baseline needs the path in --eval-baseline")
    if settings.against and settings.baseline and not settings.update_baseline:
        raise UsageError("--eval-against: it cannot be used with --eval-baseline; choose one")
    if settings.drop_to_rule_out and (problem := _against_rule_out(settings, benchmarks)):
        raise UsageError(f"--eval-rule-out: {problem}")
    if settings.early_stop and (problem := _against_early_stop(settings, benchmarks)):
        raise UsageError(f"--eval-early-stop: {problem}")


def thresholds(settings: Settings, tasks: Sequence[Task]) -> None:
    change = Change(None, None, None, 0) if settings.compares else None
    for task in tasks:
        sizes = Counter(normal_name(str(item.topic)) for item in task.sample if item.topic)
        empty = BenchmarkResult(
            change=change,
            metrics={name: Metric(name) for name in task.benchmark.metric_names},
            topics={n: Topic(0, 0, 0, 0, change) for n in sizes if sizes[n] >= LEAST_TOPIC},
        )
        fields = figures(empty)
        for each in task.thresholds:
            steps = each.field.split(".")
            if not each.upper and each.field in ("errors", "unreadable"):
                problem = f"a threshold is a minimum here; for {each.field}, use --eval-max"
            elif each.field in fields:
                continue
            elif "change" in steps and not change:
                problem = f"{each.field} needs --eval-baseline or --eval-against"
            elif steps[0] == "topics" and 0 < sizes["".join(steps[1:2])] < LEAST_TOPIC:
                problem = f"the topic {steps[1]} has under {LEAST_TOPIC} items in this run"
            else:
                problem = f"{task.name} has no field {each.field!r}; {suggest(each.field, fields)}"
            raise UsageError(f"{each.option}: {problem}")


def idle_options(task: Task) -> Iterator[str]:
    model, against = task.model, task.against
    if model.config and not model.takes_parameters:
        yield "a function gets no request parameters, so --eval-generation-config has no effect"
    if against and against.identity == model.identity and against.spec == model.spec:
        yield "the model to beat has the model's own name and set-up, so it is compared with itself"


def _against_rule_out(settings: Settings, benchmarks: Mapping[str, Benchmark[Any]]) -> str | None:
    if not settings.compares:
        return "it needs --eval-baseline or --eval-against to compare with"
    if settings.max_drop or settings.early_stop:
        return f"it cannot be used with --eval-{'max-drop' if settings.max_drop else 'early-stop'}"
    for name, benchmark in benchmarks.items():
        if not math.isclose(benchmark.estimate([Observation(0.5)] * 100).value, 0.5):
            return f"{name}'s score is on another scale than its items, so points mean two things"
    return None if settings.order == "shuffled" else "it needs --eval-order=shuffled"


def _against_early_stop(settings: Settings, kinds: Mapping[str, Benchmark[Any]]) -> str | None:
    found = [each for each in settings.thresholds if kinds[each.benchmark].max_weight]
    if settings.baseline or settings.against:
        option = "--eval-baseline" if settings.baseline else "--eval-against"
        return f"it cannot be used with {option}; see --eval-rule-out"
    if settings.order != "shuffled":
        return "it needs --eval-order=shuffled"
    if others := [each for each in found if each.field != "score" or each.upper]:
        return f"it decides a minimum score only, not {others[0].benchmark}.{others[0].field}"
    if not found:
        return "it needs a threshold on a win rate, such as --eval-min=arena_hard=40"
    if len({each.benchmark for each in found}) < len(found):
        return "it decides one threshold for each benchmark, and there are two"
    return None
