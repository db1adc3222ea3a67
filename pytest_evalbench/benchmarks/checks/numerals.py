"""Finds the numbers in a text, as people and LaTeX write them. It does no mathematics."""

import re
import unicodedata
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

from pytest_evalbench.benchmarks.checks.reading import FULL_WIDTH, INVISIBLE

_MOST_CHARACTERS = 100
_LONGEST_BOX = 2000
_TAIL = 20_000  # the characters at the end of a reply that are searched for tags

_POWERS_OF_TEN = {
    2: ("hundred",),
    3: ("k", "thousand", "千"),
    4: ("万",),
    5: ("lakh",),
    6: ("m", "mn", "million", "百万"),
    7: ("crore",),
    8: ("亿", "億"),
    9: ("b", "bn", "billion"),
    12: ("trillion",),
}
_SCALES = {word: 10**power for power, words in _POWERS_OF_TEN.items() for word in words}
_ANSWER_TAGS = re.compile(
    r"<((?:final[_ ]?)?answer)>(?P<tagged>(?:(?!<\1>).){0,2000}?)</\1>"
    r"|<\|begin_of_box\|>(?P<boxed>.{0,2000}?)<\|end_of_box\|>",
    re.DOTALL | re.IGNORECASE,
)

_DECIMAL = r"\d+(?:\.\d+)?"
_PART = rf"\s*(?:\{{\s*(-?{_DECIMAL})\s*\}}|(\d))"  # of a fraction: "{12}", or the 1 of "\frac12"
# Each is applied in turn, and leaves a plainer spelling of the same number.
_SPELLINGS = [
    (re.compile(pattern), plain)
    for pattern, plain in (
        (r"\{,\}|,\\!\s?", ","),
        (r"\\([$%])", r"\1"),
        (r"\\(?:text|mathrm)\{([KMB])\}", r" \1"),  # a unit, such as kelvin
        (r"\\(?:text|textbf|mathrm|mathbf|mbox)\s*\{([^{}]*)\}", r"\1"),
        (r"(?<=\d)(?:\$|\\\))(?= (?:thousand|[mb]illion|trillion))", ""),
        (r"\A\s*- (?=\d[\d.,/]*\s*\Z)", "-"),
        (r"\\[,;:! ]|~|[\xa0\u2009\u202f]", " "),
        (r"(?<!\d)\*\*|\*\*(?!\d)", ""),
        (r"(?<=\d),(?=\d{3}\})", ""),
        (r"(?<=\d)(?=\\[dt]?frac)", " "),
        (rf"\\[dt]?frac{_PART}{_PART}", r"\1\2/\3\4"),
        (r"(?<=\d) ?(?:\\times|\\cdot|[×x*]) ?10\^\{?\(?([-+]?\d{1,3})\)?\}?", r"e\1"),
        # The power of a unit is no number: "m^2", "cm3" or "^\circ".
        (r"(?<=[A-Za-z])\s?\^\{?-?\d\}?|\^\{?\\circ\}?", ""),
        (r"(\d ?(?:[cmk]?m|ft|in))[23]\b", r"\1"),
        # After a sum of money these are sizes, and elsewhere they are units.
        (r"([$€£]\d[\d.,]*) ?(?i:k)\b", r"\1k"),
        (r"([$€£]\d[\d.,]*) ?(?i:mm?)\b", r"\1M"),
        (r"([$€£]\d[\d.,]*)(?:b| B)\b", r"\1B"),
        (r"(?i)\bnegative (?=[$€£]?\d)", "-"),
    )
]
_TOKEN = re.compile(
    rf"""
    # These hold digits, but none of their parts is their value.
      (?P<other>
        \d{{1,4}}([-/.])\d\d?\2\d{{1,4}}(?!\d)                       # a date
      | \d+(?::\d+)+                                              # a time or a ratio
      | (?<![\d,])\d+,\d\d?(?![\d]|,\d)                           # "3,5" is one number or two
      | (?:\\sqrt|√|\\pi\s?/|π\s?/|\\[dt]?frac)[^\s=$]*           # a root, or another formula
      | {_DECIMAL}(?:/\d+)?\s?(?:\^|\\pi|π|\\sqrt|√|[⁰¹²³⁴-⁹])[^\s=$]*
      )
    # A sign, but not the dash in "5-10" or "A-1". Chinese and Japanese put no space before it.
    | (?P<minus>(?<![A-Za-z\d)%\u00c0-\u052f])[-−–][$€£¥]?)?
      (?:
        (?:(?P<whole>\d+)[ ])?(?P<top>{_DECIMAL})[ ]?/[ ]?(?P<bottom>-?{_DECIMAL})
      | (?P<digits>
          (?:\d{{1,3}}(?:,\d\d){{0,6}}(?:,\d{{3}})+(?!\d) | \d{{1,3}}(?:[ ]\d{{3}})+(?!\d) | \d+)
          (?:\.\d+)? (?:[eE][-+]?\d{{1,3}}\b)?
        | (?<![\w.])\.\d+
        )
      )
      (?:
        (?P<percent>[ ]?(?:%|per[ ]?cent\b))
      | (?P<scale>
          [kKMB]\b | [ ]?(?:百万|[千万亿億](?![克米瓦卡]))
        | [ -]{{0,2}}(?i:hundred|thousand|[mb]illion|trillion|[mb]n|lakh|crore)s?\b
        )
      )?
    """,
    re.VERBOSE,
)


