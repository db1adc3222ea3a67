"""Changes what a model cannot work with in our requests, once, for the rest of the run."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from pytest_evalbench.models.base import CAP_NAMES, Fault, Remedy, Request
from pytest_evalbench.models.endpoint.caps import Caps
from pytest_evalbench.models.endpoint.rules import CAP_TOO_LARGE, OVER_WINDOW
from pytest_evalbench.models.messages import Messages

Deviations = dict[Remedy, str]  # each in words, by the change that it comes of

_ROOM_TO_REASON = 8192
_CHANGES: dict[Remedy, tuple[str, ...]] = {
    "raise_cap": CAP_NAMES,
    "lower_cap": CAP_NAMES,
    "drop_temperature": ("temperature",),
    "stream": ("stream",),
    "switch_streaming": ("stream",),
    "drop_stream_options": ("stream_options",),
}


class Adaptations:
    """What has been learnt of one model. The user's own parameters are never changed."""

    def __init__(self, user_parameters: Mapping[str, Any], stream: bool) -> None:
        self._users, self._asked_to_stream = user_parameters, stream
        self._remedies: set[Remedy] = set()
        self._refused_name: str | None = None
        self._starving_caps: set[int | None] = set()
        self._room = _ROOM_TO_REASON
        self._caps = Caps()

    def apply(self, request: Request, roomy: bool = False) -> tuple[Request, Deviations]:
        """The request to send, and how it deviates. `roomy` tries it with room to reason."""
        sent, messages = dict(request.parameters), request.messages
        deviations: Deviations = {}
        if (cap := request.cap) is not None:
            name = next(name for name in CAP_NAMES if name in sent)
            if roomy or cap in self._starving_caps:
                deviations["raise_cap"] = (
                    f"reasoning used up {name}, so it was raised from {cap} to {self._room}"
                )
                cap = self._room
            sent[name], limit = self._caps.fit(cap, request)
            if sent[name] < cap:
                deviations["lower_cap"] = f"{name} was too large, so it was lowered to {limit}"
            if name == self._refused_name:
                other = CAP_NAMES[1 - CAP_NAMES.index(name)]
                sent[other] = sent.pop(name)
                deviations["rename_cap"] = f"{name} was refused, so {other} was sent"
        if "drop_temperature" in self._remedies and sent.pop("temperature", None) is not None:
            deviations["drop_temperature"] = "temperature was refused, so it was left out"
        if "merge_system" in self._remedies and messages[0]["role"] == "system":
            messages = _without_system(messages)
            deviations["merge_system"] = (
                "the system role was refused, so its text leads the first message"
            )
        switched = "stream" in self._remedies and "switch_streaming" not in self._remedies
        if self._asked_to_stream or switched:
            sent["stream"] = True
            if "drop_stream_options" in self._remedies:
                deviations["drop_stream_options"] = "stream_options was refused, so it was left out"
            else:
                sent.setdefault("stream_options", {"include_usage": True})
            if not self._asked_to_stream:
                deviations["stream"] = (
                    "a plain request was refused or timed out, so it was streamed"
                )
        return replace(request, messages=messages, parameters=sent), deviations

    def learn(self, fault: Fault, asked: Request, sent: Request) -> None:
        """Takes up the fault's remedy. Raises a lasting fault if that is the user's to take."""
        remedy = fault.remedy
        # The caps know a prompt by its length, which merging its messages changes.
        measured = replace(sent, messages=asked.messages)
        if remedy == "lower_cap" and not self._blames_cap(fault, asked, measured):
            fault.cause = fault.cause.replace(CAP_TOO_LARGE, OVER_WINDOW)
        elif remedy and self._is_users(remedy):
            if fault.kind == "rejected":
                advice = "That is your own setting, so it was not changed: see {config}"
                raise replace(fault, kind="lasting", advice=advice)
        elif remedy == "lower_cap":
            self._caps.learn(fault.detail, measured)
        elif remedy == "raise_cap":
            self.raise_cap(asked)
        elif remedy == "rename_cap":
            name = next((name for name in CAP_NAMES if name in sent.parameters), None)
            self._refused_name = self._refused_name or name
        elif remedy == "switch_streaming" and not sent.parameters.get("stream"):
            self._remedies.add("stream")
        elif remedy:
            self._remedies.add(remedy)

    def note_accepted(self, asked: Request, sent: Request) -> None:
        self._caps.note_accepted(replace(sent, messages=asked.messages))

    def can_raise_cap(self, asked: Request) -> bool:
        return (asked.cap or self._room) < self._room and not self._is_users("raise_cap")

    def raise_cap(self, asked: Request) -> None:
        if self.can_raise_cap(asked):
            self._starving_caps.add(asked.cap)

    def ask_for_less_room(self, asked: Request) -> bool:
        """Whether a smaller raise is left to try, after a server would not have this one."""
        if smaller := self._room // 4 >= max(2 * (asked.cap or 0), 512):
            self._room //= 4
        return smaller

    def _blames_cap(self, fault: Fault, asked: Request, sent: Request) -> bool:
        if sent.cap is None:
            return False
        # A refusal that gives no figures is put down to our own raise, if there was one.
        raised = sent.cap > (asked.cap or 0) and not any(map(str.isdigit, fault.detail))
        return raised or self._caps.is_to_blame(fault.detail, sent)

    def _is_users(self, remedy: Remedy) -> bool:
        return any(name in self._users for name in _CHANGES.get(remedy, ()))


def _without_system(messages: Messages) -> Messages:
    instructions = [each["content"] for each in messages if each["role"] == "system"]
    first, *rest = [each for each in messages if each["role"] != "system"]
    return [{**first, "content": "\n\n".join([*instructions, first["content"]])}, *rest]
