"""Reduces a text to what a person reads in it, in time linear in its length."""

import re
import unicodedata

FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}  # to their ASCII forms
INVISIBLE = dict.fromkeys(map(ord, "\u00ad\u200b\u200c\u200d\u200e\u200f\u2060\ufeff"))

_NO_BREAK_SPACES = str.maketrans("\xa0\u202f", "  ")
_LOOK_ALIKES = {
    **FULL_WIDTH,
    **INVISIBLE,
    **dict.fromkeys(map(ord, "\u2018\u2019\u201a\u02bc"), "'"),
    **dict.fromkeys(map(ord, "\u201c\u201d\u201e"), '"'),
    **dict.fromkeys(map(ord, "\u2010\u2011\u2012\u2013\u2212"), "-"),  # but not the em dash
    **dict.fromkeys((*range(0x2000, 0x200B), 0x3000), " "),
    0x2026: "...",
}
_MARKED_UP = (
    re.compile(r"(?<![\w*])\*(?=\S)([^*\n]{1,500})(?<=\S)\*(?![\w*])"),
    re.compile(r"(?<![\d*])\*\*\*?(?=\S)([^*\n]{1,500})(?<=\S)\*\*\*?"),  # but not 2**3**4
    re.compile(r"(?<!\w)__?(?=\S)([^_\n]{1,500})(?<=\S)__?(?!\w)"),
    re.compile(r"(?<!`)`([^`\n]{1,500})`(?!`)"),
    re.compile(r"\\([_*#$%&.!()\[\]-])"),  # Markdown's escapes
)


def caseless(text: str) -> str:
    text = text.replace("\r\n", "\n").translate(_NO_BREAK_SPACES)
    return unicodedata.normalize("NFC", text.casefold())


def folded(text: str) -> str:
    """Also removes the differences of typography, such as between straight and curly quotes."""
    return caseless(text).translate(_LOOK_ALIKES)


def without_markup(text: str) -> str:
    """Removes the marks of bold, italics and inline code, and doubled spaces."""
    for pattern in _MARKED_UP:
        text = pattern.sub(r"\1", text)
    return re.sub(r"[ \t]{2,}", " ", text)
