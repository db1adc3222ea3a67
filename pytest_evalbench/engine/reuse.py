"""Which replies one benchmark takes from the cache, and who may have those that it buys."""

import uuid
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from typing import Literal

from pytest_evalbench.benchmarks.base import Item
from pytest_evalbench.engine.plan import Plan
from pytest_evalbench.engine.task import Task
from pytest_evalbench.models.base import Request
from pytest_evalbench.models.cache import ALL_RUNS, SCHEMA_1_PREFIX, Cache
from pytest_evalbench.models.reasoning import split_reasoning
from pytest_evalbench.models.setup import Setup
from pytest_evalbench.results import Reply, Resumed
from pytest_evalbench.text import digest

Trust = Literal["sound", "doubted", "broken"]
_UNGATED_RUNS = "~ungated"  # the scope of verdicts from a judge that was in doubt
_HEADERS_UNKNOWN = (
    "answers came from release 0.1's cache, which did not record headers: if a header now picks "
    "another model, use a new --eval-cache-tag, or do not resume"
)


@dataclass(frozen=True)
class Lookup:
    """A request, with all else that says which stored reply is its own."""

    benchmark: str
    setup: Setup
    item: Item | None  # None for a check of the judge, which no other run can answer
    request: Request
    repeat: int  # how often the item has sent this request before
    is_final: Callable[[str], object] | None = None

    @cached_property
    def key(self) -> str:
        setup, item = self.setup, self.item
        # A verdict's request holds both answers. Two items can have one prompt, and two answers.
        owner = bool(item) if setup.role == "judge" else [self.benchmark, item and item.id]
        return digest([setup.role, setup.identity, owner, _content(self), self.repeat])


