"""Helpers for text: making it safe to store and show, removing secrets, formatting, hashing."""

import hashlib
import json
import re
from collections.abc import Iterable, Sequence
from typing import Any

CHARACTERS_PER_TOKEN = 4  # for estimates, where no tokenizer is at hand

_REDACTED = "[redacted]"
_SHORT_SECRET_LENGTH = 8  # a secret below this length can be a part of an ordinary word
_LONG_SECRET_LENGTH = 12  # a secret of this length is unlikely to be a word, even if all letters

# Control characters other than tab and newline, such as the escape in "\x1b[2J", and the Unicode
# characters that change the direction of text.
_CONTROL_CHARACTER = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"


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


class Redactor:
    """Removes keys, passwords and header values from what an endpoint or an app sends back."""

    def __init__(self, secrets: Iterable[str]) -> None:
        distinct = {secret for secret in secrets if secret}
        longest_first = sorted(distinct, key=len, reverse=True)
        self._patterns = {secret: _secret_pattern(secret) for secret in longest_first}

    def redact(self, text: str) -> str:
        """Returns the text in printable form, with every secret removed."""
        for secret, pattern in self._patterns.items():
            if len(secret) < _SHORT_SECRET_LENGTH:
                # A short secret such as `x` is also a part of ordinary words.
                pattern = rf"\b{pattern}\b"
            text = re.sub(pattern, _REDACTED, text)
        return printable(text)

    def redact_to_line(self, text: str) -> str:
        """Returns the text as one line, with every secret removed."""
        return one_line(self.redact(text))

    def redact_reply(self, text: str) -> str:
        """Removes secrets from a model's reply, except those that could be ordinary words.

        A placeholder key such as `anything` stays, since cutting that word would change a score.
        """
        for secret, pattern in self._patterns.items():
            if not _could_be_ordinary_text(secret):
                text = re.sub(pattern, _REDACTED, text)
        return well_formed(text)

    def redact_json(self, value: Any) -> Any:
        """Removes secrets from each text in a JSON value, as `redact_reply` does."""
        if isinstance(value, dict):
            return {self.redact_json(key): self.redact_json(each) for key, each in value.items()}
        if isinstance(value, list | tuple):
            return [self.redact_json(member) for member in value]
        return self.redact_reply(value) if isinstance(value, str) else value


def _could_be_ordinary_text(secret: str) -> bool:
    if secret.isalpha():
        return len(secret) < _LONG_SECRET_LENGTH
    return len(secret) < _SHORT_SECRET_LENGTH


def _secret_pattern(secret: str) -> str:
    """Returns a pattern for the secret as it is, percent-encoded or JSON-escaped, once or twice."""
    return "".join(_character_pattern(character) for character in secret)


def _character_pattern(character: str) -> str:
    if character.isascii() and character.isalnum():
        return character
    utf8 = character.encode(errors="replace")
    spellings = [
        "".join(f"%(?:25)?{byte:02x}" for byte in utf8),  # "/" as %2f or %252f
        rf"\\{{1,2}}u{ord(character):04x}",  # "/" as \u002f or \\u002f
        rf"\\{{0,3}}{re.escape(character)}",  # "/" as itself, \/ or (escaped twice) \\\/
    ]
    if character == " ":
        spellings.append("[+]")  # as in a URL's query
    return f"(?i:{'|'.join(spellings)})"
