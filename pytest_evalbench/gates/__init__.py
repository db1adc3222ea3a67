"""From results to verdicts. A check that could not be made is missed, never passed."""

from collections.abc import Mapping

from pytest_evalbench.gates.regression import regression_gates
from pytest_evalbench.gates.thresholds import threshold_gate
from pytest_evalbench.gates.validity import run_gates, unusable
from pytest_evalbench.results import BenchmarkResult, Gate
from pytest_evalbench.settings import Settings
from pytest_evalbench.settings.command import short_path


def check(
    benchmarks: Mapping[str, BenchmarkResult], stopped: str | None, settings: Settings
) -> list[Gate]:
    gates = run_gates(benchmarks, stopped)
    gates += [threshold_gate(each, benchmarks[each.benchmark]) for each in settings.thresholds]
    run = {name: result for name, result in benchmarks.items() if not result.not_run}
    if settings.compares:
        for name, result in run.items():
            gates += regression_gates(name, result, settings.max_drop, settings.drop_to_rule_out)
    if settings.baseline and settings.update_baseline:
        reasons = [f"{name}: {why}" for name, result in run.items() if (why := unusable(result))]
        written = bool(run) and not reasons
        refusal = f"left as it was: {'; '.join(reasons) or 'nothing was scored'}"
        message = f"written to {short_path(settings.baseline)}" if written else refusal
        gates.append(Gate("the baseline is updated", written, message, kind="baseline"))
    return gates
