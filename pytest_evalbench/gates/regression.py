"""`--eval-baseline`: pairs two runs by item, and tells a regression from noise."""

from collections.abc import Iterator
from dataclasses import replace

from pytest_evalbench.benchmarks.base import observations
from pytest_evalbench.gates.validity import unfit
from pytest_evalbench.results import BenchmarkResult, Change, Gate, Verdict
from pytest_evalbench.stats.intervals import detectable_drop, paired_change, pooled, sign_test

_FALSE_ALARMS = 0.025  # as for the lower side of a 95% interval


def mismatch(before: BenchmarkResult, after: BenchmarkResult) -> str | None:
    """What keeps two runs' scores from being comparable, if anything does."""
    old, new = _conditions(before), _conditions(after)
    for aspect in {**old, **new}:
        if old.get(aspect) != new.get(aspect):
            return f"the {aspect} differs: {old.get(aspect)}, against {new.get(aspect)}"
    if not {item.id for item in before.items} & {item.id for item in after.items}:
        return "the runs share no item; use the same --eval-seed and --eval-order"
    return None


def unfit_baseline(result: BenchmarkResult) -> str | None:
    return "the run stopped early" if result.early_stop else unfit(result)


def compare(
    before: BenchmarkResult, after: BenchmarkResult, baseline_model: str, max_drop: float = 0
) -> BenchmarkResult:
    """`after`, with its change from `before` on the whole and for each item."""
    earlier = {item.id: item for item in before.items}
    shared = [(earlier[item.id], item) for item in after.items if item.id in earlier]
    turns = [(old.status, new.status) for old, new in shared]
    paired = [(old, new) for old, new in shared if old.score is not None and new.score is not None]
    change = Change(
        None,
        None,
        None,
        len(paired),
        baseline_model=baseline_model,
        became_unreadable=turns.count(("scored", "unreadable")),
        became_readable=turns.count(("unreadable", "scored")),
    )
    if paired:
        old_sample, new_sample = map(observations, zip(*paired, strict=True))
        estimate = paired_change(old_sample, new_sample)
        change = replace(
            change,
            mean=estimate.value,
            ci_low=estimate.low,
            ci_high=estimate.high,
            baseline_score=pooled(old_sample),
            detectable_drop=detectable_drop(estimate, len(paired)) + max_drop,
        )
    scores = {old.id: old.score for old, _ in shared}
    return replace(
        after,
        change=replace(change, verdict=None if unfit(after) else _verdict(change, max_drop)),
        warnings=(*after.warnings, *_doubts(before, after, len(shared))),
        items=tuple(replace(item, baseline_score=scores.get(item.id)) for item in after.items),
    )


def regression_gates(name: str, result: BenchmarkResult, max_drop: float) -> list[Gate]:
    score_gate, change = f"{name} does not regress", result.change
    if why := unfit(result):
        return [Gate(score_gate, False, f"not checked: {why}", name)]
    if change is None or change.ci_low is None or change.ci_high is None:
        return [Gate(score_gate, False, "not checked: no item was scored in both runs", name)]
    figures = (
        f"{change.mean:+.1f} [{change.ci_low:+.1f}, {change.ci_high:+.1f}] "
        f"on {change.paired} paired items"
    )
    if fell := change.ci_high < -max_drop:
        message = f"regressed: {figures}"
    elif change.ci_low > 0:
        message = f"improved: {figures}"
    else:
        allowed = f" beyond the allowed drop of {max_drop:g}" if max_drop else ""
        message = (
            f"no detectable change{allowed}: {figures}; "
            f"a drop of under about {change.detectable_drop:.1f} points could have been missed"
        )
    rose = unreadable_rose(change)
    turns = f"{change.became_unreadable} became unreadable, {change.became_readable} readable"
    return [
        Gate(score_gate, not fell, message, name),
        Gate(f"{name} stays readable", not rose, f"regressed: {turns}" if rose else turns, name),
    ]


def unreadable_rose(change: Change) -> bool:
    """McNemar's exact test. Without it, a model could pass by dodging its hard questions."""
    return sign_test(change.became_unreadable, change.became_readable) <= _FALSE_ALARMS


def _doubts(before: BenchmarkResult, after: BenchmarkResult, shared: int) -> Iterator[str]:
    if shared < len(after.items):
        yield (
            f"the baseline is a sample with only {shared} of this run's {len(after.items)} items, "
            "so the others are not compared"
        )
    then, now = (each.judge.served if each.judge else () for each in (before, after))
    if then and now and then != now:
        yield f"the judge was served as {', '.join(then)} for the baseline, and is another now"


def _verdict(change: Change, max_drop: float) -> Verdict | None:
    if change.ci_low is None or change.ci_high is None:
        return None
    if change.ci_high < -max_drop or unreadable_rose(change):
        return "regressed"
    return "improved" if change.ci_low > 0 else "no detectable change"


def _conditions(result: BenchmarkResult) -> dict[str, object]:
    """What must be equal. The model, its system prompt and its parameters are what is compared."""
    data, judge = result.data, result.judge
    return {
        "data": data and f"{data.source} data {data.sha256[:12]}",
        "judge": judge and judge.name,
        **{f"judge's {name}": value for name, value in (judge.parameters if judge else {}).items()},
        **{f"protocol ({name})": value for name, value in result.protocol.items()},
    }
