"""Reads the cells of a check on a choice: the options, and which of them is right."""

import re
from string import ascii_uppercase
from typing import Any

from pytest_evalbench.benchmarks.checks.common import quoted
from pytest_evalbench.benchmarks.checks.reading import FULL_WIDTH
from pytest_evalbench.datasets.cells import cell_text, structured
from pytest_evalbench.text import well_formed


def read_options(cell: Any) -> dict[str, str]:
    options = structured(cell) if isinstance(cell, str) else cell
    if not isinstance(options, list) or not 2 <= len(options) <= len(ascii_uppercase):
        raise ValueError(
            'its choices are not a list of 2 to 26 options, such as ["Oslo", "Bergen"]'
        )
    if any(isinstance(option, dict | list) for option in options):
        raise ValueError("one of its choices is not a text; put quotes around each")
    texts = [well_formed(cell_text(option)) for option in options]
    by_letter = dict(zip(ascii_uppercase, texts, strict=False))
    unlettered = {letter: _without_letter(letter, text) for letter, text in by_letter.items()}
    has_letters = all(unlettered[letter] not in ("", text) for letter, text in by_letter.items())
    return unlettered if has_letters else by_letter


def read_letter(cell: Any, letters: list[str] | None) -> str:
    """Returns the right option's letter. Without `letters`, the options are in the prompt."""
    typed = cell_text(cell).removesuffix(".0").strip("().").upper()
    if typed in (letters or list(ascii_uppercase)):
        return typed
    if letters is None:
        raise ValueError(
            f"{quoted(cell_text(cell))} is no letter; write the letter that the right option has "
            "in the prompt, or list the options in a column choices"
        )
    if typed.isascii() and typed.isdigit() and int(typed) < len(letters):
        return letters[int(typed)]
    raise ValueError(
        f"{quoted(cell_text(cell))} is none of its {len(letters)} choices; write a letter from "
        f"A to {letters[-1]}, or an index from 0 to {len(letters) - 1}"
    )


def _without_letter(letter: str, text: str) -> str:
    """Takes off a label such as "(A)", "A." or "a)"."""
    label = re.match(
        rf"\s*(?:[(\[]{letter}[)\]]\.?|{letter}(?: ?[).:、]| [-–] ))\s*",
        text.translate(FULL_WIDTH),
        re.I,
    )
    return text[label.end() :] if label else text
