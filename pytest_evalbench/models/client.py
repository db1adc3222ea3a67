"""Turns a model's single attempts into a reply that can be scored, or a fault that is final."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, replace

from pytest_evalbench.models.adaptations import Adaptations
from pytest_evalbench.models.base import MAX_REPLY_BYTES, Fault, Model, Request, reply_too_long
from pytest_evalbench.models.cache import Cache
from pytest_evalbench.models.ledger import Ledger
from pytest_evalbench.models.limiter import Limiter
from pytest_evalbench.models.reasoning import split_reasoning
from pytest_evalbench.models.retry import Retries
from pytest_evalbench.results import Reply, Role
from pytest_evalbench.text import Redactor, well_formed

_ECHO = "replied with a key or a header's value, which was redacted before scoring"
_CUT_PROMPT = (
    "counted far fewer prompt tokens than were sent, so it may be cutting prompts short "
    "(for Ollama, raise OLLAMA_CONTEXT_LENGTH)"
)


@dataclass(frozen=True, repr=False)
class Client:
    role: Role
    name: str
    url: str | None  # None for a model in process
    limiter: Limiter
    adaptations: Adaptations
    cache: Cache
    ledger: Ledger
    redactor: Redactor
    timeout: float
    retries: int

    async def ask(
        self,
        model: Model,
        request: Request,
        rank: int,
        is_final: Callable[[str], object] | None = None,
    ) -> Reply:
        """An endpoint's reply that `is_final` is kept for all runs, and any other for this one."""
        shared = is_final if self.url else None
        key = self.cache.key(self.role, self.url, self.name, vars(request))
        if reply := self.cache.get(key, for_all_runs=bool(shared)):
            self.ledger.note_cached((self.role, self.name))
            return reply
        try:
            reply = await self._ask_until_settled(model, request, rank)
        except Fault as fault:
            raise Fault(fault.kind, fault.cause, self.redactor.message(fault.detail)) from None
        self.cache.put(key, reply, for_all_runs=bool(shared and shared(reply.text)))
        return reply

    async def _ask_until_settled(self, model: Model, request: Request, rank: int) -> Reply:
        retries = Retries(self.retries, self.limiter)
        while True:
            try:
                async with self.limiter.slot(rank):
                    if reply := await self._attempt(model, request):
                        return reply
            except Fault as fault:
                pause = retries.pause_after(fault)
                self.ledger.note_retry((self.role, self.name))
                await asyncio.sleep(pause)

    async def _attempt(self, model: Model, request: Request) -> Reply | None:
        """`None` when the attempt showed that the parameters must be adapted."""
        sent, deviations = self.adaptations.apply(request.parameters)
        self.ledger.note_request((self.role, self.name))
        try:
            async with asyncio.timeout(self.timeout):
                raw = await model.complete(replace(request, parameters=sent))
        except TimeoutError:
            raise Fault("passing", f"no reply within --eval-timeout, {self.timeout:g} s") from None
        except Fault as fault:
            if fault.kind == "rate_limit":
                self.limiter.note_rate_limit()
            if self.adaptations.learn_from_fault(fault, sent):
                return None
            if fault.kind == "rejected" and deviations:  # our own change may be the cause
                fault.detail = f"({'; '.join(deviations)}) {fault.detail}"
            raise
        self.limiter.note_reply()
        self.ledger.note_reply((self.role, self.name), request, raw)
        reply = self._tidy(raw, request, deviations)
        return None if self.adaptations.learn_from_reply(reply, sent) else reply

    def _tidy(self, raw: Reply, request: Request, deviations: list[str]) -> Reply:
        if len(raw.text.encode(errors="replace")) > MAX_REPLY_BYTES:
            raise reply_too_long()
        redacted = self.redactor.reply(raw.text)
        warnings = [_ECHO] if redacted != well_formed(raw.text) else []
        if self.url and _looks_cut(request, raw):
            warnings.append(_CUT_PROMPT)
        text, inline = split_reasoning(redacted)
        reasoning = "\n".join(filter(None, (self.redactor.reply(raw.reasoning or ""), inline)))
        return replace(
            raw,
            text=text,
            reasoning=reasoning or None,
            served=raw.served and self.redactor.reply(raw.served)[:200],
            finish_reason=raw.finish_reason and self.redactor.reply(raw.finish_reason)[:50],
            deviations=(*deviations, *raw.deviations),
            warnings=tuple(warnings),
        )


def _looks_cut(request: Request, reply: Reply) -> bool:
    """Text seldom has more than five characters to a token, once runs of spaces are set aside."""
    counted = reply.input_tokens
    if not counted or request.characters < 6 * counted:
        return False
    sent = sum(len(" ".join(message["content"].split())) for message in request.messages)
    return sent > max(6 * counted, 4 * counted + 2000)
