"""A model at an OpenAI-compatible endpoint."""

import asyncio
import contextlib
import json
import logging
import os
import time
import urllib.request
from collections.abc import AsyncIterator, Awaitable
from dataclasses import replace
from datetime import date
from functools import partial
from importlib import import_module
from typing import Any

import aiohttp
import openai

from pytest_evalbench.errors import UsageError
from pytest_evalbench.models.base import Fault, Request, timeout_fault
from pytest_evalbench.models.endpoint import responses, rules, stream, wire
from pytest_evalbench.models.tool_calls import as_chat_tool
from pytest_evalbench.records import Reply
from pytest_evalbench.settings.access import Access

# The SDK takes and gives objects of the HTTP library that it is built on, httpx or httpx2.
_http: Any = import_module(type(openai.DEFAULT_CONNECTION_LIMITS).__module__.partition(".")[0])

_RESPONSES = "/responses"
_MAX_ERROR_BYTES = 2**16
_CONNECT_SECONDS = 30
_PROXY_LOGIN_STATUS = 407
_HARMLESS_HEADERS = {"accept", "content-type", "user-agent"}


class Endpoint:
    """Sends requests to one address, through a connection pool that all roles there share."""

    def __init__(self, access: Access) -> None:
        self._sdk = openai.AsyncOpenAI(
            base_url=access.url,
            api_key="none",  # or the SDK would take OPENAI_API_KEY, whatever the address
            max_retries=0,
            timeout=_http.Timeout(None, connect=_CONNECT_SECONDS),
            http_client=_http_client(access.url),
        )
        # These would log each request's address and headers, with any key in them.
        for logger in (_http.__name__, "openai._base_client"):
            logging.getLogger(logger).setLevel(logging.WARNING)
        self._sdk_spellings = {name.lower(): name for name in self._sdk.default_headers}
        self._withheld_headers = dict.fromkeys(self._unwanted_headers(access), openai.omit)

    async def complete(self, access: Access, model: str, request: Request) -> Reply:
        """Asks for one reply. Raises a `Fault` if that fails."""
        if access.through_responses or request.through_responses:
            responses.validate_address(access.url)
            path, body = _RESPONSES, responses.body_of(model, request)
            read = partial(
                stream.read_reply,
                new_stream=partial(responses.ResponseStream, request.cap),
                read_whole=partial(responses.read_response, cap=request.cap),
            )
        else:
            path, body = "/chat/completions", _chat_body(model, request)
            read = partial(
                stream.read_reply, new_stream=stream.Stream, read_whole=wire.read_completion
            )

        started = time.perf_counter()
        # The raw response, because the SDK's own reading lets broken replies through.
        pending = self._sdk.post(
            access.url + path,  # whole, or the SDK would parse it three times
            body=body,
            **self._raw_response_arguments(access),
        )
        async with _response_body(pending, request.timeout) as chunks:
            reply = await read(chunks)
        return replace(reply, latency=time.perf_counter() - started)

    async def model_names(self, access: Access, timeout: float) -> list[str]:
        """Returns the names of the models that the endpoint lists, or raises a `Fault`."""
        pending = self._sdk.get("/models", **self._raw_response_arguments(access))
        async with _response_body(pending, timeout) as chunks:
            body = await _read_at_most(chunks, stream.MAX_BODY_BYTES)
        try:
            listing = json.loads(body)
            models = listing if isinstance(listing, list) else listing["data"]
            return [str(model["id"]) for model in models if not _is_shut_down(model)]
        except (ValueError, LookupError, TypeError, RecursionError):
            raise Fault("rejected", "the answer is not a list of models") from None

    async def close(self) -> None:
        await self._sdk.close()

    def _unwanted_headers(self, access: Access) -> list[str]:
        """Returns the names of the SDK's own headers that must not be sent.

        Its telemetry costs time in every request. Its headers from OPENAI_* variables are meant
        for the model's address only.
        """
        unwanted = []
        for name in self._sdk_spellings.keys() - _HARMLESS_HEADERS:
            if access.separate or name.startswith("x-stainless"):
                unwanted.append(name)
        unwanted.append("x-stainless-retry-count")
        return unwanted

    def _raw_response_arguments(self, access: Access) -> dict[str, Any]:
        """Returns the arguments that make the SDK send our headers and not read the response."""
        headers: dict[str, Any] = {
            **self._withheld_headers,
            "authorization": openai.omit,
            **access.headers,
        }
        # A header replaces one of the SDK's only if it is spelt the same.
        spelt = {self._sdk_spellings.get(name, name.title()): headers[name] for name in headers}
        return {
            "options": {"headers": spelt, "params": access.query},
            "cast_to": _http.Response,
            "stream": True,
            "stream_cls": openai.AsyncStream[Any],
        }


class EndpointModel:
    """One named model at an endpoint."""

    def __init__(self, endpoint: Endpoint, access: Access, name: str) -> None:
        self._endpoint = endpoint
        self._access = access
        self._name = name

    async def complete(self, request: Request) -> Reply:
        return await self._endpoint.complete(self._access, self._name, request)

    async def close(self) -> None:
        await self._endpoint.close()


