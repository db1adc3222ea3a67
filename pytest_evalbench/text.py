"""Makes other people's text safe to store and to show."""

import hashlib
import json
import re
from collections.abc import Iterable

_REDACTED = "[redacted]"


def well_formed(text: str) -> str:
    """Replaces lone surrogates, which no file or socket can take."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def printable(text: str) -> str:
    """Spells out control characters, so that they have no effect on a terminal or a page."""
    controls = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"
    lines = well_formed(text).replace("\r\n", "\n")
    return re.sub(controls, lambda match: ascii(match[0])[1:-1], lines)


def one_line(text: str, limit: int = 400) -> str:
    line = printable(" ".join(text.split()))
    return line if len(line) <= limit else f"{line[:limit]}..."


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def dollars(cost: float) -> str:
    if 0 < cost < 0.0001:
        return "under $0.0001"
    return f"${cost:.4f}" if 0 < cost < 0.1 else f"${cost:,.2f}"


def digest(content: object) -> str:
    """A hash of JSON content, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


class Redactor:
    """Removes keys, passwords and header values from what an endpoint or an app sends back."""

    def __init__(self, secrets: Iterable[str]) -> None:
        longest_first = sorted({secret for secret in secrets if secret}, key=len, reverse=True)
        self._patterns = {secret: _spellings(secret) for secret in longest_first}

    def text(self, text: str) -> str:
        for secret, pattern in self._patterns.items():
            # A short secret such as `x` is also a part of ordinary words.
            text = re.sub(pattern if len(secret) >= 8 else rf"\b{pattern}\b", _REDACTED, text)
        return printable(text)

    def message(self, text: str) -> str:
        return one_line(self.text(text))

    def reply(self, text: str) -> str:
        """Spares a placeholder key such as `anything`: cutting that word would change a score."""
        for secret, pattern in self._patterns.items():
            if len(secret) >= 12 or (len(secret) >= 8 and not secret.isalpha()):
                text = re.sub(pattern, _REDACTED, text)
        return well_formed(text)


def _spellings(secret: str) -> str:
    """A pattern for the secret as it is, percent-encoded or JSON-escaped, once or twice."""

    def spelt(character: str) -> str:
        if character.isascii() and character.isalnum():
            return character
        encoded = "".join(f"%(?:25)?{byte:02x}" for byte in character.encode(errors="replace"))
        escaped = rf"\\{{1,2}}u{ord(character):04x}|\\{{0,3}}{re.escape(character)}"
        return rf"(?i:{encoded}|{escaped}{'|[+]' * (character == ' ')})"

    return "".join(map(spelt, secret))
