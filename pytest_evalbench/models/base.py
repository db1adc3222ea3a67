"""The interface that all kinds of model share: a request goes in, and a reply or fault results."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from pytest_evalbench.models.blocking import function_to_blame
from pytest_evalbench.models.messages import UNHASHED, Messages, total_length
from pytest_evalbench.records import Reply, Role

_MEGABYTE = 2**20
MAX_REPLY_BYTES = _MEGABYTE  # for the answer, and again for the reasoning
# The "cap" is the most tokens that a reply may have. Servers know it by one of these names.
CAP_NAMES = ("max_tokens", "max_completion_tokens")
HIGHEST_CAP = 32_768  # the room that the makers of reasoning models ask for

FaultKind = Literal[
    "temporary",  # worth another attempt
    "rate_limit",  # temporary, and a sign to slow down
    "loading",  # temporary, and worth minutes of waiting
    "unreachable",  # temporary if the endpoint has answered before, and otherwise permanent
    "rejected",  # this request will never succeed, though others may
    "filtered",  # rejected because of what the prompt or the reply says
    "invalid_call",  # the server refused what the model wrote, which is then the model's answer
    "no_tools",  # no request with tools will ever succeed
    "permanent",  # no request will ever succeed
]
NEVER_RETRIED = ("rejected", "filtered", "no_tools", "permanent")

# A change to a request that could avoid a fault.
Remedy = Literal[
    "raise_cap",
    "add_budget",  # raise the cap by the tokens that the model may think for
    "lower_cap",
    "rename_cap",
    "drop_temperature",
    "drop_logprobs",
    "set_top_p",
    "merge_system",
    "stream",  # start streaming
    "switch_streaming",  # start streaming, or stop if it was a streamed request that was refused
    "drop_stream_options",
    "use_responses",
    "shorten_ids",
    "sign_calls",
    "add_reasoning",
    "drop_reasoning",
]


# Which replies are asked again with a higher cap, if they are cut off.
CapRise = Literal["never", "for reasoning", "always"]


@dataclass(frozen=True)
class Request:
    """A conversation to send to a model, with its parameters."""

    messages: Messages
    parameters: Mapping[str, Any]
    attempt: int = 1  # counts the times that a benchmark has asked this same question
    choices: Sequence[str] = ()  # the only replies wanted, for a model that can be held to them
    timeout: float = 600.0
    repeat: int = 1  # which of an item's repeats this is
    through_responses: bool = False  # the Responses API, in place of chat completions
    cap_rises: CapRise = "for reasoning"

    def needs_higher_cap(self, reply: Reply) -> bool:
        """Says whether a reply was cut off by a cap that is not meant to bind it."""
        if not reply.cut_off or self.cap_rises == "never":
            return False
        return self.cap_rises == "always" or reply.has_reasoning or not reply.text.strip()

    @property
    def content(self) -> dict[str, object]:
        """What a cache key is made of. A change here would lose every cached reply."""
        content: dict[str, object] = {
            "messages": [{k: v for k, v in m.items() if k != UNHASHED} for m in self.messages],
            "parameters": self.parameters,
            "attempt": self.attempt,
            "choices": self.choices,
        }
        if self.repeat > 1:  # the first has the key of a run without repeats
            content["sample"] = self.repeat
        return content

    @property
    def characters(self) -> int:
        return total_length(self.messages)

    @property
    def cap_name(self) -> str | None:
        """The name of the parameter that holds the cap, or `None` if there is no cap."""
        for name in CAP_NAMES:
            if name in self.parameters:
                return name
        return None

    @property
    def cap(self) -> int | None:
        """The most tokens that the reply may have, or `None` if there is no cap."""
        name = self.cap_name
        return self.parameters[name] if name else None


@dataclass(eq=False)
class Fault(Exception):
    """Raised when a request brings no usable reply."""

    kind: FaultKind
    cause: str  # short, and the same for faults of one sort: "HTTP 500"
    detail: str = ""
    # What the user should do if every request fails like this. The placeholders {name}, {url},
    # {key} and {config} stand for command-line options.
    advice: str = ""
    traceback: str | None = None
    remedy: Remedy | None = None
    retry_after: float | None = None  # the seconds that the server asked us to wait
    paid_for: Reply | None = None  # what the model wrote before the fault
    role: Role | None = None  # who is to blame
    is_own: bool = True  # False if another model made this one's request fail
    whose: str = ""  # the words for who is to blame, with which its message opens
    status: int | None = None  # the HTTP status, if the fault is an error from a server

    def __str__(self) -> str:
        return f"{self.whose}: {self.what}" if self.whose else self.what

    @property
    def what(self) -> str:
        """The cause with its detail."""
        return f"{self.cause}: {self.detail}" if self.detail else self.cause

    @property
    def summary(self) -> str:
        """Who is to blame, and the cause. It is the same for faults of one sort."""
        return f"{self.whose}: {self.cause}" if self.whose else self.cause


class Model(Protocol):
    """Anything that answers requests: an endpoint, a local model or the user's function."""

    async def complete(self, request: Request) -> Reply:
        """Makes one attempt, and raises `Fault` if it fails.

        The model keeps the time, since only it knows when the work begins: it holds the attempt
        to `request.timeout`, and sets the reply's `latency`.
        """

    async def close(self) -> None:
        """Releases the model's connections or memory."""


def merge_parameters(lower: Mapping[str, Any], upper: Mapping[str, Any]) -> dict[str, Any]:
    """Merges two sets of request parameters, of which `upper` takes precedence.

    A cap in `upper` replaces a cap of either name. A value of `None` removes the parameter.
    """
    merged = dict(lower)
    if any(name in upper for name in CAP_NAMES):
        for name in CAP_NAMES:
            merged.pop(name, None)
    merged.update(upper)
    return {name: value for name, value in merged.items() if value is not None}


def timeout_fault(timeout: float) -> Fault:
    function = function_to_blame(timeout)
    if function:
        cause = f"no reply within --eval-timeout, because {function} blocked the event loop"
        advice = "In that async function, await what takes time, or make it a plain function"
        return Fault("temporary", cause, advice=advice, is_own=False)
    advice = "Raise --eval-timeout, or lower --eval-concurrency"
    return Fault("temporary", f"no reply within --eval-timeout, {timeout:g} s", advice=advice)


def reply_too_long() -> Fault:
    megabytes = MAX_REPLY_BYTES // _MEGABYTE
    return Fault("rejected", f"the reply is longer than the limit of {megabytes} MB")