class Numeral(NamedTuple):
    text: str
    value: Fraction | None  # None for a time, a date or a formula
    is_percentage: bool = False


def numerals_in(text: str) -> list[Numeral]:
    return [
        Numeral(m[0], _value(m), bool(m["percent"])) for m in _TOKEN.finditer(spelt_plainly(text))
    ]


def spelt_plainly(text: str) -> str:
    text = text.translate(FULL_WIDTH | INVISIBLE)
    text = re.sub(rf"\d{{{_MOST_CHARACTERS},}}", "0:0", text)  # as with a time, it has no value
    text = re.sub("[¼-¾⅐-⅞]", _as_plain_fraction, text)
    for spelling, plain in _SPELLINGS:
        text = spelling.sub(plain, text)
    return text


def last_tagged_answer(text: str) -> tuple[int, str] | None:
    """Returns the place and the content of the last `<answer>` tag, or the like, that has any."""
    for tags in reversed(list(_ANSWER_TAGS.finditer(text[-_TAIL:]))):
        content = (tags["tagged"] or tags["boxed"] or "").strip()
        if content:
            return max(len(text) - _TAIL, 0) + tags.start(), content
    return None


def last_box(text: str) -> tuple[int, str] | None:
    r"""Returns the place and the content of the last `\boxed{}` that has any."""
    for opening in reversed(list(re.finditer(r"\\(?:boxed|fbox|framebox)\s*\{", text))[-20:]):
        depth = 1
        rest = text[opening.end() : opening.end() + _LONGEST_BOX]
        for brace in re.finditer("[{}]", rest):
            depth += 1 if brace[0] == "{" else -1
            if depth == 0:
                break
        if depth == 0 and rest[: brace.start()].strip():
            return opening.start(), rest[: brace.start()]
    return None


def _value(token: re.Match[str]) -> Fraction | None:
    if token["other"] or len(token[0]) > _MOST_CHARACTERS:
        return None
    if token["digits"]:
        value = Fraction(Decimal(re.sub("[, ]", "", token["digits"])))
    else:
        top, bottom = Fraction(Decimal(token["top"])), Fraction(Decimal(token["bottom"]))
        if not bottom:
            return None
        value = top / bottom + int(token["whole"] or 0)
    if token["scale"]:
        value *= _SCALES[token["scale"].strip(" -").lower().removesuffix("s")]
    return -value if token["minus"] else value


def _as_plain_fraction(character: re.Match[str]) -> str:
    return " " + unicodedata.normalize("NFKC", character[0]).replace("\N{FRACTION SLASH}", "/")
