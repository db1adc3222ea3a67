"""Under xdist, the controller holds the run, and serves each worker over a channel of its own.

The messages are:

- `collected`: a worker lists its tests, before xdist reports that it has finished collecting.
- `wait`: a worker's test needs an item's result. The controller answers with `result`.
- `generate`: the controller needs a reply from a model that the worker has loaded. The worker
  answers with `reply` or `fault`, unless the controller sends `cancel` first.
"""

import asyncio
import itertools
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from typing import Any

import pytest

from pytest_evalbench.engine.planning.plan import in_process_models
from pytest_evalbench.hooks.channel import Channel
from pytest_evalbench.hooks.collection import Catalog
from pytest_evalbench.hooks.outcomes import outcome_of
from pytest_evalbench.hooks.session import Session
from pytest_evalbench.models.base import Fault, Request
from pytest_evalbench.results import ItemResult, Key, Reply, Role

_DIED = "its xdist worker died"


class Controller:
    def __init__(self, config: pytest.Config, session: Session, catalog: Catalog) -> None:
        self._session = session
        self._catalog = catalog
        self._workers: dict[object, Worker] = {}
        # Workers that run a model take their items one by one, so none is left with a long queue.
        if in_process_models(session.plan.tasks) and config.getoption("maxschedchunk") is None:
            config.option.maxschedchunk = 1

    def pytest_configure_node(self, node: Any) -> None:
        raw = node.gateway.newchannel()
        self._workers[node] = Worker(Channel(raw), self._session)
        node.workerinput["evalbench"] = {
            "channel": raw,
            "catalog": self._catalog,
            "models": in_process_models(self._session.plan.tasks),
            "concurrency": self._session.plan.settings.concurrency,
        }

    def pytest_xdist_node_collection_finished(self, node: Any) -> None:
        worker = self._workers[node]
        if worker.keys is None:  # our plugin would have sent `collected` by now
            raise pytest.UsageError(f"the worker {node.gateway.id} has no pytest-evalbench")
        if worker.error:
            raise pytest.UsageError(worker.error)
        self._session.prepare(worker.keys.values())

    @pytest.hookimpl(tryfirst=True)
    def pytest_handlecrashitem(self, crashitem: str, report: Any) -> None:
        key = (self._workers[report.node].keys or {}).get(crashitem)
        if self._session.run and key:
            self._session.run.fail(key, _DIED)


class Worker:
    """One worker as the controller sees it. Its messages arrive on execnet's thread."""

    def __init__(self, channel: Channel, session: Session) -> None:
        self.keys: dict[str, Key] | None = None  # by node id
        self.error: str | None = None
        self._channel = channel
        self._session = session
        self._models = {
            role: RemoteModel(self, role) for role in in_process_models(session.plan.tasks)
        }
        self._numbers = itertools.count()
        self._pending: dict[int, Future[Reply]] = {}
        channel.listen(self._receive)

    async def complete(self, role: Role, request: Request) -> Reply:
        # If the worker dies, no answer comes, and the item is given up as xdist reports the crash.
        number = next(self._numbers)
        pending = self._pending[number] = Future()
        self._channel.send("generate", number=number, role=role, request=vars(request))
        try:
            return await asyncio.wrap_future(pending)
        except asyncio.CancelledError:
            self._channel.send("cancel", number=number)
            raise
        finally:
            del self._pending[number]

    def _receive(self, kind: str, content: dict[str, Any]) -> None:
        if kind == "collected":
            self.keys = {node_id: (name, item) for node_id, name, item in content["items"]}
            self.error = content["error"]
        elif kind == "wait" and self._session.run:
            # There is no run if pytest only sets fixtures up, and then no test waits.
            name, item_id = content["key"]
            outcome = self._session.run.request_result((name, item_id), self._models)
            outcome.add_done_callback(lambda done: self._send_result(name, done.result()))
        elif kind in ("reply", "fault"):
            self._finish_request(kind, content)

    def _finish_request(self, kind: str, content: dict[str, Any]) -> None:
        pending = self._pending.get(content.pop("number"))
        if pending is None:
            return
        with suppress(InvalidStateError):  # it was cancelled in the meantime
            if kind == "reply":
                pending.set_result(Reply.from_json(content))
            else:
                pending.set_exception(Fault(*content["fault"]))

    def _send_result(self, benchmark: str, result: ItemResult) -> None:
        outcome = outcome_of(benchmark, result, self._session.plan.settings)
        self._channel.send("result", key=[benchmark, result.id], outcome=outcome)


class RemoteModel:
    """Stands in, on the controller, for a model that a worker has loaded."""

    def __init__(self, worker: Worker, role: Role) -> None:
        self._worker = worker
        self._role = role

    async def complete(self, request: Request) -> Reply:
        return await self._worker.complete(self._role, request)

    async def close(self) -> None:
        """The worker closes its own models."""
