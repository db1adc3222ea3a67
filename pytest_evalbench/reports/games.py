"""Words for Arena-Hard's way of judging, which suites share. No other report knows its details."""

from collections.abc import Mapping
from typing import NamedTuple

from pytest_evalbench.benchmarks.arena_hard.verdicts import MARGINS, SIDES
from pytest_evalbench.results import ItemResult
from pytest_evalbench.text import counted

PROPERTY = "verdicts"
COUNTING = (
    "Each prompt is judged in two games, with the sides swapped. A strong verdict (won or lost "
    "heavily) counts as three battles, and any other as one. The score is the share won, with a "
    "tie as half."
)
_OUTCOMES = {3: "won heavily", 1: "won", 0: "tied", -1: "lost", -3: "lost heavily"}
_HEALTH = {
    "agreement": "the two games agree on {:.0f}%",
    "position_a": "position A wins {:.0f}%",
    "ties": "ties {:.0f}%",
    "missing": "missing verdicts {:.0f}%",
}


class Games(NamedTuple):
    outcomes: str  # from the model's side, since `A>>B, B>>A` looks like a draw and is two losses
    labels: str
    weight: str | None


def played(item: ItemResult) -> Games | None:
    """An added benchmark can have a property of this name that means something else."""
    verdicts = item.properties.get(PROPERTY)
    if not isinstance(verdicts, list) or len(verdicts) != len(SIDES):
        return None
    if not all(each in (None, *MARGINS) for each in verdicts):
        return None
    sides = zip(SIDES, verdicts, strict=True)
    return Games(
        ", ".join(
            _OUTCOMES[side * MARGINS[each]] if each else "no verdict" for side, each in sides
        ),
        ", ".join(each or "none" for each in verdicts),
        None if item.score is None else counted(int(item.weight), "battle"),
    )


def judges_health(health: Mapping[str, float | None]) -> str:
    known = {name: value for name, value in health.items() if value is not None}
    return ", ".join(form.format(known[name]) for name, form in _HEALTH.items() if name in known)
