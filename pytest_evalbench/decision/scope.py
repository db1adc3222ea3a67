"""Decides which of a baseline's benchmarks a run has to answer for."""

from collections.abc import Container, Mapping

from pytest_evalbench.decision.guard import mostly_passed
from pytest_evalbench.decision.rules import Rules, rules_for
from pytest_evalbench.records import ObservedBenchmark, ObservedRun

Benchmarks = Mapping[str, ObservedBenchmark]


def earlier_benchmark(
    name: str, run: ObservedRun, baseline: Benchmarks, rules: Rules
) -> ObservedBenchmark | None:
    """Returns what a benchmark is held against. If the baseline lacks it, its items are new."""
    if rules.against and not rules.stores_at and run.benchmarks[name].is_run_by_pytest:
        return None
    if name in baseline:
        return baseline[name]
    return ObservedBenchmark() if covers_every_benchmark(run.has_model, rules) else None


def covers_every_benchmark(has_model: bool, rules: Rules) -> bool:
    """In a plain pytest run, the ini file's baseline applies only to what it holds."""
    return has_model or rules.comparison_is_typed


def vanished_benchmarks(run: ObservedRun, baseline: Benchmarks, rules: Rules) -> Benchmarks:
    """Returns an empty benchmark for each one of guarded cases that the run should have had."""
    if rules.stores_at or any(each.partial for each in run.benchmarks.values()):
        return {}
    vanished = {}
    for name, old in baseline.items():
        could_run = (run.has_model or old.is_run_by_pytest) and name not in run.unselected
        own_rules = rules_for(
            name, rules, has_cases=old.has_cases, has_other_run=True, partial=False
        )
        is_missed = could_run and name not in run.benchmarks and own_rules.guard_decides
        if is_missed and any(map(mostly_passed, old.items)):
            vanished[name] = ObservedBenchmark(title=old.title, kind=old.kind, pass_fail=True)
    return vanished


def is_addition(name: str, has_cases: bool, names: Container[str], baseline: Benchmarks) -> bool:
    """Says whether these are new cases beside ones that the baseline has, which it need not hold.

    A baseline that has none of the run's benchmarks, by their `names`, is the wrong file.
    """
    return has_cases and name not in baseline and any(each in names for each in baseline)
