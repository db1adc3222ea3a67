"""Which address each role talks to, and with which credentials."""

import base64
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from urllib.parse import parse_qsl, unquote, urlsplit

from pytest_evalbench.settings import Settings

_OPENAI_URL = "https://api.openai.com/v1"
# These headers' values are also ordinary text in answers, which redacting would damage.
_PUBLIC_HEADERS = ("accept", "content-type", "http-referer", "referer", "user-agent", "x-title")
# Finds the lower-case name of a header or query parameter that holds a credential, such as "sig",
# "x-api-key" or "authorization".
_CREDENTIAL = re.compile(
    r"^(?:key|code|sig)$|(?:api|access|subscription|functions|virtual)[-_]?key|"
    r"auth|cookie|token$|secret|password|signature|credential"
)


@dataclass(frozen=True, repr=False)
class Access:
    """An endpoint's address, and the query and headers that go with every request to it."""

    url: str  # without a password or a query, so it is safe to show
    query: Mapping[str, str]
    headers: Mapping[str, str]
    separate: bool = False  # whether it is at another address than the model's
    through_responses: bool = False  # the user's URL ended in /responses, which `url` lacks

    def routing(self) -> dict[str, str]:
        """Returns what could select another model: the headers and the query, less credentials."""
        sdk_headers = {} if self.separate else _sdk_headers()
        sent = {**sdk_headers, **self.query, **self.headers}
        return {name: value for name, value in sent.items() if not _CREDENTIAL.search(name.lower())}


def public_url(url: str) -> str:
    """Returns the URL without its login, query and trailing slash, so that it is safe to show."""
    parts = urlsplit(url)
    _, _, host = parts.netloc.rpartition("@")
    return f"{parts.scheme}://{host}{parts.path}".rstrip("/")


def model_access(settings: Settings) -> Access | None:
    """Returns how to reach the model's endpoint, or `None` if no endpoint is given."""
    if settings.api_url:
        return _make_access(settings.api_url, settings.api_key, settings.header)
    if url_variable_is_empty():  # it was meant to name a server, whose key must not go to OpenAI
        return None
    # Only OpenAI's own variable says that OpenAI is meant; any other key could be anyone's.
    if settings.api_key and settings.api_key == _openai_key():
        return _make_access(_OPENAI_URL, settings.api_key, settings.header)
    return None


def url_variable_is_empty() -> bool:
    return os.environ.get("OPENAI_BASE_URL") == ""


def other_access(settings: Settings, role: str) -> Access | None:
    """Returns how to reach the judge or the model to beat, or `None` if no endpoint is given.

    It inherits the model's credentials only at the model's own URL.
    """
    url = getattr(settings, f"{role}_api_url")
    key = getattr(settings, f"{role}_api_key")
    headers = getattr(settings, f"{role}_header")
    model = model_access(settings)
    if model and (not url or _base_url(url) == model.url):
        own = _make_access(url or model.url, key, headers)
        query, headers = {**model.query, **own.query}, {**model.headers, **own.headers}
        return replace(own if url else model, query=query, headers=headers)
    if url:
        return replace(_make_access(url, key, headers), separate=True)
    return None


def secrets(settings: Settings) -> list[str]:
    """Returns every text in the settings that must not be shown. Some can be empty or repeated."""
    texts = [settings.api_key or "", settings.judge_api_key or "", settings.against_api_key or ""]
    accesses = [
        model_access(settings),
        other_access(settings, "judge"),
        other_access(settings, "against"),
    ]
    for access in accesses:
        if access:
            texts += _secrets_sent(access)
    for name, value in _sdk_headers().items():
        if _CREDENTIAL.search(name.lower()):
            texts += _tokens_in(value)
    for url in (settings.api_url, settings.judge_api_url, settings.against_api_url):
        if url:
            parts = urlsplit(url)
            password = parts.password or parts.username or ""
            texts += [password, unquote(password)]
    return texts


def _secrets_sent(access: Access) -> list[str]:
    texts = [value for name, value in access.query.items() if name != "api-version"]
    for name, value in access.headers.items():
        if name not in _PUBLIC_HEADERS:
            texts.append(value)
        if _CREDENTIAL.search(name) or re.match(r"(?i)bearer |basic ", value):
            texts += _tokens_in(value)
    return texts


def _tokens_in(credential: str) -> list[str]:
    """Returns the X of "Api-Key X", of "session=X; theme=dark" and of 'Token token="X"'."""
    without_scheme = re.sub(r"^[\w-]+\s+(?=\S)", "", credential.strip())
    tokens = [without_scheme]
    for part in re.split(r"[\s;,]+", without_scheme):
        _, _, content = part.partition("=")
        tokens.append(content.strip("\"'") if content.strip("=") else part)
    return tokens


def _make_access(url: str, key: str | None, extra_headers: Mapping[str, str]) -> Access:
    parts = urlsplit(url)
    headers = {}
    if parts.username or parts.password:
        login = unquote(f"{parts.username or ''}:{parts.password or ''}")
        encoded_login = base64.b64encode(login.encode()).decode()
        headers["authorization"] = f"Basic {encoded_login}"
    elif key:
        headers["authorization"] = f"Bearer {key}"
    for name, value in extra_headers.items():
        headers[name.lower()] = value
    query = dict(parse_qsl(parts.query))
    return Access(
        _base_url(url), query, headers, through_responses=_base_url(url) != public_url(url)
    )


def _base_url(url: str) -> str:
    return public_url(url).removesuffix("/responses")


def _sdk_headers() -> dict[str, str]:
    """Returns the headers that OpenAI's SDK reads from the environment, one NAME:VALUE a line."""
    headers = {}
    for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines():
        name, _, value = line.partition(":")
        headers[name.strip()] = value
    return headers


def _openai_key() -> str:
    return os.environ.get("OPENAI_API_KEY", "").strip()
