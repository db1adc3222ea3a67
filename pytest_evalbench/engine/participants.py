"""Connects or loads the run's models, and finds each benchmark's judge."""

import asyncio
import threading
from collections.abc import Iterable, Mapping
from importlib import import_module
from typing import TYPE_CHECKING

from pytest_evalbench.engine.plan import Plan
from pytest_evalbench.engine.task import Task
from pytest_evalbench.errors import UsageError
from pytest_evalbench.models.accounts import Budget
from pytest_evalbench.models.base import Fault, Model
from pytest_evalbench.models.in_process import load_models
from pytest_evalbench.models.limiter import Limiter, room_for_connections
from pytest_evalbench.models.participant import Participant
from pytest_evalbench.models.retry import Retries
from pytest_evalbench.models.setup import TITLES, Setup, judge_setup
from pytest_evalbench.results import Role
from pytest_evalbench.settings import flag_of
from pytest_evalbench.settings.access import Access, secrets
from pytest_evalbench.text import Redactor

if TYPE_CHECKING:
    from pytest_evalbench.models.endpoint import Endpoint

WorkerModels = Mapping[Role, Model]  # the in-process models of the xdist worker that has a test
_LISTING_SECONDS = 30
_GOOD_JUDGES = ("gpt-4.1", "openai/gpt-4.1", "gpt-4o", "openai/gpt-4o", "gemini-2.5-pro")


