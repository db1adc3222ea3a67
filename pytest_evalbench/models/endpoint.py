"""A model at an OpenAI-compatible endpoint."""

import contextlib
import json
import logging
from collections.abc import Awaitable
from typing import Any

import aiohttp
import httpx2
import openai

from pytest_evalbench.models import wire
from pytest_evalbench.models.base import MAX_REPLY_BYTES, Fault, Request, reply_too_long
from pytest_evalbench.results import Reply
from pytest_evalbench.settings.access import Access

# JSON can spell one byte of a reply in six, and reasoning comes on top.
_MAX_BODY_BYTES = 16 * MAX_REPLY_BYTES
_CONNECT_SECONDS = 30
_HARMLESS_HEADERS = {"accept", "content-type", "user-agent"}


class Endpoint:
    """One connection pool, which the model and the judge share where they share an address."""

    def __init__(self, access: Access) -> None:
        self._sdk = openai.AsyncOpenAI(
            base_url=access.url,
            api_key="none",  # or the SDK would take OPENAI_API_KEY, whatever the address
            max_retries=0,
            timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),
            http_client=openai.DefaultAioHttpClient(
                follow_redirects=False,
                limits=httpx2.Limits(max_connections=0),  # no cap: the Limiter keeps that
                # Reading the certificates is a tenth of the start-up, and http:// needs none.
                verify=access.url.startswith("https:"),
            ),
        )
        logging.getLogger("httpx2").setLevel(logging.WARNING)  # it logs URLs, with any key in them
        # The SDK's telemetry costs time in every request. Its headers from OPENAI_* variables are
        # meant for the model's address.
        defaults = {name.lower() for name in self._sdk.default_headers} - _HARMLESS_HEADERS
        unwanted = [name for name in defaults if access.separate or name.startswith("x-stainless")]
        self._withheld = dict.fromkeys([*unwanted, "x-stainless-retry-count"], openai.omit)

    def model(self, access: Access, name: str) -> "EndpointModel":
        return EndpointModel(self, access, name)

    async def complete(self, access: Access, model: str, request: Request) -> Reply:
        body = {**request.parameters, "model": model, "messages": request.messages}
        # The raw response, because the SDK's own reading lets broken replies through.
        sent = self._sdk.post(
            f"{access.url}/chat/completions",  # whole, or the SDK would parse it three times
            body=body,
            options=self._options(access),
            cast_to=httpx2.Response,
            stream=True,
            stream_cls=openai.AsyncStream[Any],
        )
        return wire.read_completion(await _body(sent))

    async def model_names(self, access: Access) -> list[str]:
        sent = self._sdk.get("/models", options=self._options(access), cast_to=httpx2.Response)
        try:
            listing = json.loads(await _body(sent))
            models = listing if isinstance(listing, list) else listing["data"]
            return [str(each["id"]) for each in models]
        except (ValueError, LookupError, TypeError, RecursionError):
            raise Fault("rejected", "the answer is not a list of models") from None

    async def close(self) -> None:
        await self._sdk.close()

    def _options(self, access: Access) -> openai.RequestOptions:
        headers: dict[str, Any] = {**self._withheld, "authorization": openai.omit, **access.headers}
        return {"headers": {name.title(): v for name, v in headers.items()}, "params": access.query}


class EndpointModel:
    def __init__(self, endpoint: Endpoint, access: Access, name: str) -> None:
        self._endpoint, self._access, self._name = endpoint, access, name

    async def complete(self, request: Request) -> Reply:
        return await self._endpoint.complete(self._access, self._name, request)

    async def close(self) -> None:
        await self._endpoint.close()


async def _body(sent: Awaitable[Any]) -> bytes:
    body = bytearray()
    try:
        async with contextlib.aclosing(await sent) as response:
            async for chunk in response.aiter_bytes():
                body += chunk
                if len(body) > _MAX_BODY_BYTES:
                    raise reply_too_long()
    except openai.APIStatusError as error:
        raise wire.read_error(error.status_code, error.body, error.response.headers) from None
    except (openai.APIConnectionError, httpx2.HTTPError, aiohttp.ClientError) as error:
        raise _connection_fault(error) from None
    return bytes(body)


def _connection_fault(error: BaseException) -> Fault:
    # The SDK calls a refused connection a timeout; the transport's own error tells them apart.
    while error.__cause__ and not isinstance(error, aiohttp.ClientError):
        error = error.__cause__
    if isinstance(error, aiohttp.ClientConnectorError):
        return Fault("unreachable", "cannot connect", str(error.os_error))
    if isinstance(error, aiohttp.ConnectionTimeoutError):
        return Fault("unreachable", "cannot connect", f"no answer in {_CONNECT_SECONDS} s")
    return Fault("passing", "the connection broke", type(error).__name__)
