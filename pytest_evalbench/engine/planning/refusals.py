"""Refuses options that cannot work together, and warns of those that have no effect."""

import math
from collections.abc import Iterator, Mapping, Sequence

from pytest_evalbench.benchmarks import registry
from pytest_evalbench.benchmarks.scoring import Scoring
from pytest_evalbench.decision import refusals as gate_refusals
from pytest_evalbench.decision.rules import Rules
from pytest_evalbench.engine.planning.task import Task
from pytest_evalbench.errors import UsageError
from pytest_evalbench.settings import Settings
from pytest_evalbench.stats.intervals import Observation

Benchmarks = Mapping[str, Scoring]
_NEARLY_GREEDY = 0.05  # a temperature


def validate_comparison_options(settings: Settings) -> None:
    """Raises `UsageError` if it is unclear which stored run to read. Call it before reading any."""
    if settings.update_baseline and not settings.baseline:
        raise UsageError("--eval-update-baseline needs the path in --eval-baseline")
    if settings.against and settings.baseline and not settings.update_baseline:
        raise UsageError("--eval-against: it cannot be used with --eval-baseline; choose one")
    if settings.drop_to_rule_out and settings.early_stop and settings.compares:
        _refuse("--eval-rule-out", "it cannot be used with --eval-early-stop")
    gate_refusals.validate_rule_out(
        Rules.of(settings), settings.compares, settings.order == "shuffled"
    )
    if settings.early_stop and settings.baseline:
        _refuse("--eval-early-stop", "it cannot be used with --eval-baseline; see --eval-rule-out")
    if settings.early_stop and settings.against:
        _refuse("--eval-early-stop", "it cannot be used with --eval-against; see --eval-rule-out")


def validate_options(settings: Settings, benchmarks: Benchmarks) -> None:
    """Raises `UsageError` if the options contradict each other, or name what the run lacks."""
    for threshold in settings.thresholds:
        if threshold.benchmark not in benchmarks:
            # This raises its own error if the name is misspelt.
            registry.find(threshold.benchmark, threshold.option, settings.own_names)
            problem = f"{threshold.benchmark} is not among --eval-datasets"
            raise UsageError(f"{threshold.option}: {problem}")
    for name, _ in settings.exclude:
        if name not in benchmarks:  # that is no error, as long as there is such a benchmark
            registry.find(name, "--eval-exclude", settings.own_names)
    if settings.drop_to_rule_out:
        for name, benchmark in benchmarks.items():
            if not _scores_on_the_scale_of_its_items(benchmark):
                raise gate_refusals.other_scale_error(name)
    if settings.early_stop:
        _refuse("--eval-early-stop", _problem_with_early_stop(settings, benchmarks))


def validate_thresholds(task: Task) -> None:
    """Raises `UsageError` for a threshold that could not be checked, or would pass any run."""
    gate_refusals.validate_thresholds(
        task.thresholds,
        metric_names=task.benchmark.metric_names,
        item_topics=[item.topic for item in task.sample],
        has_cases=task.has_cases,
        compared=bool(task.comparison.name),
        compares_replies=task.benchmark.compares_replies,
    )
    fraction = gate_refusals.problem_with_fraction(task.thresholds)
    may_give_scores = any(test.may_score for test in task.tests)
    if fraction and _is_always_a_pass_rate(task.benchmark) and not may_give_scores:
        raise UsageError(fraction)


def _is_always_a_pass_rate(benchmark: Scoring) -> bool:
    return benchmark.is_pass_fail([Observation(0.123)])  # no mean of passes and failures


def validate_something_is_compared(tasks: Sequence[Task]) -> None:
    if tasks and all(task.benchmark.compares_replies for task in tasks):
        raise gate_refusals.no_score_error()
    if not any(task.comparison.name for task in tasks):
        _refuse(
            "--eval-rule-out", "marked tests can be compared only with a baseline that has them"
        )


def warnings_of_wasted_repeats(task: Task) -> Iterator[str]:
    """Warns if every repeat is likely to get the same answer."""
    repeats = task.settings.repeats
    if repeats == 1 or task.is_marked or task.model.is_stored:
        return
    parameters = task.parameters(task.model)
    wasted = f"--eval-repeats={repeats} is probably wasted on {task.name}"
    if parameters.get("temperature", 1) <= _NEARLY_GREEDY:
        yield (
            f"{wasted}: at temperature {parameters['temperature']:g}, answers hardly vary. Set the "
            "temperature that you use in production in --eval-generation-config"
        )
    elif "seed" in parameters and not task.model.in_process:
        yield f"{wasted}: every repeat has the same seed. Remove it from --eval-generation-config"


def warnings_of_idle_options(task: Task) -> Iterator[str]:
    model, against = task.model, task.comparison.against
    if model.is_stored and (task.settings.generation_config or task.settings.system_prompt):
        yield "the answers are stored, so the model's system prompt and parameters have no effect"
    if model.config and not model.takes_parameters:
        yield "a function gets no request parameters, so --eval-generation-config has no effect"
    if against and against.identity == model.identity and against.spec == model.spec:
        yield "the model to beat has the model's own name and set-up, so it is compared with itself"


def _refuse(option: str, problem: str | None) -> None:
    if problem:
        raise UsageError(f"{option}: {problem}")


def _scores_on_the_scale_of_its_items(benchmark: Scoring) -> bool:
    equal_items = [Observation(0.5)] * 100
    return math.isclose(benchmark.estimate(equal_items).value, 0.5)


def _problem_with_early_stop(settings: Settings, benchmarks: Benchmarks) -> str | None:
    if settings.order != "shuffled":
        return "it needs --eval-order=shuffled"

    # Only a benchmark with bounded scores and weights can stop early.
    thresholds = [each for each in settings.thresholds if benchmarks[each.benchmark].max_weight]
    for threshold in thresholds:
        if threshold.field != "score" or threshold.upper:
            return f"it decides a minimum score only, not {threshold.benchmark}.{threshold.field}"
    if not thresholds:
        return "it needs a threshold on a win rate, such as --eval-min=arena_hard=40"
    if len({threshold.benchmark for threshold in thresholds}) < len(thresholds):
        return "it decides one threshold for each benchmark, and there are two"
    return None
