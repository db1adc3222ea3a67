"""Keeps a text as it is on its way through a spreadsheet program.

Such a program runs a cell that looks like a formula, and rewrites one that looks like a number, a
date or a truth value. An apostrophe in front prevents both. Some programs then drop it, and others
keep it, so a reader must take either.
"""

import re

FORMULA_STARTS = ("=", "+", "-", "@")
_TRUTH_VALUES = ("true", "false")
_LONGEST_VALUE = 30  # characters
# Such as "007", "1/2", "50%", "1e5", "3 May" or "9:30 pm": digits, with one word at most.
_VALUE = re.compile(r"(?=.*\d)[\d\W]*[A-Za-z]{0,9}[\d\W]*")


def guarded(text: str) -> str:
    return f"'{text}" if _needs_guard(text) else text


def unguarded(cell: str) -> str:
    return cell.removeprefix("'") if _needs_guard(cell) else cell


def _needs_guard(text: str) -> bool:
    # Apostrophes are ignored, so that a text that has one of its own keeps it.
    bare = text.lstrip("'").rstrip()
    if bare[:1].isspace():  # readers of CSV drop it, and in code it is an indent
        return True
    if bare.startswith(FORMULA_STARTS) or bare.lower() in _TRUTH_VALUES:
        return True
    return len(bare) <= _LONGEST_VALUE and _VALUE.fullmatch(bare) is not None
