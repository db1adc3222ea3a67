"""Shares a run's verdicts with later runs, as far as its judge is trusted."""

import itertools
from typing import Literal

from pytest_evalbench.engine.reuse.cached_run import CachedRun
from pytest_evalbench.engine.reuse.keys import Lookup
from pytest_evalbench.models.cache import ALL_RUNS, Cache, Move
from pytest_evalbench.records import Reply

Trust = Literal["sound", "doubted", "broken"]
_UNGATED_RUNS = "~ungated"  # the scope of verdicts from a judge that was in doubt


class VerdictSharing:
    """Remembers the judge's replies that a task used, and moves them to their scope at its end."""

    def __init__(self, cache: Cache, run: CachedRun, gated: bool) -> None:
        self._cache = cache
        self._run = run
        self._moves: dict[str, Move] = {}  # by key: where each goes if the judge proves sound
        self._without_verdict: list[str] = []  # keys
        # The scopes of other runs' verdicts that this task may use.
        self.shared_scopes = [ALL_RUNS] if gated else [ALL_RUNS, _UNGATED_RUNS]

    def has_seen(self, lookup: Lookup) -> bool:
        return lookup.key in self._moves

    def note(self, lookup: Lookup, scope: str, reply: Reply, label: str) -> None:
        """Notes that the task used this reply, which is in `scope` now."""
        target = scope
        if lookup.item and scope == self._run.scope:
            target = ALL_RUNS if _serves_any_run(lookup, reply) else self._run.answers_scope
        self._moves[lookup.key] = Move(lookup.key, scope, target, label)
        if lookup.is_final and not lookup.is_final(reply.text):
            self._without_verdict.append(lookup.key)

    def forget_missing(self) -> None:
        scopes = (self._run.scope, self._run.answers_scope)
        self._cache.forget(itertools.product(self._without_verdict, scopes))

    def conclude(self, trust: Trust) -> None:
        moves = self._moves.values()
        if trust == "sound":
            self._cache.move(moves)
        elif trust == "broken":
            scopes = (self._run.scope, self._run.answers_scope, ALL_RUNS, _UNGATED_RUNS)
            self._cache.forget(itertools.product(self._moves, scopes))
        else:
            # Each stays where it is, and is renewed there. Runs that gate nothing get a copy.
            self._cache.move(move._replace(target=move.scope) for move in moves)
            copies = []
            for move in moves:
                if move.scope == self._run.scope and move.target == ALL_RUNS:
                    copies.append(move._replace(target=_UNGATED_RUNS))
            self._cache.move(copies, copy=True)


def _serves_any_run(lookup: Lookup, reply: Reply) -> bool:
    # Only an endpoint's name says what judged: a function's code can change under its name.
    return bool(lookup.setup.url and lookup.is_final and lookup.is_final(reply.text))
