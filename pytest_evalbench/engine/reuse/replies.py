"""Reads and writes one task's replies in the cache."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import replace
from weakref import WeakValueDictionary

from pytest_evalbench.engine.planning.task import Task
from pytest_evalbench.engine.reuse.cached_run import CachedRun
from pytest_evalbench.engine.reuse.keys import ItemLabels, Lookup
from pytest_evalbench.engine.reuse.migration import Schema1Replies
from pytest_evalbench.engine.reuse.verdict_sharing import Trust, VerdictSharing
from pytest_evalbench.models.cache import Cache, Move
from pytest_evalbench.models.setup import Setup
from pytest_evalbench.records import Reply, Resumed, Role
from pytest_evalbench.redaction import Redactor

# The warning on a reply from which release 0.4 or an earlier one took a secret.
_REDACTED_FOR_GOOD = "replied with a key or a header's value, which was redacted before scoring"


class TaskCache:
    """The cache as one task sees it."""

    def __init__(self, cache: Cache, task: Task, redactor: Redactor) -> None:
        self.run = CachedRun(cache, task)
        # The ids of items whose verdicts came from an earlier run whose judge was never trusted.
        self.ids_with_untested_verdicts: set[str] = set()
        self._cache = cache
        self._task = task
        self._redactor = redactor
        self._labels = ItemLabels(task, self.run)
        self._verdicts = VerdictSharing(cache, self.run, task.gated)
        self._schema_1 = Schema1Replies(cache, self.run)
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        # An answer that failed must keep its ruling in a further try, even with the cache off.
        self._rulings: dict[str, Reply] = {}
        self.reused_under_tag = 0
        self._reused_answers = 0
        self._tagged_answers: list[Move] = []

    @property
    def resumed(self) -> Resumed | None:
        """The run that this one continues, with the number of answers that it has reused."""
        if self.run.resumed is None:
            return None
        return replace(self.run.resumed, reused=self._reused_answers)

    @property
    def warnings(self) -> list[str]:
        warnings = list(self._schema_1.warnings)
        resumed = self.run.resumed
        if resumed and resumed.past_later_attempt and self._reused_answers:
            warnings.append(
                "--eval-resume went on with a run from before a later attempt; if the weights have "
                "changed since, some answers are the old model's, so run again without it"
            )
        return warnings

    def one_at_a_time(self, lookup: Lookup) -> AbstractAsyncContextManager[object]:
        """Makes equal requests take turns, so that the later ones find the first one's reply.

        That happens when several repeats of an item give the same answer to be judged.
        """
        if lookup.setup.role != "judge" or self._task.settings.repeats == 1:
            return nullcontext()
        return self._locks.setdefault(lookup.key, asyncio.Lock())

    def find(self, lookup: Lookup) -> Reply | None:
        """Returns the stored reply to a request, if there is one that this run may use."""
        if lookup.key in self._rulings:
            return self._rulings[lookup.key]
        stored = self._cache.get(lookup.key, self._readable_scopes(lookup))
        reply = self._as_it_came(stored[1], lookup) if stored else None
        if stored and reply:
            scope, _ = stored
            untested = scope == self.run.scope and not self._verdicts.has_seen(lookup)
            self._note_use(lookup, scope, reply)
        else:
            reply = self._schema_1.take(lookup)
            if reply is None:
                return None
            untested = True
            self.keep(lookup, reply)

        if lookup.setup.role != "judge":
            self._reused_answers += 1
            self.reused_under_tag += bool(self.run.tag) and lookup.setup.role == "model"
        elif untested and lookup.item:
            self.ids_with_untested_verdicts.add(lookup.item.id)
        # A resumed run is one run. Under a tag alone, the reply is from another day's server.
        return reply if self.run.resumed else replace(reply, latency=None)

    def keep(self, lookup: Lookup, reply: Reply) -> None:
        scope = self.run.answers_scope if lookup.setup.role == "model" else self.run.scope
        self._cache.put(
            lookup.key,
            scope,
            self._labels.of(lookup.setup, lookup.item),
            self._redactor.seal(reply),
        )
        self._note_use(lookup, scope, reply)
        if lookup.setup.role == "judge" and self._task.rules.guards_cases:
            self._rulings[lookup.key] = reply

    def discard(self, lookups: Sequence[Lookup]) -> None:
        for lookup in lookups:
            self._rulings.pop(lookup.key, None)
        self._cache.forget((lookup.key, self.run.scope) for lookup in lookups)

    def cached_counts(self, setups: Sequence[Setup]) -> Counter[tuple[Role, str]]:
        """Counts the replies that are there to be reused, by role and item id."""
        counts: Counter[tuple[Role, str]] = Counter()
        if not self.run.can_have_answers:
            return counts
        scopes = [self.run.scope, self.run.answers_scope, *self._verdicts.shared_scopes]
        by_label = self._cache.cached_counts(scopes)
        for setup in setups:
            for item in self._task.items:
                counts[setup.role, item.id] = by_label[self._labels.of(setup, item)]
        return counts

    def conclude(self, trust: Trust) -> None:
        """Shares the verdicts as far as the judge is trusted, and renews the tagged answers."""
        self._cache.move(self._tagged_answers)
        self._schema_1.forget_used_verdicts()
        self._verdicts.conclude(trust)

    def forget_missing_verdicts(self) -> None:
        """Forgets the judge's replies that had no verdict, so that a resumed run asks again."""
        self._verdicts.forget_missing()

    def _as_it_came(self, stored: Reply, lookup: Lookup) -> Reply | None:
        """Returns a cached reply with any secrets in it, or `None` if it cannot be made whole."""
        if stored.lost_its_calls or _REDACTED_FOR_GOOD in stored.warnings:
            return None
        if lookup.request.needs_higher_cap(stored) and not stored.cut_off_at:
            return None  # release 0.4 stored it, which gave less room
        return self._redactor.unseal(stored)

    def _readable_scopes(self, lookup: Lookup) -> list[str]:
        role = lookup.setup.role
        if lookup.item is None or role == "against":
            return [self.run.scope]
        if role == "judge":
            return [self.run.scope, self.run.answers_scope, *self._verdicts.shared_scopes]
        return [self.run.scope, self.run.answers_scope]

    def _note_use(self, lookup: Lookup, scope: str, reply: Reply) -> None:
        if lookup.setup.role == "judge":
            self._verdicts.note(lookup, scope, reply, self._labels.of(lookup.setup, lookup.item))
        elif lookup.setup.role == "model" and self.run.tag:
            label = self._labels.of(lookup.setup, lookup.item)
            self._tagged_answers.append(Move(lookup.key, scope, scope, label))
