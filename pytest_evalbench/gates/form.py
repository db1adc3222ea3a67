"""The gate on malformed replies, which show a broken deployment whatever they score."""

from collections.abc import Iterator

from pytest_evalbench.comparisons.flaws import rose
from pytest_evalbench.gates.thresholds import thresholds_of
from pytest_evalbench.results import BenchmarkResult, Gate
from pytest_evalbench.results.usable import why_unusable
from pytest_evalbench.settings import Settings
from pytest_evalbench.text import counted


def form_gates(name: str, result: BenchmarkResult, settings: Settings) -> list[Gate]:
    """Returns the gate, unless the other run has no record of its malformed replies."""
    change = result.flaw_changes.get("malformed")
    if change is None or why_unusable(result):
        return []
    passed = not rose(change)
    message = "no reply is malformed"
    if result.malformed:
        message = (
            f"{_describe_malformed(result)}; in the other run, {change.gained} of them were sound"
        )
    if _has_own_limit(name, settings):
        passed = True
        message += f"; --eval-max={name}.malformed decides"
    return [Gate(f"{name} stays well-formed", passed, message, name, kind="form")]


def _has_own_limit(name: str, settings: Settings) -> bool:
    thresholds = thresholds_of(settings, name)
    return any(each.upper and each.field == "malformed" for each in thresholds)


def flaw_warnings(result: BenchmarkResult) -> Iterator[str]:
    """Warns of malformed replies that no gate looks at, and of a rise in the other flaws."""
    if result.malformed and "malformed" not in result.flaw_changes:
        yield _describe_malformed(result)
    for flaw, words in (("cut_off", "cut off"), ("empty", "empty")):
        change = result.flaw_changes.get(flaw)
        if change and rose(change):
            yield (
                f"more replies are {words} than in the other run: {change.gained} became so, and "
                f"{change.lost} no longer are"
            )


def _describe_malformed(result: BenchmarkResult) -> str:
    description = f"{counted(result.malformed or 0, 'item')} had a malformed reply"
    for item in result.items:
        for reply in item.replies_of("model"):
            if reply.malformed:
                return f"{description}, such as {item.id}: {reply.malformed}"
    return description
