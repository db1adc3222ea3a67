"""Connects or loads a run's models."""

import asyncio
import threading
from collections.abc import Iterator, Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import urlsplit

from pytest_evalbench.errors import UsageError
from pytest_evalbench.models.accounts import Budget
from pytest_evalbench.models.base import Fault, Model
from pytest_evalbench.models.in_process import load_models
from pytest_evalbench.models.limiter import Limiter, max_connections
from pytest_evalbench.models.participant import Participant
from pytest_evalbench.models.retry import Retries
from pytest_evalbench.models.setup import TITLES, Setup
from pytest_evalbench.records import Role
from pytest_evalbench.redaction import Redactor
from pytest_evalbench.settings import Settings, flag_of
from pytest_evalbench.settings.access import Access, secrets, url_variable_is_empty
from pytest_evalbench.settings.model_spec import ModelSpec

if TYPE_CHECKING:
    from pytest_evalbench.models.endpoint.client import Endpoint

WorkerModels = Mapping[Role, Model]  # the in-process models of the xdist worker that has a test
_LISTING_SECONDS = 30


class Listing(NamedTuple):
    """The models that an endpoint says it serves."""

    names: list[str]
    problem: str | None = None  # why there are none


class Participants:
    """Holds the model, the judge and the model to beat, which all share one budget.

    Those at one address also share a connection pool and a limit on requests in flight.
    """

    def __init__(self, settings: Settings) -> None:
        self.budget = Budget(settings.price, settings.max_cost)
        self.redactor = Redactor(secrets(settings))
        self._settings = settings
        self._members: dict[tuple[Role, str], Participant] = {}
        self._loaded: dict[Role, Model] = {}
        self._endpoints: dict[str, Endpoint] = {}
        self._limiters: dict[str, Limiter] = {}
        self._listing_waits = False
        other_addresses = {settings.judge_api_url, settings.against_api_url} - {None}
        room_per_address = max(max_connections() // (1 + len(other_addresses)), 1)
        self._connections = min(settings.concurrency, room_per_address)

    def load(
        self, setups: Sequence[Setup], in_process: Mapping[Role, ModelSpec], folder: Path
    ) -> None:
        """Does what is slow: imports the endpoints' client, and loads these in-process models."""
        if any(setup.url for setup in setups):
            # aiohttp spends its import on certificates, which a second core can read.
            threading.Thread(target=import_module, args=["aiohttp"]).start()
            import_module("openai")
        self._loaded = load_models(in_process, folder, self._settings.concurrency)
        for setup in setups:
            self.member(setup)

    def member(self, setup: Setup) -> Participant:
        """Returns the participant for a set-up. Raises `UsageError` if it has no endpoint."""
        key = (setup.role, setup.name)
        if key not in self._members:
            self._members[key] = self._new_member(setup)
        return self._members[key]

    # These two are read from another thread, so they loop over copies.

    @property
    def in_flight(self) -> int:
        return sum(limiter.in_flight for limiter in list(self._limiters.values()))

    @property
    def waiting_for(self) -> str | None:
        for member in list(self._members.values()):
            if member.loading:
                return f"the server to load the {TITLES[member.setup.role]}"
        return "the server to load the model" if self._listing_waits else None

    async def list_models(self, access: Access) -> Listing:
        retries = Retries(min(self._settings.retries, 2), Limiter(1))
        timeout = min(self._settings.timeout, _LISTING_SECONDS)
        try:
            while True:
                try:
                    return Listing(await self._endpoint(access).model_names(access, timeout))
                except Fault as fault:
                    self._listing_waits = fault.kind == "loading"
                    await asyncio.sleep(retries.pause_after(fault))
        except Fault as fault:
            cause = self.redactor.redact_to_line(fault.cause)
            return Listing([], f"{access.url} gave no list of models ({cause})")
        finally:
            self._listing_waits = False

    def validate_limits(self) -> Iterator[str]:
        """Warns where the concurrency or the budget cannot be what the user asked for."""
        if self._endpoints and self._connections < self._settings.concurrency:
            yield (
                f"--eval-concurrency would mean too many open files, so it is {self._connections}; "
                "raise the limit with ulimit -n"
            )
        if self._settings.max_cost is None:
            return
        members = self._members.values()
        unpriced = [member.setup.name for member in members if not _has_known_cost(member)]
        if not unpriced:
            return
        names = " or ".join(dict.fromkeys(unpriced))
        problem = f"no price is known for {names}; give one with --eval-price"
        if len(unpriced) == len(members):
            raise UsageError(f"--eval-max-cost: {problem}")
        yield f"--eval-max-cost counts only a part of the cost: {problem}"

    async def close(self) -> None:
        for endpoint in self._endpoints.values():
            await endpoint.close()
        for model in self._loaded.values():
            await model.close()

    def _new_member(self, setup: Setup) -> Participant:
        if setup.in_process:
            model = self._loaded.get(setup.role)
            most_in_flight = self._settings.concurrency
        else:
            model = self._connect(setup)
            most_in_flight = self._connections
        limiter = self._limiters.setdefault(setup.url or setup.name, Limiter(most_in_flight))
        account = self.budget.open(setup)
        return Participant(setup, model, limiter, account, self.redactor, self._settings)

    def _connect(self, setup: Setup) -> Model:
        from pytest_evalbench.models.endpoint.client import (
            EndpointModel,  # the SDK is slow to import
        )

        if not setup.access and url_variable_is_empty():
            raise UsageError(
                f"{flag_of(setup.role)}: OPENAI_BASE_URL is set but empty, as when a variable in "
                "CI is missing; give it the endpoint's address, or unset it for OpenAI's own API"
            )
        if not setup.access:
            raise UsageError(
                f"{flag_of(setup.role)}: no endpoint is given; set --eval-api-url or "
                "OPENAI_BASE_URL or, for OpenAI's own API, OPENAI_API_KEY"
            )
        return EndpointModel(self._endpoint(setup.access), setup.access, setup.name)

    def _endpoint(self, access: Access) -> "Endpoint":
        from pytest_evalbench.models.endpoint.client import Endpoint

        if access.url not in self._endpoints:
            self._endpoints[access.url] = Endpoint(access)
        return self._endpoints[access.url]


def _has_known_cost(member: Participant) -> bool:
    host = urlsplit(member.setup.url or "").hostname or ""
    states_its_costs = f".{host}".endswith(".openrouter.ai")
    return states_its_costs or member.account.price is not None
