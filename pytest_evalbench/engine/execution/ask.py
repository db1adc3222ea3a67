"""The `Ask` that a benchmark is given for one item. It keeps the item's transcript."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from pytest_evalbench.benchmarks.base import Item
from pytest_evalbench.engine.execution.reuse import Lookup, Reuse
from pytest_evalbench.engine.planning.task import Task
from pytest_evalbench.models.accounts import OverBudget
from pytest_evalbench.models.base import Fault, Request, overlay
from pytest_evalbench.models.messages import Messages
from pytest_evalbench.models.participants import Participants, WorkerModels
from pytest_evalbench.models.setup import Setup
from pytest_evalbench.results import Reply, Role
from pytest_evalbench.text import well_formed

Ranks = Mapping[Role, int]  # the lowest goes first, where requests wait for a place
_NO_JUDGE = Fault(
    "lasting", "the benchmark asks a judge, and there is none", advice="Name one with --eval-judge"
)


@dataclass(repr=False)
class ItemAsk:
    task: Task
    participants: Participants
    reuse: Reuse
    answering: Setup  # the model, or the model to beat
    item: Item | None  # None for a check of the judge
    ranks: Ranks
    workers: WorkerModels
    failure: Fault | OverBudget | None = None  # kept here too, as a benchmark could swallow it
    cost: float = 0.0
    sent: list[dict[str, Any]] = field(default_factory=list)  # the model's parameters, unwarmed
    lookups: list[Lookup] = field(default_factory=list)
    _replies: dict[int, Reply] = field(default_factory=dict)

    @property
    def replies(self) -> list[Reply]:
        """In an order that does not depend on which came first."""
        asked = [self._replies[number] for number in sorted(self._replies)]
        return sorted(
            asked, key=lambda reply: (1, reply.label) if reply.role == "judge" else (0, "")
        )

    @property
    def parameters(self) -> Mapping[str, Any]:
        return overlay(self.task.benchmark.parameters("model"), self.answering.config)

    async def model(
        self, prompt: str | Messages, *, attempt: int = 1, warmer: float = 0, **parameters: Any
    ) -> Reply:
        setup, messages = self.answering, _messages(prompt)
        if setup.system_prompt:  # many chat templates take only one system message
            own = [messages.pop(0)["content"]] if messages[0]["role"] == "system" else []
            messages.insert(
                0, {"role": "system", "content": "\n\n".join([setup.system_prompt, *own])}
            )
        sent = overlay(overlay(self.task.benchmark.parameters("model"), parameters), setup.config)
        self.sent.append(dict(sent))
        if warmer and "temperature" in sent:
            sent["temperature"] = round(sent["temperature"] + warmer, 6)
        turn = sum(message["role"] == "user" for message in messages)
        label = ", ".join([f"Turn {turn}"] * (turn > 1) + [f"Attempt {attempt}"] * (attempt > 1))
        return await self._ask(setup, Request(messages, sent, attempt), label, None)

    async def judge(
        self,
        messages: str | Messages,
        *,
        label: str = "",
        is_final: Callable[[str], object] | None = None,
        choices: Sequence[str] = (),
    ) -> Reply:
        if not (setup := self.task.judge):
            self.failure = replace(_NO_JUDGE)
            raise self.failure
        sent = overlay(self.task.benchmark.parameters("judge"), setup.config)
        return await self._ask(
            setup, Request(_messages(messages), sent, 1, choices), label, is_final
        )

    async def _ask(
        self, setup: Setup, request: Request, label: str, is_final: Callable[[str], object] | None
    ) -> Reply:
        reuse, participant = self.reuse, self.participants.member(setup)
        number = len(self.lookups)
        repeat = sum(each.setup is setup and each.request == request for each in self.lookups)
        lookup = Lookup(self.task.name, setup, self.item, request, repeat, is_final)
        self.lookups.append(lookup)
        if reply := reuse.find(lookup):
            participant.account.note_cached()
        else:
            try:
                rank, on_worker = self.ranks[setup.role], self.workers.get(setup.role)
                reply = await participant.ask(request, rank, on_worker)
            except (Fault, OverBudget) as failure:
                if getattr(self.failure, "kind", None) != "lasting":
                    self.failure = failure
                raise
            reuse.keep(lookup, reply)
            self.cost += participant.account.cost_of(request, reply) or 0
        self._replies[number] = replace(reply, role=setup.role, label=label)
        return reply


def _messages(given: str | Messages) -> list[dict[str, str]]:
    listed = [{"role": "user", "content": given}] if isinstance(given, str) else given
    return [{**message, "content": well_formed(message["content"])} for message in listed]
