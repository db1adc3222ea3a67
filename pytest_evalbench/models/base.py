"""What every kind of model takes, gives and raises."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from pytest_evalbench.models.messages import Messages, total_length
from pytest_evalbench.results import Reply

MAX_REPLY_BYTES = 2**20  # for the answer, and again for the reasoning
CAP_NAMES = ("max_tokens", "max_completion_tokens")

FaultKind = Literal[
    "passing",  # worth another attempt
    "rate_limit",  # passing, and a sign to slow down
    "loading",  # passing, and worth minutes of waiting
    "unreachable",  # passing once the endpoint has answered, and lasting before that
    "rejected",  # this request will never succeed, though others may
    "filtered",  # rejected, for what the prompt or the reply says
    "lasting",  # no request will
]
Remedy = Literal[
    "raise_cap",
    "lower_cap",
    "rename_cap",
    "drop_temperature",
    "merge_system",
    "stream",
    "switch_streaming",
    "drop_stream_options",
]


@dataclass(frozen=True)
class Request:
    messages: Messages
    parameters: Mapping[str, Any]
    attempt: int = 1  # which asking of the same question this is
    choices: Sequence[str] = ()  # the only replies wanted, for a model that can be held to them
    timeout: float = 600.0

    @property
    def content(self) -> dict[str, object]:
        """All that shapes the reply."""
        return {name: value for name, value in vars(self).items() if name != "timeout"}

    @property
    def characters(self) -> int:
        return total_length(self.messages)

    @property
    def cap(self) -> int | None:
        return next((self.parameters[name] for name in CAP_NAMES if name in self.parameters), None)


@dataclass(eq=False)
class Fault(Exception):
    """A request that brought no reply."""

    kind: FaultKind
    cause: str  # short, and the same for faults of one sort: "HTTP 500"
    detail: str = ""
    advice: str = ""  # should every request meet it; {name}, {url}, {key} and {config} are options
    traceback: str | None = None
    remedy: Remedy | None = None  # a change to the request that could avoid it
    retry_after: float | None = None
    paid_for: Reply | None = None  # what was written before it

    def __str__(self) -> str:
        return f"{self.cause}: {self.detail}" if self.detail else self.cause


class Model(Protocol):
    async def complete(self, request: Request) -> Reply:
        """Makes one attempt, and raises `Fault` if it fails.

        The model keeps the time, since only it knows when the work begins: it holds the attempt
        to `request.timeout`, and sets the reply's `latency`.
        """

    async def close(self) -> None: ...


def overlay(lower: Mapping[str, Any], upper: Mapping[str, Any]) -> dict[str, Any]:
    """Request parameters over others. A cap replaces one of either name, and `None` removes."""
    replaced = CAP_NAMES if any(name in upper for name in CAP_NAMES) else ()
    merged = {**{k: v for k, v in lower.items() if k not in replaced}, **upper}
    return {name: value for name, value in merged.items() if value is not None}


def too_slow(timeout: float) -> Fault:
    advice = "Raise --eval-timeout, or lower --eval-concurrency"
    return Fault("passing", f"no reply within --eval-timeout, {timeout:g} s", advice=advice)


def reply_too_long() -> Fault:
    return Fault("rejected", f"the reply is longer than the limit of {MAX_REPLY_BYTES >> 20} MB")
