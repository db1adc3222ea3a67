"""Refuses the gates that could never be checked, or that would pass any run."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping

from pytest_evalbench.decision.gates.thresholds import threshold_fields
from pytest_evalbench.decision.rules import Rules
from pytest_evalbench.errors import UsageError, suggest
from pytest_evalbench.records import FLAWS, LEAST_TOPIC, BenchmarkResult, ObservedBenchmark
from pytest_evalbench.settings.thresholds import Threshold
from pytest_evalbench.settings.values import normal_name

_RATES = ("score", "ci_low", "ci_high")
_COUNTS_OF_FAULTS = ("errors", "unreadable", *FLAWS)  # a minimum on these is surely a mistake


def validate_rule_out(rules: Rules, compares: bool, is_shuffled: bool) -> None:
    """Raises `UsageError` if a drop is to be ruled out where that cannot be done."""
    if not rules.rule_out:
        return
    if not compares:
        raise UsageError(
            "--eval-rule-out: it needs --eval-baseline or --eval-against to compare with"
        )
    if rules.max_drop:
        raise UsageError("--eval-rule-out: it cannot be used with --eval-max-drop")
    if not is_shuffled:
        raise UsageError("--eval-rule-out: it needs --eval-order=shuffled")


def no_score_error() -> UsageError:
    return UsageError(
        "--eval-rule-out: this run has no score that could drop; add a benchmark such as gsm8k"
    )


def other_scale_error(name: str) -> UsageError:
    return UsageError(
        f"--eval-rule-out: {name}'s score is on another scale than its items, so points mean two "
        "things"
    )


def validate_thresholds(
    thresholds: Iterable[Threshold],
    *,
    metric_names: Collection[str],
    item_topics: Iterable[str | None],
    has_cases: bool,
    compared: bool,
    compares_replies: bool,
) -> None:
    """Raises `UsageError` for a threshold on a figure that its benchmark will not have."""
    topic_sizes = Counter(normal_name(str(topic)) for topic in item_topics if topic)
    scored_topics = [topic for topic, size in topic_sizes.items() if size >= LEAST_TOPIC]
    fields = threshold_fields(metric_names, scored_topics, compared, compares_replies)
    for threshold in thresholds:
        name, field, topic = threshold.benchmark, threshold.field, threshold.figure.topic
        counts_faults = field in _COUNTS_OF_FAULTS and field not in metric_names
        counts_broken = threshold.figure[1:] == (True, "broken")
        if (counts_faults or counts_broken) and not threshold.upper:
            problem = f"a threshold is a minimum here; for {field}, use --eval-max"
        elif counts_broken and field in fields and not has_cases:
            problem = f"only cases and marked tests can be broken, and {name} has neither"
        elif field in fields:
            continue
        elif threshold.figure.of_change and not compared:
            problem = f"{field} needs --eval-baseline or --eval-against"
        elif topic in topic_sizes and topic not in scored_topics:
            problem = f"the topic {topic} has under {LEAST_TOPIC} items in this run"
        else:
            problem = f"{name} has no field {field!r}; {suggest(field, fields)}"
        raise UsageError(f"{threshold.option}: {problem}")


def problem_with_fraction(thresholds: Iterable[Threshold]) -> str | None:
    """Finds a minimum such as 0.95 on a pass rate, which nearly any run would reach."""
    for threshold in thresholds:
        _, of_change, statistic = threshold.figure
        is_minimum_rate = not (threshold.upper or of_change) and statistic in _RATES
        if is_minimum_rate and 0 < threshold.bound < 1:
            return (
                f"{threshold.benchmark}.{threshold.field} has the minimum {threshold.bound:g}, but "
                f"a pass rate goes from 0 to 100; write {100 * threshold.bound:g}"
            )
    return None


def gives_only_passes(benchmark: ObservedBenchmark) -> bool:
    """Says whether its score is a pass rate, and no marked test has given a score of its own."""
    if not benchmark.is_run_by_pytest:
        return benchmark.pass_fail
    scores = {score for item in benchmark.items for score in item.samples or [item.score]}
    return scores - {0, None} == {100}  # a failure can come before its `score`


def refuse_fractions(benchmarks: Mapping[str, BenchmarkResult], rules: Rules) -> None:
    """Raises `UsageError` for a fraction as the minimum of tests that only pass or fail."""
    for name, result in benchmarks.items():
        problem = problem_with_fraction(rules.thresholds_on(name))
        if problem and result.invalid == problem:
            raise UsageError(problem)
