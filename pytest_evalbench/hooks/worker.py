"""An xdist worker: its tests ask the controller for results, and it runs the in-process models."""

import queue
from concurrent.futures import Future
from typing import Any

import pytest

from pytest_evalbench.errors import UsageError
from pytest_evalbench.hooks.arguments import take_node_ids
from pytest_evalbench.hooks.channel import CLOSED, Channel
from pytest_evalbench.hooks.collection import Collection, ItemOutcome, chosen_keys
from pytest_evalbench.models.base import Fault, Model, Request
from pytest_evalbench.models.in_process import load_models
from pytest_evalbench.models.loop import BackgroundLoop
from pytest_evalbench.results import Key, Role


def register(config: pytest.Config) -> None:
    workerinput = config.workerinput  # type: ignore[attr-defined]
    take_node_ids(config)
    given = workerinput["evalbench"]
    worker = Worker(Channel(given["channel"]), given["models"], given["concurrency"])
    config.pluginmanager.register(worker)
    config.pluginmanager.register(Collection(given["catalog"], worker.wait_for))


class Worker:
    def __init__(self, channel: Channel, specs: dict[Role, str], concurrency: int) -> None:
        self._channel = channel
        self._specs = specs
        self._concurrency = concurrency
        self._models: dict[Role, Model] = {}
        self._loop = BackgroundLoop()
        self._running: dict[int, Future[None]] = {}
        self._results: queue.SimpleQueue[dict[str, Any] | None] = queue.SimpleQueue()
        channel.listen(self._receive)

    # First, so that the controller has this when xdist tells it that collection is over.
    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        keys = chosen_keys(session.items)
        error = None
        try:
            if keys and not session.config.option.setuponly:
                folder = session.config.invocation_params.dir
                self._models = load_models(self._specs, folder, self._concurrency)
        except UsageError as problem:
            error = str(problem)
        items = [[node_id, *key] for node_id, key in keys.items()]
        self._channel.send("collected", items=items, error=error)

    def pytest_unconfigure(self) -> None:
        self._loop.close(self._close_models)

    def wait_for(self, key: Key) -> ItemOutcome:
        self._channel.send("wait", key=key)
        while True:
            result = self._results.get()
            if result is None:
                pytest.exit("the xdist controller is gone")
            # Any other result is for a test that a timeout has ended.
            if tuple(result["key"]) == key:
                return ItemOutcome(*result["outcome"])

    def _receive(self, kind: str, content: dict[str, Any]) -> None:
        if kind == "result":
            self._results.put(content)
        elif kind == CLOSED:
            self._results.put(None)
        elif kind == "generate":
            number = content["number"]
            running = self._loop.submit(self._complete(**content))
            self._running[number] = running
            running.add_done_callback(lambda _: self._running.pop(number))
        elif kind == "cancel":
            abandoned = self._running.get(content["number"])
            if abandoned:
                abandoned.cancel()

    async def _complete(self, number: int, role: Role, request: dict[str, Any]) -> None:
        try:
            reply = await self._models[role].complete(Request(**request))
        except Fault as fault:
            self._channel.send(
                "fault",
                number=number,
                fault=[fault.kind, fault.cause, fault.detail, fault.advice, fault.traceback],
            )
        else:
            self._channel.send("reply", number=number, **reply.to_json())

    async def _close_models(self) -> None:
        for model in self._models.values():
            await model.close()
