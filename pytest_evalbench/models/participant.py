"""One model in one role: turns its attempts into a reply that can be scored, or a final fault."""

import asyncio
from dataclasses import replace
from http import HTTPStatus

from pytest_evalbench.models.accounts import Account
from pytest_evalbench.models.base import (
    MAX_REPLY_BYTES,
    NEVER_RETRIED,
    Fault,
    Model,
    Request,
    reply_too_long,
)
from pytest_evalbench.models.endpoint.adaptations import Adaptations, Deviations
from pytest_evalbench.models.endpoint.rules import RENEW_KEY
from pytest_evalbench.models.flaws import ends_in_loop
from pytest_evalbench.models.history import as_sent
from pytest_evalbench.models.limiter import Limiter
from pytest_evalbench.models.messages import text_of
from pytest_evalbench.models.reasoning import split_reasoning
from pytest_evalbench.models.retry import Retries
from pytest_evalbench.models.setup import TITLES, Setup
from pytest_evalbench.records import Reply
from pytest_evalbench.redaction import Redactor, with_texts_changed
from pytest_evalbench.settings import Settings
from pytest_evalbench.text import well_formed

_MOST_ADAPTATIONS = 16  # of one request, whatever the server says
_MOST_PROBE_RETRIES = 2
_LONG_SPELL = 10  # failed requests, beyond the round that was in flight when the trouble began
_MAX_MODEL_NAME_CHARACTERS = 200
_MAX_FINISH_REASON_CHARACTERS = 50
_TRUNCATED_PROMPT_WARNING = (
    "counted far fewer prompt tokens than were sent, so it may be cutting prompts short "
    "(for Ollama, raise OLLAMA_CONTEXT_LENGTH)"
)


