"""Who answers and who judges: finds the judge, loads or connects each model, and equips it."""

import asyncio
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from pytest_evalbench.engine.plan import Plan, Task
from pytest_evalbench.errors import UsageError
from pytest_evalbench.models.adaptations import Adaptations
from pytest_evalbench.models.base import Fault, Model
from pytest_evalbench.models.cache import Cache
from pytest_evalbench.models.client import Client
from pytest_evalbench.models.in_process import load_models
from pytest_evalbench.models.ledger import Ledger
from pytest_evalbench.models.limiter import Limiter
from pytest_evalbench.models.retry import Retries
from pytest_evalbench.results import Role
from pytest_evalbench.settings import flag_of
from pytest_evalbench.settings.access import Access, judge_access, model_access, secrets
from pytest_evalbench.settings.command import model_name
from pytest_evalbench.text import Redactor

if TYPE_CHECKING:
    from pytest_evalbench.models.endpoint import Endpoint

Host = Mapping[Role, Model]  # the in-process models of one process, this one or a worker
_LISTING_SECONDS = 30


class Cast:
    def __init__(self, plan: Plan, hosted: bool) -> None:
        """With `hosted`, the in-process models are loaded by workers, and not here."""
        settings = plan.settings
        self.ledger = Ledger(settings.price, settings.max_cost)
        self.redactor = Redactor(secrets(settings))
        self.cache: Cache | None = None
        self.judges: dict[str, str] = {}  # by benchmark
        self.unjudged: dict[str, str] = {}  # the benchmarks that have no judge, and why
        self.warnings: list[str] = []
        self._plan, self._hosted = plan, hosted
        self._in_process = plan.in_process()
        self._access: dict[Role, Access | None] = {
            "model": model_access(settings),
            "judge": judge_access(settings),
        }
        self._own_host: Host = {}
        self._endpoints: dict[str, Endpoint] = {}
        self._limiters: dict[str, Limiter] = {}
        self._clients: dict[tuple[Role, str], Client] = {}

    @property
    def in_flight(self) -> int:
        return sum(limiter.in_flight for limiter in list(self._limiters.values()))

    def load(self, judged: bool) -> None:
        """Loads each model, or the client for its endpoint."""
        roles: list[Role] = (
            ["model", "judge"] if judged and self._plan.settings.judge else ["model"]
        )
        for role in roles:
            if role not in self._in_process:
                self._endpoint(role)
        if not self._hosted:
            specs = {role: spec for role, spec in self._in_process.items() if role in roles}
            self._own_host = load_models(specs, self._plan.folder)

    async def find_judges(self, tasks: Iterable[Task]) -> None:
        """The judge is the one named or else the official one, if the endpoint lists it."""
        named = self._plan.settings.judge
        official = {task.name: task.benchmark.official_judge or "" for task in tasks if task.judged}
        if named or not official:
            self.judges = {name: model_name(named or "") for name in official}
            return
        listed, trouble = await self._listed_models()
        for name, judge in official.items():
            if judge in listed:
                self.judges[name] = judge
            else:
                cause = trouble or f"the endpoint does not list {judge}"
                self.unjudged[name] = f"no judge: {cause}; name one with --eval-judge=MODEL"

    def check_prices(self) -> None:
        names = dict.fromkeys([model_name(self._plan.settings.model), *self.judges.values()])
        unknown = [name for name in names if not self.ledger.price(name)]
        problem = f"no price is known for {' or '.join(unknown)}; give one with --eval-price"
        if len(unknown) == len(names):
            raise UsageError(f"--eval-max-cost: {problem}")
        if unknown:
            self.warnings.append(f"--eval-max-cost counts only a part of the cost: {problem}")

    def open_cache(self) -> Cache:
        """From here on, this is the run that `--eval-resume` continues."""
        if self.cache is None:
            settings, access = self._plan.settings, self._access["model"]
            candidate = [
                None if "model" in self._in_process else access and access.url,
                model_name(settings.model),
                settings.system_prompt,
                settings.generation_config,
            ]
            folder = self._plan.cache_folder
            self.cache = Cache(folder, candidate, settings.cache_tag, settings.resume)
        return self.cache

    def member(self, role: Role, task: Task, host: Host | None) -> tuple[Client, Model]:
        """The client for a role in one benchmark, and the model that it is to ask."""
        name = self.judges[task.name] if role == "judge" else model_name(self._plan.settings.model)
        if (role, name) not in self._clients:
            self._clients[role, name] = self._client(role, name)
        if role in self._in_process:
            return self._clients[role, name], (host or self._own_host)[role]
        return self._clients[role, name], self._endpoint(role).model(self._address(role), name)

    async def close(self) -> None:
        if self.cache:
            self.cache.close()
        for endpoint in self._endpoints.values():
            await endpoint.close()
        for model in self._own_host.values():
            await model.close()

    def _client(self, role: Role, name: str) -> Client:
        settings = self._plan.settings
        url = None if role in self._in_process else self._address(role).url
        # A loaded model writes one reply at a time, and waiting for it must not count as timeout.
        ceiling = 1 if name.startswith("hf:") and not self._hosted else settings.concurrency
        overlay = settings.generation_config if role == "model" else settings.judge_config
        return Client(
            role,
            name,
            url,
            self._limiters.setdefault(url or name, Limiter(ceiling)),
            Adaptations(overlay),
            self.open_cache(),
            self.ledger,
            self.redactor,
            settings.timeout,
            settings.retries,
        )

    def _address(self, role: Role) -> Access:
        if access := self._access[role]:
            return access
        raise UsageError(
            f"{flag_of(role)}: no endpoint is given; set --eval-api-url or OPENAI_BASE_URL "
            "or, for OpenAI's own API, OPENAI_API_KEY"
        )

    def _endpoint(self, role: Role) -> "Endpoint":
        from pytest_evalbench.models.endpoint import Endpoint  # the SDK is slow to import

        access = self._address(role)
        if access.url not in self._endpoints:
            self._endpoints[access.url] = Endpoint(access)
        return self._endpoints[access.url]

    async def _listed_models(self) -> tuple[list[str], str | None]:
        """The judge's endpoint's models, or why there is no list."""
        settings = self._plan.settings
        # A key that happens to be in the environment does not send a local run to OpenAI.
        chosen = settings.api_url or settings.judge_api_url or "model" not in self._in_process
        if not (chosen and self._access["judge"]):
            return [], "there is no endpoint to ask for the official one"
        endpoint, access = self._endpoint("judge"), self._address("judge")
        retries = Retries(min(settings.retries, 2), Limiter(1))
        try:
            while True:
                try:
                    async with asyncio.timeout(min(settings.timeout, _LISTING_SECONDS)):
                        return await endpoint.model_names(access), None
                except TimeoutError:
                    raise Fault("passing", "no reply") from None
                except Fault as fault:
                    await asyncio.sleep(retries.pause_after(fault))
        except Fault as fault:
            return [], f"{access.url} gave no list of models ({self.redactor.message(fault.cause)})"
