"""Reads the judge's verdict, in time linear in the reply's length, and counts it as battles."""

import re
from collections.abc import Sequence

from pytest_evalbench.stats.intervals import Observation

# How far each verdict favours A. A strong one is three battles.
MARGINS = {"A>>B": 3, "A>B": 1, "A=B": 0, "B>A": -1, "B>>A": -3}
_BY_MARGIN = {margin: verdict for verdict, margin in MARGINS.items()}
_RELATIONS = {">>": 3, ">": 1, "=": 0, "<": -1, "<<": -3}
_PAD = r"[\s*]{0,8}"
_LABEL = rf"{_PAD}([AB]){_PAD}(>>|>|=|<<|<){_PAD}(?!\1)[AB]{_PAD}"
_FORMS = (re.compile(rf"\[\[{_LABEL}\]\]"), re.compile(rf"\[{_LABEL}\]"))


def read_verdict(reply: str) -> str | None:
    """The last `[[..]]` label, or else the last `[..]` label, as a key of `MARGINS`."""
    text = reply.replace("\\", "").replace("&gt;", ">").replace("&lt;", "<")
    for form in _FORMS:
        if labels := form.findall(text):
            side, relation = labels[-1]
            return _BY_MARGIN[_RELATIONS[relation] * (1 if side == "A" else -1)]
    return None


def model_margins(verdicts: Sequence[str | None]) -> list[int]:
    """Each judged game from the model's side: it is B in the first game and A in the second."""
    sides = zip((-1, 1), verdicts, strict=True)
    return [side * MARGINS[verdict] for side, verdict in sides if verdict]


def battles(verdicts: Sequence[str | None]) -> Observation | None:
    """The share of a prompt's battles that the model won, and their number."""
    margins = model_margins(verdicts)
    if not margins:
        return None
    fought = sum(abs(margin) or 1 for margin in margins)
    won = sum(max(margin, 0) if margin else 0.5 for margin in margins)
    return Observation(100 * won / fought, fought)
