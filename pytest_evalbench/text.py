"""Makes other people's text safe to store and to show."""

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


class Redactor:
    """Removes keys, passwords and header values from what an endpoint or an app sends back."""

    def __init__(self, secrets: Iterable[str]) -> None:
        self._secrets = sorted({secret for secret in secrets if secret}, key=len, reverse=True)

    def message(self, text: str) -> str:
        for secret in self._secrets:
            # A short secret such as `x` is also a part of ordinary words.
            pattern = re.escape(secret) if len(secret) >= 8 else rf"\b{re.escape(secret)}\b"
            text = re.sub(pattern, _REDACTED, text)
        return one_line(text)

    def reply(self, text: str) -> str:
        """Spares a placeholder key such as `anything`: cutting that word would change a score."""
        for secret in self._secrets:
            if len(secret) >= 12 or (len(secret) >= 8 and not secret.isalpha()):
                text = text.replace(secret, _REDACTED)
        return well_formed(text)
