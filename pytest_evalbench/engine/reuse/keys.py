"""Gives each cached reply its key, and a label with its item.

The forecast counts labels to see what is already there. Keys cannot serve for that, since a judge's
request is unknown until the model has answered.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from pytest_evalbench.benchmarks.base import Item
from pytest_evalbench.engine.planning.task import Task
from pytest_evalbench.engine.reuse.cached_run import CachedRun
from pytest_evalbench.models.base import Request
from pytest_evalbench.models.setup import Setup
from pytest_evalbench.records import Role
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


class ItemLabels:
    def __init__(self, task: Task, run: CachedRun) -> None:
        self._task = task
        self._run = run
        self._known: dict[tuple[Role, str | None], str] = {}

    def of(self, setup: Setup, item: Item | None) -> str:
        """Returns the label that all of one model's replies for an item have."""
        key = (setup.role, item.id if item else None)
        if key not in self._known:
            self._known[key] = self._compute(setup, item)
        return self._known[key]

    def _compute(self, setup: Setup, item: Item | None) -> str:
        task = self._task
        answers = [self._run.answers_scope, task.model.identity, task.name, task.dataset.protocol]
        question = [item.id, item.prompt] if item else None
        opponent = self._opponent(item) if setup.role == "judge" else None
        return digest([setup.role, setup.identity, answers, question, opponent])

    def _opponent(self, item: Item | None) -> list[object]:
        """Identifies the answer that the judge holds the model's against."""
        comparison = self._task.comparison
        asked_model = None
        if comparison.against:
            asked_model = [comparison.against.identity, self._run.scope]
        if item is None:
            return [asked_model, None, None]
        return [asked_model, comparison.stored_answers.get(item.id), item.reference]
