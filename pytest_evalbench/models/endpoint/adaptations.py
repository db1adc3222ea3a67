"""Learns what a model cannot accept in our requests, and changes that for the rest of the run."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from pytest_evalbench.models import history
from pytest_evalbench.models.base import CAP_NAMES, HIGHEST_CAP, CapRise, Fault, Remedy, Request
from pytest_evalbench.models.endpoint.caps import Caps
from pytest_evalbench.models.endpoint.rules import OVER_WINDOW, cause_with_status
from pytest_evalbench.models.messages import Messages, text_of

Deviations = dict[Remedy, str]  # a description for the user of each change made to a request

_SMALLEST_RAISED_CAP = 512
_USUAL_THINKING_BUDGET = 8192
_LARGEST_THINKING_BUDGET = 128_000
_LOGPROBS = ("logprobs", "top_logprobs")
_PARAMETERS_CHANGED_BY: dict[Remedy, tuple[str, ...]] = {
    "raise_cap": CAP_NAMES,
    "add_budget": CAP_NAMES,
    "set_top_p": ("top_p",),
    "lower_cap": CAP_NAMES,
    "drop_temperature": ("temperature",),
    "drop_logprobs": _LOGPROBS,
    "stream": ("stream",),
    "switch_streaming": ("stream",),
    "drop_stream_options": ("stream_options",),
}


_CHANGES_TO_HISTORY: dict[Remedy, tuple[Callable[[Messages], Messages], str]] = {
    "shorten_ids": (history.with_short_ids, "the calls' ids were refused, so short ones were sent"),
    "sign_calls": (
        history.with_signatures,
        "calls that it did not make got a placeholder signature",
    ),
    "add_reasoning": (history.with_empty_reasoning, "earlier turns were sent with empty reasoning"),
    "drop_reasoning": (
        history.without_reasoning,
        "earlier turns' reasoning was refused, so it was left out",
    ),
}


class Adaptations:
    """Adapts requests to what has been learnt of one model, but never the user's own parameters.

    Below, `original` is a request as the benchmark made it, and `sent` is its adapted form.
    """

    def __init__(self, user_parameters: Mapping[str, Any], stream: bool) -> None:
        self._user_parameters = user_parameters
        self._user_wants_stream = stream
        self._remedies: set[Remedy] = set()
        self._refused_cap_name: str | None = None
        self._caps_to_raise: set[tuple[int | None, CapRise]] = set()  # those that were used up
        self._raised_cap = HIGHEST_CAP
        self._thinking_budget = 0  # which the server counts within the cap
        self._server_caps = Caps()

    def apply(self, original: Request, force_raise: bool = False) -> tuple[Request, Deviations]:
        """Returns the request to send, and how it deviates from the original.

        `force_raise` raises the cap even if reasoning has not been seen to use it up.
        """
        parameters = dict(original.parameters)
        deviations = self._adapt_cap(parameters, original, force_raise)
        if "drop_temperature" in self._remedies:
            temperature = parameters.pop("temperature", None)
            if temperature is not None:
                deviations["drop_temperature"] = "temperature was refused, so it was left out"
        if "drop_logprobs" in self._remedies and parameters.get("logprobs"):
            parameters = {
                name: value for name, value in parameters.items() if name not in _LOGPROBS
            }
            deviations["drop_logprobs"] = "logprobs was refused, so it was left out"
        if "set_top_p" in self._remedies:
            parameters["top_p"] = 1
            deviations["set_top_p"] = "the server asked for it, so top_p was sent as 1"

        messages = original.messages
        if "merge_system" in self._remedies and messages[0]["role"] == "system":
            messages = _merge_system_messages(messages)
            deviations["merge_system"] = (
                "the system role was refused, so its text leads the first message"
            )
        for remedy, (change, description) in _CHANGES_TO_HISTORY.items():
            if remedy in self._remedies and change(messages) != messages:
                messages = change(messages)
                deviations[remedy] = description
        deviations.update(self._adapt_streaming(parameters))
        through_responses = "use_responses" in self._remedies
        if through_responses:
            deviations["use_responses"] = (
                "the endpoint said to use the Responses API, so that was used"
            )
        sent = replace(
            original, messages=messages, parameters=parameters, through_responses=through_responses
        )
        return sent, deviations

    def learn(self, fault: Fault, original: Request, sent: Request) -> Fault:
        """Adopts a fault's remedy for later requests, and returns the fault to act on.

        That is a different fault if the prompt proves to be too long whatever the cap, or if the
        remedy would change one of the user's own parameters.
        """
        remedy = fault.remedy
        if remedy is None:
            return fault
        if remedy == "lower_cap" and not self._is_cap_to_blame(fault, original, sent):
            return replace(fault, cause=cause_with_status(OVER_WINDOW, fault.status))
        if not self._would_change_user_parameter(remedy):
            self._adopt(remedy, fault, original, sent)
        elif fault.kind == "rejected":
            advice = "That is your own setting, so it was not changed: see {config}"
            return replace(fault, kind="permanent", advice=advice)
        return fault

    def note_accepted(self, original: Request, sent: Request) -> None:
        self._server_caps.note_accepted(_with_original_messages(sent, original))

    def can_raise_cap(self, original: Request) -> bool:
        if not original.cap or original.cap_rises == "never":
            return False
        return original.cap < self._raised_cap

    def raise_cap(self, original: Request) -> None:
        """Raises the cap from now on, if it can be, in all requests with the same cap as this."""
        if self.can_raise_cap(original):
            self._caps_to_raise.add((original.cap, original.cap_rises))

    def try_smaller_raise(self, original: Request) -> bool:
        """Lowers the raised cap after a server refused it. Returns `False` if it cannot."""
        smaller_cap = self._raised_cap // 4
        smallest_useful_cap = max(2 * (original.cap or 0), _SMALLEST_RAISED_CAP)
        if smaller_cap < smallest_useful_cap:
            return False
        self._raised_cap = smaller_cap
        return True

    def _adapt_cap(
        self, parameters: dict[str, Any], original: Request, force_raise: bool
    ) -> Deviations:
        """Raises, lowers or renames the cap in `parameters`, and returns what it changed."""
        deviations: Deviations = {}
        name = original.cap_name
        cap = original.cap
        if name is None or cap is None:
            return deviations
        if force_raise or (cap, original.cap_rises) in self._caps_to_raise:
            user = "a reply" if original.cap_rises == "always" else "reasoning"
            deviations["raise_cap"] = (
                f"{user} used up {name}, so it was raised from {cap} to {self._raised_cap}"
            )
            cap = self._raised_cap
        if self._thinking_budget:
            cap += self._thinking_budget
            deviations["add_budget"] = f"{name} was raised to {cap}, above the thinking budget"
        fitted_cap, limit = self._server_caps.fit(cap, original)
        parameters[name] = fitted_cap
        if fitted_cap < cap:
            deviations["lower_cap"] = f"{name} was too large, so it was lowered to {limit}"
        if name == self._refused_cap_name:
            other_name = "max_completion_tokens" if name == "max_tokens" else "max_tokens"
            parameters[other_name] = parameters.pop(name)
            deviations["rename_cap"] = f"{name} was refused, so {other_name} was sent"
        return deviations

    def _adapt_streaming(self, parameters: dict[str, Any]) -> Deviations:
        """Turns streaming on in `parameters` if it is wanted or needed, and returns deviations."""
        deviations: Deviations = {}
        needs_stream = "stream" in self._remedies and "switch_streaming" not in self._remedies
        if not self._user_wants_stream and not needs_stream:
            return deviations
        parameters["stream"] = True
        if "drop_stream_options" in self._remedies:
            deviations["drop_stream_options"] = "stream_options was refused, so it was left out"
        else:
            parameters.setdefault("stream_options", {"include_usage": True})
        if not self._user_wants_stream:
            deviations["stream"] = "a plain request was refused or timed out, so it was streamed"
        return deviations

    def _adopt(self, remedy: Remedy, fault: Fault, original: Request, sent: Request) -> None:
        if remedy == "lower_cap":
            self._server_caps.learn(fault.detail, _with_original_messages(sent, original))
        elif remedy == "raise_cap":
            self.raise_cap(original)
        elif remedy == "add_budget":
            stated = _stated_budget(f"{self._user_parameters} {fault.detail}")
            guessed = max(2 * (sent.cap or 0), _USUAL_THINKING_BUDGET)
            budget = min(stated or guessed, _LARGEST_THINKING_BUDGET)
            self._thinking_budget = max(self._thinking_budget, budget)
        elif remedy == "rename_cap":
            if self._refused_cap_name is None:
                self._refused_cap_name = sent.cap_name
        elif remedy == "switch_streaming" and not sent.parameters.get("stream"):
            self._remedies.add("stream")
        else:
            self._remedies.add(remedy)

    def _is_cap_to_blame(self, fault: Fault, original: Request, sent: Request) -> bool:
        if sent.cap is None:
            return False
        # A refusal that gives no figures is put down to our own raise, if there was one.
        was_raised = sent.cap > (original.cap or 0)
        if was_raised and not any(character.isdigit() for character in fault.detail):
            return True
        return self._server_caps.is_to_blame(fault.detail, sent)

    def _would_change_user_parameter(self, remedy: Remedy) -> bool:
        names = _PARAMETERS_CHANGED_BY.get(remedy, ())
        return any(name in self._user_parameters for name in names)


def _stated_budget(text: str) -> int:
    """Returns the number in a text such as "budget_tokens: 8000", or 0 if there is none."""
    match = re.search(r"budget(?:_tokens)?\W{1,5}(\d{3,6})\b", text)
    return int(match[1]) if match else 0


def _with_original_messages(sent: Request, original: Request) -> Request:
    """Returns a request for `Caps`, which knows a prompt by its length. Merging changes that."""
    return replace(sent, messages=original.messages)


def _merge_system_messages(messages: Messages) -> Messages:
    """Returns a conversation with its system messages moved to the start of the first other one."""
    instructions = [text_of(message) for message in messages if message["role"] == "system"]
    first, *rest = [message for message in messages if message["role"] != "system"]
    merged_text = "\n\n".join([*instructions, text_of(first)])
    return [{**first, "content": merged_text}, *rest]