class Participant:
    """Asks the model, the judge or the model to beat, with limits, retries and adaptations."""

    def __init__(
        self,
        setup: Setup,
        model: Model | None,  # None where xdist's workers have it
        limiter: Limiter,
        account: Account,
        redactor: Redactor,
        settings: Settings,
    ) -> None:
        self.setup = setup
        self.limiter = limiter
        self.account = account
        self.loading = False  # whether the server last said that it is loading the model
        self._model = model
        self._redactor = redactor
        self._settings = settings
        self._adaptations = Adaptations(setup.config, settings.stream and not setup.in_process)
        self._permanent_fault: Fault | None = None  # once it is set, nothing more is sent
        self._has_answered = False
        self._failures_in_a_row = 0  # requests that used up their retries since the last reply
        self._known_to_reason = False
        self._template_opens_reasoning = False
        # A loaded model needs no probe, since its template shows whether it reasons.
        self._probed = setup.in_process
        self._probe_failure: Fault | None = None
        self._probe_lock = asyncio.Lock()

    async def ask(self, request: Request, rank: int, on_worker: Model | None = None) -> Reply:
        """Returns the reply to a request, or raises a `Fault` that is fit to show to the user.

        The lowest `rank` goes first. `on_worker` is this model in the test's xdist worker.
        """
        model = on_worker or self._model
        assert model
        request = replace(
            request, messages=as_sent(request.messages), timeout=self._settings.timeout
        )
        try:
            reply, deviations = await self._send_until_answered(model, request, rank)
            is_explained = "raise_cap" in deviations or reply.cut_off_at
            if reply.cut_off and not is_explained and not ends_in_loop(reply):
                reply = await self._ask_again_if_reasoning(model, request, rank, reply)
        except Fault as fault:
            if fault.kind == "permanent" and not self._permanent_fault:
                self._permanent_fault = fault
            raise self._fault_for_user(fault) from None
        return reply

    async def _ask_again_if_reasoning(
        self, model: Model, request: Request, rank: int, cut_off_reply: Reply
    ) -> Reply:
        """Replaces a cut-off reply by one with a higher cap, if the model turns out to reason.

        Reasoning that a chat template opened looks like a wordy answer until it ends. One probe
        with a higher cap tells the two apart for the whole run.
        """
        if not self._adaptations.can_raise_cap(request):
            return cut_off_reply
        async with self._probe_lock:
            if not self._probed and not self._known_to_reason:
                probe_reply = await self._probe(model, request, rank)
                if self._known_to_reason:
                    self._adaptations.raise_cap(request)
                    return probe_reply
        if not self._known_to_reason:
            return cut_off_reply  # a model that is only wordy keeps the official cap
        self._adaptations.raise_cap(request)
        reply, _ = await self._send_until_answered(model, request, rank)
        return reply

    async def _probe(self, model: Model, request: Request, rank: int) -> Reply:
        """Sends a request with a higher cap, to see whether the model reasons.

        A fault here may be due to the higher cap alone, so it stops no other request.
        """
        while not self._probe_failure:
            try:
                reply, _ = await self._send_until_answered(model, request, rank, is_probe=True)
            except Fault as fault:
                if self._permanent_fault or not self._adaptations.try_smaller_raise(request):
                    cause = "a reply was cut off, and asking with a higher cap to tell why failed"
                    advice = "Set max_tokens in {config}"
                    self._probe_failure = Fault("rejected", cause, str(fault), advice)
            else:
                self._probed = True
                return reply
        raise self._probe_failure

    async def _send_until_answered(
        self, model: Model, original: Request, rank: int, is_probe: bool = False
    ) -> tuple[Reply, Deviations]:
        """Sends a request until it is answered, or raises the fault that ends the retries.

        A request that has been adapted is sent again at once, and any other after a pause.
        """
        allowed_retries = self._settings.retries
        if is_probe:
            allowed_retries = min(allowed_retries, _MOST_PROBE_RETRIES)
        retries = Retries(allowed_retries, self.limiter)
        times_adapted = 0
        while True:
            async with self.limiter.slot(rank):
                sent, deviations = self._adaptations.apply(original, is_probe)
                answer = await self._attempt(model, original, sent, deviations)
                if isinstance(answer, Fault) and answer.kind == "permanent" and not is_probe:
                    self._permanent_fault = answer  # before its place goes to the next request
            may_adapt = times_adapted < _MOST_ADAPTATIONS
            if may_adapt and self._has_new_adaptation(answer, original, sent, is_probe):
                times_adapted += 1
                continue
            if isinstance(answer, Reply):
                return answer, deviations
            if answer.kind == "rejected" and deviations:  # our own change may be the cause
                changes = "; ".join(deviations.values())
                answer.detail = f"({changes}) {answer.detail}"
            try:
                pause = retries.pause_after(answer)
            except Fault as fault:
                raise self._final_fault(fault) from None
            self.account.note_retry()
            await asyncio.sleep(pause)

    def _final_fault(self, fault: Fault) -> Fault:
        """Returns the fault that a request ends with. After a long spell of them, the run stops."""
        if fault.kind in NEVER_RETRIED:
            return fault
        self._failures_in_a_row += 1
        if self._failures_in_a_row < self._settings.concurrency + _LONG_SPELL:
            return fault
        cause = f"{fault.cause}, and {self._failures_in_a_row} requests in a row have failed"
        return replace(fault, kind="permanent", cause=cause)

    def _has_new_adaptation(
        self, answer: Reply | Fault, original: Request, sent: Request, is_probe: bool
    ) -> bool:
        """Returns whether the request would now be sent in a form that could fare better."""
        if isinstance(answer, Fault) and answer.remedy:
            next_request, _ = self._adaptations.apply(original, is_probe)
            return next_request != sent
        if isinstance(answer, Reply) and _could_use_more_room(answer):
            next_request, _ = self._adaptations.apply(original, is_probe)
            return (next_request.cap or 0) > (sent.cap or 0)
        return False

    async def _attempt(
        self, model: Model, original: Request, sent: Request, deviations: Deviations
    ) -> Reply | Fault:
        """Sends a request once, records what happened, and returns the reply or the fault."""
        if self._permanent_fault:
            raise self._permanent_fault
        self.account.note_request()
        try:
            raw_reply = await model.complete(sent)
        except Fault as fault:
            self._note_fault(fault, sent)
            if fault.kind == "invalid_call":
                return self._answer_with_invalid_call(fault, sent, deviations)
            if fault.status == HTTPStatus.UNAUTHORIZED and self._has_answered:
                cause = "the key or token worked at first, and has expired (HTTP 401)"
                return replace(fault, cause=cause, advice=RENEW_KEY)
            return self._adaptations.learn(fault, original, sent)
        self.loading = False
        self._has_answered = True
        self._failures_in_a_row = 0
        self.limiter.note_reply()
        self.account.note_reply(sent, raw_reply)
        self._adaptations.note_accepted(original, sent)
        reply = self._prepare_for_scoring(raw_reply, sent, deviations)
        if reply.has_reasoning:
            self._known_to_reason = True
        if _could_use_more_room(reply):
            self._adaptations.raise_cap(original)
        return reply

    def _answer_with_invalid_call(
        self, fault: Fault, sent: Request, deviations: Deviations
    ) -> Reply | Fault:
        """Asking again until a call is valid would let a model that is mostly wrong score 100."""
        if not sent.parameters.get("tools"):  # then it is the server that failed
            return replace(fault, kind="temporary")
        self._has_answered = True
        self.limiter.note_reply()
        if fault.paid_for is None:
            self.account.note_reply(sent, Reply(""))
        reply = self._prepare_for_scoring(fault.paid_for or Reply(""), sent, deviations)
        return replace(reply, invalid_call=self._redactor.redact_to_line(fault.detail))

    def _note_fault(self, fault: Fault, sent: Request) -> None:
        self.loading = fault.kind == "loading"
        if fault.kind == "rate_limit":
            self.limiter.note_rate_limit()
        if fault.paid_for:
            self.account.note_reply(sent, fault.paid_for)

    def _prepare_for_scoring(self, raw: Reply, sent: Request, deviations: Deviations) -> Reply:
        """Returns a reply with its reasoning split off, and warnings added.

        Its content keeps any secret, since a check may be looking for just that.
        """
        _validate_size(raw)
        warnings = []
        if self.setup.url and _prompt_looks_truncated(sent, raw):
            warnings.append(_TRUNCATED_PROMPT_WARNING)

        answer, inline_reasoning = self._split_reasoning(well_formed(raw.text), raw.cut_off)
        separate_reasoning = well_formed(raw.reasoning or "")
        reasoning_parts = [part for part in (separate_reasoning, inline_reasoning) if part]
        reply = replace(
            raw,
            text=answer,
            reasoning="\n".join(reasoning_parts) or None,
            served=self._redact_and_shorten(raw.served, _MAX_MODEL_NAME_CHARACTERS),
            finish_reason=self._redact_and_shorten(
                raw.finish_reason, _MAX_FINISH_REASON_CHARACTERS
            ),
            notes=tuple(map(well_formed, raw.notes)),
            deviations=(*deviations.values(), *raw.deviations),
            warnings=tuple(warnings),
            reasoning_in_text=bool(self.setup.url and inline_reasoning is not None) or None,
            # Split into tokens, a secret could not be found and removed.
            logprobs=() if raw.logprobs and self._has_secret(raw) else raw.logprobs,
            commentary=well_formed(raw.commentary or "") or None,
            extras=with_texts_changed(raw.extras, well_formed),
        )
        return replace(reply, cut_off_at=sent.cap) if sent.needs_higher_cap(reply) else reply

    def _split_reasoning(self, text: str, cut_off: bool) -> tuple[str, str | None]:
        """Returns the answer and the reasoning, and learns whether the template opens reasoning.

        If it does, then a cut-off reply without a closing tag is all reasoning.
        """
        answer, reasoning = split_reasoning(text, cut_off)
        if reasoning and text.lstrip().startswith(reasoning):  # so there was no opening tag
            self._template_opens_reasoning = True
        elif reasoning is None and cut_off and self._template_opens_reasoning:
            return "", text
        return answer, reasoning

    def _has_secret(self, reply: Reply) -> bool:
        written = well_formed("".join(token for token, _ in reply.logprobs))
        return self._redactor.redact_reply(written) != written

    def _redact_and_shorten(self, text: str | None, length: int) -> str | None:
        if not text:
            return text
        return self._redactor.redact_reply(text)[:length]

    def _fault_for_user(self, fault: Fault) -> Fault:
        """Returns a fault that says whose it is, holds no secrets, and names real options."""
        whose = TITLES[self.setup.role]
        if fault.kind in ("no_tools", "permanent"):
            whose = f"the {whose} {self.setup.name}"
            if self.setup.url:
                whose += f" at {self.setup.url}"
        advice = fault.advice or "Check {name}"
        traceback = fault.traceback
        if traceback:
            traceback = self._redactor.redact(traceback)
        return Fault(
            fault.kind,
            fault.cause,
            self._redactor.redact_to_line(fault.detail),
            advice.format(**self.setup.options),
            traceback,
            role=self.setup.role if fault.is_own else None,
            whose=whose if fault.is_own else "",
            status=fault.status,
        )


def _validate_size(reply: Reply) -> None:
    """Raises a fault if the text, the reasoning or the notes are over the limit."""
    thoughts = (reply.reasoning or "") + (reply.commentary or "")
    for part in (reply.output.as_text(), thoughts, "".join(reply.notes)):
        if len(part.encode(errors="replace")) > MAX_REPLY_BYTES:
            raise reply_too_long()


def _could_use_more_room(reply: Reply) -> bool:
    """A loop would fill any cap."""
    return bool(reply.cut_off_at) and not ends_in_loop(reply)


def _prompt_looks_truncated(request: Request, reply: Reply) -> bool:
    """Returns whether the server counted too few tokens to have read the whole prompt.

    Text seldom has more than five characters to a token, once runs of spaces are set aside.
    """
    tokens = reply.input_tokens
    if not tokens:
        return False
    most_characters_expected = max(6 * tokens, 4 * tokens + 2000)
    if request.characters <= most_characters_expected:  # spares nearly all prompts the work below
        return False
    characters = 0
    for message in request.messages:
        words = text_of(message).split()
        characters += len(" ".join(words))
    return characters > most_characters_expected
