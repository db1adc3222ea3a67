"""The gates of a comparison with a baseline or with another model."""

from pytest_evalbench.decision.rules import BenchmarkRules
from pytest_evalbench.decision.significance import score_fell, score_rose, unreadable_rose
from pytest_evalbench.decision.usable import none_passes, why_unusable
from pytest_evalbench.records import BenchmarkResult, Change, Gate
from pytest_evalbench.text import counted


def regression_gates(name: str, result: BenchmarkResult, rules: BenchmarkRules) -> list[Gate]:
    """Returns the gate on the change in the score, and the gate on unreadable replies."""
    if not rules.compared:
        return []
    max_drop, rule_out = rules.max_drop, rules.rule_out
    title = f"{name} does not regress"
    if rule_out:
        title = f"{name} rules out a drop of {rule_out:g}"
    change = result.change
    problem = why_unusable(result)
    has_no_pair = not result.items or (not problem and change and change.mean is None)
    if rules.guard_decides and has_no_pair and not result.partial:
        return []  # each case is new, edited or gone, and has a gate of its own
    # A drop test that was only cut short can still say how far it got.
    worth_reporting = not problem or (rule_out and not result.partial and not result.invalid)
    if change is None or change.mean is None or not worth_reporting:
        cause = problem or "no item was scored in both runs"
        return [Gate.not_checked(title, name, "regression", cause)]

    earlier = [item.baseline for item in result.items if item.baseline]
    if result.pass_fail and none_passes([*result.items, *earlier]):
        return [Gate.not_checked(title, name, "regression", "nothing works in either run")]

    if rule_out:
        passed = change.verdict == "cleared"
        message = _describe_drop_test(result, change)
    else:
        passed = not score_fell(change, max_drop)
        message = _describe_change(change, max_drop)
    flaky = sum(item.guarded and item.is_flaky and item.newly_failing for item in result.items)
    if flaky:
        message += f"; {counted(flaky, 'case')} {'was' if flaky == 1 else 'were'} flaky"
    if (change.newly_failing or 0) > flaky:
        message += f"; {(change.newly_failing or 0) - flaky} passed before and now fail"
        if passed and result.has_cases and not rules.guards_cases:
            message += f", and were not tried again; --eval-max={name}.change.broken=0 does that"
    undecided = change.verdict == "undecided"
    gates = [Gate(title, passed, message, name, kind="regression", undecided=undecided)]
    # Head to head and in cases, an answer that cannot be read has lost, and is not left out.
    if not problem and not result.head_to_head and not result.has_cases:
        gates.append(_readability_gate(name, change))
    return gates


def _figures(change: Change) -> str:
    interval = f"[{change.ci_low:+.1f}, {change.ci_high:+.1f}]"
    return f"{change.mean:+.1f} {interval} on {counted(change.paired, 'paired item')}"


def _describe_change(change: Change, max_drop: float) -> str:
    figures = _figures(change)
    if score_fell(change, max_drop):
        return f"regressed: {figures}"
    if score_rose(change):
        return f"improved: {figures}"
    if change.too_few_for_average:
        return f"the compared cases ({change.paired}) are too few for an average"
    finding = "no detectable change"
    if score_fell(change, 0):
        finding = f"worse, but not shown to exceed the allowed drop of {max_drop:g}"
    if not change.inconclusive:  # the guarded cases have shown more than the average can
        return f"{finding}: {figures}"
    return f"{finding}: {figures}; {change.missable_drop} could have been missed"


def _describe_drop_test(result: BenchmarkResult, change: Change) -> str:
    figures = _figures(change)
    counted_as_zero = change.became_unreadable - change.became_readable
    if counted_as_zero > 0 and not result.battles:
        figures += f", with {counted_as_zero} unreadable as 0"
    message = f"{change.verdict}: {figures}"

    if change.verdict != "undecided":
        if result.early_stop:
            message += f"; it stopped itself after {result.early_stop.after} of {result.selected}"
        return message
    if result.errors:
        return f"{message}; items failed, so nothing is ruled out until they are resumed"
    if change.not_cleared_because:
        return f"{message}; {change.not_cleared_because}"
    more = (change.items_needed or 0) - change.paired
    if change.ruled_out is not None and change.ruled_out < 100:
        message += f"; it could rule out a drop of {change.ruled_out:.1f}"
    advice = _how_to_get_items(result, more)
    return f"{message}; it would take about {counted(more, 'more item')}: {advice}"


def _how_to_get_items(result: BenchmarkResult, more: int) -> str:
    if not result.complete:
        return "the run ended first, and --eval-resume goes on"
    if result.sample and result.selected + more <= result.available:
        return "raise --eval-limit, if the baseline has them"
    return "add items, or name a larger drop"


def _readability_gate(name: str, change: Change) -> Gate:
    lost, gained = change.became_unreadable, change.became_readable
    message = "no item turned from readable to unreadable, or back"
    if lost or gained:
        message = f"{lost} became unreadable, and {gained} became readable"
    rose = unreadable_rose(change)
    if rose:
        message = f"regressed: {message}"
    return Gate(f"{name} stays readable", not rose, message, name, kind="readability")
