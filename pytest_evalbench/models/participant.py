"""One model in one role: turns its attempts into a reply that can be scored, or a final fault."""

import asyncio
from dataclasses import replace

from pytest_evalbench.models.accounts import Account
from pytest_evalbench.models.base import MAX_REPLY_BYTES, Fault, Model, Request, reply_too_long
from pytest_evalbench.models.endpoint.adaptations import Adaptations, Deviations
from pytest_evalbench.models.limiter import Limiter
from pytest_evalbench.models.reasoning import split_reasoning
from pytest_evalbench.models.retry import Retries
from pytest_evalbench.models.setup import TITLES, Setup
from pytest_evalbench.results import Reply
from pytest_evalbench.settings import Settings
from pytest_evalbench.text import Redactor, well_formed

_MOST_ADAPTATIONS = 16  # of one request, whatever the server says
_ECHO = "replied with a key or a header's value, which was redacted before scoring"
_CUT_PROMPT = (
    "counted far fewer prompt tokens than were sent, so it may be cutting prompts short "
    "(for Ollama, raise OLLAMA_CONTEXT_LENGTH)"
)


class Participant:
    """The model, the judge or the model to beat, with its limit, its account and its quirks."""

    def __init__(
        self,
        setup: Setup,
        model: Model | None,  # None where xdist's workers have it
        limiter: Limiter,
        account: Account,
        redactor: Redactor,
        settings: Settings,
    ) -> None:
        self.setup, self.limiter, self.account = setup, limiter, account
        self.loading = False
        self._model, self._redactor, self._settings = model, redactor, settings
        self._adaptations = Adaptations(setup.config, settings.stream and not setup.in_process)
        self._lasting: Fault | None = None  # after it, nothing more is sent
        self._reasons = False
        self._template_opens_reasoning = False
        self._probed = setup.in_process  # a loaded model's template shows it
        self._probe_failure: Fault | None = None
        self._probing = asyncio.Lock()

    async def ask(self, request: Request, rank: int, on_worker: Model | None = None) -> Reply:
        """The lowest `rank` goes first. `on_worker` is this model in the test's xdist worker."""
        model = on_worker or self._model
        assert model
        request = replace(request, timeout=self._settings.timeout)
        try:
            reply, deviations = await self._persist(model, request, rank)
            if reply.cut_off and not _starved(reply) and "raise_cap" not in deviations:
                reply = await self._rule_out_reasoning(model, request, rank, reply)
        except Fault as fault:
            if fault.kind == "lasting":
                self._lasting = self._lasting or fault
            raise self._explained(fault) from None
        return reply

    async def _rule_out_reasoning(
        self, model: Model, request: Request, rank: int, cut: Reply
    ) -> Reply:
        """Reasoning that a template opened looks like chatter until it ends. One probe tells."""
        if not self._adaptations.can_raise_cap(request):
            return cut
        async with self._probing:
            if not (self._probed or self._reasons):
                probe = await self._probe(model, request, rank)
                if self._reasons:
                    self._adaptations.raise_cap(request)
                    return probe
        if not self._reasons:
            return cut  # a chatty model keeps the official cap
        self._adaptations.raise_cap(request)
        reply, _ = await self._persist(model, request, rank)
        return reply

    async def _probe(self, model: Model, request: Request, rank: int) -> Reply:
        """A fault here may be of the larger cap alone, so it stops no other request."""
        while not self._probe_failure:
            try:
                reply, _ = await self._persist(model, request, rank, roomy=True)
            except Fault as fault:
                if self._lasting or not self._adaptations.ask_for_less_room(request):
                    cause = "a reply was cut off, and asking with a higher cap to tell why failed"
                    advice = "Set max_tokens in {config}"
                    self._probe_failure = Fault("rejected", cause, str(fault), advice)
            else:
                self._probed = True
                return reply
        raise self._probe_failure

    async def _persist(
        self, model: Model, asked: Request, rank: int, roomy: bool = False
    ) -> tuple[Reply, Deviations]:
        """Sends a request until it is answered: again at once if adapted, or else after a pause."""
        allowed = min(self._settings.retries, 2) if roomy else self._settings.retries
        retries, adapted = Retries(allowed, self.limiter), 0
        while True:
            async with self.limiter.slot(rank):
                sent, deviations = self._adaptations.apply(asked, roomy)
                outcome = await self._attempt(model, asked, sent, deviations)
                if isinstance(outcome, Fault) and outcome.kind == "lasting" and not roomy:
                    self._lasting = outcome  # before its place goes to the next request
            starved = isinstance(outcome, Reply) and _starved(outcome)
            remediable = starved or (isinstance(outcome, Fault) and outcome.remedy)
            if remediable and adapted < _MOST_ADAPTATIONS:
                following, _ = self._adaptations.apply(asked, roomy)
                if (following.cap or 0) > (sent.cap or 0) if starved else following != sent:
                    adapted += 1
                    continue
            if isinstance(outcome, Reply):
                return outcome, deviations
            if outcome.kind == "rejected" and deviations:  # our own change may be the cause
                outcome.detail = f"({'; '.join(deviations.values())}) {outcome.detail}"
            pause = retries.pause_after(outcome)
            self.account.note_retry()
            await asyncio.sleep(pause)

    async def _attempt(
        self, model: Model, asked: Request, sent: Request, deviations: Deviations
    ) -> Reply | Fault:
        if self._lasting:
            raise self._lasting
        self.account.note_request()
        try:
            raw = await model.complete(sent)
        except Fault as fault:
            self.loading = fault.kind == "loading"
            if fault.kind == "rate_limit":
                self.limiter.note_rate_limit()
            if fault.paid_for:
                self.account.note_reply(sent, fault.paid_for)
            try:
                self._adaptations.learn(fault, asked, sent)
            except Fault as lasting:
                fault = lasting
            return fault
        self.loading = False
        self.limiter.note_reply()
        self.account.note_reply(sent, raw)
        self._adaptations.note_accepted(asked, sent)
        reply = self._tidy(raw, sent, deviations)
        self._reasons |= bool(reply.reasoning or reply.reasoning_tokens)
        if _starved(reply):
            self._adaptations.raise_cap(asked)
        return reply

    def _tidy(self, raw: Reply, request: Request, deviations: Deviations) -> Reply:
        parts = (raw.text, raw.reasoning or "", "".join(raw.notes))
        if any(len(part.encode(errors="replace")) > MAX_REPLY_BYTES for part in parts):
            raise reply_too_long()
        clean = self._redactor.reply
        redacted = clean(raw.text)
        warnings = [_ECHO] if redacted != well_formed(raw.text) else []
        if self.setup.url and _looks_cut(request, raw):
            warnings.append(_CUT_PROMPT)
        text, inline = split_reasoning(redacted, raw.cut_off)
        if inline and redacted.lstrip().startswith(inline):
            self._template_opens_reasoning = True
        elif inline is None and raw.cut_off and self._template_opens_reasoning:
            text, inline = "", redacted
        reasoning = "\n".join(filter(None, (clean(raw.reasoning or ""), inline)))
        return replace(
            raw,
            text=text,
            reasoning=reasoning or None,
            served=raw.served and clean(raw.served)[:200],
            finish_reason=raw.finish_reason and clean(raw.finish_reason)[:50],
            notes=tuple(map(clean, raw.notes)),
            deviations=(*deviations.values(), *raw.deviations),
            warnings=tuple(warnings),
        )

    def _explained(self, fault: Fault) -> Fault:
        """The fault as the user sees it: whose it is, without secrets, and with real options."""
        setup, redactor = self.setup, self._redactor
        place = f" at {setup.url}" if setup.url else ""
        whose = TITLES[setup.role]
        if fault.kind == "lasting":
            whose = f"the {whose} {setup.name}{place}"
        return Fault(
            fault.kind,
            f"{whose}: {fault.cause}",
            redactor.message(fault.detail),
            (fault.advice or "Check {name}").format(**setup.options),
            fault.traceback and redactor.text(fault.traceback),
        )


def _starved(reply: Reply) -> bool:
    """Whether reasoning plainly used up the cap."""
    reasoned = bool(reply.reasoning or reply.reasoning_tokens) or not reply.text.strip()
    return reply.cut_off and reasoned


def _looks_cut(request: Request, reply: Reply) -> bool:
    """Text seldom has more than five characters to a token, once runs of spaces are set aside."""
    counted = reply.input_tokens
    if not counted or request.characters < 6 * counted:
        return False
    sent = sum(len(" ".join(message["content"].split())) for message in request.messages)
    return sent > max(6 * counted, 4 * counted + 2000)
