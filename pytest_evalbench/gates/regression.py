"""The gates of a comparison, with a baseline or with another model."""

from pytest_evalbench.gates.change import score_fell, unreadable_rose
from pytest_evalbench.gates.validity import unusable
from pytest_evalbench.results import BenchmarkResult, Change, Gate
from pytest_evalbench.text import counted


def regression_gates(
    name: str, result: BenchmarkResult, max_drop: float, rule_out: float | None
) -> list[Gate]:
    title = f"{name} rules out a drop of {rule_out:g}" if rule_out else f"{name} does not regress"
    change, why = result.change, unusable(result)
    if (
        change is None
        or change.mean is None
        or (why and (result.partial or result.invalid or not rule_out))
    ):
        message = f"not checked: {why or 'no item was scored in both runs'}"
        return [Gate(title, False, message, name, kind="regression")]
    figures = (
        f"{change.mean:+.1f} [{change.ci_low:+.1f}, {change.ci_high:+.1f}] "
        f"on {counted(change.paired, 'paired item')}"
    )
    if rule_out:
        passed, message = change.verdict == "cleared", _ruling(result, change, figures)
    else:
        passed, message = not score_fell(change, max_drop), _finding(change, figures, max_drop)
    gates = [Gate(title, passed, message, name, kind="regression")]
    if not (why or result.head_to_head):
        rose = unreadable_rose(change)
        message = f"regressed: {_turns(change)}" if rose else _turns(change)
        gates.append(Gate(f"{name} stays readable", not rose, message, name, kind="readability"))
    return gates


def _finding(change: Change, figures: str, max_drop: float) -> str:
    if score_fell(change, max_drop):
        return f"regressed: {figures}"
    if (change.ci_low or 0) > 0:
        return f"improved: {figures}"
    missed = f"a drop of under about {change.detectable_drop:.1f} points could have been missed"
    if score_fell(change, 0):
        return (
            f"worse, but not shown to exceed the allowed drop of {max_drop:g}: {figures}; {missed}"
        )
    return f"no detectable change: {figures}; {missed}"


def _ruling(result: BenchmarkResult, change: Change, figures: str) -> str:
    if change.became_unreadable > change.became_readable:
        figures += f", with {change.became_unreadable - change.became_readable} unreadable as 0"
    if change.verdict != "undecided":
        stop = result.early_stop
        when = f"; it stopped itself after {stop.after} of {result.selected}" if stop else ""
        return f"{change.verdict}: {figures}{when}"
    reach = f"it could rule out a drop of {change.ruled_out:.1f}"
    if result.errors:
        return f"undecided: {figures}; items failed, so nothing is ruled out until they are resumed"
    more = (change.items_needed or 0) - change.paired
    if not result.complete:
        way = "the run ended first, and --eval-resume goes on"
    elif result.sample and result.selected + more <= result.available:
        way = "raise --eval-limit, if the baseline has them"
    else:
        way = "add items, or name a larger drop"
    return f"undecided: {figures}; {reach}; it would take about {counted(more, 'more item')}: {way}"


def _turns(change: Change) -> str:
    lost, gained = change.became_unreadable, change.became_readable
    if not (lost or gained):
        return "no item turned from readable to unreadable, or back"
    return f"{lost} became unreadable, and {gained} became readable"
