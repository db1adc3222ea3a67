"""Reads four ratings from a reply, in time linear in its length."""

import re
from collections.abc import Collection

_MAX_DIGITS = 3
_ODD_SPACES = str.maketrans({"\xa0": " ", "\u2009": " ", "\u202f": " ", "\r": None})

# The official `word: digits`. Matching every word, rated or not, keeps a long word from being
# searched again from each of its letters.
_OFFICIAL_PAIR = re.compile(r"(\w+)(?::\s+(\d+))?")

# The parts of a rating in a looser form, such as `**Anger** - [7]`, in their order.
_NOT_AFTER_A_LETTER = r"(?<![^\W\d_])"
# What leads from the name to the rating's key in `{"emotion": "Anger", "score": 7}`.
_JSON_FIELD = r"[\"'],\s{0,40}[\"'](?:score|rating|intensity|value)"
# Marks that close the name, such as the last two stars of `**Anger**`.
_DECORATION = r"[ \t*_`\"'\]]{0,40}"
# A dash counts only before a space, since it may otherwise be a minus sign.
_SEPARATOR = r"(?:[:：=|(]|[-–—](?=[ \t]))"
# Marks that open the number, such as the bracket of `[7]`, and perhaps a line break. A number on
# the next line must end that line, or it could be that of a numbered list.
_OPENING = r"[ \t*_`\"'<\[(]{0,40}(?:\n\s{0,4}\*{0,2}(?=\d+(?:/10)?[ \t*]{0,4}(?:\n|\Z)))?"
# Refuses `Anger | 7 | 5`, where either number could be the rating.
_NOT_A_COLUMN = r"(?!\d{1,3}[ \t*]{0,40}\|[ \t*]{0,40}\d)"
_VALUE = rf"(?:{_JSON_FIELD})?{_DECORATION}{_SEPARATOR}{_OPENING}{_NOT_A_COLUMN}(-?\d+)"

# The ways in which a reply states the scale. The range itself is like "0-10" or "1 to 10".
_RANGE = r"(?<![\d.])[01] ?(?:-|–|—|to|bis) ?10\b(?![./]\d)"
# The bracket in "Anger (out of 10): 7". It has a digit, but is not just a number.
_SCALE_IN_LABEL = r" ?\((?!\d+\))(?=[^()\n]{0,60}\d)[^()\n]{1,60}\)(?=[*_]{0,2}:[ *]{0,4}\d)"
# "(scale: 0-10)" or "[0 to 10 points]"
_SCALE_IN_BRACKETS = rf" ?[(\[][a-z :]{{0,20}}{_RANGE}[a-z ]{{0,10}}[)\]]"
# "0-10 scale:" or "0-10 -"
_BARE_SCALE = rf"{_RANGE}(?: scale)?(?:[,:;]| [-–=])?"
_SCALE = re.compile(f"{_SCALE_IN_LABEL}|{_SCALE_IN_BRACKETS}|{_BARE_SCALE}", re.IGNORECASE)


def read_ratings(reply: str, emotions: Collection[str]) -> dict[str, float] | None:
    """Returns the reply's rating of each emotion, or `None` unless it has them all."""
    text = reply.translate(_ODD_SPACES)
    text = _SCALE.sub("", text)  # a stated scale is never a rating
    for read in (_read_official_form, _read_loose_form, _read_table_columns):
        ratings = read(text, emotions)
        if ratings:
            return ratings
    return None


def rates_twice(reply: str, emotions: Collection[str]) -> bool:
    """Says whether the reply gives an emotion two different ratings."""
    repeated = [name for name in emotions if reply.lower().count(name.lower()) > 1]
    if not repeated:
        return False
    mentions = _find_mentions(_SCALE.sub("", reply.translate(_ODD_SPACES)), emotions)
    return any(len(set(values)) > 1 for values in mentions.values())


def _read_official_form(reply: str, emotions: Collection[str]) -> dict[str, float] | None:
    """Reads pairs such as "Anger: 7". An emotion's last one counts."""
    digits_by_word = {word: digits for word, digits in _OFFICIAL_PAIR.findall(reply) if digits}
    return _as_ratings({emotion: digits_by_word.get(emotion, "") for emotion in emotions})


def _read_loose_form(reply: str, emotions: Collection[str]) -> dict[str, float] | None:
    """Reads ratings in markdown, JSON, a table's rows or any letter case, if they are clear."""
    mentions = _find_mentions(reply, emotions)
    if not all(mentions.values()):
        return None
    # The last rating counts where all four were given again. A stray second one is a doubt.
    mention_counts = {len(values) for values in mentions.values()}
    equally_often = len(mention_counts) == 1
    consistent = all(len(set(values)) == 1 for values in mentions.values())
    if not (equally_often or consistent):
        return None
    return _as_ratings({emotion: values[-1] for emotion, values in mentions.items()})


def _find_mentions(reply: str, emotions: Collection[str]) -> dict[str, list[str]]:
    """Returns all the numbers that the reply gives to each emotion, in order."""
    # Longest first, so that "Not amused" is not also a mention of "Amused".
    names = sorted(emotions, key=len, reverse=True)
    any_name = "|".join(f"({re.escape(name)})" for name in names)  # one group for each name
    pattern = f"{_NOT_AFTER_A_LETTER}(?:{any_name}){_VALUE}"
    mentions: dict[str, list[str]] = {emotion: [] for emotion in emotions}
    for *name_groups, digits in re.findall(pattern, reply, re.IGNORECASE):
        for name, matched in zip(names, name_groups, strict=True):
            if matched:
                mentions[name].append(digits)
    return mentions


def _read_table_columns(reply: str, emotions: Collection[str]) -> dict[str, float] | None:
    """Reads a table with a column for each emotion, and a single row."""
    rows = []
    for line in reply.lower().split("\n"):
        is_rule = not line.strip("|-: ")  # such as "|---|:-:|"
        if "|" in line and not is_rule:
            rows.append([cell.strip(" *") for cell in line.split("|")])
    if len(rows) != 2:
        return None
    header, values = rows
    cells = dict(zip(header, values, strict=False))
    digits_by_emotion = {}
    for emotion in emotions:
        cell = cells.get(emotion.lower(), "")
        digits_by_emotion[emotion] = cell.removesuffix("/10")
    return _as_ratings(digits_by_emotion)


def _as_ratings(digits_by_emotion: dict[str, str]) -> dict[str, float] | None:
    """Converts the texts to numbers, or returns `None` if one is not a short run of digits."""
    ratings = {}
    for emotion, digits in digits_by_emotion.items():
        if not digits.isdecimal() or len(digits) > _MAX_DIGITS:
            return None
        ratings[emotion] = float(digits)
    return ratings
