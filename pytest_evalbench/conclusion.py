"""The one way from what was observed to a result, for live runs and stored ones alike."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from pytest_evalbench.decision import scope
from pytest_evalbench.decision.benchmark import Earlier, decide_benchmark
from pytest_evalbench.decision.cut_off import as_if_finished
from pytest_evalbench.decision.gates import gates_of
from pytest_evalbench.decision.outcome import all_hold
from pytest_evalbench.decision.rules import Rules
from pytest_evalbench.records import BenchmarkResult, Gate, ObservedRun
from pytest_evalbench.records.observed import RunFacts, fields_of
from pytest_evalbench.results import Result
from pytest_evalbench.results.stored_run import StoredRun
from pytest_evalbench.settings.command import short_path
from pytest_evalbench.wording.warnings import fallen_topic_warnings, gate_warnings


def conclude(observed: ObservedRun, baseline: StoredRun | None, rules: Rules) -> Result:
    """Returns a run's result, with its figures, gates and outcome. It reads and sends nothing.

    `baseline` is the stored run that this one is compared with or, if the rules say so, replaces.
    """
    stored = baseline.scored_benchmarks if baseline else {}
    vanished = scope.vanished_benchmarks(observed, stored, rules)
    observed = replace(observed, benchmarks={**observed.benchmarks, **vanished})

    benchmarks, gates = _decide(observed, baseline, rules)
    if not all_hold(gates) and any(each.cut_off for each in benchmarks.values()):
        gates = _with_blame_on_cap(gates, observed, benchmarks, baseline, rules)
    passed = all_hold(gates)

    run_warnings = list(observed.warnings)
    if baseline and not rules.stores_at and scope.covers_every_benchmark(observed.has_model, rules):
        run_warnings += _stored_run_warnings(observed, baseline, rules)
    for name, warning in observed.too_few_items.items():
        change = benchmarks[name].change
        if change is None or change.verdict == "undecided":
            run_warnings.append(warning)
    if passed:
        run_warnings += fallen_topic_warnings(benchmarks)
    facts = fields_of(observed, RunFacts)
    facts["warnings"] = tuple(run_warnings)
    facts["setup"] = observed.setup | _record_of_rules(observed, baseline, rules)
    return Result(**facts, passed=passed, gates=tuple(gates), benchmarks=benchmarks)


def _decide(
    observed: ObservedRun, baseline: StoredRun | None, rules: Rules
) -> tuple[dict[str, BenchmarkResult], list[Gate]]:
    benchmarks, own_rules = {}, {}
    for name, benchmark in observed.benchmarks.items():
        earlier = _earlier(name, observed, baseline, rules)
        result, own_rules[name] = decide_benchmark(
            name, benchmark, earlier, rules, observed.has_model
        )
        before = earlier.benchmark if earlier and not rules.stores_at else None
        warnings = tuple(gate_warnings(name, result, before, rules.thresholds_on(name)))
        benchmarks[name] = replace(
            result, warnings=(*result.warnings, *warnings), gate_warnings=warnings
        )

    stored = baseline.scored_benchmarks if baseline else {}
    return benchmarks, list(gates_of(observed, benchmarks, own_rules, rules, stored))


def _with_blame_on_cap(
    gates: list[Gate],
    observed: ObservedRun,
    decided: dict[str, BenchmarkResult],
    baseline: StoredRun | None,
    rules: Rules,
) -> list[Gate]:
    """Marks the missed gates that hold once no reply is cut off by our own cap."""
    finished = {
        name: as_if_finished(each, decided[name]) for name, each in observed.benchmarks.items()
    }
    _, other_gates = _decide(replace(observed, benchmarks=finished), baseline, rules)
    still_missed = {gate.name for gate in other_gates if not gate.passed}
    return [
        replace(gate, but_for_cut_off=not gate.passed and gate.name not in still_missed)
        for gate in gates
    ]


def _earlier(
    name: str, observed: ObservedRun, baseline: StoredRun | None, rules: Rules
) -> Earlier | None:
    if baseline is None:
        return None
    before = scope.earlier_benchmark(name, observed, baseline.scored_benchmarks, rules)
    has_same_model = baseline.result.model == observed.model
    return Earlier(baseline.result.label, before, has_same_model) if before else None


def _record_of_rules(
    observed: ObservedRun, baseline: StoredRun | None, rules: Rules
) -> dict[str, Any]:
    recorded: dict[str, Any] = {"max_drop": rules.max_drop, "rule_out": rules.rule_out}
    if rules.stores_at:
        recorded["baseline_stored"] = rules.stores_at
    elif baseline:
        recorded["baseline_file"] = short_path(baseline.path)
        recorded["baseline_date"] = baseline.day
        recorded["baseline_only"] = baseline.benchmarks_not_in(observed.benchmarks)
    return recorded


def _stored_run_warnings(observed: ObservedRun, baseline: StoredRun, rules: Rules) -> Iterator[str]:
    option = "--eval-against" if rules.against else "--eval-baseline"
    for name in baseline.benchmarks_not_in(observed.benchmarks):
        yield f"{option} has {name}, which this run lacks, so that is not gated"
    if baseline.answers_problem:
        yield f"the earlier run's answers are not shown: {baseline.answers_problem}"
