"""Helpers for text: making it safe to store and show, formatting it, and hashing it."""

import hashlib
import json
import re
from collections.abc import Sequence

CHARACTERS_PER_TOKEN = 4  # for estimates, where no tokenizer is at hand

# Control characters other than tab and newline, such as the escape in "\x1b[2J", and the Unicode
# characters that change the direction of text.
_CONTROL_CHARACTER = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"
# What CI runners take for a command in a job's output: "::error::" at the start of a line, and
# "##[error]", "##vso[" or "##teamcity[" anywhere.
_CI_COMMAND = re.compile(r"^[^\S\n]*(?=::.*::)|##\w*(?=\[)", re.MULTILINE)


def well_formed(text: str) -> str:
    """Replaces lone surrogates, which cannot be written to a file or a socket."""
    if text.isascii():
        return text
    # Decoding joins the surrogates that form a pair, and turns each lone one into U+FFFD.
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def printable(text: str) -> str:
    """Escapes control characters, so that they have no effect on a terminal or a page."""
    text = well_formed(text).replace("\r\n", "\n")
    return re.sub(_CONTROL_CHARACTER, _escape_match, text)


def without_ci_commands(text: str) -> str:
    """Puts a backslash into whatever a CI runner would obey, for text that goes to a terminal."""
    return _CI_COMMAND.sub(r"\g<0>\\", text)


def _escape_match(match: re.Match[str]) -> str:
    quoted = ascii(match[0])
    return quoted[1:-1]


def one_line(text: str, limit: int = 400) -> str:
    """Returns the text as one printable line, cut off after `limit` characters."""
    line = printable(" ".join(text.split()))
    if len(line) <= limit:
        return line
    return f"{line[:limit]}..."


def counted(number: int, noun: str) -> str:
    """Returns a phrase such as "1 item" or "1,200 items"."""
    if number == 1:
        return f"{number:,} {noun}"
    return f"{number:,} {noun}s"


def listed(names: Sequence[str], most: int = 5) -> str:
    """Returns the first few names, such as "a, b, c and 4 more"."""
    shown = ", ".join(names[:most])
    if len(names) > most:
        return f"{shown} and {len(names) - most:,} more"
    return shown


def dollars(cost: float) -> str:
    """Formats a cost, with more decimals for a small one."""
    if 0 < cost < 0.0001:
        return "under $0.0001"
    if 0 < cost < 0.1:
        return f"${cost:.4f}"
    return f"${cost:,.2f}"


def digest(content: object) -> str:
    """Returns a hash of JSON content that does not depend on the order of its keys."""
    serialised = json.dumps(content, sort_keys=True)
    return hashlib.sha256(serialised.encode()).hexdigest()


def common_start(first: str, second: str) -> str:
    length = 0
    for first_character, second_character in zip(first, second, strict=False):
        if first_character != second_character:
            break
        length += 1
    return first[:length]
