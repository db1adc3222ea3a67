"""Keeps keys, passwords and header values out of all that is stored, shown or sent elsewhere."""

import hashlib
import re
from collections.abc import Callable, Iterable
from dataclasses import is_dataclass
from typing import Any, TypeVar

from pytest_evalbench.text import one_line, printable, well_formed

T = TypeVar("T")

_REDACTED = "[redacted]"
_SHORT_SECRET_LENGTH = 8  # a secret below this length can be a part of an ordinary word
_LONG_SECRET_LENGTH = 12  # a secret of this length is unlikely to be a word, even if all letters
_SHORTEST_FRAGMENT = 6  # of a secret that was cut where a long text was shortened
_ELLIPSIS = re.compile(r" ?\.\.\. ?")
_SEALED = re.compile(r"\[sealed:((?:[0-9a-f]{2})+)\]")
_PROOF = b"\0\0"  # what a sealed text starts with, once the right secret has opened it
_IDENTIFIERS = ("id", "copy_of", "content_hash", "status")  # fields that must stay as they are


class Redactor:
    """Removes keys, passwords and header values from what an endpoint or an app sends back."""

    def __init__(self, secrets: Iterable[str]) -> None:
        distinct = {secret for secret in secrets if secret}
        longest_first = sorted(distinct, key=len, reverse=True)
        self._patterns = {secret: _secret_pattern(secret) for secret in longest_first}
        self._unmistakable = {
            secret: re.compile(pattern)
            for secret, pattern in self._patterns.items()
            if not _could_be_ordinary_text(secret)
        }

    def redact(self, text: str) -> str:
        """Returns the text in printable form, with every secret removed."""
        for secret, pattern in self._patterns.items():
            if len(secret) < _SHORT_SECRET_LENGTH:
                # A short secret such as `x` is also a part of ordinary words.
                pattern = rf"\b{pattern}\b"
            text = re.sub(pattern, _REDACTED, text)
        return printable(self._without_fragments(text))

    def redact_to_line(self, text: str) -> str:
        """Returns the text as one line, with every secret removed."""
        return one_line(self.redact(text))

    def redact_reply(self, text: str) -> str:
        """Removes secrets from a model's reply, except those that could be ordinary words.

        A placeholder key such as `anything` stays, since cutting that word would garble answers.
        """
        for pattern in self._unmistakable.values():
            text = pattern.sub(_REDACTED, text)
        return well_formed(self._without_fragments(text))

    def redact_all(self, value: T) -> T:
        """Does so to each text in a record or a JSON value."""
        return with_texts_changed(value, self.redact_reply) if self._unmistakable else value

    def seal(self, value: T) -> T:
        """Like `redact_all`, but so that whoever has the secrets can `unseal` the value again."""
        return with_texts_changed(value, self._sealed) if self._unmistakable else value

    def unseal(self, value: T) -> T | None:
        """Returns the value as it was, or `None` if it holds a secret that this run lacks."""
        try:
            return with_texts_changed(value, lambda text: _SEALED.sub(self._opened, text))
        except LookupError:
            return None

    def _sealed(self, text: str) -> str:
        for secret, pattern in self._unmistakable.items():
            for spelling in set(pattern.findall(text)):
                sealed = _enciphered(_PROOF + spelling.encode(), secret)
                text = text.replace(spelling, f"[sealed:{sealed.hex()}]")
        return text

    def _opened(self, sealed: re.Match[str]) -> str:
        for secret in self._unmistakable:
            opened = _enciphered(bytes.fromhex(sealed[1]), secret)
            spelling = opened.removeprefix(_PROOF).decode(errors="replace")
            if opened.startswith(_PROOF) and self._unmistakable[secret].fullmatch(spelling):
                return spelling
        raise LookupError(sealed[0])

    def _without_fragments(self, text: str) -> str:
        """Removes the start of a secret before "...", and the end of one after it."""
        if "..." not in text:
            return text
        for secret in self._unmistakable:
            if secret[:_SHORTEST_FRAGMENT] not in text and secret[-_SHORTEST_FRAGMENT:] not in text:
                continue
            for length in range(len(secret) - 1, _SHORTEST_FRAGMENT - 1, -1):
                for dots in set(_ELLIPSIS.findall(text)):
                    text = text.replace(secret[:length] + dots, _REDACTED + dots)
                    text = text.replace(dots + secret[-length:], dots + _REDACTED)
        return text


def with_texts_changed(value: T, change: Callable[[str], str]) -> T:
    """Returns a copy of a record or a JSON value in which `change` has had each text."""
    changed: Any = value
    if isinstance(value, str):
        changed = change(value)
    elif type(value) in (list, tuple) and isinstance(value, list | tuple):
        changed = type(value)(with_texts_changed(member, change) for member in value)
    elif isinstance(value, dict):
        changed = dict(with_texts_changed(entry, change) for entry in value.items())
    elif is_dataclass(value):
        changed = object.__new__(type(value))
        for name, member in vars(value).items():
            is_kept = not member or name in _IDENTIFIERS
            vars(changed)[name] = member if is_kept else with_texts_changed(member, change)
    result: T = changed
    return result


def _enciphered(content: bytes, secret: str) -> bytes:
    """Doing this twice gives the content back."""
    stream = hashlib.shake_256(secret.encode()).digest(len(content))
    return bytes(first ^ second for first, second in zip(content, stream, strict=True))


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
