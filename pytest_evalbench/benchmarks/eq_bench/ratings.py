"""Reads four ratings from a reply, in time linear in its length."""

import re
from collections.abc import Collection

_MAX_DIGITS = 3
# The official `word: digits`. Matching every word, rated or not, keeps a long word from being
# searched again from each of its letters.
_OFFICIAL_PAIR = re.compile(r"(\w+)(?::\s+(\d+))?")
_DECORATION = r"[ \t*_`\"'\]]{0,40}"
_SEPARATOR = r"(?:[:：=|(]|[-–—](?=[ \t]))"
_OPENING = r"[ \t*_`\"'<\[(]{0,40}"
# The scale itself ("0-10"), or a second column of numbers, is not a rating.
_NOT_A_RATING = r"(?!0 ?(?:-|–|to) ?10\b)(?!\d{1,3}[ \t*]{0,40}\|[ \t*]{0,40}\d)"
_VALUE = rf"{_DECORATION}{_SEPARATOR}{_OPENING}{_NOT_A_RATING}(-?\d+)"


def read_ratings(reply: str, emotions: Collection[str]) -> dict[str, float] | None:
    """The reply's rating of each emotion, or `None` unless it has them all."""
    return _official(reply, emotions) or _unambiguous(reply, emotions)


def _official(reply: str, emotions: Collection[str]) -> dict[str, float] | None:
    last = {word: digits for word, digits in _OFFICIAL_PAIR.findall(reply) if digits}
    return _as_ratings({emotion: last.get(emotion, "") for emotion in emotions})


def _unambiguous(reply: str, emotions: Collection[str]) -> dict[str, float] | None:
    """Reads through markdown, JSON, tables and letter case."""
    # Longest first, so that "Not amused" is not also a mention of "Amused".
    names = sorted(emotions, key=len, reverse=True)
    labels = "|".join(f"({re.escape(name)})" for name in names)
    mentions: dict[str, list[str]] = {emotion: [] for emotion in emotions}
    for *label, digits in re.findall(rf"(?<![^\W\d_])(?:{labels}){_VALUE}", reply, re.IGNORECASE):
        mentions[next(n for n, hit in zip(names, label, strict=True) if hit)].append(digits)
    found = mentions.values()
    # The last rating counts where all four were given again. A stray second one is a doubt.
    restated = len({len(values) for values in found}) == 1
    if not all(found) or not (restated or all(len(set(values)) == 1 for values in found)):
        return None
    return _as_ratings({emotion: values[-1] for emotion, values in mentions.items()})


def _as_ratings(found: dict[str, str]) -> dict[str, float] | None:
    if all(digits.isdecimal() and len(digits) <= _MAX_DIGITS for digits in found.values()):
        return {emotion: float(digits) for emotion, digits in found.items()}
    return None
