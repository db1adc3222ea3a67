"""Takes back what was decided on a stored run, and leaves what it observed."""

from dataclasses import replace

from pytest_evalbench.decision.comparison.change import head_to_head_score
from pytest_evalbench.decision.observations import score_with_interval, with_interval
from pytest_evalbench.records import BenchmarkResult, ObservedBenchmark, ObservedRun
from pytest_evalbench.records.observed import RunFacts, fields_of
from pytest_evalbench.results import Result


def observations_of(result: Result, keeps_model_to_beat: bool = False) -> ObservedRun:
    """Returns the run as the engine gave it, less its warnings on how it was run."""
    facts = fields_of(result, RunFacts)
    facts["warnings"] = ()
    facts["setup"] = {k: v for k, v in result.setup.items() if not k.startswith("baseline_")}
    benchmarks = {
        name: _observed(each, keeps_model_to_beat)
        for name, each in result.benchmarks.items()
        if each.available or each.items or not each.gone  # or else only its baseline had it
    }
    return ObservedRun(**facts, benchmarks=benchmarks)


def _observed(result: BenchmarkResult, keeps_model_to_beat: bool) -> ObservedBenchmark:
    has_other_side = keeps_model_to_beat and result.model_to_beat is not None
    observed = replace(
        ObservedBenchmark(**fields_of(result, ObservedBenchmark)),
        items=tuple(item.as_observed(keeps_baseline=has_other_side) for item in result.items),
        topics={name: replace(topic, change=None) for name, topic in result.topics.items()},
        warnings=tuple(each for each in result.warnings if each not in result.gate_warnings),
    )
    if not has_other_side and not result.head_to_head:
        observed = replace(observed, model_to_beat=None)
    if result.invalid_by_rules:
        observed = replace(observed, invalid=None, blamed=None)
    if result.head_to_head and result.score is not None:  # a drop test gives it its own interval
        _, low, high = score_with_interval(result.items, head_to_head_score)
        observed = with_interval(observed, low, high)
    return observed
