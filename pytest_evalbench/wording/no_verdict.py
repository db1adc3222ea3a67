"""The headline of a run without a verdict: the cause, and the next step."""

from collections import Counter
from collections.abc import Sequence

from pytest_evalbench.decision.usable import why_unusable
from pytest_evalbench.text import counted, listed
from pytest_evalbench.wording.mentions import advice_on_cap
from pytest_evalbench.wording.phrases import noun_for_items
from pytest_evalbench.wording.run import Wording, as_clause

_WHOSE_ERROR = {"judge": "The judge", "against": "The model to beat", "model": "It"}


def cause_and_next_step(run: Wording) -> list[str]:
    again = run_again(run)
    if run.stopped:
        return [f"Its run ended early: {as_clause(run.stopped)}", f"See to that, and {again}"]
    for name, benchmark in run.benchmarks.items():
        if benchmark.errors:
            return _errors(run, name, again)
        if benchmark.invalid:
            cause = f"Its run of {name} is invalid: {as_clause(benchmark.invalid)}"
            if benchmark.invalid == benchmark.judge_doubt:
                return [cause, f"To have the judge tested, {again} and with a gate"]
            advice = advice_on_cap(benchmark, benchmark.blamed or "model")
            if advice:
                return [cause, advice]
            if benchmark.blamed == "judge":
                return [cause, f"Repair or replace the judge, and {again}"]
            return [cause, "Look at its replies in the report, and see to the cause"]

    for gate in run.gates:
        if gate.cases == "lost" and gate.benchmark:
            return _lost_cases(run, gate.benchmark, gate.failed_ids)
    gate = next(gate for gate in run.gates if not gate.passed)
    gated = run.benchmarks.get(gate.benchmark or "")
    if gated and gate.kind == "regression" and not gate.cause and not why_unusable(gated):
        return _too_few_items(run, gate.benchmark or "")
    cause = as_clause(gate.cause or gate.message)
    if gate.kind == "baseline":
        return [f"The baseline was {cause}", f"See to that, and {again}"]
    if gated and gated.compares_replies and not why_unusable(gated):
        return [f"It could not be compared: {cause}", "Compare scores instead, as on gsm8k"]
    return [f"Its gates could not be checked: {cause}", "See to that, and run it again in full"]


def _lost_cases(run: Wording, name: str, ids: Sequence[str]) -> list[str]:
    benchmark = run.benchmarks[name]
    cases = counted(len(ids), noun_for_items(benchmark))
    way_back = "Bring back what is lost"
    if not benchmark.items:
        where = "give pytest their path" if benchmark.is_run_by_pytest else "name their file"
        way_back = f"If they still exist, {where}"
    return [
        f"It has lost {cases} of {name} that passed in the baseline ({listed(ids, most=3)})",
        f"{way_back}, or accept the loss",
    ]


def _errors(run: Wording, name: str, again: str) -> list[str]:
    benchmark = run.benchmarks[name]
    failed = [item for item in benchmark.items if item.status == "error"]
    total = counted(benchmark.selected, noun_for_items(benchmark))
    if not failed:
        return [f"{benchmark.errors} of {total} in {name} failed", f"See to that, and {again}"]
    reason, _ = Counter(item.reason for item in failed).most_common(1)[0]
    example = next(item for item in failed if item.reason == reason)
    who = _WHOSE_ERROR.get(example.blamed or "", "Its run")
    cause = example.cause or reason or "no reason is recorded"
    fix = as_clause(example.advice) if example.advice else "See to that"
    return [
        f"{who} had an error on {len(failed)} of {total} in {name}: {as_clause(cause)}",
        f"{fix}, and then {again}",
    ]


def _too_few_items(run: Wording, name: str) -> list[str]:
    benchmark = run.benchmarks[name]
    change = benchmark.change
    assert change
    noun = noun_for_items(benchmark)
    finding = f"It {run.phrases(name).change()}"
    drop = f"a drop of {change.rule_out or 0:g} points"
    if change.not_cleared_because:
        cause = f"{finding}, but {drop} is not ruled out: {change.not_cleared_because}"
        return [cause, f"Run it again with more {noun}s"]
    more = counted(max((change.items_needed or 0) - change.paired, 1), f"more {noun}")
    return [
        f"{finding}, but there are too few {noun}s to rule out {drop}",
        f"Run it again with about {more}, or name a larger drop in --eval-rule-out",
    ]


def run_again(run: Wording) -> str:
    # Once the user has mended code that raised, its old answers must not be reused.
    code_raised = any(
        item.traceback and item.blamed != "judge"
        for each in run.benchmarks.values()
        for item in each.items
    )
    can_resume = run.resumable and not code_raised
    return "run it again with --eval-resume" if can_resume else "run it again"
