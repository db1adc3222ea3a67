"""Reads the judge's verdict, in time linear in the reply's length, and counts it as battles."""

import re
from collections.abc import Sequence

from pytest_evalbench.stats.intervals import Observation

# How far each verdict favours A. A strong one is three battles.
MARGINS = {"A>>B": 3, "A>B": 1, "A=B": 0, "B>A": -1, "B>>A": -3}
SIDES = (-1, 1)  # the model is B in the first game, and A in the second
_BY_MARGIN = {margin: verdict for verdict, margin in MARGINS.items()}
_RELATIONS = {">>": 3, ">": 1, "=": 0, "<": -1, "<<": -3}
_PAD = r"[\s*]{0,8}"
_LABEL = rf"{_PAD}([AB]){_PAD}(>>|>|=|<<|<){_PAD}(?!\1)[AB]{_PAD}"
_FORMS = (re.compile(rf"\[\[{_LABEL}\]\]"), re.compile(rf"\[{_LABEL}\]"))
_ANNOUNCES = re.compile(r"verdict|\bfinal|conclu|decision|judge?ment|\bI (?:pick|choose)", re.I)
_HEDGES = re.compile(
    r"[\"“]|\b(?:wrote|writes|says|said|claims|contains|one of|such as|like|either|"
    r"options?|choices|labels|cannot|can['’]t|won['’]t|unable|refuse)\b",
    re.IGNORECASE,
)
_REFUSES = re.compile(
    r"(?:cannot|can['’]t|won['’]t|unable to|refuse to) .{0,20}(?:verdict|label|judge|evaluate)",
    re.I,
)
_LIST_GOES_ON = re.compile(r"[\s*]{0,4}(?:[,/|;]|or\b|\n)\s{0,4}(?:or )?(?:\[|\d\.|- )|,\s*\Z")


def read_verdict(reply: str) -> str | None:
    """The last `[[..]]` label, or else the last `[..]` label, as a key of `MARGINS`."""
    labels = _labels(reply)
    return _verdict(labels[-1]) if labels else None


def clear_verdict(reply: str, cut_off: bool = False, answers: Sequence[str] = ()) -> str | None:
    """`read_verdict`, unless that label may be one of a list, or a quote from an answer."""
    if not (labels := _labels(reply)):
        return None
    last, verdict = labels[-1], _verdict(labels[-1])
    others = [index for index, each in enumerate(labels) if _verdict(each) != verdict]
    sentence = _lead_in(labels, len(labels) - 1)
    if _REFUSES.search(sentence) or any(_announces(_lead_in(labels, each)) for each in others):
        return None
    if any(verdict == _verdict(each) for answer in answers for each in _labels(answer)):
        in_any_form = set(map(_verdict, _FORMS[-1].finditer(last.string)))
        if _HEDGES.search(sentence) or len(in_any_form) > 1:
            return None
    if not (others or cut_off):
        return verdict
    stated = _announces(sentence) or not (others or last.string[: last.start()].strip(" *\n"))
    return verdict if stated and not _LIST_GOES_ON.match(last.string, last.end()) else None


def model_margins(verdicts: Sequence[str | None]) -> list[int]:
    """Each judged game from the model's side."""
    sides = zip(SIDES, verdicts, strict=True)
    return [side * MARGINS[verdict] for side, verdict in sides if verdict]


def battles(verdicts: Sequence[str | None]) -> Observation | None:
    """The share of a prompt's battles that the model won, and their number."""
    margins = model_margins(verdicts)
    if not margins:
        return None
    fought = sum(abs(margin) or 1 for margin in margins)
    won = sum(max(margin, 0) if margin else 0.5 for margin in margins)
    return Observation(100 * won / fought, fought)


def _labels(reply: str) -> list[re.Match[str]]:
    text = reply.replace("\\", "").replace("&gt;", ">").replace("&lt;", "<")
    return next((found for form in _FORMS if (found := list(form.finditer(text)))), [])


def _lead_in(labels: Sequence[re.Match[str]], index: int) -> str:
    """The sentence that leads up to a label."""
    label, start = labels[index], labels[index - 1].end() if index else 0
    text = label.string[max(start, label.start() - 200) : label.start()].rstrip(" *\n")
    return re.split(r"[.!?]\s|(?<![:*\n])\n", text)[-1]


def _announces(sentence: str) -> bool:
    return bool(_ANNOUNCES.search(sentence)) and not _HEDGES.search(sentence)


def _verdict(label: re.Match[str]) -> str:
    side, relation = label.groups()
    return _BY_MARGIN[_RELATIONS[relation] * (1 if side == "A" else -1)]