class Participants:
    """Those at one address share a connection pool and a limit. All share the budget."""

    def __init__(self, plan: Plan, on_workers: bool) -> None:
        self.budget = Budget(plan.settings.price, plan.settings.max_cost)
        self.redactor = Redactor(secrets(plan.settings))
        self._plan, self._on_workers = plan, on_workers
        self._members: dict[tuple[Role, str], Participant] = {}
        self._loaded: dict[Role, Model] = {}
        self._endpoints: dict[str, Endpoint] = {}
        self._limiters: dict[str, Limiter] = {}
        self._listing_waits = False
        settings = plan.settings
        addresses = 1 + len({settings.judge_api_url, settings.against_api_url} - {None})
        self._connections = min(settings.concurrency, room_for_connections() // addresses or 1)

    def load(self, judged: bool) -> None:
        """Loads the endpoints' client, and the in-process models unless the workers do."""
        plan = self._plan
        if (
            plan.model.url
        ):  # aiohttp spends its import on certificates, which a second core can read
            threading.Thread(target=import_module, args=["aiohttp"]).start()
            import_module("openai")
        specs = {role: s for role, s in plan.in_process().items() if judged or role != "judge"}
        if not self._on_workers:
            self._loaded = load_models(specs, plan.folder, plan.settings.concurrency)
        for setup in plan.setups():
            self.member(setup)

    def member(self, setup: Setup) -> Participant:
        """The first call makes it, and raises `UsageError` if it has no endpoint."""
        if (key := (setup.role, setup.name)) not in self._members:
            settings = self._plan.settings
            model = self._loaded.get(setup.role) if setup.in_process else self._connect(setup)
            ceiling = settings.concurrency if setup.in_process else self._connections
            limiter = self._limiters.setdefault(setup.url or setup.name, Limiter(ceiling))
            account = self.budget.open(setup.role, setup.name)
            self._members[key] = Participant(
                setup, model, limiter, account, self.redactor, settings
            )
        return self._members[key]

    @property
    def in_flight(self) -> int:
        return sum(limiter.in_flight for limiter in list(self._limiters.values()))

    @property
    def waiting_for(self) -> str | None:
        loading = [TITLES[each.setup.role] for each in list(self._members.values()) if each.loading]
        whose = loading[0] if loading else "model" if self._listing_waits else None
        return whose and f"the server to load the {whose}"

    async def find_judges(self, tasks: Iterable[Task]) -> tuple[dict[str, Setup], dict[str, str]]:
        """By benchmark: the judges, and for those that need one and have none, the reason."""
        settings, judges, lacking = self._plan.settings, {}, {}
        listing: tuple[list[str], str | None] | None = None
        for task in tasks:
            official = task.benchmark.official_judge
            if settings.judge and task.may_judge:
                judges[task.name] = judge_setup(settings, settings.judge)
            elif official:
                listed, trouble = listing = listing or await self._list(judge_setup(settings, ""))
                if official in listed:
                    judges[task.name] = judge_setup(settings, official)
                else:
                    cause = (
                        trouble or f"the endpoint does not list {official}, which may be retired"
                    )
                    lacking[task.name] = f"no judge: {cause}; {self._way_to_judge(listed)}"
            elif task.needs_judge:
                lacking[task.name] = f"no judge; {self._way_to_judge([])}"
        return judges, lacking

    def check_files(self) -> list[str]:
        if not self._endpoints or self._connections == self._plan.settings.concurrency:
            return []
        return [
            f"--eval-concurrency would mean too many open files, so it is {self._connections}; "
            "raise the limit with ulimit -n"
        ]

    def check_prices(self) -> list[str]:
        """Warnings for a budget that cannot count everything."""
        members = self._members.values()
        unknown = dict.fromkeys(each.setup.name for each in members if not each.account.price)
        problem = f"no price is known for {' or '.join(unknown)}; give one with --eval-price"
        if not any(each.account.price for each in members):
            raise UsageError(f"--eval-max-cost: {problem}")
        return [f"--eval-max-cost counts only a part of the cost: {problem}"] if unknown else []

    async def close(self) -> None:
        for endpoint in self._endpoints.values():
            await endpoint.close()
        for model in self._loaded.values():
            await model.close()

    def _connect(self, setup: Setup) -> Model:
        from pytest_evalbench.models.endpoint import EndpointModel  # the SDK is slow to import

        if not setup.access:
            raise UsageError(
                f"{flag_of(setup.role)}: no endpoint is given; set --eval-api-url or "
                "OPENAI_BASE_URL or, for OpenAI's own API, OPENAI_API_KEY"
            )
        return EndpointModel(self._endpoint(setup.access), setup.access, setup.name)

    def _endpoint(self, access: Access) -> "Endpoint":
        from pytest_evalbench.models.endpoint import Endpoint

        if access.url not in self._endpoints:
            self._endpoints[access.url] = Endpoint(access)
        return self._endpoints[access.url]

    async def _list(self, judge: Setup) -> tuple[list[str], str | None]:
        """The models at the judge's address, or why there is no list."""
        settings, access = self._plan.settings, judge.access
        # A key that happens to be in the environment does not send a local run to OpenAI.
        chosen = settings.api_url or settings.judge_api_url or not self._plan.model.in_process
        if not (chosen and access):
            return [], "there is no endpoint to ask for the official one"
        retries, timeout = Retries(min(settings.retries, 2), Limiter(1)), settings.timeout
        try:
            while True:
                try:
                    endpoint = self._endpoint(access)
                    return await endpoint.model_names(access, min(timeout, _LISTING_SECONDS)), None
                except Fault as fault:
                    self._listing_waits = fault.kind == "loading"
                    await asyncio.sleep(retries.pause_after(fault))
        except Fault as fault:
            return [], f"{access.url} gave no list of models ({self.redactor.message(fault.cause)})"
        finally:
            self._listing_waits = False

    def _way_to_judge(self, listed: list[str]) -> str:
        others = [name for name in listed if name != self._plan.model.name]
        good = [name for name in _GOOD_JUDGES if name in others] or others[:1] * (len(others) == 1)
        if good:
            return (
                f"add --eval-judge={good[0]}, which it lists, or name one with --eval-judge=MODEL"
            )
        return "for OpenAI add --eval-judge=gpt-4.1, or else name one with --eval-judge=MODEL"
