"""An xdist worker. Its tests reach the run through the controller, and it runs local models."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from typing import Any

import pytest

from pytest_evalbench.errors import UsageError
from pytest_evalbench.hooks.arguments import take_node_ids
from pytest_evalbench.hooks.channel import Channel
from pytest_evalbench.hooks.link import Instructions, ItemReport
from pytest_evalbench.models.base import Fault, Model, Request
from pytest_evalbench.models.in_process import load_models
from pytest_evalbench.models.loop import BackgroundLoop
from pytest_evalbench.records import Key, Role
from pytest_evalbench.records.marked_runs import Listing, MarkedRun


class Worker:
    """The `Link` of the tests in an xdist worker."""

    def __init__(self, config: pytest.Config) -> None:
        if config.getoption("eval_model") is not None:
            take_node_ids(config)
        self._specs: dict[Role, str] = {}
        self._concurrency = 1
        self._models: dict[Role, Model] = {}
        self._loop = BackgroundLoop()
        raw_channel = config.workerinput["evalbench"]  # type: ignore[attr-defined]
        self._channel = Channel(raw_channel, {"generate": self._generate})
        raw_channel.setcallback(self._channel.receive, endmarker=None)

    def instructions_for(self, listing: Listing) -> Instructions:
        answer = self._call("instructions_for", listing=listing)
        if answer is None:  # the controller reports why
            return Instructions({}, {})
        self._specs = answer["models"]
        self._concurrency = answer["concurrency"]
        return Instructions(*answer["instructions"])

    def note_selection(self, session: pytest.Session, keys: Mapping[str, Key]) -> None:
        error = None
        try:
            if keys and not session.config.option.setuponly:
                folder = session.config.invocation_params.dir
                self._models = load_models(self._specs, folder, self._concurrency)
        except UsageError as problem:
            error = str(problem)
        self._call("note_selection", keys=keys, error=error)

    def wait_for(self, key: Key) -> ItemReport:
        return ItemReport(*self._call("wait_for", key=key))

    def answer(self, key: Key, repeat: int, question: dict[str, Any]) -> dict[str, Any]:
        answer: dict[str, Any] = self._call("answer", key=key, repeat=repeat, question=question)
        return answer

    def report_so_far(self, key: Key, runs: Sequence[MarkedRun]) -> ItemReport:
        return ItemReport(*self._call("report_so_far", key=key, runs=runs))

    def pytest_unconfigure(self) -> None:
        self._loop.close(self._close_models)

    def _call(self, name: str, **arguments: Any) -> Any:
        pending = self._channel.call(name, **arguments)
        try:
            return pending.result()
        except ConnectionError:
            pytest.exit("the xdist controller is gone")
        finally:
            pending.cancel()  # in case a timeout has ended the test

    def _generate(self, role: Role, request: dict[str, Any]) -> Future[dict[str, Any]]:
        return self._loop.submit(self._complete(self._models[role], Request(**request)))

    async def _complete(self, model: Model, request: Request) -> dict[str, Any]:
        try:
            reply = await model.complete(request)
        except Fault as fault:
            return {"fault": {**vars(fault), "paid_for": None}}
        return {"reply": reply.to_json()}

    async def _close_models(self) -> None:
        for model in self._models.values():
            await model.close()
