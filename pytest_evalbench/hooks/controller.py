"""Under xdist, the controller holds the run, and serves each worker over a channel of its own.

A worker calls the methods of `RemoteWorker` that mirror `Link`. The controller calls the worker's
`generate` when it needs a reply from a model that the worker has loaded.
"""

import asyncio
from collections.abc import Callable, Collection
from concurrent.futures import Future
from typing import Any

import pytest

from pytest_evalbench.engine.planning.plan import in_process_models
from pytest_evalbench.hooks.channel import Channel
from pytest_evalbench.hooks.link import ItemReport, report_of
from pytest_evalbench.hooks.session import Session
from pytest_evalbench.models.base import Fault, Model, Request
from pytest_evalbench.records import ItemResult, Key, Reply, Role
from pytest_evalbench.records.marked_runs import Listing, MarkedRun, MarkedTest

_DIED = "its xdist worker died"


class Controller:
    def __init__(self, load_session: Callable[[], Session]) -> None:
        self._load_session = load_session
        self._workers: dict[object, RemoteWorker] = {}

    def receive(self, node: Any, raw_channel: Any, message: str) -> None:
        """Takes a worker's message, on execnet's thread."""
        if node not in self._workers:
            self._workers[node] = RemoteWorker(raw_channel, self._load_session)
        self._workers[node].channel.receive(message)

    def keys_of(self, node: Any) -> Collection[Key]:
        """Returns the items that a worker has collected. Raises any usage error that it met."""
        worker = self._workers.get(node)
        if worker is None:  # our plugin would have spoken by now
            raise pytest.UsageError(f"the worker {node.gateway.id} has no pytest-evalbench")
        if worker.error:
            raise pytest.UsageError(worker.error)
        # Workers that run a model take their items one by one, so none is left with a long queue.
        scheduler = node.config.pluginmanager.get_plugin("dsession").sched
        if worker.models and getattr(scheduler, "maxschedchunk", 0) is None:
            scheduler.maxschedchunk = 1
        return worker.keys.values()

    @pytest.hookimpl(tryfirst=True)
    def pytest_handlecrashitem(self, crashitem: str, report: Any) -> None:
        run = self._load_session().run
        key = self._workers[report.node].keys.get(crashitem)
        if run and key:
            run.fail(key, _DIED)


class RemoteWorker:
    """One worker as the controller sees it."""

    def __init__(self, raw_channel: Any, load_session: Callable[[], Session]) -> None:
        self.keys: dict[str, Key] = {}  # by node id
        self.error: str | None = None
        self.models: dict[Role, Model] = {}
        self._load_session = load_session
        handlers = (
            self.instructions_for,
            self.note_selection,
            self.wait_for,
            self.answer,
            self.report_so_far,
        )
        self.channel = Channel(raw_channel, {handler.__name__: handler for handler in handlers})

    def instructions_for(self, listing: list[Any]) -> dict[str, Any] | None:
        """Returns the instructions and the models to load, or `None` if the run is refused."""
        tests, *rest = listing
        try:
            session = self._load_session()
            instructions = session.instructions_for(Listing([MarkedTest(*t) for t in tests], *rest))
        except Exception as error:  # `keys_of` raises it, on pytest's own thread
            self.error = str(error) if isinstance(error, pytest.UsageError) else repr(error)
            return None
        assert session.plan
        specs = in_process_models(session.plan.tasks)
        self.models = {role: RemoteModel(self.channel, role) for role in specs}
        concurrency = session.settings.concurrency
        return {"instructions": instructions, "models": specs, "concurrency": concurrency}

    def note_selection(self, keys: dict[str, list[str]], error: str | None) -> None:
        self.keys = {node_id: (name, item_id) for node_id, (name, item_id) in keys.items()}
        self.error = self.error or error

    def wait_for(self, key: list[str]) -> Future[Any]:
        session = self._load_session()
        assert session.run
        name, item_id = key
        rules = session.run.rules_of(name)
        # A future of its own, since a worker that gives up must not cancel the item's.
        future: Future[Any] = Future()

        def hand_over(result: Future[ItemResult]) -> None:
            if future.set_running_or_notify_cancel():
                future.set_result(report_of(name, result.result(), rules))

        session.run.request_result((name, item_id), self.models).add_done_callback(hand_over)
        return future

    def answer(self, key: list[str], repeat: int, question: dict[str, Any]) -> Any:
        run = self._load_session().run
        if run is None:  # under --setup-only, a fixture can still ask
            return {"stopped": "no test is being run"}
        name, test_id = key
        return run.answer_test((name, test_id), repeat, question, self.models)

    def report_so_far(self, key: list[str], runs: list[list[Any]]) -> ItemReport:
        name, test_id = key
        return self._load_session().report_so_far(
            (name, test_id), [MarkedRun(*run) for run in runs]
        )


class RemoteModel:
    """Stands in, on the controller, for a model that a worker has loaded."""

    def __init__(self, channel: Channel, role: Role) -> None:
        self._channel = channel
        self._role = role

    async def complete(self, request: Request) -> Reply:
        # If the worker dies, no answer comes, and the item is given up as xdist reports the crash.
        call = self._channel.call("generate", role=self._role, request=vars(request))
        answer = await asyncio.wrap_future(call)
        if "fault" in answer:
            raise Fault(**answer["fault"])
        return Reply.from_json(answer["reply"])

    async def close(self) -> None:
        """The worker closes its own models."""
