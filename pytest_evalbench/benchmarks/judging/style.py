"""The win rate that is left once length and formatting are accounted for."""

import re
from collections.abc import Sequence

from pytest_evalbench.decision.observations import observations
from pytest_evalbench.records import ItemResult, Metric

_LABEL = "style-controlled"
_NOTE = "the win rate without the effect of length and formatting; no leaderboard's figure"
_MIN_PROMPTS = 30
_MIN_WINS_AND_LOSSES = 5  # prompts of each kind
_SIMILAR_LENGTH = 0.2  # in the length feature: the longer answer is at most 1.5 times the shorter
_MIN_SIMILAR_PROMPTS = 5
_MIN_SIMILAR_SHARE = 0.05

_HEADER = re.compile(r"^#{1,6}[ \t]", re.MULTILINE)  # "## Title"
_LIST_ITEM = re.compile(r"^[ \t]*(?:[-*+]|\d+\.)[ \t]", re.MULTILINE)  # "- item" or "1. item"
_BOLD = re.compile(r"\*\*[^*\n]+\*\*|__[^_\n]+__")  # "**bold**" or "__bold__"


def style_features(answer: str, baseline: str) -> list[float]:
    """Returns how the answer differs from the opponent's in length, headers, lists and bold."""
    total_length = max(len(answer) + len(baseline), 1)
    features = [(len(answer) - len(baseline)) / total_length]
    densities = zip(_markdown_densities(answer), _markdown_densities(baseline), strict=True)
    for in_answer, in_baseline in densities:
        features.append((in_answer - in_baseline) / (in_answer + in_baseline + 1))
    return features


def style_controlled(results: Sequence[ItemResult]) -> Metric:
    """Returns the win rate at the opponent's style, or the reason why it cannot be estimated."""
    scored = [result for result in results if result.score is not None]
    # Sorted, so that rounding in the fit does not depend on the order of the items.
    scored.sort(key=lambda result: result.id)
    if len(scored) < _MIN_PROMPTS:
        return Metric(_LABEL, reason=f"it takes {_MIN_PROMPTS} scored prompts")

    sample = observations(scored)
    partly_won = sum(score > 0 for score, _weight in sample)
    partly_lost = sum(score < 100 for score, _weight in sample)
    if min(partly_won, partly_lost) < _MIN_WINS_AND_LOSSES:
        return Metric(_LABEL, reason="all or nearly all battles went one way")

    features = []
    for result in scored:
        answer = result.replies[0].text
        features.append(style_features(answer, result.reference or ""))
    similar_count = sum(abs(length) <= _SIMILAR_LENGTH for length, *_ in features)
    if similar_count < max(_MIN_SIMILAR_PROMPTS, _MIN_SIMILAR_SHARE * len(scored)):
        return Metric(_LABEL, reason="the answers' lengths seldom come near the opponent's")

    from pytest_evalbench.stats.logistic import rate_at_zero

    estimate = rate_at_zero(sample, features)
    if not estimate:
        return Metric(_LABEL, reason="the fit does not converge")
    return Metric(_LABEL, *estimate, note=_NOTE)


def _markdown_densities(text: str) -> list[float]:
    """Returns the headers, list items and bold spans outside code blocks, per character."""
    outside_code = text.split("```")[::2]  # every second piece lies between two fences
    prose = "\n".join(outside_code)
    counts = [len(pattern.findall(prose)) for pattern in (_HEADER, _LIST_ITEM, _BOLD)]
    return [count / (len(text) + 1) for count in counts]
