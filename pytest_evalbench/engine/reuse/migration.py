"""Finds replies that release 0.1 cached. Their keys are hashes, so each migrates when it is met."""

from pytest_evalbench.engine.reuse.cached_run import CachedRun
from pytest_evalbench.engine.reuse.keys import Lookup
from pytest_evalbench.models.cache import ALL_RUNS, Cache, schema_1
from pytest_evalbench.records import Reply


class Schema1Replies:
    def __init__(self, cache: Cache, run: CachedRun) -> None:
        self.warnings: list[str] = []
        self._cache = cache
        self._run = run
        self._used_verdicts: list[tuple[str, str]] = []  # each one's old key, and its scope

    def take(self, lookup: Lookup) -> Reply | None:
        """Returns the old reply to a request, if there is one. The caller stores it anew."""
        if not self._cache.has_schema_1 or lookup.item is None:
            return None
        key = schema_1.reply_key(self._run.tag, lookup.setup, lookup.request)
        stored = self._cache.get(key, [self._run.scope, ALL_RUNS])
        if stored is None or stored[1].lost_its_calls:
            return None
        scope, reply = stored
        if lookup.setup.role == "judge":
            self._used_verdicts.append((key, scope))
        else:
            # An answer is forgotten at once, or another item with this prompt would get it too.
            self._cache.forget([(key, scope)])
            self.warnings = schema_1.warnings(lookup.setup) or self.warnings
        return schema_1.upgraded(reply)

    def forget_used_verdicts(self) -> None:
        self._cache.forget(self._used_verdicts)
