"""The `Ask` that a benchmark is given for one item."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from pytest_evalbench.benchmarks.base import Item
from pytest_evalbench.engine.execution.judge_trust import JudgeTrust
from pytest_evalbench.engine.planning.task import Task
from pytest_evalbench.engine.reuse import Lookup, TaskCache
from pytest_evalbench.models.accounts import OverBudget
from pytest_evalbench.models.base import Fault, Request, merge_parameters
from pytest_evalbench.models.flaws import why_malformed
from pytest_evalbench.models.history import short_id
from pytest_evalbench.models.messages import (
    Messages,
    as_messages,
    since_last_answer,
    text_of,
    transcript,
    with_system_prompt,
)
from pytest_evalbench.models.participants import Participants, WorkerModels
from pytest_evalbench.models.setup import Setup
from pytest_evalbench.records import Reply, Role
from pytest_evalbench.text import digest

Ranks = Mapping[Role, int]  # where requests wait for a place, the lowest rank goes first
AHEAD_OF_ALL: Ranks = {"model": -(10**9), "judge": -(10**9)}


@dataclass(repr=False)
class ItemAsk:
    """Answers an item's requests from the cache or from a model, and keeps its transcript."""

    task: Task
    participants: Participants
    cache: TaskCache
    judge_trust: JudgeTrust
    answering: Setup  # the model, or the model to beat
    item: Item | None  # None for a test of the judge
    ranks: Ranks
    workers: WorkerModels
    repeat: int = 1  # which of the item's repeats this is
    failure: Fault | OverBudget | None = None  # kept here too, as a benchmark could swallow it
    cost: float = 0.0
    first_parameters: dict[str, Any] | None = None  # of the model's first request
    _lookups: list[Lookup] = field(default_factory=list)
    _replies: dict[int, Reply] = field(default_factory=dict)  # by the order of their requests

    @property
    def replies(self) -> list[Reply]:
        """The answers and then the judge's replies, in an order that timing cannot change."""
        in_order = [self._replies[number] for number in sorted(self._replies)]
        answers = [reply for reply in in_order if reply.role != "judge"]
        verdicts = [reply for reply in in_order if reply.role == "judge"]
        return answers + sorted(verdicts, key=lambda reply: reply.label)

    @property
    def role(self) -> Role:
        return self.answering.role

    @property
    def parameters(self) -> Mapping[str, Any]:
        return merge_parameters(self.task.benchmark.parameters("model"), self.answering.config)

    async def model(
        self,
        prompt: str | Messages,
        *,
        attempt: int = 1,
        warmer: float = 0,
        label: str = "",
        choices: Sequence[str] = (),
        **parameters: Any,
    ) -> Reply:
        setup = self.answering
        messages = as_messages(prompt)
        asked = digest(transcript(messages))[:16]
        if setup.system_prompt:
            messages = with_system_prompt(messages, setup.system_prompt)
        parameters.update(parameters.pop("extra_body", None) or {})  # the SDK's name for more keys
        sent = merge_parameters(self.task.benchmark.parameters("model"), parameters)
        sent = merge_parameters(sent, setup.config)
        if self.first_parameters is None:
            self.first_parameters = dict(sent)
        if warmer and "temperature" in sent:
            sent["temperature"] = round(sent["temperature"] + warmer, 6)
        cap_rises = "never" if setup.has_own_cap else self.task.benchmark.cap_rises
        request = Request(messages, sent, attempt, choices, repeat=self.repeat, cap_rises=cap_rises)
        return await self._ask(setup, request, label or _label(messages, attempt), asked=asked)

    async def judge(
        self,
        messages: str | Messages,
        *,
        label: str = "",
        is_final: Callable[[str], object] | None = None,
        choices: Sequence[str] = (),
    ) -> Reply:
        setup = self.task.judge
        if setup is None:
            cause = "the benchmark asks a judge, and there is none"
            self.failure = Fault("permanent", cause, advice="Name one with --eval-judge")
            raise self.failure
        sent = merge_parameters(self.task.benchmark.parameters("judge"), setup.config)
        # A key that the model has leaked must not travel on to the judge's provider.
        shown = self.participants.redactor.redact_all(as_messages(messages))
        request = Request(shown, sent, choices=choices)
        if setup.has_own_cap:
            request = replace(request, cap_rises="never")
        return await self._ask(setup, request, label, is_final)

    async def judge_is_sound(self) -> bool:
        # The test is no part of this item, so it gets an `Ask` with a transcript of its own.
        test_ask = replace(self, item=None, _lookups=[], _replies={})
        try:
            return await self.judge_trust.test_beforehand(test_ask)
        finally:
            self.failure = self.failure or test_ask.failure

    def discard_replies(self) -> None:
        self.cache.discard(self._lookups)

    def discard_unfinished_verdicts(self) -> None:
        """Forgets the judge's replies that had no verdict, so that a resumed run asks again."""
        unfinished = []
        for number, reply in self._replies.items():
            lookup = self._lookups[number]
            if lookup.is_final and (reply.cut_off or not lookup.is_final(reply.text)):
                unfinished.append(lookup)
        self.cache.discard(unfinished)

    async def _ask(
        self,
        setup: Setup,
        request: Request,
        label: str,
        is_final: Callable[[str], object] | None = None,
        asked: str | None = None,
    ) -> Reply:
        times_sent = sum(sent.setup is setup and sent.request == request for sent in self._lookups)
        lookup = Lookup(self.task.name, setup, self.item, request, times_sent, is_final)
        number = len(self._lookups)
        self._lookups.append(lookup)

        if setup.is_stored:
            reply = self._stored_reply(label, asked or "")
        else:
            reply = await self._cached_or_new_reply(lookup)
        malformed = None
        if setup.role != "judge":
            prompt = "\n".join(text_of(message) for message in request.messages)
            malformed = why_malformed(reply, prompt, bool(request.parameters.get("tools")))
        # A test's own turns are known only from its requests.
        is_later_turn = self.task.is_marked and setup.role == "model" and number > 0
        has_secret = self.participants.redactor.redact_all(reply.output) != reply.output
        self._replies[number] = replace(
            reply,
            redacted=True if has_secret else reply.redacted,
            role=setup.role,
            label=label,
            malformed=malformed,
            asked=asked,
            prompt=since_last_answer(request.messages) if is_later_turn else None,
            logprobs=reply.logprobs if self.task.benchmark.compares_replies else (),
            extras=None,
        )
        return _with_call_ids(reply, turn=len(request.messages))

    def _stored_reply(self, label: str, asked: str) -> Reply:
        assert self.item and self.task.stored_answers
        first_request = next(each.request for each in self._lookups if each.setup.is_stored)
        earlier = sum(reply.role == "model" and reply.label == label for reply in self.replies)
        try:
            reply = self.task.stored_answers.reply(self.item, first_request, label, earlier, asked)
            if reply.redacted and self.task.has_cases:
                cause = "a secret was removed from the stored answer, so it cannot be checked"
                raise Fault("rejected", cause, advice="Ask the model itself")
        except Fault as fault:
            self.failure = fault
            raise
        return reply

    async def _cached_or_new_reply(self, lookup: Lookup) -> Reply:
        async with self.cache.one_at_a_time(lookup):
            reply = self.cache.find(lookup)
            if reply:
                self.participants.member(lookup.setup).account.note_cached()
            else:
                reply = await self._send(lookup.setup, lookup.request)
                self.cache.keep(lookup, reply)
        return reply

    async def _send(self, setup: Setup, request: Request) -> Reply:
        participant = self.participants.member(setup)
        try:
            reply = await participant.ask(
                request, self.ranks[setup.role], self.workers.get(setup.role)
            )
        except (Fault, OverBudget) as failure:
            if isinstance(failure, Fault) and failure.kind == "no_tools":
                failure.kind = "rejected" if self.task.dataset.tests_the_server else "permanent"
            already_permanent = isinstance(self.failure, Fault) and self.failure.kind == "permanent"
            if not already_permanent:
                self.failure = failure
            raise
        self.cost += participant.account.cost_of(request, reply) or 0
        return reply


def _with_call_ids(reply: Reply, turn: int) -> Reply:
    """A function, a local model and a stored answer give none. Ours are the same in every run."""
    calls = []
    for position, call in enumerate(reply.tool_calls):
        calls.append(replace(call, id=call.id or short_id([turn, position])))
    return replace(reply, tool_calls=tuple(calls)) if calls else reply


def _label(messages: Messages, attempt: int) -> str:
    """Returns what the reports call a reply that is not simply the answer."""
    parts = []
    turn = sum(message["role"] == "user" for message in messages)
    if turn > 1:
        parts.append(f"Turn {turn}")
    if attempt > 1:
        parts.append(f"Attempt {attempt}")
    return ", ".join(parts)
