"""Evaluates one item: gives the benchmark its `Ask`, and keeps the transcript."""

import json
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from pytest_evalbench.benchmarks.base import Item
from pytest_evalbench.engine.cast import Cast, Host
from pytest_evalbench.engine.plan import Task
from pytest_evalbench.models.base import Fault, Request
from pytest_evalbench.models.client import Client
from pytest_evalbench.models.ledger import OverBudget
from pytest_evalbench.results import ItemResult, Reply, Role
from pytest_evalbench.text import one_line


@dataclass(repr=False)
class Evaluation:
    task: Task
    item: Item
    cast: Cast
    host: Host | None
    ranks: Mapping[Role, int]
    halt: Callable[[str], None]  # ends the whole run at once
    failure: str | None = None  # the sort of fault that the item failed of, without its detail
    advice: str = ""
    _replies: list[Reply] = field(default_factory=list)

    async def run(self) -> ItemResult:
        try:
            result = _checked(await self.task.benchmark.evaluate(self.item, self), self.item)
        except OverBudget:
            raise
        except Fault as fault:
            self.failure = fault.cause
            result = ItemResult(self.item.id, "error", reason=one_line(str(fault), limit=600))
        except Exception as error:  # a bug in a benchmark must not become a score either
            self.failure = f"the benchmark raised {type(error).__name__}"
            reason = self.cast.redactor.message(f"{self.failure}: {error}")
            result = ItemResult(self.item.id, "error", reason=reason)
        topic = {"topic": self.item.topic} if self.item.topic else {}
        return replace(
            result,
            properties={**result.properties, **topic},
            prompt=result.prompt or self.item.prompt,
            reference=self.item.reference if isinstance(self.item.reference, str) else None,
            replies=tuple(sorted(self._replies, key=lambda r: (r.role == "judge", r.label))),
        )

    @property
    def parameters(self) -> Mapping[str, Any]:
        return self.task.parameters["model"]

    async def model(self, prompt: str, *, attempt: int = 1, **parameters: Any) -> Reply:
        messages = [{"role": "user", "content": prompt}]
        if system_prompt := self.task.benchmark.settings.system_prompt:
            messages.insert(0, {"role": "system", "content": system_prompt})
        request = Request(messages, {**self.parameters, **parameters}, attempt)
        return await self._ask("model", request, f"Attempt {attempt}" if attempt > 1 else "", None)

    async def judge(
        self,
        messages: Sequence[Mapping[str, str]],
        *,
        label: str,
        is_final: Callable[[str], object],
        choices: Sequence[str] = (),
    ) -> Reply:
        request = Request(list(messages), self.task.parameters["judge"], choices=choices)
        return await self._ask("judge", request, label, is_final)

    async def _ask(
        self, role: Role, request: Request, label: str, is_final: Callable[[str], object] | None
    ) -> Reply:
        client, model = self.cast.member(role, self.task, self.host)
        try:
            reply = await client.ask(model, request, self.ranks[role], is_final)
        except Fault as fault:
            self.advice = _advice(client, fault)
            if fault.kind == "lasting":
                place = f" at {client.url}" if client.url else ""
                self.halt(f"the {role} {client.name}{place}: {fault}. {self.advice}")
            raise Fault(fault.kind, f"{role}: {fault.cause}", fault.detail) from None
        self._replies.append(replace(reply, role=role, label=label))
        return reply


def _checked(result: ItemResult, item: Item) -> ItemResult:
    """A NaN would compare as no regression, and what JSON cannot hold would cost the report."""
    score = None if result.score is None else float(result.score)
    if result.status not in ("scored", "unreadable", "error") or result.id != item.id:
        raise ValueError(f"a result with the id {result.id!r} and the status {result.status!r}")
    if (result.status == "scored") != (score is not None) or not math.isfinite(score or 0):
        raise ValueError(f"a result that is {result.status} with the score {score}")
    if not 0 < result.weight < math.inf:
        raise ValueError(f"a result with the weight {result.weight}")
    json.dumps([result.weight, result.properties, result.ratings], allow_nan=False)
    return replace(result, score=score)


def _advice(client: Client, fault: Fault) -> str:
    """The options that could cure a fault which every request meets."""
    own = "--eval-judge" if client.role == "judge" else "--eval"
    name = "--eval-judge" if client.role == "judge" else "--model"
    if not client.url:
        return f"Check {name}"
    if "credit" in fault.cause:
        return f"Add credit, or give another {own}-api-key"
    if "key" in fault.cause:
        return f"Check {own}-api-key"
    if "connect" in fault.cause or "redirect" in fault.cause:
        return f"Check {own}-api-url, and that the server is up"
    return f"Check {name} and {own}-api-url, which usually ends in /v1"
