"""The win rate that is left once length and formatting are accounted for."""

import re
from collections.abc import Sequence

from pytest_evalbench.benchmarks.base import observations
from pytest_evalbench.results import ItemResult, Metric

_LABEL = "style-controlled"
_NOTE = "the win rate at the opponent's length and formatting; no leaderboard's figure"
_MIN_PROMPTS = 30
_NEAR = 0.2  # in the length feature: the longer answer is at most 1.5 times the shorter
_MIN_NEAR_SHARE = 0.05
_MIN_OF_A_KIND = 5
_MARKS = (
    re.compile(r"^#{1,6}[ \t]", re.MULTILINE),
    re.compile(r"^[ \t]*(?:[-*+]|\d+\.)[ \t]", re.MULTILINE),
    re.compile(r"\*\*[^*\n]+\*\*|__[^_\n]+__"),
)


def style_features(answer: str, baseline: str) -> list[float]:
    """How the answer differs from the opponent's in length, headers, list items and bold spans."""
    length = (len(answer) - len(baseline)) / max(len(answer) + len(baseline), 1)
    pairs = zip(_densities(answer), _densities(baseline), strict=True)
    return [length, *((ours - theirs) / (ours + theirs + 1) for ours, theirs in pairs)]


def style_controlled(results: Sequence[ItemResult]) -> Metric:
    # Sorted, so that rounding in the fit does not depend on the order of the items.
    scored = sorted((each for each in results if each.score is not None), key=lambda each: each.id)
    if len(scored) < _MIN_PROMPTS:
        return Metric(_LABEL, reason=f"it takes {_MIN_PROMPTS} scored prompts")
    sample = observations(scored)
    won, lost = sum(s > 0 for s, _ in sample), sum(s < 100 for s, _ in sample)
    if min(won, lost) < _MIN_OF_A_KIND:
        return Metric(_LABEL, reason="all or nearly all battles went one way")
    features = [style_features(each.replies[0].text, each.reference or "") for each in scored]
    near = sum(abs(length) <= _NEAR for length, *_ in features)
    if near < max(_MIN_OF_A_KIND, _MIN_NEAR_SHARE * len(scored)):
        return Metric(_LABEL, reason="the answers' lengths seldom come near the opponent's")
    from pytest_evalbench.stats.logistic import rate_at_zero

    if estimate := rate_at_zero(sample, features):
        return Metric(_LABEL, *estimate, note=_NOTE)
    return Metric(_LABEL, reason="the fit does not converge")


def _densities(text: str) -> list[float]:
    prose = "\n".join(text.split("```")[::2])
    return [len(mark.findall(prose)) / (len(text) + 1) for mark in _MARKS]
