"""Which address each role talks to, and with which credentials."""

import base64
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from urllib.parse import parse_qsl, unquote, urlsplit

from pytest_evalbench.settings import Settings

_OPENAI_URL = "https://api.openai.com/v1"
# Their values are also ordinary text in answers, which redacting would damage.
_PUBLIC_HEADERS = ("accept", "content-type", "http-referer", "referer", "user-agent", "x-title")


@dataclass(frozen=True, repr=False)
class Access:
    url: str  # without a password or a query, so it is safe to show
    query: Mapping[str, str]
    headers: Mapping[str, str]
    separate: bool = False  # a judge with an address of its own


def public_url(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}".rstrip("/")


def model_access(settings: Settings) -> Access | None:
    url = settings.api_url
    # Only OpenAI's own variable says that OpenAI is meant; any other key could be anyone's.
    if not url and settings.api_key and settings.api_key == _openai_key():
        url = _OPENAI_URL
    return _access(url, settings.api_key, settings.header) if url else None


def judge_access(settings: Settings) -> Access | None:
    shared, own_url = model_access(settings), settings.judge_api_url
    if shared and (not own_url or public_url(own_url) == shared.url):
        own = _access(own_url or shared.url, settings.judge_api_key, settings.judge_header)
        return Access(shared.url, {**shared.query, **own.query}, {**shared.headers, **own.headers})
    if not own_url:
        return None
    return replace(_access(own_url, settings.judge_api_key, settings.judge_header), separate=True)


def secrets(settings: Settings) -> list[str]:
    found = [settings.api_key or "", settings.judge_api_key or ""]
    for access in filter(None, (model_access(settings), judge_access(settings))):
        found += [value for name, value in access.query.items() if name != "api-version"]
        for value in (v for name, v in access.headers.items() if name not in _PUBLIC_HEADERS):
            found += [value, value.removeprefix("Bearer ").removeprefix("Basic ")]
    for url in filter(None, (settings.api_url, settings.judge_api_url)):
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