class _Refused(openai.OpenAIError):
    """Carries a fault out through the SDK."""

    def __init__(self, fault: Fault) -> None:
        super().__init__(fault)
        self.fault = fault


def _chat_body(model: str, request: Request) -> dict[str, Any]:
    # Some servers stream unless they are told not to.
    body = {"stream": False, **request.parameters, "model": model, "messages": request.messages}
    if isinstance(body.get("tools"), list):
        body["tools"] = [as_chat_tool(tool) for tool in request.parameters["tools"]]
    return body


def _is_shut_down(model: Any) -> bool:
    """Says whether a listed model is past the last day that OpenAI's list gives for it."""
    last_day = wire.as_object(model).get("shutdown_date")
    return isinstance(last_day, str) and last_day < date.today().isoformat()


def _http_client(url: str) -> Any:
    """Returns an HTTP client for an address. Raises if its proxy or certificates are unusable."""
    address = _http.URL(url)
    proxy = _proxy_for(address)
    if proxy and proxy.lower().startswith("socks"):
        raise UsageError(
            f"{url}: a SOCKS proxy is set in ALL_PROXY or {address.scheme.upper()}_PROXY, and only "
            f"an HTTP proxy can be used; unset it, or add {address.host} to NO_PROXY"
        )
    if proxy and "://" not in proxy:
        proxy = f"http://{proxy}"
    try:
        # Reading the certificates is a tenth of the start-up, and http:// needs none.
        verify = _http.create_ssl_context() if address.scheme == "https" else False
        return openai.DefaultAioHttpClient(
            follow_redirects=False,
            limits=_http.Limits(max_connections=0),  # no cap: the Limiter keeps that
            verify=verify,
            trust_env=False,  # or a proxy that is meant for other addresses could fail this one
            proxy=proxy,
            event_hooks={"response": [_raise_for_error]},
        )
    except OSError as error:
        file = os.environ.get("SSL_CERT_FILE")
        raise UsageError(f"SSL_CERT_FILE: cannot read {file}: {error.strerror}") from None
    except (ValueError, _http.InvalidURL):  # its message could repeat a password
        raise UsageError(
            f"{address.scheme.upper()}_PROXY or ALL_PROXY is no HTTP address; "
            "set it to one such as http://HOST:PORT, or unset it"
        ) from None


def _proxy_for(address: Any) -> str | None:
    """Returns the proxy that the environment sets for an address, if any."""
    if urllib.request.proxy_bypass(address.netloc.decode()):
        return None
    proxies = urllib.request.getproxies()
    return proxies.get(address.scheme) or proxies.get("all")


async def _raise_for_error(response: Any) -> None:
    """Raises `_Refused` if a response is an error.

    The SDK would read the error's body to its end, and some bodies never end.
    """
    if response.is_success:
        return
    start = await _read_at_most(response.aiter_bytes(), _MAX_ERROR_BYTES)
    text = start.decode(errors="replace")
    body: object = text
    with contextlib.suppress(ValueError, RecursionError):
        body = json.loads(text.strip().removeprefix("data:"))
    through_responses = response.request.url.path.endswith(_RESPONSES)
    raise _Refused(
        wire.read_error(response.status_code, body, response.headers, None, through_responses)
    )


async def _read_at_most(chunks: AsyncIterator[bytes], limit: int) -> bytearray:
    body = bytearray()
    async for chunk in chunks:
        body += chunk[: limit - len(body)]
        if len(body) >= limit:
            break
    return body


@contextlib.asynccontextmanager
async def _response_body(
    pending: Awaitable[Any], timeout: float
) -> AsyncIterator[AsyncIterator[bytes]]:
    """Awaits a response and provides its body's chunks, turning any failure into a `Fault`.

    The timeout covers the reading of the body too.
    """
    try:
        async with asyncio.timeout(timeout), contextlib.aclosing(await pending) as response:
            yield response.aiter_bytes()
    except (openai.OpenAIError, _http.HTTPError, aiohttp.ClientError) as error:
        raise _fault_from(error) from None
    except TimeoutError:
        raise timeout_fault(timeout) from None


def _fault_from(error: BaseException) -> Fault:
    """Returns the fault for a refusal, or for a connection that could not be made or that broke."""
    for raised in (error, error.__cause__):  # the SDK may have wrapped it
        if isinstance(raised, _Refused):
            return raised.fault
    # The SDK calls a refused connection a timeout; the transport's own error tells them apart.
    while error.__cause__ and not isinstance(error, aiohttp.ClientError):
        error = error.__cause__
    if isinstance(error, aiohttp.ClientHttpProxyError) and error.status == _PROXY_LOGIN_STATUS:
        return wire.read_error(error.status, error.message, {})
    name = type(error).__name__
    reason = str(getattr(error, "os_error", ""))
    rule = rules.first_fit(rules.CONNECTIONS, f"{name} {reason}") or rules.CONNECTIONS[-1]
    return Fault(rule.kind, rule.cause, reason or name, rule.advice)
