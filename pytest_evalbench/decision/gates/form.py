"""The gate on malformed replies, which show a broken deployment whatever they score."""

from collections.abc import Iterator

from pytest_evalbench.decision.rules import Rules
from pytest_evalbench.decision.significance import flaw_rose
from pytest_evalbench.decision.usable import why_unusable
from pytest_evalbench.records import BenchmarkResult, Gate
from pytest_evalbench.text import counted


def form_gates(name: str, result: BenchmarkResult, rules: Rules) -> list[Gate]:
    """Returns the gate, unless the other run has no record of its malformed replies."""
    change = result.flaw_changes.get("malformed")
    if not rules.compared or change is None or why_unusable(result):
        return []
    passed = not flaw_rose(change)
    message = "no reply is malformed"
    if result.malformed:
        message = (
            f"{_describe_malformed(result)}; in the other run, {change.gained} of them were sound"
        )
    if rules.limits_malformed_replies:
        passed = True
        message += f"; --eval-max={name}.malformed decides"
    return [Gate(f"{name} stays well-formed", passed, message, name, kind="form")]


def flaw_warnings(result: BenchmarkResult) -> Iterator[str]:
    """Warns of malformed replies that no gate looks at, and of a rise in the other flaws."""
    if result.malformed and "malformed" not in result.flaw_changes:
        yield _describe_malformed(result)
    for flaw, words in (("cut_off", "cut off"), ("empty", "empty")):
        change = result.flaw_changes.get(flaw)
        if change and flaw_rose(change):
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
