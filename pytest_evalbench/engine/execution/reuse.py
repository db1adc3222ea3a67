"""Which replies one task takes from the cache, and who may have those that it buys."""

import itertools
import uuid
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from typing import Literal

from pytest_evalbench.benchmarks.base import Item
from pytest_evalbench.engine.planning.task import Task
from pytest_evalbench.models.base import Request
from pytest_evalbench.models.cache import ALL_RUNS, Cache, Move, schema_1
from pytest_evalbench.models.setup import Setup
from pytest_evalbench.results import Reply, Resumed, Role
from pytest_evalbench.text import digest

Trust = Literal["sound", "doubted", "broken"]
_UNGATED_RUNS = "~ungated"  # the scope of verdicts from a judge that was in doubt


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
        return digest([setup.role, setup.identity, owner, self.request.content, self.repeat])


class Reuse:
    """An answer belongs to its run, or to its tag. A verdict is shared once the run has ended."""

    def __init__(self, cache: Cache, task: Task) -> None:
        self._cache, self._task, self._tag = cache, task, task.settings.cache_tag
        selection = digest(sorted(item.id for item in task.items))
        self._entry = digest([task.model.identity, self._tag]), task.name, selection
        old = schema_1.setup_key(task.model)
        self._resumed = cache.run_to_resume(*self._entry, old) if task.settings.resume else None
        now = datetime.now(UTC).isoformat(timespec="seconds")
        self._run = self._resumed or Resumed(uuid.uuid4().hex, now, finished=False)
        self._answers_scope = f"~tag {digest(self._tag)}" if self._tag else self._run.run
        self._shared = [ALL_RUNS] if task.gated else [ALL_RUNS, _UNGATED_RUNS]
        self.inherited: set[str] = set()  # ids whose verdicts came from a judge not yet trusted
        self.warnings: list[str] = []
        self._labels: dict[tuple[str, object], str] = {}
        self._entered = False
        self._reused = 0
        self._verdicts: dict[str, Move] = {}  # by key
        self._tagged: list[Move] = []
        self._superseded: list[tuple[str, str]] = []

    @property
    def resumed(self) -> Resumed | None:
        return self._resumed and replace(self._resumed, reused=self._reused)

    @property
    def starts_anew(self) -> bool:
        """Although it was asked to resume."""
        return self._task.settings.resume and not (self._resumed or self._tag)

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

    def held(self, setups: Sequence[Setup]) -> Counter[tuple[Role, str]]:
        """By role and id, the replies that are there to be reused."""
        if not (self._resumed or self._tag):
            return Counter()
        counts = self._cache.held([self._run.run, self._answers_scope, *self._shared])
        asked = itertools.product(setups, self._task.items)
        return Counter({(who.role, item.id): counts[self._label(who, item)] for who, item in asked})

    def conclude(self, judge: Trust) -> None:
        """Shares the verdicts as far as the judge is trusted, and renews what was reused."""
        verdicts = self._verdicts.values()
        self._cache.move(self._tagged)
        self._cache.forget(self._superseded)
        if judge == "broken":
            scopes = (self._run.run, self._answers_scope, ALL_RUNS, _UNGATED_RUNS)
            self._cache.forget(itertools.product(self._verdicts, scopes))
        elif judge == "sound":
            self._cache.move(verdicts)
        else:
            self._cache.move(each._replace(target=each.scope) for each in verdicts)
            own = [v for v in verdicts if (v.scope, v.target) == (self._run.run, ALL_RUNS)]
            self._cache.move((each._replace(target=_UNGATED_RUNS) for each in own), copy=True)

    def _note(self, lookup: Lookup, scope: str, reply: Reply) -> None:
        setup, item, key = lookup.setup, lookup.item, lookup.key
        if setup.role == "judge":
            # Only an endpoint's name says what judged: a function's code can change under it.
            final = setup.url and lookup.is_final and lookup.is_final(reply.text)
            wider = ALL_RUNS if final else self._answers_scope
            target = wider if item and scope == self._run.run else scope
            self._verdicts[key] = Move(key, scope, target, self._label(setup, item))
        elif self._tag and setup.role == "model":
            self._tagged.append(Move(key, scope, scope, self._label(setup, item)))

    def _label(self, setup: Setup, item: Item | None) -> str:
        """Names an item's replies of one role, for the forecast to count."""
        if (known := (setup.role, item and item.id)) not in self._labels:
            self._labels[known] = self._new_label(setup, item)
        return self._labels[known]

    def _new_label(self, setup: Setup, item: Item | None) -> str:
        task = self._task
        opposing = task.against and [task.against.identity, self._run.run]
        stored = item and task.stored_answers.get(item.id)
        judged = [opposing, stored, item and item.reference] if setup.role == "judge" else None
        answers = [self._answers_scope, task.model.identity, task.name, task.dataset.protocol]
        return digest(
            [setup.role, setup.identity, answers, item and [item.id, item.prompt], judged]
        )

    def _from_schema_1(self, lookup: Lookup) -> Reply | None:
        key = schema_1.reply_key(self._tag, lookup.setup, lookup.request)
        if not (found := self._cache.get(key, [self._run.run, ALL_RUNS])):
            return None
        scope, reply = found[0], schema_1.upgraded(found[1])
        self.keep(lookup, reply)
        if lookup.setup.role == "judge":
            self._superseded.append((key, scope))
        else:  # at once, or another item with this prompt would get it too
            self._cache.forget([(key, scope)])
            self.warnings = schema_1.warnings(lookup.setup) or self.warnings
        return reply
