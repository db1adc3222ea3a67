"""Which address each role talks to, and with which credentials."""

import base64
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from urllib.parse import parse_qsl, unquote, urlsplit

from pytest_evalbench.settings import Settings

_OPENAI_URL = "https://api.openai.com/v1"
# Their values are also ordinary text in answers, which redacting would damage.
_PUBLIC_HEADERS = ("accept", "content-type", "http-referer", "referer", "user-agent", "x-title")
_CREDENTIAL = re.compile(
    r"^(?:key|code|sig)$|(?:api|access|subscription|functions|virtual)[-_]?key|"
    r"auth|cookie|token$|secret|password|signature|credential"
)


@dataclass(frozen=True, repr=False)
class Access:
    url: str  # without a password or a query, so it is safe to show
    query: Mapping[str, str]
    headers: Mapping[str, str]
    separate: bool = False  # at another address than the model's

    def routing(self) -> dict[str, str]:
        """The headers and the query, less the credentials: what could choose another model."""
        custom = "" if self.separate else os.environ.get("OPENAI_CUSTOM_HEADERS", "")
        from_sdk = {n.strip(): v for n, _, v in (x.partition(":") for x in custom.splitlines())}
        sent = {**from_sdk, **self.query, **self.headers}
        return {name: value for name, value in sent.items() if not _CREDENTIAL.search(name.lower())}


def public_url(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}".rstrip("/")


def model_access(settings: Settings) -> Access | None:
    url = settings.api_url
    # Only OpenAI's own variable says that OpenAI is meant; any other key could be anyone's.
    if not url and settings.api_key and settings.api_key == _openai_key():
        url = _OPENAI_URL
    return _access(url, settings.api_key, settings.header) if url else None


def other_access(settings: Settings, role: str) -> Access | None:
    """For the judge or the model to beat: the model's credentials go to the model's URL alone."""
    shared = model_access(settings)
    url, key, headers = (getattr(settings, f"{role}_{n}") for n in ("api_url", "api_key", "header"))
    if shared and (not url or public_url(url) == shared.url):
        own = _access(url or shared.url, key, headers)
        return Access(shared.url, {**shared.query, **own.query}, {**shared.headers, **own.headers})
    return replace(_access(url, key, headers), separate=True) if url else None


def secrets(settings: Settings) -> list[str]:
    found = [settings.api_key or "", settings.judge_api_key or "", settings.against_api_key or ""]
    others = (other_access(settings, role) for role in ("judge", "against"))
    for access in filter(None, (model_access(settings), *others)):
        found += [value for name, value in access.query.items() if name != "api-version"]
        for value in (v for name, v in access.headers.items() if name not in _PUBLIC_HEADERS):
            found += [value, value.removeprefix("Bearer ").removeprefix("Basic ")]
    for url in filter(None, (settings.api_url, settings.judge_api_url, settings.against_api_url)):
        parts = urlsplit(url)
        password = parts.password or parts.username or ""
        found += [password, unquote(password)]
    return found


def _access(url: str, key: str | None, extra: Mapping[str, str]) -> Access:
    parts = urlsplit(url)
    headers = {"authorization": f"Bearer {key}"} if key else {}
    if parts.username or parts.password:
        login = unquote(f"{parts.username or ''}:{parts.password or ''}")
        headers["authorization"] = f"Basic {base64.b64encode(login.encode()).decode()}"
    headers |= {name.lower(): value for name, value in extra.items()}
    return Access(public_url(url), dict(parse_qsl(parts.query)), headers)


def _openai_key() -> str:
    return os.environ.get("OPENAI_API_KEY", "").strip()
