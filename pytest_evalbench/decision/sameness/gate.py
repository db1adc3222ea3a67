"""The gate on whether the model is still the same."""

from pytest_evalbench.decision.rules import BenchmarkRules
from pytest_evalbench.decision.sameness.rule import signs_of_change, why_undecided
from pytest_evalbench.decision.usable import why_unusable
from pytest_evalbench.records import BenchmarkResult, Change, Gate


def sameness_gates(name: str, result: BenchmarkResult, rules: BenchmarkRules) -> list[Gate]:
    if not rules.compared:
        return []
    title, change = f"{name} is unchanged", result.change
    problem = why_unusable(result)
    if problem or change is None:
        return [Gate.not_checked(title, name, "regression", problem or "nothing was compared")]
    if change.verdict == "undecided":
        return [Gate.not_checked(title, name, "regression", why_undecided(change) or "")]

    signs = signs_of_change(change)
    message = f"{change.verdict}: {describe(change)}"
    limits = [each for each in rules.thresholds if each.upper and each.field == "change.divergence"]
    if limits and change.divergence is not None:
        # Other weights give other words too, so the limit stands in for both of those signs.
        signs = [sign for sign in signs if sign == "prompt"]
        message += f"; --eval-max={name}.change.divergence decides on the weights"
    return [Gate(title, not signs, message, name, kind="regression")]


def describe(change: Change) -> str:
    parts = []
    if change.prompt_tokens_differ:
        parts.append(
            f"{change.prompt_tokens_differ} of {change.paired} prompts have other token counts"
        )
    if change.divergence is not None:
        parts.append(
            f"the divergence is {change.divergence:.2g}, against a noise of {change.noise:.2g}"
        )
    identical = f"{change.identical} of {change.paired} replies are identical"
    if change.identical_before is not None:
        identical += f", against {change.identical_before} of the reference's own"
    return "; ".join([*parts, identical])
