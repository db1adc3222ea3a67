"""Describes Arena-Hard's way of judging, which suites share. No other report knows its details."""

from collections.abc import Mapping
from typing import NamedTuple

from pytest_evalbench.benchmarks.judging.verdicts import MARGINS, SIDES
from pytest_evalbench.records import ItemResult

PROPERTY = "verdicts"
WEIGHTS = "in the score, a heavy win or loss counts three times"
COUNTING = (
    "Each prompt is judged in two games, with the sides swapped. A strong verdict (won or lost "
    "heavily) counts as three battles, and any other as one. The score is the share won, with a "
    "tie as half. Equal answers tie without the judge."
)
# The properties of an item that did not go to the judge, each in words.
UNJUDGED = {
    "equal_answers": "the answers are equal, so the judge was not asked",
    "forfeited": "the answer is empty, so the judge was not asked",
}
_RESULT_BY_MARGIN = {3: "won heavily", 1: "won", 0: "tied", -1: "lost", -3: "lost heavily"}
_HEALTH_PHRASES = {
    "agreement": "the two games agree on {:.0f}% of the prompts that it judged",
    "position_a": "position A gets {:.0f}% of its wins",
    "ties": "{:.0f}% of its verdicts are ties",
    "missing": "{:.0f}% are missing",
}


class Games(NamedTuple):
    """An item's two games, in words."""

    results: str  # from the model's side, since `A>>B, B>>A` looks like a draw and is two losses
    labels: str  # the verdicts as the judge gave them


def played(item: ItemResult) -> Games | None:
    """Returns the item's games, or `None` if it was not judged in this way.

    The value is checked, since an added benchmark can use the property's name for something else.
    """
    verdicts = item.properties.get(PROPERTY)
    if not isinstance(verdicts, list) or len(verdicts) != len(SIDES):
        return None
    known_verdicts = (None, *MARGINS)
    if not all(verdict in known_verdicts for verdict in verdicts):
        return None

    results = []
    labels = []
    for side, verdict in zip(SIDES, verdicts, strict=True):
        if verdict is None:
            results.append("no verdict")
            labels.append("none")
        else:
            results.append(_RESULT_BY_MARGIN[side * MARGINS[verdict]])
            labels.append(verdict)
    for name, words in UNJUDGED.items():
        if name in item.properties:
            labels = [words]
    first, second = results
    summary = f"{first} in one order, and {second} in the other"
    if first == second:
        summary = f"{first} in both orders"
    return Games(summary, ", ".join(labels))


def lacks_a_verdict(item: ItemResult) -> bool:
    return played(item) is not None and None in item.properties[PROPERTY]


def judges_health(health: Mapping[str, float | None]) -> str:
    """Returns those figures on the judge's consistency that are known, in words."""
    phrases = []
    for name, phrase in _HEALTH_PHRASES.items():
        value = health.get(name)
        if value is not None:
            phrases.append(phrase.format(value))
    return ", ".join(phrases)