class Reuse:
    """An answer belongs to its run, or to its tag. A verdict is shared once the run has ended."""

    def __init__(self, cache: Cache, plan: Plan, task: Task, items: Sequence[Item]) -> None:
        settings, model = plan.settings, plan.model
        self._cache, self._plan, self._task, self._tag = cache, plan, task, settings.cache_tag
        selection = digest(sorted(item.id for item in items))
        self._entry = digest([model.identity, self._tag]), task.name, selection
        old = digest([model.url, model.name, model.system_prompt, model.config])
        self._resumed = cache.run_to_resume(*self._entry, old) if settings.resume else None
        now = datetime.now(UTC).isoformat(timespec="seconds")
        self._run = self._resumed or Resumed(uuid.uuid4().hex, now, finished=False)
        self._answers_scope = f"~tag {digest(self._tag)}" if self._tag else self._run.run
        self._shared = [ALL_RUNS] if task.gated else [ALL_RUNS, _UNGATED_RUNS]
        self.benchmark = task.name
        self.inherited: set[str] = set()  # ids whose verdicts came from a judge not yet trusted
        self.warnings: list[str] = []
        self._labels: dict[tuple[str, object], str] = {}
        self._entered = False
        self._reused = 0
        # By key: where it is, where it should go, and its item.
        self._verdicts: dict[str, tuple[str, str, str]] = {}
        self._tagged: list[tuple[str, str, str, str]] = []
        self._superseded: list[tuple[str, str]] = []

    @property
    def resumed(self) -> Resumed | None:
        return self._resumed and replace(self._resumed, reused=self._reused)

    def enter(self) -> None:
        """From here on, this is the run that `--eval-resume` continues."""
        if not self._entered:
            self._entered = True
            self._cache.enter(self._run, *self._entry)

    def find(self, lookup: Lookup) -> Reply | None:
        key, role = lookup.key, lookup.setup.role
        scopes = [self._run.run]
        if lookup.item and role != "against":
            scopes += [self._answers_scope, *(self._shared if role == "judge" else ())]
        if found := self._cache.get(key, scopes):
            scope, reply = found
            unchecked = scope == self._run.run and key not in self._verdicts
            self._note(lookup, scope, reply)
        elif self._cache.has_schema_1 and lookup.item and (old := self._from_schema_1(lookup)):
            reply, unchecked = old, True
        else:
            return None
        self._reused += role != "judge"
        if role == "judge" and unchecked and lookup.item:
            self.inherited.add(lookup.item.id)
        return reply

    def keep(self, lookup: Lookup, reply: Reply) -> None:
        scope = self._answers_scope if lookup.setup.role == "model" else self._run.run
        self._cache.put(lookup.key, scope, self._label(lookup.setup, lookup.item), reply)
        self._note(lookup, scope, reply)

    def drop(self, lookups: Sequence[Lookup]) -> None:
        self._cache.forget((each.key, self._run.run) for each in lookups)

    def held(self, setup: Setup, items: Sequence[Item]) -> Counter[str]:
        """By id, the replies of this role that are there to be reused."""
        if not (self._resumed or self._tag):
            return Counter()
        counts = self._cache.held([self._run.run, self._answers_scope, *self._shared])
        return Counter({item.id: counts[self._label(setup, item)] for item in items})

    def conclude(self, judge: Trust) -> None:
        """Shares the verdicts as far as the judge is trusted, and renews what was reused."""
        verdicts = [(key, *rest) for key, rest in self._verdicts.items()]
        self._cache.move(self._tagged)
        self._cache.forget(self._superseded)
        if judge == "broken":
            scopes = (self._run.run, self._answers_scope, ALL_RUNS, _UNGATED_RUNS)
            self._cache.forget((key, scope) for key, *_ in verdicts for scope in scopes)
        elif judge == "sound":
            self._cache.move(verdicts)
        else:
            self._cache.move((k, at, at, item) for k, at, _, item in verdicts)
            own = [each for each in verdicts if each[1:3] == (self._run.run, ALL_RUNS)]
            self._cache.move(((k, at, _UNGATED_RUNS, item) for k, at, _, item in own), copy=True)

    def _note(self, lookup: Lookup, scope: str, reply: Reply) -> None:
        setup, item, key = lookup.setup, lookup.item, lookup.key
        if setup.role == "judge":
            # Only an endpoint's name says what judged: a function's code can change under it.
            final = setup.url and lookup.is_final and lookup.is_final(reply.text)
            wider = ALL_RUNS if final else self._answers_scope
            target = wider if item and scope == self._run.run else scope
            self._verdicts[key] = scope, target, self._label(setup, item)
        elif self._tag and setup.role == "model":
            self._tagged.append((key, scope, scope, self._label(setup, item)))

    def _label(self, setup: Setup, item: Item | None) -> str:
        """Names an item's replies of one role, for the forecast to count."""
        if (known := (setup.role, item and item.id)) not in self._labels:
            self._labels[known] = self._new_label(setup, item)
        return self._labels[known]

    def _new_label(self, setup: Setup, item: Item | None) -> str:
        plan, task = self._plan, self._task
        opposing = plan.against and [plan.against.identity, self._run.run]
        stored = item and task.stored_answers and task.stored_answers.get(item.id)
        judged = [opposing, stored, item and item.reference] if setup.role == "judge" else None
        answers = [self._answers_scope, plan.model.identity, task.name, task.dataset.protocol]
        return digest(
            [setup.role, setup.identity, answers, item and [item.id, item.prompt], judged]
        )

    def _from_schema_1(self, lookup: Lookup) -> Reply | None:
        setup = lookup.setup
        key = SCHEMA_1_PREFIX + digest(
            [self._tag, setup.role, setup.url, setup.name, _content(lookup)]
        )
        if not (found := self._cache.get(key, [self._run.run, ALL_RUNS])):
            return None
        scope, reply = found
        text, reasoning = split_reasoning(reply.text, reply.cut_off)  # it knew fewer marks
        self.keep(
            lookup, reply := replace(reply, text=text, reasoning=reply.reasoning or reasoning)
        )
        if setup.role == "judge":
            self._superseded.append((key, scope))
        else:  # at once, or another item with this prompt would get it too
            self._cache.forget([(key, scope)])
            if setup.access and setup.access.routing():
                self.warnings = [_HEADERS_UNKNOWN]
        return reply


def _content(lookup: Lookup) -> dict[str, object]:
    return {name: value for name, value in vars(lookup.request).items() if name != "timeout"}
