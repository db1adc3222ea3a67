"""Reads the judge's verdict, in time linear in the reply's length, and counts it as battles."""

import re
from collections.abc import Sequence

from pytest_evalbench.stats.intervals import Observation

# How far each verdict favours A. A strong one is three battles.
MARGINS = {"A>>B": 3, "A>B": 1, "A=B": 0, "B>A": -1, "B>>A": -3}
SIDES = (-1, 1)  # the model is B in the first game, and A in the second
_VERDICTS_BY_MARGIN = {margin: verdict for verdict, margin in MARGINS.items()}
_RELATIONS = {">>": 3, ">": 1, "=": 0, "<": -1, "<<": -3}  # how far each favours its left side
_MAX_LEAD_IN = 200  # characters

_PADDING = r"[\s*]{0,8}"  # spaces, and the stars of bold text
# One side, a relation and the other side, such as "A>>B" or "**B** < A".
_LABEL = rf"{_PADDING}([AB]){_PADDING}(>>|>|=|<<|<){_PADDING}(?!\1)[AB]{_PADDING}"
_DOUBLE_BRACKETS = re.compile(rf"\[\[{_LABEL}\]\]")
_SINGLE_BRACKETS = re.compile(rf"\[{_LABEL}\]")  # it also matches within double ones

# Words that introduce a verdict, as in "My final verdict is".
_ANNOUNCES = re.compile(
    r"verdict|\bfinal|conclu|decision|judge?ment|\bI (?:pick|choose)", re.IGNORECASE
)
# Signs that a label is only mentioned, as in "Assistant A wrote" or "one of these labels".
_HEDGES = re.compile(
    r"[\"“]|\b(?:wrote|writes|says|said|claims|contains|one of|such as|like|either|"
    r"options?|choices|labels|cannot|can['’]t|won['’]t|unable|refuse)\b",
    re.IGNORECASE,
)
# A refusal, such as "I cannot give a verdict".
_REFUSES = re.compile(
    r"(?:cannot|can['’]t|won['’]t|unable to|refuse to) .{0,20}(?:verdict|label|judge|evaluate)",
    re.IGNORECASE,
)
# What follows a label within a list: ", or [", a new line with "2." or "- ", or a last comma.
_LIST_GOES_ON = re.compile(r"[\s*]{0,4}(?:[,/|;]|or\b|\n)\s{0,4}(?:or )?(?:\[|\d\.|- )|,\s*\Z")
# Closing punctuation, or a line break other than one after a heading such as "Verdict:".
_SENTENCE_END = re.compile(r"[.!?]\s|(?<![:*\n])\n")


def read_verdict(reply: str) -> str | None:
    """Returns the last `[[..]]` label, or else the last `[..]` label, as a key of `MARGINS`."""
    labels = _find_labels(reply)
    return _verdict_of(labels[-1]) if labels else None


def clear_verdict(reply: str, cut_off: bool = False, answers: Sequence[str] = ()) -> str | None:
    """Returns what `read_verdict` does, unless that label may not be the judge's own verdict.

    It could be a part of a refusal, one of a list, or a quote from one of the `answers`.
    """
    labels = _find_labels(reply)
    if not labels:
        return None
    last = labels[-1]
    text = last.string  # the reply without escapes, which is what a label's position refers to
    verdict = _verdict_of(last)
    lead_in = _lead_in(labels, len(labels) - 1)
    if _REFUSES.search(lead_in):
        return None

    conflicting = [index for index, label in enumerate(labels) if _verdict_of(label) != verdict]
    for index in conflicting:
        if _announces_verdict(_lead_in(labels, index)):
            return None

    could_be_quoted = any(_has_verdict(answer, verdict) for answer in answers)
    if could_be_quoted and (_HEDGES.search(lead_in) or _has_different_verdicts(text)):
        return None

    if not conflicting and not cut_off:
        return verdict
    # Among other labels, or in an unfinished reply, it must be stated as the verdict.
    if _LIST_GOES_ON.match(text, last.end()):
        return None
    if _announces_verdict(lead_in):
        return verdict
    opens_the_reply = not text[: last.start()].strip(" *\n")
    if opens_the_reply and not conflicting:
        return verdict
    return None


def model_margins(verdicts: Sequence[str | None]) -> list[int]:
    """Returns how far each of a prompt's games favours the model, if it has a verdict."""
    margins = []
    for side, verdict in zip(SIDES, verdicts, strict=True):
        if verdict:
            margins.append(side * MARGINS[verdict])
    return margins


def battles(verdicts: Sequence[str | None]) -> Observation | None:
    """Returns the percentage of a prompt's battles that the model won, and their number.

    A tie is one battle, half won. Returns `None` if neither game has a verdict.
    """
    margins = model_margins(verdicts)
    if not margins:
        return None
    fought = 0
    won = 0.0
    for margin in margins:
        if margin == 0:
            fought += 1
            won += 0.5
        else:
            fought += abs(margin)
            won += max(margin, 0)
    return Observation(100 * won / fought, fought)


def _find_labels(reply: str) -> list[re.Match[str]]:
    """Returns the labels in double brackets or, if there are none, those in single ones."""
    text = reply.replace("\\", "")  # markdown's escapes
    text = text.replace("&gt;", ">").replace("&lt;", "<")
    labels = list(_DOUBLE_BRACKETS.finditer(text))
    if labels:
        return labels
    return list(_SINGLE_BRACKETS.finditer(text))


def _has_verdict(text: str, verdict: str) -> bool:
    return any(_verdict_of(label) == verdict for label in _find_labels(text))


def _has_different_verdicts(text: str) -> bool:
    """Returns whether the text's labels disagree, in double and single brackets alike."""
    verdicts = {_verdict_of(label) for label in _SINGLE_BRACKETS.finditer(text)}
    return len(verdicts) > 1


def _lead_in(labels: Sequence[re.Match[str]], index: int) -> str:
    """Returns the sentence that leads up to a label, from the previous label at the earliest."""
    label = labels[index]
    previous_end = labels[index - 1].end() if index > 0 else 0
    start = max(previous_end, label.start() - _MAX_LEAD_IN)
    text = label.string[start : label.start()].rstrip(" *\n")
    return _SENTENCE_END.split(text)[-1]


def _announces_verdict(sentence: str) -> bool:
    return bool(_ANNOUNCES.search(sentence)) and not _HEDGES.search(sentence)


def _verdict_of(label: re.Match[str]) -> str:
    """Returns the label as a key of `MARGINS`, so that "A<B" gives "B>A"."""
    left_side, relation = label.groups()
    margin = _RELATIONS[relation]
    if left_side == "B":
        margin = -margin
    return _VERDICTS_BY_MARGIN[margin]
