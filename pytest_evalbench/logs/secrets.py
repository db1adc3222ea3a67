"""Finds the secrets in a log's settings, and keeps them and their like out of the result."""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from pytest_evalbench.redaction import Redactor
from pytest_evalbench.text import one_line

_SECRET_NAME = re.compile(
    r"^(?:key|code|sig)$|[-_]key$|apikey|auth(?!or$)|cookie|secret|passw|signature|credential|"
    r"^(?!(?:\w+_)?(?:[be]os|pad|unk|end|start|prefix)_token$).*token$",
    re.IGNORECASE,
)
_ASSIGNMENT = re.compile(r"([\w-]+)=([^,&\s]+)")  # in a URL's query, or in "model=m,api_key=k"
_LOGIN = re.compile(r"(?<=://)[^/@\s]+(?=@)")
# Tools mask the key in their settings, and then quote a server that repeats it.
_LIKE_A_SECRET = re.compile(
    rf"{_LOGIN.pattern}|(?<=[?&])[\w-]+=[^&\s'\"]+|\b(?:sk|hf|gsk|xai)[-_][\w-]{{8,}}|"
    r"(?i:\b(?:bearer|api.?key|token)\b(?: provided)?\W{1,6}(?=\S*\d)[\w.~+/=-]{8,})"
)
_LONGEST_REMARK = 400


class Scrubber:
    def __init__(self, settings: Any) -> None:
        self._redactor = Redactor(_secrets_in(settings, ""))

    def content(self, text: str) -> str:
        """Cleans a prompt or an answer, in which anything but a known secret must stay."""
        return self._redactor.redact_reply(text)

    def remark(self, text: str) -> str:
        """Cleans a name or an error. The end of a long error has its cause."""
        line = " ".join(_LIKE_A_SECRET.sub("[redacted]", self.content(text)).split())
        return one_line(
            line if len(line) <= _LONGEST_REMARK else f"...{line[3 - _LONGEST_REMARK :]}"
        )


def _secrets_in(value: Any, name: str) -> Iterator[str]:
    if isinstance(value, dict):
        for key, member in value.items():
            # As in a live run, the value of any header may be a secret.
            yield from _secrets_in(member, "secret" if name.endswith("headers") else str(key))
    elif isinstance(value, list):
        for member in value:
            yield from _secrets_in(member, name)
    elif isinstance(value, str):
        if _SECRET_NAME.search(name) and value.strip("* "):
            yield from (value, value.split()[-1])  # "Bearer KEY"
        for key, assigned in _ASSIGNMENT.findall(value):
            if _SECRET_NAME.search(key):
                yield from (assigned, unquote(assigned))
        for login in _LOGIN.findall(value):
            yield login.rpartition(":")[2]
