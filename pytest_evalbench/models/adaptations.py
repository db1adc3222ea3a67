"""Changes request parameters that a model cannot work with, once, for the rest of the run."""

from collections.abc import Mapping
from typing import Any

from pytest_evalbench.models.base import CAP_NAMES, Fault
from pytest_evalbench.results import Reply

_ROOM_TO_REASON = 8192


class Adaptations:
    def __init__(self, user_parameters: Mapping[str, Any]) -> None:
        self._cap_is_fixed = any(name in user_parameters for name in CAP_NAMES)
        self._refused: set[str] = set()
        self._starving_caps: set[int] = set()

    def apply(self, parameters: Mapping[str, Any]) -> tuple[dict[str, Any], list[str]]:
        """The parameters to send, and how they deviate from those asked for."""
        sent, deviations = dict(parameters), []
        if (cap := sent.get("max_tokens")) in self._starving_caps:
            sent["max_tokens"] = _ROOM_TO_REASON
            deviations.append(
                f"reasoning used up max_tokens, so it was raised from {cap} to {_ROOM_TO_REASON}"
            )
        if "max_tokens" in self._refused and "max_tokens" in sent:
            sent["max_completion_tokens"] = sent.pop("max_tokens")
            deviations.append("max_tokens was refused, so max_completion_tokens was sent")
        if "temperature" in self._refused and sent.pop("temperature", None) is not None:
            deviations.append("temperature was refused, so it was left out")
        return sent, deviations

    def learn_from_fault(self, fault: Fault, sent: Mapping[str, Any]) -> bool:
        """Whether the request is worth sending again, adapted."""
        if fault.parameter not in sent or fault.parameter not in ("max_tokens", "temperature"):
            return False
        self._refused.add(fault.parameter)
        return True

    def learn_from_reply(self, reply: Reply, sent: Mapping[str, Any]) -> bool:
        """Whether reasoning starved the reply, which is then worth asking for again."""
        cap = next((sent[name] for name in CAP_NAMES if name in sent), _ROOM_TO_REASON)
        if self._cap_is_fixed or cap >= _ROOM_TO_REASON or reply.finish_reason != "length":
            return False
        # A chatty model gets no more room: that would break servers with a small context.
        if reply.text.strip() and not reply.reasoning and not reply.reasoning_tokens:
            return False
        self._starving_caps.add(cap)
        return True
