"""Reads four ratings from a reply, in time linear in its length."""

import re
from collections.abc import Collection

_MAX_DIGITS = 3
# The official `word: digits`. Matching every word, rated or not, keeps a long word from being
# searched again from each of its letters.
_OFFICIAL_PAIR = re.compile(r"(\w+)(?::\s+(\d+))?")
_DECORATION = r"[ \t*_`\"'\]]{0,40}"
_SEPARATOR = r"(?:[:：=|(]|[-–—](?=[ \t]))"
# A number on the next line must end that line, or it could be that of a numbered list.
_OPENING = r"[ \t*_`\"'<\[(]{0,40}(?:\n\s{0,4}\*{0,2}(?=\d+(?:/10)?[ \t*]{0,4}(?:\n|\Z)))?"
_NOT_A_COLUMN = r"(?!\d{1,3}[ \t*]{0,40}\|[ \t*]{0,40}\d)"  # which of two would be the rating?
_JSON_FIELD = r"[\"'],\s{0,40}[\"'](?:score|rating|intensity|value)"
_VALUE = rf"(?:{_JSON_FIELD})?{_DECORATION}{_SEPARATOR}{_OPENING}{_NOT_A_COLUMN}(-?\d+)"
_RANGE = r"(?<![\d.])[01] ?(?:-|–|—|to|bis) ?10\b(?![./]\d)"
_SCALE = re.compile(
    r" ?\((?!\d+\))(?=[^()\n]{0,60}\d)[^()\n]{1,60}\)(?=[*_]{0,2}:[ *]{0,4}\d)|"  # in a label
    rf" ?[(\[][a-z :]{{0,20}}{_RANGE}[a-z ]{{0,10}}[)\]]|{_RANGE}(?: scale)?(?:[,:;]| [-–=])?",
    re.IGNORECASE,
)
_ODD_SPACES = str.maketrans({"\xa0": " ", "\u2009": " ", "\u202f": " ", "\r": None})


def read_ratings(reply: str, emotions: Collection[str]) -> dict[str, float] | None:
    """The reply's rating of each emotion, or `None` unless it has them all."""
    text = _SCALE.sub("", reply.translate(_ODD_SPACES))  # a stated scale is never a rating
    return _official(text, emotions) or _unambiguous(text, emotions) or _columns(text, emotions)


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


def _columns(reply: str, emotions: Collection[str]) -> dict[str, float] | None:
    """Reads a table with a column for each emotion, and a single row."""
    lines = (line for line in reply.lower().split("\n") if "|" in line and line.strip("|-: "))
    rows = [[cell.strip(" *") for cell in line.split("|")] for line in lines]
    if len(rows) != 2:
        return None
    cells = dict(zip(*rows, strict=False))
    return _as_ratings({name: cells.get(name.lower(), "").removesuffix("/10") for name in emotions})


def _as_ratings(found: dict[str, str]) -> dict[str, float] | None:
    if all(digits.isdecimal() and len(digits) <= _MAX_DIGITS for digits in found.values()):
        return {emotion: float(digits) for emotion, digits in found.items()}
    return None
