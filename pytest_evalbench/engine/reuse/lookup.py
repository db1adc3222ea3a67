"""Gives each request the key under which its reply is cached."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from pytest_evalbench.benchmarks.base import Item
from pytest_evalbench.models.base import Request
from pytest_evalbench.models.setup import Setup
from pytest_evalbench.text import digest


@dataclass(frozen=True)
class Lookup:
    """A request, with all else that decides which stored reply answers it."""

    benchmark: str
    setup: Setup
    item: Item | None  # None for a test of the judge, which no other run's reply may answer
    request: Request
    times_sent: int  # how often the item has already sent this very request
    is_final: Callable[[str], object] | None = None  # says whether a judge's reply has a verdict

    @cached_property
    def key(self) -> str:
        owner: object
        if self.setup.role == "judge":
            # The request holds the answers, so its verdict serves any item.
            owner = self.item is not None
        else:
            # Two items can have one prompt, and each must get an answer of its own.
            owner = [self.benchmark, self.item.id if self.item else None]
        setup = self.setup
        return digest([setup.role, setup.identity, owner, self.request.content, self.times_sent])
