"""The headline of a run that failed: what was missed, and why."""

from collections import Counter
from collections.abc import Sequence

from pytest_evalbench.decision.gates.output import PYTEST_GATE
from pytest_evalbench.decision.guard import ENOUGH_BROKEN
from pytest_evalbench.decision.usable import why_unusable
from pytest_evalbench.records.gate import Gate
from pytest_evalbench.records.item import FEATURE
from pytest_evalbench.text import counted
from pytest_evalbench.wording.mentions import advice_on_cap
from pytest_evalbench.wording.phrases import FIELDS_OF_A_FALL
from pytest_evalbench.wording.run import Wording, as_clause, joined

_MOST_TELLING_FIRST = ("cases", "form", "readability", "regression", "threshold")


def of_a_failure(run: Wording) -> list[str]:
    opening = f"Do not ship {run.label}"
    if run.scored and all(each.measures_a_judge for each in run.scored.values()):
        opening = f"Do not rely on {run.label} as a judge"
    if run.scored and all(each.compares_replies for each in run.scored.values()):
        opening = f"Do not take {run.label} for the same model"
    if run.has_stored_answers:
        opening += ", going by its stored answers"
    elif run.on_a_sample:
        opening += ", going by a sample"
    missed = [gate for gate in run.gates if not gate.passed and not gate.undecided]
    by_benchmark: dict[str, Gate] = {}
    for kind in _MOST_TELLING_FIRST:
        for gate in missed:
            if gate.kind == kind and gate.benchmark and gate.benchmark in run.benchmarks:
                by_benchmark.setdefault(gate.benchmark, gate)
    for gate in missed:  # what has changed says more than that replies are malformed
        if gate.kind == "regression" and run.benchmarks[gate.benchmark or ""].compares_replies:
            by_benchmark[gate.benchmark or ""] = gate
    if not by_benchmark:
        return [opening, _other_failure(run, missed)]

    findings = [run.phrases(name).miss(gate) for name, gate in by_benchmark.items()]
    name, gate = next(iter(by_benchmark.items()))
    cause = _why_that_fails(run, name, gate)
    if all(each.but_for_cut_off for each in missed):
        opening = f"{run.subject} failed, but only because replies were cut off"
        cause = advice_on_cap(run.benchmarks[name]) or ""
    elif all(_features_missed_at(run, each) for each in missed):
        features = dict.fromkeys(each for gate in missed for each in _features_missed_at(run, gate))
        passed = sum(bool(item.passed) for item in run.benchmarks[name].items)
        return [
            f"{run.subject} failed, since its server lacks {' and '.join(features)}",
            f"The rest is sound: it passed the other {counted(passed, 'case')}",
            "If you do not need that, store this run as the baseline, and compare with it",
        ]
    elif all(_is_for_want_of_a_gate(run, each) for each in missed):
        rate = f"{run.benchmarks[name].score or 0:.1f}%"
        return [
            f"{run.subject} failed{run.on_a_sample}, with a pass rate of {rate} in {name}",
            f"It {joined(findings)}",
            "Every case had to pass, because no gate was set; to allow some failures, add "
            f"--eval-min={name}=PERCENT or --eval-baseline",
        ]
    return [opening, f"It {joined(findings)}", cause]


def _features_missed_at(run: Wording, gate: Gate) -> list[str]:
    """Returns what a server lacks, if that is all that went wrong in the gate's benchmark."""
    benchmark = run.benchmarks.get(gate.benchmark or "")
    if benchmark is None or gate.cases != "uncovered" or why_unusable(benchmark):
        return []
    failed = [item for item in benchmark.items if item.failed]
    features = [item.properties[FEATURE] for item in failed if FEATURE in item.properties]
    return features if len(features) == len(failed) else []


def _is_for_want_of_a_gate(run: Wording, gate: Gate) -> bool:
    benchmark = run.benchmarks.get(gate.benchmark or "")
    if benchmark is None or benchmark.kind != "cases" or gate.cases != "uncovered":
        return False
    has_advice = any(item.advice for item in benchmark.items if item.failed)
    return not (benchmark.change or benchmark.partial or has_advice)


def _other_failure(run: Wording, missed: Sequence[Gate]) -> str:
    """Says why a run failed whose gates on the scores all hold."""
    for name, benchmark in run.scored.items():
        if benchmark.is_ungated_part and any(item.broken for item in benchmark.items):
            return f"It {run.phrases(name).broken_cases()}"
        if benchmark.is_ungated_part and any(item.failed_checks for item in benchmark.items):
            return f"It {run.phrases(name).score()}, which ran as ordinary tests"
    if not missed:
        return "Its result does not record why it failed"
    if missed[0].name == PYTEST_GATE:
        return f"It met its gates, but pytest failed: {as_clause(missed[0].message)}"
    cause = as_clause(missed[0].message)
    return f'It met its gates on scores, but not the gate "{missed[0].name}": {cause}'


def _why_that_fails(run: Wording, name: str, gate: Gate) -> str:
    change = run.benchmarks[name].change
    items = run.benchmarks[name].items
    advice = Counter(item.advice for item in items if item.failed_checks and item.advice)
    if advice:
        return advice.most_common(1)[0][0]
    if run.benchmarks[name].measures_a_judge:
        return f"It {run.phrases(name).leanings()}"
    if gate.cases == "guarded":
        is_another_model = change and change.baseline_model != run.label
        if not (is_another_model and len(gate.failed_ids) >= ENOUGH_BROKEN):
            return ""
        return (
            "To compare two different models by their averages instead, add "
            "--eval-rule-out=POINTS or --eval-max-drop=POINTS"
        )
    gave_the_change = gate.kind == "regression" or gate.field in (
        *FIELDS_OF_A_FALL,
        "change.broken",
    )
    if change and change.newly_failing and not gave_the_change:
        return f"It {run.phrases(name).change()}"
    if gate.kind != "regression" or not change or not change.rule_out:
        return ""
    drop = f"{change.rule_out:g} points"
    if change.ci_low is not None and change.ci_low > -change.rule_out:
        return f"It is worse by less than {drop}, but too nearly that much to be cleared"
    if change.ci_high is not None and change.ci_high < -change.rule_out:
        return f"It is shown to be worse by more than the limit of {drop}"
    return f"It is shown to be worse, and a drop of {drop} is not ruled out"
