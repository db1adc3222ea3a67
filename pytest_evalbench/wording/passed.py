"""The headline of a run that passed: what it found, and what it has not shown."""

from collections.abc import Sequence

from pytest_evalbench.records import Change
from pytest_evalbench.records.gate import QUALITY_GATES
from pytest_evalbench.text import counted, listed
from pytest_evalbench.wording.run import Wording, as_sentence, joined


def of_a_pass(run: Wording) -> list[str]:
    if not run.scored:
        return [f"{run.subject} was not measured", "No item was scored"]
    gated = {gate.benchmark for gate in run.gates if gate.kind in QUALITY_GATES}
    changes = [each.change for each in run.scored.values() if each.change]
    if any(gate.kind == "baseline" for gate in run.gates) and not changes:
        return [
            f"{run.subject} was stored as the baseline{run.on_a_sample}",
            _findings(run),
            _replaced(run),
        ]
    if not gated:
        return [
            f"{run.subject} was measured{run.on_a_sample}, and not gated",
            _findings(run),
            "Any score would have passed; to add a gate, use --eval-min or --eval-baseline",
        ]

    opening = f"{run.subject} passed{run.on_a_sample}"
    if any(each.critical_left_out or each.partial for each in run.benchmarks.values()):
        opening += " only what was selected"
    elif any(change.inconclusive for change in changes):
        opening += ", but is not shown to be safe"
    return [opening, _findings(run), as_sentence(_limits_of_a_pass(run, changes))]


def _with_no_broken_case(run: Wording) -> list[str]:
    """The names of the benchmarks whose guarded cases all still pass."""
    changes = {name: each.change for name, each in run.scored.items() if each.change}
    return [name for name, change in changes.items() if change.guarded and not change.broken]


def _findings(run: Wording) -> str:
    unbroken = _with_no_broken_case(run)
    clauses = [run.phrases(name).still_passing() for name in unbroken]
    others = [run.phrases(name).change() for name in run.scored if name not in unbroken]
    if others:
        clauses.insert(0, f"it {joined(others)}")
    return as_sentence(clauses)


def _limits_of_a_pass(run: Wording, changes: Sequence[Change]) -> list[str]:
    """Returns clauses on what the run has not shown."""
    clauses = []
    unchecked = [*run.baseline_only, *(n for n in run.benchmarks if n not in run.scored)]
    if unchecked:
        clauses.append(f"it says nothing of {listed(unchecked, most=3)}, which did not run")
    inconclusive = [change for change in changes if change.inconclusive]
    ruled_out = [change.rule_out for change in changes if change.rule_out]
    if inconclusive:
        weakest = max(inconclusive, key=lambda change: change.detectable_drop or 0)
        clauses.append(f"{weakest.missable_drop} could have been missed")
    elif ruled_out:
        clauses.append(f"a drop of {ruled_out[0]:g} points is ruled out, but a smaller one is not")
    elif not changes:
        clauses.append("it was compared with no other run, so it could still be worse than before")
    elif not _with_no_broken_case(run) and any(change.mean is not None for change in changes):
        clauses.append("this does not show that it is better on every kind of item")

    for name in _with_no_broken_case(run):
        clauses += run.phrases(name).not_guarded()
    for name, benchmark in run.scored.items():
        change = benchmark.change
        if benchmark.has_cases and change and change.newly_failing and change.broken is None:
            clauses.append(
                "the newly failing cases were not tried again, as "
                f"--eval-max={name}.change.broken=0 would do"
            )
    return clauses


def _replaced(run: Wording) -> str:
    """Says what a run that was stored as the baseline has lost since the old one."""
    lost = sum(len(each.no_longer_passing) for each in run.benchmarks.values())
    if not lost:
        return "It was compared with no other run, and later runs can be compared with it"
    fail = "fails" if lost == 1 else "fail"
    return f"{counted(lost, 'case')} passed in the old baseline, and now {fail}"
