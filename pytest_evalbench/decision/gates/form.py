"""The gate on malformed replies, which show a broken deployment whatever they score."""

from pytest_evalbench.decision.rules import BenchmarkRules
from pytest_evalbench.decision.significance import flaw_rose
from pytest_evalbench.decision.usable import is_most, why_unusable
from pytest_evalbench.records import BenchmarkResult, Gate
from pytest_evalbench.text import counted


def form_gates(
    name: str, result: BenchmarkResult, rules: BenchmarkRules, is_gated: bool
) -> list[Gate]:
    """Returns the gate, if there is one. `is_gated` says whether the score has any gate."""
    title = f"{name} stays well-formed"
    if why_unusable(result):
        return []
    if not rules.compared:
        # Without another run, only a majority is sure to be more than a healthy model gives.
        if is_gated and is_most(result.malformed, result) and not rules.limits_malformed_replies:
            message = (
                f"{describe_malformed(result)}; to allow that, set "
                f"--eval-max={name}.malformed={result.malformed}"
            )
            return [Gate(title, False, message, name, kind="form")]
        return []

    change = result.flaw_changes.get("malformed")
    if change is None:  # the other run has no record of its malformed replies
        return []
    passed = not flaw_rose(change)
    message = "no reply is malformed"
    if result.malformed:
        message = (
            f"{describe_malformed(result)}; in the other run, {change.gained} of them were sound"
        )
    if rules.limits_malformed_replies:
        passed = True
        message += f"; --eval-max={name}.malformed decides"
    elif passed and result.malformed:
        message += "; it passes, since that is no rise beyond chance"
    return [Gate(title, passed, message, name, kind="form")]


def describe_malformed(result: BenchmarkResult) -> str:
    description = f"{counted(result.malformed or 0, 'item')} had a malformed reply"
    for item in result.items:
        for reply in item.replies_of("model"):
            if reply.malformed:
                return f"{description}, such as {item.id}: {reply.malformed}"
    return description
