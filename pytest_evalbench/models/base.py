"""What every kind of model takes, gives and raises."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from pytest_evalbench.results import Reply
from pytest_evalbench.settings.values import ModelSpec

MAX_REPLY_BYTES = 2**20
CAP_NAMES = ("max_tokens", "max_completion_tokens")

FaultKind = Literal[
    "passing",  # worth another attempt
    "rate_limit",  # passing, and a sign to slow down
    "unreachable",  # passing once the endpoint has answered, and lasting before that
    "rejected",  # this request will never succeed, though others may
    "lasting",  # no request will
]


@dataclass(frozen=True)
class Request:
    messages: Sequence[Mapping[str, str]]
    parameters: Mapping[str, Any]
    attempt: int = 1  # which asking of the same question this is
    choices: Sequence[str] = ()  # the only replies wanted, for a model that can be held to them

    @property
    def characters(self) -> int:
        return sum(len(message["content"]) for message in self.messages)


@dataclass(eq=False)
class Fault(Exception):
    """A request that brought no reply."""

    kind: FaultKind
    cause: str  # short, and the same for faults of one sort: "HTTP 500"
    detail: str = ""
    parameter: str | None = None  # the request parameter that was refused
    retry_after: float | None = None

    def __str__(self) -> str:
        return f"{self.cause}: {self.detail}" if self.detail else self.cause


class Model(Protocol):
    async def complete(self, request: Request) -> Reply:
        """Makes one attempt, and raises `Fault` if it fails."""

    async def close(self) -> None: ...


def runs_in_process(spec: ModelSpec | None) -> bool:
    return callable(spec) or (isinstance(spec, str) and spec.startswith(("hf:", "py:")))


def reply_too_long() -> Fault:
    return Fault("rejected", f"the reply is longer than the limit of {MAX_REPLY_BYTES >> 20} MB")
